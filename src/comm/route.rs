//! A pattern of messages between neighbours, found once and used many times.

use std::ops::Range;

use bytemuck::Pod;

use super::{Comm, Pending};

/// How many items this rank sends to, and receives from, each of its neighbours. Items lie in
/// one array per direction, grouped by ascending rank.
#[derive(Clone)]
pub(crate) struct Route {
    comm: Comm,
    /// The same on all ranks, and different for each route.
    id: u64,
    sends: Vec<(usize, usize)>,
    receives: Vec<(usize, usize)>,
}

impl Route {
    /// From (destination, count) pairs in ascending order of destination. Collective.
    pub fn new(comm: &Comm, counts: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut sends: Vec<(usize, usize)> = Vec::new();
        for (rank, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
            match sends.last_mut() {
                Some((last, total)) if *last == rank => *total += count,
                _ => sends.push((rank, count)),
            }
        }
        debug_assert!(sends.is_sorted());
        let step = comm.next_step("route");
        let receives = comm.announce(step, sends.iter().copied());
        Self { comm: comm.clone(), id: step.signature, sends, receives }
    }

    /// The route for items with these destinations, and the stable order in which to send them.
    /// Collective.
    pub fn sorting(comm: &Comm, destinations: &[usize]) -> (Self, Vec<usize>) {
        let mut next = vec![0; comm.size()];
        destinations.iter().for_each(|&rank| next[rank] += 1);
        let route = Self::new(comm, next.iter().copied().enumerate());
        next.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
        let mut order = vec![0; destinations.len()];
        for (item, &rank) in destinations.iter().enumerate() {
            order[next[rank]] = item;
            next[rank] += 1;
        }
        (route, order)
    }

    /// The route of the replies.
    pub fn reversed(&self) -> Self {
        let (sends, receives) = (self.receives.clone(), self.sends.clone());
        Self { comm: self.comm.clone(), id: !self.id, sends, receives }
    }

    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    pub fn outgoing_len(&self) -> usize {
        self.sends.iter().map(|&(_, count)| count).sum()
    }

    pub fn incoming_len(&self) -> usize {
        self.receives.iter().map(|&(_, count)| count).sum()
    }

    /// The ranks that items come from, each with the place of its items.
    pub fn sources(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        places(&self.receives)
    }

    /// The places, outgoing and incoming, of the items that this rank sends to itself.
    pub fn own(&self) -> [Range<usize>; 2] {
        let rank = self.comm.rank();
        [&self.sends, &self.receives].map(|counts| {
            places(counts).find(|place| place.0 == rank).map_or(0..0, |place| place.1)
        })
    }

    /// Sends one value per item and returns those received. Collective.
    pub fn deliver<T: Pod>(&self, outgoing: &[T]) -> Vec<T> {
        let mut incoming = vec![T::zeroed(); self.incoming_len()];
        // SAFETY: both arrays outlive the wait.
        unsafe { self.post(1, outgoing, &mut incoming) }.wait();
        let [from, to] = self.own();
        incoming[to].copy_from_slice(&outgoing[from]);
        incoming
    }

    /// Starts sending `width` values per item. The rank's [`own`](Self::own) items are left for the
    /// caller to copy, and if there are no others the arrays may be empty. Collective.
    ///
    /// # Safety
    /// Until the result has been waited for, both arrays must stay allocated and untouched.
    pub unsafe fn post<T: Pod>(
        &self,
        width: usize,
        outgoing: &[T],
        mut incoming: &mut [T],
    ) -> Box<dyn Pending> {
        let step = self.comm.next_step((self.id, width, std::any::type_name::<T>()));
        let remote = |counts| {
            let places = places(counts).filter(|place| place.0 != self.comm.rank());
            places.map(|(rank, items)| (rank, items.start * width..items.end * width))
        };
        let sends = remote(&self.sends).map(|(rank, place)| (rank, &outgoing[place]));
        let mut passed = 0;
        let receives = remote(&self.receives).map(|(rank, place)| {
            let part = incoming.split_off_mut(..place.end - passed).expect("it fits the route");
            (rank, &mut part[place.start - std::mem::replace(&mut passed, place.end)..])
        });
        // SAFETY: the caller's promise.
        unsafe { self.comm.post(step, sends, receives) }
    }
}

fn places(counts: &[(usize, usize)]) -> impl Iterator<Item = (usize, Range<usize>)> {
    counts.iter().scan(0, |end, &(rank, count)| {
        *end += count;
        Some((rank, *end - count..*end))
    })
}
