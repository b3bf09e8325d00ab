use bytemuck::{Pod, Zeroable};

use super::{Factors, Refill, Shape, Stretch};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::counts_to_starts;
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

/// A lane looks at about this many columns while a row is united, a few of them from each term.
const COLUMNS_OF_LANE: usize = 16;
const COLUMNS_OF_TERM: usize = 8;
/// Rows with fewer terms are given the lanes of this many, so that their tables hold a few right rows.
const FEWEST_TERMS: usize = 8;
/// The slots of a row's hash table: at first for each of its lanes, and then for rows that overflow.
const SLOTS_OF_LANE: usize = 8;
const SLOTS_OF_LONG_ROW: usize = 2048;
/// Blocks that share the rows that overflow both, if the budget allows.
const MARKING_BLOCKS: usize = 512;

/// A team sums no more rows of a block than this, as in `multiply.cu`.
const TALLEST_PART: usize = 3;

/// `Terms` in `terms.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TermsView {
    places: PatternView,
    middles: u64,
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
    is_transposed: u32,
    is_conjugate: u32,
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
}

const _: () = assert!(size_of::<TermsView>() == 56 && size_of::<LeftView>() == 48);
const _: () = assert!(size_of::<StretchView>() == 40 && size_of::<RightView>() == 64);

fn address<T>(buffer: Option<&Buffer<T>>) -> u64 {
    buffer.map_or(0, |buffer| buffer.address(0))
}

impl Factors {
    fn view(&self) -> TermsView {
        let middles = address(self.middles.as_ref());
        TermsView { places: self.terms().view(), middles, right: self.right.view() }
    }
}

impl Stretch<'_> {
    fn view(&self) -> StretchView {
        let (first, end) = (self.positions.start, self.positions.end);
        let (rows, starts) = (address(self.rows), self.starts.address(0));
        StretchView { first, end, rows, starts, first_block: self.blocks.start }
    }
}

fn team_of(items: usize) -> usize {
    items.next_power_of_two().clamp(FEWEST_LANES, WARP)
}

/// Rows that are united in hash tables of one size.
struct Tier {
    lanes: usize,
    slots: usize,
    /// Unless it has all rows.
    rows: Option<Buffer<LocalOrdinal>>,
    count: usize,
}

/// Every row is united twice: to count its columns, and to store them.
pub fn unite(device: &Device, factors: &Factors) -> Result<Pattern> {
    let (program, view) = (kernel_file!("rows/product/unite.cu"), factors.view());
    let (terms, right) = (factors.terms(), &factors.right);
    let lanes =
        team_of(right.mean_length() * terms.mean_length().max(FEWEST_TERMS) / COLUMNS_OF_LANE);
    let sharing = (right.mean_length() / COLUMNS_OF_TERM).next_power_of_two();
    let mut offsets = Buffer::<Offset>::zeros(terms.rows() + 1, device)?;
    let lengths = offsets.address(0);
    let hash = |tier: &Tier, columns: u64, overflow: [u64; 2]| {
        let bits = [tier.lanes, sharing.min(tier.lanes), tier.slots].map(usize::ilog2);
        let arguments: [&dyn KernelArg; _] = [
            &view,
            &address(tier.rows.as_ref()),
            &tier.count,
            &bits,
            &lengths,
            &columns,
            &overflow,
        ];
        let grid = Grid::new((tier.count * tier.lanes).div_ceil(THREADS), THREADS)
            .with_shared_bytes(THREADS / tier.lanes * tier.slots * size_of::<LocalOrdinal>());
        // SAFETY: the factors are valid, any row may overflow, and storing finds what counting found.
        unsafe { program.launch(device, "unite_hashed", grid, &arguments) }
    };

    let (mut tiers, mut rows, mut count) = (Vec::new(), None, terms.rows());
    for (lanes, slots) in [(lanes, lanes * SLOTS_OF_LANE), (WARP, SLOTS_OF_LONG_ROW)] {
        if count > 0 {
            let (listed, tally) =
                (Buffer::for_overwrite(count, device)?, Buffer::zeros(1, device)?);
            let tier = Tier { lanes, slots, rows: rows.take(), count };
            hash(&tier, 0, [listed.address(0), tally.address(0)])?;
            let overflowed: Offset = tally.get(0)?;
            (rows, count) = ((overflowed > 0).then_some(listed), overflowed as usize);
            tiers.push(tier);
        }
    }
    let words = right.width.div_ceil(u32::BITS as usize);
    let affordable = device.scratch_budget() / size_of::<u32>() / words.max(1);
    let blocks = affordable.clamp(1, MARKING_BLOCKS).min(count);
    let marks = Buffer::<u32>::for_overwrite(blocks * words, device)?;
    let mark = |columns: u64| {
        let arguments: [&dyn KernelArg; _] =
            [&view, &address(rows.as_ref()), &count, &marks, &words, &lengths, &columns];
        // SAFETY: as above, and each block has a bit for every column.
        unsafe { program.launch(device, "unite_marked", Grid::blocks(blocks), &arguments) }
    };
    mark(0)?;

    counts_to_starts(device, &mut offsets)?;
    let columns = Buffer::for_overwrite(offsets.get(terms.rows())? as usize, device)?;
    if !columns.is_empty() {
        tiers.iter().try_for_each(|tier| hash(tier, columns.address(0), [0; 2]))?;
        mark(columns.address(0))?;
    }
    Ok(Pattern { offsets, columns, width: right.width })
}

