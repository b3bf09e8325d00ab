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
use crate::vector::{Stamp, Vector};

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

/// The lifts that a vector has been through since it held loads alone.
pub(super) struct Lifts<S> {
    pub oldest_first: Vec<Arc<Lift<S>>>,
    is_scaled: bool,
}

impl<S: Scalar> Lifts<S> {
    /// Waits for the GPU only if `b` was lifted and no overwriting was seen since. Collective.
    pub fn of(b: &Vector<S>) -> Result<Self> {
        let comm = b.map().comm();
        let stamp = comm.agree(b.valid_stamp())?;
        let lifts = stamp.map_or(&[][..], lifts_in);
        let [fewest, most] = comm.extremes(lifts.len() as u64);
        if fewest < most || most == 0 {
            return Ok(Self { oldest_first: Vec::new(), is_scaled: false });
        }
        let is_scaled = !comm.all(stamp.is_some_and(|stamp| !stamp.is_scaled));
        Ok(Self { oldest_first: lifts.to_vec(), is_scaled })
    }

    /// Fails if one of the `chosen` lifts has moved values other than zero for unknowns of `set`.
    /// In a vector that was scaled, all are chosen. Collective.
    pub fn check_lacks(
        &self,
        operation: &str,
        set: &ConstrainedSet,
        chosen: impl Fn(&Lift<S>) -> bool,
    ) -> Result<()> {
        let check = |lift: &Arc<Lift<S>>| match lift.set.first_nonzero_in(set, &lift.values)? {
            Some(id) if self.is_scaled || chosen(lift) => Err(error!(
                InvalidInput,
                "{operation}: the value of unknown {id} was moved into `b` before; assemble the \
                 right-hand side again, or keep a copy that holds the loads alone"
            )),
            _ => Ok(()),
        };
        self.oldest_first.iter().try_for_each(|lift| set.map.comm().agree(check(lift)))
    }

    /// Stamps `b` with these lifts and a new one. Collective.
    pub fn record_in(mut self, b: &mut Vector<S>, lift: Lift<S>) -> Result<()> {
        let is_replaced = |old: &Lift<S>| {
            (old.origin == lift.origin || old.is_square && lift.is_square)
                && old.set.first_outside(&[&lift.set]).is_none()
        };
        let comm = b.map().comm().clone();
        self.oldest_first.retain(|old| !comm.all(is_replaced(old)));
        let rows = lift.loads.0.clone();
        self.oldest_first.push(Arc::new(lift));
        comm.agree(b.set_stamp(Arc::new(self.oldest_first), rows))
    }
}

fn lifts_in<S: Scalar>(stamp: &Stamp<S>) -> &[Arc<Lift<S>>] {
    stamp.record.downcast_ref::<Vec<_>>().expect("only lifts are stamped on a vector")
}

/// What [`Lift::loads`] keeps of `b`.
pub(super) fn loads_in<S: Scalar>(
    b: &Vector<S>,
    entries: &TakenEntries,
) -> Result<(Arc<Buffer<LocalOrdinal>>, Buffer<S>)> {
    Ok((entries.touched_rows.clone(), b.pack(&entries.touched_rows)?))
}

/// Fills in the constrained unknowns of `x`, if it solves a system whose right-hand side `b` is as
/// condensing left it. Collective.
pub(crate) fn complete_solution<S: Scalar>(b: &Vector<S>, x: &mut Vector<S>) -> Result<()> {
    let lifts = b.stamp.as_deref().filter(|stamp| !stamp.is_updated()).map_or(&[][..], lifts_in);
    let has_masters = lifts.iter().any(|lift| lift.to_distribute.is_some());
    if !b.map().comm().all(has_masters) {
        return Ok(());
    }
    let lifts = Lifts::of(b)?.oldest_first;
    let mut constraints = lifts.iter().rev().filter_map(|lift| lift.to_distribute.as_ref());
    constraints.try_for_each(|constraints| constraints.distribute(x))
}
