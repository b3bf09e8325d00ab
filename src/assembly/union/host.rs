use std::ops::Range;

use crate::assembly::incidence::Incidence;
use crate::assembly::shape::with_constant_size;
use crate::device::{Buffer, Device, reserved_vec, zeroed_vec};
use crate::error::Result;
use crate::local::{Pattern, counts_to_starts};
use crate::ordinal::{LocalOrdinal, Offset};

pub fn unite(device: &Device, sets: &[Incidence], width: usize) -> Result<Pattern> {
    let (threads, rows) = (device.pool(), sets[0].by_row.len());
    let members_before = |row: usize| {
        sets.iter().map(|set| set.by_row.starts.on_host()[row] as usize).sum::<usize>()
    };
    let shares = threads.split_by(rows, |row| row + members_before(row));
    let mut offsets = Buffer::from(zeroed_vec::<Offset>(rows + 1)?);
    let pieces = threads.each_piece(
        shares,
        offsets.on_host_mut(),
        |row| row,
        |rows, lengths| {
            with_constant_size!(sets[0].shape.shape.uniform(), |size| unite_rows(
                sets, size, width, rows, lengths
            ))
        },
    );
    let mut pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
    counts_to_starts(device, &mut offsets)?;

    let columns = if let [only] = &mut pieces[..] {
        only.shrink_to_fit();
        std::mem::take(only)
    } else {
        let mut columns = zeroed_vec(offsets.on_host()[rows] as usize)?;
        let mut rest = &mut columns[..];
        let places = pieces
            .into_iter()
            .map(|piece| (rest.split_off_mut(..piece.len()).expect("they add up"), piece));
        threads.each(places, |(place, piece)| place.copy_from_slice(&piece));
        columns
    };
    Ok(Pattern { offsets, columns: columns.into(), width })
}

/// The sorted columns of `rows`, one row after the other. `size` is that of the first set.
#[inline(always)]
fn unite_rows(
    sets: &[Incidence],
    size: Option<(usize, usize)>,
    width: usize,
    rows: Range<usize>,
    lengths: &mut [Offset],
) -> Result<Vec<LocalOrdinal>> {
    let mut union =
        Union { last_seen: zeroed_vec(width + 1)?, stamp: 0, found: Vec::new(), len: 0 };
    let mut columns = reserved_vec(likely_entries(sets, rows.clone()))?;
    for (row, length) in rows.zip(lengths) {
        union.clear();
        union.add(&sets[0], size, row);
        sets[1..].iter().for_each(|set| union.add(set, set.shape.shape.uniform(), row));
        let found = &mut union.found[..union.len];
        found.sort_unstable();
        columns.extend_from_slice(found);
        *length = found.len() as Offset;
    }
    Ok(columns)
}

/// Half the contributions, which is enough for the usual elements. Untouched pages cost nothing.
fn likely_entries(sets: &[Incidence], rows: Range<usize>) -> usize {
    let of_set = |set: &Incidence| {
        let (starts, shape) = (set.by_row.starts.on_host(), &set.shape.shape);
        (starts[rows.end] - starts[rows.start]) as usize
            * shape.value_count().div_ceil(shape.row_count().max(1))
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
    #[inline(always)]
    fn clear(&mut self) {
        (self.stamp, self.len) = (self.stamp + 1, 0);
        *self.last_seen.last_mut().expect("there is a spare item") = self.stamp;
    }

    #[inline(always)]
    fn add(&mut self, set: &Incidence, size: Option<(usize, usize)>, row: usize) {
        let (all_columns, last_seen) = (set.columns.on_host(), &mut self.last_seen[..]);
        let (spare, stamp, mut len) = (last_seen.len() - 1, self.stamp, self.len);
        for &cell_row in set.by_row.of(row) {
            let cell_row = set.shape.locate(size, cell_row as usize);
            let columns = &all_columns[cell_row.first_column..][..cell_row.width];
            if self.found.len() < len + columns.len() {
                self.found.resize(2 * (len + columns.len()), 0);
            }
            // Whether a column is new cannot be predicted, so it is stored either way.
            let found = &mut self.found[..];
            for &column in columns {
                let seen = &mut last_seen[(column as usize).min(spare)];
                found[len] = column;
                len += usize::from(*seen != stamp);
                *seen = stamp;
            }
        }
        self.len = len;
    }
}
