//! Reading cell values back through the slots.

use crate::assembly::pair::Pair;
use crate::assembly::plan::host::{Plan, mark};
use crate::graph::CrsGraph;
use crate::scalar::Scalar;

impl Plan {
    /// Each part is the values of the matrix or vector, and then those of the cells.
    pub(in crate::assembly::refill) fn read<S: Scalar>(
        &self,
        graph: &CrsGraph,
        parts: Pair<(&[S], &mut [S])>,
    ) {
        let (threads, block, rows) = (graph.device().pool(), self.block, self.rows.on_host());
        let row_of = |cell_row: usize| {
            (self.marks[cell_row] & mark::USED != 0).then(|| rows[cell_row] as usize * block)
        };
        if let Some((values, matrices)) = parts.matrix {
            let start = |cell: usize| self.shape.extent(cell).value * block * block;
            threads.each_piece(
                threads.split_by(self.shape.cells(), start),
                matrices,
                start,
                |cells, mut rest| {
                    for cell_row in
                        self.shape.extent(cells.start).row..self.shape.extent(cells.end).row
                    {
                        let at = self.shape.locate(cell_row);
                        let to = rest
                            .split_off_mut(..at.width * block * block)
                            .expect("the piece holds these cells");
                        to.fill(S::zero());
                        let Some(row) = row_of(cell_row) else { continue };
                        for i in 0..block {
                            let from = &values[graph.pattern().span(row + i)];
                            self.slots.of(cell_row, at, self.marks[cell_row]).enumerate().for_each(
                                |(j, slot)| {
                                    let Some(slot) = slot else { return };
                                    (0..block).for_each(|k| {
                                        to[(i * at.width + j) * block + k] = from[slot * block + k]
                                    });
                                },
                            );
                        }
                    }
                },
            );
        }
        if let Some((values, vectors)) = parts.vector {
            threads.each_mut(vectors, |places, vectors| {
                for (place, value) in places.zip(vectors) {
                    *value =
                        row_of(place / block).map_or(S::zero(), |row| values[row + place % block]);
                }
            });
        }
    }
}
