//! Where a refill gets its cell values, and its way to the plan's back end.

use std::ops::Range;

use super::cuda::Computed;
use crate::assembly::Fill;
use crate::assembly::pair::Pair;
use crate::assembly::plan::Plan;
use crate::assembly::shape::Shape;
use crate::device::simd::{copy_past_caches, finish_copies};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::scalar::Scalar;

/// Cells are evaluated in batches that stay in the first-level cache while they are written.
pub(super) const BATCH_BYTES: usize = 16 << 10;

/// One host thread's way to cell values.
pub(super) trait Evaluate<S>: Send {
    /// Writes the values of the cells at these positions in order of id, one after the other.
    fn evaluate(&mut self, positions: Range<usize>, into: Pair<&mut [S]>);
}

pub(super) enum Source<'a, 'b, S> {
    /// On the plan's device, in the caller's order.
    Stored(Pair<&'a Buffer<S>>),
    /// One evaluator for each of the device's threads.
    Host(&'a mut [&'b mut dyn Evaluate<S>]),
    /// Only on a GPU.
    Function(&'a Computed<'a>),
}

impl Plan {
    /// Assembles into the values of a matrix on the plan's graph, of a vector on its row map, or
    /// both. While the host works, it calls `poll` now and then.
    pub(super) fn refill<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        source: Source<'_, '_, S>,
        poll: &mut dyn FnMut(),
    ) -> Result<()> {
        assert!(into.as_ref().map(|values| values.len()).fits(target_lens(graph)));
        match (self, source) {
            (Self::Host(plan), source) => plan.refill(graph, into, fill, source, poll),
            (Self::Cuda(plan), Source::Stored(stored)) => {
                plan.sum_stored(graph, into, fill, stored)
            }
            (Self::Cuda(plan), Source::Host(evaluators)) => {
                plan.sum_in_windows(graph, into, fill, evaluators, poll)
            }
            (Self::Cuda(plan), Source::Function(function)) => {
                plan.compute(graph, into, fill, function)
            }
        }
    }
}

/// The values of a matrix on the graph, and of a vector on its row map.
pub(super) fn target_lens(graph: &CrsGraph) -> Pair<usize> {
    Pair::both(graph.pattern().entries(), graph.pattern().rows())
}

/// Lets all `evaluators` share some `cells` of a shape, a batch at a time.
pub(super) fn evaluate_together<S: Scalar, E: Send>(
    device: &Device,
    evaluators: &mut [E],
    shape: &Shape,
    cells: Range<usize>,
    mut into: Pair<&mut [S]>,
    evaluate: impl Fn(&mut E, Range<usize>, Pair<&mut [S]>) + Sync,
) {
    let lens = |cells: &Range<usize>| shape.spans(cells.clone()).map(|span| span.len());
    let first = shape.extent(cells.start);
    let shares =
        device.pool().split_by(cells.len(), |k| shape.extent(first.cell + k).value - first.value);
    let shares = shares.into_iter().map(|share| first.cell + share.start..first.cell + share.end);
    let pieces = shares
        .zip(evaluators)
        .map(|(share, evaluator)| (evaluator, into.split_off(lens(&share)), share));
    // A GPU reads values from memory faster than from the cores' caches.
    let is_for_bus = device.is_cuda();
    device.pool().each(pieces, |(evaluator, mut piece, share)| {
        let mut scratch = Pair::both(Vec::new(), Vec::new());
        for batch in shape.batches(share, BATCH_BYTES / size_of::<S>()) {
            let values = piece.split_off(lens(&batch));
            if !is_for_bus {
                evaluate(evaluator, batch, values);
                continue;
            }
            let mut in_cache = scratch.as_mut().zip(values.as_ref()).map(|(scratch, values)| {
                scratch.resize(values.len(), S::zero());
                &mut scratch[..]
            });
            evaluate(evaluator, batch, in_cache.reborrow());
            values.zip(in_cache).map(|(to, from)| copy_past_caches(to, from));
        }
        finish_copies();
    });
}
