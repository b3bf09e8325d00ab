//! The refill on the host.

use std::ops::Range;

use super::schedule::Deferred;
use super::{Plan, mark};
use crate::assembly::Fill;
use crate::assembly::plan::{Evaluate, NARROW_SKIP, Pair, Source};
use crate::assembly::shape::with_constant_size;
use crate::device::{Buffer, Disjoint};
use crate::error::{Error, Result};
use crate::graph::CrsGraph;
use crate::ordinal::{LOCAL_SKIP, LocalOrdinal, Offset};
use crate::scalar::Scalar;

/// Cells are evaluated in batches that stay in the first-level cache until they are added.
const BATCH_BYTES: usize = 16 << 10;

/// Batches between polls of the messages under way.
const BATCHES_PER_POLL: usize = 64;

/// What one thread keeps between refills: a batch, and the deferred rows of a round.
struct Scratch<S> {
    batch: [Vec<S>; 2],
    stash: [Vec<S>; 2],
}

/// Cell values, as one thread gets them.
enum Input<'a, S> {
    Stored([&'a [S]; 2]),
    Evaluated(&'a mut dyn Evaluate<S>),
}

/// One refill. Threads write through it to the rows that the schedule gives them.
struct Sweep<'a, S> {
    plan: &'a Plan,
    offsets: &'a [Offset],
    into: Pair<Disjoint<'a, S>>,
    /// `FIRST` when overwriting, else nothing.
    zeroing: u8,
}

impl Plan {
    pub fn run<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        source: Source<'_, '_, S>,
        poll: &mut dyn FnMut(),
    ) -> Result<()> {
        let (threads, schedule) = (graph.device().pool(), &self.schedule);
        assert!(
            into.matrix.as_ref().is_none_or(|values| values.len() == graph.pattern().entries())
        );
        let into = into.map(|values| Disjoint::new(values.on_host_mut()));
        let zeroing = if fill == Fill::Overwrite { mark::FIRST } else { 0 };
        let sweep = Sweep { plan: self, offsets: graph.offsets().on_host(), into, zeroing };
        let mut inputs: Vec<_> = match source {
            Source::Stored(stored) => {
                let slices = [stored.matrix, stored.vector]
                    .map(|values| values.map_or(&[][..], Buffer::on_host));
                (0..schedule.threads).map(|_| Input::Stored(slices)).collect()
            }
            Source::Host(evaluators) => {
                evaluators.iter_mut().map(|evaluator| Input::Evaluated(&mut **evaluator)).collect()
            }
            Source::Function(_) => unreachable!("a host plan is compiled for no function"),
        };
        let new_scratch = || {
            Ok::<_, Error>(
                (0..schedule.threads)
                    .map(|_| Scratch { batch: [vec![], vec![]], stash: [vec![], vec![]] })
                    .collect(),
            )
        };
        let mut scratch = self.spares.lease::<Vec<Scratch<S>>, _>(|_| true, new_scratch)?;

        if fill == Fill::Overwrite {
            // SAFETY: no other thread runs yet.
            self.untouched.iter().for_each(|rows| unsafe { sweep.zero(rows.clone()) });
        }
        for first_chunk in (0..schedule.rounds()).map(|round| round * schedule.threads) {
            threads.each_beside(
                scratch.iter_mut().zip(&mut inputs).zip(first_chunk..),
                |((scratch, input), chunk)| {
                    sweep.chunk(schedule.turns(chunk), input, scratch, poll)
                },
                |((scratch, input), chunk)| {
                    sweep.chunk(schedule.turns(chunk), input, scratch, &mut || {})
                },
            );
            threads.each(0..schedule.threads, |thread| {
                for (scratch, chunk) in scratch.iter().zip(first_chunk..) {
                    schedule
                        .deferred(chunk, thread)
                        .iter()
                        .for_each(|deferred| sweep.add_deferred(deferred, &scratch.stash));
                }
            });
        }
        Ok(())
    }
}

/// Some cells' matrices or vectors: all in the caller's order, or only these in order of id.
#[derive(Clone, Copy)]
struct Batch<'a, S> {
    values: &'a [S],
    is_whole: bool,
}

