//! What a refill fills, and what its closure sees and returns.

use std::fmt::Display;

use super::pair::Pair;
use crate::device::Buffer;
use crate::error;
use crate::graph::CrsGraph;
use crate::matrix::CrsMatrix;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// What the sums start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// From +0.0, also in entries that no cell names.
    Overwrite,
    /// From the stored values.
    Add,
}

/// The cell that a closure is called for.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub(super) index: usize,
    pub(super) id: u64,
}

impl Cell {
    /// Its position in this rank's [`Cells`](crate::Cells).
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its id; see [`Cells::with_ids`](crate::Cells::with_ids).
    #[inline]
    pub fn id(&self) -> u64 {
        self.id
    }
}

/// What a cell's closure returns: `()`, or a `Result` if it can fail.
pub trait CellOutcome {
    /// Why the cell failed, if it did.
    fn failure(self) -> Option<String>;
}

impl CellOutcome for () {
    #[inline]
    fn failure(self) -> Option<String> {
        None
    }
}

impl<E: Display> CellOutcome for Result<(), E> {
    #[inline]
    fn failure(self) -> Option<String> {
        self.err().map(|cause| cause.to_string())
    }
}

/// What can be assembled: `&mut matrix`, `&mut vector`, or `(&mut matrix, &mut vector)`.
pub trait Target: sealed::Sealed {
    /// The type of the values.
    type Scalar: Scalar;

    /// One cell's zeroed values: its row-major matrix, its vector, or the two as a pair.
    type Local<'c>;

    /// All cells' values, one cell after the other: a `&Buffer`, or two as a pair.
    type Stored<'b>;

    #[doc(hidden)]
    const PARTS: Pair<()>;

    /// Checks that it lives on this graph, or on its row map.
    #[doc(hidden)]
    fn check_on(&self, operation: &str, graph: &CrsGraph) -> error::Result<()>;

    #[doc(hidden)]
    fn parts(&mut self) -> Parts<'_, Self::Scalar>;

    #[doc(hidden)]
    fn local<'c>(matrix: &'c mut [Self::Scalar], vector: &'c mut [Self::Scalar])
    -> Self::Local<'c>;

    /// The reverse of `local`. What is not being assembled is empty.
    #[doc(hidden)]
    fn split<'c>(local: Self::Local<'c>) -> (&'c mut [Self::Scalar], &'c mut [Self::Scalar]);

    #[doc(hidden)]
    fn stored<'b>(stored: Self::Stored<'b>) -> Pair<&'b Buffer<Self::Scalar>>;
}

type Parts<'a, S> = (Option<&'a mut CrsMatrix<S>>, Option<&'a mut Vector<S>>);

mod sealed {
    pub trait Sealed {}
}

impl<S> sealed::Sealed for &mut CrsMatrix<S> {}

impl<S: Scalar> Target for &mut CrsMatrix<S> {
    type Scalar = S;
    type Local<'c> = &'c mut [S];
    type Stored<'b> = &'b Buffer<S>;
    const PARTS: Pair<()> = Pair::of_matrix(());

    fn check_on(&self, operation: &str, graph: &CrsGraph) -> error::Result<()> {
        graph.check_is(operation, "the matrix", self.graph())
    }

    fn parts(&mut self) -> Parts<'_, S> {
        (Some(self), None)
    }

    fn local<'c>(matrix: &'c mut [S], _: &'c mut [S]) -> Self::Local<'c> {
        matrix
    }

    fn split<'c>(matrix: Self::Local<'c>) -> (&'c mut [S], &'c mut [S]) {
        (matrix, &mut [])
    }

    fn stored<'b>(matrices: Self::Stored<'b>) -> Pair<&'b Buffer<S>> {
        Pair::of_matrix(matrices)
    }
}

impl<S> sealed::Sealed for &mut Vector<S> {}

impl<S: Scalar> Target for &mut Vector<S> {
    type Scalar = S;
    type Local<'c> = &'c mut [S];
    type Stored<'b> = &'b Buffer<S>;
    const PARTS: Pair<()> = Pair::of_vector(());

    fn check_on(&self, operation: &str, graph: &CrsGraph) -> error::Result<()> {
        self.check_fits(
            operation,
            "the vector",
            ("the row map", graph.row_map()),
            1,
            graph.device(),
        )
    }

    fn parts(&mut self) -> Parts<'_, S> {
        (None, Some(self))
    }

    fn local<'c>(_: &'c mut [S], vector: &'c mut [S]) -> Self::Local<'c> {
        vector
    }

    fn split<'c>(vector: Self::Local<'c>) -> (&'c mut [S], &'c mut [S]) {
        (&mut [], vector)
    }

    fn stored<'b>(vectors: Self::Stored<'b>) -> Pair<&'b Buffer<S>> {
        Pair::of_vector(vectors)
    }
}

impl<S> sealed::Sealed for (&mut CrsMatrix<S>, &mut Vector<S>) {}

impl<S: Scalar> Target for (&mut CrsMatrix<S>, &mut Vector<S>) {
    type Scalar = S;
    type Local<'c> = (&'c mut [S], &'c mut [S]);
    type Stored<'b> = (&'b Buffer<S>, &'b Buffer<S>);
    const PARTS: Pair<()> = Pair::both((), ());

    fn check_on(&self, operation: &str, graph: &CrsGraph) -> error::Result<()> {
        Target::check_on(&self.0, operation, graph).and(Target::check_on(&self.1, operation, graph))
    }

    fn parts(&mut self) -> Parts<'_, S> {
        (Some(self.0), Some(self.1))
    }

    fn local<'c>(matrix: &'c mut [S], vector: &'c mut [S]) -> Self::Local<'c> {
        (matrix, vector)
    }

    fn split<'c>(both: Self::Local<'c>) -> (&'c mut [S], &'c mut [S]) {
        both
    }

    fn stored<'b>((matrices, vectors): Self::Stored<'b>) -> Pair<&'b Buffer<S>> {
        Pair::both(matrices, vectors)
    }
}
