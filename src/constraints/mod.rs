//! Constraints `x[s] = Σ w x[m] + g`, and matrices and vectors that obey them.
//!
//! Set-up sends the `statements` to their owners and resolves their `chains`, after which all
//! `masters` are free and `x = C x + g`. Condensing a matrix moves its constrained rows and columns
//! to a matrix of their own (`taken`), and adds their `contributions` to the masters' entries.
//! Every weighted sum, of entries or of vectors, is planned once by `sums`. Fixed values have no
//! masters, so `dirichlet` needs only the first half.
//!
//! A matrix remembers each `removal`, and a right-hand side that it was `lifted`, so that doing
//! either twice is right or an error.

mod builder;
mod chains;
mod condenser;
mod contributions;
mod dirichlet;
mod lifted;
mod lists;
mod masters;
mod removal;
mod row_shares;
mod set;
mod statements;
mod sums;
mod taken;

use std::fmt;
use std::sync::Arc;

pub use builder::AffineConstraintsBuilder;
use chains::Chains;
pub use condenser::{AffineLifting, Condenser};
pub use dirichlet::{Dirichlet, Lifting};
pub(crate) use lifted::complete_solution;
use masters::{Master, Masters};
use num_complex::Complex;
use set::ConstrainedSet;
use statements::Statements;
use sums::Sums;

use crate::comm::Comm;
use crate::device::Buffer;
use crate::error::{Result, ensure};
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal};
use crate::scalar::Scalar;
use crate::vector::Vector;

/// Set-up computes in the widest scalar, and rounds once at the end.
type Weight = Complex<f64>;

fn widened<S: Scalar>(value: S) -> Weight {
    let [real, imaginary] = value.parts();
    Weight::new(real, imaginary)
}

fn rounded<S: Scalar>(weight: Weight) -> S {
    S::from_parts(weight.re, weight.im)
}

/// Constraints `x = C x + g`, which give some unknowns in terms of the free ones: hanging nodes,
/// periodic sides, rigid parts and fixed values. They never change, and clones share them.
///
/// ```
/// use sparsemble::solve::{Jacobi, Options, cg};
/// use sparsemble::{AffineConstraintsBuilder, Assembler, Cells, Condenser, CrsMatrix, Device, Vector};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let (cells, device) = (Cells::uniform(2, vec![0, 1, 2, 3])?, Device::auto(comm)?); // two springs
/// let springs = Assembler::new(comm, &cells, &device)?;
/// let map = springs.graph().row_map();
///
/// let mut open = AffineConstraintsBuilder::new(map);
/// open.constrain(0, &[], 0.0);         // x0 = 0
/// open.constrain(2, &[(1, 1.0)], 0.5); // x2 = x1 + 0.5
/// let constraints = open.close(&device)?;
/// let condenser = Condenser::new(&constraints, springs.graph())?;
///
/// let mut a = CrsMatrix::zeros(condenser.graph())?;
/// Assembler::on(condenser.graph(), &cells)?
///     .assemble(&mut a, |_, ke| ke.copy_from_slice(&[1.0, -1.0, -1.0, 1.0]))?;
/// let mut b = Vector::from_fn(map, &device, |id| if id == 3 { 1.0 } else { 0.0 })?;
/// condenser.condense(&mut a)?.apply(&constraints, &mut b)?;
///
/// let mut x = Vector::zeros(map, &device)?;
/// cg(&a, &Jacobi::new(&a)?, &b, &mut x, Options::default())?;
/// let expected: [f64; 4] = [0.0, 1.0, 1.5, 2.5];
/// assert!(x.to_vec()?.iter().zip(expected).all(|(x, expected)| (x - expected).abs() < 1e-6));
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct AffineConstraints<S> {
    closed: Arc<Closed<S>>,
    /// `g`, which is zero at the free unknowns. `None` if it is zero everywhere.
    values: Option<Arc<Vector<S>>>,
}

/// All that does not depend on the values.
struct Closed<S> {
    set: Arc<ConstrainedSet>,
    /// The free masters of each slot, and whether any rank has one.
    masters: Masters,
    has_masters: bool,
    statements: Statements,
    chains: Chains<S>,
    /// From a vector to the slots by `C`, and back by its adjoint.
    from_masters: Sums<S>,
    to_masters: Sums<S>,
}

impl<S: Scalar> AffineConstraints<S> {
    /// Collective.
    fn new(operation: &str, closed: Arc<Closed<S>>, values: &[S]) -> Result<Self> {
        let Closed { set, statements, chains, .. } = &*closed;
        let by_slot = statements.resolve_values(operation, set, chains, values)?;
        let values =
            Buffer::from_vec(by_slot, &set.device).and_then(|values| set.spread(&values, 1));
        let values = Some(Arc::new(set.map.comm().agree(values)?));
        Ok(Self { closed, values })
    }

    /// The same constraints with other values: one for each of this rank's calls of
    /// [`constrain`](AffineConstraintsBuilder::constrain), in their order. Nothing is planned
    /// again, and the result fits the same [`Condenser`]. Collective.
    ///
    /// # Errors
    /// If the constraints of an unknown that has several now conflict.
    pub fn with_values(&self, values: &[S]) -> Result<Self> {
        const OPERATION: &str = "AffineConstraints::with_values";
        let (count, rank) = (self.closed.statements.count, self.comm().rank());
        let check = || {
            ensure!(
                values.len() == count,
                "{OPERATION}: {} values for the {count} constraints that rank {rank} stated; give one for each",
                values.len()
            );
            let bad = values.iter().position(|&value| !widened(value).is_finite());
            ensure!(
                bad.is_none(),
                "{OPERATION}: value {} of rank {rank} is not finite",
                bad.unwrap_or(0)
            );
            Ok(())
        };
        self.comm().agree(check())?;
        Self::new(OPERATION, self.closed.clone(), values)
    }

