use bytemuck::{Pod, Zeroable};

use crate::assembly::gpu_shape::for_cells;
use crate::assembly::setup::incidence::{CellSetView, Incidence};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;

/// As in `union_short.cu` and `union_medium.cu`.
const LANES_PER_SHORT_ROW: usize = 8;
const MEDIUM_ROWS_PER_BLOCK: usize = 4;
const LANES_PER_COPIED_ROW: usize = 4;

/// The contributions that a short row may have. The first that the mean row has room in is taken.
/// If there is none, all rows are taken as medium ones.
const SHORT_ROWS: [usize; 2] = [64, 128];

/// One in this many blocks of rows is sampled to size the heap. It is prime, so that it does not
/// keep step with a regular mesh.
const SAMPLE_STRIDE: usize = 61;

/// Blocks that share the long rows, if the budget allows.
const SORTING_BLOCKS: usize = 512;

/// `Tally` in `heap.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    heap_size: usize,
    medium_rows: usize,
    long_rows: usize,
    most_contributions: usize,
}
const _: () = assert!(size_of::<Tally>() == 32);

/// `Sets` in `cells.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SetsView {
    all: u64,
    count: usize,
    rows: usize,
}
const _: () = assert!(size_of::<SetsView>() == 24);

/// `Heap` in `heap.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct HeapView {
    columns: u64,
    capacity: usize,
    lengths: u64,
    places: u64,
    medium_rows: u64,
    long_rows: u64,
    tally: u64,
}
const _: () = assert!(size_of::<HeapView>() == 56);

/// The arrays that do not depend on the size of the heap.
struct Union<'a> {
    device: &'a Device,
    short: Option<Program<'static>>,
    medium: Program<'static>,
    first: CellSetView,
    sets: Buffer<CellSetView>,
    /// The lengths at first.
    offsets: Buffer<Offset>,
    places: Buffer<Offset>,
    medium_rows: Buffer<LocalOrdinal>,
    long_rows: Buffer<LocalOrdinal>,
}

fn short_program(first: &Incidence, most: usize) -> Program<'static> {
    for_cells(kernel_file!("assembly/setup/union_short.cu"), first.shape.uniform_size(), 1)
        .define("PLAN_SHORT_ROW", most)
}

fn medium_program(first: &Incidence) -> Program<'static> {
    for_cells(kernel_file!("assembly/setup/union_medium.cu"), first.shape.uniform_size(), 1)
}

/// All that a union may launch, whatever its mesh, if this is its first set.
pub fn programs(first: &Incidence) -> Vec<Program<'static>> {
    SHORT_ROWS
        .map(|most| short_program(first, most))
        .into_iter()
        .chain([medium_program(first)])
        .collect()
}

pub fn unite(device: &Device, sets: &[Incidence], width: usize) -> Result<Pattern> {
    let rows = sets[0].by_row.len();
    let contributions: usize =
        sets.iter().map(|set| set.by_row.members.len() * set.mean_width()).sum();
    let short_row = SHORT_ROWS.into_iter().find(|most| contributions <= most * rows);
    let union = Union {
        device,
        short: short_row.map(|most| short_program(&sets[0], most)),
        medium: medium_program(&sets[0]),
        first: sets[0].view(),
        sets: Buffer::from_vec(sets.iter().map(Incidence::view).collect(), device)?,
        offsets: Buffer::zeros(rows + 1, device)?,
        places: Buffer::for_overwrite(rows, device)?,
        medium_rows: Buffer::for_overwrite(rows, device)?,
        long_rows: Buffer::for_overwrite(rows, device)?,
    };

    let estimate = union.fill_heap(SAMPLE_STRIDE, 0)?.1.heap_size * SAMPLE_STRIDE;
    let (mut heap, mut tally) = union.fill_heap(1, contributions.min(estimate + estimate / 8))?;
    // Whether a nearly full table overflows depends on the order of the lanes, so sizes may vary.
    while tally.heap_size > heap.len() {
        drop(heap);
        (heap, tally) = union.fill_heap(1, tally.heap_size + tally.heap_size / 64)?;
    }
    union.finish(&heap, tally, width)
}

