//! What a matrix remembers of the columns that constraints have taken out of it.
//!
//! A second elimination finds those columns zero. If the matrix is otherwise as the first left it,
//! the second can use what the first took. If it has been scaled or added to, that is an error.

use std::ops::Deref;
use std::sync::Arc;

use super::set::ConstrainedSet;
use super::taken::{TakenEntries, comm_of};
use crate::error::{Error, Result, error};
use crate::matrix::{Change, Changes, CrsMatrix};
use crate::ordinal::GlobalOrdinal;
use crate::rows::entries::Census;
use crate::scalar::Scalar;

/// The values of taken entries, owned or leased.
pub(super) type Taken<S> = Arc<dyn Deref<Target = CrsMatrix<S>> + Send + Sync>;

/// Stands for one refill of a matrix. All removals from its values share it.
#[derive(Clone, Default)]
pub(super) struct Origin(Arc<()>);

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// One elimination or condensing.
pub(super) struct Removal<S> {
    pub origin: Origin,
    /// The constrained columns, which in a square matrix are the constrained rows too.
    pub set: Arc<ConstrainedSet>,
    pub is_square: bool,
    pub has_masters: bool,
    pub entries: Arc<TakenEntries>,
    pub taken: Taken<S>,
}

/// A removal that a matrix has been through. All ranks agree on its flags.
pub(super) struct Earlier<S> {
    pub removal: Arc<Removal<S>>,
    /// Whether what it took still fits the matrix.
    pub is_current: bool,
    /// Whether it may have taken more than zeros off the diagonal.
    pub took_couplings: bool,
}

impl<S> Earlier<S> {
    /// Whether the matrix is any different for it.
    pub fn matters(&self) -> bool {
        self.took_couplings || self.removal.has_masters
    }
}

impl<S: Scalar> Removal<S> {
    pub fn record_in(self: Arc<Self>, a: &mut CrsMatrix<S>) {
        a.history.0.push((self, Changes::default()));
    }
}

/// The removals since `a` was last refilled, and their origin. Waits for the GPU only if no refill
/// was seen. Collective.
pub(super) fn earlier<S: Scalar>(a: &mut CrsMatrix<S>) -> Result<(Origin, Vec<Earlier<S>>)> {
    let comm = &comm_of(a.graph()).clone();
    let [fewest, most] = comm.extremes(a.history.0.len() as u64);
    if fewest < most {
        a.history.clear();
    }
    let (mut all, mut total) = (Vec::new(), Census::default());
    for (record, changes) in &a.history.0 {
        let removal: Arc<Removal<S>> = record.clone().downcast().expect("only removals are kept");
        let changes = Changes(comm.all_reduce(changes.0, |a, b| a | b));
        if changes.has(Change::Moved) {
            all.push(Earlier { removal, is_current: false, took_couplings: true });
            continue;
        }
        let census = comm.agree(removal.entries.census(a, &removal.taken))?;
        let census = comm.all_reduce(census, Census::plus);
        let is_current =
            !changes.has(Change::Scaled) && census.present + census.other_diagonals == 0;
        all.push(Earlier { removal, is_current, took_couplings: census.taken > 0 });
        if changes.has(Change::Edited) || !changes.has(Change::AddedTo) {
            total = total.plus(census);
        }
    }
    // A refill by edits or through a pointer shows only in that the couplings are back. New values
    // need not be nonzero in quite the same places.
    if total.present > 0 && 2 * total.present >= total.taken {
        a.history.clear();
        all.clear();
    }
    Ok((all.last().map(|last| last.removal.origin.clone()).unwrap_or_default(), all))
}

pub(super) fn constrained_twice(operation: &str, id: GlobalOrdinal) -> Error {
    error!(
        InvalidInput,
        "{operation}: unknown {id} was eliminated from this matrix before, and the matrix has changed \
         or the constraints differ; assemble the matrix again from zero, and apply all constraints \
         together when all terms are in"
    )
}
