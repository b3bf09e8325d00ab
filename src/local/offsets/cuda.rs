use crate::device::cuda::{Grid, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::Index;

fn program<O: Index>() -> Program<'static> {
    kernel_file!("local/offsets.cu").define("OFFSET", O::CUDA_TYPE)
}

pub fn find_descent<O: Index>(device: &Device, offsets: &Buffer<O>) -> Result<Option<usize>> {
    let (rows, first) = (offsets.len() - 1, Buffer::<usize>::zeros(1, device)?);
    let grid = Grid::covering(rows);
    // SAFETY: there is one more offset than there are rows.
    unsafe { program::<O>().launch(device, "find_descent", grid, &[offsets, &rows, &first]) }?;
    let complement = first.get(0)?;
    Ok((complement != 0).then_some(!complement))
}

pub fn mark_starts<I: Index, O: Index>(
    device: &Device,
    offsets: &Buffer<O>,
    row_of: &mut Buffer<I>,
) -> Result<()> {
    let (program, rows) = (program::<O>().define("INDEX", I::CUDA_TYPE), offsets.len() - 1);
    // SAFETY: the offsets are valid for `row_of`.
    unsafe {
        program.launch(device, "mark_starts", Grid::covering(rows), &[offsets, &rows, row_of])
    }
}
