//! The GPU's plan: each row gathers its cell rows in order of id.

mod computed;
mod stored;
mod tiling;

use std::sync::{Arc, OnceLock};

pub(in crate::assembly) use computed::{CompiledFor, Computed};

use tiling::{COMPUTING_LANES, Gathering, Sizes, Tiles};

use super::{Incomplete, LONGEST_NARROW_ROW, Pair, Source};
use crate::assembly::Fill;
use crate::assembly::incidence::Incidence;
use crate::assembly::sequence::Sequence;
use crate::assembly::shape::{IndexedShape, ShapeView};
use crate::device::cuda::{Grid, Program, WARP, kernel_file};
use crate::device::{Buffer, Spares};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::local::counts_to_starts;
use crate::local::group::Groups;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::scalar::Scalar;

/// As in `slots.cu`.
const LANES_PER_SEARCHED_ROW: usize = 8;
const LONGEST_COPIED_ROW: usize = 128;
const MEASURING_THREADS: usize = 1 << 18;

/// Rows, columns and values are counted in blocks, and cell rows numbered as the caller's.
pub(in crate::assembly) struct Plan {
    block: usize,
    sequence: Arc<Sequence>,
    shape: IndexedShape,
    by_row: Groups,
    slots: Buffer<u8>,
    irregular: Option<Irregular>,
    gathering: Gathering,
    /// The cell rows of a tile in `gather.cu`: the most, and the room for them.
    staged: Sizes,
    stored_tiles: Tiles,
    computed_tiles: Tiles,
    /// The turn of each cell; empty if they came in order.
    turns: Buffer<LocalOrdinal>,
    /// Where each cell's matrix and vector lie when staged in order of id; see `stored`.
    staged_starts: OnceLock<[Buffer<usize>; 2]>,
    spares: Spares,
}

/// See `Plan` in `cells.cuh`.
struct Irregular {
    slot_starts: Buffer<Offset>,
    has_repeats: Buffer<u8>,
}

/// `Plan` in `cells.cuh`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct PlanView {
    shape: ShapeView,
    by_row: [u64; 2],
    offsets: u64,
    rows: usize,
    slots: u64,
    irregular: [u64; 2],
}

impl Plan {
    pub fn new(set: Incidence, graph: &CrsGraph) -> Result<Result<Self, Incomplete>> {
        let (device, pattern, block) = (graph.device(), graph.pattern(), set.block);
        let (rows, uniform, cell_set) = (set.by_row.len(), set.shape.shape.uniform(), set.view());
        let gathering = Gathering::new(&set)?;
        let (gathered_rows, computed_rows) = (WARP / gathering.lanes, WARP / COMPUTING_LANES);

        let (facts, has_repeats) =
            (Buffer::<usize>::zeros(5, device)?, Buffer::zeros(rows, device)?);
        let (program, cells) =
            (set.shape.specialize(kernel_file!("slots.cu"), block), set.sequence.len());
        let sampling = Grid::covering(pattern.rows().min(MEASURING_THREADS));
        // SAFETY: the set and the pattern are valid, and there is a mark for each row.
        unsafe {
            program.launch(
                device,
                "find_repeats",
                Grid::covering(cells),
                &[&cell_set, &*set.rows, &cells, &has_repeats, &facts],
            )?;
            program.launch(
                device,
                "measure",
                sampling,
                &[&cell_set, &pattern.view(), &gathered_rows, &computed_rows, &facts.address(1)],
            )?;
        }
        let [any_repeats, longest_row, most_gathered, most_members, most_computed] =
            facts.to_vec()?[..]
        else {
            unreachable!()
        };
        let tiles = |count, largest, stage_bytes| Tiles {
            count,
            entries: Sizes::new(pattern.entries(), count, largest),
            stage_bytes,
        };
        let members =
            Sizes::new(set.by_row.members.len(), rows.div_ceil(gathered_rows), most_members);
        let staged = Sizes { room: gathering.staged(members), ..members };
        let is_regular =
            uniform.is_some() && any_repeats == 0 && longest_row <= LONGEST_NARROW_ROW * block;

        let Incidence { sequence, shape, by_row, columns: _searched_below, .. } = set;
        let mut plan = Self {
            block,
            turns: Buffer::from_slice(sequence.turns().unwrap_or_default(), device)?,
            sequence,
            shape,
            by_row,
            slots: Buffer::zeros(0, device)?,
            irregular: (!is_regular)
                .then(|| Buffer::zeros(rows + 1, device))
                .transpose()?
                .map(|slot_starts| Irregular { slot_starts, has_repeats }),
            gathering,
            staged,
            stored_tiles: tiles(
                rows.div_ceil(gathered_rows),
                most_gathered,
                gathering.stage_bytes(staged.room),
            ),
            computed_tiles: tiles(pattern.rows().div_ceil(computed_rows), most_computed, 0),
            staged_starts: OnceLock::new(),
            spares: Spares::default(),
        };
        // Slots are staged by whole words, so the padding is read too.
        let slot_bytes = plan.count_slot_bytes(graph)?;
        plan.slots = if is_regular && slot_bytes % 4 == 0 {
            Buffer::for_overwrite(slot_bytes, device)
        } else {
            Buffer::zeros(slot_bytes.next_multiple_of(4), device)
        }?;

        let (incomplete, grid) =
            (Buffer::<usize>::zeros(1, device)?, Grid::covering(rows * LANES_PER_SEARCHED_ROW));
        let copied = (longest_row / block).next_power_of_two().clamp(16, LONGEST_COPIED_ROW);
        let program = plan.specialize(kernel_file!("slots.cu")).define("COPIED", copied);
        // SAFETY: the set and the pattern are valid, and there is room for each slot.
        unsafe {
            program.launch(
                device,
                "find_slots",
                grid,
                &[&cell_set, &plan.view(graph), &pattern.columns, &incomplete],
            )
        }?;
        Ok(match incomplete.get(0)? {
            0 => Ok(plan),
            complement => Err(Incomplete(!complement)),
        })
    }

