//! Algebraic multigrid by smoothed aggregation.
//!
//! Every step depends on global ids and values alone, and so is the same on any partition. A level
//! is coarsened in three: `aggregates` groups its nodes, `tentative` fits the near-null space to each
//! group, and one Jacobi step smooths that into the `prolongator`. All run on the matrix's device.

mod aggregates;
mod common;
mod inverses;
mod levels;
mod nodes;
mod prolongator;
mod setup;
mod smoother;
mod stopwatch;
mod tentative;
mod transfer;

use std::borrow::Borrow;
use std::fmt;
use std::time::Duration;

use levels::Level;
use setup::{Guide, Matrix};
use stopwatch::{Lap, Stopwatch};

use super::Preconditioner;
use super::operator::check_square;
use crate::error::{ensure, error};
use crate::map::Direction;
use crate::{Comm, CrsGraph, CrsMatrix, Result, Scalar, Vector};

/// A level of at most this many rows is solved with its inverse.
const COARSEST_ROWS: u64 = 256;

/// One V-cycle of algebraic multigrid, for a definite or semidefinite Hermitian matrix such as that
/// of diffusion or elasticity. It has the same bits on any ranks and device.
///
/// It smooths with the matrix that it is given, and makes no copy of it. So `M` is `&CrsMatrix` for
/// a solve or a few, and `CrsMatrix` or `&mut CrsMatrix` for a program that will [`update`](Self::update) it.
///
/// ```
/// use sparsemble::fem::{Form, Mesh, Order, Shape, Space};
/// use sparsemble::solve::{Multigrid, Options, cg};
/// use sparsemble::{Comm, Device};
///
/// let comm = Comm::serial();
/// let mesh = Mesh::unit_box(&comm, Shape::Triangle, &[40, 40], Order::First)?;
/// let space = Space::scalar(&mesh, &Device::auto(&comm)?)?;
/// let mut a = space.matrix(&Form::Diffusion(1.0.into()))?;
/// a.axpy(1.0, &space.matrix(&Form::Mass(1.0.into()))?)?;
/// let (b, mut x) = (space.interpolate(|point, b| b[0] = point[0])?, space.vector()?);
/// assert!(cg(&a, &Multigrid::new(&a)?, &b, &mut x, Options::default())?.iterations < 30);
/// # Ok::<(), sparsemble::Error>(())
/// ```
pub struct Multigrid<S, M = CrsMatrix<S>> {
    a: M,
    /// That of `a` at the set-up.
    graph: CrsGraph,
    /// The finest first.
    levels: Vec<Level<S>>,
    /// False after an update has failed.
    is_current: bool,
    laps: Vec<Lap>,
}

impl<S: Scalar, M: Borrow<CrsMatrix<S>>> Multigrid<S, M> {
    /// For a matrix with one unknown at each node. Collective.
    ///
    /// # Errors
    /// `Breakdown`, naming the row, if a value is not finite or a diagonal entry is zero.
    pub fn new(a: M) -> Result<Self> {
        Self::with_nodes(a, 1, None)
    }

    /// Takes each `block_size` consecutive local rows as a node; their ids must be consecutive too.
    /// Collective.
    ///
    /// The columns of `near_null_space` are the vectors that cost no energy if nothing is fixed.
    /// Elasticity needs the rigid motions, which [`Space::near_null_space`] gives. The default is a
    /// constant in each component.
    ///
    /// [`Space::near_null_space`]: crate::fem::Space::near_null_space
    pub fn with_nodes(
        a: M,
        block_size: usize,
        near_null_space: Option<&Vector<S>>,
    ) -> Result<Self> {
        Self::guided(a, block_size, Guide::Given(near_null_space))
    }

    /// The same with a first coarse level of your own, such as the first-order part of a
    /// second-order space. `prolongator` takes its vectors to `a`'s. Its nodes have `block_size`
    /// rows too, and `coarse_null_space` is its near-null space. Collective.
    pub fn with_first_level(
        a: M,
        block_size: usize,
        prolongator: &CrsMatrix<S>,
        coarse_null_space: Option<&Vector<S>>,
    ) -> Result<Self> {
        Self::guided(a, block_size, Guide::FirstLevel(prolongator, coarse_null_space))
    }

