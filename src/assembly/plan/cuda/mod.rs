//! The GPU's plan: each row gathers its cell rows in order of id.

mod computed;
mod stored;

use std::sync::{Arc, OnceLock};

pub(in crate::assembly) use computed::{CompiledFor, Computed};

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

/// The shared memory that a block may use on every GPU, and the most warps that divide it.
const SHARED_BYTES: usize = 48 << 10;
const MOST_WARPS: usize = 4;

/// A few outsize tiles work in global memory, so that they do not cost all others their occupancy.
const LARGEST_TILE_IN_MEANS: usize = 3;

/// Rows, columns and values are counted in blocks, and cell rows numbered as the caller's.
pub(in crate::assembly) struct Plan {
    block: usize,
    sequence: Arc<Sequence>,
    shape: IndexedShape,
    by_row: Groups,
    slots: Buffer<u8>,
    irregular: Option<Irregular>,
    /// The threads that own a row when cell matrices are stored.
    lanes: usize,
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

/// The rows that a warp sums together.
#[derive(Clone, Copy)]
struct Tiles {
    count: usize,
    largest: usize,
    /// The entries to make room for in shared memory.
    capacity: usize,
}

impl Tiles {
    fn new(graph: &CrsGraph, rows_each: usize, largest: usize) -> Self {
        let count = graph.pattern().rows().div_ceil(rows_each);
        let mean = graph.pattern().entries().div_ceil(count.max(1));
        Self { count, largest, capacity: largest.min(LARGEST_TILE_IN_MEANS * mean) }
    }

    fn capacity(&self, scalar_bytes: usize) -> usize {
        self.capacity.min(SHARED_BYTES / scalar_bytes)
    }

    fn grid(&self, scalar_bytes: usize) -> Grid {
        let tile_bytes = self.capacity(scalar_bytes) * scalar_bytes;
        let warps = (SHARED_BYTES / tile_bytes.max(1)).min(MOST_WARPS);
        Grid::new(self.count.div_ceil(warps), warps * WARP).with_shared_bytes(warps * tile_bytes)
    }
}

impl Plan {
    pub fn new(set: Incidence, graph: &CrsGraph) -> Result<Result<Self, Incomplete>> {
        let (device, pattern, block) = (graph.device(), graph.pattern(), set.block);
        let (rows, uniform, cell_set) = (set.by_row.len(), set.shape.shape.uniform(), set.view());
        let lanes =
            uniform.map_or(8, |(_, width)| (width * block * block).next_power_of_two().min(WARP));
        let tile_rows = [WARP / lanes * block, WARP];

        // Whether a cell repeats a column; the longest row; the largest tile of each kind.
        let (facts, has_repeats) =
            (Buffer::<usize>::zeros(4, device)?, Buffer::zeros(rows, device)?);
        let (program, cells) =
            (set.shape.specialize(kernel_file!("slots.cu"), block), set.sequence.len());
        let program = program.define("PLAN_IS_REGULAR", uniform.is_some());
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
                Grid::covering(pattern.rows()),
                &[&pattern.view(), &tile_rows, &facts.address(1)],
            )?;
        }
        let [any_repeats, longest_row, largest_stored, largest_computed] = facts.to_vec()?[..]
        else {
            unreachable!()
        };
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
            lanes,
            stored_tiles: Tiles::new(graph, tile_rows[0], largest_stored),
            computed_tiles: Tiles::new(graph, tile_rows[1], largest_computed),
            staged_starts: OnceLock::new(),
            spares: Spares::default(),
        };
        plan.slots = Buffer::for_overwrite(plan.count_slot_bytes(graph)?, device)?;

        let (incomplete, grid) =
            (Buffer::<usize>::zeros(1, device)?, Grid::covering(rows * LANES_PER_SEARCHED_ROW));
        let program = plan.specialize(kernel_file!("slots.cu"));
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
