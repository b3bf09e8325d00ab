use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::{Buffer, Device, Result, Scalar};

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("solve/multigrid/transfer.cu").scalar::<S>()
}

pub fn conjugate<S: Scalar>(device: &Device, values: &mut Buffer<S>) -> Result<()> {
    let (count, grid) = (values.len(), Grid::covering(values.len()));
    // SAFETY: there are `count` values.
    unsafe { program::<S>().launch(device, "conjugate_all", grid, &[values, &count]) }
}

pub fn hold<S: Scalar>(
    device: &Device,
    diagonal: &mut Buffer<S>,
    sizes: &Buffer<f64>,
    share: f64,
    sign: f64,
) -> Result<()> {
    let rows = diagonal.len();
    let arguments: [&dyn KernelArg; _] = [diagonal, sizes.of_len(rows), &rows, &share, &sign];
    // SAFETY: both arrays have an item for each row.
    unsafe { program::<S>().launch(device, "hold", Grid::covering(rows), &arguments) }
}
