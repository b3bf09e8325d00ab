//! Collectives, built from messages so that both transports give the same bits.
//! Each takes a number of rounds logarithmic in the number of ranks.

use std::slice;

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64;

use super::{Comm, Route, Step};
use crate::error::{Error, Result};

impl Comm {
    /// Waits for every rank. Collective.
    pub fn barrier(&self) {
        self.all_reduce(0u8, |a, _| a);
    }

    /// Combines every rank's value in rank order, and gives all ranks the same result. `combine`
    /// should be associative; the grouping depends only on the number of ranks. Collective.
    pub fn all_reduce<T: Pod>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let mut values = [value];
        self.all_reduce_each(&mut values, combine);
        values[0]
    }

    /// [`all_reduce`](Self::all_reduce) for each position of a slice, whose length must be the
    /// same on all ranks. Collective.
    pub fn all_reduce_each<T: Pod>(&self, values: &mut [T], combine: impl Fn(T, T) -> T) {
        self.reduce(self.next_step(("all_reduce", size_of_val(values))), values, &combine);
    }

    /// Whether every rank says yes. Collective.
    pub(crate) fn all(&self, holds: bool) -> bool {
        self.all_reduce(u8::from(holds), u8::min) == 1
    }

    /// The least and the greatest of the ranks' values. Collective.
    pub(crate) fn extremes<T: Pod + Ord>(&self, value: T) -> [T; 2] {
        self.all_reduce([value; 2], |a, b| [a[0].min(b[0]), a[1].max(b[1])])
    }

    fn reduce<T: Pod>(&self, step: Step, values: &mut [T], combine: &dyn Fn(T, T) -> T) {
        let (rank, size) = (self.rank(), self.size());
        if size == 1 {
            return;
        }
        let mut theirs = values.to_vec();
        let merge = |values: &mut [T], theirs: &[T], peer: usize| {
            for (own, &other) in values.iter_mut().zip(theirs) {
                *own = if peer < rank { combine(other, *own) } else { combine(*own, other) };
            }
        };

        // Recursive doubling needs a power of two, so the first ranks merge in pairs beforehand.
        let participants = 1 << size.ilog2();
        let pairs = size - participants;
        let is_paired = rank < 2 * pairs;
        if is_paired && rank % 2 == 1 {
            self.transfer(step, [(rank - 1, &*values)], []);
            return self.transfer(step, [], [(rank - 1, values)]);
        }
        if is_paired {
            self.transfer(step, [], [(rank + 1, &mut theirs[..])]);
            merge(values, &theirs, rank + 1);
        }
        let participant = if is_paired { rank / 2 } else { rank - pairs };
        for other in strides(participants).map(|stride| participant ^ stride) {
            let peer = other + other.min(pairs);
            self.transfer(step, [(peer, &*values)], [(peer, &mut theirs[..])]);
            merge(values, &theirs, peer);
        }
        if is_paired {
            self.transfer(step, [(rank + 1, &*values)], []);
        }
    }

    /// Every rank's value, in rank order. Collective.
    pub fn all_gather<T: Pod>(&self, value: T) -> Vec<T> {
        let step = self.next_step(("all_gather", size_of::<T>()));
        let (rank, size) = (self.rank(), self.size());
        // Until the rotation, position `i` stands for rank `rank + i`.
        let mut values = vec![value; size];
        for stride in strides(size) {
            let (known, unknown) = values.split_at_mut(stride);
            let count = stride.min(size - stride);
            let (before, after) = ((rank + size - stride) % size, (rank + stride) % size);
            self.transfer(step, [(before, &known[..count])], [(after, &mut unknown[..count])]);
        }
        values.rotate_right(rank);
        values
    }

    /// The values of rank `root`; those of other ranks are ignored. Collective.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn broadcast<T: Pod>(&self, root: usize, mut values: Vec<T>) -> Vec<T> {
        let step = self.next_step(("broadcast", root, size_of::<T>()));
        let (rank, size) = (self.rank(), self.size());
        assert!(root < size, "broadcast from rank {root} of {size}");
        let distance = (rank + size - root) % size;
        for stride in strides(size) {
            if distance < stride && distance + stride < size {
                let child = (rank + stride) % size;
                self.transfer(step, [(child, &[values.len()][..])], []);
                self.transfer(step, [(child, &values[..])], []);
            } else if (stride..2 * stride).contains(&distance) {
                let (parent, mut len) = ((rank + size - stride) % size, 0);
                self.transfer(step, [], [(parent, slice::from_mut(&mut len))]);
                values = vec![T::zeroed(); len];
                self.transfer(step, [], [(parent, &mut values[..])]);
            }
        }
        values
    }

    /// Sends each `(rank, list)` to that rank, and returns the non-empty lists sent to this rank,
    /// by source. No rank needs to know who will write to it. Collective.
    ///
    /// # Panics
    /// If a destination is not a rank.
    pub fn exchange<T: Pod>(&self, outgoing: Vec<(usize, Vec<T>)>) -> Vec<(usize, Vec<T>)> {
        let step = self.next_step(("exchange", size_of::<T>()));
        let counts = self.announce(step, outgoing.iter().map(|(rank, items)| (*rank, items.len())));
        let mut incoming: Vec<_> =
            counts.into_iter().map(|(rank, count)| (rank, vec![T::zeroed(); count])).collect();
        self.transfer(
            step,
            outgoing.iter().map(|(rank, items)| (*rank, &items[..])),
            incoming.iter_mut().map(|(rank, items)| (*rank, &mut items[..])),
        );
        incoming
    }

    /// For each of `ids`, how many different ones among all ranks' are less. This numbers ids with gaps
    /// consecutively, and alike however they are spread over the ranks. Collective.
    pub fn places_in_order(&self, ids: &[u64]) -> Vec<u64> {
        // Each rank sorts an equal part of the ids' range.
        let widen = |a: [u64; 2], b: [u64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        let own = ids.iter().map(|&id| [id; 2]).fold([u64::MAX, 0], widen);
        let [least, greatest] = self.all_reduce(own, widen);
        let part = u128::from(greatest.saturating_sub(least) / self.size() as u64) + 1;
        let homes: Vec<_> = ids.iter().map(|id| (u128::from(id - least) / part) as usize).collect();
        let (route, order) = Route::sorting(self, &homes);
        let arrived = route.deliver(&Vec::from_iter(order.iter().map(|&k| ids[k])));

        let mut by_id = Vec::from_iter(0..arrived.len());
        by_id.sort_by_key(|&k| arrived[k]);
        let runs = by_id.chunk_by(|&i, &j| arrived[i] == arrived[j]);
        let first: u64 = self.all_gather(runs.clone().count() as u64)[..self.rank()].iter().sum();
        let (mut answers, mut places) = (vec![0; arrived.len()], vec![0; ids.len()]);
        runs.zip(first..).for_each(|(run, place)| run.iter().for_each(|&k| answers[k] = place));
        let answers = route.reversed().deliver(&answers);
        order.into_iter().zip(answers).for_each(|(k, place)| places[k] = place);
        places
    }

    /// Turns a failure on any rank into the same error on every rank: that of the lowest failing
    /// cell id if cells failed, else that of the lowest rank. Collective.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        self.shared_error(result.as_ref().err()).map_or(result, Err)
    }

    fn shared_error(&self, error: Option<&Error>) -> Option<Error> {
        let rank = self.rank() as u64;
        let mut bytes = error.map(Error::to_bytes).unwrap_or_default();
        let (claim, digest) = (
            error.map_or([u64::MAX; 2], |error| [error.cell_id().unwrap_or(0), rank]),
            xxh3_64(&bytes),
        );
        let join = |a: [[u64; 2]; 2], b: [[u64; 2]; 2]| {
            [a[0].min(b[0]), [a[1][0].min(b[1][0]), a[1][1].max(b[1][1])]]
        };
        // A rank that failed may have skipped messages that others wait for. The job is then
        // aborted, and the journal supplies the error for the message.
        let (step, mut summary) = (self.next_step("agree"), [[claim, [digest; 2]]]);
        self.0.transport.journal().note(error);
        self.reduce(step, &mut summary, &join);
        self.0.transport.journal().note(None);
        let [[[_, root], [least_digest, greatest_digest]]] = summary;
        if root == u64::MAX {
            return None;
        }
        // The rank is worth naming unless all had the same error.
        let root = root as usize;
        if least_digest != greatest_digest {
            bytes.extend(format!(" (raised on rank {root})").bytes());
        }
        Some(Error::from_bytes(&self.broadcast(root, bytes), root))
    }

    /// Turns (destination, count) into (source, count), by source, leaving out zero counts.
    /// Each count is forwarded by the powers of two that make up the distance to its destination.
    pub(super) fn announce(
        &self,
        step: Step,
        counts: impl IntoIterator<Item = (usize, usize)>,
    ) -> Vec<(usize, usize)> {
        let (rank, size) = (self.rank(), self.size());
        let mut held = Vec::new();
        for (to, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
            assert!(to < size, "message for rank {to} of {size}");
            held.push(Envelope { from: rank, serial: held.len(), to, count });
        }
        for stride in strides(size) {
            let hops = |envelope: &mut Envelope| ((envelope.to + size - rank) % size) & stride != 0;
            let leaving: Vec<_> = held.extract_if(.., hops).collect();
            let (before, after) = ((rank + size - stride) % size, (rank + stride) % size);
            let (staying, mut arriving) = (held.len(), [0]);
            self.transfer(step, [(after, &[leaving.len()][..])], [(before, &mut arriving[..])]);
            held.resize(staying + arriving[0], Envelope::zeroed());
            self.transfer(step, [(after, &leaving[..])], [(before, &mut held[staying..])]);
        }
        held.sort_unstable_by_key(|envelope| (envelope.from, envelope.serial));
        held.iter().map(|envelope| (envelope.from, envelope.count)).collect()
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Envelope {
    from: usize,
    serial: usize,
    to: usize,
    count: usize,
}

/// The powers of two below `size`.
fn strides(size: usize) -> impl Iterator<Item = usize> {
    (0..usize::BITS).map(|bit| 1 << bit).take_while(move |&stride| stride < size)
}

#[cfg(test)]
mod tests {
    use super::super::MAX_MESSAGE_BYTES;
    use crate::run_in_process;

    #[test]
    fn a_message_past_the_limit_travels_in_pieces() {
        let long: Vec<u32> = (0..MAX_MESSAGE_BYTES as u32 + 1).collect();
        run_in_process(2, |comm| {
            let peer = 1 - comm.rank();
            assert_eq!(comm.exchange(vec![(peer, long.clone())]), [(peer, long.clone())]);
            let announcements = 2;
            assert_eq!(comm.traffic().messages, announcements + 5);
            Ok(())
        })
        .unwrap();
    }
}
