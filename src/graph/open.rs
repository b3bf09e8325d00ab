//! Rows that can still grow, for the builders of graphs and matrices.

use std::sync::Arc;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::{ColumnLayout, CrsGraph, Parts, merge, send_to_owners};
use crate::device::Device;
use crate::error::{Error, Result, error};
use crate::local::edit::{Action, Batch};
use crate::local::find_rel_offset;
use crate::map::Map;
use crate::ordinal::{ABSENT, GlobalOrdinal, LOCAL_SKIP, SKIP};
use crate::scalar::Scalar;

/// A longer row gets an index, so that filling it does not take quadratic time.
const LONGEST_SCANNED_ROW: usize = 96;

/// What an entry holds: a scalar in a matrix, nothing in a graph.
pub(crate) trait Payload: Pod + Send + Sync {
    fn plus(self, other: Self) -> Self;
}

impl Payload for () {
    fn plus(self, (): ()) {}
}

impl<S: Scalar> Payload for S {
    #[inline]
    fn plus(self, other: S) -> S {
        self + other
    }
}

/// All calls on one entry so far, as the one call that would do the same.
#[derive(Clone, Copy)]
pub(super) struct Entry<V> {
    pub action: Action,
    pub value: V,
}

impl<V: Payload> Entry<V> {
    #[inline]
    pub fn then(self, next: Self) -> Self {
        let value =
            if next.action.has(Action::REPLACE) { next.value } else { self.value.plus(next.value) };
        Self { action: self.action.and(next.action), value }
    }
}

/// Distinct columns in the order they were first named.
pub(super) struct OpenRow<V> {
    columns: Vec<GlobalOrdinal>,
    entries: Vec<Entry<V>>,
    /// Boxed because nearly all rows have none.
    index: Option<Box<FxHashMap<GlobalOrdinal, usize>>>,
}

impl<V> Default for OpenRow<V> {
    fn default() -> Self {
        Self { columns: Vec::new(), entries: Vec::new(), index: None }
    }
}

impl<V: Payload> OpenRow<V> {
    pub fn iter(&self) -> impl Iterator<Item = (GlobalOrdinal, Entry<V>)> + '_ {
        self.columns.iter().copied().zip(self.entries.iter().copied())
    }

    fn apply(&mut self, action: Action, entries: impl Iterator<Item = (GlobalOrdinal, V)>) {
        let mut hint = 0;
        for (column, value) in entries.filter(|entry| entry.0 != SKIP) {
            let (position, entry) = (self.find_or_reserve(column, hint), Entry { action, value });
            if let Some(stored) = self.entries.get_mut(position) {
                *stored = stored.then(entry);
            } else {
                self.columns.push(column);
                self.entries.push(entry);
            }
            hint = position + 1;
        }
    }

    /// The position of `column`; for a new one, the row's length.
    #[inline]
    fn find_or_reserve(&mut self, column: GlobalOrdinal, hint: usize) -> usize {
        if self.columns.len() <= LONGEST_SCANNED_ROW {
            return find_rel_offset(&self.columns, column, hint, false);
        }
        let index = self
            .index
            .get_or_insert_with(|| Box::new(self.columns.iter().copied().zip(0..).collect()));
        *index.entry(column).or_insert(self.columns.len())
    }
}

/// Calls are merged as they come, so memory follows the entries and not the calls.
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
        let entries = values.iter().map(|&value| Entry { action: Action::INSERT, value }).collect();
        self.own[local] = OpenRow { columns: columns.collect(), entries, index: None };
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
        let columns = ColumnLayout::new(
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
        for (&id, row) in &self.foreign {
            let mut columns = row.columns.iter().copied();
            for alike in row.entries.chunk_by(|a, b| a.action == b.action) {
                let values = alike.iter().map(|entry| entry.value);
                batch.push(id, alike[0].action, columns.by_ref().take(alike.len()).zip(values));
            }
        }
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
