use bytemuck::{Pod, Zeroable};

use super::{Census, Diagonal, Factors, Marks, ScaledRows};
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::ids::IdList;
use crate::primitives::indexed::{Wanted, find_all};
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// As in `entries.cu`.
const LANES_PER_SCALED_ROW: usize = 8;
const TAKEN_PER_THREAD: usize = 4;

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("rows/entries.cu").scalar::<S>()
}

/// Launches a kernel of `entries.cu` with `lanes` threads a row and the pattern as first argument.
///
/// # Safety
/// `arguments` must be the kernel's others, with an item for each row, column or entry.
unsafe fn launch<S: Scalar>(
    device: &Device,
    entry: &str,
    pattern: &Pattern,
    lanes: usize,
    arguments: &[&dyn KernelArg],
) -> Result<()> {
    let (view, grid) = (pattern.view(), Grid::covering(pattern.rows() * lanes));
    let arguments = [&[&view as &dyn KernelArg], arguments].concat();
    // SAFETY: the pattern is valid; the rest is the caller's promise.
    unsafe { program::<S>().launch(device, entry, grid, &arguments) }
}

/// `Marks` in `entries.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MarksView {
    rows: u64,
    columns: u64,
    diagonal: u64,
}

const _: () = assert!(size_of::<MarksView>() == 24);

impl MarksView {
    fn new(marks: Marks<'_>, pattern: &Pattern) -> Self {
        Self {
            rows: marks.rows.of_len(pattern.rows()).address(0),
            columns: marks.columns.of_len(pattern.width).address(0),
            diagonal: marks.diagonal.map_or(0, |positions| positions.address(0)),
        }
    }
}

pub fn find_diagonal(
    device: &Device,
    pattern: &Pattern,
    row_ids: &IdList,
    column_ids: &IdList,
) -> Result<Buffer<LocalOrdinal>> {
    let positions = Buffer::for_overwrite(pattern.rows(), device)?;
    let (rows, columns) = (row_ids.view(device)?, column_ids.view(device)?);
    // SAFETY: an id and a position for each row.
    unsafe { launch::<f64>(device, "find_diagonal", pattern, 1, &[&rows, &columns, &positions]) }?;
    Ok(positions)
}

pub fn rows_reaching(
    device: &Device,
    pattern: &Pattern,
    first_column: usize,
) -> Result<Vec<LocalOrdinal>> {
    let marks = Buffer::for_overwrite(pattern.rows(), device)?;
    // SAFETY: a mark for each row.
    unsafe { launch::<f64>(device, "mark_reaching", pattern, 1, &[&first_column, &marks]) }?;
    find_all(device, &marks, Wanted::Absent)
}

pub fn copy_diagonal<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    positions: &Buffer<LocalOrdinal>,
    values: &Buffer<S>,
) -> Result<Buffer<S>> {
    let diagonal = Buffer::for_overwrite(pattern.rows(), device)?;
    let (positions, values) = (positions.of_len(pattern.rows()), values.of_len(pattern.entries()));
    // SAFETY: the positions and values are this pattern's.
    unsafe { launch::<S>(device, "copy_diagonal", pattern, 1, &[positions, values, &diagonal]) }?;
    Ok(diagonal)
}

pub fn replace_diagonal<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    positions: &Buffer<LocalOrdinal>,
    values: &mut Buffer<S>,
    diagonal: &Buffer<S>,
) -> Result<()> {
    assert!(values.len() == pattern.entries() && positions.len() == pattern.rows());
    let diagonal = diagonal.of_len(pattern.rows());
    // SAFETY: the positions are this pattern's, and the lengths have been checked.
    unsafe { launch::<S>(device, "replace_diagonal", pattern, 1, &[positions, values, diagonal]) }
}

pub fn scale<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    values: &mut Buffer<S>,
    factors: Factors<'_, S>,
) -> Result<()> {
    assert!(values.len() == pattern.entries());
    let (entry, arguments): (_, &[&dyn KernelArg]) = match factors {
        Factors::Rows(factors) => ("scale_rows", &[values, factors.of_len(pattern.rows())]),
        Factors::Columns(owned, ghosts) => (
            "scale_columns",
            &[values, owned, &owned.len(), ghosts.of_len(pattern.width - owned.len())],
        ),
    };
    // SAFETY: a factor for each row, or for each column.
    unsafe { launch::<S>(device, entry, pattern, LANES_PER_SCALED_ROW, arguments) }
}

pub fn count_marked(
    device: &Device,
    pattern: &Pattern,
    marks: Marks<'_>,
) -> Result<Buffer<Offset>> {
    let (marks, counts) =
        (MarksView::new(marks, pattern), Buffer::zeros(pattern.rows() + 1, device)?);
    // SAFETY: a mark for each row and column, and a count for each row.
    unsafe { launch::<f64>(device, "count_marked", pattern, 1, &[&marks, &counts]) }?;
    Ok(counts)
}

pub fn list_marked(
    device: &Device,
    pattern: &Pattern,
    marks: Marks<'_>,
    marked: &mut Pattern,
) -> Result<Buffer<Offset>> {
    let positions = Buffer::for_overwrite(marked.entries(), device)?;
    let arguments: [&dyn KernelArg; _] =
        [&MarksView::new(marks, pattern), &marked.offsets, &marked.columns, &positions];
    // SAFETY: `marked` has the room that `count_marked` asked for.
    unsafe { launch::<f64>(device, "list_marked", pattern, 1, &arguments) }?;
    Ok(positions)
}

pub fn take<S: Scalar>(
    device: &Device,
    positions: &Buffer<Offset>,
    diagonal: Diagonal<S>,
    values: &mut Buffer<S>,
    taken: &mut Buffer<S>,
) -> Result<()> {
    let (keeps, replacement) = match diagonal {
        Diagonal::Keep => (1i32, S::zero()),
        Diagonal::Set(value) => (0, value),
    };
    let count = positions.len();
    let arguments: [&dyn KernelArg; _] =
        [positions, &count, &keeps, &replacement, values, taken.of_len(count)];
    let grid = Grid::covering(count.div_ceil(TAKEN_PER_THREAD));
    // SAFETY: the positions were listed for the pattern of `values`.
    unsafe { program::<S>().launch(device, "take", grid, &arguments) }
}

pub fn census<S: Scalar>(
    device: &Device,
    positions: &Buffer<Offset>,
    values: &Buffer<S>,
    taken: &Buffer<S>,
) -> Result<Census> {
    const MOST_THREADS: usize = 1 << 17;
    let (count, census) = (positions.len(), Buffer::<Census>::zeros(1, device)?);
    let arguments: [&dyn KernelArg; _] = [positions, &count, values, taken.of_len(count), &census];
    let grid = Grid::covering(count.min(MOST_THREADS));
    // SAFETY: the positions were listed for the pattern of `values`.
    unsafe { program::<S>().launch(device, "census", grid, &arguments) }?;
    census.get(0)
}

pub fn scale_by_diagonal<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    ScaledRows { rows, diagonal, values }: ScaledRows<'_, S>,
    x: &Buffer<S>,
    y: &mut Buffer<S>,
) -> Result<()> {
    let (count, len) = (rows.len(), x.len());
    let arguments: [&dyn KernelArg; _] =
        [&pattern.view(), diagonal, values, rows, &count, x, y.of_len(len), &len];
    // SAFETY: the rows are valid and have a diagonal entry, and the kernel stays below `len`.
    unsafe { program::<S>().launch(device, "scale_by_diagonal", Grid::covering(count), &arguments) }
}
