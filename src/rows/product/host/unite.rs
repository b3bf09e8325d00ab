//! The pattern of a product, on the host.

use std::mem::replace;
use std::ops::Range;

use super::batch::Room;
use crate::device::simd::vectorized;
use crate::device::{Buffer, Device, reserved_vec, zeroed_vec};
use crate::error::{Result, error};
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::product::Factors;

/// Up to this many columns are sorted by counting the smaller ones, which takes no branch.
const MOST_COUNTED: usize = 16;
const RUN: usize = 8;

pub fn unite(device: &Device, factors: &Factors) -> Result<Pattern> {
    let (threads, terms) = (device.pool(), &factors.terms);
    let mut offsets = Buffer::from(zeroed_vec::<Offset>(terms.rows() + 1)?);
    let unite = |rows: Range<usize>, lengths: &mut [Offset]| {
        vectorized(
            #[inline(always)]
            || unite_rows(factors, rows, lengths),
        )
    };
    let pieces = threads.each_piece(terms.split(threads), offsets.on_host_mut(), |row| row, unite);
    let mut pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
    counts_to_starts(device, &mut offsets)?;
    let mut columns = if pieces.len() == 1 {
        pieces.remove(0)
    } else {
        reserved_vec(offsets.on_host()[terms.rows()] as usize)?
    };
    pieces.into_iter().for_each(|piece| columns.extend(piece));
    columns.shrink_to_fit();
    Ok(Pattern { offsets, columns: columns.into(), width: factors.right.width })
}

#[inline(always)]
fn unite_rows(
    factors: &Factors,
    rows: Range<usize>,
    lengths: &mut [Offset],
) -> Result<Vec<LocalOrdinal>> {
    let (terms, right) = (&*factors.terms, &*factors.right);
    let (starts, named) = (right.offsets.on_host(), right.columns.on_host());
    let mut room = Room::<()>::new(right);
    // For each column, one more than the last row that had it.
    let mut last_seen = zeroed_vec::<LocalOrdinal>(right.width)?;
    let (mut found, mut columns) = (zeroed_vec(right.width + 1)?, Vec::new());
    for (row, length) in rows.zip(lengths) {
        let (mut batch, mut count, stamp) = (room.batch(), 0, row as LocalOrdinal + 1);
        let mut note = |columns: &[LocalOrdinal]| {
            let (found, last_seen, mut next) = (&mut found[..], &mut last_seen[..], count);
            let mut is_new = |column| replace(&mut last_seen[column as usize], stamp) != stamp;
            let mut keep = |column, is_new| {
                found[next] = column;
                next += usize::from(is_new);
            };
            // In runs, so that no load waits for the place of a kept column.
            let (runs, rest) = columns.as_chunks::<RUN>();
            for &run in runs {
                let mut are_new = [false; RUN];
                (0..RUN).for_each(|k| are_new[k] = is_new(run[k]));
                (0..RUN).for_each(|k| keep(run[k], are_new[k]));
            }
            rest.iter().for_each(|&column| keep(column, is_new(column)));
            count = next;
        };
        for middle in terms.row(row).iter().map(|&middle| middle as usize) {
            let (start, end) = (starts[middle] as usize, starts[middle + 1] as usize);
            if !batch.push(&named[start..], &[(); usize::MAX], end - start, |()| ()) {
                note(batch.take().0);
                note(&named[start..end]);
            }
        }
        note(batch.take().0);
        let no_room = |_| error!(OutOfMemory, "cannot allocate a product's columns on the host");
        columns.try_reserve(count).map_err(no_room)?;
        append_sorted(&mut columns, &mut found[..count]);
        *length = count as Offset;
    }
    Ok(columns)
}

#[inline(always)]
fn append_sorted(columns: &mut Vec<LocalOrdinal>, row: &mut [LocalOrdinal]) {
    if row.len() <= MOST_COUNTED {
        let mut padded = [LocalOrdinal::MAX; MOST_COUNTED];
        padded[..row.len()].copy_from_slice(row);
        for &column in &padded[..row.len()] {
            row[padded.iter().map(|&other| u32::from(other < column)).sum::<u32>() as usize] =
                column;
        }
    } else {
        row.sort_unstable();
    }
    columns.extend_from_slice(row);
}
