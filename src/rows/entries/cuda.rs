use super::{Constraints, Factors};
use crate::device::cuda::{Grid, KernelArg, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::ids::IdList;
use crate::primitives::indexed::{Wanted, find_all};
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// As in `entries.cu`.
const LANES_PER_SCALED_ROW: usize = 8;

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
    unsafe { kernel_file!("rows/entries.cu").scalar::<S>().launch(device, entry, grid, &arguments) }
}

/// `Constraints` in `entries.cu`.
fn view(constraints: Constraints<'_>) -> [u64; 3] {
    let diagonal = constraints.diagonal.map_or(0, |positions| positions.address(0));
    [constraints.rows.address(0), constraints.columns.address(0), diagonal]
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

pub fn count_eliminated(
    device: &Device,
    pattern: &Pattern,
    constraints: Constraints<'_>,
) -> Result<Buffer<Offset>> {
    let counts = Buffer::zeros(pattern.rows() + 1, device)?;
    // SAFETY: a mark for each row and column, and a count for each row.
    unsafe {
        launch::<f64>(device, "count_eliminated", pattern, 1, &[&view(constraints), &counts])
    }?;
    Ok(counts)
}

pub fn eliminate<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    values: &mut Buffer<S>,
    constraints: Constraints<'_>,
    taken: &mut Pattern,
    taken_values: &mut Buffer<S>,
) -> Result<()> {
    let arguments: [&dyn KernelArg; _] =
        [values, &view(constraints), &taken.offsets, &taken.columns, taken_values];
    // SAFETY: `taken` has the room that `count_eliminated` asked for.
    unsafe { launch::<S>(device, "eliminate", pattern, 1, &arguments) }
}
