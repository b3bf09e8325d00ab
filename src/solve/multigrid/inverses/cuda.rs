use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::solve::multigrid::COARSEST_ROWS;
use crate::solve::multigrid::common::negligible;
use crate::{Buffer, Device, Result, Scalar};

/// As in `inverses.cu`.
const THREADS: usize = 1024;

pub fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("solve/multigrid/inverses.cu").scalar::<S>().define("MOST_ROWS", COARSEST_ROWS)
}

pub fn invert_dense<S: Scalar>(device: &Device, matrix: &mut Buffer<S>, size: usize) -> Result<()> {
    assert!(size as u64 <= COARSEST_ROWS);
    let arguments: [&dyn KernelArg; _] =
        [matrix.of_len(size * size), &(size as u32), &negligible::<S>()];
    let grid = Grid::new(size.min(1), THREADS);
    // SAFETY: the length is checked, and a row fits the shared arrays.
    unsafe { program::<S>().launch(device, "invert_dense", grid, &arguments) }
}
