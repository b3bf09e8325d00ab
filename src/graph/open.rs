//! Rows that can still grow, for the builders of graphs and matrices.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::open_row::{OpenRow, Payload};
use super::{ColumnSpace, CrsGraph, Parts, merge, send_to_owners};
use crate::device::Device;
use crate::error::{Error, Result, error};
use crate::map::Map;
use crate::ordinal::{ABSENT, GlobalOrdinal, LOCAL_SKIP};
use crate::rows::edit::{Action, Batch};

/// Calls are merged as they come, so memory grows with the entries and not with the calls.
pub(crate) struct OpenRows<V> {
    pub row_map: Map,
    pub domain_map: Map,
    pub range_map: Map,
    /// Rows that stay shared from the graph that these were opened from.
    pub shared_ids: Arc<[GlobalOrdinal]>,
    own: Vec<OpenRow<V>>,
    foreign: FxHashMap<GlobalOrdinal, OpenRow<V>>,
}

impl<V: Payload> OpenRows<V> {
    pub fn new(row_map: &Map, domain_map: &Map) -> Self {
        Self {
            row_map: row_map.clone(),
            domain_map: domain_map.clone(),
            range_map: row_map.clone(),
            shared_ids: Arc::default(),
            own: (0..row_map.len()).map(|_| OpenRow::default()).collect(),
            foreign: FxHashMap::default(),
        }
    }

    pub fn apply(
        &mut self,
        row: GlobalOrdinal,
        action: Action,
        entries: impl Iterator<Item = (GlobalOrdinal, V)>,
    ) {
        match self.row_map.id_list().find(row) {
            LOCAL_SKIP => {}
            ABSENT => self.foreign.entry(row).or_default().apply(action, entries),
            local => self.own[local as usize].apply(action, entries),
        }
    }

    /// Sets an owned row that is still empty. The columns must be distinct.
    pub fn set_row(
        &mut self,
        local: usize,
        columns: impl Iterator<Item = GlobalOrdinal>,
        values: &[V],
    ) {
        self.own[local] = OpenRow::inserted(columns.collect(), values);
    }

    /// The graph and its values. Nothing here changes, so a failure loses nothing. Collective.
    pub fn finish(&self, operation: &str, device: &Device) -> Result<(CrsGraph, Vec<V>)> {
        let (row_map, comm) = (&self.row_map, self.row_map.comm());
        let maps = [("row", row_map), ("domain", &self.domain_map), ("range", &self.range_map)];
        comm.agree(maps.iter().try_for_each(|(role, map)| {
            map.check_one_to_one(operation, role).and(row_map.check_same_comm(operation, map))
        }))?;

        let foreign = self.foreign_calls();
        let inserted = foreign.calls.iter().filter(|call| call.action.has(Action::INSERT));
        let inserted: Vec<_> = inserted.map(|call| call.row).collect();
        let (received, all_owned) = send_to_owners(operation, row_map, foreign);
        let rows = comm.agree(
            all_owned.and_then(|()| merge::Sources::new(row_map, &self.own, &received, device)),
        )?;
        let ghosts = rows.inserted_outside(&self.domain_map);
        let columns = ColumnSpace::new(
            operation,
            &self.domain_map,
            ghosts,
            |column| rows.row_with(column),
            device,
        )?;
        let (pattern, values) = comm.agree(rows.merge(operation, columns.column_map(), device))?;

        let shared_ids = inserted.into_iter().chain(self.shared_ids.iter().copied());
        let graph = CrsGraph::new(Parts::new(device, row_map, columns, pattern, shared_ids))?;
        let has_own_range = !comm.all(self.range_map.is_same_as(row_map));
        Ok((if has_own_range { graph.with_range_map(&self.range_map)? } else { graph }, values))
    }

    fn foreign_calls(&self) -> Batch<V> {
        let mut batch = Batch::default();
        self.foreign.iter().for_each(|(&id, row)| row.record(id, &mut batch));
        batch
    }
}

#[inline]
pub(crate) fn check_lengths(
    operation: &str,
    row: u64,
    columns: usize,
    values: usize,
    map: &Map,
) -> Result<()> {
    #[cold]
    #[inline(never)]
    fn mismatch(operation: &str, row: u64, columns: usize, values: usize, map: &Map) -> Error {
        error!(
            InvalidInput,
            "{operation}: {columns} columns but {values} values for row {row} on rank {}; \
             give one value for each column",
            map.comm().rank()
        )
    }
    if columns == values { Ok(()) } else { Err(mismatch(operation, row, columns, values, map)) }
}
