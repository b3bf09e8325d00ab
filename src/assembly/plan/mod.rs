//! Where each contribution of a set of cells goes, and the refill that follows that.
//!
//! A contribution's *slot* is its place within its row, in blocks. It takes one byte, except in
//! rows too long for that.

mod cuda;
mod host;

use std::ops::Range;

pub(super) use cuda::{CompiledFor, Computed};

use super::Fill;
use super::setup::incidence::Incidence;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::scalar::Scalar;

/// The one-byte slot of a skipped column, and the most blocks in a row with such slots.
const NARROW_SKIP: u8 = u8::MAX;
const LONGEST_NARROW_ROW: usize = NARROW_SKIP as usize;

pub(super) enum Plan {
    Host(Box<host::Plan>),
    Cuda(Box<cuda::Plan>),
}

/// Something for the matrix, for the vector, or for both.
#[derive(Clone, Copy)]
pub(super) struct Pair<T> {
    pub matrix: Option<T>,
    pub vector: Option<T>,
}

impl<T> Pair<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Pair<U> {
        Pair { matrix: self.matrix.map(&mut convert), vector: self.vector.map(convert) }
    }

    pub fn as_ref(&self) -> Pair<&T> {
        Pair { matrix: self.matrix.as_ref(), vector: self.vector.as_ref() }
    }

    pub fn as_mut(&mut self) -> Pair<&mut T> {
        Pair { matrix: self.matrix.as_mut(), vector: self.vector.as_mut() }
    }
}

impl Pair<usize> {
    /// Whether the lengths that are there are these.
    pub fn fits(self, matrix: usize, vector: usize) -> bool {
        self.matrix.is_none_or(|len| len == matrix) && self.vector.is_none_or(|len| len == vector)
    }
}

/// One host thread's way to cell values.
pub(super) trait Evaluate<S>: Send {
    /// Writes the matrices and the vectors of the cells with these turns, one after the other.
    /// What is not being assembled gets an empty slice.
    fn evaluate(&mut self, turns: Range<usize>, matrices: &mut [S], vectors: &mut [S]);
}

/// Where the cell values come from.
pub(super) enum Source<'a, 'b, S> {
    /// On the plan's device, in the caller's order.
    Stored(Pair<&'a Buffer<S>>),
    /// One evaluator for each of the device's threads.
    Host(&'a mut [&'b mut dyn Evaluate<S>]),
    /// Only on a GPU.
    Function(&'a Computed<'a>),
}

/// A row, in blocks, that lacks a column of one of its cells.
pub(super) struct Incomplete(pub usize);

impl Plan {
    pub fn new(set: Incidence, graph: &CrsGraph) -> Result<Result<Self, Incomplete>> {
        Ok(match graph.device().gpu() {
            None => host::Plan::new(set, graph)?.map(Box::new).map(Self::Host),
            Some(_) => cuda::Plan::new(set, graph)?.map(Box::new).map(Self::Cuda),
        })
    }

    /// Assembles into the values of a matrix on the plan's graph, of a vector on its row map, or
    /// both. A host plan calls `poll` now and then.
    pub fn run<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        source: Source<'_, '_, S>,
        poll: &mut dyn FnMut(),
    ) -> Result<()> {
        match self {
            Self::Host(plan) => plan.run(graph, into, fill, source, poll),
            Self::Cuda(plan) => plan.run(graph, into, fill, source, poll),
        }
    }

    /// What a cell function must be compiled for, if this is a GPU's plan.
    pub fn compiled_for<S>(&self) -> Option<CompiledFor<'_>> {
        match self {
            Self::Host(_) => None,
            Self::Cuda(plan) => Some(plan.compiled_for::<S>()),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Host(plan) => plan.bytes(),
            Self::Cuda(plan) => plan.bytes(),
        }
    }
}

/// Lets all `evaluators` share the cells `items`, whose sizes are in `shape`.
pub(super) fn evaluate_together<S: Scalar, E: Send>(
    device: &Device,
    evaluators: &mut [E],
    shape: &super::shape::Shape,
    items: Range<usize>,
    mut into: Pair<&mut [S]>,
    evaluate: impl Fn(&mut E, Range<usize>, &mut [S], &mut [S]) + Sync,
) {
    let first = items.start;
    let shares =
        device.pool().split_by(items.len(), |k| shape.values.span_of(first..first + k).len());
    let pieces = shares.into_iter().zip(evaluators).map(|(share, evaluator)| {
        let share = first + share.start..first + share.end;
        let cut = |part: &mut Option<_>, len: usize| {
            part.as_mut()
                .and_then(|rest: &mut &mut [S]| rest.split_off_mut(..len))
                .unwrap_or_default()
        };
        let matrices = cut(&mut into.matrix, shape.values.span_of(share.clone()).len());
        (evaluator, matrices, cut(&mut into.vector, shape.rows.span_of(share.clone()).len()), share)
    });
    device.pool().each(pieces, |(evaluator, matrices, vectors, share)| {
        evaluate(evaluator, share, matrices, vectors)
    });
}
