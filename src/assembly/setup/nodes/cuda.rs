use crate::assembly::gpu_shape::for_cells;
use crate::assembly::setup::incidence::Incidence;
use crate::device::cuda::{Grid, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

/// As in `nodes.cu`.
const LANES_PER_ROW: usize = 8;

fn program() -> Program<'static> {
    for_cells(kernel_file!("assembly/setup/nodes.cu"), None, 1)
}

pub fn compare_members(
    device: &Device,
    set: &Incidence,
    ends: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    let grid = Grid::covering(ends.len() * LANES_PER_ROW);
    // SAFETY: the set is valid, and `ends` has an item for each of its rows.
    unsafe { program().launch(device, "compare_members", grid, &[&set.view(), &ends.len(), ends]) }
}

pub fn compare_columns(
    device: &Device,
    pattern: &Pattern,
    ends: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    let grid = Grid::covering(ends.len() * LANES_PER_ROW);
    // SAFETY: the pattern is valid, and `ends` has an item for each of its rows.
    unsafe { program().launch(device, "compare_columns", grid, &[&pattern.view(), ends]) }
}

pub fn list_first_rows(
    device: &Device,
    of_row: &Buffer<LocalOrdinal>,
    count: usize,
) -> Result<Buffer<LocalOrdinal>> {
    let (first_rows, rows) = (Buffer::for_overwrite(count, device)?, of_row.len());
    // SAFETY: the rows' nodes ascend from zero to the last of `count`.
    unsafe {
        program().launch(
            device,
            "list_first_rows",
            Grid::covering(rows),
            &[of_row, &rows, &first_rows],
        )
    }?;
    Ok(first_rows)
}
