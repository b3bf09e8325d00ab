//! Sharing the cells among threads, without atomics or colours and without changing a bit.
//!
//! The cells, in order of id, are cut into chunks, and a *round* gives one chunk to each thread.
//! Of the chunks of a round that name a row, the first adds to it at once, since its cells come
//! first anyway. The others *defer*: they stash those cell rows, which are added in order when the
//! round ends. With any locality that is a thin layer and one round does. If its stashes would not
//! fit the budget, the rounds are made small enough, in the size that defers least.

use std::ops::Range;

use super::mark;
use crate::assembly::setup::incidence::Incidence;
use crate::device::{Device, Disjoint};
use crate::ordinal::LocalOrdinal;

/// The plan serves every scalar, so it budgets for the largest.
const LARGEST_SCALAR_BYTES: usize = 16;

/// A smaller chunk does not repay a thread.
const SMALLEST_CHUNK: usize = 16;

/// Deferred rows are dealt to the threads in runs, so that they seldom share a cache line.
const ROWS_PER_RUN: usize = 16;

/// How many sizes of round are tried, each half of the one before.
const ROUND_SIZES: usize = 5;

/// Starting and ending a round takes each thread about as long as deferring this many scalars.
const ROUND_IN_SCALARS: usize = 32 << 10;

/// Schedules are compared on one in this many rows. It is prime, so that it does not keep step
/// with a regular mesh.
const SAMPLE_STRIDE: usize = 61;

pub(in crate::assembly) struct Schedule {
    pub threads: usize,
    cells: usize,
    cells_per_chunk: usize,
    /// For each chunk, by the thread that adds them and then in order.
    deferred: Vec<Vec<Deferred>>,
}

#[derive(Clone, Copy)]
pub(in crate::assembly) struct Deferred {
    pub row: LocalOrdinal,
    pub cell_row: LocalOrdinal,
    /// How many cell rows, and how many blocks of values, its chunk stashes before it.
    pub rows_before: u32,
    pub values_before: u32,
}

impl Schedule {
    /// Sets the mark `DEFERRED` too.
    pub fn new(set: &Incidence, device: &Device, marks: &mut [u8]) -> Self {
        let affordable = (device.scratch_budget() / LARGEST_SCALAR_BYTES).min(u32::MAX as usize);
        let mut schedule = Self::in_rounds_of(set.order.len(), set, device);
        let may_fit = schedule.estimate_deferred(set, device) <= affordable;
        if !may_fit || schedule.mark_deferred(set, device, marks) > affordable {
            marks.iter_mut().for_each(|marks| *marks &= !mark::DEFERRED);
            schedule = Self::in_small_rounds(affordable, set, device);
            schedule.mark_deferred(set, device, marks);
        }
        let chunks = 0..schedule.rounds() * schedule.threads;
        schedule.deferred =
            device.pool().each(chunks, |chunk| schedule.list_deferred(set, marks, chunk));
        schedule
    }

    /// Without its lists. A round may have up to a cell more for each thread.
    fn in_rounds_of(cells_per_round: usize, set: &Incidence, device: &Device) -> Self {
        let cells = set.order.len();
        let threads = device.threads().min(cells_per_round / SMALLEST_CHUNK).max(1);
        let cells_per_chunk = if threads == 1 { cells } else { cells_per_round.div_ceil(threads) };
        Self { threads, cells, cells_per_chunk: cells_per_chunk.max(1), deferred: Vec::new() }
    }

    /// The cheapest of some schedules whose rounds may defer all their scalars.
    fn in_small_rounds(affordable: usize, set: &Incidence, device: &Device) -> Self {
        let cells = affordable / set.order.shape.most_values;
        let largest = Self::in_rounds_of(cells, set, device);
        let smaller =
            (1..ROUND_SIZES).map(|halvings| Self::in_rounds_of(cells >> halvings, set, device));
        let threads = largest.threads;
        let candidates = smaller.filter(|schedule| schedule.threads == threads).chain([largest]);
        let cost = |schedule: &Self| {
            schedule.estimate_deferred(set, device) + schedule.rounds() * threads * ROUND_IN_SCALARS
        };
        candidates.min_by_key(cost).expect("the largest is among them")
    }