    /// The same constraints with all values zero, which a step of Newton's method obeys. The result
    /// fits the same [`Condenser`].
    pub fn homogeneous(&self) -> Self {
        Self { closed: self.closed.clone(), values: None }
    }

    /// The map of the unknowns.
    pub fn map(&self) -> &Map {
        &self.closed.set.map
    }

    /// The local ordinals of the constrained ids that this rank owns, in ascending order.
    pub fn local_ordinals(&self) -> &[LocalOrdinal] {
        &self.closed.set.locals
    }

    /// The masters and weights of `id` with chains resolved, by ascending id, if this rank owns it
    /// and it is constrained.
    pub fn masters(
        &self,
        id: GlobalOrdinal,
    ) -> Option<impl ExactSizeIterator<Item = (GlobalOrdinal, S)>> {
        let slot = self.closed.set.slot(self.map().global_to_local(id)?)?;
        let masters = self.closed.masters[slot].iter();
        Some(masters.map(|master| (master.unknown.id, rounded(master.weight))))
    }

    /// `x = C x + g`: fills in the constrained unknowns of a solution or a guess. Collective.
    ///
    /// The solvers of [`solve`](crate::solve) call it themselves if their right-hand side comes from
    /// [`AffineLifting::apply`]. A second call changes nothing.
    pub fn distribute(&self, x: &mut Vector<S>) -> Result<()> {
        let Closed { set, from_masters, .. } = &*self.closed;
        self.each_column("AffineConstraints::distribute", x, |x| {
            let mut by_slot = self.comm().agree(self.values_by_slot(1))?;
            from_masters.add(&x.values, &mut by_slot)?;
            self.comm().agree(set.unpack(&by_slot, x))
        })
    }

    /// `r = Cᴴ r`: moves the constrained entries of a residual to their masters, and zeroes them.
    /// A right-hand side for values that are not zero needs [`AffineLifting::apply`]. Collective.
    pub fn condense(&self, r: &mut Vector<S>) -> Result<()> {
        self.each_column("AffineConstraints::condense", r, |r| {
            self.closed.add_to_masters(r)?;
            self.comm().agree(self.closed.set.zero(r))
        })
    }

    /// `g` at this rank's constrained unknowns, as [`ConstrainedSet::pack`] gives it for a vector
    /// that has it in each of its columns.
    fn values_by_slot(&self, columns: usize) -> Result<Buffer<S>> {
        let set = &self.closed.set;
        match &self.values {
            None => Buffer::zeros(set.locals.len() * columns, &set.device),
            Some(values) if columns == 1 => set.pack(values),
            Some(values) => {
                let mut all = Vector::with_columns(&set.map, columns, &set.device)?;
                (0..columns).try_for_each(|k| all.set_column(k, values))?;
                set.pack(&all)
            }
        }
    }

    /// Checks `x`, and runs collective `work` on each of its columns. Collective.
    fn each_column(
        &self,
        operation: &str,
        x: &mut Vector<S>,
        work: impl Fn(&mut Vector<S>) -> Result<()>,
    ) -> Result<()> {
        self.comm().agree(self.closed.set.check_vector(operation, "the vector", x, x.columns()))?;
        each_column(x, work)
    }

    fn comm(&self) -> &Comm {
        self.map().comm()
    }
}

impl<S: Scalar> Closed<S> {
    /// Whether the two differ at most in their values, on this rank.
    fn has_masters_of(&self, other: &Self) -> bool {
        let term = |master: &Master| (master.unknown.id, master.weight);
        let mut lists = self.masters.iter().zip(other.masters.iter());
        std::ptr::eq(self, other)
            || (self.set.map.is_same_as(&other.set.map)
                && other.set.positions.is_on(&self.set.device)
                && self.set.locals == other.set.locals
                && lists.all(|(own, other)| own.iter().map(term).eq(other.iter().map(term))))
    }

    /// Adds the constrained entries of one column to their masters. Collective.
    fn add_to_masters(&self, r: &mut Vector<S>) -> Result<()> {
        if !self.has_masters {
            return Ok(());
        }
        self.to_masters.add(&self.set.map.comm().agree(self.set.pack(r))?, &mut r.values)
    }
}

/// Runs collective `work` on each column of `x`. Collective.
fn each_column<S: Scalar>(
    x: &mut Vector<S>,
    work: impl Fn(&mut Vector<S>) -> Result<()>,
) -> Result<()> {
    let comm = x.map().comm().clone();
    comm.assert_same(x.columns());
    if x.columns() == 1 {
        return work(x);
    }
    (0..x.columns()).try_for_each(|k| {
        let mut column = comm.agree(x.column(k))?;
        work(&mut column)?;
        comm.agree(x.set_column(k, &column))
    })
}

impl<S> fmt::Debug for AffineConstraints<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set = &self.closed.set;
        write!(f, "AffineConstraints({} ids of {:?})", set.locals.len(), set.map)
    }
}
