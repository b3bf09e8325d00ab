use super::Union;
use crate::device::{Buffer, Device, Disjoint, zeroed_vec};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;

impl Union<'_> {
    fn old_column(self) -> impl Fn(LocalOrdinal) -> LocalOrdinal + Copy {
        let (first, ghosts) = (self.first_ghost(), self.ghosts.on_host());
        move |column| (column as usize).checked_sub(first).map_or(column, |ghost| ghosts[ghost])
    }
}

pub fn count_union(device: &Device, union: Union<'_>) -> Result<Buffer<Offset>> {
    let (rows, renumber) = (union.old.rows(), union.old_column());
    let mut counts = zeroed_vec(rows + 1)?;
    device.pool().each_mut(&mut counts[..rows], |rows, counts| {
        for (row, count) in rows.zip(counts) {
            let old = union.old.row(row);
            let is_new = |column| old.binary_search_by_key(column, |&old| renumber(old)).is_err();
            let new = union.added.row(row).iter().filter(|&column| is_new(column));
            *count = (old.len() + new.count()) as Offset;
        }
    });
    Ok(counts.into())
}

pub fn list_union(
    device: &Device,
    union: Union<'_>,
    merged: &mut Pattern,
) -> Result<Buffer<Offset>> {
    let (threads, renumber) = (device.pool(), union.old_column());
    let (ranges, offsets) = (merged.split(threads), merged.offsets.on_host());
    let mut positions = zeroed_vec(union.added.entries())?;
    let (all_positions, start) = (Disjoint::new(&mut positions), |row| offsets[row] as usize);
    threads.each_piece(ranges, merged.columns.on_host_mut(), start, |rows, columns| {
        let (first, mut place) = (start(rows.start), 0);
        for row in rows {
            let (old, mut next) = (union.old.row(row), 0);
            // SAFETY: each row belongs to one thread.
            let positions = unsafe { all_positions.slice(union.added.span(row)) };
            for (&added, position) in union.added.row(row).iter().zip(positions) {
                while let Some(column) =
                    old.get(next).map(|&old| renumber(old)).filter(|&old| old <= added)
                {
                    columns[place] = column;
                    place += usize::from(column < added);
                    next += 1;
                }
                (columns[place], *position) = (added, (first + place) as Offset);
                place += 1;
            }
            let rest = &old[next..];
            columns[place..]
                .iter_mut()
                .zip(rest)
                .for_each(|(column, &old)| *column = renumber(old));
            place += rest.len();
        }
    });
    Ok(positions.into())
}
