//! Matrices with a new graph: from arrays, transposed, redistributed, cut down or widened.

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

    /// The entries whose row is in `row_map` and whose column is in `domain_map`, distributed as
    /// those maps say. The maps may list any of this matrix's ids on any rank. Collective.
    ///
    /// Rows and columns keep their ids, so an [`Import`](crate::Import) moves vectors between the
    /// whole and the part. The result is built on the host, and lives on this matrix's device.
    ///
    /// # Errors
    /// `Unowned` if a map has an id that is no row or column of this matrix.
    pub fn submatrix(&self, row_map: &Map, domain_map: &Map) -> Result<Self> {
        const OPERATION: &str = "CrsMatrix::submatrix";
        let graph = &self.graph;
        check_subset(OPERATION, "row", row_map, graph.row_map())?;
        check_subset(OPERATION, "column", domain_map, graph.domain_map())?;
        let owners =
            |part: &Map, own: &Map| part.find_owners(OPERATION, &Vec::from_iter(own.ids()));
        let row_owners = owners(row_map, graph.row_map())?;
        let column_owners = owners(domain_map, graph.column_map())?;

        let rows = self.comm().agree(self.host_rows())?;
        let mut open = CrsMatrixBuilder::rectangular(row_map, domain_map);
        for ((row, local), owner) in graph.row_map().ids().zip(0..).zip(row_owners) {
            if owner.is_some() {
                let entries = rows.by_ids(local).zip(rows.local_row(local).0);
                let chosen = entries.filter(|&(_, &k)| column_owners[k as usize].is_some());
                let chosen: Vec<_> = chosen.map(|(entry, _)| entry).collect();
                open.0.apply(row, Action::INSERT, chosen.into_iter());
            }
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
            copy.history.add(&self.history);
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

/// Checks that `whole` has every id of `part`. Collective.
fn check_subset(operation: &str, role: &str, part: &Map, whole: &Map) -> Result<()> {
    whole.comm().agree(whole.check_same_comm(operation, part))?;
    part.agree_on_map(operation)?;
    let ids = Vec::from_iter(part.ids());
    let absent = |k: usize| {
        error!(
            Unowned,
            "{operation}: rank {} asks for {role} {}, which the matrix does not have; choose among its ids",
            part.comm().rank(),
            ids[k]
        )
    };
    whole.request_or(operation, &ids, absent).map(drop)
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
