//! Writing sorted entries as compressed rows, in one pass.

mod sort;

use std::ops::Range;

use sort::{Key, Sorter};

use super::repeats::sealed::Rule;
use super::{Bucketing, Csr, Payload, Repeats};
use crate::device::simd::prefetch;
use crate::device::{Device, Disjoint, zeroed_vec};
use crate::error::Result;
use crate::local::coo::Coo;
use crate::local::overflow::Overflow;
use crate::local::{Index, Item};

/// Values are asked for this many entries before they are needed, so that their cache misses overlap.
const AHEAD: usize = 64;

/// Entries in ascending order of row, column and position.
trait Sorted: Sync {
    fn len(&self) -> usize;
    /// Where entry `k` lies in the list.
    fn position(&self, k: usize) -> usize;
    /// Splits a range that is not empty at the ends of buckets, and gives each piece with its bucket.
    fn by_bucket(&self, entries: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)>;
    /// The row and the column of entry `k`, which lies in `bucket`.
    fn indices(&self, bucket: usize, k: usize) -> [usize; 2];
    /// Whether entry `k` has the row and column of the one before it, which exists.
    fn is_repeat(&self, k: usize) -> bool;
}

/// The rows and columns of a list that is sorted already.
impl<I: Index> Sorted for [&[I]; 2] {
    fn len(&self) -> usize {
        self[0].len()
    }

    #[inline(always)]
    fn position(&self, k: usize) -> usize {
        k
    }

    #[inline(always)]
    fn by_bucket(&self, entries: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        [(0, entries)].into_iter()
    }

    #[inline(always)]
    fn indices(&self, _: usize, k: usize) -> [usize; 2] {
        self.map(|indices| indices[k].to_usize())
    }

    #[inline(always)]
    fn is_repeat(&self, k: usize) -> bool {
        self.iter().all(|indices| indices[k] == indices[k - 1])
    }
}

/// The arrays have room for all entries given. The pages that merging leaves unused are never
/// touched, so they cost nothing, and the entries need not be counted first.
struct Writer<'a, I, O, V> {
    coo: &'a Coo<'a, I>,
    payload: Payload<'a, V>,
    overflow: &'a Overflow,
    offsets: Vec<O>,
    columns: Vec<I>,
    values: Vec<V>,
    written: usize,
}

pub fn write_rows<I: Index, O: Index, V: Item, R: Repeats<V>>(
    _: &Device,
    coo: &Coo<'_, I>,
    bucketing: Option<Bucketing>,
    payload: Payload<'_, V>,
    _: R,
    overflow: &Overflow,
) -> Result<Csr<I, O, V>> {
    let (offsets, columns, values) =
        (zeroed_vec(coo.height + 1)?, zeroed_vec(coo.len())?, zeroed_vec(coo.len())?);
    let mut writer = Writer { coo, payload, overflow, offsets, columns, values, written: 0 };
    match bucketing {
        None => writer.append::<R>(&[coo.rows.on_host(), coo.columns.on_host()]),
        Some(bucketing) if bucketing.is_wide() => writer.append_bands::<R, u128>(bucketing)?,
        Some(bucketing) => writer.append_bands::<R, u64>(bucketing)?,
    }
    let Writer { offsets, columns, values, written, .. } = writer;
    Ok(Csr {
        offsets: offsets.into(),
        columns: cut(columns, written).into(),
        values: cut(values, written).into(),
    })
}

fn cut<T>(mut items: Vec<T>, len: usize) -> Vec<T> {
    items.truncate(len);
    items.shrink_to_fit();
    items
}

