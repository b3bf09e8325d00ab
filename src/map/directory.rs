//! Finding the rank that holds an id, with nothing sized by the largest id or the global count.

use rustc_hash::FxHashMap;

use crate::comm::{Comm, Route};
use crate::ordinal::GlobalOrdinal;
use crate::primitives::ids::IdList;

const NOBODY: usize = usize::MAX;

pub(super) enum Directory {
    /// There is one rank, whose own list has the answers.
    Alone,
    /// Each rank's ids are one range. Every rank has the list: start, end and rank, ascending.
    Ranges(Vec<[u64; 3]>),
    /// A distributed hash table. This rank's part gives the owner of each id that hashes to it.
    Hashed(FxHashMap<GlobalOrdinal, usize>),
}

impl Directory {
    /// The directory, and whether no id is on two ranks. Collective.
    pub fn new(comm: &Comm, ids: &IdList) -> (Self, bool) {
        if comm.size() == 1 {
            return (Self::Alone, true);
        }
        if comm.all(ids.as_range().is_some()) {
            let ranges = all_bounds(comm, ids);
            if ranges.windows(2).all(|pair| pair[0][1] <= pair[1][0]) {
                return (Self::Ranges(ranges), true);
            }
        }
        let (directory, has_repeats) = Self::hashed(comm, &ids.iter().collect::<Vec<_>>());
        (directory, comm.all(!has_repeats))
    }

    fn hashed(comm: &Comm, ids: &[GlobalOrdinal]) -> (Self, bool) {
        let (route, _, arrived) = send_home(comm, ids);
        let mut holders = FxHashMap::with_capacity_and_hasher(arrived.len(), Default::default());
        for (rank, part) in route.sources() {
            for &id in &arrived[part] {
                holders.entry(id).or_insert(rank);
            }
        }
        let has_repeats = holders.len() < arrived.len();
        (Self::Hashed(holders), has_repeats)
    }

    /// `own` are this rank's ids. Collective.
    pub fn owners(&self, comm: &Comm, own: &IdList, ids: &[GlobalOrdinal]) -> Vec<Option<usize>> {
        match self {
            Self::Alone => ids.iter().map(|&id| own.get(id).map(|_| 0)).collect(),
            Self::Ranges(ranges) => ids
                .iter()
                .map(|&id| find_range(ranges, id).map(|range| range[2] as usize))
                .collect(),
            Self::Hashed(holders) => {
                let (route, order, asked) = send_home(comm, ids);
                let answers: Vec<_> =
                    asked.iter().map(|id| holders.get(id).copied().unwrap_or(NOBODY)).collect();
                let mut owners = vec![None; ids.len()];
                for (position, owner) in order.into_iter().zip(route.reversed().deliver(&answers)) {
                    owners[position] = (owner != NOBODY).then_some(owner);
                }
                owners
            }
        }
    }
}

/// Those of `ids` that a lower rank lists too. Only ids within another rank's bounds are looked
/// up, which for a numbering with any locality is few. Collective.
pub(super) fn held_by_lower_ranks(comm: &Comm, ids: &IdList) -> Vec<GlobalOrdinal> {
    let mut others = all_bounds(comm, ids);
    others.retain(|bounds| bounds[2] != comm.rank() as u64);
    others.dedup_by(|next, merged| {
        let overlaps = next[0] <= merged[1];
        if overlaps {
            merged[1] = merged[1].max(next[1]);
        }
        overlaps
    });
    let contested: Vec<_> = match ids.as_range() {
        Some(own) => {
            others.iter().flat_map(|other| other[0].max(own.start)..other[1].min(own.end)).collect()
        }
        None => ids.iter().filter(|&id| find_range(&others, id).is_some()).collect(),
    };
    let owners = Directory::hashed(comm, &contested).0.owners(comm, ids, &contested);
    contested
        .into_iter()
        .zip(owners)
        .filter(|&(_, owner)| owner != Some(comm.rank()))
        .map(|(id, _)| id)
        .collect()
}

/// Start, end and rank for each rank that has ids, in ascending order. Collective.
fn all_bounds(comm: &Comm, ids: &IdList) -> Vec<[u64; 3]> {
    let [start, end] = ids.bounds();
    let mut bounds = comm.all_gather([start, end, comm.rank() as u64]);
    bounds.retain(|bounds| bounds[0] < bounds[1]);
    bounds.sort_unstable();
    bounds
}

fn find_range(disjoint: &[[u64; 3]], id: GlobalOrdinal) -> Option<&[u64; 3]> {
    disjoint.get(disjoint.partition_point(|range| range[1] <= id)).filter(|range| range[0] <= id)
}

/// Sends each id to the rank that keeps its entry. Returns the route, the order of sending, and
/// the ids that arrived here.
fn send_home(comm: &Comm, ids: &[GlobalOrdinal]) -> (Route, Vec<usize>, Vec<GlobalOrdinal>) {
    // Neighbouring ids hash to the same rank, so that a rank with few runs of ids sends few messages.
    const RUN: u64 = 1024;
    let home = |id: &GlobalOrdinal| {
        (xxhash_rust::xxh3::xxh3_64(&(id / RUN).to_le_bytes()) % comm.size() as u64) as usize
    };
    let (route, order) = Route::sorting(comm, &ids.iter().map(home).collect::<Vec<_>>());
    let arrived = route.deliver(&order.iter().map(|&position| ids[position]).collect::<Vec<_>>());
    (route, order, arrived)
}
