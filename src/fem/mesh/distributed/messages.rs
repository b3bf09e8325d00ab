//! Patterns of communication, all collective.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use bytemuck::Pod;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::fem::mesh::DisjointSets;
use crate::{Comm, LocalOrdinal};

/// Items on their way to other ranks.
pub(super) struct Outbox<T>(BTreeMap<usize, Vec<T>>);

impl<T: Pod> Outbox<T> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn to(&mut self, rank: usize) -> &mut Vec<T> {
        self.0.entry(rank).or_default()
    }

    /// What arrives, by ascending sender.
    pub fn send(self, comm: &Comm) -> Vec<(usize, Vec<T>)> {
        comm.exchange(self.0.into_iter().collect())
    }
}

/// The rank where all who know a name can meet.
pub(super) fn meeting_rank(comm: &Comm, name: impl Hash) -> usize {
    (FxBuildHasher.hash_one(name) % comm.size() as u64) as usize
}

/// The sum of the lower ranks' counts, and that of all.
pub(super) fn sums_before(comm: &Comm, count: usize) -> (u64, u64) {
    let counts = comm.all_gather(count as u64);
    (counts[..comm.rank()].iter().sum(), counts.iter().sum())
}

/// All ranks' items on rank 0, in rank order, and none on the others.
pub(in crate::fem::mesh) fn gather<T: Pod>(comm: &Comm, items: Vec<T>) -> Vec<T> {
    comm.exchange(vec![(0, items)]).into_iter().flat_map(|from| from.1).collect()
}

/// All ranks' lists on every rank, sorted and without repeats.
pub(in crate::fem::mesh) fn gather_lists<T: Pod + Ord + Send>(
    comm: &Comm,
    lists: impl Iterator<Item = Vec<T>>,
) -> Vec<Vec<T>> {
    let lists: Vec<_> = lists.collect();
    let lengths = gather(comm, lists.iter().map(Vec::len).collect()).into_iter();
    let mut items = gather(comm, lists.concat()).into_iter();
    let mut all: Vec<Vec<T>> =
        lengths.map(|length| items.by_ref().take(length).collect()).collect();
    all.sort_unstable();
    all.dedup();
    crate::fem::mesh::groups::broadcast_lists(comm, all.iter().map(Vec::as_slice))
}

/// The lowest key of each rank after the first, if all ranks' `sorted` keys are shared out evenly.
/// Equal keys stay together.
pub(super) fn splitters(comm: &Comm, sorted: &[u64]) -> Vec<u64> {
    let (total, mut found) = (sums_before(comm, sorted.len()).1, vec![0u64; comm.size() - 1]);
    // Bit by bit, the greatest keys that have no more than a share below them.
    for bit in (0..u64::BITS).rev().map(|place| 1 << place) {
        let count_below = |&key: &u64| sorted.partition_point(|&other| other < key | bit) as u64;
        let mut below: Vec<u64> = found.iter().map(count_below).collect();
        comm.all_reduce_each(&mut below, |a, b| a + b);
        for ((key, below), rank) in found.iter_mut().zip(below).zip(1..) {
            if below <= crate::fem::mesh::share(total, rank, comm.size()).start {
                *key |= bit;
            }
        }
    }
    found
}

/// For each question, what the rank that it is sent to answers. `answers` gets all questions that
/// arrive, and gives their answers in the same order.
pub(super) fn ask<Q: Pod, A: Pod>(
    comm: &Comm,
    questions: &[Q],
    rank_of: impl Fn(&Q) -> usize,
    answers: impl FnOnce(&[Q]) -> Vec<A>,
) -> Vec<A> {
    let mut outbox = Outbox::new();
    questions.iter().for_each(|question| outbox.to(rank_of(question)).push(*question));
    let arrived = outbox.send(comm);
    let all: Vec<Q> = arrived.iter().flat_map(|from| &from.1).copied().collect();
    let mut answers = answers(&all).into_iter();
    let reply =
        |(rank, asked): &(usize, Vec<Q>)| (*rank, answers.by_ref().take(asked.len()).collect());
    let replies = comm.exchange::<A>(arrived.iter().map(reply).collect());
    let mut by_rank: BTreeMap<_, _> =
        replies.into_iter().map(|(rank, answers)| (rank, answers.into_iter())).collect();
    let answer = |question| by_rank.get_mut(&rank_of(question)).and_then(Iterator::next);
    questions.iter().map(answer).map(|answer| answer.expect("every question is answered")).collect()
}

/// Each offer is a key and then a value. For each, the lowest value that any rank offers with its key.
pub(super) fn lowest_by_key<const N: usize>(comm: &Comm, offers: &[[u64; N]]) -> Vec<u64> {
    let answers = |arrived: &[[u64; N]]| {
        let mut sorted = arrived.to_vec();
        sorted.sort_unstable();
        let first = |key: &[u64]| sorted.partition_point(|other| other[..N - 1] < *key);
        arrived.iter().map(|offer| sorted[first(&offer[..N - 1])][N - 1]).collect()
    };
    ask(comm, offers, |offer| meeting_rank(comm, &offer[..N - 1]), answers)
}

/// Numbers the sets of names that all ranks' `links` join, in order of their lowest names.
pub(super) fn join_names(comm: &Comm, mut links: Vec<[u64; 2]>) -> FxHashMap<u64, LocalOrdinal> {
    links.sort_unstable();
    links.dedup();
    let links = gather_lists(comm, links.into_iter().map(Vec::from));
    let mut names = links.concat();
    names.sort_unstable();
    names.dedup();
    let mut sets = DisjointSets::new(names.len());
    for link in &links {
        sets.join(link.iter().map(|name| names.partition_point(|other| other < name) as _));
    }
    let roots = sets.into_lowest();
    let mut distinct = roots.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let number = |root: LocalOrdinal| distinct.partition_point(|&other| other < root) as _;
    names.into_iter().zip(roots.into_iter().map(number)).collect()
}
