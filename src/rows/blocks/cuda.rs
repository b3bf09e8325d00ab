use super::{Block, PRIMES};
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::rows::Pattern;

/// As in `blocks.cu`.
const LANES_PER_ROW: usize = 16;

/// The rows that are tested at once. A pattern without blocks is given up after these.
const MOST_ROWS_AT_ONCE: usize = 1 << 15;

fn program() -> Program<'static> {
    kernel_file!("rows/blocks.cu")
}

pub fn largest(device: &Device, pattern: &Pattern, most: Block) -> Result<Block> {
    // A bit for each side and prime, as in `blocks.cu`.
    let bits = |side: usize| (PRIMES.len() * side..).map(|place| 1u32 << place).zip(PRIMES);
    let wanted = |side: usize| bits(side).filter(move |bit| most[side].is_multiple_of(bit.1));
    let all: u32 = wanted(0).chain(wanted(1)).map(|bit| bit.0).sum();
    let refuted = Buffer::<u32>::zeros(1, device)?;
    let grid = Grid::covering(pattern.rows().min(MOST_ROWS_AT_ONCE) * LANES_PER_ROW);
    // SAFETY: the pattern is valid.
    unsafe { program().launch(device, "refute_blocks", grid, &[&pattern.view(), &all, &refuted]) }?;
    let refuted = refuted.get(0)?;
    Ok([0, 1]
        .map(|side| wanted(side).filter(|bit| bit.0 & refuted == 0).map(|bit| bit.1).product()))
}

pub fn contract(device: &Device, pattern: &Pattern, block: Block) -> Result<Pattern> {
    let sizes = [pattern.rows() / block[0], pattern.width / block[1]];
    rescale(device, "contract", pattern, block, sizes, pattern.entries() / (block[0] * block[1]))
}

pub fn expand(device: &Device, pattern: &Pattern, block: Block) -> Result<Pattern> {
    let sizes = [pattern.rows() * block[0], pattern.width * block[1]];
    rescale(device, "expand", pattern, block, sizes, pattern.entries() * block[0] * block[1])
}

fn rescale(
    device: &Device,
    entry: &str,
    pattern: &Pattern,
    block: Block,
    [rows, width]: [usize; 2],
    entries: usize,
) -> Result<Pattern> {
    let (offsets, columns) =
        (Buffer::zeros(rows + 1, device)?, Buffer::for_overwrite(entries, device)?);
    let arguments: [&dyn KernelArg; _] =
        [&pattern.view(), &(block[0] as u32), &(block[1] as u32), &offsets, &columns];
    // SAFETY: the pattern is valid, and the new one has the size that the kernel gives it.
    unsafe { program().launch(device, entry, Grid::covering(rows * LANES_PER_ROW), &arguments) }?;
    Ok(Pattern { offsets, columns, width })
}
