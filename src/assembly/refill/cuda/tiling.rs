//! How the refill's kernels divide the rows among their warps, and the shared memory that takes.
//!
//! All of this is passed at launch, so a new mesh compiles nothing. It only has to suit most rows:
//! a warp whose rows do not fit takes them in several tiles.

use bytemuck::{Pod, Zeroable};

use crate::assembly::plan::cuda::Plan;
use crate::device::cuda::{Grid, WARP};
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;

/// The shared memory that a block may use on every GPU, and the most warps that divide it.
const SHARED_BYTES: usize = 48 << 10;
const MOST_WARPS: usize = 4;

/// More than this for one warp leaves too few warps to keep the memory busy.
const MOST_BYTES_PER_WARP: usize = 16 << 10;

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
const ENTRIES_IN_SEQUENCE: usize = 384;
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

/// The scalar rows that a warp computes. With fewer, larger teams even out an unstructured mesh.
const COMPUTED_ROWS: usize = 16;
const COMPUTED_ROWS_IF_UNEVEN: usize = 8;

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

fn values_per_member(plan: &Plan) -> usize {
    plan.shape.usual.1 * plan.block * plan.block
}

pub(super) struct SideBySide {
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

    /// For `sum_side_by_side`, if that is the faster kernel.
    pub fn side_by_side(&self, is_window: bool) -> Option<SideBySide> {
        let plan = self.plan;
        let rows = WARP.checked_div(lanes_side_by_side(plan))?;
        let is_faster = match values_per_member(plan) {
            ..=4 => true,
            5..=NARROW_MEMBER => plan.locality >= LOCALITY_TO_SHARE_LINES,
            WIDE_MEMBER.. => true,
            _ => self.are_even(),
        };
        let members = self.room(rows, plan.by_row.members.len(), plan.survey.most_members);
        let entries = self.room(rows, self.entries, self.longest());
        let bytes = stage_bytes(plan, members, is_window) + entries * self.scalar_bytes;
        let (grid, tiling) = self.launch(plan.by_row.len(), rows, bytes);
        let all_fit =
            (members, entries) == (rows * plan.survey.most_members, rows * self.longest());
        let may_leave_rows =
            !(all_fit && plan.has_plain_rows() && plan.shape.uniform_size().is_some());
        (is_faster && bytes <= MOST_BYTES_PER_WARP).then_some(SideBySide {
            grid,
            tiling,
            most_members: members as u32,
            may_leave_rows,
        })
    }

    /// For `sum_in_sequence`, on all rows.
    pub fn in_sequence(&self) -> (Grid, Tiling) {
        let rows = (ENTRIES_IN_SEQUENCE * self.count / self.entries.max(1)).clamp(1, WARP);
        let long_row = self.longest().min(LONGEST_ROW_IN_MEANS * self.entries / self.count);
        let entries = self.room(rows, self.entries, self.longest()).max(long_row);
        self.launch(self.plan.by_row.len(), rows, BATCH_BYTES + entries * self.scalar_bytes)
    }

    /// For `sum_in_sequence`, on the rows that `sum_side_by_side` has left.
    pub fn odd_rows(&self) -> (Grid, Tiling) {
        self.launch(
            self.count.min(WARPS_FOR_ODD_ROWS),
            1,
            BATCH_BYTES + self.longest() * self.scalar_bytes,
        )
    }

    /// The kernel of `computed.cu` and its launch, with the lanes of each team.
    pub fn computed(&self, has_matrix: bool) -> (&'static str, Grid, Tiling, u32) {
        let plan = self.plan;
        let bytes = |entries: usize| if has_matrix { entries * self.scalar_bytes } else { 0 };
        let launch =
            |rows, entries| self.launch(plan.by_row.len() * plan.block, rows, bytes(entries));

        let rows = if self.are_even() && !plan.reorders_rows() {
            COMPUTED_ROWS
        } else {
            COMPUTED_ROWS_IF_UNEVEN
        };
        let suits_equal_teams = self.are_even() || plan.shape.usual.1 <= 4;
        if suits_equal_teams
            && plan.has_plain_rows()
            && bytes(rows * plan.survey.longest_row) <= MOST_BYTES_PER_WARP
        {
            let (grid, tiling) = launch(rows, rows * plan.survey.longest_row);
            return ("compute_regular_rows", grid, tiling, (WARP / rows) as u32);
        }
        let mean_rows = (COMPUTED_ROWS * self.entries).div_ceil(self.count * plan.block);
        let (grid, tiling) = launch(
            COMPUTED_ROWS,
            mean_rows.max(plan.survey.longest_row.min(LONGEST_ROW_IN_MEANS * mean_rows)),
        );
        ("compute_any_rows", grid, tiling, 1)
    }

    fn launch(&self, rows: usize, rows_per_warp: usize, bytes: usize) -> (Grid, Tiling) {
        let bytes = bytes.next_multiple_of(16).min(MOST_BYTES_PER_WARP);
        // Blocks of three warps would leave registers unused.
        let warps = 1 << (SHARED_BYTES / bytes.max(1)).min(MOST_WARPS).ilog2();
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
