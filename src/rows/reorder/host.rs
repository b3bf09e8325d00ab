use std::ops::Range;

use super::{Reordered, Selection, Values};
use crate::device::{Buffer, Device, Disjoint, zeroed_vec};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::blocks::Block;
use crate::scalar::Scalar;

impl Selection<'_> {
    /// The source's entries in a selected row.
    #[inline]
    fn span(&self, row: usize) -> Range<usize> {
        self.source.span(self.rows.map_or(row, |rows| rows.on_host()[row] as usize))
    }

    /// The same for the row that an entry of the result comes from.
    #[inline]
    fn origin(&self, row: usize, column: LocalOrdinal) -> Range<usize> {
        self.span(if self.is_transposed { column as usize } else { row })
    }

    /// Calls `visit(row, column, slot)` for the entries in some rows of the result. The rows count
    /// from the first of these.
    #[inline(always)]
    fn visit(&self, share: &Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        let (columns, numbers) = (self.source.columns.on_host(), self.columns.map(Buffer::on_host));
        let (rows, kept) = match self.is_transposed {
            true => (0..self.height(), share.clone()),
            false => (share.clone(), 0..self.width),
        };
        for row in rows {
            for (slot, &column) in columns[self.span(row)].iter().enumerate() {
                let column = numbers.map_or(column, |numbers| numbers[column as usize]) as usize;
                match (kept.contains(&column), self.is_transposed) {
                    (true, true) => visit(column - share.start, row, slot),
                    (true, false) => visit(row - share.start, column, slot),
                    (false, _) => {}
                }
            }
        }
    }
}

pub fn is_valid(device: &Device, pattern: &Pattern) -> Result<bool> {
    let is_valid = |row: usize| {
        pattern.columns.on_host().get(pattern.span(row)).is_some_and(|columns| {
            columns.is_sorted_by(|a, b| a < b)
                && columns.last().is_none_or(|&last| (last as usize) < pattern.width)
        })
    };
    let threads = device.pool();
    Ok(!threads.each(threads.split(pattern.rows()), |mut rows| rows.all(is_valid)).contains(&false))
}

pub fn reorder(device: &Device, selection: Selection<'_>) -> Result<Reordered> {
    let (threads, [rows, width]) = (device.pool(), selection.sizes());
    let mean = selection.source.entries().div_ceil(rows.max(1));
    let shares = threads.split_by(rows, |row| row * mean);
    let mut offsets = Buffer::from(zeroed_vec::<Offset>(rows + 1)?);
    let count = |share: Range<usize>, counts: &mut [Offset]| {
        selection.visit(&share, |row, _, _| counts[row] += 1)
    };
    // The counts are shifted by one, so that after filling the cursors are the rows' ends.
    threads.each_piece(shares.clone(), &mut offsets.on_host_mut()[1..], |row| row, count);
    let entries = offsets.on_host().iter().sum::<Offset>() as usize;
    counts_to_starts(device, &mut offsets)?;

    let (mut columns, mut slots) = (zeroed_vec(entries)?, zeroed_vec(entries)?);
    let (all_columns, all_slots) = (Disjoint::new(&mut columns), Disjoint::new(&mut slots));
    let fill = |share: Range<usize>, cursors: &mut [Offset]| {
        let mut start = cursors.first().map_or(0, |&start| start as usize);
        // SAFETY: a row's entries are written only by the thread that has its cursor.
        let part = |span: Range<usize>| unsafe {
            (all_columns.slice(span.clone()), all_slots.slice(span))
        };
        selection.visit(&share, |row, column, slot| {
            let (columns, slots) = part(cursors[row] as usize..cursors[row] as usize + 1);
            (columns[0], slots[0]) = (column as LocalOrdinal, slot as LocalOrdinal);
            cursors[row] += 1;
        });
        let mut pairs = Vec::new();
        for &end in cursors.iter().filter(|_| !selection.is_transposed) {
            let (columns, slots) = part(std::mem::replace(&mut start, end as usize)..end as usize);
            if !columns.is_sorted() {
                pairs.clear();
                pairs.extend(columns.iter().copied().zip(slots.iter().copied()));
                pairs.sort_unstable();
                pairs.iter().enumerate().for_each(|(k, &pair)| (columns[k], slots[k]) = pair);
            }
        }
    };
    threads.each_piece(shares, &mut offsets.on_host_mut()[1..], |row| row, fill);
    let pattern = Pattern { offsets, columns: columns.into(), width };
    Ok(Reordered { pattern, slots: slots.into() })
}

pub fn positions(
    device: &Device,
    selection: Selection<'_>,
    Reordered { pattern, slots }: &Reordered,
) -> Result<Buffer<Offset>> {
    let mut positions = zeroed_vec(pattern.entries())?;
    pattern.each_row(device.pool(), &mut positions, |row, positions| {
        let entries = pattern.row(row).iter().zip(&slots.on_host()[pattern.span(row)]);
        for (position, (&column, &slot)) in positions.iter_mut().zip(entries) {
            *position = (selection.origin(row, column).start + slot as usize) as Offset;
        }
    });
    Ok(positions.into())
}

pub fn gather<S: Scalar>(
    device: &Device,
    selection: Selection<'_>,
    Reordered { pattern, slots }: &Reordered,
    [height, width]: Block,
    values: Values<'_, S>,
) -> Result<Buffer<S>> {
    let (threads, size) = (device.pool(), height * width);
    let mut gathered = zeroed_vec(pattern.entries() * size)?;
    let start = |row: usize| pattern.offsets.on_host()[row] as usize * size;
    threads.each_piece(pattern.split(threads), &mut gathered, start, |rows, mut gathered| {
        for row in rows {
            let (columns, slots) = (pattern.row(row), &slots.on_host()[pattern.span(row)]);
            let to = gathered.split_off_mut(..columns.len() * size).expect("the rows add up");
            let (step, down, across) = match selection.is_transposed {
                true => (height, 1, columns.len() * height),
                false => (width, columns.len() * width, 1),
            };
            for (k, (&column, &slot)) in columns.iter().zip(slots).enumerate() {
                let origin = selection.origin(row, column);
                let from = values.starting_at(origin.start * size + slot as usize * width);
                if size == 1 {
                    to[k] = from[0];
                    continue;
                }
                for i in 0..height {
                    for (j, &value) in from[i * origin.len() * width..][..width].iter().enumerate()
                    {
                        to[k * step + i * down + j * across] = value;
                    }
                }
            }
        }
    });
    Ok(gathered.into())
}
