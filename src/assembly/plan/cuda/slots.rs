//! Laying out the slots of a GPU's plan, and the search that fills them in.

use super::{Plan, Survey};
use crate::assembly::gpu_shape::for_cells;
use crate::assembly::plan::{Incomplete, LONGEST_NARROW_ROW};
use crate::assembly::setup::incidence::Incidence;
use crate::assembly::setup::nodes::Nodes;
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::local::counts_to_starts;
use crate::ordinal::LocalOrdinal;

/// As in `slots.cu`: a whole warp searches a row of wider cells, and else eight lanes do.
const WIDEST_CELL_OF_FEW_LANES: usize = 8;
const FEW_LANES: usize = 8;

/// A row is searched in shared memory if it has no more blocks than this for each of its lanes.
const COPIED_PER_LANE: usize = 16;
/// The copy is padded to a power of two, and at least to this.
const LEAST_COPIED: usize = 16;

const MEASURING_THREADS: usize = 1 << 18;

/// Room for the set's slots if every member has as many and all are narrow, as is usual.
pub(super) fn likely_room(set: &Incidence, device: &Device) -> Result<Buffer<u8>> {
    let size = set.shape.uniform_size().filter(|_| set.nodes.is_none());
    let bytes = set.by_row.members.len() * size.map_or(0, |(_, width)| width);
    // Slots are read by whole words, so any padding is read too.
    match bytes % 4 {
        0 => Buffer::for_overwrite(bytes, device),
        _ => Buffer::zeros(bytes.next_multiple_of(4), device),
    }
}

impl Plan {
    fn program(&self) -> Program<'static> {
        for_cells(kernel_file!("assembly/plan/slots.cu"), self.shape.uniform_size(), self.block)
    }

    /// Sets `survey` and `has_repeats`, from the cells' `rows` and `columns`.
    pub(super) fn take_survey(
        &mut self,
        rows: &Buffer<LocalOrdinal>,
        columns: &Buffer<LocalOrdinal>,
        graph: &CrsGraph,
    ) -> Result<()> {
        let (device, program, cells) = (graph.device(), self.program(), self.shape.cells());
        let marks = Buffer::zeros(self.by_row.len(), device)?;
        let survey = Buffer::<Survey>::zeros(1, device)?;
        // SAFETY: the cells and the members are valid, there is a mark for each row, and no slot is read.
        unsafe {
            let arguments: [&dyn KernelArg; _] =
                [&self.gpu_shape.view, rows, columns, &cells, &marks, &survey];
            program.launch(device, "find_repeats", Grid::covering(cells), &arguments)?;
            let grid = Grid::covering(self.by_row.len().min(MEASURING_THREADS));
            program.launch(device, "measure_rows", grid, &[&self.view(graph), &survey])?;
        }
        self.survey = survey.get(0)?;
        if self.survey.has_repeats != 0 {
            self.has_repeats = marks;
        }
        Ok(())
    }

    /// Only the first row of each of the `nodes` is searched. The others share its slots.
    pub(super) fn find_slots(
        &mut self,
        columns: &Buffer<LocalOrdinal>,
        nodes: Option<&Nodes>,
        graph: &CrsGraph,
    ) -> Result<Result<(), Incomplete>> {
        let (device, longest) = (graph.device(), self.survey.longest_row / self.block);
        let width = self.shape.uniform_size().map(|(_, width)| width);
        if width.is_none() || nodes.is_some() || longest > LONGEST_NARROW_ROW {
            self.lay_out_by_row(nodes, graph)?;
        }

        let lanes = if width > Some(WIDEST_CELL_OF_FEW_LANES) { WARP } else { FEW_LANES };
        let copied = longest.next_power_of_two().clamp(LEAST_COPIED, COPIED_PER_LANE * lanes);
        let (listed, count) = nodes.map_or((0, self.by_row.len()), |nodes| {
            (nodes.first_rows.address(0), nodes.first_rows.len())
        });
        let bytes_per_row = (copied + 1) * size_of::<LocalOrdinal>();
        let grid = Grid::covering(count * lanes)
            .with_shared_bytes(Grid::DEFAULT_THREADS / lanes * bytes_per_row);
        let (view, copied, incomplete) =
            (self.view(graph), copied as u32, Buffer::<usize>::zeros(1, device)?);
        let arguments: [&dyn KernelArg; _] =
            [&view, columns, graph.columns(), &listed, &count, &copied, &incomplete];
        // SAFETY: the set and the pattern are valid, and there is room for each slot and each copy.
        unsafe { self.program().launch(device, "find_slots", grid, &arguments) }?;
        Ok(match incomplete.get(0)? {
            0 => Ok(()),
            complement => Err(Incomplete(!complement)),
        })
    }

    /// Gives each row its own start among new slots.
    fn lay_out_by_row(&mut self, nodes: Option<&Nodes>, graph: &CrsGraph) -> Result<()> {
        let (device, rows) = (graph.device(), self.by_row.len());
        self.slots = Buffer::zeros(0, device)?;
        let (view, mut starts) = (self.view(graph), Buffer::zeros(rows + 1, device)?);
        let nodes = nodes.map_or(0, |nodes| nodes.of_row.address(0));
        // SAFETY: the kernel reads no slot, and writes a count for each row.
        unsafe {
            self.program().launch(
                device,
                "count_slot_bytes",
                Grid::covering(rows),
                &[&view, &nodes, &starts],
            )
        }?;
        counts_to_starts(device, &mut starts)?;
        self.slots = Buffer::zeros(starts.get(rows)? as usize, device)?;
        self.slot_starts = starts;
        Ok(())
    }
}
