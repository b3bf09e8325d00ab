use bytemuck::{Pod, Zeroable};

use super::{Input, Moduli, Product, Rows};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::rows::order::Interior;
use crate::scalar::Scalar;

/// Up to these mean lengths one lane adds up a row, or two. Past them, four do.
const LONGEST_FOR_ONE_LANE: usize = 6;
const LONGEST_FOR_TWO_LANES: usize = 48;
/// A warp takes long rows up to about this many entries: from one step of its loop to eight.
const ENTRIES_OF_WARP: [usize; 2] = [256, 2048];
/// This many warps fill a GPU. With a small matrix, each takes fewer rows.
const WARPS_TO_FILL: usize = 8192;
/// As `columns_of_group` and `teams_of_warp` in `spmm.cu`.
const COLUMNS_OF_GROUP: usize = 4;
const TEAMS_OF_WARP: usize = 8;
/// As `lanes_for_moduli` in `spmv.cu`.
const LANES_FOR_MODULI: usize = 8;

/// `Matrix` in `operands.cuh`.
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
    stored_offsets: u64,
    order_numbers: u64,
    order_offsets: u64,
}

/// `Input` in `operands.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct InputArgument {
    owned: u64,
    ghosts: u64,
    first_ghost: usize,
    width: usize,
}

/// `Output` in `operands.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OutputArgument {
    values: u64,
    strides: [usize; 2],
}

const _: () = assert!(size_of::<MatrixArgument>() == 88);
const _: () = assert!(size_of::<InputArgument>() == 32 && size_of::<OutputArgument>() == 24);

impl MatrixArgument {
    fn new<S>(rows: Rows<'_>, values: &Buffer<S>) -> Self {
        let (pattern, (starts, _)) = (rows.pattern(), rows.starts());
        let plain = Self {
            offsets: starts.address(0),
            columns: pattern.columns.address(0),
            rows: starts.len() - 1,
            values: values.address(0),
            longest: usize::MAX,
            ..Self::zeroed()
        };
        match rows {
            Rows::Stored(_, interior) => {
                let order = match interior {
                    Interior::Ascending => 0,
                    Interior::Nodes(nodes) => nodes.columns.address(0),
                    Interior::Shifted(shifts) => shifts.address(0),
                };
                Self { order, longest: interior.longest_row(), ..plain }
            }
            Rows::Border(_, border) => Self {
                order: border.orders.columns.address(0),
                listed: border.rows.address(0),
                stored_offsets: pattern.offsets.address(0),
                order_numbers: border.numbers.address(0),
                order_offsets: border.orders.offsets.address(0),
                ..plain
            },
            Rows::Listed(listed) => {
                Self { order: listed.entries.address(0), listed: listed.rows.address(0), ..plain }
            }
        }
    }
}

impl InputArgument {
    fn new<S>(x: Input<'_, S>) -> Self {
        Self {
            owned: x.owned.address(0),
            ghosts: x.ghosts.map_or(0, |ghosts| ghosts.address(0)),
            first_ghost: x.first_ghost(),
            width: x.width,
        }
    }
}

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("rows/spmv.cu").scalar::<S>()
}

/// The kernel for one column, and the rows that each of its warps owns.
fn kernel_for_one(rows: Rows<'_>) -> (&'static str, usize) {
    let (starts, entries) = rows.starts();
    let length = entries.div_ceil(starts.len() - 1);
    let [short, long] = match rows {
        Rows::Stored(_, Interior::Nodes(nodes)) if nodes.size == 3 => return ("nodes_of_3", 2 * 3),
        Rows::Stored(_, Interior::Nodes(_)) => return ("nodes_of_2", 4 * 2),
        Rows::Stored(_, Interior::Ascending) if length <= LONGEST_FOR_ONE_LANE => {
            return ("ascending_tiny", WARP);
        }
        Rows::Stored(_, Interior::Ascending) => ["ascending_short", "ascending_long"],
        Rows::Stored(_, Interior::Shifted(_)) => ["shifted_short", "shifted_long"],
        Rows::Border(..) => ["border_short", "border_long"],
        Rows::Listed(_) => ["listed_short", "listed_long"],
    };
    if length <= LONGEST_FOR_TWO_LANES {
        return (short, WARP / 2);
    }
    let [fewest, most] = ENTRIES_OF_WARP;
    let entries = (entries / WARPS_TO_FILL).clamp(fewest, most);
    (long, (entries / length).clamp(1, WARP / 4))
}

/// The same for several columns.
fn kernel_for_several(rows: Rows<'_>) -> (&'static str, usize) {
    let (entry, size) = match rows {
        Rows::Stored(_, Interior::Nodes(nodes)) if nodes.size == 3 => ("nodes_of_3", 3),
        Rows::Stored(_, Interior::Nodes(_)) => ("nodes_of_2", 2),
        Rows::Stored(_, Interior::Ascending) => ("ascending_rows", 1),
        Rows::Stored(_, Interior::Shifted(_)) => ("shifted_rows", 1),
        Rows::Border(..) => ("border_rows", 1),
        Rows::Listed(_) => ("listed_rows", 1),
    };
    (entry, size * TEAMS_OF_WARP)
}

pub fn multiply<S: Scalar>(
    device: &Device,
    product: &Product<'_, S>,
    y: &mut Buffer<S>,
) -> Result<()> {
    let (strides, Product { rows, x, alpha, beta, .. }) = (product.strides(y), *product);
    let matrix = MatrixArgument {
        has_ghosts: (x.first_ghost() < rows.pattern().width).into(),
        is_conjugate: product.conjugate.into(),
        ..MatrixArgument::new(rows, product.values)
    };
    if matrix.rows == 0 {
        return Ok(());
    }
    let (program, (entry, rows_of_warp)) = match x.width {
        1 => (program::<S>(), kernel_for_one(rows)),
        _ => (kernel_file!("rows/spmm.cu").scalar::<S>(), kernel_for_several(rows)),
    };
    let warps = matrix.rows.div_ceil(rows_of_warp) * x.width.div_ceil(COLUMNS_OF_GROUP);
    let (input, output) = (InputArgument::new(x), OutputArgument { values: y.address(0), strides });
    let arguments: [&dyn KernelArg; _] =
        [&matrix, &(rows_of_warp as u32), &alpha, &input, &beta, &output];
    // SAFETY: the rows are valid, and `strides` has checked that `x` and `y` cover them.
    unsafe { program.launch(device, entry, Grid::covering(warps * WARP), &arguments) }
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
    let x = moduli.x(rows).map_or(InputArgument::zeroed(), InputArgument::new);
    let as_errors = u32::from(matches!(moduli, Moduli::RoundingErrors(_)));
    let grid = Grid::covering(matrix.rows * LANES_FOR_MODULI);
    // SAFETY: the rows are valid, `x` covers their columns, and there is a sum for each.
    unsafe { program::<S>().launch(device, "sum_moduli", grid, &[&matrix, &x, &as_errors, sums]) }
}
