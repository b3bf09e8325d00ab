//! Reading a matrix's rows.

use std::borrow::Cow;

use super::CrsMatrix;
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};
use crate::scalar::Scalar;

/// One rank's rows on the host.
#[derive(Debug)]
pub struct HostRows<'a, S: Scalar> {
    graph: &'a CrsGraph,
    offsets: Cow<'a, [Offset]>,
    columns: Cow<'a, [LocalOrdinal]>,
    values: Cow<'a, [S]>,
}

impl<S: Scalar> CrsMatrix<S> {
    /// This rank's rows: borrowed from a host matrix, copied from a GPU one. Waits for the GPU.
    pub fn host_rows(&self) -> Result<HostRows<'_, S>> {
        let graph = &self.graph;
        Ok(HostRows {
            graph,
            offsets: graph.offsets().host()?,
            columns: graph.columns().host()?,
            values: self.values.host()?,
        })
    }
}

impl<S: Scalar> HostRows<'_, S> {
    /// The ascending local columns of a local row, and their values.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn local_row(&self, row: LocalOrdinal) -> (&[LocalOrdinal], &[S]) {
        let span = self.offsets[row as usize] as usize..self.offsets[row as usize + 1] as usize;
        (&self.columns[span.clone()], &self.values[span])
    }

    /// The global columns and values of a row, if this rank owns it, by ascending local column.
    pub fn global_row(
        &self,
        row: GlobalOrdinal,
    ) -> Option<impl ExactSizeIterator<Item = (GlobalOrdinal, S)>> {
        self.graph.row_map().global_to_local(row).map(|local| self.by_ids(local))
    }

    /// Every entry of this rank, as global row, global column and value.
    pub fn entries(&self) -> impl Iterator<Item = (GlobalOrdinal, GlobalOrdinal, S)> {
        let rows = self.graph.row_map().ids().zip(0..);
        rows.flat_map(|(row, local)| {
            self.by_ids(local).map(move |(column, value)| (row, column, value))
        })
    }

    pub(super) fn by_ids(
        &self,
        row: LocalOrdinal,
    ) -> impl ExactSizeIterator<Item = (GlobalOrdinal, S)> {
        let (columns, values) = self.local_row(row);
        columns
            .iter()
            .zip(values)
            .map(|(&column, &value)| (self.graph.column_map().local_to_global(column), value))
    }
}
