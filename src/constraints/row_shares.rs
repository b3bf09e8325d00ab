//! Constrained rows on their way to their masters.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};

use super::Weight;
use super::contributions::Side;
use super::sums::Exports;
use super::taken::comm_of;
use crate::comm::Route;
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset, check_local_count};

/// A taken row, as one of its masters receives it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RowShare {
    pub row: GlobalOrdinal,
    /// By its owner's local ordinal.
    pub master: usize,
    pub weight: Weight,
    /// Its entries, numbered through the owner's taken entries and then those that arrive there.
    pub start: usize,
    pub end: usize,
}

/// The shares of this rank's masters.
pub(super) struct RowShares {
    pub by_master: Vec<RowShare>,
    /// The entries that other ranks need, and the column of each that arrives from them.
    pub exports: Exports,
    pub arrived_columns: Vec<GlobalOrdinal>,
}

impl RowShares {
    /// `offsets` and `columns` are those of `taken`, on the host. Collective.
    pub fn send(
        taken: &CrsGraph,
        (offsets, columns): (&[Offset], &[LocalOrdinal]),
        rows: Side<'_>,
    ) -> Result<Self> {
        let (comm, mut by_master) = (comm_of(taken), Vec::new());
        comm.agree(check_local_count(columns.len(), "constrained entries", comm.rank()))?;
        let mut messages = BTreeMap::<usize, (Vec<RowShare>, Vec<LocalOrdinal>)>::new();
        let lists =
            rows.into_iter().flat_map(|(set, by_slot)| set.locals.iter().zip(by_slot.iter()));
        for (&local, masters) in lists {
            let row = taken.row_map().local_to_global(local);
            let (start, end) =
                (offsets[local as usize] as usize, offsets[local as usize + 1] as usize);
            for master in masters {
                let (rank, weight) = (master.unknown.rank, master.weight.conj());
                let share =
                    RowShare { row, master: master.unknown.local as usize, weight, start, end };
                if rank == comm.rank() {
                    by_master.push(share);
                    continue;
                }
                let (shares, entries) = messages.entry(rank).or_default();
                if shares.last().is_none_or(|last| last.row != row) {
                    entries.extend(start as LocalOrdinal..end as LocalOrdinal);
                }
                shares.push(RowShare {
                    start: entries.len() - (end - start),
                    end: entries.len(),
                    ..share
                });
            }
        }

        messages.retain(|_, (_, entries)| !entries.is_empty());
        let route =
            Route::new(comm, messages.iter().map(|(&rank, message)| (rank, message.1.len())));
        let positions: Vec<_> = messages.values().flat_map(|message| &message.1).copied().collect();
        let id =
            |&entry: &LocalOrdinal| taken.column_map().local_to_global(columns[entry as usize]);
        let arrived_columns = route.deliver(&positions.iter().map(id).collect::<Vec<_>>());
        let arrived =
            comm.exchange(messages.into_iter().map(|(rank, message)| (rank, message.0)).collect());
        for ((_, shares), (_, entries)) in arrived.into_iter().zip(route.sources()) {
            let first = columns.len() + entries.start;
            let shifted = |share: RowShare| RowShare {
                start: first + share.start,
                end: first + share.end,
                ..share
            };
            by_master.extend(shares.into_iter().map(shifted));
        }
        by_master.sort_by_key(|share| share.master);
        Ok(Self { by_master, exports: Exports { positions, route }, arrived_columns })
    }

    /// Where the shares of the masters from `row` on start.
    pub fn first_for(&self, row: usize) -> usize {
        self.by_master.partition_point(|share| share.master < row)
    }
}
