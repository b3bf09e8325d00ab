//! From the lengths of lists to where they start.

use std::ops::Add;

use bytemuck::Pod;

use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;

/// As in `starts.cu`.
const COUNTS_PER_BLOCK: usize = 256 * 8;

/// Replaces each count by the sum of those before it. With a spare item at the end, that one
/// becomes the total. `T` is an unsigned integer of 32 or 64 bits.
pub(crate) fn counts_to_starts<T>(device: &Device, counts: &mut Buffer<T>) -> Result<()>
where
    T: Pod + Add<Output = T> + Send + Sync,
{
    match device.gpu() {
        None => {
            on_host(device, counts.on_host_mut());
            Ok(())
        }
        Some(_) => on_gpu(device, counts),
    }
}

fn on_host<T: Pod + Add<Output = T> + Send + Sync>(device: &Device, counts: &mut [T]) {
    let threads = device.pool();
    let pieces = threads.split(counts.len());
    let total = |counts: &[T]| counts.iter().fold(T::zeroed(), |sum, &count| sum + count);
    let totals = threads.each(&pieces[..pieces.len() - 1], |piece| total(&counts[piece.clone()]));
    threads.each_mut(counts, |range, counts| {
        let before = total(&totals[..pieces.partition_point(|piece| piece.start < range.start)]);
        counts.iter_mut().fold(before, |start, count| start + std::mem::replace(count, start));
    });
}

fn on_gpu<T: Pod>(device: &Device, counts: &mut Buffer<T>) -> Result<()> {
    let program = kernel_file!("starts.cu").define("COUNT_BITS", 8 * size_of::<T>());
    let (len, blocks) = (counts.len(), counts.len().div_ceil(COUNTS_PER_BLOCK));
    let mut totals = Buffer::<T>::zeros(blocks, device)?;
    let grid = Grid::new(blocks, 256);
    // SAFETY: there is a total for each block, and the kernels stop at `len`.
    unsafe {
        if blocks > 1 {
            program.launch(device, "sum_blocks", grid, &[counts, &len, &totals])?;
            on_gpu(device, &mut totals)?;
        }
        program.launch(device, "scan_blocks", grid, &[counts, &len, &totals])
    }
}
