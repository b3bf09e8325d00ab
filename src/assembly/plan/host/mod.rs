//! The host's plan: cells are taken in order of id and added through their slots.

mod lookahead;
mod schedule;
mod slots;
mod sums;
mod sweep;

use std::ops::Range;
use std::sync::Arc;

use schedule::Schedule;
use slots::Slots;

use super::Incomplete;
use crate::assembly::sequence::Sequence;
use crate::assembly::setup::incidence::Incidence;
use crate::assembly::shape::IndexedShape;
use crate::device::{Buffer, Spares, Threads};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;

/// What is special about a cell row, as flags. Most are only `USED`.
mod mark {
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
    block: usize,
    sequence: Arc<Sequence>,
    shape: IndexedShape,
    rows: Arc<Buffer<LocalOrdinal>>,
    marks: Vec<u8>,
    slots: Slots,
    schedule: Schedule,
    /// The rows that no cell names.
    untouched: Vec<Range<usize>>,
    is_scattered: bool,
    spares: Spares,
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
        let is_scattered = lookahead::is_scattered(&set);
        let Incidence { block, sequence, shape, rows, .. } = set;
        Ok(Ok(Self {
            block,
            sequence,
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
            + self.sequence.bytes()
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
