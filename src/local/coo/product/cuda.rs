use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::Index;
use crate::local::coo::{Coo, Order};
use crate::local::scan::{Carries, Chunks};
use crate::scalar::Scalar;

/// As in `product.cu`.
const ENTRIES_PER_THREAD: usize = 8;

fn program<I: Index, S: Scalar>() -> Program<'static> {
    let program = kernel_file!("local/coo/product.cu");
    program.scalar::<S>().define("INDEX", I::CUDA_TYPE)
}

pub fn multiply<I: Index, S: Scalar>(
    device: &Device,
    coo: &Coo<'_, I>,
    values: &Buffer<S>,
    x: Option<&Buffer<S>>,
    y: &mut Buffer<S>,
) -> Result<()> {
    let (program, entries, x) = (program::<I, S>(), coo.view(), x.map_or(0, |x| x.address(0)));
    y.set_zero()?;
    if coo.survey.order == Order::Unsorted {
        let grid = Grid::covering(coo.len().div_ceil(ENTRIES_PER_THREAD));
        // SAFETY: the entries are valid for the values, `x` and `y`.
        return unsafe {
            program.launch(device, "multiply_unsorted", grid, &[&entries, values, &x, y])
        };
    }
    let chunks = Chunks::of(coo.len());
    let carries = Carries::<S>::new(chunks, device)?;
    let arguments: [&dyn KernelArg; _] = [&entries, values, &x, y, &chunks, &carries.view()];
    // SAFETY: as above, and the carries are those of the chunks.
    unsafe {
        program.launch(device, "multiply_sorted", Grid::blocks(chunks.count), &arguments)?;
        program.launch(device, "join_sorted", Grid::blocks(1), &[y, &chunks, &carries.view()])
    }
}

pub fn scale<I: Index, S: Scalar>(
    device: &Device,
    coo: &Coo<'_, I>,
    values: &mut Buffer<S>,
    factors: &Buffer<S>,
) -> Result<()> {
    let grid = Grid::covering(coo.len());
    // SAFETY: the entries are valid for the values and the factors.
    unsafe { program::<I, S>().launch(device, "scale", grid, &[&coo.view(), values, factors]) }
}
