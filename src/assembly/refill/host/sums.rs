//! Adding cell values to their rows, through the slots.

use std::ops::Range;

use super::lookahead::look_ahead_in_order;
use crate::assembly::Fill;
use crate::assembly::pair::Pair;
use crate::assembly::plan::host::{Deferred, Plan, mark};
use crate::device::simd::{addresses_first, one_ahead, prefetch_successors};
use crate::device::{Buffer, Disjoint};
use crate::graph::CrsGraph;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::scalar::Scalar;

/// In place of a size that is known when compiling.
const ANY: usize = 0;

/// Cells whose runs are shorter than this on average take one loop for all sizes. Such are those at a
/// rank's border, of which it has only its own rows.
const SHORTEST_RUN: usize = 8;

/// The target of one refill. Threads write through it to the rows that the schedule gives them.
pub(super) struct Sums<'a, S> {
    pub plan: &'a Plan,
    pub into: Pair<Disjoint<'a, S>>,
    offsets: &'a [Offset],
    /// `FIRST` when overwriting, else nothing.
    zeroing: u8,
}

/// The cell matrices, or the cell vectors, that a batch reads.
#[derive(Clone, Copy)]
pub(super) enum Batch<'a, S> {
    /// Those of all cells, in the caller's order.
    All(&'a [S]),
    /// Those of the cells that are yet to be added, in order of id.
    InOrder(&'a [S]),
}

impl<'a, S> Batch<'a, S> {
    /// The next `len` values, which start at `first` among those of all cells.
    #[inline(always)]
    fn take(&mut self, first: usize, len: usize) -> &'a [S] {
        match self {
            Self::All(all) => &all[first..][..len],
            Self::InOrder(rest) => rest.split_off(..len).expect("the batch holds its cells"),
        }
    }
}

impl<'a, S: Scalar> Sums<'a, S> {
    /// When overwriting, this zeroes the rows that no cell names.
    pub fn new(
        plan: &'a Plan,
        graph: &'a CrsGraph,
        into: Pair<&'a mut Buffer<S>>,
        fill: Fill,
    ) -> Self {
        let (offsets, block, mut into) =
            (graph.offsets().on_host(), plan.block, into.map(Buffer::on_host_mut));
        for nodes in plan.untouched.iter().filter(|_| fill == Fill::Overwrite) {
            let rows = nodes.start * block..nodes.end * block;
            let entries = offsets[rows.start] as usize..offsets[rows.end] as usize;
            into.matrix.iter_mut().for_each(|values| values[entries.clone()].fill(S::zero()));
            into.vector.iter_mut().for_each(|values| values[rows.clone()].fill(S::zero()));
        }
        let zeroing = if fill == Fill::Overwrite { mark::FIRST } else { 0 };
        Self { plan, into: into.map(Disjoint::new), offsets, zeroing }
    }

    /// # Safety
    /// Only the thread whose chunk they are in may add these positions, during their round.
    pub unsafe fn add_batch(
        &self,
        positions: Range<usize>,
        batch: Pair<Batch<'_, S>>,
        stash: Pair<&mut Vec<S>>,
    ) {
        let (block, parts) = (self.plan.block, self.into.zip(batch).zip(stash));
        if let Some(((into, mut batch), stash)) = parts.matrix {
            let shape = &self.plan.order.sorted_shape;
            let is_mixed = shape.mean_run() < SHORTEST_RUN;
            let runs = shape.runs_in(positions.clone()).take_while(|_| !is_mixed);
            let all =
                is_mixed.then(|| (positions.clone(), (ANY, shape.uniform_width().unwrap_or(ANY))));
            for (run, (height, width)) in runs.chain(all) {
                let add = match (height / block, width / block, block) {
                    (3, 3, 1) => Self::add_matrices::<3, 3, 1>,
                    (4, 4, 1) => Self::add_matrices::<4, 4, 1>,
                    (8, 8, 1) => Self::add_matrices::<8, 8, 1>,
                    (4, 4, 3) => Self::add_matrices::<4, 4, 3>,
                    (8, 8, 3) => Self::add_matrices::<8, 8, 3>,
                    (_, 4, 1) => Self::add_matrices::<ANY, 4, 1>,
                    (_, 8, 1) => Self::add_matrices::<ANY, 8, 1>,
                    (.., 1) => Self::add_matrices::<ANY, ANY, 1>,
                    (.., 2) => Self::add_matrices::<ANY, ANY, 2>,
                    (.., 3) => Self::add_matrices::<ANY, ANY, 3>,
                    _ => Self::add_matrices::<ANY, ANY, ANY>,
                };
                batch = add(self, into, run, !is_mixed, batch, stash);
            }
        }
        if let Some(((into, batch), stash)) = parts.vector {
            self.add_vectors(into, positions, batch, stash);
        }
    }