impl<I: Index, O: Index, V: Item> Writer<'_, I, O, V> {
    fn append_bands<R: Repeats<V>, K: Key>(&mut self, bucketing: Bucketing) -> Result<()> {
        let (mut sorter, bands) = Sorter::<I, K>::new(self.coo, bucketing)?;
        bands.iter().for_each(|band| self.append::<R>(&sorter.sort(band)));
        Ok(())
    }

    fn append<R: Repeats<V>>(&mut self, sorted: &impl Sorted) {
        let (threads, len) = (self.coo.device.pool(), sorted.len());
        let is_head =
            |k: usize| R::RULE == Rule::Keep || k == 0 || k == len || !sorted.is_repeat(k);
        // A *head* is the first of a run of repeats. Each share starts at one, so no run is split.
        let shares = threads.each(threads.split(len), |share| {
            let start = share.clone().find(|&k| is_head(k))?;
            let end = (share.end..len).find(|&k| is_head(k)).unwrap_or(len);
            // Nothing comes after the last share, so its heads need no counting first.
            Some((
                start..end,
                if end == len { end - start } else { share.filter(|&k| is_head(k)).count() },
            ))
        });
        let (payload, offsets) = (self.payload, Disjoint::new(&mut self.offsets));
        let (mut columns, mut values) =
            (&mut self.columns[self.written..], &mut self.values[self.written..]);
        let mut next = self.written;
        let parts = shares.into_iter().flatten().map(|(share, room)| {
            let part = columns.split_off_mut(..room).zip(values.split_off_mut(..room));
            let (columns, values) = part.expect("there is room for all entries given");
            next += room;
            (share, Part { first: next - room, overflow: self.overflow, offsets, columns, values })
        });
        let counts = threads.each(parts, |(share, part)| match payload {
            Payload::Stored(values) => {
                let (values, last) = (values.on_host(), len - 1);
                part.fill::<R>(sorted, share, move |k| {
                    prefetch(values.as_ptr().wrapping_add(sorted.position(last.min(k + AHEAD))));
                    values[sorted.position(k)]
                })
            }
            Payload::Positions(narrow) => {
                part.fill::<R>(sorted, share, |k| narrow(sorted.position(k)))
            }
        });
        self.written += counts.iter().sum::<usize>();
    }
}

/// One thread's part of the result.
struct Part<'a, I, O, V> {
    /// The number of entries before it.
    first: usize,
    overflow: &'a Overflow,
    offsets: Disjoint<'a, O>,
    columns: &'a mut [I],
    values: &'a mut [V],
}

impl<I: Index, O: Index, V: Item> Part<'_, I, O, V> {
    /// Returns the number of entries written.
    #[inline(never)]
    fn fill<R: Repeats<V>>(
        self,
        sorted: &impl Sorted,
        share: Range<usize>,
        value_of: impl Fn(usize) -> V,
    ) -> usize {
        let row_of = |k: usize| {
            let (bucket, _) = sorted.by_bucket(k..k + 1).next().expect("the entry exists");
            sorted.indices(bucket, k)[0]
        };
        let end_row = |row: usize, count: usize| {
            // SAFETY: only the share with a row's last entry gets here for it.
            unsafe { self.offsets.slice(row + 1..row + 2)[0] = O::from_usize(self.first + count) };
        };
        let (columns, values) = (self.columns, self.values);
        let (mut open_row, mut count) = (row_of(share.start), 0);
        for (bucket, entries) in sorted.by_bucket(share.clone()) {
            for k in entries {
                let ([row, column], value) = (sorted.indices(bucket, k), value_of(k));
                let column = I::from_usize(column);
                if row != open_row {
                    end_row(std::mem::replace(&mut open_row, row), count);
                } else if R::RULE != Rule::Keep && count > 0 && columns[count - 1] == column {
                    if R::overflows(values[count - 1], value) {
                        self.overflow.raise();
                    }
                    values[count - 1] = R::merge(values[count - 1], value);
                    continue;
                }
                (columns[count], values[count]) = (column, value);
                count += 1;
            }
        }
        if share.end == sorted.len() || row_of(share.end) != open_row {
            end_row(open_row, count);
        }
        count
    }
}
