//! How the refill's kernels divide the rows among their warps, and the shared memory that takes.
//!
//! All of this is passed at launch, so a new mesh compiles nothing. It only has to suit most rows:
//! a warp whose rows do not fit takes them in several tiles.

use bytemuck::{Pod, Zeroable};

use crate::assembly::plan::cuda::Plan;
use crate::assembly::shape::Size;
use crate::device::cuda::{Grid, WARP};
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;

/// The shared memory that a block may use on every GPU, and the most warps that divide it.
const SHARED_BYTES: usize = 48 << 10;
const MOST_WARPS: usize = 4;

/// More than this for one warp leaves too few warps to keep the memory busy.
const MOST_BYTES_PER_WARP: usize = 16 << 10;

/// Up to this costs no warps, so a tile may as well have room for the longest rows.
const FREE_BYTES_PER_WARP: usize = 4 << 10;

/// Every load in flight holds a line of the first-level cache, and those of reordered rows seldom
/// share one. Left to itself, the driver would give nearly all of that memory to the tiles.
const SHARED_PERCENT_IF_REORDERED: usize = 43;

/// The room for a warp's rows, in percent of what they need on average.
const ROOM_PERCENT: usize = 135;

/// Rows are *even* if none has more members than this, in percent of the mean.
const EVEN_PERCENT: usize = 150;

/// `Member` in `in_sequence.cuh`, for each lane.
const BATCH_BYTES: usize = WARP * (16 + 4 * size_of::<LocalOrdinal>());

/// A warp that sums in sequence takes rows with about this many entries.
const ENTRIES_IN_SEQUENCE: usize = 576;
/// Its tile has room for a row this many times as long as the mean, if there is one.
const LONGEST_ROW_IN_MEANS: usize = 4;

/// Wider members would spill out of the registers when loaded ahead.
const MOST_VALUES_PER_LANE: usize = 8;

/// Members of up to this many values fill a load only when several rows go side by side.
const NARROW_MEMBER: usize = 8;

/// Members of this many values keep a warp busy with one row, however short that is.
const WIDE_MEMBER: usize = 64;

/// From here on, the other half of a member's cache line is nearly always wanted while it is cached.
const LOCALITY_TO_SHARE_LINES: f64 = 0.75;

/// The scalar rows that a warp computes in pairs of lanes, or in dealt teams.
const COMPUTED_ROWS: usize = WARP / 2;
/// As in `computed.cu`. Teams of four even out an unstructured mesh of such cells.
const WIDEST_CELL_IN_FOURS: usize = 4;

/// Cells of this many scalar columns fill enough of a warp to be added one by one.
const NARROWEST_IN_BATCHES: usize = 18;
/// A larger batch would leave too little of a warp's shared memory for its row.
const LARGEST_BATCH_BYTES: usize = 10 << 10;
/// A warp's last batch is not full, so it takes rows for many.
const ROWS_IN_BATCHES: usize = 16;

/// The warps that share the odd rows.
const WARPS_FOR_ODD_ROWS: usize = 8 << 10;

/// `Tiling` in `tile.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tiling {
    rows_per_warp: u32,
    bytes_per_warp: u32,
}
const _: () = assert!(size_of::<Tiling>() == 8);

/// The threads that own a row when rows are summed side by side, or zero if they cannot be. It
/// depends on the element alone.
pub(super) fn lanes_side_by_side(plan: &Plan) -> usize {
    match values_per_member(plan) {
        0 => 0,
        1..=NARROW_MEMBER => 4,
        values if values <= MOST_VALUES_PER_LANE * WARP => values.next_power_of_two().min(WARP),
        _ => 0,
    }
}

