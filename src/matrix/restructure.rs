//! Matrices with a new graph: from arrays, transposed, redistributed, or widened.

use super::edit::report_misses;
use super::{CrsMatrix, CrsMatrixBuilder};
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::graph::CrsGraph;
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, Offset, SKIP};
use crate::rows::edit::{self, Action};
use crate::scalar::Scalar;

impl<S: Scalar> CrsMatrix<S> {
    /// A matrix from this rank's rows in compressed form, in the order of `row_map`. The global
    /// columns of each row must ascend strictly. Collective.
    pub fn from_csr(
        row_map: &Map,
        domain_map: &Map,
        offsets: &[Offset],
        columns: &[GlobalOrdinal],
        values: &[S],
        device: &Device,
    ) -> Result<Self> {
        row_map.comm().agree(check_csr(row_map, offsets, columns, values.len()))?;
        let mut open = CrsMatrixBuilder::rectangular(row_map, domain_map);
        for (row, span) in offsets.windows(2).enumerate() {
            let span = span[0] as usize..span[1] as usize;
            open.0.set_row(row, columns[span.clone()].iter().copied(), &values[span]);
        }
        open.finish("CrsMatrix::from_csr", device)
    }

    /// The transpose, whose rows are on this matrix's domain map. It is built on the host.
    /// Collective.
    pub fn transpose(&self) -> Result<Self> {
        let rows = self.comm().agree(self.host_rows())?;
        let mut open =
            CrsMatrixBuilder::rectangular(self.graph.domain_map(), self.graph.range_map());
        rows.entries().for_each(|(row, column, value)| {
            open.0.apply(column, Action::INSERT, [(row, value)].into_iter())
        });
        open.finish("CrsMatrix::transpose", self.device())
    }

    /// The same matrix with its rows on `row_map`, which becomes the range map, and its columns on
    /// `domain_map`. It is built on the host. Collective.
    pub fn redistribute(&self, row_map: &Map, domain_map: &Map) -> Result<Self> {
        const OPERATION: &str = "CrsMatrix::redistribute";
        let checked = self.graph.row_map().check_same_comm(OPERATION, row_map);
        let rows = self.comm().agree(checked.and_then(|()| self.host_rows()))?;
        let mut open = CrsMatrixBuilder::rectangular(row_map, domain_map);
        for (row, local) in self.graph.row_map().ids().zip(0..) {
            open.0.apply(row, Action::INSERT, rows.by_ids(local));
        }
        open.finish(OPERATION, self.device())
    }

    /// The same matrix on a graph with the same row map and device that has these entries, and
    /// perhaps more. Collective.
    pub fn copy_onto(&self, graph: &CrsGraph) -> Result<Self> {
        const OPERATION: &str = "CrsMatrix::copy_onto";
        let copy = || {
            self.graph.row_map().check_is(
                OPERATION,
                "this matrix's row map",
                "the graph",
                graph.row_map(),
            )?;
            self.device().check_holds(OPERATION, "the graph", graph.offsets())?;
            let mut copy = Self::zeros(graph)?;
            let misses = edit::copy_entries(
                self.device(),
                graph.rows(),
                &mut copy.values,
                self.graph.rows(),
                &self.values,
            )?;
            report_misses(OPERATION, graph, self.comm().rank(), misses).map(|()| copy)
        };
        self.comm().agree(copy())
    }
}

fn check_csr(
    row_map: &Map,
    offsets: &[Offset],
    columns: &[GlobalOrdinal],
    values: usize,
) -> Result<()> {
    let context = format!("CrsMatrix::from_csr on rank {}", row_map.comm().rank());
    let (rows, entries) = (row_map.len(), columns.len());
    ensure!(
        offsets.len() == rows + 1,
        "{context}: {} offsets for {rows} rows; give one more than rows",
        offsets.len()
    );
    ensure!(
        values == entries,
        "{context}: {entries} columns but {values} values; give one value for each column"
    );
    ensure!(
        offsets[0] == 0 && offsets[rows] == entries as Offset,
        "{context}: the offsets run from {} to {}, but must run from 0 to the {entries} entries",
        offsets[0],
        offsets[rows]
    );
    for (row, span) in row_map.ids().zip(offsets.windows(2)) {
        let columns = columns.get(span[0] as usize..span[1] as usize).ok_or_else(|| {
            error!(
                InvalidInput,
                "{context}: row {row} has offsets {} to {}; they must ascend to {entries}",
                span[0],
                span[1]
            )
        })?;
        if let Some(pair) = columns.windows(2).find(|pair| pair[0] >= pair[1]) {
            return Err(error!(
                InvalidInput,
                "{context}: in row {row}, column {} follows column {}; sort each row and merge its repeats, or use `CrsMatrixBuilder`",
                pair[1],
                pair[0]
            ));
        }
        ensure!(
            columns.last() != Some(&SKIP),
            "{context}: row {row} has column {SKIP}, which is reserved for SKIP"
        );
    }
    Ok(())
}
