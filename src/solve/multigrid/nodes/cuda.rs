use crate::device::cuda::{Grid, KernelArg, WARP, kernel_file};
use crate::rows::Pattern;
use crate::{Buffer, Device, LocalOrdinal, Result};

pub fn list_neighbours(
    device: &Device,
    rows: &Pattern,
    size: usize,
    blocks: &mut Pattern,
) -> Result<bool> {
    let (program, has_failed) =
        (kernel_file!("solve/multigrid/nodes.cu"), Buffer::<u32>::zeros(1, device)?);
    let arguments: [&dyn KernelArg; _] =
        [&rows.view(), &(size as u32), &blocks.offsets, &blocks.columns, &has_failed];
    let grid = Grid::covering(blocks.rows() * WARP);
    // SAFETY: the rows are valid, and a node lists neighbours only if its rows have one length.
    unsafe { program.launch(device, "list_neighbours", grid, &arguments) }?;
    Ok(has_failed.get(0)? == 0)
}

pub fn raise(
    device: &Device,
    places: &Buffer<LocalOrdinal>,
    offers: &Buffer<u64>,
    items: &mut Buffer<u64>,
) -> Result<()> {
    let (program, count) = (kernel_file!("solve/multigrid/nodes.cu"), places.len());
    let arguments: [&dyn KernelArg; _] = [places, offers.of_len(count), &count, items];
    // SAFETY: the places are this rank's nodes, which have an item each.
    unsafe { program.launch(device, "raise_items", Grid::covering(count), &arguments) }
}