/// At least the size of `Batch` in `computed.cu`, or zero if such cells are not computed in
/// batches. It depends on the element alone.
pub(super) fn computed_batch_bytes(size: Option<Size>, block: usize, scalar_bytes: usize) -> usize {
    let width = size.map_or(0, |(_, width)| width * block);
    let of_member = block * ((width + 1) | 1) * scalar_bytes + width / block;
    let bytes = (WARP / block * of_member).next_multiple_of(16);
    if width >= NARROWEST_IN_BATCHES && bytes <= LARGEST_BATCH_BYTES { bytes } else { 0 }
}

fn values_per_member(plan: &Plan) -> usize {
    plan.shape.usual.1 * plan.block * plan.block
}

pub(super) struct SideBySide {
    pub kernel: &'static str,
    pub grid: Grid,
    pub tiling: Tiling,
    /// The members that a warp can stage.
    pub most_members: u32,
    pub may_leave_rows: bool,
}

/// The sizes of a plan's rows of blocks, for values of one type.
pub(super) struct Rows<'a> {
    plan: &'a Plan,
    count: usize,
    entries: usize,
    scalar_bytes: usize,
}

impl<'a> Rows<'a> {
    pub fn new<S>(plan: &'a Plan, graph: &CrsGraph) -> Self {
        Self {
            plan,
            count: plan.by_row.len().max(1),
            entries: graph.pattern().entries(),
            scalar_bytes: size_of::<S>(),
        }
    }

    fn are_even(&self) -> bool {
        100 * self.plan.survey.most_members * self.count
            <= EVEN_PERCENT * self.plan.by_row.members.len()
    }

    /// The room for some items of `rows` rows, if all rows have `total` and one has up to `most`.
    fn room(&self, rows: usize, total: usize, most: usize) -> usize {
        (rows * most).min((ROOM_PERCENT * rows * total).div_ceil(100 * self.count))
    }

    fn longest(&self) -> usize {
        self.plan.survey.longest_row * self.plan.block
    }

    /// A kernel that sums rows side by side, if that is faster than in sequence.
    pub fn side_by_side(&self, is_window: bool) -> Option<SideBySide> {
        let plan = self.plan;
        let (kernel, lanes) = match values_per_member(plan) {
            5..=NARROW_MEMBER if plan.locality < LOCALITY_TO_SHARE_LINES => {
                ("sum_on_eight_lanes", 8)
            }
            values if values > NARROW_MEMBER && values < WIDE_MEMBER && !self.are_even() => {
                return None;
            }
            _ => ("sum_side_by_side", lanes_side_by_side(plan)),
        };
        let rows = WARP.checked_div(lanes)?;
        let bytes = |(members, entries): (usize, usize)| {
            stage_bytes(plan, members, is_window) + entries * self.scalar_bytes
        };
        let for_all = (rows * plan.survey.most_members, rows * self.longest());
        let for_most = (
            self.room(rows, plan.by_row.members.len(), plan.survey.most_members),
            self.room(rows, self.entries, self.longest()),
        );
        let room = if bytes(for_all) <= FREE_BYTES_PER_WARP && !plan.reorders_rows() {
            for_all
        } else {
            for_most
        };

        let (grid, tiling) = self.launch(plan.by_row.len(), rows, bytes(room));
        let may_leave_rows =
            !(room == for_all && plan.has_plain_rows() && plan.shape.uniform_size().is_some());
        (bytes(room) <= MOST_BYTES_PER_WARP).then_some(SideBySide {
            kernel,
            grid,
            tiling,
            most_members: room.0 as u32,
            may_leave_rows,
        })
    }

    /// For `sum_in_sequence`, on all rows. Each warp is a block of its own, so that one with long
    /// rows does not hold the registers and the shared memory of others that have finished.
    pub fn in_sequence(&self) -> (Grid, Tiling) {
        let rows = (ENTRIES_IN_SEQUENCE * self.count / self.entries.max(1)).clamp(1, WARP);
        let long_row = self.longest().min(LONGEST_ROW_IN_MEANS * self.entries / self.count);
        let entries = self.room(rows, self.entries, self.longest()).max(long_row);
        let bytes = BATCH_BYTES + entries * self.scalar_bytes;
        self.launch_in_blocks(1, self.plan.by_row.len(), rows, bytes)
    }

