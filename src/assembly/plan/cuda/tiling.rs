//! How the assembly kernels divide the rows among their warps, and the shared memory that takes.

use bytemuck::{Pod, Zeroable};

use crate::assembly::incidence::Incidence;
use crate::device::cuda::{Grid, WARP};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;

/// The shared memory that a block may use on every GPU, and the most warps that divide it.
const SHARED_BYTES: usize = 48 << 10;
const MOST_WARPS: usize = 4;

/// A few outsize tiles take a slower way, so that they do not cost all others their occupancy.
const LARGEST_TILE_IN_MEANS: usize = 3;

/// Wider cells would spill out of the registers when loaded ahead, and are not staged.
const MOST_VALUES_PER_LANE: usize = 8;
const LARGEST_STAGE_BYTES: usize = 8 << 10;

/// The threads that own a scalar row when a function computes the cells.
pub(super) const COMPUTING_LANES: usize = 2;

/// The rows that one warp sums together.
#[derive(Clone, Copy)]
pub(super) struct Tiles {
    pub count: usize,
    pub entries: Sizes,
    /// The bytes of shared memory that a warp needs besides its tile.
    pub stage_bytes: usize,
}

/// Some size of the tiles: the largest, and the one to make room for.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub largest: usize,
    pub room: usize,
}

impl Sizes {
    pub fn new(total: usize, tiles: usize, largest: usize) -> Self {
        Self { largest, room: largest.min(LARGEST_TILE_IN_MEANS * total.div_ceil(tiles.max(1))) }
    }
}

/// A warp's shared memory. `cells.cuh` has its twin.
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
        (grid, TileRoom { entries: self.capacity::<S>() as u32, bytes_per_warp: bytes as u32 })
    }
}

/// How `gather.cu` reads stored cell matrices.
#[derive(Clone, Copy)]
pub(super) struct Gathering {
    /// The threads that own a row of blocks, and what each loads of a cell row.
    pub lanes: usize,
    values_per_lane: usize,
    /// Whether to fetch the whole cache line of a cell row, since the rest is wanted soon.
    pub shares_lines: bool,
    width: usize,
}

impl Gathering {
    pub fn new(set: &Incidence) -> Result<Self> {
        let width = set.shape.shape.uniform().map_or(0, |(_, width)| width);
        let values = width * set.block * set.block;
        let shares_lines = values == 8 && pairs_are_neighbours(set)?;
        let lanes = match values {
            0 => 8,
            _ if shares_lines => 4,
            _ => values.next_power_of_two().clamp(4, WARP),
        };
        Ok(Self { lanes, values_per_lane: values.div_ceil(lanes), shares_lines, width })
    }

    /// The cell rows to load before adding any, which the registers must hold.
    pub fn ahead<S>(&self) -> usize {
        match self.values_per_lane * size_of::<S>() {
            ..=8 => 8,
            9..=32 => 4,
            _ => 2,
        }
    }

    /// The cell rows of a tile to make room for.
    pub fn staged(&self, members: Sizes) -> usize {
        let affordable =
            LARGEST_STAGE_BYTES / (size_of::<LocalOrdinal>() + self.width) / WARP * WARP;
        let can_load_ahead = (1..=MOST_VALUES_PER_LANE).contains(&self.values_per_lane);
        if can_load_ahead { members.room.next_multiple_of(WARP).min(affordable) } else { 0 }
    }

    /// The size of `Stage` in `gather.cu`, rounded up.
    pub fn stage_bytes(&self, staged: usize) -> usize {
        ((staged + 1) * size_of::<LocalOrdinal>() + staged * self.width + 8).next_multiple_of(8)
    }
}

/// Cell rows of eight values lie two to a cache line. This tells from a sample whether the two
/// mostly belong to rows that are assembled at the same time.
fn pairs_are_neighbours(set: &Incidence) -> Result<bool> {
    const SAMPLED_PAIRS: usize = 2048;
    const NEARBY_ROWS: LocalOrdinal = 1024;
    let pairs = set.rows.len() / 2;
    let mut sample = vec![[0; 2]; pairs.min(SAMPLED_PAIRS)];
    set.rows.read((pairs - sample.len()) / 2 * 2, sample.as_flattened_mut())?;
    let near = sample
        .iter()
        .filter(|[first, second]| LocalOrdinal::abs_diff(*first, *second) < NEARBY_ROWS);
    Ok(4 * near.count() >= 3 * sample.len())
}
