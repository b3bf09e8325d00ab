//! Which taken entries add to which entries of the condensed matrix.
//!
//! The entry `(i, j)` adds `conj(w) v a[i, j]` to the entry `(m, n)`, for each master `m` of `i`
//! with weight `w` and each master `n` of `j` with weight `v`. A free unknown is its own master, so
//! only constrained rows travel, and each once to a rank.

use std::ops::Range;
use std::sync::Arc;

use super::Weight;
use super::lists::{Lists, Wishes};
use super::masters::Masters;
use super::row_shares::{RowShare, RowShares};
use super::set::{ConstrainedSet, Unknown};
use super::sums::{OpenSums, PackedTerm, Sums};
use super::taken::comm_of;
use crate::device::{Buffer, reserved_vec, zeroed_vec};
use crate::error::Result;
use crate::graph::{ColumnSpace, CrsGraph};
use crate::local::counts_to_starts;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// The constraints of the rows or of the columns, with the free masters of each slot.
pub(super) type Side<'a> = Option<(&'a ConstrainedSet, &'a Masters)>;

/// `whole` with room for the contributions of all ranks' `taken` entries, and the sums that add
/// them. Collective.
pub(super) fn plan_contributions<S: Scalar>(
    operation: &str,
    [whole, taken]: [&CrsGraph; 2],
    [rows, columns]: [Side<'_>; 2],
) -> Result<(CrsGraph, Sums<S>)> {
    let (comm, device) = (comm_of(whole), whole.device());
    let download = || Ok((taken.offsets().host()?, taken.columns().host()?));
    let (offsets, entry_columns) = comm.agree(download())?;
    let shares = RowShares::send(taken, (&offsets, &entry_columns), rows)?;
    let masters = ColumnMasters::new(operation, whole, columns, &shares.arrived_columns)?;
    let sources = Sources {
        taken,
        offsets: &offsets,
        entry_columns: &entry_columns,
        constrained_rows: rows.map_or(&[], |(set, _)| &set.locals),
        shares: &shares,
        masters: &masters,
    };
    let (added, sums) = comm.agree(sources.gather())?;
    let (larger, targets) = whole.with_entries(masters.space, &added)?;
    let sums = Sums::from_pieces(comm, entry_columns.len(), shares.exports, sums, targets, device);
    Ok((larger, sums?))
}

/// The masters of the columns that this rank meets. Those are numbered through the graph's column
/// map, and then through the entries that have arrived.
struct ColumnMasters {
    /// The graph's columns and all these masters.
    space: Arc<ColumnSpace>,
    /// For each owned column, zero if it is free, and else one more than its place in `lists`.
    list_of_owned: Vec<LocalOrdinal>,
    /// The other columns, whose lists come first.
    other_ids: Vec<GlobalOrdinal>,
    lists: Lists<(LocalOrdinal, Weight)>,
}

impl ColumnMasters {
    /// Collective.
    fn new(
        operation: &str,
        graph: &CrsGraph,
        side: Side<'_>,
        arrived: &[GlobalOrdinal],
    ) -> Result<Self> {
        let comm = comm_of(graph);
        let other_ids: Vec<_> = graph.ghost_ids().chain(arrived.iter().copied()).collect();
        let mut list_of_owned = comm.agree(zeroed_vec(graph.domain_map().len()))?;
        let mut by_id = Lists::new();
        if let Some((set, by_slot)) = side {
            let unknowns = set.locate(operation, &other_ids)?;
            let constrained = unknowns.iter().filter(|unknown| unknown.is_constrained());
            let wishes = Wishes::new(comm, constrained.map(Unknown::slot_address));
            let fetched = wishes.fetch(comm, by_slot);
            for unknown in &unknowns {
                if unknown.is_constrained() {
                    let masters = fetched[wishes.position(unknown.slot_address())].iter();
                    by_id.push(masters.map(|master| (master.unknown.id, master.weight)));
                } else {
                    by_id.push([(unknown.id, Weight::ONE)]);
                }
            }
            for (&local, masters) in set.locals.iter().zip(by_slot.iter()) {
                by_id.push(masters.iter().map(|master| (master.unknown.id, master.weight)));
                list_of_owned[local as usize] = by_id.len() as LocalOrdinal;
            }
        } else {
            other_ids.iter().for_each(|&id| by_id.push([(id, Weight::ONE)]));
        }
        let space = graph.columns_with(operation, by_id.items().iter().map(|&(id, _)| id))?;
        let local = |&(id, weight): &(_, Weight)| (space.column_map().id_list().find(id), weight);
        let lists = by_id.iter().map(|list| list.iter().map(local)).collect();
        Ok(Self { space, list_of_owned, other_ids, lists })
    }

    /// A column's id, and its masters unless it is free and owned.
    fn of(&self, column: usize) -> (GlobalOrdinal, Option<&[(LocalOrdinal, Weight)]>) {
        let Some(&list) = self.list_of_owned.get(column) else {
            let other = column - self.list_of_owned.len();
            return (self.other_ids[other], Some(&self.lists[other]));
        };
        let masters = (list as usize).checked_sub(1).map(|list| &self.lists[list]);
        (self.space.column_map().id_list().id(column), masters)
    }
}

/// All that contributes to this rank's rows.
struct Sources<'a> {
    taken: &'a CrsGraph,
    offsets: &'a [Offset],
    entry_columns: &'a [LocalOrdinal],
    constrained_rows: &'a [LocalOrdinal],
    shares: &'a RowShares,
    masters: &'a ColumnMasters,
}

/// The sums of some consecutive rows, and the column of each.
struct Piece {
    columns: Vec<LocalOrdinal>,
    sums: OpenSums,
}

