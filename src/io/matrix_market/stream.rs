//! Brings a distributed matrix's entries to rank 0 in the order of a file.

use super::Entry;
use crate::error::ensure;
use crate::fem::Space;
use crate::io::{gather, on_first_rank};
use crate::{CombineMode, Comm, CrsMatrix, Import, Map, Result, Scalar, Vector};

/// Where in the file each local row and column of a matrix goes.
pub(super) struct Labels {
    rows: Vec<u64>,
    columns: Vec<u64>,
    pub shape: [u64; 2],
}

/// One more than the largest id. Collective.
pub(super) fn id_bound(map: &Map) -> u64 {
    map.comm().all_reduce(map.ids().max().map_or(0, |id| id + 1), u64::max)
}

impl Labels {
    /// Collective.
    pub fn ids<S: Scalar>(a: &CrsMatrix<S>) -> Self {
        let graph = a.graph();
        let shape = [id_bound(graph.row_map()), id_bound(graph.domain_map())];
        Self {
            rows: graph.row_map().ids().collect(),
            columns: graph.column_map().ids().collect(),
            shape,
        }
    }

    /// Collective.
    pub fn of_space<S: Scalar>(a: &CrsMatrix<S>, space: &Space) -> Result<Self> {
        let (graph, host) = (a.graph(), space.device().to_host());
        let check = || {
            ensure!(
                [graph.row_map(), graph.domain_map()].iter().all(|map| map.is_same_as(space.map())),
                "write_matrix_by_label: the matrix does not belong to {space:?}; use `write_matrix`"
            );
            Ok(())
        };
        space.mesh().comm().agree(check())?;
        let first = |node| space.mesh().node_labels()[node] * space.components() as u64;
        // Labels travel as a vector's values, which hold whole numbers exactly up to 2^53.
        let labels = space.vector_by_node(&host, |node, labels| {
            labels.iter_mut().zip(first(node)..).for_each(|(slot, label)| *slot = label as f64);
        })?;
        let on = |map: &Map| -> Result<Vec<u64>> {
            let mut imported = map.comm().agree(Vector::zeros(map, &host))?;
            Import::new(space.map(), map, &host)?.forward(
                &labels,
                &mut imported,
                CombineMode::Replace,
            )?;
            Ok(imported.values().host()?.iter().map(|&label| label as u64).collect())
        };
        let shape = [space.map().global_len(); 2];
        Ok(Self { rows: on(graph.row_map())?, columns: on(graph.column_map())?, shape })
    }

    /// Hands rank 0 all entries in order, a batch at a time. Collective.
    pub fn stream<S: Scalar>(
        &self,
        a: &CrsMatrix<S>,
        mut take: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        const BATCH_ENTRIES: usize = 1 << 18;
        let (graph, comm): (_, &Comm) = (a.graph(), a.graph().row_map().comm());
        let fetch = || Ok((graph.offsets().host()?, graph.columns().host()?, a.values().host()?));
        let (offsets, columns, values) = comm.agree(fetch())?;
        let span = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        order.sort_unstable_by_key(|&row| self.rows[row]);
        let mut left = &order[..];
        loop {
            // A batch ends at the first row that some rank has no room for.
            let mut sizes = left.iter().scan(0, |size, &row| {
                Some((std::mem::replace(size, *size + span(row).len()), row))
            });
            let overflow = sizes.find(|&(before, _)| before > BATCH_ENTRIES / comm.size());
            let end =
                comm.all_reduce(overflow.map_or(u64::MAX, |(_, row)| self.rows[row]), u64::min);
            let (batch, rest) = left.split_at(left.partition_point(|&row| self.rows[row] < end));
            let mut entries = Vec::new();
            for &row in batch {
                let start = entries.len();
                let entry = |k: usize| {
                    Entry::new(self.rows[row], self.columns[columns[k] as usize], values[k])
                };
                entries.extend(span(row).map(entry));
                entries[start..].sort_unstable_by_key(|entry| entry.column);
            }
            let mut entries = gather(comm, entries);
            entries.sort_by_key(|entry| entry.row);
            on_first_rank(comm, || take(entries))?;
            if end == u64::MAX {
                return Ok(());
            }
            left = rest;
        }
    }
}
