//! Running a user's closure exactly once for each cell.

use std::ops::Range;

use crate::assembly::plan::{Evaluate, Pair};
use crate::assembly::refill::exports::Exports;
use crate::assembly::sequence::Sequence;
use crate::assembly::shape::Shape;
use crate::assembly::target::Cell;
use crate::scalar::Scalar;

/// A cell's id, and why it failed.
pub(super) type Failure = (u64, String);

/// One thread's calls. `F` takes a cell, its matrix and its vector, and returns its failure.
pub(super) struct Caller<'a, S, F> {
    pub sequence: &'a Sequence,
    pub parts: Pair<()>,
    pub call: F,
    /// The values of the cells that have been evaluated already.
    pub kept: Option<(&'a Exports, Pair<&'a [S]>)>,
    /// That of the lowest id.
    pub failure: Option<Failure>,
}

impl<S: Scalar, F: FnMut(Cell, &mut [S], &mut [S]) -> Option<String> + Send> Caller<'_, S, F> {
    /// Calls the closure for some turns, whose values follow each other in the two slices.
    pub fn call_for(
        &mut self,
        turns: impl Iterator<Item = usize>,
        mut matrices: &mut [S],
        mut vectors: &mut [S],
    ) {
        let (sequence, sizes) = (self.sequence, &self.sequence.shape_by_turn);
        matrices.fill(S::zero());
        vectors.fill(S::zero());
        let uniform = sizes.uniform().map(|(height, width)| {
            [
                self.parts.matrix.map_or(0, |()| height * width),
                self.parts.vector.map_or(0, |()| height),
            ]
        });
        for turn in turns {
            let (matrix, vector) = cut(
                uniform.unwrap_or_else(|| lens(self.parts, sizes, turn..turn + 1)),
                &mut matrices,
                &mut vectors,
            );
            let index = sequence.cell(turn);
            let cell = Cell { index, id: sequence.id(index) };
            if let Some(cause) = (self.call)(cell, matrix, vector)
                && self.failure.as_ref().is_none_or(|(lowest, _)| cell.id < *lowest)
            {
                self.failure = Some((cell.id, cause));
            }
        }
    }
}

impl<S: Scalar, F: FnMut(Cell, &mut [S], &mut [S]) -> Option<String> + Send> Evaluate<S>
    for Caller<'_, S, F>
{
    fn evaluate(&mut self, mut turns: Range<usize>, mut matrices: &mut [S], mut vectors: &mut [S]) {
        let (parts, sizes) = (self.parts, &self.sequence.shape_by_turn);
        if let Some((exports, kept)) = self.kept {
            let place =
                |turn: usize| exports.kept_turns.partition_point(|&kept| (kept as usize) < turn);
            for place in place(turns.start)..place(turns.end) {
                let turn = exports.kept_turns[place] as usize;
                let before =
                    cut(lens(parts, sizes, turns.start..turn), &mut matrices, &mut vectors);
                self.call_for(turns.start..turn, before.0, before.1);
                let (matrix, vector) =
                    cut(lens(parts, sizes, turn..turn + 1), &mut matrices, &mut vectors);
                matrix.copy_from_slice(
                    kept.matrix.map_or(&[], |all| &all[exports.kept_shape().values.span(place)]),
                );
                vector.copy_from_slice(
                    kept.vector.map_or(&[], |all| &all[exports.kept_shape().rows.span(place)]),
                );
                turns.start = turn + 1;
            }
        }
        self.call_for(turns, matrices, vectors);
    }
}

/// How many matrix values and vector values are being assembled for some cells.
fn lens(parts: Pair<()>, sizes: &Shape, turns: Range<usize>) -> [usize; 2] {
    [(parts.matrix, &sizes.values), (parts.vector, &sizes.rows)]
        .map(|(part, extents)| part.map_or(0, |()| extents.span_of(turns.clone()).len()))
}

/// Takes that many values off the fronts of the two slices.
#[inline(always)]
fn cut<'m, 'v, S>(
    lens: [usize; 2],
    matrices: &mut &'m mut [S],
    vectors: &mut &'v mut [S],
) -> (&'m mut [S], &'v mut [S]) {
    const FITS: &str = "the slices hold these cells";
    (matrices.split_off_mut(..lens[0]).expect(FITS), vectors.split_off_mut(..lens[1]).expect(FITS))
}
