//! Sorting and merging a rank's open rows with the calls that other ranks sent.

use std::ops::Range;

use super::missing_entry;
use super::open_row::{Entry, OpenRow, Payload};
use super::routing::Received;
use crate::device::{Buffer, Device, Threads, reserved_vec};
use crate::error::Result;
use crate::map::Map;
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal, Offset, SKIP, check_local_count};
use crate::primitives::group::{Groups, group};
use crate::rows::Pattern;
use crate::rows::edit::Action;

/// All calls on this rank's rows: its own, and those that other ranks sent.
pub(super) struct Sources<'a, V> {
    row_map: &'a Map,
    own: &'a [OpenRow<V>],
    received: &'a Received<V>,
    /// The batch and the call of each received call, and those grouped by row.
    calls: Vec<(usize, usize)>,
    by_row: Groups,
    threads: &'a Threads,
}

/// Some consecutive finished rows.
struct Piece<V> {
    lengths: Vec<usize>,
    columns: Vec<LocalOrdinal>,
    values: Vec<V>,
}

impl<'a, V: Payload> Sources<'a, V> {
    pub fn new(
        row_map: &'a Map,
        own: &'a [OpenRow<V>],
        received: &'a Received<V>,
        device: &'a Device,
    ) -> Result<Self> {
        let of_batch = |(batch, (_, calls)): (usize, &(usize, crate::rows::edit::Batch<V>))| {
            (0..calls.calls.len()).map(move |call| (batch, call))
        };
        let calls: Vec<_> = received.iter().enumerate().flat_map(of_batch).collect();
        check_local_count(calls.len(), "calls from other ranks", row_map.comm().rank())?;
        let rows: Vec<_> = calls
            .iter()
            .map(|&(batch, call)| row_map.id_list().find(received[batch].1.calls[call].row))
            .collect();
        let by_row = group(&device.to_host(), &rows.into(), own.len())?;
        Ok(Self { row_map, own, received, calls, by_row, threads: device.pool() })
    }

    /// The rank, column and effect of each call on a row. The owner's calls come first.
    fn row(&self, row: usize) -> impl Iterator<Item = (usize, GlobalOrdinal, Entry<V>)> {
        let rank = self.row_map.comm().rank();
        let own = self.own[row].iter().map(move |(column, entry)| (rank, column, entry));
        own.chain(self.by_row.of(row).iter().flat_map(|&member| {
            let (batch, call) = self.calls[member as usize];
            let (rank, batch) = &self.received[batch];
            let action = batch.calls[call].action;
            batch
                .entries(&batch.calls[call])
                .map(move |(column, value)| (*rank, column, Entry { action, value }))
        }))
    }

    /// The inserted columns that this rank does not hold in `map`, with repeats.
    pub fn inserted_outside(&self, map: &Map) -> Vec<GlobalOrdinal> {
        let pieces = self.threads.each(self.threads.split(self.own.len()), |rows| {
            let inserted =
                rows.flat_map(|row| self.row(row)).filter(|said| said.2.action.has(Action::INSERT));
            inserted
                .map(|said| said.1)
                .filter(|&column| map.id_list().find(column) == ABSENT)
                .collect::<Vec<_>>()
        });
        pieces.concat()
    }

    pub fn row_with(&self, column: GlobalOrdinal) -> GlobalOrdinal {
        let found = (0..self.own.len()).find(|&row| self.row(row).any(|said| said.1 == column));
        found.map_or(SKIP, |row| self.row_map.id_list().id(row))
    }

    pub fn merge(
        &self,
        operation: &str,
        column_map: &Map,
        device: &Device,
    ) -> Result<(Pattern, Vec<V>)> {
        let pieces = self.threads.each(self.threads.split(self.own.len()), |rows| {
            self.merge_piece(operation, rows, column_map)
        });
        let pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
        let entries = pieces.iter().map(|piece| piece.columns.len()).sum();
        let (mut offsets, mut columns, mut values) =
            (vec![0], reserved_vec(entries)?, reserved_vec(entries)?);
        for piece in pieces {
            offsets.extend(piece.lengths.iter().scan(columns.len(), |end, length| {
                *end += length;
                Some(*end as Offset)
            }));
            columns.extend(piece.columns);
            values.extend(piece.values);
        }
        let (offsets, columns) =
            (Buffer::from_vec(offsets, device)?, Buffer::from_vec(columns, device)?);
        Ok((Pattern { offsets, columns, width: column_map.len() }, values))
    }

    fn merge_piece(
        &self,
        operation: &str,
        rows: Range<usize>,
        column_map: &Map,
    ) -> Result<Piece<V>> {
        let mut piece = Piece { lengths: Vec::new(), columns: Vec::new(), values: Vec::new() };
        let mut said = Vec::new();
        for row in rows {
            said.clear();
            said.extend(
                self.row(row)
                    .map(|(rank, id, entry)| (column_map.id_list().find(id), entry, rank, id)),
            );
            said.sort_by_key(|said| said.0);
            let start = piece.columns.len();
            for of_column in said.chunk_by(|a, b| a.0 == b.0) {
                let (column, first, sender, id) = of_column[0];
                let entry = of_column[1..].iter().fold(first, |entry, said| entry.then(said.1));
                if !entry.action.has(Action::INSERT) {
                    let (place, owner) =
                        ((self.row_map.id_list().id(row), id), self.row_map.comm().rank());
                    return Err(missing_entry(
                        operation,
                        place,
                        sender,
                        owner,
                        "some rank must insert it",
                    ));
                }
                piece.columns.push(column);
                piece.values.push(entry.value);
            }
            piece.lengths.push(piece.columns.len() - start);
        }
        Ok(piece)
    }
}