impl<S: Scalar> Sweep<'_, S> {
    fn chunk(
        &self,
        turns: Range<usize>,
        input: &mut Input<'_, S>,
        scratch: &mut Scratch<S>,
        poll: &mut dyn FnMut(),
    ) {
        let (plan, sizes) = (self.plan, &self.plan.sequence.shape_by_turn);
        let Scratch { batch, stash } = scratch;
        stash.iter_mut().for_each(Vec::clear);
        for (count, turns) in sizes.runs(turns, BATCH_BYTES / size_of::<S>()).enumerate() {
            let ([matrices, vectors], is_whole) = match input {
                Input::Stored(stored) => (*stored, true),
                Input::Evaluated(evaluator) => {
                    let [matrices, vectors] = batch;
                    matrices.resize(
                        self.into.matrix.map_or(0, |_| sizes.values.span_of(turns.clone()).len()),
                        S::zero(),
                    );
                    vectors.resize(
                        self.into.vector.map_or(0, |_| sizes.rows.span_of(turns.clone()).len()),
                        S::zero(),
                    );
                    evaluator.evaluate(turns.clone(), matrices, vectors);
                    ([&matrices[..], &vectors[..]], false)
                }
            };
            if let Some(into) = self.into.matrix {
                let (turns, batch, stash) =
                    (turns.clone(), Batch { values: matrices, is_whole }, &mut stash[0]);
                with_constant_size!(plan.shape.shape.uniform(), |size| match plan.block {
                    1 => self.add_matrices(size, 1, into, turns, batch, stash),
                    2 => self.add_matrices(size, 2, into, turns, batch, stash),
                    3 => self.add_matrices(size, 3, into, turns, batch, stash),
                    block => self.add_matrices(size, block, into, turns, batch, stash),
                });
            }
            if let Some(into) = self.into.vector {
                self.add_vectors(into, turns, Batch { values: vectors, is_whole }, &mut stash[1]);
            }
            if count % BATCHES_PER_POLL == 0 {
                poll();
            }
        }
    }

    /// The hot loop. `size` and `block` are the plan's own.
    #[inline(always)]
    fn add_matrices(
        &self,
        size: Option<(usize, usize)>,
        block: usize,
        into: Disjoint<'_, S>,
        turns: Range<usize>,
        batch: Batch<'_, S>,
        stash: &mut Vec<S>,
    ) {
        let (plan, shape, area) = (self.plan, &self.plan.shape.shape, block * block);
        let (all_rows, mut next) = (plan.rows.on_host(), 0);
        for cell in turns.map(|turn| plan.sequence.cell(turn)) {
            let (height, width, first_row, first_slot) = match size {
                Some((height, width)) => (height, width, cell * height, cell * height * width),
                None => (
                    shape.rows.length(cell),
                    shape.columns.length(cell),
                    shape.rows.start(cell),
                    shape.values.start(cell),
                ),
            };
            let values = &batch.values[if batch.is_whole { first_slot * area } else { next }..]
                [..height * width * area];
            let (rows, marks) =
                (&all_rows[first_row..][..height], &plan.marks[first_row..][..height]);
            let slots = &plan.slots.narrow[first_slot..][..height * width];
            next += values.len();

            for i in (0..height).filter(|&i| rows[i] != LOCAL_SKIP) {
                let (slots, values) =
                    (&slots[i * width..][..width], &values[i * width * area..][..width * area]);
                if marks[i] & mark::DEFERRED != 0 {
                    stash.extend_from_slice(values);
                    continue;
                }
                // SAFETY: this chunk leads the row in this round, or it would defer.
                let sums =
                    unsafe { into.slice(self.span(rows[i] as usize..rows[i] as usize + 1, block)) };
                if marks[i] & self.zeroing != 0 {
                    sums.fill(S::zero());
                }
                if marks[i] & (mark::PARTIAL | mark::WIDE) != 0 {
                    self.add_carefully(first_row + i, values, sums);
                } else {
                    // SAFETY: the slots are this row's, and none is skipped.
                    unsafe { add_through(slots, block, values, sums) };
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
                &batch.values[if batch.is_whole { cell_row * block } else { next }..][..block];
            next += block;
            if marks & mark::DEFERRED != 0 {
                stash.extend_from_slice(values);
            } else if row != LOCAL_SKIP {
                // SAFETY: this chunk leads the row in this round, or it would defer.
                let sums = unsafe { into.slice(row as usize * block..(row as usize + 1) * block) };
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = if marks & self.zeroing != 0 { S::zero() } else { *sum } + value;
                }
            }
        }
    }

    fn add_deferred(&self, deferred: &Deferred, [matrices, vectors]: &[Vec<S>; 2]) {
        let (row, block) = (deferred.row as usize, self.plan.block);
        if let Some(into) = self.into.matrix {
            // SAFETY: the schedule gives each deferred row to one thread.
            let sums = unsafe { into.slice(self.span(row..row + 1, block)) };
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
    #[inline(never)]
    fn add_carefully(&self, cell_row: usize, values: &[S], sums: &mut [S]) {
        let (plan, block) = (self.plan, self.plan.block);
        let at = plan.shape.locate(plan.shape.shape.uniform(), cell_row);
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
    fn span(&self, rows: Range<usize>, block: usize) -> Range<usize> {
        self.offsets[rows.start * block] as usize..self.offsets[rows.end * block] as usize
    }

    /// # Safety
    /// No other thread may be using these rows.
    unsafe fn zero(&self, rows: Range<usize>) {
        let block = self.plan.block;
        for (into, span) in [
            (self.into.matrix, self.span(rows.clone(), block)),
            (self.into.vector, rows.start * block..rows.end * block),
        ] {
            // SAFETY: the caller's promise.
            into.into_iter().for_each(|into| unsafe { into.slice(span.clone()) }.fill(S::zero()));
        }
    }
}

/// Adds one row of blocks of a cell matrix to the `block` matrix rows in `sums`.
///
/// # Safety
/// Each slot must be less than the number of blocks in those rows.
#[inline(always)]
unsafe fn add_through<S: Scalar>(slots: &[u8], block: usize, values: &[S], sums: &mut [S]) {
    let (length, row_width) = (sums.len() / block, slots.len() * block);
    for (j, &slot) in slots.iter().enumerate() {
        for i in 0..block {
            let start = i * length + slot as usize * block;
            // SAFETY: the caller's promise.
            let sums = unsafe { sums.get_unchecked_mut(start..start + block) };
            sums.iter_mut()
                .zip(&values[i * row_width + j * block..][..block])
                .for_each(|(sum, &value)| *sum += value);
        }
    }
}
