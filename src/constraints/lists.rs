//! Lists of varying length, and sending them between ranks while constraints are set up.

use std::ops::Index;

use bytemuck::Pod;

use crate::comm::{Comm, Route};
use crate::ordinal::LocalOrdinal;

/// Lists stored one after the other.
#[derive(Clone)]
pub(super) struct Lists<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T> Lists<T> {
    pub fn new() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len());
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        (0..self.len()).map(|list| &self[list])
    }

    /// The items of all lists.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<T: Pod> Lists<T> {
    /// Sends each list to its destination. Those must ascend. Returns the lists that arrive, by
    /// source. Collective.
    pub fn send(&self, comm: &Comm, destinations: impl Iterator<Item = usize> + Clone) -> Self {
        let lengths: Vec<_> = self.iter().map(<[T]>::len).collect();
        let arrived =
            Route::new(comm, destinations.clone().map(|rank| (rank, 1))).deliver(&lengths);
        let mut starts = vec![0];
        arrived.iter().for_each(|length| starts.push(starts[starts.len() - 1] + length));
        Self { starts, items: Route::new(comm, destinations.zip(lengths)).deliver(&self.items) }
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    fn index(&self, list: usize) -> &[T] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }
}

impl<T, L: IntoIterator<Item = T>> FromIterator<L> for Lists<T> {
    fn from_iter<I: IntoIterator<Item = L>>(lists: I) -> Self {
        let mut all = Self::new();
        lists.into_iter().for_each(|list| all.push(list));
        all
    }
}

/// A rank, and a position in one of its arrays.
pub(super) type Address = (usize, LocalOrdinal);

/// What the ranks want from each other's arrays. Each item is asked for once by a rank.
pub(super) struct Wishes {
    /// In ascending order, which is the order of the answers.
    wanted: Vec<Address>,
    /// The positions that this rank is asked for, and the route for the answers.
    pub asked: Vec<LocalOrdinal>,
    pub answers: Route,
}

impl Wishes {
    /// Collective.
    pub fn new(comm: &Comm, wanted: impl Iterator<Item = Address>) -> Self {
        let mut wanted: Vec<_> = wanted.collect();
        wanted.sort_unstable();
        wanted.dedup();
        let route = Route::new(comm, wanted.iter().map(|&(rank, _)| (rank, 1)));
        let asked = route.deliver(&wanted.iter().map(|&(_, index)| index).collect::<Vec<_>>());
        Self { wanted, asked, answers: route.reversed() }
    }

    /// Where the answer for a wanted address arrives.
    pub fn position(&self, address: Address) -> usize {
        self.wanted.binary_search(&address).expect("it was asked for")
    }

    /// The wanted ones of the ranks' `lists`. Collective.
    pub fn fetch<T: Pod>(&self, comm: &Comm, lists: &Lists<T>) -> Lists<T> {
        let answers: Lists<T> =
            self.asked.iter().map(|&index| lists[index as usize].iter().copied()).collect();
        let askers = self.answers.reversed();
        let askers: Vec<_> =
            askers.sources().flat_map(|(rank, places)| places.map(move |_| rank)).collect();
        answers.send(comm, askers.into_iter())
    }
}
