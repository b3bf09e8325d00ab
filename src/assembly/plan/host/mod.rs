//! The host's plan: cells are taken in order of id and added through their slots.

mod schedule;
mod slots;

use std::ops::Range;
use std::sync::Arc;

pub(in crate::assembly) use schedule::Deferred;
use schedule::Schedule;
use slots::Slots;

use super::{Incomplete, Locality};
use crate::assembly::cell_order::CellOrder;
use crate::assembly::setup::incidence::Incidence;
use crate::assembly::shape::Shape;
use crate::device::{Buffer, Spares, Threads};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;

/// What is special about a cell row, as flags. Most are only `USED`.
pub(in crate::assembly) mod mark {
    /// It is the first for its row, which is zeroed just before, while in cache.
    pub const FIRST: u8 = 1;
    /// Some of its columns are skipped.
    pub const PARTIAL: u8 = 2;
    /// Its row needs wide slots.
    pub const WIDE: u8 = 4;
    /// It waits for the end of the round; see `Schedule`.
    pub const DEFERRED: u8 = 8;
    /// It is not skipped.
    pub const USED: u8 = 16;
}

/// Rows, columns and values are counted in blocks, and cell rows numbered as the caller's.
pub(in crate::assembly) struct Plan {
    pub block: usize,
    pub order: Arc<CellOrder>,
    pub shape: Shape,
    pub rows: Arc<Buffer<LocalOrdinal>>,
    pub marks: Vec<u8>,
    pub slots: Slots,
    pub schedule: Schedule,
    /// The rows that no cell names.
    pub untouched: Vec<Range<usize>>,
    /// See [`Locality::are_cells_scattered`].
    pub is_scattered: bool,
    pub spares: Spares,
}

impl Plan {
    pub fn new(set: Incidence, graph: &CrsGraph) -> Result<Result<Self, Incomplete>> {
        let mut marks = graph.device().pool().zeros(set.rows.len())?;
        let slots = match Slots::find(&set, graph, &mut marks)? {
            Ok(slots) => slots,
            Err(incomplete) => return Ok(Err(incomplete)),
        };
        let schedule = Schedule::new(&set, graph.device(), &mut marks);
        let untouched = rows_without_cells(&set, graph.device().pool());
        let is_scattered = Locality::sample(&set, graph.device())?.are_cells_scattered();
        let Incidence { block, order, shape, rows, .. } = set;
        Ok(Ok(Self {
            block,
            order,
            shape,
            rows,
            marks,
            slots,
            schedule,
            untouched,
            is_scattered,
            spares: Spares::default(),
        }))
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes()
            + self.marks.len()
            + self.slots.bytes()
            + self.schedule.bytes()
            + self.shape.bytes()
            + self.order.bytes()
    }
}

fn rows_without_cells(set: &Incidence, threads: &Threads) -> Vec<Range<usize>> {
    let starts = set.by_row.starts.on_host();
    let runs = threads.each(threads.split(set.by_row.len()), |rows| {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for row in rows.filter(|&row| starts[row] == starts[row + 1]) {
            match runs.last_mut() {
                Some(run) if run.end == row => run.end += 1,
                _ => runs.push(row..row + 1),
            }
        }
        runs
    });
    runs.concat()
}
