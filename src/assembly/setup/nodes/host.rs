use super::have_same_cells;
use crate::assembly::setup::incidence::Incidence;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

pub fn compare_members(
    device: &Device,
    set: &Incidence,
    ends: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    mark_ends(device, ends, |row| have_same_cells(set, set.by_row.of(row), set.by_row.of(row + 1)))
}

pub fn compare_columns(
    device: &Device,
    pattern: &Pattern,
    ends: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    mark_ends(device, ends, |row| pattern.row(row) == pattern.row(row + 1))
}

fn mark_ends(
    device: &Device,
    ends: &mut Buffer<LocalOrdinal>,
    is_like_next: impl Fn(usize) -> bool + Sync,
) -> Result<()> {
    let (_, all_but_last) = ends.on_host_mut().split_last_mut().expect("there is a row");
    device.pool().each_mut(all_but_last, |rows, ends| {
        rows.zip(ends)
            .filter(|(row, end)| **end == 0 && !is_like_next(*row))
            .for_each(|(_, end)| *end = 1);
    });
    Ok(())
}

pub fn list_first_rows(
    _: &Device,
    of_row: &Buffer<LocalOrdinal>,
    count: usize,
) -> Result<Buffer<LocalOrdinal>> {
    let mut first_rows = vec![0; count];
    for (row, &node) in of_row.on_host().iter().enumerate().rev() {
        first_rows[node as usize] = row as LocalOrdinal;
    }
    Ok(first_rows.into())
}
