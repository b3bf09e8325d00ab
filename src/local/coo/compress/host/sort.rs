//! Sorting a band.
//!
//! Stretches are dealt to the threads round-robin, so that all are busy even when a band lies in a
//! small part of the list. Each thread has its own part of every bucket, so none waits for another.

use std::mem::replace;
use std::ops::Range;

use rayon::slice::ParallelSliceMut;

use super::Sorted;
use crate::device::{Disjoint, Threads, zeroed_vec};
use crate::error::Result;
use crate::local::coo::compress::Bucketing;
use crate::local::coo::compress::bands::{self, Band};
use crate::local::coo::{Coo, stretch_span};
use crate::local::{Index, Item};

const SHORTEST_DEALT_BUCKET: usize = 512;
/// All threads help with a bucket of this length or more.
const SHORTEST_SHARED_BUCKET: usize = 1 << 18;

/// See [`Bucketing`]. The spare bit marks the first key of a sorted bucket.
pub(super) trait Key: Item + Ord {
    fn new(place: u64, position: usize, bucketing: Bucketing) -> Self;
    fn place(self, bucketing: Bucketing) -> u64;
    fn position(self, bucketing: Bucketing) -> usize;
    fn open_bucket(&mut self);
    fn repeats(self, before: Self, bucketing: Bucketing) -> bool;
}

macro_rules! impl_key {
    ($type:ty, $place_shift:expr) => {
        impl Key for $type {
            #[inline(always)]
            fn new(place: u64, position: usize, bucketing: Bucketing) -> Self {
                Self::from(place) << $place_shift(bucketing) | (position as Self) << 1
            }

            #[inline(always)]
            fn place(self, bucketing: Bucketing) -> u64 {
                (self >> $place_shift(bucketing)) as u64
            }

            #[inline(always)]
            fn position(self, bucketing: Bucketing) -> usize {
                (self & ((1 << $place_shift(bucketing)) - 1)) as usize >> 1
            }

            fn open_bucket(&mut self) {
                *self |= 1;
            }

            #[inline(always)]
            fn repeats(self, before: Self, bucketing: Bucketing) -> bool {
                (self ^ before) >> $place_shift(bucketing) | self & 1 == 0
            }
        }
    };
}

impl_key!(u64, |bucketing: Bucketing| bucketing.place_shift);
impl_key!(u128, |_| u64::BITS);

pub(super) struct Sorter<'a, I, K> {
    coo: &'a Coo<'a, I>,
    bucketing: Bucketing,
    /// For each thread and bucket, where its next entry lies once all are sorted.
    cursors: Vec<Vec<usize>>,
    starts: Vec<usize>,
    keys: Vec<K>,
}

impl<'a, I: Index, K: Key> Sorter<'a, I, K> {
    /// Counts the buckets, and plans the bands.
    pub fn new(coo: &'a Coo<'a, I>, bucketing: Bucketing) -> Result<(Self, Vec<Band>)> {
        let (threads, buckets) = (coo.device.pool(), bucketing.buckets(coo.height));
        let takers = threads.split(coo.len()).len();
        let counts = threads.each(0..takers, |taker| {
            let mut counts = zeroed_vec::<usize>(buckets)?;
            for stretch in (taker..coo.survey.row_bounds.len()).step_by(takers) {
                for (bucket, run) in runs(coo, bucketing, stretch) {
                    counts[bucket] += run.len();
                }
            }
            Ok(counts)
        });
        let (mut cursors, mut starts) =
            (counts.into_iter().collect::<Result<Vec<_>>>()?, zeroed_vec(buckets + 1)?);
        for bucket in 0..buckets {
            starts[bucket + 1] = cursors
                .iter_mut()
                .fold(starts[bucket], |start, own| start + replace(&mut own[bucket], start));
        }
        let bands = bands::plan(coo, bucketing, |room| {
            let first_from = |entry| starts.partition_point(|&start| start < entry);
            Ok((0..coo.len())
                .step_by(room)
                .map(first_from)
                .map(|bucket| [bucket, starts[bucket]])
                .collect())
        })?;
        Ok((
            Self { coo, bucketing, cursors, starts, keys: zeroed_vec(bands::longest(&bands))? },
            bands,
        ))
    }

