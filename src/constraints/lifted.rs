//! What a right-hand side remembers of the values that were moved into it.

use std::sync::Arc;

use super::AffineConstraints;
use super::removal::Origin;
use super::set::ConstrainedSet;
use super::taken::TakenEntries;
use crate::device::Buffer;
use crate::error::{Result, error};
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// One application of a lifting.
pub(super) struct Lift<S> {
    pub origin: Origin,
    pub set: Arc<ConstrainedSet>,
    pub is_square: bool,
    /// By slot.
    pub values: Buffer<S>,
    /// The constraints, if a solution needs their masters' terms.
    pub to_distribute: Option<AffineConstraints<S>>,
    /// Some rows, and the loads that they had before.
    pub loads: (Arc<Buffer<LocalOrdinal>>, Buffer<S>),
}

/// The lifts that a vector has been through since it held loads alone, oldest first.
pub(super) struct Lifts<S>(pub Vec<Arc<Lift<S>>>);

impl<S: Scalar> Lifts<S> {
    /// Waits for the GPU only if `b` was lifted and no overwriting was seen since. Collective.
    pub fn of(b: &Vector<S>) -> Result<Self> {
        let comm = b.map().comm();
        let stamp = comm.agree(b.valid_stamp())?;
        let lifts = stamp.as_ref().and_then(|stamp| stamp.record.downcast_ref::<Self>());
        let lifts = lifts.map_or(Vec::new(), |lifts| lifts.0.clone());
        let [fewest, most] = comm.extremes(lifts.len() as u64);
        Ok(Self(if fewest == most { lifts } else { Vec::new() }))
    }

    /// Fails if one of the `chosen` lifts has moved values other than zero for unknowns of `set`.
    /// Collective.
    pub fn check_lacks(
        &self,
        operation: &str,
        set: &ConstrainedSet,
        chosen: impl Fn(&Lift<S>) -> bool,
    ) -> Result<()> {
        let check = |lift: &Arc<Lift<S>>| match lift.set.first_nonzero_in(set, &lift.values)? {
            Some(id) if chosen(lift) => Err(error!(
                InvalidInput,
                "{operation}: the value of unknown {id} was moved into `b` before; assemble the \
                 right-hand side again, or keep a copy that holds the loads alone"
            )),
            _ => Ok(()),
        };
        self.0.iter().try_for_each(|lift| set.map.comm().agree(check(lift)))
    }

    /// Stamps `b` with these lifts and a new one. Collective.
    pub fn record_in(mut self, b: &mut Vector<S>, lift: Lift<S>) -> Result<()> {
        let is_replaced = |old: &Lift<S>| {
            (old.origin == lift.origin || old.is_square && lift.is_square)
                && old.set.first_outside(&[&lift.set]).is_none()
        };
        let comm = b.map().comm().clone();
        self.0.retain(|old| !comm.all(is_replaced(old)));
        let rows = lift.loads.0.clone();
        self.0.push(Arc::new(lift));
        comm.agree(b.set_stamp(Arc::new(self), rows))
    }
}

/// What [`Lift::loads`] keeps of `b`.
pub(super) fn loads_in<S: Scalar>(
    b: &Vector<S>,
    entries: &TakenEntries,
) -> Result<(Arc<Buffer<LocalOrdinal>>, Buffer<S>)> {
    Ok((entries.touched_rows.clone(), b.pack(&entries.touched_rows)?))
}

/// Fills in the constrained unknowns of `x`, if it solves a system whose right-hand side `b` was
/// condensed. Collective.
pub(crate) fn complete_solution<S: Scalar>(b: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
    let lifts = b.stamp.as_ref().and_then(|stamp| stamp.record.downcast_ref::<Lifts<S>>());
    let has_masters =
        lifts.is_some_and(|all| all.0.iter().any(|lift| lift.to_distribute.is_some()));
    if !b.map().comm().all(has_masters) {
        return Ok(());
    }
    let lifts = Lifts::of(b)?.0;
    let mut constraints = lifts.iter().rev().filter_map(|lift| lift.to_distribute.as_ref());
    constraints.try_for_each(|constraints| constraints.distribute(x))
}
