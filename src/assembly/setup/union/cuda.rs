use bytemuck::{Pod, Zeroable};

use crate::assembly::setup::incidence::Incidence;
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;

/// As in `union.cu` and `Grid::covering`.
const LANES_PER_COPIED_ROW: usize = 4;
const BLOCK_SIZE: usize = 256;

/// One in this many blocks of rows is sampled to size the heap. It is prime, so that it does not
/// keep step with a regular mesh.
const SAMPLE_STRIDE: usize = 61;

/// Blocks that share the long rows, if the budget allows.
const SORTING_BLOCKS: usize = 512;

/// `Tally` in `union.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    parked: usize,
    medium_rows: usize,
    long_rows: usize,
    longest: usize,
}

/// The arrays of `union.cu` that do not depend on the size of the heap.
struct Union<'a> {
    device: &'a Device,
    program: Program<'static>,
    long_program: Program<'static>,
    lanes: usize,
    first: [u64; 9],
    sets: Buffer<[u64; 9]>,
    /// The lengths at first.
    offsets: Buffer<Offset>,
    places: Buffer<Offset>,
    listed: Buffer<LocalOrdinal>,
}

pub fn unite(device: &Device, sets: &[Incidence], width: usize) -> Result<Pattern> {
    let rows = sets[0].by_row.len();
    let contributions: usize = sets.iter().map(|set| set.shape.shape.value_count()).sum();
    let short_row = (contributions / rows.max(1)).next_power_of_two().clamp(64, 512);
    let lanes = (short_row / 16).clamp(8, WARP);
    let program = sets[0].shape.specialize(kernel_file!("assembly/setup/union.cu"), 1);
    let union = Union {
        device,
        program: program.define("LANES", lanes).define("KEYS", short_row / lanes),
        long_program: sets[0].shape.specialize(kernel_file!("assembly/setup/union_long.cu"), 1),
        lanes,
        first: sets[0].view(),
        sets: Buffer::from_vec(sets.iter().map(Incidence::view).collect(), device)?,
        offsets: Buffer::zeros(rows + 1, device)?,
        places: Buffer::for_overwrite(rows, device)?,
        listed: Buffer::for_overwrite(rows, device)?,
    };

    let estimate = union.park(SAMPLE_STRIDE, 0)?.1.parked * SAMPLE_STRIDE;
    let (mut heap, mut tally) = union.park(1, contributions.min(estimate + estimate / 8))?;
    if tally.parked > heap.len() {
        drop(heap);
        (heap, tally) = union.park(1, tally.parked)?;
    }
    union.finish(&heap, tally, width)
}

impl Union<'_> {
    fn rows(&self) -> usize {
        self.places.len()
    }

    /// `Sets` in `cells.cuh`.
    fn sets(&self) -> [u64; 3] {
        [self.sets.address(0), self.sets.len() as u64, self.rows() as u64]
    }

    /// `Heap` in `union.cu`.
    fn heap(&self, heap: &Buffer<LocalOrdinal>, tally: u64) -> [u64; 6] {
        let (lengths, places) = (self.offsets.address(0), self.places.address(0));
        [heap.address(0), heap.len() as u64, lengths, places, self.listed.address(0), tally]
    }

    /// Unites the short and medium rows of every `stride`th block, and parks as many as fit.
    fn park(&self, stride: usize, capacity: usize) -> Result<(Buffer<LocalOrdinal>, Tally)> {
        let Self { device, program, first, .. } = self;
        let (heap, tally) =
            (Buffer::for_overwrite(capacity, device)?, Buffer::<Tally>::zeros(1, device)?);
        let (sets, view) = (self.sets(), self.heap(&heap, tally.address(0)));
        let grid = Grid::new((self.rows() * self.lanes).div_ceil(BLOCK_SIZE * stride), BLOCK_SIZE);
        // SAFETY: the sets are valid, the arrays have an item for each row, and the kernels keep
        // to the heap's capacity.
        unsafe {
            program.launch(device, "park_short", grid, &[first, &sets, &view, &stride])?;
            let medium = tally.get(0)?.medium_rows;
            program.launch(
                device,
                "park_medium",
                Grid::covering(medium * WARP),
                &[first, &sets, &view, &medium],
            )?;
        }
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
        let affordable = device.scratch_budget() / size_of::<LocalOrdinal>() / tally.longest.max(1);
        let blocks = affordable.clamp(1, SORTING_BLOCKS).min(tally.long_rows);
        let scratch = Buffer::<LocalOrdinal>::for_overwrite(blocks * tally.longest, device)?;
        let (long_rows, offsets) =
            (self.listed.address(rows - tally.long_rows), self.offsets.address(0));
        let unite_long = |columns: u64| {
            let arguments: [&dyn KernelArg; _] =
                [&sets, &long_rows, &tally.long_rows, &scratch, &tally.longest, &offsets, &columns];
            // SAFETY: each block has scratch for the longest row, and writing finds what counting found.
            unsafe {
                self.long_program.launch(
                    device,
                    "unite_long",
                    Grid::new(blocks, BLOCK_SIZE),
                    &arguments,
                )
            }
        };
        unite_long(0)?;
        counts_to_starts(device, &mut self.offsets)?;
        let columns = Buffer::for_overwrite(self.offsets.get(rows)? as usize, device)?;
        unite_long(columns.address(0))?;

        let (pattern, grid) = (
            Pattern { offsets: self.offsets, columns, width },
            Grid::covering(rows * LANES_PER_COPIED_ROW),
        );
        // SAFETY: every row that is not long is parked, with the length that the offsets give it.
        unsafe {
            self.program.launch(
                device,
                "copy_parked",
                grid,
                &[&view, &pattern.view(), &pattern.columns],
            )
        }?;
        Ok(pattern)
    }
}
