//! Algebraic multigrid by smoothed aggregation.
//!
//! Every step depends on global ids and values alone, and so is the same on any partition. A level
//! is coarsened in three: `aggregates` groups its nodes, `tentative` fits the near-null space to each
//! group, and one Jacobi step smooths that into the `prolongator`. All run on the matrix's device.

mod aggregates;
mod common;
mod inverses;
mod nodes;
mod prolongator;
mod setup;
mod smoother;
mod stopwatch;
mod tentative;
mod transfer;

use std::fmt;
use std::time::Duration;

use common::Rows;
use setup::{Guide, Matrix};
use smoother::Smoother;
use stopwatch::{Lap, Stopwatch};
use transfer::Transfer;

use super::Preconditioner;
use super::operator::check_square;
use crate::error::error;
use crate::map::Direction;
use crate::{Comm, CrsGraph, CrsMatrix, Result, Scalar, Vector};

/// A level of at most this many rows is solved with its inverse.
const COARSEST_ROWS: u64 = 256;

/// One V-cycle of algebraic multigrid, for a definite or semidefinite Hermitian matrix such as that
/// of diffusion or elasticity. It has the same bits on any ranks and device.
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
pub struct Multigrid<S> {
    /// That of the user's matrix, which the finest level may have widened.
    graph: CrsGraph,
    /// The finest first.
    levels: Vec<Level<S>>,
    laps: Vec<Lap>,
}

struct Level<S> {
    a: CrsMatrix<S>,
    node_size: usize,
    solver: Solver<S>,
    /// To the next level, if there is one.
    transfer: Option<Transfer<S>>,
}

enum Solver<S> {
    Inverse(CrsMatrix<S>),
    Smoother(Box<Smoother<S>>),
}

impl<S: Scalar> Multigrid<S> {
    /// For a matrix with one unknown at each node. Collective.
    ///
    /// # Errors
    /// `Breakdown`, naming the row, if a value is not finite or a diagonal entry is zero.
    pub fn new(a: &CrsMatrix<S>) -> Result<Self> {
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
        a: &CrsMatrix<S>,
        block_size: usize,
        near_null_space: Option<&Vector<S>>,
    ) -> Result<Self> {
        Self::guided(a, block_size, Guide::Given(near_null_space))
    }

    /// The same with a first coarse level of your own, such as the first-order part of a
    /// second-order space. `prolongator` takes its vectors to `a`'s. Its nodes have `block_size`
    /// rows too, and `coarse_null_space` is its near-null space. Collective.
    pub fn with_first_level(
        a: &CrsMatrix<S>,
        block_size: usize,
        prolongator: &CrsMatrix<S>,
        coarse_null_space: Option<&Vector<S>>,
    ) -> Result<Self> {
        Self::guided(a, block_size, Guide::FirstLevel(prolongator, coarse_null_space))
    }

    fn guided(a: &CrsMatrix<S>, block_size: usize, guide: Guide<'_, S>) -> Result<Self> {
        let mut watch = Stopwatch::start(a.device());
        comm_of(a).agree(check_square("Multigrid", a))?;
        let levels = setup::levels(Matrix::Lent(a), block_size, guide, &mut watch)?;
        Ok(Self { graph: a.graph().clone(), levels, laps: watch.laps })
    }

