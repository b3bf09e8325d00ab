use super::Union;
use crate::device::{Buffer, Device, Disjoint, zeroed_vec};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;

/// A row of the old pattern, with the new numbers of its columns.
#[inline]
fn old_row<'a>(
    union: Union<'a>,
    row: usize,
    room: &'a mut Vec<LocalOrdinal>,
) -> &'a [LocalOrdinal] {
    let (columns, first) = (union.old.row(row), union.first_ghost());
    if columns.last().is_none_or(|&last| (last as usize) < first) {
        return columns;
    }
    let ghosts = union.ghosts.on_host();
    let renumber = |&column: &LocalOrdinal| {
        (column as usize).checked_sub(first).map_or(column, |ghost| ghosts[ghost])
    };
    room.clear();
    room.extend(columns.iter().map(renumber));
    room
}

pub fn count_union(device: &Device, union: Union<'_>) -> Result<Buffer<Offset>> {
    let rows = union.old.rows();
    let mut counts = zeroed_vec(rows + 1)?;
    device.pool().each_mut(&mut counts[..rows], |rows, counts| {
        let mut room = Vec::new();
        for (row, count) in rows.zip(counts) {
            let (mut new, added) = (0, union.added.row(row));
            if !added.is_empty() {
                let old = old_row(union, row, &mut room);
                new = added.iter().filter(|column| old.binary_search(column).is_err()).count();
            }
            *count = (union.old.span(row).len() + new) as Offset;
        }
    });
    Ok(counts.into())
}

pub fn list_union(
    device: &Device,
    union: Union<'_>,
    merged: &mut Pattern,
) -> Result<Buffer<Offset>> {
    let (ranges, offsets) = (merged.split(device.pool()), merged.offsets.on_host());
    let mut positions = zeroed_vec(union.added.entries())?;
    let (all_positions, start) = (Disjoint::new(&mut positions), |row| offsets[row] as usize);
    device.pool().each_piece(ranges, merged.columns.on_host_mut(), start, |rows, columns| {
        let (first, mut place, mut room) = (start(rows.start), 0, Vec::new());
        for row in rows {
            let mut old = old_row(union, row, &mut room);
            // SAFETY: each row belongs to one thread.
            let positions = unsafe { all_positions.slice(union.added.span(row)) };
            for (&added, position) in union.added.row(row).iter().zip(positions) {
                while let [column, rest @ ..] = old
                    && *column <= added
                {
                    (columns[place], old) = (*column, rest);
                    place += usize::from(*column < added);
                }
                (columns[place], *position) = (added, (first + place) as Offset);
                place += 1;
            }
            columns[place..][..old.len()].copy_from_slice(old);
            place += old.len();
        }
    });
    Ok(positions.into())
}
