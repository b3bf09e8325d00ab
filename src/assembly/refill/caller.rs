//! Running a user's closure exactly once for each cell.

use std::convert::identity;
use std::ops::Range;

use super::exports::Exports;
use super::source::Evaluate;
use crate::assembly::cell_order::CellOrder;
use crate::assembly::pair::Pair;
use crate::assembly::shape::Shape;
use crate::assembly::target::Cell;
use crate::scalar::Scalar;

/// A cell's id, and why it failed.
pub(super) type Failure = (u64, String);

/// One thread's calls. `F` takes a cell, its matrix and its vector, and returns its failure.
/// What is not being assembled is an empty slice.
pub(super) struct Caller<'a, S, F> {
    pub order: &'a CellOrder,
    pub call: F,
    /// The values of the border cells, once those have been evaluated.
    pub border: Option<(&'a Exports, Pair<&'a [S]>)>,
    /// That of the lowest id.
    pub failure: Option<Failure>,
}

impl<S: Scalar, F: FnMut(Cell, &mut [S], &mut [S]) -> Option<String> + Send> Caller<'_, S, F> {
    /// Calls the closure for some `cells` of a shape, whose values follow each other in `into`.
    /// `position` gives each one's position in order of id.
    pub fn call_for(
        &mut self,
        shape: &Shape,
        cells: Range<usize>,
        position: impl Fn(usize) -> usize,
        into: Pair<&mut [S]>,
    ) {
        const FITS: &str = "the slices hold these cells";
        let (order, has_matrix, has_vector) =
            (self.order, into.matrix.is_some(), into.vector.is_some());
        let (mut matrices, mut vectors) =
            (into.matrix.unwrap_or_default(), into.vector.unwrap_or_default());
        matrices.fill(S::zero());
        vectors.fill(S::zero());
        for (run, (height, width)) in shape.runs_in(cells) {
            let (values, rows) =
                (usize::from(has_matrix) * height * width, usize::from(has_vector) * height);
            for index in run.map(|cell| order.cell(position(cell))) {
                let matrix = matrices.split_off_mut(..values).expect(FITS);
                let vector = vectors.split_off_mut(..rows).expect(FITS);
                let cell = Cell { index, id: order.id(index) };
                if let Some(cause) = (self.call)(cell, matrix, vector)
                    && self.failure.as_ref().is_none_or(|(lowest, _)| cell.id < *lowest)
                {
                    self.failure = Some((cell.id, cause));
                }
            }
        }
    }
}

impl<S: Scalar, F: FnMut(Cell, &mut [S], &mut [S]) -> Option<String> + Send> Evaluate<S>
    for Caller<'_, S, F>
{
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
                self.call_for(shape, before.clone(), identity, room);
                let values = evaluated
                    .zip(exports.border_shape().spans(k..k + 1))
                    .map(|(all, span)| &all[span]);
                into.split_off(values.map(<[S]>::len))
                    .zip(values)
                    .map(|(to, from)| to.copy_from_slice(from));
                positions.start = before.end + 1;
            }
        }
        self.call_for(shape, positions, identity, into);
    }
}