    /// The hot loop, for cells that `have_one_size` or not. Unless they are `ANY`, `HEIGHT` and
    /// `WIDTH` are their size in blocks, and `BLOCK` the block's. It returns the rest of the batch.
    fn add_matrices<'b, const HEIGHT: usize, const WIDTH: usize, const BLOCK: usize>(
        &self,
        into: Disjoint<'_, S>,
        positions: Range<usize>,
        have_one_size: bool,
        mut batch: Batch<'b, S>,
        stash: &mut Vec<S>,
    ) -> Batch<'b, S> {
        let (plan, mut cursor, cells) =
            (self.plan, self.plan.shape.cursor(), self.plan.order.cells());
        let (all_rows, all_marks, all_slots) =
            (plan.rows.on_host(), &plan.marks[..], &plan.slots.narrow[..]);
        let (offsets, zeroing) = (self.offsets, self.zeroing);
        let block = if BLOCK == ANY { plan.block } else { BLOCK };
        // Cells of one size that lie in order are looked up once for all.
        let is_one_stretch = have_one_size && cells.is_none() && !plan.is_scattered;
        let stretch = if is_one_stretch { positions.len() } else { 1 };
        let mut position = positions.start;
        while position < positions.end {
            if plan.is_scattered {
                plan.look_ahead(position, offsets, into);
            }
            let number = cells.map_or(position, |cells| cells[position] as usize);
            let first = cursor.extent(number, (HEIGHT != ANY).then_some((HEIGHT, WIDTH)));
            let (height, width) = (first.height, if WIDTH == ANY { first.width } else { WIDTH });
            let row_len = width * block * block;
            let cell_len = height * row_len;
            let all_values = batch.take(first.value * block * block, stretch * cell_len);
            position += stretch;
            for k in 0..stretch {
                let cell = first.after(k);
                // SAFETY: the stretch has this cell.
                let values = unsafe { all_values.get_unchecked(k * cell_len..(k + 1) * cell_len) };
                // SAFETY: the cell exists and has this size, and the plan's arrays have its shape.
                let (rows, marks, slots) = unsafe {
                    (
                        all_rows.get_unchecked(cell.rows()),
                        all_marks.get_unchecked(cell.rows()),
                        all_slots.get_unchecked(cell.values()),
                    )
                };
                if block > 1 && stretch > 1 {
                    look_ahead_in_order(rows, marks, slots, offsets, block);
                }
                let special = marks.iter().fold(0, |special, marks| special | (marks ^ mark::USED));
                if special & !mark::FIRST != 0 {
                    self.add_odd_cell::<WIDTH, BLOCK>(into, cell.rows(), slots, values, stash);
                    continue;
                }
                // SAFETY: a used cell row's row exists.
                let offset = |row: usize| unsafe { *offsets.get_unchecked(row * block) as usize };
                // SAFETY: this chunk leads the cell's rows in this round, or it would defer.
                let sums_from = |start: usize, row: LocalOrdinal| unsafe {
                    into.slice_unchecked(start..offset(row as usize + 1))
                };
                if special & zeroing != 0 {
                    for (&row, _) in
                        rows.iter().zip(marks).filter(|&(_, marks)| marks & zeroing != 0)
                    {
                        let sums = sums_from(offset(row as usize), row);
                        prefetch_successors(sums);
                        sums.fill(S::zero());
                    }
                }
                // SAFETY: it is only asked for the cell's own rows.
                let slots_of =
                    |i: usize| unsafe { slots.get_unchecked(i * width..(i + 1) * width) };
                one_ahead(
                    height,
                    #[inline(always)]
                    |i| (offset(rows[i] as usize), slots_of(i).first_chunk::<WIDTH>().copied()),
                    // SAFETY: the cell has this row. The slots are the row's, and none is skipped.
                    #[inline(always)]
                    |i, (start, copied)| unsafe {
                        let values = values.get_unchecked(i * row_len..(i + 1) * row_len);
                        let slots = match &copied {
                            Some(copied) if WIDTH != ANY => copied,
                            _ => slots_of(i),
                        };
                        prefetch_successors(values);
                        add_through::<S, BLOCK>(slots, block, values, sums_from(start, rows[i]));
                    },
                );
            }
        }
        batch
    }

    /// Adds a cell that has a skipped, partial, wide or deferred row.
    #[inline(never)]
    fn add_odd_cell<const WIDTH: usize, const BLOCK: usize>(
        &self,
        into: Disjoint<'_, S>,
        cell_rows: Range<usize>,
        slots: &[u8],
        values: &[S],
        stash: &mut Vec<S>,
    ) {
        let (plan, block) = (self.plan, if BLOCK == ANY { self.plan.block } else { BLOCK });
        let width = if WIDTH == ANY { slots.len() / cell_rows.len() } else { WIDTH };
        let len = width * block * block;
        prefetch_successors(values);
        for (i, cell_row) in cell_rows.enumerate() {
            let (row, marks, values) = (
                plan.rows.on_host()[cell_row] as usize,
                plan.marks[cell_row],
                &values[i * len..][..len],
            );
            if marks & mark::DEFERRED != 0 {
                stash.extend_from_slice(values);
            } else if marks & mark::USED != 0 {
                // SAFETY: this chunk leads the row in this round, or it would defer.
                let sums = unsafe { into.slice(self.span(row..row + 1)) };
                if marks & self.zeroing != 0 {
                    sums.fill(S::zero());
                }
                if marks & (mark::PARTIAL | mark::WIDE) == 0 {
                    // SAFETY: the slots are this row's, and none is skipped.
                    unsafe {
                        add_through::<S, BLOCK>(&slots[i * width..][..width], block, values, sums)
                    };
                } else {
                    self.add_carefully(cell_row, values, sums);
                }
            }
        }
    }

    fn add_vectors(
        &self,
        into: Disjoint<'_, S>,
        positions: Range<usize>,
        mut batch: Batch<'_, S>,
        stash: &mut Vec<S>,
    ) {
        let (plan, block, rows) = (self.plan, self.plan.block, self.plan.rows.on_host());
        for cell_row in
            positions.flat_map(|position| plan.shape.extent(plan.order.cell(position)).rows())
        {
            let (row, marks, values) =
                (rows[cell_row], plan.marks[cell_row], batch.take(cell_row * block, block));
            if marks & mark::DEFERRED != 0 {
                stash.extend_from_slice(values);
            } else if marks & mark::USED != 0 {
                // SAFETY: this chunk leads the row in this round, or it would defer.
                let sums = unsafe { into.slice(row as usize * block..(row as usize + 1) * block) };
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = if marks & self.zeroing != 0 { S::zero() } else { *sum } + value;
                }
            }
        }
    }

    /// # Safety
    /// Only the thread that the schedule gives it to may add a deferred row, after its round.
    pub unsafe fn add_deferred(&self, deferred: &Deferred, stash: Pair<&Vec<S>>) {
        let (row, block) = (deferred.row as usize, self.plan.block);
        if let Some((into, matrices)) = self.into.zip(stash).matrix {
            // SAFETY: the schedule gives each deferred row to one thread.
            let sums = unsafe { into.slice(self.span(row..row + 1)) };
            self.add_carefully(
                deferred.cell_row as usize,
                &matrices[deferred.values_before as usize * block * block..],
                sums,
            );
        }
        if let Some((into, vectors)) = self.into.zip(stash).vector {
            // SAFETY: as above.
            let sums = unsafe { into.slice(row * block..(row + 1) * block) };
            sums.iter_mut()
                .zip(&vectors[deferred.rows_before as usize * block..])
                .for_each(|(sum, &value)| *sum += value);
        }
    }

    /// Adds any cell row, whose values come first in `values`.
    fn add_carefully(&self, cell_row: usize, values: &[S], sums: &mut [S]) {
        let (plan, block) = (self.plan, self.plan.block);
        let at = plan.shape.locate(cell_row);
        if plan.marks[cell_row] & (mark::PARTIAL | mark::WIDE) == 0 {
            let (slots, values) = (
                &plan.slots.narrow[at.first_value..][..at.width],
                &values[..at.width * block * block],
            );
            // SAFETY: the slots are this row's, and none is skipped.
            return unsafe {
                match block {
                    1 => add_through::<S, 1>(slots, 1, values, sums),
                    3 => add_through::<S, 3>(slots, 3, values, sums),
                    _ => add_through::<S, ANY>(slots, block, values, sums),
                }
            };
        }
        let length = sums.len() / block;
        plan.slots.of(cell_row, at, plan.marks[cell_row]).enumerate().for_each(|(j, slot)| {
            match slot {
                None => {}
                Some(slot) if block == 1 => sums[slot] += values[j],
                Some(slot) => {
                    for (i, k) in (0..block).flat_map(|i| (0..block).map(move |k| (i, k))) {
                        sums[i * length + slot * block + k] +=
                            values[(i * at.width + j) * block + k];
                    }
                }
            }
        });
    }

    /// The matrix's values in some rows of blocks.
    #[inline(always)]
    fn span(&self, rows: Range<usize>) -> Range<usize> {
        let block = self.plan.block;
        self.offsets[rows.start * block] as usize..self.offsets[rows.end * block] as usize
    }
}

