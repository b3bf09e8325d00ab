use bytemuck::{Pod, Zeroable};

use super::{Input, Moduli, Product, Rows};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::rows::order::Interior;
use crate::scalar::Scalar;

/// Up to this mean length two lanes add up a row, and past it four.
const LONGEST_FOR_TWO_LANES: usize = 48;
/// A warp takes fewer rows if they would have more entries than this, so that long rows fill a GPU.
const MOST_ENTRIES_OF_WARP: usize = 2048;
/// The columns of a vector that one pass over the matrix multiplies.
const COLUMNS_AT_ONCE: usize = 16;
/// As `lanes_for_moduli` in `spmv.cu`.
const LANES_FOR_MODULI: usize = 8;

/// `Matrix` in `spmv.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MatrixArgument {
    offsets: u64,
    columns: u64,
    rows: usize,
    values: u64,
    order: u64,
    listed: u64,
    longest: usize,
    has_ghosts: u32,
    is_conjugate: u32,
}

/// `Input` in `spmv.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct InputArgument {
    owned: u64,
    ghosts: u64,
    first_ghost: usize,
    width: usize,
}

/// `Output` in `spmv.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OutputArgument {
    values: u64,
    strides: [usize; 2],
    columns: usize,
}

const _: () = assert!(size_of::<MatrixArgument>() == 64);
const _: () = assert!(size_of::<InputArgument>() == 32 && size_of::<OutputArgument>() == 32);

impl MatrixArgument {
    fn new<S>(rows: Rows<'_>, values: &Buffer<S>) -> Self {
        let pattern = rows.pattern();
        let (order, listed, longest) = match rows {
            Rows::Listed(listed) => (listed.entries.address(0), listed.rows.address(0), usize::MAX),
            Rows::Stored(_, interior) => match interior {
                Interior::Ascending => (0, 0, interior.longest_row()),
                Interior::Nodes(nodes) => (nodes.columns.address(0), 0, interior.longest_row()),
                Interior::Shifted(shifts) => (shifts.address(0), 0, interior.longest_row()),
            },
        };
        Self {
            offsets: pattern.offsets.address(0),
            columns: pattern.columns.address(0),
            rows: pattern.rows(),
            values: values.address(0),
            order,
            listed,
            longest,
            ..Self::zeroed()
        }
    }
}

impl InputArgument {
    /// The columns of `x` from `first` on.
    fn new<S>(x: Input<'_, S>, first: usize) -> Self {
        Self {
            owned: x.owned.address(first * x.first_ghost()),
            ghosts: x.ghosts.map_or(0, |ghosts| ghosts.address(first.min(ghosts.len()))),
            first_ghost: x.first_ghost(),
            width: x.width,
        }
    }
}

fn program<S: Scalar>(width: usize) -> Program<'static> {
    let most_columns = if width == 1 { 1 } else { COLUMNS_AT_ONCE };
    kernel_file!("rows/spmv.cu").scalar::<S>().define("MOST_COLUMNS", most_columns)
}

/// The kernel, and the rows that each of its warps owns.
fn kernel(rows: Rows<'_>, width: usize) -> (&'static str, usize) {
    let entries = match rows {
        Rows::Stored(_, Interior::Nodes(nodes)) if width == 1 => {
            return if nodes.size == 3 { ("nodes_of_3", 2 * 3) } else { ("nodes_of_2", 4 * 2) };
        }
        Rows::Stored(_, Interior::Shifted(_)) => ["shifted_short", "shifted_long"],
        Rows::Stored(..) => ["ascending_short", "ascending_long"],
        Rows::Listed(_) => ["listed_short", "listed_long"],
    };
    match rows.pattern().mean_length() {
        ..=LONGEST_FOR_TWO_LANES => (entries[0], WARP / 2),
        length => (entries[1], (MOST_ENTRIES_OF_WARP / length).clamp(1, WARP / 4)),
    }
}

pub fn multiply<S: Scalar>(
    device: &Device,
    product: &Product<'_, S>,
    y: &mut Buffer<S>,
) -> Result<()> {
    let (strides, Product { rows, x, alpha, beta, .. }) = (product.strides(y), *product);
    if rows.pattern().rows() == 0 {
        return Ok(());
    }
    let matrix = MatrixArgument {
        has_ghosts: (x.first_ghost() < rows.pattern().width).into(),
        is_conjugate: product.conjugate.into(),
        ..MatrixArgument::new(rows, product.values)
    };
    let (entry, rows_of_warp) = kernel(rows, x.width);
    let grid = Grid::covering(matrix.rows.div_ceil(rows_of_warp) * WARP);
    (0..x.width).step_by(COLUMNS_AT_ONCE).try_for_each(|first| {
        let columns = COLUMNS_AT_ONCE.min(x.width - first);
        let output = OutputArgument { values: y.address(first * strides[1]), strides, columns };
        let (input, rows_of_warp) = (InputArgument::new(x, first), rows_of_warp as u32);
        let arguments: [&dyn KernelArg; _] =
            [&matrix, &rows_of_warp, &alpha, &input, &beta, &output];
        // SAFETY: the rows are valid, and `strides` has checked that `x` and `y` cover them.
        unsafe { program::<S>(x.width).launch(device, entry, grid, &arguments) }
    })
}

pub fn sum_moduli<S: Scalar>(
    device: &Device,
    rows: Rows<'_>,
    values: &Buffer<S>,
    moduli: Moduli<'_, S>,
    sums: &mut Buffer<f64>,
) -> Result<()> {
    let matrix = MatrixArgument::new(rows, values);
    assert!(matrix.rows <= sums.len());
    let x = moduli.x(rows).map_or(InputArgument::zeroed(), |x| InputArgument::new(x, 0));
    let as_errors = u32::from(matches!(moduli, Moduli::RoundingErrors(_)));
    let grid = Grid::covering(matrix.rows * LANES_FOR_MODULI);
    // SAFETY: the rows are valid, `x` covers their columns, and there is a sum for each.
    unsafe { program::<S>(1).launch(device, "sum_moduli", grid, &[&matrix, &x, &as_errors, sums]) }
}
