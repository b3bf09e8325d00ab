//! The refill on the host. In each round of the schedule a thread takes a chunk of cells, and
//! evaluates and adds it batch by batch.

mod adjoint;
mod lookahead;
mod sums;

use std::ops::Range;

use sums::{Batch, Sums};

use super::source::{BATCH_BYTES, Evaluate, Source};
use crate::assembly::Fill;
use crate::assembly::pair::Pair;
use crate::assembly::plan::host::Plan;
use crate::device::Buffer;
use crate::error::{Error, Result};
use crate::graph::CrsGraph;
use crate::scalar::Scalar;

/// Batches between polls of the messages under way.
const BATCHES_PER_POLL: usize = 64;

/// What one thread keeps between refills: a batch, and the deferred rows of a round.
struct Scratch<S> {
    batch: Pair<Vec<S>>,
    stash: Pair<Vec<S>>,
}

/// Cell values, as one thread gets them.
enum Input<'a, S> {
    Stored(Pair<&'a [S]>),
    Evaluated(&'a mut dyn Evaluate<S>),
}

impl Plan {
    pub(super) fn refill<S: Scalar>(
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
                (0..schedule.threads).map(|_| Input::Stored(stored.map(Buffer::on_host))).collect()
            }
            Source::Host(evaluators) => {
                evaluators.iter_mut().map(|evaluator| Input::Evaluated(&mut **evaluator)).collect()
            }
            Source::Function(_) => unreachable!("a host plan is compiled for no function"),
        };
        let empty = || Pair::both(Vec::new(), Vec::new());
        let new_scratch = || {
            Ok::<_, Error>(
                (0..schedule.threads).map(|_| Scratch { batch: empty(), stash: empty() }).collect(),
            )
        };
        let mut scratch = self.spares.lease::<Vec<Scratch<S>>, _>(|_| true, new_scratch)?;

        for first_chunk in (0..schedule.rounds()).map(|round| round * schedule.threads) {
            // SAFETY: each chunk of this round goes to one thread.
            let add_chunk = |((scratch, input), chunk), poll: &mut dyn FnMut()| unsafe {
                sums.add_chunk(schedule.positions(chunk), input, scratch, poll)
            };
            let chunks = scratch.iter_mut().zip(&mut inputs).zip(first_chunk..);
            threads.each_beside(chunks.collect(), &mut |own| add_chunk(own, poll), &|other| {
                add_chunk(other, &mut || {})
            });
            threads.each(0..schedule.threads, |thread| {
                for (scratch, chunk) in scratch.iter().zip(first_chunk..) {
                    for deferred in schedule.deferred(chunk, thread) {
                        // SAFETY: the round has ended, and this row is this thread's.
                        unsafe { sums.add_deferred(deferred, scratch.stash.as_ref()) };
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
        positions: Range<usize>,
        input: &mut Input<'_, S>,
        scratch: &mut Scratch<S>,
        poll: &mut dyn FnMut(),
    ) {
        let shape = &self.plan.order.sorted_shape;
        let Scratch { batch, stash } = scratch;
        stash.as_mut().map(Vec::clear);
        let room = BATCH_BYTES / size_of::<S>();
        let evaluator = match input {
            Input::Evaluated(evaluator) => evaluator,
            Input::Stored(stored) => {
                // Nothing need fit a batch, so the mean size of a cell will do.
                let step = BATCHES_PER_POLL * room * shape.cells() / shape.value_count().max(1) + 1;
                for start in positions.clone().step_by(step) {
                    let some = start..positions.end.min(start + step);
                    // SAFETY: the caller's promise.
                    unsafe { self.add_batch(some, stored.map(Batch::All), stash.as_mut()) };
                    poll();
                }
                return;
            }
        };
        for (count, positions) in shape.batches(positions, room).enumerate() {
            let spans = shape.spans(positions.clone()).only(self.into.parts());
            let mut values = batch.as_mut().zip(spans).map(|(values, span)| {
                values.resize(span.len(), S::zero());
                &mut values[..]
            });
            evaluator.evaluate(positions.clone(), values.reborrow());
            let batch = values.map(|values| Batch::InOrder(values));
            // SAFETY: the caller's promise.
            unsafe { self.add_batch(positions, batch, stash.as_mut()) };
            if count % BATCHES_PER_POLL == 0 {
                poll();
            }
        }
    }
}