impl Union<'_> {
    fn rows(&self) -> usize {
        self.places.len()
    }

    fn sets(&self) -> SetsView {
        SetsView { all: self.sets.address(0), count: self.sets.len(), rows: self.rows() }
    }

    fn heap(&self, columns: &Buffer<LocalOrdinal>, tally: u64) -> HeapView {
        HeapView {
            columns: columns.address(0),
            capacity: columns.len(),
            lengths: self.offsets.address(0),
            places: self.places.address(0),
            medium_rows: self.medium_rows.address(0),
            long_rows: self.long_rows.address(0),
            tally,
        }
    }

    /// Unites the short and medium rows of every `stride`th block, and stores as many as fit.
    fn fill_heap(&self, stride: usize, capacity: usize) -> Result<(Buffer<LocalOrdinal>, Tally)> {
        let Self { device, medium, first, .. } = self;
        let (heap, tally) =
            (Buffer::for_overwrite(capacity, device)?, Buffer::<Tally>::zeros(1, device)?);
        let (sets, view) = (self.sets(), self.heap(&heap, tally.address(0)));
        let (mut listed, mut count, mut stride) = (0u64, self.rows(), stride);
        if let Some(short) = &self.short {
            let grid = Grid::covering((count * LANES_PER_SHORT_ROW).div_ceil(stride));
            // SAFETY: the sets are valid, the arrays have an item for each row, and the kernel keeps
            // to the heap's capacity.
            unsafe { short.launch(device, "unite_short", grid, &[first, &sets, &view, &stride]) }?;
            let so_far = tally.get(0)?;
            if so_far.medium_rows == 0 {
                return Ok((heap, so_far));
            }
            (listed, count, stride) = (view.medium_rows, so_far.medium_rows, 1);
        }
        let grid =
            Grid::new(count.div_ceil(MEDIUM_ROWS_PER_BLOCK * stride), MEDIUM_ROWS_PER_BLOCK * WARP);
        // SAFETY: as above.
        unsafe {
            medium.launch(
                device,
                "unite_medium",
                grid,
                &[first, &sets, &view, &stride, &listed, &count],
            )
        }?;
        Ok((heap, tally.get(0)?))
    }

    fn finish(
        mut self,
        heap: &Buffer<LocalOrdinal>,
        tally: Tally,
        width: usize,
    ) -> Result<Pattern> {
        let (device, rows, sets, view) =
            (self.device, self.rows(), self.sets(), self.heap(heap, 0));
        let longest = tally.most_contributions;
        let affordable = device.scratch_budget() / size_of::<LocalOrdinal>() / longest.max(1);
        let blocks = affordable.clamp(1, SORTING_BLOCKS).min(tally.long_rows);
        let scratch = Buffer::<LocalOrdinal>::for_overwrite(blocks * longest, device)?;
        let long_program = for_cells(kernel_file!("assembly/setup/union_long.cu"), None, 1);
        let unite_long = |columns: u64| {
            let arguments: [&dyn KernelArg; _] = [
                &sets,
                &view.long_rows,
                &tally.long_rows,
                &scratch,
                &longest,
                &view.lengths,
                &columns,
            ];
            // SAFETY: each block has scratch for the longest row, and writing finds what counting found.
            unsafe { long_program.launch(device, "unite_long", Grid::blocks(blocks), &arguments) }
        };
        unite_long(0)?;
        counts_to_starts(device, &mut self.offsets)?;
        let columns = Buffer::for_overwrite(self.offsets.get(rows)? as usize, device)?;
        unite_long(columns.address(0))?;

        let pattern = Pattern { offsets: self.offsets, columns, width };
        let grid = Grid::covering(rows * LANES_PER_COPIED_ROW);
        // SAFETY: every row that is not long is in the heap, with the length that the offsets give it.
        unsafe {
            self.medium.launch(
                device,
                "copy_from_heap",
                grid,
                &[&view, &pattern.view(), &pattern.columns],
            )
        }?;
        Ok(pattern)
    }
}
