//! Writing sorted entries as compressed rows, in one pass.

mod sort;

use std::ops::Range;

use sort::{Key, Sorter};

use super::repeats::sealed::Rule;
use super::{Csr, Layout, Payload, Repeats};
use crate::device::{Device, Disjoint, zeroed_vec};
use crate::error::Result;
use crate::local::coo::Coo;
use crate::local::{Index, Item};

/// This many entries are fetched before any is looked at, so that their cache misses overlap.
const BATCH: usize = 256;

/// Entries in ascending order of row, column and position.
trait Sorted: Sync {
    fn len(&self) -> usize;
    /// The row, the column and the position in the list of each of some entries, in batches.
    fn entries(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = impl Iterator<Item = [usize; 3]>>;
    /// Whether entry `k` has the row and column of the one before it, which exists.
    fn is_repeat(&self, k: usize) -> bool;
}

/// The rows and columns of a list that is sorted as it is.
impl<I: Index> Sorted for [&[I]; 2] {
    fn len(&self) -> usize {
        self[0].len()
    }

    #[inline(always)]
    fn entries(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = impl Iterator<Item = [usize; 3]>> {
        batches(range).map(|batch| batch.map(|k| [self[0][k].to_usize(), self[1][k].to_usize(), k]))
    }

    #[inline(always)]
    fn is_repeat(&self, k: usize) -> bool {
        self.iter().all(|indices| indices[k] == indices[k - 1])
    }
}

fn batches(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(BATCH).map(move |start| start..range.end.min(start + BATCH))
}

/// The arrays have room for all entries given. The pages that merging leaves unused are never
/// touched, so they cost nothing, and the entries need not be counted first.
struct Writer<'a, I, O, V> {
    coo: &'a Coo<'a, I>,
    payload: Payload<'a, V>,
    offsets: Vec<O>,
    columns: Vec<I>,
    values: Vec<V>,
    written: usize,
}

pub fn write_rows<I: Index, O: Index, V: Item, R: Repeats<V>>(
    _: &Device,
    coo: &Coo<'_, I>,
    layout: Option<Layout>,
    payload: Payload<'_, V>,
    _: R,
) -> Result<Csr<I, O, V>> {
    let (offsets, columns, values) =
        (zeroed_vec(coo.height + 1)?, zeroed_vec(coo.len())?, zeroed_vec(coo.len())?);
    let mut writer = Writer { coo, payload, offsets, columns, values, written: 0 };
    match layout {
        None => writer.append::<R>(&[coo.rows.on_host(), coo.columns.on_host()]),
        Some(layout) if layout.is_wide() => writer.append_bands::<R, u128>(layout)?,
        Some(layout) => writer.append_bands::<R, u64>(layout)?,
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
    fn append_bands<R: Repeats<V>, K: Key>(&mut self, layout: Layout) -> Result<()> {
        let (mut sorter, bands) = Sorter::<I, K>::new(self.coo, layout)?;
        bands.iter().for_each(|band| self.append::<R>(&sorter.sort(band)));
        Ok(())
    }

    fn append<R: Repeats<V>>(&mut self, sorted: &impl Sorted) {
        let (threads, len) = (self.coo.device.pool(), sorted.len());
        let is_head =
            |k: usize| R::RULE == Rule::Keep || k == 0 || k == len || !sorted.is_repeat(k);
        // Entries that become one stay in one share, with their *head*, which is the first.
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
            (share, Part { first: next - room, offsets, columns, values })
        });
        let counts = threads.each(parts, |(share, part)| part.fill::<R>(payload, sorted, share));
        self.written += counts.iter().sum::<usize>();
    }
}

/// One thread's part of the result.
struct Part<'a, I, O, V> {
    /// The number of entries before it.
    first: usize,
    offsets: Disjoint<'a, O>,
    columns: &'a mut [I],
    values: &'a mut [V],
}

impl<I: Index, O: Index, V: Item> Part<'_, I, O, V> {
    /// Returns the number of entries written.
    fn fill<R: Repeats<V>>(
        self,
        payload: Payload<'_, V>,
        sorted: &impl Sorted,
        share: Range<usize>,
    ) -> usize {
        let row_of = |k: usize| {
            sorted.entries(k..k + 1).flatten().next().map(|[row, ..]| I::from_usize(row))
        };
        let end_row = |row: I, count: usize| {
            let next = row.to_usize() + 1;
            // SAFETY: only the share with a row's last entry gets here for it.
            unsafe { self.offsets.slice(next..next + 1)[0] = O::from_usize(self.first + count) };
        };
        let (mut batch, mut count) = (Vec::with_capacity(BATCH), 0);
        let mut open_row = row_of(share.start).expect("a share has entries");
        for entries in sorted.entries(share.clone()) {
            let entries =
                entries.map(|[row, column, k]| (I::from_usize(row), I::from_usize(column), k));
            match payload {
                Payload::Stored(values) => {
                    let values = values.on_host();
                    batch.extend(entries.map(|(row, column, k)| (row, column, values[k])));
                }
                Payload::Positions(narrow) => {
                    batch.extend(entries.map(|(row, column, k)| (row, column, narrow(k))))
                }
            }
            for (row, column, value) in batch.drain(..) {
                if row != open_row {
                    end_row(std::mem::replace(&mut open_row, row), count);
                } else if R::RULE != Rule::Keep && count > 0 && self.columns[count - 1] == column {
                    self.values[count - 1] = R::merge(self.values[count - 1], value);
                    continue;
                }
                (self.columns[count], self.values[count]) = (column, value);
                count += 1;
            }
        }
        if share.end == sorted.len() || row_of(share.end) != Some(open_row) {
            end_row(open_row, count);
        }
        count
    }
}
