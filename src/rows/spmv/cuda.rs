use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{Operand, Product, Rows, Strided};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::scalar::Scalar;

/// What each thread of an average row adds up, at most: from shared memory, and from global.
const PRODUCTS_PER_LANE: usize = 48;
const MODULI_PER_LANE: usize = 4;

/// With room to step past the end.
const MOST_COUNTED_IN_INT: usize = 1 << 30;

/// The program, and the threads that own a row.
fn program<S: Scalar>(matrix: Operand<'_, S>, per_lane: usize) -> (Program<'static>, usize) {
    let mean_length = matrix.pattern.entries().div_ceil(matrix.pattern.rows().max(1));
    let lanes = mean_length.div_ceil(per_lane).next_power_of_two().clamp(2, WARP);
    let most_in_warp = matrix.pattern.entries().min(matrix.pattern.width.saturating_mul(WARP));
    let count = if most_in_warp <= MOST_COUNTED_IN_INT { "int" } else { "long long" };
    let program =
        kernel_file!("rows/spmv.cu").scalar::<S>().define("LANES", lanes).define("COUNT", count);
    (program.define("TRANSPOSED", matrix.entries.is_some()), lanes)
}

/// `Matrix` in `spmv.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MatrixArgument {
    offsets: u64,
    columns: u64,
    values: u64,
    /// Null unless the pattern is transposed.
    entries: u64,
    is_conjugate: u64,
}

/// `Columns` in `spmv.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ColumnsArgument {
    first: usize,
    count: usize,
}

/// `Strided` in `spmv.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StridedArgument {
    values: u64,
    stride: usize,
}

const _: () = assert!(size_of::<MatrixArgument>() == 40);
const _: () = assert!(size_of::<ColumnsArgument>() == 16);
const _: () = assert!(size_of::<StridedArgument>() == 16);

fn view<S>(matrix: Operand<'_, S>) -> MatrixArgument {
    MatrixArgument {
        offsets: matrix.pattern.offsets.address(0),
        columns: matrix.pattern.columns.address(0),
        values: matrix.values.address(0),
        entries: matrix.entries.map_or(0, |entries| entries.address(0)),
        is_conjugate: matrix.conjugate.into(),
    }
}

pub fn multiply<S: Scalar>(
    device: &Device,
    product: &Product<'_, S>,
    x: Strided<&Buffer<S>>,
    y: Strided<&mut Buffer<S>>,
) -> Result<()> {
    product.check(&x, &y);
    let (program, lanes) = program(product.matrix, PRODUCTS_PER_LANE);
    let (entry, lanes, which, count) = match &product.rows {
        Rows::Range(rows) => ("multiply_range", lanes, rows.start as u64, rows.len()),
        Rows::Listed(rows) => ("multiply_listed", WARP, rows.address(0), rows.len()),
    };
    let strided = |buffer: &Buffer<S>, start: usize, stride: usize| StridedArgument {
        values: buffer.address(start.min(buffer.len())),
        stride,
    };
    let (x, y) = (strided(x.buffer, x.start, x.stride), strided(y.buffer, y.start, y.stride));
    let matrix = view(product.matrix);
    let columns = ColumnsArgument { first: product.columns.start, count: product.columns.len() };
    let arguments: [&dyn KernelArg; _] =
        [&matrix, &which, &count, &columns, &product.alpha, &x, &product.beta, &y];
    // SAFETY: the pattern is valid, and `x` and `y` cover the chosen columns and rows by `check`.
    unsafe { program.launch(device, entry, Grid::covering(count * lanes), &arguments) }
}

pub fn sum_moduli<S: Scalar>(
    device: &Device,
    matrix: Operand<'_, S>,
    rows: Range<usize>,
    sums: &mut Buffer<f64>,
) -> Result<()> {
    assert!(rows.end <= matrix.pattern.rows() && rows.len() <= sums.len());
    let (program, lanes) = program(matrix, MODULI_PER_LANE);
    let grid = Grid::covering(rows.len() * lanes);
    // SAFETY: the pattern is valid, and there is a sum for each row.
    unsafe {
        program.launch(device, "sum_moduli", grid, &[&view(matrix), &rows.start, &rows.len(), sums])
    }
}

pub fn row_sizes<S: Scalar>(
    device: &Device,
    matrix: Operand<'_, S>,
    sizes: &mut Buffer<f64>,
) -> Result<()> {
    let (rows, (program, lanes)) = (matrix.pattern.rows(), program(matrix, MODULI_PER_LANE));
    assert_eq!(rows, sizes.len());
    // SAFETY: the pattern is valid, and there is a size for each row.
    unsafe {
        program.launch(
            device,
            "row_sizes",
            Grid::covering(rows * lanes),
            &[&view(matrix), &rows, sizes],
        )
    }
}

pub fn rounding_errors<S: Scalar>(
    device: &Device,
    matrix: Operand<'_, S>,
    [owned, ghosts]: [&Buffer<S>; 2],
    errors: &mut Buffer<f64>,
) -> Result<()> {
    let (rows, first_ghost) = (matrix.pattern.rows(), owned.len());
    assert!(rows == errors.len() && matrix.pattern.width <= first_ghost + ghosts.len());
    let (program, lanes) = program(matrix, MODULI_PER_LANE);
    let arguments: [&dyn KernelArg; _] =
        [&view(matrix), &rows, owned, &first_ghost, ghosts, errors];
    // SAFETY: the pattern is valid, `x` covers its columns, and there is an error for each row.
    unsafe { program.launch(device, "rounding_errors", Grid::covering(rows * lanes), &arguments) }
}
