use std::ops::Range;

use super::{CombineMode, Item, Wanted};
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// As in `indexed.cu`.
const ORDINALS_PER_THREAD: usize = 8;

/// The kernels copy items as words of this size, which their alignment allows.
fn words<T>() -> (&'static str, usize) {
    match align_of::<T>() {
        4 => ("32", size_of::<T>() / 4),
        8 => ("64", size_of::<T>() / 8),
        _ => unreachable!("items are made of 4-byte or 8-byte words"),
    }
}

pub fn pack<T: Item>(
    device: &Device,
    from: &Buffer<T>,
    width: usize,
    positions: &Buffer<LocalOrdinal>,
    packed: &mut Buffer<T>,
) -> Result<()> {
    let (height, count, (bits, words)) = (from.len() / width, positions.len(), words::<T>());
    assert!(packed.len() >= count * width);
    let (entry, grid) = (format!("pack_{bits}"), Grid::covering(count));
    // SAFETY: the kernel checks the positions against `height`, and `packed` is long enough.
    unsafe {
        kernel_file!("primitives/indexed.cu").launch(
            device,
            &entry,
            grid,
            &[from, &height, &width, &words, positions, &count, packed],
        )
    }
}

pub fn unpack<S: Scalar>(
    device: &Device,
    packed: &Buffer<S>,
    part: Range<usize>,
    mode: CombineMode,
    into: &mut Buffer<S>,
    width: usize,
    positions: &Buffer<LocalOrdinal>,
) -> Result<()> {
    assert!(part.end <= positions.len() && part.end * width <= packed.len());
    let (packed, positions) = (packed.address(part.start * width), positions.address(part.start));
    let (height, count, mode) = (into.len() / width, part.len(), mode as u32);
    let (program, grid) =
        (kernel_file!("primitives/combine.cu").scalar::<S>(), Grid::covering(count));
    // SAFETY: the positions are an import's, which checked `into` against its map.
    unsafe {
        program.launch(
            device,
            "unpack",
            grid,
            &[&packed, &positions, &count, &mode, into, &height, &width],
        )
    }
}

pub fn put<T: Item>(
    device: &Device,
    into: &mut Buffer<T>,
    positions: &[LocalOrdinal],
    items: &[T],
) -> Result<()> {
    assert!(positions.len() == items.len() && positions.iter().all(|&k| (k as usize) < into.len()));
    let (count, (bits, words)) = (positions.len(), words::<T>());
    let (positions, items) =
        (Buffer::from_slice(positions, device)?, Buffer::from_slice(items, device)?);
    let (entry, grid) = (format!("put_{bits}"), Grid::covering(count));
    // SAFETY: checked above.
    unsafe {
        kernel_file!("primitives/indexed.cu").launch(
            device,
            &entry,
            grid,
            &[&items, &words, &positions, &count, into],
        )
    }
}

pub fn mark_named(
    device: &Device,
    positions: &Buffer<LocalOrdinal>,
    count: usize,
) -> Result<Vec<u8>> {
    let (len, marks) = (positions.len(), Buffer::<u8>::zeros(count + 1, device)?);
    let grid = Grid::covering(len.div_ceil(ORDINALS_PER_THREAD));
    // SAFETY: the kernel stores to no mark beyond `count`.
    unsafe {
        kernel_file!("primitives/indexed.cu").launch(
            device,
            "mark_named",
            grid,
            &[positions, &len, &count, &marks],
        )
    }?;
    marks.to_vec()
}

pub fn find_all(
    device: &Device,
    ordinals: &Buffer<LocalOrdinal>,
    wanted: Wanted<'_>,
) -> Result<Vec<LocalOrdinal>> {
    let marks = if let Wanted::Marked(marks) = wanted { marks.address(0) } else { 0 };
    let (len, grid) =
        (ordinals.len(), Grid::covering(ordinals.len().div_ceil(ORDINALS_PER_THREAD)));
    let search = |room: usize| -> Result<_> {
        let (found, count) = (
            Buffer::<LocalOrdinal>::for_overwrite(room, device)?,
            Buffer::<usize>::zeros(1, device)?,
        );
        // SAFETY: the ordinals are valid for the marks, and the kernel stores no more than `room`.
        unsafe {
            kernel_file!("primitives/indexed.cu").launch(
                device,
                "find_all",
                grid,
                &[ordinals, &len, &marks, &found, &room, &count],
            )
        }?;
        Ok((found, count.get(0)?))
    };
    let mut found = match search(0)? {
        (_, 0) => Vec::new(),
        (_, count) => search(count)?.0.to_vec()?,
    };
    found.sort_unstable();
    Ok(found)
}