    fn guided(a: M, block_size: usize, guide: Guide<'_, S>) -> Result<Self> {
        let finest = a.borrow();
        let (graph, mut watch) = (finest.graph().clone(), Stopwatch::start(finest.device()));
        comm_of(finest).agree(check_square("Multigrid", finest))?;
        let (lent, room) = (Matrix::Lent(finest), setup::room(finest));
        let mut levels = setup::levels(lent, block_size, guide, room, &mut watch)?;
        levels::make_ready(&mut levels, finest)?;
        Ok(Self { a, graph, levels, is_current: true, laps: watch.laps })
    }

    /// The matrix that it was given.
    pub fn matrix(&self) -> &CrsMatrix<S> {
        self.a.borrow()
    }

    /// Lets `refill` change the matrix's values, and returns what that returns. It then keeps the
    /// prolongators, and renews the coarse matrices and the smoothers. After an error, it cannot be
    /// applied until an update has succeeded. Collective.
    pub fn update<T>(&mut self, refill: impl FnOnce(&mut M) -> Result<T>) -> Result<T> {
        self.is_current = false;
        let (comm, refilled) = (self.graph.row_map().comm(), refill(&mut self.a));
        let (refilled, a) = (comm.agree(refilled)?, self.a.borrow());
        comm.agree(self.graph.check_is("Multigrid::update", "the matrix", a.graph()))?;
        let mut watch = Stopwatch::start(a.device());
        levels::update(&mut self.levels, a, &mut watch)?;
        levels::make_ready(&mut self.levels, a)?;
        (self.is_current, self.laps) = (true, watch.laps);
        Ok(refilled)
    }

    /// The matrix of each level, the finest first.
    pub fn matrices(&self) -> impl ExactSizeIterator<Item = &CrsMatrix<S>> {
        self.levels.iter().map(|level| level.own.as_ref().unwrap_or(self.matrix()))
    }

    /// Where this rank's time went in the set-up, or in the last update: each phase's level, name and
    /// duration. The names are for reading, and may change.
    pub fn timings(&self) -> &[(usize, &'static str, Duration)] {
        &self.laps
    }
}

impl<S: Scalar, M: Borrow<CrsMatrix<S>>> Preconditioner<S> for Multigrid<S, M> {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        ensure!(
            self.is_current,
            "Multigrid::apply: the last update failed; mend the matrix in another"
        );
        let (rows, device) = (("the matrix's row map", self.graph.row_map()), self.graph.device());
        r.check_fits("Multigrid::apply", "r", rows, 1, device)?;
        z.check_fits("Multigrid::apply", "z", rows, 1, device)?;
        levels::cycle(&self.levels, self.matrix(), r, z)
    }
}

impl<S: Scalar, M: Borrow<CrsMatrix<S>>> fmt::Debug for Multigrid<S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Multigrid")?;
        f.debug_list().entries(self.matrices().map(CrsMatrix::graph)).finish()
    }
}

fn comm_of<S: Scalar>(a: &CrsMatrix<S>) -> &Comm {
    a.graph().row_map().comm()
}

/// Allocates now what a product with `a` needs, since ranks do not agree on a product's errors.
/// Collective.
fn prepare<S: Scalar>(a: &CrsMatrix<S>) -> Result<()> {
    let (graph, halo) = (a.graph(), a.graph().halo().link(Direction::Forward));
    comm_of(a).agree(graph.row_order().and_then(|_| halo.channel::<S>(1).map(drop)))
}

/// The greatest of `a`'s `spreads`, or an error that names a row that multigrid cannot work with.
/// Collective.
fn widest_spread<S: Scalar>(a: &CrsMatrix<S>, spreads: &Vector<f64>) -> Result<f64> {
    let widest = spreads.norm_inf()?;
    if widest.is_finite() {
        return Ok(widest);
    }
    let check = || {
        let (diagonal, sizes) = (a.diagonal()?.to_vec()?, a.row_sizes()?.to_vec()?);
        let mut rows = a.graph().row_map().ids().zip(diagonal).zip(sizes);
        match rows.find(|((_, d), size)| d.is_zero() || !size.is_finite()) {
            None => Ok(widest),
            Some(((row, _), _)) => Err(error!(
                Breakdown,
                "Multigrid: row {row} has a zero on the diagonal or a value that is not finite; \
                 of a saddle point, give it only the definite block"
            )),
        }
    };
    comm_of(a).agree(check())
}
