//! Planning sums on the host, in pieces that threads can fill side by side.

use rustc_hash::FxHashMap;

use super::{Level, PackedTerm};
use crate::constraints::Weight;
use crate::device::{Buffer, Device, reserved_vec};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::indexed;

/// The most terms that one thread adds. It is even, so that a conjugate pair is never split.
const LONGEST_RUN: usize = 32;

/// Some consecutive sums, with their own list of weights.
#[derive(Default)]
pub(in crate::constraints) struct OpenSums {
    /// A run for each sum. That of a long sum is empty, and a later level finishes it.
    finishing: Runs,
    /// The runs of the long sums, and each one's position and number of runs.
    partial: Runs,
    long: Vec<(usize, usize)>,
    weights: Vec<Weight>,
    indices: FxHashMap<[u64; 2], LocalOrdinal>,
    /// The weight that was asked for last, since most requests repeat it.
    last: Option<([u64; 2], LocalOrdinal)>,
}

#[derive(Default)]
struct Runs {
    ends: Vec<LocalOrdinal>,
    terms: Vec<PackedTerm>,
}

impl Runs {
    fn push(&mut self, terms: impl Iterator<Item = PackedTerm>) {
        self.terms.extend(terms);
        self.ends.push(self.terms.len() as LocalOrdinal);
    }
}

impl OpenSums {
    /// With room for about this many terms.
    pub fn with_capacity(terms: usize) -> Result<Self> {
        let finishing = Runs { ends: reserved_vec(terms)?, terms: reserved_vec(terms)? };
        Ok(Self { finishing, ..Self::default() })
    }

    /// What a term of this piece calls a weight.
    #[inline]
    pub fn weight_index(&mut self, weight: Weight) -> LocalOrdinal {
        let bits = bytemuck::cast(weight);
        if let Some((_, index)) = self.last.filter(|&(last, _)| last == bits) {
            return index;
        }
        let index = *self.indices.entry(bits).or_insert_with(|| {
            self.weights.push(weight);
            self.weights.len() as LocalOrdinal - 1
        });
        self.last = Some((bits, index));
        index
    }

    #[inline]
    pub fn push(&mut self, mut terms: impl ExactSizeIterator<Item = PackedTerm>) {
        if terms.len() > LONGEST_RUN {
            let runs = terms.len().div_ceil(LONGEST_RUN);
            self.long.push((self.finishing.ends.len(), runs));
            (0..runs).for_each(|_| self.partial.push(terms.by_ref().take(LONGEST_RUN)));
        }
        self.finishing.push(terms);
    }

    /// No fewer than the runs, the terms or the weights.
    pub(super) fn size(&self) -> usize {
        self.finishing.ends.len() + self.finishing.terms.len() + self.partial.terms.len()
    }
}

/// The levels that add the sums of all `pieces` to their `targets`, and the weights of all levels.
pub(super) fn levels(
    mut pieces: Vec<OpenSums>,
    mut targets: Buffer<Offset>,
    device: &Device,
) -> Result<(Vec<Level>, Vec<Weight>)> {
    let (mut levels, mut weights) = (Vec::new(), Vec::new());
    while !targets.is_empty() {
        let (next, long) = sums_of_partial_sums(&pieces);
        let next_targets = indexed::gathered(device, &targets, &Buffer::from_vec(long, device)?)?;
        levels.push(join(pieces, targets, &mut weights, device)?);
        (pieces, targets) = (vec![next], next_targets);
    }
    Ok((levels, weights))
}

/// The next level, and the position of each of its sums in this one.
fn sums_of_partial_sums(pieces: &[OpenSums]) -> (OpenSums, Vec<LocalOrdinal>) {
    let (mut next, mut positions) = (OpenSums::default(), Vec::new());
    let (weight, mut first_sum, mut first_run) = (next.weight_index(Weight::ONE), 0, 0);
    for piece in pieces {
        for &(sum, runs) in &piece.long {
            positions.push((first_sum + sum) as LocalOrdinal);
            next.push(
                (first_run..first_run + runs).map(|run| PackedTerm { source: run as _, weight }),
            );
            first_run += runs;
        }
        first_sum += piece.finishing.ends.len();
    }
    (next, positions)
}

/// Puts the pieces' runs one after the other, and appends their weights to `weights`.
fn join(
    pieces: Vec<OpenSums>,
    targets: Buffer<Offset>,
    weights: &mut Vec<Weight>,
    device: &Device,
) -> Result<Level> {
    let (mut all, mut partial) = (Vec::new(), Vec::new());
    for piece in pieces {
        all.push((piece.finishing, weights.len() as LocalOrdinal));
        partial.push((piece.partial, weights.len() as LocalOrdinal));
        weights.extend(piece.weights);
    }
    assert_eq!(all.iter().map(|(runs, _)| runs.ends.len()).sum::<usize>(), targets.len());
    let mut count = 0;
    let placed = all.into_iter().chain(partial).map(|(runs, first_weight)| {
        count += runs.terms.len();
        ((count - runs.terms.len()) as LocalOrdinal, first_weight, runs)
    });
    let shifted = device.pool().each(placed, |(first_term, first_weight, mut runs)| {
        runs.ends.iter_mut().for_each(|end| *end += first_term);
        runs.terms.iter_mut().for_each(|term| term.weight += first_weight);
        (runs.ends, runs.terms)
    });
    let (mut starts, terms): (Vec<_>, Vec<_>) = shifted.into_iter().unzip();
    starts.insert(0, vec![0]);
    let (starts, terms) =
        (Buffer::concatenate(starts, device)?, Buffer::concatenate(terms, device)?);
    Ok(Level { starts, terms, targets })
}
