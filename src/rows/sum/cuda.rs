use bytemuck::{Pod, Zeroable};

use super::Addend;
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::Offset;
use crate::primitives::ids::IdsView;
use crate::rows::edit::Rows;
use crate::rows::pattern::PatternView;
use crate::scalar::Scalar;

/// As in `sum.cu`.
const LANES_PER_ROW: usize = 8;

/// Few enough blocks that their atomic sums cost nothing.
const MOST_COUNTING_BLOCKS: usize = 4096;

/// `Rows` in `sum.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RowsView {
    pattern: PatternView,
    column_ids: IdsView,
}
const _: () = assert!(size_of::<RowsView>() == 88);

fn view(device: &Device, rows: Rows<'_>) -> Result<RowsView> {
    Ok(RowsView { pattern: rows.pattern.view(), column_ids: rows.column_ids.view(device)? })
}

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("rows/sum.cu").scalar::<S>()
}

pub fn count_shared(device: &Device, whole: Rows<'_>, part: Rows<'_>) -> Result<Offset> {
    assert_eq!(whole.pattern.rows(), part.pattern.rows());
    let count = Buffer::zeros(1, device)?;
    let threads = whole.pattern.rows() * LANES_PER_ROW;
    let grid = Grid::covering(threads.min(MOST_COUNTING_BLOCKS * Grid::DEFAULT_THREADS));
    let arguments: [&dyn KernelArg; _] = [&view(device, whole)?, &view(device, part)?, &count];
    // SAFETY: both are valid, and have as many rows.
    unsafe { program::<f64>().launch(device, "count_shared", grid, &arguments) }?;
    count.get(0)
}

pub fn add<S: Scalar>(
    device: &Device,
    rows: Rows<'_>,
    values: &mut Buffer<S>,
    [a, b]: [Addend<'_, S>; 2],
) -> Result<()> {
    assert!([a, b].iter().all(|addend| addend.rows.pattern.rows() == rows.pattern.rows()));
    let arguments: [&dyn KernelArg; _] = [
        &view(device, rows)?,
        values.of_len(rows.pattern.entries()),
        &a.factor,
        &view(device, a.rows)?,
        a.values.of_len(a.rows.pattern.entries()),
        &b.factor,
        &view(device, b.rows)?,
        b.values.of_len(b.rows.pattern.entries()),
    ];
    let grid = Grid::covering(rows.pattern.rows() * LANES_PER_ROW);
    // SAFETY: all three are valid, and have as many rows.
    unsafe { program::<S>().launch(device, "add_rows", grid, &arguments) }
}