    fn estimate_deferred(&self, set: &Incidence, device: &Device) -> usize {
        self.visit_deferred(set, device, SAMPLE_STRIDE, |_| {}) * SAMPLE_STRIDE
    }

    /// Returns the number of deferred scalars.
    fn mark_deferred(&self, set: &Incidence, device: &Device, marks: &mut [u8]) -> usize {
        let marks = Disjoint::new(marks);
        // SAFETY: a cell row belongs to one row, and a row to one thread.
        self.visit_deferred(set, device, 1, |cell_row| unsafe {
            marks.slice(cell_row..cell_row + 1)[0] |= mark::DEFERRED;
        })
    }

    pub fn rounds(&self) -> usize {
        self.cells.div_ceil(self.cells_per_chunk * self.threads)
    }

    /// The positions, in order of id, of a chunk's cells. Thread `t` has chunk `round * threads + t`.
    pub fn positions(&self, chunk: usize) -> Range<usize> {
        let start = |chunk: usize| self.cells.min(chunk * self.cells_per_chunk);
        start(chunk)..start(chunk + 1)
    }

    /// What a chunk has deferred for `thread` to add. No two threads get the same row.
    pub fn deferred(&self, chunk: usize, thread: usize) -> &[Deferred] {
        let all = &self.deferred[chunk];
        let start = |thread| all.partition_point(|deferred| self.adder(deferred.row) < thread);
        &all[start(thread)..start(thread + 1)]
    }

    pub fn bytes(&self) -> usize {
        self.deferred.iter().map(|chunk| size_of_val(&chunk[..])).sum()
    }

    fn adder(&self, row: LocalOrdinal) -> usize {
        row as usize / ROWS_PER_RUN % self.threads
    }

    /// Calls `found` for each deferred cell row of every `stride`th row, and returns how many
    /// scalars they have in all.
    fn visit_deferred(
        &self,
        set: &Incidence,
        device: &Device,
        stride: usize,
        found: impl Fn(usize) + Sync,
    ) -> usize {
        if self.threads == 1 {
            return 0;
        }
        let locate = |cell_row: LocalOrdinal| set.shape.locate(cell_row as usize);
        let chunk_of = |cell_row: &LocalOrdinal| {
            set.order.position(locate(*cell_row).cell) / self.cells_per_chunk
        };
        let counts = device.pool().each(device.pool().split(set.by_row.len()), |rows| {
            let mut scalars = 0;
            for members in rows
                .step_by(stride)
                .map(|row| set.by_row.of(row))
                .filter(|members| members.first().map(chunk_of) != members.last().map(chunk_of))
            {
                let mut leader = chunk_of(&members[0]);
                for cell_row in members {
                    let chunk = chunk_of(cell_row);
                    if chunk / self.threads != leader / self.threads {
                        leader = chunk;
                    } else if chunk != leader {
                        found(*cell_row as usize);
                        scalars += (locate(*cell_row).width * set.block + 1) * set.block;
                    }
                }
            }
            scalars
        });
        counts.iter().sum()
    }

    fn list_deferred(&self, set: &Incidence, marks: &[u8], chunk: usize) -> Vec<Deferred> {
        if chunk.is_multiple_of(self.threads) {
            return Vec::new();
        }
        let (shape, rows) = (&set.shape, set.rows.on_host());
        let mut by_adder = vec![Vec::new(); self.threads];
        let (mut rows_before, mut values_before) = (0, 0);
        for cell in self.positions(chunk).map(|position| set.order.cell(position)) {
            let (span, width) = (shape.extent(cell).rows(), shape.extent(cell).width);
            for (cell_row, _) in
                span.clone().zip(&marks[span]).filter(|&(_, marks)| marks & mark::DEFERRED != 0)
            {
                let row = rows[cell_row];
                by_adder[self.adder(row)].push(Deferred {
                    row,
                    cell_row: cell_row as LocalOrdinal,
                    rows_before,
                    values_before,
                });
                (rows_before, values_before) = (rows_before + 1, values_before + width as u32);
            }
        }
        by_adder.concat()
    }
}
