use std::ops::Range;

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
fn view<S>(matrix: Operand<'_, S>) -> [u64; 5] {
    let Operand { pattern, values, entries, conjugate } = matrix;
    let entries = entries.map_or(0, |entries| entries.address(0));
    [
        pattern.offsets.address(0),
        pattern.columns.address(0),
        values.address(0),
        entries,
        conjugate.into(),
    ]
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
    let strided = |buffer: &Buffer<S>, start: usize, stride: usize| {
        [buffer.address(start.min(buffer.len())), stride as u64]
    };
    let (x, y) = (strided(x.buffer, x.start, x.stride), strided(y.buffer, y.start, y.stride));
    let (matrix, columns) = (view(product.matrix), [product.columns.start, product.columns.len()]);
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
