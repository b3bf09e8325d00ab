use super::Union;
use crate::device::cuda::{Grid, KernelArg, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::Offset;
use crate::rows::Pattern;

/// # Safety
/// `results` must be the kernel's last arguments.
unsafe fn launch(
    device: &Device,
    entry: &str,
    union: Union<'_>,
    results: &[&dyn KernelArg],
) -> Result<()> {
    let operands: [&dyn KernelArg; _] =
        [&union.old.view(), &union.first_ghost(), union.ghosts, &union.added.view()];
    let (program, grid) = (kernel_file!("rows/union.cu"), Grid::covering(union.old.rows()));
    // SAFETY: the patterns are valid and have the same rows; the rest is the caller's promise.
    unsafe { program.launch(device, entry, grid, &[&operands, results].concat()) }
}

pub fn count_union(device: &Device, union: Union<'_>) -> Result<Buffer<Offset>> {
    let counts = Buffer::zeros(union.old.rows() + 1, device)?;
    // SAFETY: a count for each row.
    unsafe { launch(device, "count_union", union, &[&counts]) }?;
    Ok(counts)
}

pub fn list_union(
    device: &Device,
    union: Union<'_>,
    merged: &mut Pattern,
) -> Result<Buffer<Offset>> {
    let positions = Buffer::for_overwrite(union.added.entries(), device)?;
    // SAFETY: `merged` has the room that `count_union` asked for.
    unsafe {
        launch(device, "list_union", union, &[&merged.offsets, &merged.columns, &positions])
    }?;
    Ok(positions)
}
