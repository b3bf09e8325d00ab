//! Sending rows of a product as they are computed, so that a rank need not hold all that it sends.

use std::ops::Range;

use super::plan::Arrived;
use crate::comm::{Comm, Route};
use crate::device::{Buffer, Device, Link};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::lists;
use crate::rows::Pattern;
use crate::rows::product::Stretch;
use crate::scalar::Scalar;

/// Each round takes an equal share of the rows for each neighbour.
pub(super) struct Rounds {
    comm: Comm,
    device: Device,
    /// The rows to send, by round and by rank, and the blocks before each.
    rows: Buffer<LocalOrdinal>,
    starts: Buffer<Offset>,
    rounds: Vec<Round>,
    /// Those that arrive in all rounds.
    incoming_blocks: usize,
}

struct Round {
    positions: Range<usize>,
    blocks: Range<usize>,
    /// Its items are blocks.
    link: Link,
    /// Where the blocks of each of its sources belong among all that arrive.
    places: Vec<usize>,
}

impl Rounds {
    /// Cuts the `whole` route, by which rows of `pattern` are `sent` to ascending ranks, into `count`
    /// rounds. Collective.
    pub fn new(
        device: &Device,
        pattern: &Pattern,
        (whole, sent): (&Route, &[(usize, LocalOrdinal)]),
        count: usize,
    ) -> Result<Self> {
        let comm = whole.comm();
        let (mut in_turn, mut ends) = (Vec::with_capacity(sent.len()), Vec::new());
        for round in 0..count {
            for rows in sent.chunk_by(|a, b| a.0 == b.0) {
                let cut = |round: usize| rows.len() * round / count;
                in_turn.extend_from_slice(&rows[cut(round)..cut(round + 1)]);
            }
            ends.push(in_turn.len());
        }
        let list = || {
            let rows = Buffer::from_vec(in_turn.iter().map(|sent| sent.1).collect(), device)?;
            let starts = lists::starts_of(device, &pattern.offsets, &rows)?;
            Ok((rows, starts.to_vec()?, starts))
        };
        let (rows, on_host, starts) = comm.agree(list())?;
        let start = |position: usize| on_host[position] as usize;

        let mut cursors = Vec::from_iter(whole.sources().map(|(rank, all)| (rank, all.start)));
        let (mut rounds, mut first) = (Vec::new(), 0);
        for end in ends {
            let positions = std::mem::replace(&mut first, end)..end;
            let lengths = positions.clone().map(|k| (in_turn[k].0, start(k + 1) - start(k)));
            let route = Route::new(comm, lengths);
            let place = |(rank, blocks): (usize, Range<usize>)| {
                let source = cursors.partition_point(|cursor| cursor.0 < rank);
                cursors[source].1 += blocks.len();
                cursors[source].1 - blocks.len()
            };
            let (places, blocks) =
                (route.sources().map(place).collect(), start(positions.start)..start(end));
            rounds.push(Round { positions, blocks, link: Link::new(route, device), places });
        }
        let (comm, device) = (comm.clone(), device.clone());
        Ok(Self { comm, device, rows, starts, rounds, incoming_blocks: whole.incoming_len() })
    }

    /// Sends what `compute` makes of the rows, and returns all that arrives, in the order of the whole
    /// route. Only a single round keeps its buffers for the next call. Collective.
    pub fn exchange<S: Scalar>(
        &self,
        block_size: usize,
        compute: impl Fn(Stretch<'_>, &mut Buffer<S>) -> Result<()>,
    ) -> Result<Received<S>> {
        let Self { comm, device, rows, starts, .. } = self;
        let send = |Round { positions, blocks, link, .. }: &Round| {
            let (positions, blocks) = (positions.clone(), blocks.clone());
            let stretch = Stretch { positions, rows: Some(rows), starts, blocks };
            link.exchange(block_size, |outgoing| compute(stretch, outgoing))
        };
        if let [only] = &self.rounds[..] {
            return send(only).map(Received::AtOnce);
        }
        let mut all =
            comm.agree(Buffer::for_overwrite(self.incoming_blocks * block_size, device))?;
        for round @ Round { link, places, .. } in &self.rounds {
            let arrived = send(round)?;
            let copied = link.route.sources().zip(places).try_for_each(|((_, blocks), place)| {
                let values = blocks.start * block_size..blocks.end * block_size;
                all.copy_from(place * block_size, &arrived.incoming, values)
            });
            drop(arrived);
            link.free_spares();
            comm.agree(copied)?;
        }
        Ok(Received::Gathered(all))
    }

    pub fn free_spares(&self) {
        self.rounds.iter().for_each(|round| round.link.free_spares());
    }
}

pub(super) enum Received<S: Scalar> {
    AtOnce(Arrived<S>),
    Gathered(Buffer<S>),
}

impl<S: Scalar> Received<S> {
    pub fn values(&self) -> &Buffer<S> {
        match self {
            Self::AtOnce(channel) => &channel.incoming,
            Self::Gathered(all) => all,
        }
    }
}
