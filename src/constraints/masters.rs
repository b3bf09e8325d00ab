//! Lists of masters: substituting them into each other, and applying them to vectors.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};

use super::Weight;
use super::lists::{Lists, Wishes};
use super::set::{ConstrainedSet, Unknown};
use super::sums::{Sums, Term};
use crate::comm::Comm;
use crate::device::Device;
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};
use crate::scalar::Scalar;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Master {
    pub unknown: Unknown,
    pub weight: Weight,
}

/// Lists of masters, each by ascending id.
pub(super) type Masters = Lists<Master>;

/// Sorts `masters` by id, and adds up the weights of repeats in the order given.
pub(super) fn merged(masters: &mut [Master]) -> impl Iterator<Item = Master> {
    masters.sort_by_key(|master| master.unknown.id);
    masters.chunk_by(|a, b| a.unknown.id == b.unknown.id).map(|repeats| Master {
        unknown: repeats[0].unknown,
        weight: repeats.iter().map(|master| master.weight).sum(),
    })
}

/// `lists`, with each constrained master replaced by the list in its slot of its owner's
/// `by_slot`. Collective.
pub(super) fn substitute(comm: &Comm, lists: &Masters, by_slot: &Masters) -> Masters {
    let constrained = lists.items().iter().map(|master| master.unknown);
    let constrained = constrained.filter(Unknown::is_constrained);
    let wishes = Wishes::new(comm, constrained.map(|unknown| unknown.slot_address()));
    let fetched = wishes.fetch(comm, by_slot);
    let (mut result, mut expanded) = (Masters::new(), Vec::new());
    for list in lists.iter() {
        expanded.clear();
        for master in list {
            if master.unknown.is_constrained() {
                let next = fetched[wishes.position(master.unknown.slot_address())].iter();
                expanded.extend(
                    next.map(|&next| Master { weight: master.weight * next.weight, ..next }),
                );
            } else {
                expanded.push(*master);
            }
        }
        result.push(merged(&mut expanded));
    }
    result
}

/// Which masters of a list count, and in which array they are found.
#[derive(Clone, Copy)]
pub(super) enum Among {
    /// The free ones, in a vector.
    Free,
    /// The constrained ones, by slot.
    Constrained,
}

impl Among {
    fn index(self, unknown: &Unknown) -> Option<LocalOrdinal> {
        match self {
            Among::Free => (!unknown.is_constrained()).then_some(unknown.local),
            Among::Constrained => unknown.is_constrained().then_some(unknown.slot),
        }
    }

    fn len(self, set: &ConstrainedSet) -> usize {
        match self {
            Among::Free => set.map.len(),
            Among::Constrained => set.locals.len(),
        }
    }
}

/// Plans `y[k] += Σ weight * x[master]` for each list `k`. Collective.
pub(super) fn from_masters<S: Scalar>(
    set: &ConstrainedSet,
    lists: &Masters,
    among: Among,
    device: &Device,
) -> Result<Sums<S>> {
    let term = |Master { unknown, weight }: &Master| {
        Some(Term { source: (unknown.rank, among.index(unknown)?), weight: *weight })
    };
    let terms: Lists<Term> = lists.iter().map(|list| list.iter().filter_map(term)).collect();
    Sums::new(set.map.comm(), among.len(set), (0..).zip(terms.iter()), device)
}

/// Plans the adjoint: `x[master] += Σ conj(weight) * y[slot]`, in order of the slots' ids.
/// Collective.
pub(super) fn to_masters<S: Scalar>(
    set: &ConstrainedSet,
    by_slot: &Masters,
    among: Among,
) -> Result<Sums<S>> {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Share {
        id: GlobalOrdinal,
        slot: LocalOrdinal,
        target: LocalOrdinal,
        weight: Weight,
    }

    let mut outgoing: BTreeMap<usize, Vec<Share>> = BTreeMap::new();
    for (slot, list) in by_slot.iter().enumerate() {
        for Master { unknown, weight } in list {
            let Some(target) = among.index(unknown) else { continue };
            let share =
                Share { id: set.id_in(slot), slot: slot as _, target, weight: weight.conj() };
            outgoing.entry(unknown.rank).or_default().push(share);
        }
    }
    let arrived = set.map.comm().exchange(outgoing.into_iter().collect()).into_iter();
    let mut shares: Vec<_> = arrived
        .flat_map(|(rank, shares)| shares.into_iter().map(move |share| (rank, share)))
        .collect();
    shares.sort_unstable_by_key(|(_, share)| (share.target, share.id));

    let by_target = || shares.chunk_by(|a, b| a.1.target == b.1.target);
    let term =
        |&(rank, share): &(usize, Share)| Term { source: (rank, share.slot), weight: share.weight };
    let terms: Lists<Term> = by_target().map(|shares| shares.iter().map(term)).collect();
    let targets: Vec<_> = by_target().map(|shares| shares[0].1.target as Offset).collect();
    Sums::new(set.map.comm(), set.locals.len(), targets.into_iter().zip(terms.iter()), &set.device)
}
