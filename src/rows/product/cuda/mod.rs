mod unite;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub use unite::unite;

use super::{Factors, Refill, Stretch};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::pattern::PatternView;
use crate::scalar::Scalar;

/// As in `terms.cuh`.
const THREADS: usize = 64;
/// Fewer lanes to a row would read its terms in pieces that are too small.
const FEWEST_LANES: usize = 4;
/// The dynamic shared memory of a warp, which any GPU has for a block of them.
const MOST_BYTES_OF_WARP: usize = 16 << 10;

/// The most lanes and dynamic shared memory of a row of blocks, as `largest_team` in `multiply.cu`.
const WIDE_TEAM: [usize; 2] = [256, 40 << 10];
/// As in `multiply.cu`.
const SHORTEST_SEARCH: usize = 16;

/// `Terms` in `terms.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TermsView {
    middles: PatternView,
    right: PatternView,
}

/// `Left` in `multiply.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LeftView {
    offsets: u64,
    slots: u64,
    own: u64,
    own_count: usize,
    received: u64,
    is_conjugate: u64,
}

/// `Order` in `multiply.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OrderView {
    numbers: u64,
    orders: PatternView,
    shifts: u64,
}

/// `Stretch` in `multiply.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StretchView {
    first: usize,
    end: usize,
    rows: u64,
    starts: u64,
    first_block: usize,
}

/// `Right` in `multiply.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RightView {
    own: u64,
    own_blocks: usize,
    received: u64,
    window: StretchView,
    places: u64,
    first_listed: usize,
}

const _: () = assert!(size_of::<TermsView>() == 48 && size_of::<LeftView>() == 48);
const _: () = assert!(size_of::<StretchView>() == 40 && size_of::<RightView>() == 80);
const _: () = assert!(size_of::<OrderView>() == 40);

fn address<T>(buffer: Option<&Buffer<T>>) -> u64 {
    buffer.map_or(0, |buffer| buffer.address(0))
}

impl Factors {
    /// For some rows of the product, which then count from zero.
    fn view(&self, rows: Range<usize>) -> TermsView {
        TermsView { middles: self.terms.view_of(rows), right: self.right.view() }
    }
}

impl Stretch<'_> {
    fn view(&self) -> StretchView {
        let (first, end) = (self.positions.start, self.positions.end);
        let (rows, starts) = (address(self.rows), self.starts.address(0));
        StretchView { first, end, rows, starts, first_block: self.blocks.start }
    }
}

fn program<S: Scalar>(factors: &Factors) -> Program<'static> {
    let ([m, k, n], has_order) = (factors.shape, usize::from(factors.order.is_some()));
    let program = kernel_file!("rows/product/multiply.cu").scalar::<S>();
    let program = program.define("HAS_ORDER", has_order);
    program.define("BLOCK_HEIGHT", m).define("BLOCK_DEPTH", k).define("BLOCK_WIDTH", n)
}

pub fn multiply<S: Scalar>(
    device: &Device,
    factors: &Factors,
    pattern: &Pattern,
    refill: &Refill<'_, S>,
    values: &mut Buffer<S>,
) -> Result<()> {
    let left = LeftView {
        offsets: factors.left_offsets().address(0),
        slots: address(factors.transposed.as_ref().map(|left| &left.slots)),
        own: refill.left.own.address(0),
        own_count: refill.left.own.len(),
        received: refill.left.received.address(0),
        is_conjugate: refill.conjugates_left.into(),
    };
    let order = factors.order.as_ref().map_or(OrderView::zeroed(), |order| OrderView {
        numbers: order.numbers.address(0),
        orders: order.of_entries.border.orders.view(),
        shifts: address(order.of_entries.shifts()),
    });
    let window = refill.window.as_ref();
    let right = RightView {
        own: refill.right.own.address(0),
        own_blocks: refill.own_blocks(factors, values),
        received: refill.right.received.address(0),
        window: window.map_or(StretchView::zeroed(), |window| StretchView {
            end: window.end,
            ..window.stretch.view()
        }),
        places: address(window.map(|window| &window.places.listed)),
        first_listed: window.map_or(0, |window| window.places.first_listed),
    };

    // Shared memory has room for rows that are somewhat longer than the mean.
    let [m, k, n] = factors.shape;
    let block_bytes = m * n * size_of::<S>();
    let [most_lanes, most_bytes] = if k > 1 { WIDE_TEAM } else { [WARP, MOST_BYTES_OF_WARP] };
    // A row's columns are padded for bisection, to at most twice their number.
    let most =
        (most_bytes - size_of::<LocalOrdinal>()) / (block_bytes + 2 * size_of::<LocalOrdinal>());
    let capacity = (pattern.mean_length() * 3 / 2 + 8).min(most);
    // The odd stride puts the teams' columns in different banks.
    let stride = capacity.next_power_of_two().max(SHORTEST_SEARCH) + 1;
    let team_bytes = capacity * block_bytes + stride * size_of::<LocalOrdinal>();
    let wanted =
        (factors.right.mean_length() * n).max((WARP * team_bytes).div_ceil(MOST_BYTES_OF_WARP));
    let lanes = wanted.next_power_of_two().clamp(FEWEST_LANES, most_lanes);
    let threads = lanes.max(THREADS);
    let grid = Grid::new((refill.rows.positions.len() * lanes).div_ceil(threads), threads)
        .with_shared_bytes(threads / lanes * team_bytes);
    let rows = 0..factors.terms.rows();
    let arguments: [&dyn KernelArg; _] = [
        &factors.view(rows.clone()),
        &order,
        &left,
        &right,
        &pattern.view_of(rows),
        &refill.rows.view(),
        values,
        &lanes.ilog2(),
        &(capacity as u32),
        &(stride as u32),
    ];
    // SAFETY: the factors are valid, the pattern has an entry for each of their terms, and
    // `own_blocks` has checked the values.
    unsafe { program::<S>(factors).launch(device, "multiply_rows", grid, &arguments) }
}

pub fn pick<S: Scalar>(
    device: &Device,
    values: &Buffer<S>,
    origins: &Buffer<Offset>,
    starts: &Buffer<Offset>,
    picked: &mut Buffer<S>,
) -> Result<()> {
    let (program, count) = (kernel_file!("rows/product/pick.cu").scalar::<S>(), picked.len());
    let arguments: [&dyn KernelArg; _] =
        [values, origins, starts.of_len(origins.len() + 1), &origins.len(), picked, &count];
    // SAFETY: the runs are valid, and fill `picked`.
    unsafe { program.launch(device, "pick", Grid::covering(count), &arguments) }
}
