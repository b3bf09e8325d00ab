use crate::device::cuda::{Grid, KernelArg, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

pub fn list_blocks(
    device: &Device,
    pattern: &Pattern,
    size: usize,
    columns: &mut Buffer<LocalOrdinal>,
) -> Result<bool> {
    let has_failed = Buffer::<u32>::zeros(1, device)?;
    let (columns, grid) = (
        columns.of_len(pattern.entries() / (size * size)),
        Grid::covering(pattern.rows() / size * WARP),
    );
    let arguments: [&dyn KernelArg; _] = [&pattern.view(), &(size as u32), columns, &has_failed];
    // SAFETY: the pattern is valid, and a node writes only if its rows have one length.
    unsafe { kernel_file!("rows/nodes.cu").launch(device, "list_blocks", grid, &arguments) }?;
    Ok(has_failed.get(0)? == 0)
}
