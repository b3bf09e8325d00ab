//! Algebraic multigrid by smoothed aggregation.
//!
//! Every step depends on global ids and values alone, and so is the same on any partition. A level
//! is coarsened in three: `aggregates` groups its nodes, `tentative` fits the near-null space to each
//! group, and one Jacobi step smooths that into the prolongator.

mod aggregates;
mod inverses;
mod nodes;
mod smoother;
mod tentative;
mod transfer;

use std::fmt;

use nodes::Nodes;
use smoother::Smoother;
use transfer::Transfer;

use super::Preconditioner;
use crate::error::{ensure, error};
use crate::map::Direction;
use crate::{Buffer, Comm, CrsMatrix, HostRows, LocalOrdinal, Result, Scalar, Vector};

/// A level of at most this many rows is solved with its inverse.
const COARSEST_ROWS: u64 = 256;

/// Weaker couplings do not join nodes on the finest level: for one unknown at a node, and for more.
/// Each coarser level halves this, since its rows have more and smaller entries.
const THRESHOLDS: [f64; 2] = [0.02, 0.05];

/// Some columns of values, each with one for every local row.
type Columns<S> = Vec<Vec<S>>;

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
    /// The finest first.
    levels: Vec<Level<S>>,
    /// From each level but the last to the next.
    transfers: Vec<Transfer<S>>,
}

struct Level<S> {
    a: CrsMatrix<S>,
    nodes: Nodes,
    solver: Solver<S>,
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