/// Adds one row of blocks of a cell matrix to the `block` matrix rows in `sums`. `BLOCK` is that
/// number too, or `ANY`.
///
/// # Safety
/// Each slot must be less than the number of blocks in those rows, and have a block in `values`.
#[inline(always)]
unsafe fn add_through<S: Scalar, const BLOCK: usize>(
    slots: &[u8],
    block: usize,
    values: &[S],
    sums: &mut [S],
) {
    let (length, row_width) = (sums.len() / block, slots.len() * block);
    let mut add = |j: usize, slot: usize| {
        for i in 0..block {
            let (to, from) = (i * length + slot * block, i * row_width + j * block);
            // SAFETY: the caller's promise.
            let (sums, values) = unsafe {
                (sums.get_unchecked_mut(to..to + block), values.get_unchecked(from..from + block))
            };
            if BLOCK == ANY {
                sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
            } else {
                // With all loads before the first store, these become vector instructions.
                let new: [S; BLOCK] = std::array::from_fn(|k| sums[k] + values[k]);
                sums.copy_from_slice(&new);
            }
        }
    };
    if slots.len().is_multiple_of(8) {
        addresses_first::<8, _, _>(slots, usize::from, &mut add);
    } else {
        addresses_first::<4, _, _>(slots, usize::from, &mut add);
    }
}
