//! Scans and segmented reductions, for any associative operator.
//!
//! The terms are cut into a bounded number of chunks, by their count alone. Scratch memory is
//! thus bounded too, and the bits of a result depend on neither threads nor budget.

mod cuda;
mod host;
mod monoid;
mod terms;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub(crate) use cuda::Carries;
pub use monoid::{Custom, Max, Min, Monoid, Sum};
pub use terms::{Generated, Place, Terms};

use super::offsets::check_offsets;
use super::overflow::Overflow;
use crate::device::back_ends;
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::local::Index;
use crate::local::Item;
use crate::ordinal::Offset;

/// A block folds a chunk, and this is several times as many blocks as a GPU runs at once.
const MOST_CHUNKS: usize = 4096;
const SHORTEST_CHUNK: usize = 2048;

/// How the terms are cut into chunks, here and in `fold.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Chunks {
    terms: usize,
    length: usize,
    pub count: usize,
}

const _: () = assert!(size_of::<Chunks>() == 24);

impl Chunks {
    pub fn of(terms: usize) -> Self {
        let length = terms.div_ceil(MOST_CHUNKS).max(1).next_multiple_of(SHORTEST_CHUNK);
        Self { terms, length, count: terms.div_ceil(length) }
    }

    fn start(&self, chunk: usize) -> usize {
        self.terms.min(chunk.saturating_mul(self.length))
    }

    fn span(&self, chunk: usize) -> Range<usize> {
        self.start(chunk)..self.start(chunk + 1)
    }
}

/// Whether a scan's result at a position includes the term at that position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    /// Result `k` combines the terms `0..=k`.
    Inclusive,
    /// Result `k` combines the terms `0..k`, so the first is the identity.
    Exclusive,
}

/// How the terms of a reduction are divided.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Segments<'a> {
    /// Each has this many terms.
    Uniform(usize),
    /// Segment `s` has the terms `offsets[s]..offsets[s + 1]`, and may be empty.
    Offsets(&'a Buffer<Offset>),
}

/// The running totals of `terms`: prefix sums, or their like for another operator.
///
/// ```
/// use sparsemble::local::{Generated, Prefix, Sum, scan};
///
/// # sparsemble::run_in_process(1, |comm| {
/// # let device = sparsemble::Device::host(comm)?;
/// let odd_numbers = Generated::new(4, |at| 2 * at.index + 1);
/// assert_eq!(scan(&odd_numbers, &Sum, Prefix::Inclusive, &device)?.to_vec()?, [1, 4, 9, 16]);
/// # Ok(()) }).unwrap();
/// ```
pub fn scan<T: Pod + Send + Sync>(
    terms: &impl Terms<T>,
    monoid: &impl Monoid<T>,
    prefix: Prefix,
    device: &Device,
) -> Result<Buffer<T>> {
    terms.check_is_on("scan", device)?;
    let mut results = Buffer::for_overwrite(terms.count(), device)?;
    let overflow = overflow_of(monoid, device)?;
    scan_into(device, Some(terms), monoid, prefix, &mut results, &overflow)?;
    overflow.check::<T>("scan").map(|()| results)
}

/// As [`scan`], but each of `items` is replaced by its result.
pub fn scan_in_place<T: Pod + Send + Sync>(
    items: &mut Buffer<T>,
    monoid: &impl Monoid<T>,
    prefix: Prefix,
    device: &Device,
) -> Result<()> {
    device.check_holds("scan_in_place", "the buffer", items)?;
    let overflow = overflow_of(monoid, device)?;
    scan_into(device, None::<&Buffer<T>>, monoid, prefix, items, &overflow)?;
    overflow.check::<T>("scan_in_place")
}

/// Replaces each count by the sum of those before it. With a spare item at the end, that one
/// becomes the total.
pub(crate) fn counts_to_starts<T: Index>(device: &Device, counts: &mut Buffer<T>) -> Result<()> {
    scan_in_place(counts, &monoid::Total, Prefix::Exclusive, device)
}

/// Combines the terms of each segment, in order. An empty segment gives the identity.
///
/// The work is divided by terms, so it does not matter how uneven the segments are.
///
/// ```
/// use sparsemble::Buffer;
/// use sparsemble::local::{Max, Segments, reduce_segments};
///
/// # sparsemble::run_in_process(1, |comm| {
/// # let device = sparsemble::Device::auto(comm)?;
/// let terms = Buffer::from_slice(&[3u8, 1, 4, 1, 5], &device)?;
/// let offsets = Buffer::from_slice(&[0, 2, 2, 5], &device)?;
/// let maxima = reduce_segments(&terms, &Max, Segments::Offsets(&offsets), &device)?;
/// assert_eq!(maxima.to_vec()?, [3, 0, 5]);
/// # Ok(()) }).unwrap();
/// ```
pub fn reduce_segments<T: Pod + Send + Sync>(
    terms: &impl Terms<T>,
    monoid: &impl Monoid<T>,
    segments: Segments<'_>,
    device: &Device,
) -> Result<Buffer<T>> {
    const OPERATION: &str = "reduce_segments";
    terms.check_is_on(OPERATION, device)?;
    let given = terms.count();
    let count = match segments {
        Segments::Uniform(length) => {
            ensure!(
                length > 0 && given.is_multiple_of(length),
                "{OPERATION}: {given} terms do not make whole segments of {length}; \
                 for mixed lengths use `Segments::Offsets`"
            );
            given / length
        }
        Segments::Offsets(offsets) => {
            let end = check_offsets(OPERATION, device, offsets)?;
            ensure!(
                end == given,
                "{OPERATION}: the offsets end at {end}, but there are {given} terms"
            );
            offsets.len() - 1
        }
    };
    let mut results = Buffer::for_overwrite(count, device)?;
    let overflow = overflow_of(monoid, device)?;
    reduce_into(device, terms, monoid, segments, &mut results, &overflow)?;
    overflow.check::<T>(OPERATION).map(|()| results)
}

/// Combines all `terms`, in order. Waits for the GPU.
pub fn reduce<T: Pod + Send + Sync>(
    terms: &impl Terms<T>,
    monoid: &impl Monoid<T>,
    device: &Device,
) -> Result<T> {
    let whole = reduce_segments(terms, monoid, Segments::Uniform(terms.count().max(1)), device)?;
    if whole.is_empty() { Ok(monoid.identity()) } else { whole.get(0) }
}

fn overflow_of<T, M: Monoid<T>>(_: &M, device: &Device) -> Result<Overflow> {
    Overflow::new(M::MAY_OVERFLOW, device)
}

back_ends! {
    /// If `terms` is `None`, the scan is in place: `results` holds the terms at first.
    fn scan_into<T: Item>(
        device, terms: Option<&impl Terms<T>>, monoid: &impl Monoid<T>, prefix: Prefix, results: &mut Buffer<T>,
        overflow: &Overflow,
    ) -> Result<()>;

    fn reduce_into<T: Item>(
        device, terms: &impl Terms<T>, monoid: &impl Monoid<T>, segments: Segments<'_>, results: &mut Buffer<T>,
        overflow: &Overflow,
    ) -> Result<()>;
}