/// The terms of one row, in the order in which they were found.
#[derive(Default)]
struct OpenRow {
    /// Each term, with the row and the column of its source.
    terms: Vec<(PackedTerm, [GlobalOrdinal; 2])>,
    /// Each term's column in the high half, and its place in `terms` in the low half.
    keys: Vec<u128>,
}

impl Sources<'_> {
    /// The entries that receive terms, on the device, and their sums in that order.
    fn gather(&self) -> Result<(Pattern, Vec<OpenSums>)> {
        const TERMS_PER_SHARE: usize = 32;
        let (device, rows) = (self.taken.device(), self.offsets.len() - 1);
        let work = |row| {
            row / 4 + self.offsets[row] as usize + TERMS_PER_SHARE * self.shares.first_for(row)
        };
        let (threads, mut offsets) = (device.pool(), zeroed_vec(rows + 1)?);
        let gather = |rows, counts: &mut [Offset]| self.gather_rows(rows, counts);
        let pieces =
            threads.each_piece(threads.split_by(rows, work), &mut offsets, |row| row, gather);
        let pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
        let mut offsets = Buffer::from_vec(offsets, device)?;
        counts_to_starts(device, &mut offsets)?;
        let (columns, sums): (Vec<_>, _) =
            pieces.into_iter().map(|piece| (piece.columns, piece.sums)).unzip();
        let columns = Buffer::concatenate(columns, device)?;
        Ok((Pattern { offsets, columns, width: self.masters.space.column_map().len() }, sums))
    }

    /// Sets `counts` to the number of sums in each of the `rows`.
    fn gather_rows(&self, rows: Range<usize>, counts: &mut [Offset]) -> Result<Piece> {
        let (room, mut open) = (self.usual_terms(&rows), OpenRow::default());
        let mut piece =
            Piece { columns: reserved_vec(room)?, sums: OpenSums::with_capacity(room)? };
        let mut shares =
            self.shares.by_master[self.shares.first_for(rows.start)..].iter().peekable();
        let first = self.constrained_rows.partition_point(|&row| (row as usize) < rows.start);
        let mut constrained = self.constrained_rows[first..].iter().peekable();
        let row_ids = self.taken.row_map().id_list();
        for (row, count) in rows.zip(counts) {
            let (start, end) = (self.offsets[row] as usize, self.offsets[row + 1] as usize);
            let id = row_ids.id(row);
            if constrained.next_if(|&&next| next as usize == row).is_none() && start < end {
                let own = RowShare { row: id, master: row, weight: Weight::ONE, start, end };
                self.expand(&own, &mut open, &mut piece.sums);
            }
            while let Some(share) = shares.next_if(|share| share.master == row) {
                self.expand(share, &mut open, &mut piece.sums);
            }
            if !open.terms.is_empty() {
                let before = piece.columns.len();
                self.close_row(id, &mut open, &mut piece);
                *count = (piece.columns.len() - before) as Offset;
            }
        }
        Ok(piece)
    }

    /// The terms of some rows if each column has two masters. Arrays that have their room from the
    /// start get large pages, and faulting in small ones takes longer than finding the terms.
    fn usual_terms(&self, rows: &Range<usize>) -> usize {
        let shares = &self.shares.by_master
            [self.shares.first_for(rows.start)..self.shares.first_for(rows.end)];
        let own = (self.offsets[rows.end] - self.offsets[rows.start]) as usize;
        2 * (own + shares.iter().map(|share| share.end - share.start).sum::<usize>())
    }

    /// Adds a term for each entry of a share and each master of its column.
    fn expand(&self, share: &RowShare, open: &mut OpenRow, sums: &mut OpenSums) {
        let (of_row, own_entries) = (sums.weight_index(share.weight), self.entry_columns.len());
        for entry in share.start..share.end {
            let column = match self.entry_columns.get(entry) {
                Some(&column) => column as usize,
                None => self.taken.pattern().width + (entry - own_entries),
            };
            let (id, masters) = self.masters.of(column);
            for &(master, weight) in masters.unwrap_or(&[(column as LocalOrdinal, Weight::ONE)]) {
                let weight = if weight == Weight::ONE {
                    of_row
                } else {
                    sums.weight_index(share.weight * weight)
                };
                open.keys.push(u128::from(master) << u64::BITS | open.terms.len() as u128);
                open.terms
                    .push((PackedTerm { source: entry as LocalOrdinal, weight }, [share.row, id]));
            }
        }
    }

    /// Moves the terms of the row `id` to `piece`, by column, and within an entry by [`order`].
    fn close_row(
        &self,
        id: GlobalOrdinal,
        OpenRow { terms, keys }: &mut OpenRow,
        piece: &mut Piece,
    ) {
        let (column, term) = (
            |key: u128| (key >> u64::BITS) as LocalOrdinal,
            |key: u128| terms[key as u64 as usize],
        );
        keys.sort_unstable();
        for of_entry in keys.chunk_by_mut(|&a, &b| column(a) == column(b)) {
            let column = column(of_entry[0]);
            if of_entry.len() > 1 {
                let is_below = id > self.masters.space.column_map().local_to_global(column);
                of_entry.sort_unstable_by_key(|&key| order(term(key).1, is_below));
            }
            piece.columns.push(column);
            piece.sums.push(of_entry.iter().map(|&key| term(key).0));
        }
        keys.clear();
        terms.clear();
    }
}

/// Where the taken entry `(i, j)` comes in a sum. Mirrored entries of the result take mirrored
/// terms in the same order, and on the diagonal those come in pairs, whose imaginary parts cancel.
/// So a symmetric or Hermitian matrix stays so to the bit.
fn order([i, j]: [GlobalOrdinal; 2], is_below_diagonal: bool) -> (bool, u64, u64, bool) {
    (i == j, i.min(j), i.max(j), (i > j) != is_below_diagonal)
}
