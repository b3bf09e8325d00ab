//! Running a user's closure exactly once for each cell.

use std::ops::Range;

use super::exports::Exports;
use super::source::Evaluate;
use crate::assembly::cell_order::CellOrder;
use crate::assembly::pair::Pair;
use crate::assembly::shape::Shape;
use crate::assembly::target::Cell;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// A cell's id, and why it failed.
pub(super) type Failure = (u64, String);

/// A closure that takes a cell, its matrix and its vector, and returns its failure. What is not
/// being assembled is an empty slice. Only this loop is compiled for each of a user's closures.
pub(super) trait Call<S>: Send {
    /// Calls it for some `cells` of a shape, whose values follow each other in `into`. A cell's
    /// position in order of id is its item of `positions`, or else its own number. Returns the
    /// first failure.
    fn call_for(
        &mut self,
        order: &CellOrder,
        shape: &Shape,
        cells: Range<usize>,
        positions: Option<&[LocalOrdinal]>,
        into: Pair<&mut [S]>,
    ) -> Option<Failure>;
}

impl<S: Scalar, F: FnMut(Cell, &mut [S], &mut [S]) -> Option<String> + Send> Call<S> for F {
    fn call_for(
        &mut self,
        order: &CellOrder,
        shape: &Shape,
        cells: Range<usize>,
        positions: Option<&[LocalOrdinal]>,
        into: Pair<&mut [S]>,
    ) -> Option<Failure> {
        const FITS: &str = "the slices hold these cells";
        let (has_matrix, has_vector) = (into.matrix.is_some(), into.vector.is_some());
        let (mut matrices, mut vectors) =
            (into.matrix.unwrap_or_default(), into.vector.unwrap_or_default());
        matrices.fill(S::zero());
        vectors.fill(S::zero());
        let mut failure = None;
        for (run, (height, width)) in shape.runs_in(cells) {
            let (values, rows) =
                (usize::from(has_matrix) * height * width, usize::from(has_vector) * height);
            for k in run {
                let index = order.cell(positions.map_or(k, |positions| positions[k] as usize));
                let matrix = matrices.split_off_mut(..values).expect(FITS);
                let vector = vectors.split_off_mut(..rows).expect(FITS);
                let cell = Cell { index, id: order.id(index) };
                if let Some(cause) = self(cell, matrix, vector) {
                    failure.get_or_insert((cell.id, cause));
                }
            }
        }
        failure
    }
}

/// One thread's calls.
pub(super) struct Caller<'a, S> {
    pub order: &'a CellOrder,
    pub call: Box<dyn Call<S> + 'a>,
    /// The values of the border cells, once those have been evaluated.
    pub border: Option<(&'a Exports, Pair<&'a [S]>)>,
    /// That of the lowest id.
    pub failure: Option<Failure>,
}

impl<S> Caller<'_, S> {
    /// See [`Call::call_for`].
    pub fn call_for(
        &mut self,
        shape: &Shape,
        cells: Range<usize>,
        positions: Option<&[LocalOrdinal]>,
        into: Pair<&mut [S]>,
    ) {
        if let Some(failure) = self.call.call_for(self.order, shape, cells, positions, into) {
            self.failure = self.failure.take().into_iter().chain([failure]).min();
        }
    }
}

impl<S: Scalar> Evaluate<S> for Caller<'_, S> {
    fn evaluate(&mut self, mut positions: Range<usize>, mut into: Pair<&mut [S]>) {
        let shape = &self.order.sorted_shape;
        if let Some((exports, evaluated)) = self.border {
            let border = &exports.border_cells;
            let count_before =
                |position: usize| border.partition_point(|&other| (other as usize) < position);
            let among_border = count_before(positions.start)..count_before(positions.end);
            for (k, &position) in among_border.clone().zip(&border[among_border]) {
                let before = positions.start..position as usize;
                let room = into.split_off(shape.spans(before.clone()).map(|span| span.len()));
                self.call_for(shape, before.clone(), None, room);
                let values = evaluated
                    .zip(exports.border_shape().spans(k..k + 1))
                    .map(|(all, span)| &all[span]);
                into.split_off(values.map(<[S]>::len))
                    .zip(values)
                    .map(|(to, from)| to.copy_from_slice(from));
                positions.start = before.end + 1;
            }
        }
        self.call_for(shape, positions, None, into);
    }
}
