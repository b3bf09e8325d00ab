//! Planned weighted sums: `into[target] += Σ weight * source`, with sources on any rank.
//!
//! Sources travel unsummed, and the terms of a sum are added in the order given. A long sum is cut
//! into runs of a fixed length, whose results the next *level* adds up. So the bits depend only on
//! the order of the terms, and a master of many unknowns does not keep one thread busy.

mod cuda;
mod host;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::Weight;
use super::lists::{Address, Wishes};
use crate::comm::Comm;
use crate::device::{Buffer, Device, Link, Spares, back_ends};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset, check_local_count};
use crate::primitives::indexed;
use crate::scalar::Scalar;

/// The most terms that one thread adds. It is even, so that a conjugate pair is never split.
const LONGEST_RUN: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub source: Address,
    pub weight: Weight,
}

pub(super) struct Sums<S> {
    comm: Comm,
    device: Device,
    /// The length of this rank's sources, and the least that its targets need.
    lengths: [usize; 2],
    /// The sources that other ranks need, and their route. `None` on all ranks if there are none.
    exports: Option<(Buffer<LocalOrdinal>, Link)>,
    /// The distinct weights. Meshes have few, so they stay in cache.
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
struct PackedTerm {
    source: LocalOrdinal,
    weight: LocalOrdinal,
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
        let is_local = comm.all(wishes.asked.is_empty());
        let plan = || {
            let count: usize = sums.clone().map(|(_, terms)| terms.len()).sum();
            check_local_count(source_len + count, "terms in its constraints", comm.rank())?;
            let mut weights = WeightTable::default();
            let one = weights.index(Weight::ONE);
            let mut pack = |term: &Term| PackedTerm {
                source: match term.source {
                    (rank, index) if rank == comm.rank() => index,
                    address => (source_len + wishes.position(address)) as LocalOrdinal,
                },
                weight: weights.index(term.weight),
            };
            let mut level = OpenLevel::default();
            sums.clone()
                .for_each(|(target, terms)| level.push(target, terms.iter().map(&mut pack)));
            let mut levels = Vec::new();
            while !level.is_empty() {
                let next = level.sums_of_partial_sums(one);
                levels.push(std::mem::replace(&mut level, next).upload(device)?);
            }

            let link = Link::new(wishes.answers.clone(), device);
            let exported = (!is_local).then(|| Buffer::from_slice(&wishes.asked, device));
            let target_len = sums.clone().map(|(target, _)| target as usize + 1).max();
            Ok(Self {
                comm: comm.clone(),
                device: device.clone(),
                lengths: [source_len, target_len.unwrap_or(0)],
                exports: exported.transpose()?.map(|positions| (positions, link)),
                weights: Buffer::from_vec(weights.rounded(), device)?,
                levels,
                spares: Spares::default(),
            })
        };
        comm.agree(plan())
    }

    /// Adds each sum to its target in `into`. Collective.
    pub fn add(&self, sources: &Buffer<S>, into: &mut Buffer<S>) -> Result<()> {
        assert!(sources.len() == self.lengths[0] && into.len() >= self.lengths[1]);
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

/// A level while it is planned, with its short and its long sums apart.
#[derive(Default)]
struct OpenLevel {
    short: OpenSums,
    long: OpenSums,
}

#[derive(Default)]
struct OpenSums {
    targets: Vec<Offset>,
    lengths: Vec<usize>,
    terms: Vec<PackedTerm>,
}

impl OpenLevel {
    fn is_empty(&self) -> bool {
        self.short.targets.is_empty() && self.long.targets.is_empty()
    }

    fn push(&mut self, target: Offset, terms: impl ExactSizeIterator<Item = PackedTerm>) {
        let sums = match terms.len() {
            0 => return,
            1..=LONGEST_RUN => &mut self.short,
            _ => &mut self.long,
        };
        sums.targets.push(target);
        sums.lengths.push(terms.len());
        sums.terms.extend(terms);
    }

    /// The next level. `one` is the index of that weight.
    fn sums_of_partial_sums(&self, one: LocalOrdinal) -> Self {
        let (mut next, mut end) = (Self::default(), 0);
        for (&target, length) in self.long.targets.iter().zip(&self.long.lengths) {
            let runs = end..end + length.div_ceil(LONGEST_RUN);
            end = runs.end;
            next.push(target, runs.map(|run| PackedTerm { source: run as _, weight: one }));
        }
        next
    }

    fn upload(self, device: &Device) -> Result<Level> {
        let Self { mut short, long } = self;
        let cut = |length: usize| {
            (0..length).step_by(LONGEST_RUN).map(move |start| LONGEST_RUN.min(length - start))
        };
        let mut starts: Vec<LocalOrdinal> = vec![0];
        for length in short.lengths.into_iter().chain(long.lengths.into_iter().flat_map(cut)) {
            starts.push(starts[starts.len() - 1] + length as LocalOrdinal);
        }
        short.terms.extend(long.terms);
        Ok(Level {
            starts: Buffer::from_vec(starts, device)?,
            terms: Buffer::from_vec(short.terms, device)?,
            targets: Buffer::from_vec(short.targets, device)?,
        })
    }
}

#[derive(Default)]
struct WeightTable {
    weights: Vec<Weight>,
    indices: FxHashMap<[u64; 2], LocalOrdinal>,
}

impl WeightTable {
    fn index(&mut self, weight: Weight) -> LocalOrdinal {
        *self.indices.entry(bytemuck::cast(weight)).or_insert_with(|| {
            self.weights.push(weight);
            self.weights.len() as LocalOrdinal - 1
        })
    }

    fn rounded<S: Scalar>(&self) -> Vec<S> {
        self.weights.iter().copied().map(super::rounded).collect()
    }
}
