//! A matrix before `fill_complete`.

use std::fmt;

use super::{CrsMatrix, RowEdit};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::{OpenRows, Rejected, check_lengths};
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal};
use crate::rows::edit::Action;
use crate::scalar::Scalar;

/// A matrix whose pattern can still grow. It lives on the host, and takes any rank's rows.
///
/// The pattern is all that any rank inserts. An entry takes its owner's calls first, then those of
/// the other ranks in rank order. A sum or replacement in an entry that nobody inserts is an
/// error of [`fill_complete`](Self::fill_complete).
pub struct CrsMatrixBuilder<S>(pub(super) OpenRows<S>);

impl<S: Scalar> CrsMatrixBuilder<S> {
    /// An empty square matrix: the row map is the domain and range map too.
    pub fn new(row_map: &Map) -> Self {
        Self::rectangular(row_map, row_map)
    }

    /// An empty matrix whose columns are the ids of `domain_map`.
    pub fn rectangular(row_map: &Map, domain_map: &Map) -> Self {
        Self(OpenRows::new(row_map, domain_map))
    }

    /// See [`CrsGraph::with_range_map`](crate::CrsGraph::with_range_map).
    pub fn with_range_map(mut self, range_map: &Map) -> Self {
        self.0.range_map = range_map.clone();
        self
    }

    /// Makes the entries part of the pattern, and adds the values to them.
    pub fn insert_global_values(
        &mut self,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()> {
        self.call("insert_global_values", Action::INSERT, row, columns, values)
    }

    /// Sends the rows to their owners and makes the matrix on `device`. Collective.
    pub fn fill_complete(self, device: &Device) -> Result<CrsMatrix<S>, Rejected<Self>> {
        self.finish("CrsMatrixBuilder::fill_complete", device)
            .map_err(|error| Rejected::new(error, self))
    }

    pub(super) fn finish(&self, operation: &str, device: &Device) -> Result<CrsMatrix<S>> {
        let (graph, values) = self.0.finish(operation, device)?;
        let values = graph.row_map().comm().agree(Buffer::from_vec(values, device))?;
        CrsMatrix::from_buffer(&graph, values)
    }

    fn call(
        &mut self,
        operation: &str,
        action: Action,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()> {
        check_lengths(operation, row, columns.len(), values.len(), &self.0.row_map)?;
        self.0.apply(row, action, columns.iter().copied().zip(values.iter().copied()));
        Ok(())
    }
}

impl<S: Scalar> RowEdit<S> for CrsMatrixBuilder<S> {
    fn sum_into_global_values(
        &mut self,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()> {
        self.call("sum_into_global_values", Action::SUM, row, columns, values)
    }

    fn replace_global_values(
        &mut self,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()> {
        self.call("replace_global_values", Action::REPLACE, row, columns, values)
    }
}

impl<S: Scalar> CrsMatrix<S> {
    /// Goes back to a builder on the host with the same maps and values, so that the pattern may
    /// grow. Other matrices on the graph keep it. Waits for the GPU.
    pub fn resume_fill(self) -> Result<CrsMatrixBuilder<S>, Rejected<Self>> {
        let graph = &self.graph;
        let reopened = self.host_rows().map(|rows| {
            let mut open = CrsMatrixBuilder::rectangular(graph.row_map(), graph.domain_map())
                .with_range_map(graph.range_map());
            open.0.shared_ids = graph.parts().shared_ids.clone();
            for row in 0..graph.row_map().len() {
                let (columns, values) = rows.local_row(row as LocalOrdinal);
                open.0.set_row(
                    row,
                    columns.iter().map(|&column| graph.column_map().local_to_global(column)),
                    values,
                );
            }
            open
        });
        reopened.map_err(|error| Rejected::new(error, self))
    }
}

impl<S> fmt::Debug for CrsMatrixBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CrsMatrixBuilder({:?})", self.0.row_map)
    }
}
