//! Sparse Cholesky and LU factorizations, on one rank's host.

mod factors;
mod gather;
mod memory;
mod scaling;

use std::fmt;

use self::factors::{Factor, Pattern};
use self::gather::Places;
use super::Preconditioner;
use super::operator::check_square;
use crate::error::ensure;
use crate::{CrsGraph, CrsMatrix, Result, Scalar, Vector};

/// A direct solver: Cholesky if the matrix is Hermitian positive definite, and otherwise LU with
/// partial pivoting.
///
/// The matrix is gathered on rank 0 in the order of its ids, and factored there by one thread in
/// double precision. So a solution has the same bits on any ranks and device.
///
/// As the preconditioner of [`gmres`](super::gmres), it gives a solution that is refined and has
/// passed the tests of convergence.
///
/// ```
/// use sparsemble::solve::Factorization;
/// use sparsemble::{CrsMatrix, Device, Map, Vector};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let (map, device) = (Map::uniform(comm, 2)?, Device::auto(comm)?);
/// let values = [2.0, -1.0, -1.0, 2.0];
/// let a = CrsMatrix::from_csr(&map, &map, &[0, 2, 4], &[0, 1, 0, 1], &values, &device)?;
/// let (b, mut x) = (Vector::from_fn(&map, &device, |_| 1.0)?, Vector::zeros(&map, &device)?);
/// Factorization::new(&a)?.solve(&b, &mut x)?;
/// assert!((x.norm_1()? - 2.0).abs() < 1e-14); // x is (1, 1)
/// # Ok(()) }).unwrap();
/// ```
pub struct Factorization<S> {
    graph: CrsGraph,
    /// Only rank 0 has one.
    root: Option<Root>,
    /// `None` after a failure of `refactor`.
    is_cholesky: Option<bool>,
    scalar: std::marker::PhantomData<S>,
}

struct Root {
    rows: Places,
    entries: Places,
    factor: Box<dyn Factor>,
}

impl<S: Scalar> Factorization<S> {
    /// Analyses and factors a square matrix. Collective.
    ///
    /// # Errors
    /// `Breakdown` if the matrix is singular to working precision or not finite. `OutOfMemory` if
    /// the factor may not fit in rank 0's free memory, which is known before it is allocated.
    pub fn new(a: &CrsMatrix<S>) -> Result<Self> {
        Self::within(a, u64::MAX)
    }

    /// As [`new`](Self::new), but a factor that may need more than `most_bytes` is refused too.
    /// Collective.
    pub fn within(a: &CrsMatrix<S>, most_bytes: u64) -> Result<Self> {
        let (graph, comm) = (a.graph().clone(), a.graph().row_map().comm());
        comm.agree(check_square("Factorization::new", a))?;
        let root = gather::pattern(&graph)?.map(|(pattern, rows, entries)| {
            let factor = factors::plan(pattern, S::IS_COMPLEX, S::EPSILON, most_bytes);
            Root { rows, entries, factor }
        });
        let mut factorization = Self { graph, root, is_cholesky: None, scalar: Default::default() };
        factorization.refactor(a).map(|()| factorization)
    }

    /// Factors new values on the same graph, with the old ordering and analysis. After an error
    /// there is nothing to solve with until this succeeds. Collective.
    pub fn refactor(&mut self, a: &CrsMatrix<S>) -> Result<()> {
        let comm = self.graph.row_map().comm();
        let checked = self.graph.check_is("Factorization::refactor", "the matrix", a.graph());
        let values = comm.agree(checked.and_then(|()| a.values().to_vec()))?;
        self.is_cholesky = None;
        let pieces = comm.exchange(vec![(0, values)]);
        let is_cholesky = comm.agree(
            self.root
                .as_mut()
                .map_or(Ok(true), |root| root.factor.factor(root.entries.merge(pieces, 1)?)),
        )?;
        self.is_cholesky = Some(comm.all(is_cholesky));
        Ok(())
    }

    /// Whether the matrix proved Hermitian positive definite.
    pub fn is_cholesky(&self) -> bool {
        self.is_cholesky == Some(true)
    }

    /// Overwrites each column of `x` with the solution for that column of `b`. Collective.
    pub fn solve(&self, b: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
        self.substitute(b, x)?;
        crate::constraints::complete_solution(b, x)
    }

    /// Collective.
    fn substitute(&self, b: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
        const OPERATION: &str = "Factorization::solve";
        let (map, device, columns) = (self.graph.row_map(), self.graph.device(), b.columns());
        let comm = map.comm();
        let [fewest, most] = comm.extremes(columns as u64);
        let own_values = || {
            ensure!(self.is_cholesky.is_some(), "{OPERATION}: the last `refactor` failed");
            ensure!(
                fewest == most,
                "{OPERATION}: the ranks have from {fewest} to {most} columns; give all the same number"
            );
            b.check_fits(OPERATION, "b", ("the row map", map), columns, device)?;
            x.check_fits(OPERATION, "x", ("the row map", map), columns, device)?;
            b.to_vec()
        };
        let pieces = comm.exchange(vec![(0, comm.agree(own_values())?)]);
        let solutions = comm.agree(self.root.as_ref().map_or(Ok(Vec::new()), |root| {
            let mut whole = root.rows.merge(pieces, columns)?;
            root.factor.solve(&mut whole, columns)?;
            root.rows.split::<S>(&whole, columns)
        }))?;
        let own = comm.exchange(solutions).pop().map_or(Vec::new(), |(_, values)| values);
        comm.agree(x.values.write(0, &own))
    }
}

impl<S: Scalar> Preconditioner<S> for Factorization<S> {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        self.substitute(r, z)
    }
}

impl<S> fmt::Debug for Factorization<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Factorization({:?})", self.graph.row_map())
    }
}
