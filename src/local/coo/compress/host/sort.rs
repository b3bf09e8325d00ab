//! Sorting a band.
//!
//! The threads take the stretches in turn, so that each band keeps all of them busy, and each has
//! its own part of every bucket, so that none waits for another.

use std::mem::replace;
use std::ops::Range;

use rayon::slice::ParallelSliceMut;

use super::Sorted;
use crate::device::{Disjoint, Threads, zeroed_vec};
use crate::error::Result;
use crate::local::coo::compress::Buckets;
use crate::local::coo::compress::bands::{self, Band};
use crate::local::coo::{Coo, stretch_span};
use crate::local::{Index, Item};

const SHORTEST_DEALT_BUCKET: usize = 512;
/// All threads help with a bucket of this length or more.
const SHORTEST_SHARED_BUCKET: usize = 1 << 18;

/// See [`Buckets`]. The spare bit marks the first key of a sorted bucket.
pub(super) trait Key: Item + Ord {
    fn new(place: u64, position: usize, layout: Buckets) -> Self;
    fn place(self, layout: Buckets) -> u64;
    fn position(self, layout: Buckets) -> usize;
    fn open_bucket(&mut self);
    fn repeats(self, before: Self, layout: Buckets) -> bool;
}

macro_rules! impl_key {
    ($type:ty, $place_shift:expr) => {
        impl Key for $type {
            #[inline(always)]
            fn new(place: u64, position: usize, layout: Buckets) -> Self {
                Self::from(place) << $place_shift(layout) | (position as Self) << 1
            }

            #[inline(always)]
            fn place(self, layout: Buckets) -> u64 {
                (self >> $place_shift(layout)) as u64
            }

            #[inline(always)]
            fn position(self, layout: Buckets) -> usize {
                (self & ((1 << $place_shift(layout)) - 1)) as usize >> 1
            }

            fn open_bucket(&mut self) {
                *self |= 1;
            }

            #[inline(always)]
            fn repeats(self, before: Self, layout: Buckets) -> bool {
                (self ^ before) >> $place_shift(layout) | self & 1 == 0
            }
        }
    };
}

impl_key!(u64, |layout: Buckets| layout.place_shift);
impl_key!(u128, |_| u64::BITS);

pub(super) struct Sorter<'a, I, K> {
    coo: &'a Coo<'a, I>,
    layout: Buckets,
    /// For each thread and bucket, where its next entry lies once all are sorted.
    cursors: Vec<Vec<usize>>,
    starts: Vec<usize>,
    keys: Vec<K>,
}

