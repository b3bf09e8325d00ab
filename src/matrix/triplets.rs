//! Sum-into and replace from arrays of triplets on the matrix's device.

use super::edit::report_misses;
use super::{Change, CrsMatrix};
use crate::device::Buffer;
use crate::error::{Result, ensure};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal};
use crate::rows::edit::{self, Action, Batch, Misses, Triplets};
use crate::scalar::Scalar;

impl<S: Scalar> CrsMatrix<S> {
    /// Adds (row, column, value) triplets in global ordinals that are on the matrix's device, as
    /// [`edit`](Self::edit) would one by one. Only those for other ranks pass through the host.
    /// Collective; waits for the GPU.
    pub fn sum_into_triplets(
        &mut self,
        rows: &Buffer<GlobalOrdinal>,
        columns: &Buffer<GlobalOrdinal>,
        values: &Buffer<S>,
    ) -> Result<()> {
        self.edit_triplets(
            "CrsMatrix::sum_into_triplets",
            Action::SUM,
            Triplets { rows, columns, values, part: 0..values.len() },
        )
    }

    /// As [`sum_into_triplets`](Self::sum_into_triplets), but the last value wins. Collective.
    pub fn replace_triplets(
        &mut self,
        rows: &Buffer<GlobalOrdinal>,
        columns: &Buffer<GlobalOrdinal>,
        values: &Buffer<S>,
    ) -> Result<()> {
        self.edit_triplets(
            "CrsMatrix::replace_triplets",
            Action::REPLACE,
            Triplets { rows, columns, values, part: 0..values.len() },
        )
    }

    fn edit_triplets(
        &mut self,
        operation: &str,
        action: Action,
        triplets: Triplets<'_, S>,
    ) -> Result<()> {
        // Grouping a triplet by row takes this many local ordinals.
        const SCRATCH_PER_TRIPLET: usize = 3 * size_of::<LocalOrdinal>();
        const LONGEST_PART: usize = 1 << 30;
        let (graph, device, mut foreign) = (&self.graph, self.graph.device(), Batch::default());
        self.comm().assert_same(operation);
        let Triplets { rows, columns, values, .. } = triplets;
        let mut apply_own = || {
            let len = values.len();
            ensure!(
                rows.len() == len && columns.len() == len,
                "{operation}: {} rows, {} columns and {len} values; give as many of each",
                rows.len(),
                columns.len()
            );
            device.check_holds(operation, "the buffer of rows", rows)?;
            device.check_holds(operation, "the buffer of columns", columns)?;
            device.check_holds(operation, "the buffer of values", values)?;
            // Every part costs a pass over all rows, so smaller parts would be wasteful.
            let step = (device.scratch_budget() / SCRATCH_PER_TRIPLET)
                .max(graph.row_map().len())
                .clamp(1, LONGEST_PART);
            let mut misses = Misses::default();
            for start in (0..len).step_by(step) {
                let part = Triplets { part: start..len.min(start + step), ..triplets };
                misses.join(edit::apply_triplets(
                    device,
                    graph.rows(),
                    &mut self.values,
                    action,
                    part,
                    &mut foreign,
                )?);
            }
            report_misses(operation, graph, graph.row_map().comm().rank(), misses)
        };
        let own = apply_own();
        self.history.note(if action == Action::SUM { Change::AddedTo } else { Change::Edited });
        self.finish_edit(operation, own, foreign)
    }
}
