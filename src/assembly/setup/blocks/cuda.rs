use crate::device::cuda::{Grid, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

fn program(block: usize) -> Program<'static> {
    kernel_file!("assembly/setup/blocks.cu").define("PLAN_BLOCK", block)
}

pub fn contract_all(
    device: &Device,
    ordinals: &Buffer<LocalOrdinal>,
    block: usize,
) -> Result<Option<Buffer<LocalOrdinal>>> {
    let count = ordinals.len() / block;
    let (nodes, is_broken) =
        (Buffer::for_overwrite(count, device)?, Buffer::<u32>::zeros(1, device)?);
    // SAFETY: there are `count` runs and as many nodes.
    unsafe {
        program(block).launch(
            device,
            "contract",
            Grid::covering(count),
            &[ordinals, &count, &nodes, &is_broken],
        )
    }?;
    Ok((is_broken.get(0)? == 0).then_some(nodes))
}

pub fn expand(device: &Device, nodes: &Pattern, block: usize) -> Result<Pattern> {
    let offsets = Buffer::zeros(nodes.rows() * block + 1, device)?;
    let columns = Buffer::for_overwrite(nodes.entries() * block * block, device)?;
    // SAFETY: the pattern is valid, and the new arrays have the size of its expansion.
    unsafe {
        program(block).launch(
            device,
            "expand",
            Grid::covering(nodes.rows() * WARP),
            &[&nodes.view(), &offsets, &columns],
        )
    }?;
    Ok(Pattern { offsets, columns, width: nodes.width * block })
}

pub fn is_expanded(device: &Device, pattern: &Pattern, block: usize) -> Result<bool> {
    let (is_broken, grid) =
        (Buffer::<u32>::zeros(1, device)?, Grid::covering(pattern.rows() * WARP));
    // SAFETY: the pattern is valid.
    unsafe {
        program(block).launch(device, "check_expanded", grid, &[&pattern.view(), &is_broken])
    }?;
    Ok(is_broken.get(0)? == 0)
}
