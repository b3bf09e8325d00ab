use bytemuck::{Pod, Zeroable};

use super::{Reordered, Selection, Values};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::blocks::Block;
use crate::rows::pattern::PatternView;
use crate::scalar::Scalar;

/// As in `reorder.cu`.
const SORTED_PER_LANE: usize = 12;

/// Blocks that share the sorting of the long rows.
const SORTING_BLOCKS: usize = 1024;

/// `Selection` in `reorder.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SelectionView {
    source: PatternView,
    rows: u64,
    height: usize,
    columns: u64,
    width: usize,
    is_transposed: u64,
}
const _: () = assert!(size_of::<SelectionView>() == 64);

impl Selection<'_> {
    fn view(&self) -> SelectionView {
        SelectionView {
            source: self.source.view(),
            rows: self.rows.map_or(0, |rows| rows.address(0)),
            height: self.height(),
            columns: self.columns.map_or(0, |columns| columns.address(0)),
            width: self.width,
            is_transposed: self.is_transposed.into(),
        }
    }
}

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("rows/reorder.cu").scalar::<S>()
}

/// The logarithm of the lanes that own a row of this many items.
fn lane_bits(items: usize) -> u32 {
    items.next_power_of_two().min(WARP).ilog2()
}

pub fn is_valid(device: &Device, pattern: &Pattern) -> Result<bool> {
    let (has_failed, bits) =
        (Buffer::<u32>::zeros(1, device)?, lane_bits(pattern.mean_length() / 2));
    let arguments: [&dyn KernelArg; _] =
        [&pattern.view(), &pattern.entries(), &pattern.width, &bits, &has_failed];
    let grid = Grid::covering(pattern.rows() << bits);
    // SAFETY: the kernel checks a row's offsets before it reads its columns.
    unsafe { program::<f64>().launch(device, "check_rows", grid, &arguments) }?;
    Ok(has_failed.get(0)? == 0)
}

pub fn reorder(device: &Device, selection: Selection<'_>) -> Result<Reordered> {
    let (program, view, [rows, width]) = (program::<f64>(), selection.view(), selection.sizes());
    let mut offsets = Buffer::<Offset>::zeros(rows + 2, device)?;
    let bits = lane_bits(selection.source.mean_length() / 2);
    let grid = Grid::covering(view.height << bits);
    // SAFETY: the selection is valid, and there is a count for each row.
    unsafe { program.launch(device, "count_entries", grid, &[&view, &bits, &offsets]) }?;
    counts_to_starts(device, &mut offsets)?;

    let entries = offsets.get(rows + 1)? as usize;
    let mut pattern = Pattern {
        offsets: Buffer::for_overwrite(rows + 1, device)?,
        columns: Buffer::for_overwrite(entries, device)?,
        width,
    };
    pattern.offsets.copy_from(0, &offsets, 0..rows + 1)?;
    drop(offsets);
    let slots = Buffer::<LocalOrdinal>::for_overwrite(entries, device)?;
    let sorting_bits = lane_bits(pattern.mean_length() / 2);
    let most_long = rows.min(entries / (SORTED_PER_LANE << sorting_bits));
    let long_rows = Buffer::<LocalOrdinal>::for_overwrite(most_long, device)?;
    let long_count = Buffer::<LocalOrdinal>::zeros(1, device)?;
    let Pattern { offsets, columns, .. } = &pattern;
    let sorted: [&dyn KernelArg; _] =
        [offsets, &rows, columns, &slots, &long_rows, &long_count, &sorting_bits];
    // SAFETY: placing finds what counting found, and `most_long` bounds the long rows.
    unsafe {
        program.launch(device, "place_entries", grid, &[&view, &bits, offsets, columns, &slots])?;
        program.launch(device, "sort_short", Grid::covering(rows << sorting_bits), &sorted)?;
        let grid = Grid::new(most_long.min(SORTING_BLOCKS), 512);
        program.launch(
            device,
            "sort_long",
            grid,
            &[offsets, columns, &slots, &long_rows, &long_count],
        )?;
    }
    Ok(Reordered { pattern, slots })
}

pub fn positions(
    device: &Device,
    selection: Selection<'_>,
    Reordered { pattern, slots }: &Reordered,
) -> Result<Buffer<Offset>> {
    let positions = Buffer::for_overwrite(pattern.entries(), device)?;
    let bits = lane_bits(pattern.mean_length() / 2);
    let arguments: [&dyn KernelArg; _] =
        [&selection.view(), &pattern.view(), slots, &bits, &positions];
    let grid = Grid::covering(pattern.rows() << bits);
    // SAFETY: the result is the selection's, and there is a position for each entry.
    unsafe { program::<f64>().launch(device, "find_positions", grid, &arguments) }?;
    Ok(positions)
}

pub fn gather<S: Scalar>(
    device: &Device,
    selection: Selection<'_>,
    Reordered { pattern, slots }: &Reordered,
    [height, width]: Block,
    Values { own, received }: Values<'_, S>,
) -> Result<Buffer<S>> {
    assert_eq!(own.len() + received.len(), selection.source.entries() * height * width);
    let gathered = Buffer::for_overwrite(pattern.entries() * height * width, device)?;
    let bits = lane_bits(pattern.mean_length() * height * width / 2);
    let arguments: [&dyn KernelArg; _] = [
        &selection.view(),
        &pattern.view(),
        slots,
        &bits,
        &(height as u32),
        &(width as u32),
        own,
        &own.len(),
        received,
        &gathered,
    ];
    let grid = Grid::covering(pattern.rows() << bits);
    // SAFETY: the result is the selection's, and both have a block of values for each entry.
    unsafe { program::<S>().launch(device, "gather_values", grid, &arguments) }?;
    Ok(gathered)
}
