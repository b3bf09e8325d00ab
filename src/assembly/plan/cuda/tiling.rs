//! How the assembly kernels divide the rows among their warps, and the shared memory that takes.

use bytemuck::{Pod, Zeroable};

use super::Layout;
use crate::device::Buffer;
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// The shared memory that a block may use on every GPU, and the most warps that divide it.
const SHARED_BYTES: usize = 48 << 10;
const MOST_WARPS: usize = 4;

/// Every load in flight holds a line of the first-level cache, and those of a tour seldom share one.
/// Left to itself, the driver would give nearly all of that memory to the tiles.
const SHARED_PERCENT_ON_TOUR: i32 = 43;

/// A few outsize tiles take a slower way, so that they do not cost all others their occupancy.
const LARGEST_TILE_IN_MEANS: usize = 3;

/// Wider cells would spill out of the registers when loaded ahead, and are not staged.
const MOST_VALUES_PER_LANE: usize = 8;
const LARGEST_STAGE_BYTES: usize = 8 << 10;

/// From here on, the other half of a cell row's cache line is nearly always wanted while it is cached.
const LOCALITY_TO_SHARE_LINES: f64 = 0.75;

const MEASURING_THREADS: usize = 1 << 18;

/// The threads that own a scalar row when a function computes the cells. More of them even out the
/// irregular meshes that get a tour.
pub(super) fn computing_lanes(is_toured: bool) -> usize {
    if is_toured { 4 } else { 2 }
}

pub(super) struct Tiling {
    /// In scalars.
    pub longest_row: usize,
    /// For `gather.cu`.
    pub stored: Tiles,
    gathering: Gathering,
    /// The cell rows of a tile there.
    staged: Sizes,
    /// For `compute.cu`.
    pub computed: Tiles,
}

impl Tiling {
    pub fn new(layout: &Layout, graph: &CrsGraph, locality: f64) -> Result<Self> {
        let (device, pattern) = (graph.device(), graph.pattern());
        let gathering = Gathering::new(layout, locality);
        let (gathered_rows, computed_rows) =
            (WARP / gathering.lanes, WARP / computing_lanes(layout.is_toured()));

        let (view, found) = (layout.view(graph), Buffer::<[usize; 4]>::zeros(1, device)?);
        let arguments: [&dyn KernelArg; _] = [&view, &gathered_rows, &computed_rows, &found];
        let grid = Grid::covering(pattern.rows().min(MEASURING_THREADS));
        // SAFETY: the layout is valid for the graph, but for its slots, which are not read.
        unsafe { layout.survey().launch(device, "measure", grid, &arguments) }?;
        let [longest_row, most_gathered, most_members, most_computed] = found.get(0)?;

        let tiles = |count, largest, stage_bytes| Tiles {
            count,
            entries: Sizes::new(pattern.entries(), count, largest),
            stage_bytes,
            is_toured: layout.is_toured(),
        };
        let count = layout.by_stop.len().div_ceil(gathered_rows);
        let staged =
            gathering.staged(Sizes::new(layout.by_stop.members.len(), count, most_members));
        Ok(Self {
            longest_row,
            stored: tiles(count, most_gathered, gathering.stage_bytes(staged.room)),
            gathering,
            staged,
            computed: tiles(pattern.rows().div_ceil(computed_rows), most_computed, 0),
        })
    }

    /// `gather.cu`, compiled for these tiles.
    pub fn gather_program<S: Scalar>(&self) -> Program<'static> {
        let all_fit = self.stored.all_fit::<S>() && self.staged.largest <= self.staged.room;
        with_tiles(kernel_file!("assembly/refill/gather.cu").scalar::<S>(), all_fit)
            .define("LANES", self.gathering.lanes)
            .define("AHEAD", self.gathering.ahead::<S>())
            .define("STAGED", self.staged.room)
            .define("SHARES_LINES", self.gathering.shares_lines)
    }
}

