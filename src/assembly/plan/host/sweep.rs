//! The refill on the host: rounds of chunks of batches.

use std::ops::Range;

use super::Plan;
use super::sums::{Batch, Sums};
use crate::assembly::Fill;
use crate::assembly::plan::{Evaluate, Pair, Source};
use crate::device::Buffer;
use crate::error::{Error, Result};
use crate::graph::CrsGraph;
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
        let sums = Sums::new(self, graph, into, fill);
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

        for first_chunk in (0..schedule.rounds()).map(|round| round * schedule.threads) {
            // SAFETY: each chunk of this round goes to one thread.
            let add_chunk = |((scratch, input), chunk), poll: &mut dyn FnMut()| unsafe {
                sums.add_chunk(schedule.turns(chunk), input, scratch, poll)
            };
            let chunks = scratch.iter_mut().zip(&mut inputs).zip(first_chunk..);
            threads.each_beside(
                chunks,
                |own| add_chunk(own, poll),
                |other| add_chunk(other, &mut || {}),
            );
            threads.each(0..schedule.threads, |thread| {
                for (scratch, chunk) in scratch.iter().zip(first_chunk..) {
                    for deferred in schedule.deferred(chunk, thread) {
                        // SAFETY: the round has ended, and this row is this thread's.
                        unsafe { sums.add_deferred(deferred, &scratch.stash) };
                    }
                }
            });
        }
        Ok(())
    }
}

impl<S: Scalar> Sums<'_, S> {
    /// # Safety
    /// As for [`add_batch`](Self::add_batch).
    unsafe fn add_chunk(
        &self,
        turns: Range<usize>,
        input: &mut Input<'_, S>,
        scratch: &mut Scratch<S>,
        poll: &mut dyn FnMut(),
    ) {
        let sizes = &self.plan.sequence.shape_by_turn;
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
            // SAFETY: the caller's promise.
            unsafe { self.add_batch(turns, Batch { matrices, vectors, is_whole }, stash) };
            if count % BATCHES_PER_POLL == 0 {
                poll();
            }
        }
    }
}
