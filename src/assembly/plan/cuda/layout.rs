//! The arrays of a GPU's plan, and the search that fills in their slots.

use super::address_or_null;
use crate::assembly::plan::{Incomplete, LONGEST_NARROW_ROW};
use crate::assembly::setup::incidence::Incidence;
use crate::assembly::shape::{IndexedShape, ShapeView};
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::group::Groups;

/// As in `slots.cu`.
const LANES_PER_SEARCHED_ROW: usize = 8;
const LONGEST_COPIED_ROW: usize = 128;

/// Rows, columns and values are counted in blocks, and cell rows numbered as the caller's.
/// See `Plan` in `cells.cuh`.
pub(super) struct Layout {
    pub block: usize,
    pub shape: IndexedShape,
    pub by_stop: Groups,
    tour: Option<Buffer<LocalOrdinal>>,
    slots: Buffer<u8>,
    /// Both are `None` if the plan is regular.
    slot_starts: Option<Buffer<Offset>>,
    repeats_in_row: Option<Buffer<u8>>,
}

/// `Plan` in `cells.cuh`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct PlanView {
    shape: ShapeView,
    starts: u64,
    members: u64,
    offsets: u64,
    rows: usize,
    slots: u64,
    slot_starts: u64,
    repeats_in_row: u64,
    tour: u64,
}

impl Layout {
    /// The set's cell rows must be grouped by the stops of `tour`, if there is one. `slots` are
    /// from [`regular_slots`].
    pub fn without_slots(
        set: Incidence,
        tour: Option<Buffer<LocalOrdinal>>,
        slots: Buffer<u8>,
        device: &Device,
    ) -> Result<Self> {
        let (cell_set, cells) = (set.view(), set.sequence.len());
        let Incidence { block, shape, by_row: by_stop, rows, columns: _viewed, .. } = set;
        let layout =
            Self { block, shape, by_stop, tour, slots, slot_starts: None, repeats_in_row: None };

        let (marks, any) =
            (Buffer::zeros(layout.by_stop.len(), device)?, Buffer::<u8>::zeros(1, device)?);
        let arguments: [&dyn KernelArg; _] = [&cell_set, &*rows, &cells, &marks, &any];
        let program = layout.survey();
        // SAFETY: the set is valid and its arrays live on, and there is a mark for each row.
        unsafe { program.launch(device, "find_repeats", Grid::covering(cells), &arguments) }?;
        Ok(Self { repeats_in_row: (any.get(0)? != 0).then_some(marks), ..layout })
    }

    /// `columns` are those of the set that this was made from.
    pub fn find_slots(
        &mut self,
        columns: &Buffer<LocalOrdinal>,
        longest_row: usize,
        graph: &CrsGraph,
    ) -> Result<Result<(), Incomplete>> {
        let (device, longest) = (graph.device(), longest_row / self.block);
        let is_regular = self.shape.shape.uniform().is_some()
            && self.repeats_in_row.is_none()
            && longest <= LONGEST_NARROW_ROW;
        if !is_regular {
            self.make_irregular(graph)?;
        }

        let copied = longest.next_power_of_two().clamp(16, LONGEST_COPIED_ROW);
        let program =
            self.specialize(kernel_file!("assembly/plan/slots.cu")).define("COPIED", copied);
        let grid = Grid::covering(self.by_stop.len() * LANES_PER_SEARCHED_ROW);
        let (view, incomplete) = (self.view(graph), Buffer::<usize>::zeros(1, device)?);
        let arguments: [&dyn KernelArg; _] = [&view, columns, graph.columns(), &incomplete];
        // SAFETY: the set and the pattern are valid, and there is room for each slot.
        unsafe { program.launch(device, "find_slots", grid, &arguments) }?;
        Ok(match incomplete.get(0)? {
            0 => Ok(()),
            complement => Err(Incomplete(!complement)),
        })
    }

    /// Gives each stop its own start among new slots.
    fn make_irregular(&mut self, graph: &CrsGraph) -> Result<()> {
        let (device, stops) = (graph.device(), self.by_stop.len());
        self.slots = Buffer::zeros(0, device)?;
        if self.repeats_in_row.is_none() {
            self.repeats_in_row = Some(Buffer::zeros(stops, device)?);
        }
        let (program, view) = (self.survey(), self.view(graph));
        let starts = self.slot_starts.insert(Buffer::zeros(stops + 1, device)?);
        // SAFETY: the kernel reads no slot, and writes a count for each stop.
        unsafe {
            program.launch(device, "count_slot_bytes", Grid::covering(stops), &[&view, starts])
        }?;
        counts_to_starts(device, starts)?;
        self.slots = Buffer::zeros(starts.get(stops)? as usize, device)?;
        Ok(())
    }

    pub fn is_regular(&self) -> bool {
        self.repeats_in_row.is_none()
    }

    pub fn is_toured(&self) -> bool {
        self.tour.is_some()
    }

    /// Compiles a program that includes `cells.cuh` for this plan.
    pub fn specialize<'a>(&self, program: Program<'a>) -> Program<'a> {
        self.shape
            .specialize(program, self.block)
            .define("PLAN_IS_REGULAR", self.is_regular())
            .define("PLAN_IS_TOURED", self.is_toured())
    }

    pub fn survey(&self) -> Program<'static> {
        self.specialize(kernel_file!("assembly/plan/survey.cu"))
    }

    pub fn view(&self, graph: &CrsGraph) -> PlanView {
        PlanView {
            shape: self.shape.view(),
            starts: self.by_stop.starts.address(0),
            members: self.by_stop.members.address(0),
            offsets: graph.offsets().address(0),
            rows: self.by_stop.len(),
            slots: self.slots.address(0),
            slot_starts: address_or_null(self.slot_starts.as_ref()),
            repeats_in_row: address_or_null(self.repeats_in_row.as_ref()),
            tour: address_or_null(self.tour.as_ref()),
        }
    }

    pub fn bytes(&self) -> usize {
        self.by_stop.starts.bytes()
            + self.by_stop.members.bytes()
            + self.slots.bytes()
            + self.shape.bytes()
            + self.tour.as_ref().map_or(0, Buffer::bytes)
            + self.slot_starts.as_ref().map_or(0, Buffer::bytes)
            + self.repeats_in_row.as_ref().map_or(0, Buffer::bytes)
    }
}

/// Room for the set's slots if its plan turns out to be regular.
pub(super) fn regular_slots(set: &Incidence, device: &Device) -> Result<Buffer<u8>> {
    let bytes = set.by_row.members.len() * set.shape.shape.uniform().map_or(0, |(_, width)| width);
    // Slots are staged by whole words, so any padding is read too.
    match bytes % 4 {
        0 => Buffer::for_overwrite(bytes, device),
        _ => Buffer::zeros(bytes.next_multiple_of(4), device),
    }
}