    /// For `sum_in_sequence`, on the rows that `sum_side_by_side` has left.
    pub fn odd_rows(&self) -> (Grid, Tiling) {
        self.launch(
            self.count.min(WARPS_FOR_ODD_ROWS),
            1,
            BATCH_BYTES + self.longest() * self.scalar_bytes,
        )
    }

    /// The kernel of `computed.cu`, and its launch.
    pub fn computed(&self, has_matrix: bool) -> (&'static str, Grid, Tiling) {
        let (plan, longest) = (self.plan, self.plan.survey.longest_row);
        let bytes = |entries: usize| if has_matrix { entries * self.scalar_bytes } else { 0 };
        let is_small = plan.shape.largest.1 <= WIDEST_CELL_IN_FOURS;
        let equal_teams = match (self.are_even() && !plan.reorders_rows(), is_small) {
            (true, _) => Some(("compute_in_pairs", WARP / 2)),
            (false, true) => Some(("compute_in_fours", WARP / 4)),
            (false, false) => None,
        };
        let batch = computed_batch_bytes(plan.shape.uniform_size(), plan.block, self.scalar_bytes);
        let (kernel, rows, entries) = match equal_teams {
            Some((kernel, rows))
                if plan.has_plain_rows() && bytes(rows * longest) <= MOST_BYTES_PER_WARP =>
            {
                (kernel, rows, rows * longest)
            }
            _ if batch > 0 && has_matrix && plan.has_plain_rows() && plan.has_packed_slots() => {
                let room = batch + bytes(self.longest());
                let (grid, tiling) = self.launch(plan.by_row.len(), ROWS_IN_BATCHES, room);
                return ("compute_in_batches", grid, tiling);
            }
            _ => {
                let mean = (COMPUTED_ROWS * self.entries).div_ceil(self.count * plan.block);
                let free = (2 * mean).min(2 * FREE_BYTES_PER_WARP / self.scalar_bytes);
                (
                    "compute_in_dealt_teams",
                    COMPUTED_ROWS,
                    mean.max(free).max(longest.min(LONGEST_ROW_IN_MEANS * mean)),
                )
            }
        };
        let (grid, tiling) = self.launch(plan.by_row.len() * plan.block, rows, bytes(entries));
        (kernel, grid, tiling)
    }

    fn launch(&self, rows: usize, rows_per_warp: usize, bytes: usize) -> (Grid, Tiling) {
        self.launch_in_blocks(MOST_WARPS, rows, rows_per_warp, bytes)
    }

    fn launch_in_blocks(
        &self,
        most_warps: usize,
        rows: usize,
        rows_per_warp: usize,
        bytes: usize,
    ) -> (Grid, Tiling) {
        let bytes = bytes.next_multiple_of(16).min(MOST_BYTES_PER_WARP);
        // Blocks of three warps would leave registers unused.
        let warps = 1 << (SHARED_BYTES / bytes.max(1)).min(most_warps).ilog2();
        let mut grid = Grid::new(rows.div_ceil(rows_per_warp * warps), warps * WARP)
            .with_shared_bytes(warps * bytes);
        if self.plan.reorders_rows() {
            grid = grid.with_shared_percent(SHARED_PERCENT_IF_REORDERED as i32);
        }
        (grid, Tiling { rows_per_warp: rows_per_warp as u32, bytes_per_warp: bytes as u32 })
    }
}

/// At least the size of `Stage` in `side_by_side.cuh`.
fn stage_bytes(plan: &Plan, members: usize, is_window: bool) -> usize {
    const PADDING: usize = 64;
    let stages_cell_rows = plan.shape.uniform_size().is_some() && !is_window;
    let each = if stages_cell_rows { size_of::<LocalOrdinal>() } else { size_of::<u64>() };
    (members * (each + plan.shape.usual.1) + PADDING).next_multiple_of(16)
}