impl<'a, I: Index, K: Key> Sorter<'a, I, K> {
    /// Counts the buckets, and plans the bands.
    pub fn new(coo: &'a Coo<'a, I>, layout: Buckets) -> Result<(Self, Vec<Band>)> {
        let (threads, buckets) = (coo.device.pool(), layout.buckets(coo.height));
        let takers = threads.split(coo.len()).len();
        let counts = threads.each(0..takers, |taker| {
            let mut counts = zeroed_vec::<usize>(buckets)?;
            for stretch in (taker..coo.survey.row_bounds.len()).step_by(takers) {
                for (bucket, run) in runs(coo, layout, stretch) {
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
        let bands = bands::plan(coo, layout, |room| {
            let first_from = |entry| starts.partition_point(|&start| start < entry);
            Ok((0..coo.len())
                .step_by(room)
                .map(first_from)
                .map(|bucket| [bucket, starts[bucket]])
                .collect())
        })?;
        Ok((
            Self { coo, layout, cursors, starts, keys: zeroed_vec(bands::longest(&bands))? },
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
                    self.layout,
                    keys.expect("the piece holds its buckets"),
                    &mut copy,
                );
            }
        });
        SortedBand {
            keys: &self.keys[..band.entries.len()],
            starts: &self.starts,
            before: band.entries.start,
            layout: self.layout,
        }
    }

    fn deal(&mut self, band: &Band) {
        let (coo, layout, takers) = (self.coo, self.layout, self.cursors.len());
        let keys = Disjoint::new(&mut self.keys);
        coo.device.pool().each(self.cursors.iter_mut().enumerate(), |(taker, cursors)| {
            let cursors = &mut cursors[band.buckets.clone()];
            let (first_bucket, first_entry, layout, keys) =
                (band.buckets.start, band.entries.start, layout, keys);
            for &stretch in band.stretches.iter().filter(|&stretch| stretch % takers == taker) {
                for (bucket, run) in runs(coo, layout, stretch) {
                    let Some(cursor) = cursors.get_mut(bucket.wrapping_sub(first_bucket)) else {
                        continue;
                    };
                    let start = replace(cursor, *cursor + run.len()) - first_entry;
                    // SAFETY: this thread counted the same entries, so its cursors stay in its own parts.
                    let keys = unsafe { keys.slice(start..start + run.len()) };
                    for (key, (position, row, column)) in keys.iter_mut().zip(coo.entries(run)) {
                        *key = K::new(layout.place(row, column), position, layout);
                    }
                }
            }
        });
    }
}

/// The runs of a stretch that go to one bucket. Moving a cursor once for each run is much faster
/// than for each entry, when one waits for the last.
#[inline(always)]
fn runs<'a, I: Index>(
    coo: &'a Coo<'_, I>,
    layout: Buckets,
    stretch: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> + 'a {
    let mut rest = stretch_span(stretch, coo.len());
    let mut buckets =
        coo.entries(rest.clone()).map(move |(_, row, column)| layout.bucket(row, column));
    let mut next = buckets.next();
    std::iter::from_fn(move || {
        let (bucket, start) = (next?, rest.start);
        while next == Some(bucket) {
            (next, rest.start) = (buckets.next(), rest.start + 1);
        }
        Some((bucket, start..rest.start))
    })
}

fn sort_bucket<K: Key>(threads: &Threads, layout: Buckets, keys: &mut [K], copy: &mut Vec<K>) {
    match keys.len() {
        0..SHORTEST_DEALT_BUCKET => keys.sort_unstable(),
        SHORTEST_DEALT_BUCKET..SHORTEST_SHARED_BUCKET => sort_by_piles(layout, keys, copy),
        _ => threads.install(|| keys.par_sort_unstable()),
    }
    keys.first_mut().into_iter().for_each(K::open_bucket);
}

/// Dealing the keys by the first byte of their place is cheaper than the comparisons it saves.
fn sort_by_piles<K: Key>(layout: Buckets, keys: &mut [K], copy: &mut Vec<K>) {
    let shift = layout.place_bits().saturating_sub(u8::BITS);
    let pile = |key: K| usize::from((key.place(layout) >> shift) as u8);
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
    /// Of all buckets.
    starts: &'a [usize],
    /// The entries of the earlier bands.
    before: usize,
    layout: Buckets,
}

impl<K: Key> Sorted for SortedBand<'_, K> {
    fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    fn position(&self, k: usize) -> usize {
        self.keys[k].position(self.layout)
    }

    fn by_bucket(&self, entries: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let bucket_at =
            |k: usize| self.starts.partition_point(|&start| start <= self.before + k) - 1;
        (bucket_at(entries.start)..=bucket_at(entries.end - 1)).map(move |bucket| {
            let [start, end] = [bucket, bucket + 1].map(|bucket| self.starts[bucket] - self.before);
            (bucket, start.max(entries.start)..end.min(entries.end))
        })
    }

    /// Reading them from the key spares two of three cache misses.
    #[inline(always)]
    fn indices(&self, bucket: usize, k: usize) -> [usize; 2] {
        self.layout.indices(bucket, self.keys[k].place(self.layout))
    }

    #[inline(always)]
    fn is_repeat(&self, k: usize) -> bool {
        self.keys[k].repeats(self.keys[k - 1], self.layout)
    }
}
