//! Planned weighted sums: `into[target] += Σ weight * source`, with sources on any rank.
//!
//! Sources travel unsummed, and the terms of a sum are added in the order given. A long sum is cut
//! into runs of a fixed length, whose results the next *level* adds up. So the bits depend only on
//! the order of the terms, and a master of many unknowns does not keep one thread busy.

mod cuda;
mod host;
mod open;

use bytemuck::{Pod, Zeroable};
pub(super) use open::OpenSums;

use super::Weight;
use super::lists::{Address, Wishes};
use crate::comm::{Comm, Route};
use crate::device::{Buffer, Device, Link, Spares, back_ends};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset, check_local_count};
use crate::primitives::indexed;
use crate::scalar::Scalar;

/// The sources that other ranks need, in the order of their route.
pub(super) struct Exports {
    pub positions: Vec<LocalOrdinal>,
    pub route: Route,
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub source: Address,
    pub weight: Weight,
}

pub(super) struct Sums<S> {
    comm: Comm,
    device: Device,
    source_len: usize,
    /// The sources that other ranks need, and their route. `None` on all ranks if there are none.
    exports: Option<(Buffer<LocalOrdinal>, Link)>,
    /// Meshes have few distinct weights, so they stay in cache.
    weights: Buffer<S>,
    levels: Vec<Level>,
    spares: Spares,
}

/// The runs of one launch: first those that finish a sum, then those that give a partial sum.
pub(crate) struct Level {
    starts: Buffer<LocalOrdinal>,
    terms: Buffer<PackedTerm>,
    targets: Buffer<Offset>,
}

/// `Term` in `sums.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PackedTerm {
    pub source: LocalOrdinal,
    pub weight: LocalOrdinal,
}

/// What a level reads. Sources are numbered through `own` and then `received`.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a, S> {
    weights: &'a Buffer<S>,
    own: &'a Buffer<S>,
    received: &'a Buffer<S>,
}

back_ends! {
    fn add_runs<S: Scalar>(
        device, level: &Level, operands: Operands<'_, S>, into: &mut Buffer<S>, partial_sums: &mut Buffer<S>,
    ) -> Result<()>;
}

impl<S: Scalar> Sums<S> {
    /// Plans `sums`, each with its own target, for `source_len` sources on this rank. Collective.
    pub fn new<'a>(
        comm: &Comm,
        source_len: usize,
        sums: impl Iterator<Item = (Offset, &'a [Term])> + Clone,
        device: &Device,
    ) -> Result<Self> {
        let sources = sums.clone().flat_map(|(_, terms)| terms).map(|term| term.source);
        let wishes = Wishes::new(comm, sources.filter(|&(rank, _)| rank != comm.rank()));
        let (mut open, mut targets) = (OpenSums::default(), Vec::new());
        let mut packed = Vec::new();
        for (target, terms) in sums.filter(|(_, terms)| !terms.is_empty()) {
            packed.extend(terms.iter().map(|term| PackedTerm {
                source: match term.source {
                    (rank, index) if rank == comm.rank() => index,
                    address => (source_len + wishes.position(address)) as LocalOrdinal,
                },
                weight: open.weight_index(term.weight),
            }));
            open.push(packed.drain(..));
            targets.push(target);
        }
        let targets = comm.agree(Buffer::from_vec(targets, device))?;
        let exports = Exports { positions: wishes.asked, route: wishes.answers };
        Self::from_pieces(comm, source_len, exports, vec![open], targets, device)
    }

    /// Joins `pieces`, whose sums have these `targets`. Sources are numbered through this rank's,
    /// and then those that arrive. Collective.
    pub fn from_pieces(
        comm: &Comm,
        source_len: usize,
        Exports { positions, route }: Exports,
        pieces: Vec<OpenSums>,
        targets: Buffer<Offset>,
        device: &Device,
    ) -> Result<Self> {
        let is_local = comm.all(positions.is_empty());
        let plan = || {
            let count = source_len + pieces.iter().map(OpenSums::size).sum::<usize>();
            check_local_count(
                count + route.incoming_len(),
                "terms in its constraints",
                comm.rank(),
            )?;
            let (levels, weights) = open::levels(pieces, targets, device)?;
            let exported = (!is_local).then(|| Buffer::from_vec(positions, device));
            Ok(Self {
                comm: comm.clone(),
                device: device.clone(),
                source_len,
                exports: exported
                    .transpose()?
                    .map(|positions| (positions, Link::new(route, device))),
                weights: Buffer::from_vec(
                    weights.into_iter().map(super::rounded).collect(),
                    device,
                )?,
                levels,
                spares: Spares::default(),
            })
        };
        comm.agree(plan())
    }

    /// Adds each sum to its target in `into`, which must be the array that they were planned for.
    /// Collective.
    pub fn add(&self, sources: &Buffer<S>, into: &mut Buffer<S>) -> Result<()> {
        assert_eq!(sources.len(), self.source_len);
        let Some((positions, link)) = &self.exports else {
            return self.comm.agree(self.add_levels(sources, sources, into));
        };
        let packed = link.channel(1).and_then(|mut channel| {
            indexed::pack(&self.device, sources, 1, positions, &mut channel.outgoing)?;
            Ok(channel)
        });
        let channel = link.send(self.comm.agree(packed)?).finish();
        self.comm
            .agree(channel.and_then(|channel| self.add_levels(sources, &channel.incoming, into)))
    }

    fn add_levels(
        &self,
        own: &Buffer<S>,
        received: &Buffer<S>,
        into: &mut Buffer<S>,
    ) -> Result<()> {
        let room = |level: &Level| Buffer::<S>::for_overwrite(level.partial_sums(), &self.device);
        let make = || self.levels.iter().map(room).collect::<Result<Vec<_>>>();
        let mut scratch = self.spares.lease(|_| true, make)?;
        let mut operands = Operands { weights: &self.weights, own, received };
        for (level, partial_sums) in self.levels.iter().zip(scratch.iter_mut()) {
            add_runs(&self.device, level, operands, into, partial_sums)?;
            operands.own = partial_sums;
        }
        Ok(())
    }
}

impl Level {
    fn runs(&self) -> usize {
        self.starts.len() - 1
    }

    fn partial_sums(&self) -> usize {
        self.runs() - self.targets.len()
    }
}