    /// Each band may be sorted once.
    pub fn sort(&mut self, band: &Band) -> SortedBand<'_, K> {
        self.deal(band);
        let (threads, starts) = (self.coo.device.pool(), &self.starts[band.buckets.start..]);
        let start = |bucket: usize| starts[bucket] - band.entries.start;
        let shares = threads.split_by(band.buckets.len(), start);
        threads.each_piece(shares, &mut self.keys, start, |buckets, mut keys| {
            let mut copy = Vec::new();
            for bucket in buckets {
                let keys = keys.split_off_mut(..start(bucket + 1) - start(bucket));
                sort_bucket(
                    threads,
                    self.bucketing,
                    keys.expect("the piece holds its buckets"),
                    &mut copy,
                );
            }
        });
        SortedBand {
            keys: &self.keys[..band.entries.len()],
            starts: &self.starts,
            before: band.entries.start,
            bucketing: self.bucketing,
        }
    }

    fn deal(&mut self, band: &Band) {
        let (coo, bucketing, takers) = (self.coo, self.bucketing, self.cursors.len());
        let keys = Disjoint::new(&mut self.keys);
        coo.device.pool().each(self.cursors.iter_mut().enumerate(), |(taker, cursors)| {
            let cursors = &mut cursors[band.buckets.clone()];
            let (first_bucket, first_entry, bucketing, keys) =
                (band.buckets.start, band.entries.start, bucketing, keys);
            for &stretch in band.stretches.iter().filter(|&stretch| stretch % takers == taker) {
                for (bucket, run) in runs(coo, bucketing, stretch) {
                    let Some(cursor) = cursors.get_mut(bucket.wrapping_sub(first_bucket)) else {
                        continue;
                    };
                    let start = replace(cursor, *cursor + run.len()) - first_entry;
                    // SAFETY: this thread counted the same entries, so its cursors stay in its own parts.
                    let keys = unsafe { keys.slice(start..start + run.len()) };
                    for (key, (position, row, column)) in keys.iter_mut().zip(coo.entries(run)) {
                        *key = K::new(bucketing.place(row, column), position, bucketing);
                    }
                }
            }
        });
    }
}

/// Splits a stretch into runs of entries with the same bucket. Moving the bucket's cursor once for
/// a run is much faster than once for each entry, where each store would wait for the one before.
#[inline(always)]
fn runs<'a, I: Index>(
    coo: &'a Coo<'_, I>,
    bucketing: Bucketing,
    stretch: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> + 'a {
    let mut rest = stretch_span(stretch, coo.len());
    let mut buckets =
        coo.entries(rest.clone()).map(move |(_, row, column)| bucketing.bucket(row, column));
    let mut next = buckets.next();
    std::iter::from_fn(move || {
        let (bucket, start) = (next?, rest.start);
        while next == Some(bucket) {
            (next, rest.start) = (buckets.next(), rest.start + 1);
        }
        Some((bucket, start..rest.start))
    })
}

fn sort_bucket<K: Key>(threads: &Threads, bucketing: Bucketing, keys: &mut [K], copy: &mut Vec<K>) {
    match keys.len() {
        0..SHORTEST_DEALT_BUCKET => keys.sort_unstable(),
        SHORTEST_DEALT_BUCKET..SHORTEST_SHARED_BUCKET => sort_by_piles(bucketing, keys, copy),
        _ => threads.install(|| keys.par_sort_unstable()),
    }
    keys.first_mut().into_iter().for_each(K::open_bucket);
}

/// One pass of a radix sort on the top byte of the place, and then a comparison sort of each pile.
fn sort_by_piles<K: Key>(bucketing: Bucketing, keys: &mut [K], copy: &mut Vec<K>) {
    let shift = bucketing.place_bits().saturating_sub(u8::BITS);
    let pile = |key: K| usize::from((key.place(bucketing) >> shift) as u8);
    let mut cursors = [0; 1 << u8::BITS];
    copy.clear();
    copy.extend_from_slice(keys);
    let runs = || copy.chunk_by(|&a, &b| pile(a) == pile(b));
    runs().for_each(|run| cursors[pile(run[0])] += run.len());
    cursors.iter_mut().fold(0, |start, count| start + replace(count, start));
    for run in runs() {
        let cursor = &mut cursors[pile(run[0])];
        keys[replace(cursor, *cursor + run.len())..][..run.len()].copy_from_slice(run);
    }
    let mut start = 0;
    cursors.into_iter().for_each(|end| keys[replace(&mut start, end)..end].sort_unstable());
}

pub(super) struct SortedBand<'a, K> {
    keys: &'a [K],
    /// Where each bucket of the whole matrix starts.
    starts: &'a [usize],
    /// The number of entries in earlier bands.
    before: usize,
    bucketing: Bucketing,
}

impl<K: Key> Sorted for SortedBand<'_, K> {
    fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    fn position(&self, k: usize) -> usize {
        self.keys[k].position(self.bucketing)
    }

    fn by_bucket(&self, entries: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let bucket_at =
            |k: usize| self.starts.partition_point(|&start| start <= self.before + k) - 1;
        (bucket_at(entries.start)..=bucket_at(entries.end - 1)).map(move |bucket| {
            let [start, end] = [bucket, bucket + 1].map(|bucket| self.starts[bucket] - self.before);
            (bucket, start.max(entries.start)..end.min(entries.end))
        })
    }

    /// The key holds both, which saves two cache misses in the list's arrays.
    #[inline(always)]
    fn indices(&self, bucket: usize, k: usize) -> [usize; 2] {
        self.bucketing.indices(bucket, self.keys[k].place(self.bucketing))
    }

    #[inline(always)]
    fn is_repeat(&self, k: usize) -> bool {
        self.keys[k].repeats(self.keys[k - 1], self.bucketing)
    }
}
