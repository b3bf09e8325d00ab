//! Adding cell values to their rows, through the slots.

use std::ops::Range;

use super::schedule::Deferred;
use super::{Plan, mark};
use crate::assembly::Fill;
use crate::assembly::plan::{NARROW_SKIP, Pair};
use crate::device::simd::{addresses_first, one_ahead, prefetch_successors};
use crate::device::{Buffer, Disjoint};
use crate::graph::CrsGraph;
use crate::ordinal::{LOCAL_SKIP, LocalOrdinal, Offset};
use crate::scalar::Scalar;

/// In place of a size that is known when compiling.
const ANY: usize = 0;

/// The target of one refill. Threads write through it to the rows that the schedule gives them.
pub(super) struct Sums<'a, S> {
    pub plan: &'a Plan,
    pub into: Pair<Disjoint<'a, S>>,
    offsets: &'a [Offset],
    /// `FIRST` when overwriting, else nothing.
    zeroing: u8,
}

/// The values of all cells in the caller's order, or only of some in order of id.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a, S> {
    pub matrices: &'a [S],
    pub vectors: &'a [S],
    pub is_whole: bool,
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
        assert!(
            into.matrix.as_ref().is_none_or(|values| values.len() == graph.pattern().entries())
        );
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
    /// Only the thread whose chunk they are in may add these turns, during their round.
    pub unsafe fn add_batch(
        &self,
        turns: Range<usize>,
        batch: Batch<'_, S>,
        [matrices, vectors]: &mut [Vec<S>; 2],
    ) {
        if let Some(into) = self.into.matrix {
            let add = match (self.plan.shape.shape.uniform(), self.plan.block) {
                (Some((3, 3)), 1) => Self::add_matrices::<3, 1>,
                (Some((4, 4)), 1) => Self::add_matrices::<4, 1>,
                (Some((8, 8)), 1) => Self::add_matrices::<8, 1>,
                (Some((4, 4)), 3) => Self::add_matrices::<4, 3>,
                (Some((8, 8)), 3) => Self::add_matrices::<8, 3>,
                (_, 1) => Self::add_matrices::<ANY, 1>,
                (_, 2) => Self::add_matrices::<ANY, 2>,
                (_, 3) => Self::add_matrices::<ANY, 3>,
                _ => Self::add_matrices::<ANY, ANY>,
            };
            add(self, into, turns.clone(), batch, matrices);
        }
        if let Some(into) = self.into.vector {
            self.add_vectors(into, turns, batch, vectors);
        }
    }

    /// The hot loop, for square cells of `SIZE` blocks of `BLOCK`.
    fn add_matrices<const SIZE: usize, const BLOCK: usize>(
        &self,
        into: Disjoint<'_, S>,
        turns: Range<usize>,
        batch: Batch<'_, S>,
        stash: &mut Vec<S>,
    ) {
        let (plan, shape, cells) = (self.plan, &self.plan.shape.shape, self.plan.sequence.cells());
        let (all_rows, all_marks, all_slots) =
            (plan.rows.on_host(), &plan.marks[..], &plan.slots.narrow[..]);
        let (offsets, zeroing, block, mut next) =
            (self.offsets, self.zeroing, if BLOCK == ANY { plan.block } else { BLOCK }, 0);
        assert!(turns.end <= shape.cells);
        for turn in turns {
            if plan.is_scattered {
                plan.look_ahead(turn, offsets, into);
            }
            let cell = cells.map_or(turn, |cells| cells[turn] as usize);
            let (height, width, first_row, first_slot) = match SIZE {
                ANY => (
                    shape.rows.length(cell),
                    shape.columns.length(cell),
                    shape.rows.start(cell),
                    shape.values.start(cell),
                ),
                _ => (SIZE, SIZE, cell * SIZE, cell * SIZE * SIZE),
            };
            let (cell_rows, row_len) = (first_row..first_row + height, width * block * block);
            let values = &batch.matrices
                [if batch.is_whole { first_slot * block * block } else { next }..]
                [..height * row_len];
            next += values.len();
            // SAFETY: the cell exists, and the plan's arrays have its shape.
            let (rows, marks, slots) = unsafe {
                let slots = all_slots.get_unchecked(first_slot..first_slot + height * width);
                (
                    all_rows.get_unchecked(cell_rows.clone()),
                    all_marks.get_unchecked(cell_rows.clone()),
                    slots,
                )
            };
            let special = marks.iter().fold(0, |special, marks| special | (marks ^ mark::USED));
            if special & !mark::FIRST != 0 {
                self.add_odd_cell::<SIZE, BLOCK>(into, cell_rows, slots, values, stash);
                continue;
            }
            // SAFETY: a used cell row's row exists.
            let offset = |row: usize| unsafe { *offsets.get_unchecked(row * block) as usize };
            // SAFETY: this chunk leads the cell's rows in this round, or it would defer.
            let sums_from = |start: usize, row: LocalOrdinal| unsafe {
                into.slice_unchecked(start..offset(row as usize + 1))
            };
            if special & zeroing != 0 {
                for (&row, _) in rows.iter().zip(marks).filter(|&(_, marks)| marks & zeroing != 0) {
                    let sums = sums_from(offset(row as usize), row);
                    prefetch_successors(sums);
                    sums.fill(S::zero());
                }
            }
            // SAFETY: it is only asked for the cell's own rows.
            let slots_of = |i: usize| unsafe { slots.get_unchecked(i * width..(i + 1) * width) };
            one_ahead(
                height,
                #[inline(always)]
                |i| (offset(rows[i] as usize), slots_of(i).first_chunk::<SIZE>().copied()),
                // SAFETY: the cell has this row. The slots are the row's, and none is skipped.
                #[inline(always)]
                |i, (start, copied)| unsafe {
                    let values = values.get_unchecked(i * row_len..(i + 1) * row_len);
                    let slots = match &copied {
                        Some(copied) if SIZE != ANY => copied,
                        _ => slots_of(i),
                    };
                    prefetch_successors(values);
                    add_through::<S, BLOCK>(slots, block, values, sums_from(start, rows[i]));
                },
            );
        }
    }

    /// Adds a cell that has a skipped, partial, wide or deferred row.
    #[inline(never)]
    fn add_odd_cell<const SIZE: usize, const BLOCK: usize>(
        &self,
        into: Disjoint<'_, S>,
        cell_rows: Range<usize>,
        slots: &[u8],
        values: &[S],
        stash: &mut Vec<S>,
    ) {
        let (plan, block) = (self.plan, if BLOCK == ANY { self.plan.block } else { BLOCK });
        let width = if SIZE == ANY { slots.len() / cell_rows.len() } else { SIZE };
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
        turns: Range<usize>,
        batch: Batch<'_, S>,
        stash: &mut Vec<S>,
    ) {
        let (plan, block, rows, mut next) =
            (self.plan, self.plan.block, self.plan.rows.on_host(), 0);
        for cell_row in turns.flat_map(|turn| plan.shape.shape.rows.span(plan.sequence.cell(turn)))
        {
            let (row, marks) = (rows[cell_row], plan.marks[cell_row]);
            let values =
                &batch.vectors[if batch.is_whole { cell_row * block } else { next }..][..block];
            next += block;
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
    pub unsafe fn add_deferred(&self, deferred: &Deferred, [matrices, vectors]: &[Vec<S>; 2]) {
        let (row, block) = (deferred.row as usize, self.plan.block);
        if let Some(into) = self.into.matrix {
            // SAFETY: the schedule gives each deferred row to one thread.
            let sums = unsafe { into.slice(self.span(row..row + 1)) };
            self.add_carefully(
                deferred.cell_row as usize,
                &matrices[deferred.values_before as usize * block * block..],
                sums,
            );
        }
        if let Some(into) = self.into.vector {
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
        let at = plan.shape.locate(plan.shape.shape.uniform(), cell_row);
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
        let slot = |j: usize| match plan.marks[cell_row] & mark::WIDE {
            0 => Some(plan.slots.narrow[at.first_value + j])
                .filter(|&slot| slot != NARROW_SKIP)
                .map(LocalOrdinal::from),
            _ => Some(plan.slots.wide[plan.slots.wide_starts[cell_row] + j])
                .filter(|&slot| slot != LOCAL_SKIP),
        };
        let length = sums.len() / block;
        for (j, slot) in (0..at.width).filter_map(|j| Some((j, slot(j)? as usize))) {
            for (i, k) in (0..block).flat_map(|i| (0..block).map(move |k| (i, k))) {
                sums[i * length + slot * block + k] += values[(i * at.width + j) * block + k];
            }
        }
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
