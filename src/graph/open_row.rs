//! One row that can still grow.

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use crate::ordinal::{GlobalOrdinal, SKIP};
use crate::rows::edit::{Action, Batch};
use crate::rows::find_rel_offset;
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

/// Calls on the same column are merged as they arrive: two sums become one, and a replace discards
/// what came before.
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
    /// The columns must be distinct.
    pub fn inserted(columns: Vec<GlobalOrdinal>, values: &[V]) -> Self {
        let entries = values.iter().map(|&value| Entry { action: Action::INSERT, value }).collect();
        Self { columns, entries, index: None }
    }

    /// Appends the row to `batch`, as calls on the row `id`.
    pub fn record(&self, id: GlobalOrdinal, batch: &mut Batch<V>) {
        let mut columns = self.columns.iter().copied();
        for alike in self.entries.chunk_by(|a, b| a.action == b.action) {
            let values = alike.iter().map(|entry| entry.value);
            batch.push(id, alike[0].action, columns.by_ref().take(alike.len()).zip(values));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (GlobalOrdinal, Entry<V>)> + '_ {
        self.columns.iter().copied().zip(self.entries.iter().copied())
    }

    pub fn apply(&mut self, action: Action, entries: impl Iterator<Item = (GlobalOrdinal, V)>) {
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