    /// Takes each `block_size` consecutive local rows as a node; their ids must ascend. Collective.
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
        let mut nodes = Nodes::uniform(a, block_size)?;
        let mut null_space = starting_space(a, block_size, near_null_space)?;
        let (mut levels, mut transfers) = (Vec::new(), Vec::new());
        let (mut a, mut threshold) = (checked_copy(a)?, THRESHOLDS[usize::from(block_size > 1)]);
        loop {
            let solver = Solver::new(&a, &nodes)?;
            let coarse = match &solver {
                Solver::Inverse(_) => None,
                Solver::Smoother(smoother) => {
                    let aggregates = aggregates::find(&a, &nodes, threshold, null_space.len())?;
                    let fitted = tentative::fit(&a, &nodes, &aggregates, &null_space)?;
                    fitted.map(|coarse| (smoother, coarse))
                }
            };
            let Some((smoother, coarse)) = coarse else {
                levels.push(Level { a, nodes, solver });
                return Ok(Self { levels, transfers });
            };
            let transfer = Transfer::smoothed(&a, smoother, &coarse.prolongator)?;
            let next = transfer.coarsen(&a)?;
            levels.push(Level { a, nodes, solver });
            transfers.push(transfer);
            nodes = Nodes::new(next.graph(), coarse.starts)?;
            (a, null_space, threshold) = (next, coarse.null_space, threshold / 2.0);
        }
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
        let (nodes, a) = (Nodes::uniform(a, block_size)?, checked_copy(a)?);
        let without_fixed_rows = || {
            let (map, device, rows) = (a.graph().row_map(), a.device(), a.host_rows()?);
            map.check_is(
                "Multigrid",
                "the row map",
                "the prolongator",
                prolongator.graph().row_map(),
            )?;
            map.check_is(
                "Multigrid",
                "the row map",
                "the prolongator's range",
                prolongator.graph().range_map(),
            )?;
            device.check_holds("Multigrid", "the prolongator", prolongator.values())?;
            let factor = |(_, row)| if is_fixed(&rows, row) { S::zero() } else { S::one() };
            let factors = Buffer::from_vec(map.ids().zip(0..).map(factor).collect(), device)?;
            let mut copy = prolongator.try_clone()?;
            copy.left_scale(&Vector::from_buffer(map, 1, factors, device)?).map(|()| copy)
        };
        let transfer = Transfer::new(&a, comm_of(&a).agree(without_fixed_rows())?)?;
        let solver = Solver::new(&a, &nodes)?;
        let mut this = Self::with_nodes(&transfer.coarsen(&a)?, block_size, coarse_null_space)?;
        this.levels.insert(0, Level { a, nodes, solver });
        this.transfers.insert(0, transfer);
        Ok(this)
    }

    /// Takes the values of a matrix on the same graph, such as the same one after a refill. It
    /// keeps the prolongators, and renews the coarse matrices and the smoothers. After an error the
    /// preconditioner is as it was. Collective.
    pub fn update(&mut self, a: &CrsMatrix<S>) -> Result<()> {
        let old = &self.levels[0].a;
        comm_of(old).agree(old.graph().check_is("Multigrid::update", "the matrix", a.graph()))?;
        let mut matrices = vec![checked_copy(a)?];
        for (k, transfer) in self.transfers.iter().enumerate() {
            matrices.push(transfer.coarsen(&matrices[k])?);
        }
        let solvers = matrices.iter().zip(&self.levels).map(|(a, old)| Solver::new(a, &old.nodes));
        let solvers = solvers.collect::<Result<Vec<_>>>()?;
        for (level, new) in self.levels.iter_mut().zip(matrices.into_iter().zip(solvers)) {
            (level.a, level.solver) = new;
        }
        Ok(())
    }

    /// The matrix of each level, the finest first.
    pub fn matrices(&self) -> impl ExactSizeIterator<Item = &CrsMatrix<S>> {
        self.levels.iter().map(|level| &level.a)
    }

    fn cycle(&self, depth: usize, b: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
        let Level { a, solver, .. } = &self.levels[depth];
        let smoother = match solver {
            Solver::Inverse(inverse) => return inverse.apply(b, x),
            Solver::Smoother(smoother) => smoother,
        };
        smoother.around(a, b, x, |residual, x| match self.transfers.get(depth) {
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
    fn new(a: &CrsMatrix<S>, nodes: &Nodes) -> Result<Self> {
        if a.graph().row_map().global_len() <= COARSEST_ROWS {
            inverses::of_matrix(a).map(Self::Inverse)
        } else {
            Smoother::new(a, nodes).map(Box::new).map(Self::Smoother)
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

/// Collective.
fn checked_copy<S: Scalar>(a: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
    let copy = || {
        let (diagonal, sizes) = (a.diagonal()?.to_vec()?, a.row_sizes()?.to_vec()?);
        let mut rows = a.graph().row_map().ids().zip(diagonal).zip(sizes);
        match rows.find(|((_, d), size)| d.is_zero() || !size.is_finite()) {
            None => a.try_clone(),
            Some(((row, _), _)) => Err(error!(
                Breakdown,
                "Multigrid: row {row} has a zero on the diagonal or a value that is not finite; \
                 of a saddle point, give it only the definite block"
            )),
        }
    };
    comm_of(a).agree(copy())
}

/// The finest level's near-null space, with zeros in the rows that are fixed. Collective.
fn starting_space<S: Scalar>(
    a: &CrsMatrix<S>,
    block_size: usize,
    given: Option<&Vector<S>>,
) -> Result<Columns<S>> {
    let (map, count) = (a.graph().row_map(), given.map_or(block_size, Vector::columns));
    let [fewest, most] = map.comm().extremes(count);
    let columns = || {
        ensure!(
            fewest == most,
            "Multigrid: the ranks give from {fewest} to {most} near-null vectors; give all the same number"
        );
        let mut columns: Columns<S> = Vec::new();
        for k in 0..count {
            let constant = |row: usize| S::from_real(f64::from(u8::from(row % block_size == k)));
            columns.push(match given {
                None => (0..map.len()).map(constant).collect(),
                Some(given) => {
                    map.check_is("Multigrid", "the row map", "the near-null space", given.map())?;
                    given.column(k)?.to_vec()?
                }
            });
        }
        let rows = a.host_rows()?;
        for (id, row) in map.ids().zip(0..) {
            ensure!(
                columns.iter().all(|column| column[row as usize].modulus().is_finite()),
                "Multigrid: the near-null space is not finite in row {id}"
            );
            if is_fixed(&rows, row) {
                columns.iter_mut().for_each(|column| column[row as usize] = S::zero());
            }
        }
        Ok(columns)
    };
    map.comm().agree(columns())
}

/// Whether a row has nothing but its diagonal entry. Coarse levels leave it to the smoother.
fn is_fixed<S: Scalar>(rows: &HostRows<'_, S>, row: LocalOrdinal) -> bool {
    rows.local_row(row).1.iter().filter(|value| !value.is_zero()).nth(1).is_none()
}

/// A different number for each id, with no trace of their order: SplitMix64's first output.
fn scrambled(id: u64) -> u64 {
    let mut bits = id.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