fn program<S: Scalar>([m, k, n]: Shape) -> Program<'static> {
    let program = kernel_file!("rows/product/multiply.cu").scalar::<S>();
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
        offsets: factors.left.offsets.address(0),
        slots: address(factors.listed.as_ref().map(|listed| &listed.slots)),
        own: refill.left.own.address(0),
        own_count: refill.left.own.len(),
        received: refill.left.received.address(0),
        is_transposed: factors.is_transposed.into(),
        is_conjugate: refill.conjugates_left.into(),
    };
    let right = RightView {
        own: refill.right.own.address(0),
        own_blocks: refill.own_blocks(factors, values),
        received: refill.right.received.address(0),
        window: refill.window.as_ref().map_or(StretchView::zeroed(), Stretch::view),
    };

    // Shared memory has room for rows that are somewhat longer than the mean.
    let [m, _, n] = factors.shape;
    let block_bytes = m.min(TALLEST_PART) * n * size_of::<S>() + size_of::<LocalOrdinal>();
    let capacity = (pattern.mean_length() * 3 / 2 + 8).min(MOST_BYTES_OF_WARP / block_bytes);
    let lanes = team_of(
        (factors.right.mean_length() * n)
            .max((WARP * capacity * block_bytes).div_ceil(MOST_BYTES_OF_WARP)),
    );
    let teams = refill.rows.positions.len() * m.div_ceil(TALLEST_PART);
    let grid = Grid::new((teams * lanes).div_ceil(THREADS), THREADS)
        .with_shared_bytes(THREADS / lanes * capacity * block_bytes);
    let arguments: [&dyn KernelArg; _] = [
        &factors.view(),
        &left,
        &right,
        &pattern.view(),
        &refill.rows.view(),
        values,
        &lanes.ilog2(),
        &(capacity as u32),
    ];
    // SAFETY: the factors are valid, the pattern has an entry for each of their terms, and
    // `own_blocks` has checked the values.
    unsafe { program::<S>(factors.shape).launch(device, "multiply_rows", grid, &arguments) }
}

pub fn pick<S: Scalar>(
    device: &Device,
    values: &Buffer<S>,
    entries: &Buffer<Offset>,
    picked: &mut Buffer<S>,
) -> Result<()> {
    let (program, count) = (kernel_file!("rows/product/pick.cu").scalar::<S>(), entries.len());
    let arguments: [&dyn KernelArg; _] = [values, entries, &count, picked.of_len(count)];
    // SAFETY: the entries are valid, and there is room for each.
    unsafe { program.launch(device, "pick", Grid::covering(count), &arguments) }
}
