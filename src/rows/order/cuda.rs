use super::LONGEST_SHIFTED_ROW;
use crate::device::cuda::{Grid, KernelArg, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::primitives::ids::IdList;
use crate::rows::Pattern;

pub fn find_shifts(device: &Device, pattern: &Pattern, column_ids: &IdList) -> Result<Buffer<i16>> {
    let ids = Buffer::from_vec(Vec::from_iter(column_ids.iter()), device)?;
    let shifts = Buffer::zeros(pattern.entries(), device)?;
    let arguments: [&dyn KernelArg; _] =
        [&pattern.view(), ids.of_len(pattern.width), &LONGEST_SHIFTED_ROW, &shifts];
    let grid = Grid::covering(pattern.rows() * WARP);
    // SAFETY: the pattern is valid, each column has an id, and each entry a shift.
    unsafe { kernel_file!("rows/order.cu").launch(device, "find_shifts", grid, &arguments) }?;
    Ok(shifts)
}