/// Lets a program include `tile.cuh`.
pub(super) fn with_tiles(program: Program<'_>, all_fit: bool) -> Program<'_> {
    program.define("PLAN_ALL_TILES_FIT", all_fit)
}

/// The rows that one warp sums together.
#[derive(Clone, Copy)]
pub(super) struct Tiles {
    count: usize,
    entries: Sizes,
    /// The bytes of shared memory that a warp needs besides its tile.
    stage_bytes: usize,
    is_toured: bool,
}

/// Some size of the tiles: the largest, and the one to make room for.
#[derive(Clone, Copy)]
struct Sizes {
    largest: usize,
    room: usize,
}

impl Sizes {
    fn new(total: usize, tiles: usize, largest: usize) -> Self {
        Self { largest, room: largest.min(LARGEST_TILE_IN_MEANS * total.div_ceil(tiles.max(1))) }
    }
}

/// A warp's shared memory. `tile.cuh` has its twin.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct TileRoom {
    entries: u32,
    bytes_per_warp: u32,
}

impl Tiles {
    fn capacity<S>(&self) -> usize {
        self.entries.room.min((SHARED_BYTES - self.stage_bytes) / size_of::<S>())
    }

    pub fn all_fit<S>(&self) -> bool {
        self.entries.largest <= self.capacity::<S>()
    }

    pub fn launch_shape<S>(&self) -> (Grid, TileRoom) {
        let bytes = (self.stage_bytes + self.capacity::<S>() * size_of::<S>()).next_multiple_of(8);
        let warps = (SHARED_BYTES / bytes.max(1)).min(MOST_WARPS);
        let grid =
            Grid::new(self.count.div_ceil(warps), warps * WARP).with_shared_bytes(warps * bytes);
        let grid =
            if self.is_toured { grid.with_shared_percent(SHARED_PERCENT_ON_TOUR) } else { grid };
        (grid, TileRoom { entries: self.capacity::<S>() as u32, bytes_per_warp: bytes as u32 })
    }
}

/// How `gather.cu` reads stored cell matrices.
#[derive(Clone, Copy)]
struct Gathering {
    /// The threads that own a row of blocks, and what each loads of a cell row.
    lanes: usize,
    values_per_lane: usize,
    /// Whether to fetch the whole cache line of a cell row, since the rest is wanted soon.
    shares_lines: bool,
    width: usize,
}

impl Gathering {
    fn new(layout: &Layout, locality: f64) -> Self {
        let width = layout.shape.shape.uniform().map_or(0, |(_, width)| width);
        let values = width * layout.block * layout.block;
        let shares_lines = values == 8 && locality >= LOCALITY_TO_SHARE_LINES;
        let lanes = match values {
            0 => 8,
            _ if shares_lines => 4,
            _ => values.next_power_of_two().clamp(4, WARP),
        };
        Self { lanes, values_per_lane: values.div_ceil(lanes), shares_lines, width }
    }

    /// The cell rows to load before adding any, which the registers must hold.
    fn ahead<S>(&self) -> usize {
        match self.values_per_lane * size_of::<S>() {
            ..=8 => 8,
            9..=32 => 4,
            _ => 2,
        }
    }

    /// Sets the room for a tile's cell rows to what can be staged.
    fn staged(&self, members: Sizes) -> Sizes {
        let affordable =
            LARGEST_STAGE_BYTES / (size_of::<LocalOrdinal>() + self.width) / WARP * WARP;
        let can_load_ahead = (1..=MOST_VALUES_PER_LANE).contains(&self.values_per_lane);
        let room = members.room.next_multiple_of(WARP).min(affordable);
        Sizes { room: if can_load_ahead { room } else { 0 }, ..members }
    }

    /// The size of `Stage` in `gather.cu`, rounded up.
    fn stage_bytes(&self, staged: usize) -> usize {
        ((staged + 1) * size_of::<LocalOrdinal>() + staged * self.width + 8).next_multiple_of(8)
    }
}