    /// Takes the values of a matrix on the same graph, such as the same one after a refill. It
    /// keeps the prolongators, and renews the coarse matrices and the smoothers. After an error the
    /// preconditioner is as it was. Collective.
    pub fn update(&mut self, a: &CrsMatrix<S>) -> Result<()> {
        comm_of(&self.levels[0].a).agree(self.graph.check_is(
            "Multigrid::update",
            "the matrix",
            a.graph(),
        ))?;
        let (mut watch, mut renewed) = (Stopwatch::start(a.device()), Vec::new());
        let mut next = Some(Matrix::Lent(a));
        for level in &self.levels {
            let mut a = next.take().expect("each level but the last has a transfer");
            if a.graph().global_entries() < level.a.graph().global_entries() {
                a = Matrix::Own(a.copy_onto(level.a.graph())?);
            }
            let old = Some(&level.solver);
            let solver = Solver::new(&a, &Rows::of(&a)?, level.node_size, old, &mut watch)?;
            if let Some(transfer) = &level.transfer {
                next = Some(Matrix::Own(transfer.coarsen(&a, &mut watch)?));
            }
            renewed.push((a, solver));
            watch.level += 1;
        }
        let mut copied = Ok(());
        for (level, (a, solver)) in self.levels.iter_mut().zip(renewed) {
            match a {
                Matrix::Lent(a) => copied = level.a.copy_from(a),
                Matrix::Own(a) => level.a = a,
            }
            level.solver = solver;
        }
        watch.level = 0;
        watch.lap("copy");
        self.laps = watch.laps;
        comm_of(a).agree(copied)
    }

    /// The matrix of each level, the finest first.
    pub fn matrices(&self) -> impl ExactSizeIterator<Item = &CrsMatrix<S>> {
        self.levels.iter().map(|level| &level.a)
    }

    /// Where this rank's time went in the set-up, or in the last update: each phase's level, name and
    /// duration. The names are for reading, and may change.
    pub fn timings(&self) -> &[(usize, &'static str, Duration)] {
        &self.laps
    }

    fn cycle(&self, depth: usize, b: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
        let Level { a, solver, transfer, .. } = &self.levels[depth];
        let smoother = match solver {
            Solver::Inverse(inverse) => return inverse.apply(b, x),
            Solver::Smoother(smoother) => smoother,
        };
        smoother.around(a, b, x, |residual, x| match transfer {
            Some(transfer) => transfer.correct(residual, x, |b, x| self.cycle(depth + 1, b, x)),
            None => Ok(()),
        })
    }
}

impl<S: Scalar> Preconditioner<S> for Multigrid<S> {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        let graph = self.levels[0].a.graph();
        let rows = ("the matrix's row map", graph.row_map());
        r.check_fits("Multigrid::apply", "r", rows, 1, graph.device())?;
        z.check_fits("Multigrid::apply", "z", rows, 1, graph.device())?;
        self.cycle(0, r, z)
    }
}

impl<S: Scalar> Solver<S> {
    /// Collective.
    fn new(
        a: &CrsMatrix<S>,
        rows: &Rows<S>,
        node_size: usize,
        old: Option<&Self>,
        watch: &mut Stopwatch,
    ) -> Result<Self> {
        if a.graph().row_map().global_len() <= COARSEST_ROWS {
            inverses::of_matrix(a).map(Self::Inverse).inspect(|_| watch.lap("inverse"))
        } else {
            let old = if let Some(Self::Smoother(old)) = old { Some(&**old) } else { None };
            let smoother =
                Smoother::new(a, rows, node_size, old).inspect(|_| watch.lap("smoother"))?;
            Ok(Self::Smoother(Box::new(smoother)))
        }
    }
}

impl<S: Scalar> fmt::Debug for Multigrid<S> {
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

/// Names a row that multigrid cannot work with, if there is one. It copies to the host. Collective.
fn check_rows<S: Scalar>(a: &CrsMatrix<S>) -> Result<()> {
    let check = || {
        let (diagonal, sizes) = (a.diagonal()?.to_vec()?, a.row_sizes()?.to_vec()?);
        let mut rows = a.graph().row_map().ids().zip(diagonal).zip(sizes);
        match rows.find(|((_, d), size)| d.is_zero() || !size.is_finite()) {
            None => Ok(()),
            Some(((row, _), _)) => Err(error!(
                Breakdown,
                "Multigrid: row {row} has a zero on the diagonal or a value that is not finite; \
                 of a saddle point, give it only the definite block"
            )),
        }
    };
    comm_of(a).agree(check())
}