    /// Sets the starts of an irregular plan's slots too.
    fn count_slot_bytes(&mut self, graph: &CrsGraph) -> Result<usize> {
        let (device, rows, view) = (graph.device(), self.by_row.len(), self.view(graph));
        let program = self.specialize(kernel_file!("slots.cu"));
        let Some(Irregular { slot_starts, .. }) = &mut self.irregular else {
            return Ok(self.by_row.members.len() * self.shape.shape.columns.longest());
        };
        // SAFETY: the kernel reads only the members and the offsets, and writes a count for each row.
        unsafe {
            program.launch(device, "count_slot_bytes", Grid::covering(rows), &[&view, slot_starts])
        }?;
        counts_to_starts(device, slot_starts)?;
        Ok(slot_starts.get(rows)? as usize)
    }

    pub fn run<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        source: Source<'_, '_, S>,
        poll: &mut dyn FnMut(),
    ) -> Result<()> {
        match source {
            Source::Stored(stored) => self.gather_stored(graph, into, fill, stored),
            Source::Host(evaluators) => self.gather_in_windows(graph, into, fill, evaluators, poll),
            Source::Function(function) => self.compute(graph, into, fill, function),
        }
    }

    pub fn bytes(&self) -> usize {
        let irregular = self
            .irregular
            .as_ref()
            .map_or(0, |rows| rows.slot_starts.bytes() + rows.has_repeats.bytes());
        self.by_row.starts.bytes()
            + self.by_row.members.bytes()
            + self.slots.bytes()
            + self.turns.bytes()
            + self.shape.bytes()
            + irregular
    }

    fn specialize<'a>(&self, program: Program<'a>) -> Program<'a> {
        self.shape
            .specialize(program, self.block)
            .define("PLAN_IS_REGULAR", self.irregular.is_none())
    }

    fn view(&self, graph: &CrsGraph) -> PlanView {
        PlanView {
            shape: self.shape.view(),
            by_row: [self.by_row.starts.address(0), self.by_row.members.address(0)],
            offsets: graph.offsets().address(0),
            rows: self.by_row.len(),
            slots: self.slots.address(0),
            irregular: self
                .irregular
                .as_ref()
                .map_or([0; 2], |rows| [rows.slot_starts.address(0), rows.has_repeats.address(0)]),
        }
    }
}

/// The address of a buffer that a kernel may be given or not.
fn address_or_null<S>(buffer: Option<&Buffer<S>>) -> u64 {
    buffer.map_or(0, |buffer| buffer.address(0))
}
