//! The GPU's plan: each row has its members in order of cell id, and their slots in that order.

mod row_order;
mod slots;

use std::sync::{Arc, OnceLock};

use bytemuck::{Pod, Zeroable};

use super::{Incomplete, LONGEST_NARROW_ROW, Locality};
use crate::assembly::cell_order::CellOrder;
use crate::assembly::gpu_shape::{GpuShape, ShapeView};
use crate::assembly::pair::Pair;
use crate::assembly::setup::incidence::Incidence;
use crate::assembly::shape::Shape;
use crate::device::{Buffer, Spares};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::group::Groups;

/// Rows, columns and values are counted in blocks, and cell rows numbered as the caller's.
/// `Plan` in `plan.cuh` explains the arrays. Those that it lets be null are empty then.
pub(in crate::assembly) struct Plan {
    pub block: usize,
    pub order: Arc<CellOrder>,
    pub shape: Shape,
    gpu_shape: GpuShape,
    pub by_row: Groups,
    matrix_rows: Buffer<LocalOrdinal>,
    slots: Buffer<u8>,
    slot_starts: Buffer<Offset>,
    has_repeats: Buffer<u8>,
    pub survey: Survey,
    /// See [`Locality::within_cells`].
    pub locality: f64,
    /// Each cell's position in order of id. Empty if they came in that order.
    pub positions: Buffer<LocalOrdinal>,
    /// Where each cell's values start in order of id, once a refill from the host has needed that.
    pub sorted_starts: OnceLock<Pair<Buffer<usize>>>,
    pub spares: Spares,
}

/// `Survey` in `slots.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::assembly) struct Survey {
    /// In scalars.
    pub longest_row: usize,
    pub most_members: usize,
    has_repeats: usize,
}
const _: () = assert!(size_of::<Survey>() == 24);

/// `Plan` in `plan.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::assembly) struct PlanView {
    shape: ShapeView,
    starts: u64,
    members: u64,
    offsets: u64,
    rows: usize,
    slots: u64,
    slot_bytes: usize,
    usual_width: usize,
    slot_starts: u64,
    has_repeats: u64,
    matrix_rows: u64,
}
const _: () = assert!(size_of::<PlanView>() == 136);

impl Plan {
    pub fn new(mut set: Incidence, graph: &CrsGraph) -> Result<Result<Self, Incomplete>> {
        let device = graph.device();
        // Asked for first, since that takes a while and the GPU is still busy with the graph.
        let slots = slots::likely_room(&set, device)?;
        let locality = Locality::sample(&set, device)?.within_cells();
        let matrix_rows = row_order::reorder(&mut set, graph, locality)?;
        let Incidence { block, order, shape, gpu_shape, rows, columns, by_row, nodes } = set;
        let mut plan = Self {
            positions: Buffer::from_slice(order.positions().unwrap_or_default(), device)?,
            block,
            order,
            shape,
            gpu_shape,
            by_row,
            matrix_rows,
            slots,
            slot_starts: Buffer::zeros(0, device)?,
            has_repeats: Buffer::zeros(0, device)?,
            survey: Survey::zeroed(),
            locality,
            sorted_starts: OnceLock::new(),
            spares: Spares::default(),
        };
        plan.take_survey(&rows, &columns, graph)?;
        Ok(plan.find_slots(&columns, nodes.as_deref(), graph)?.map(|()| plan))
    }

    pub fn reorders_rows(&self) -> bool {
        !self.matrix_rows.is_empty()
    }

    /// Whether all slots are narrow and no cell names a column twice.
    pub fn has_plain_rows(&self) -> bool {
        self.has_repeats.is_empty() && self.survey.longest_row <= LONGEST_NARROW_ROW * self.block
    }

    /// Whether the slots of all members follow each other, from one row to the next too.
    pub fn has_packed_slots(&self) -> bool {
        self.slot_starts.is_empty()
    }

    pub fn view(&self, graph: &CrsGraph) -> PlanView {
        PlanView {
            shape: self.gpu_shape.view,
            starts: self.by_row.starts.address(0),
            members: self.by_row.members.address(0),
            offsets: graph.offsets().address(0),
            rows: self.by_row.len(),
            slots: self.slots.address(0),
            slot_bytes: self.slots.len(),
            usual_width: self.shape.usual.1,
            slot_starts: self.slot_starts.address(0),
            has_repeats: self.has_repeats.address(0),
            matrix_rows: self.matrix_rows.address(0),
        }
    }

    pub fn bytes(&self) -> usize {
        self.by_row.starts.bytes()
            + self.by_row.members.bytes()
            + self.slots.bytes()
            + self.gpu_shape.bytes()
            + self.matrix_rows.bytes()
            + self.slot_starts.bytes()
            + self.has_repeats.bytes()
            + self.positions.bytes()
    }
}
