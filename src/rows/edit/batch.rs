//! Row-by-row calls, recorded for later.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};

use crate::ordinal::{GlobalOrdinal, SKIP};

/// What a call does to its entries, as a set of flags. `edit.cu` knows them too.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Action(u64);

impl Action {
    pub const SUM: Self = Self(0);
    pub const REPLACE: Self = Self(1);
    /// The entries are part of the graph from now on.
    pub const INSERT: Self = Self(2);
    /// The columns are local ordinals.
    pub const LOCAL: Self = Self(4);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Call {
    pub row: GlobalOrdinal,
    /// Where its columns and values lie in the batch.
    pub start: usize,
    pub end: usize,
    pub action: Action,
}

const _: () = assert!(size_of::<Call>() == 32);

/// Calls in the order they were made. A graph's values are `()`.
pub(crate) struct Batch<V> {
    pub calls: Vec<Call>,
    pub columns: Vec<GlobalOrdinal>,
    pub values: Vec<V>,
}

impl<V> Default for Batch<V> {
    fn default() -> Self {
        Self { calls: Vec::new(), columns: Vec::new(), values: Vec::new() }
    }
}

impl<V: Copy> Batch<V> {
    /// Records a call without its skipped columns, unless it has no others.
    pub fn push(
        &mut self,
        row: GlobalOrdinal,
        action: Action,
        entries: impl Iterator<Item = (GlobalOrdinal, V)>,
    ) {
        let start = self.columns.len();
        for (column, value) in entries.filter(|entry| entry.0 != SKIP) {
            self.columns.push(column);
            self.values.push(value);
        }
        if self.columns.len() > start {
            self.calls.push(Call { row, start, end: self.columns.len(), action });
        }
    }

    pub fn entries(&self, call: &Call) -> impl Iterator<Item = (GlobalOrdinal, V)> + '_ {
        (call.start..call.end).map(|k| (self.columns[k], self.values[k]))
    }

    /// Splits the batch by the rank that owns each call's row. The first part reuses this memory, since
    /// touching new pages costs more than moving the calls.
    pub fn divide(self, owners: &[Option<usize>]) -> BTreeMap<usize, Self> {
        let (Self { mut calls, mut columns, mut values }, mut parts) =
            (self, BTreeMap::<_, Self>::new());
        let Some(&first) = owners.iter().flatten().next() else { return parts };
        let (mut owners, mut end) = (owners.iter(), 0);
        calls.retain_mut(|call| {
            let (owner, span) =
                (*owners.next().expect("there is one for each call"), call.start..call.end);
            if owner == Some(first) {
                columns.copy_within(span.clone(), end);
                values.copy_within(span.clone(), end);
                (call.start, call.end) = (end, end + span.len());
                end = call.end;
            } else if let Some(owner) = owner {
                let entries = span.map(|k| (columns[k], values[k]));
                parts.entry(owner).or_default().push(call.row, call.action, entries);
            }
            owner == Some(first)
        });
        columns.truncate(end);
        values.truncate(end);
        parts.insert(first, Self { calls, columns, values });
        parts
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.calls[..])
            + size_of_val(&self.columns[..])
            + size_of_val(&self.values[..])
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.columns.clear();
        self.values.clear();
    }
}
