use std::hint::black_box;
use std::ops::Range;

use crate::assembly::setup::incidence::Incidence;
use crate::assembly::shape::{Cursor, Size, with_constant_size};
use crate::device::simd::{addresses_first, vectorized};
use crate::device::{Buffer, Device, reserved_vec, zeroed_vec};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LOCAL_SKIP, LocalOrdinal, Offset};
use crate::rows::Pattern;

/// The columns that `drop_repeats` takes at once. More would spill out of the registers.
const RUN: usize = 4;

pub fn unite(device: &Device, sets: &[Incidence], width: usize) -> Result<Pattern> {
    let (threads, rows) = (device.pool(), sets[0].by_row.len());
    let members_before = |row: usize| {
        sets.iter().map(|set| set.by_row.starts.on_host()[row] as usize).sum::<usize>()
    };
    let shares = threads.split_by(rows, |row| row + members_before(row));
    let mut offsets = Buffer::from(threads.zeros::<Offset>(rows + 1)?);
    let pieces = threads.each_piece(
        shares,
        offsets.on_host_mut(),
        |row| row,
        |rows, lengths| {
            vectorized(
                #[inline(always)]
                || {
                    let shape = &sets[0].shape;
                    with_constant_size!(shape.usual, |size| match shape.uniform_size() {
                        Some(_) => unite_rows::<true>(sets, size, width, rows, lengths),
                        None => unite_rows::<false>(sets, size, width, rows, lengths),
                    })
                },
            )
        },
    );
    let mut pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
    counts_to_starts(device, &mut offsets)?;

    let columns = if let [only] = &mut pieces[..] {
        only.shrink_to_fit();
        std::mem::take(only)
    } else {
        let mut columns = threads.zeros(offsets.on_host()[rows] as usize)?;
        let mut rest = &mut columns[..];
        let places = pieces
            .into_iter()
            .map(|piece| (rest.split_off_mut(..piece.len()).expect("they add up"), piece));
        threads.each(places, |(place, piece)| place.copy_from_slice(&piece));
        columns
    };
    Ok(Pattern { offsets, columns: columns.into(), width })
}

/// The sorted columns of `rows`, one row after the other. `usual` is the first set's usual size.
#[inline(always)]
fn unite_rows<const IS_UNIFORM: bool>(
    sets: &[Incidence],
    usual: Size,
    width: usize,
    rows: Range<usize>,
    lengths: &mut [Offset],
) -> Result<Vec<LocalOrdinal>> {
    let mut union =
        Union { last_seen: zeroed_vec(width + 1)?, stamp: 0, found: vec![0; 128], len: 0 };
    let mut columns = reserved_vec(likely_entries(sets, rows.clone())).unwrap_or_default();
    let mut cursor = sets[0].shape.cursor();
    for (row, length) in rows.zip(lengths) {
        union.len = 0;
        union.add::<IS_UNIFORM>(&sets[0], &mut cursor, usual, row);
        sets[1..]
            .iter()
            .for_each(|set| union.add::<false>(set, &mut set.shape.cursor(), set.shape.usual, row));
        union.drop_repeats();
        match union.len {
            ..=16 => union.append_ranked::<16>(&mut columns),
            17..=32 => union.append_ranked::<32>(&mut columns),
            33..=64 => union.append_ranked::<64>(&mut columns),
            65..=128 => union.append_ranked::<128>(&mut columns),
            len => {
                union.found[..len].sort_unstable();
                columns.extend_from_slice(&union.found[..len]);
            }
        }
        *length = union.len as Offset;
    }
    Ok(columns)
}

/// Half the contributions, which is enough for the usual elements. Untouched pages cost nothing, and
/// if that many cannot be had, the columns grow as they come.
fn likely_entries(sets: &[Incidence], rows: Range<usize>) -> usize {
    let of_set = |set: &Incidence| {
        let starts = set.by_row.starts.on_host();
        (starts[rows.end] - starts[rows.start]) as usize * set.mean_width()
    };
    sets.iter().map(of_set).sum::<usize>() / 2
}

/// The distinct columns of one row, found in time linear in its contributions.
struct Union {
    /// The stamp of the last row that had each column. The spare item stands for skipped ones.
    last_seen: Vec<LocalOrdinal>,
    stamp: LocalOrdinal,
    found: Vec<LocalOrdinal>,
    len: usize,
}

impl Union {
    /// Appends the columns of a set's cells in `row`.
    #[inline(always)]
    fn add<const IS_UNIFORM: bool>(
        &mut self,
        set: &Incidence,
        cursor: &mut Cursor<'_>,
        usual: Size,
        row: usize,
    ) {
        let (all_columns, mut len) = (set.columns.on_host(), self.len);
        let widest = if IS_UNIFORM { usual.1 } else { set.shape.largest.1 };
        let mut found = &mut self.found[..];
        for &cell_row in set.by_row.of(row) {
            // There is room for any cell row, and for the padding that `drop_repeats` adds.
            if found.len() < len + widest + RUN {
                self.found.resize(2 * len + widest + RUN, 0);
                found = &mut self.found[..];
            }
            cursor.visit::<IS_UNIFORM, _>(
                usual,
                cell_row as usize,
                #[inline(always)]
                |at| {
                    found[len..][..at.width]
                        .copy_from_slice(&all_columns[at.first_column..][..at.width]);
                    len += at.width;
                },
            );
        }
        self.len = len;
    }

    /// Works in runs, for the reason that `addresses_first` gives.
    #[inline(always)]
    fn drop_repeats(&mut self) {
        self.stamp += 1;
        let (last_seen, found, stamp) = (&mut self.last_seen[..], &mut self.found[..], self.stamp);
        let (spare, mut kept) = (last_seen.len() - 1, 0);
        last_seen[spare] = stamp;
        found[self.len..][..RUN].fill(LOCAL_SKIP);
        for start in (0..self.len).step_by(RUN) {
            let (columns, mut is_new) =
                (*found[start..].first_chunk::<RUN>().expect("it is padded"), [false; RUN]);
            for k in 0..RUN {
                is_new[k] =
                    std::mem::replace(&mut last_seen[(columns[k] as usize).min(spare)], stamp)
                        != stamp;
            }
            // Whether a column is new cannot be predicted, so it is stored either way.
            for k in 0..RUN {
                // SAFETY: no more columns have been kept than read.
                *unsafe { found.get_unchecked_mut(kept) } = columns[k];
                kept += usize::from(is_new[k]);
            }
        }
        self.len = kept;
    }

    /// Sorts up to `N` columns by counting the smaller ones for all at once, without a branch.
    #[inline(always)]
    fn append_ranked<const N: usize>(&self, columns: &mut Vec<LocalOrdinal>) {
        let (padded, found) = (
            self.found.first_chunk::<N>().expect("it starts long enough"),
            &self.found[..self.len],
        );
        let (mut ranks, mut sorted) = ([0 as LocalOrdinal; N], [0; N]);
        // Hidden from the compiler, which would else vectorize this loop and not the inner one.
        for other in found.iter().map(|&other| black_box(other)) {
            for k in 0..N {
                ranks[k] += LocalOrdinal::from(other < padded[k]);
            }
        }
        addresses_first::<8, _, _>(
            &ranks[..found.len()],
            |rank| rank as usize % N,
            |k, rank| sorted[rank] = found[k],
        );
        columns.extend_from_slice(&sorted);
        columns.truncate(columns.len() - N + found.len());
    }
}
