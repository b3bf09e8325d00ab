//! Which taken entries add to which entries of the condensed matrix.
//!
//! The entry `(i, j)` adds `conj(w) v a[i, j]` to the entry `(m, n)`, for each master `m` of `i`
//! with weight `w` and each master `n` of `j` with weight `v`. A free unknown is its own master.
//! Each row goes once to the owners of its masters, with its columns replaced by their masters.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Weight;
use super::lists::{Lists, Wishes};
use super::masters::Masters;
use super::set::{ConstrainedSet, Unknown};
use super::sums::Term;
use super::taken::comm_of;
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal, check_local_count};

/// The constraints of the rows or of the columns, with the free masters of each slot.
pub(super) type Side<'a> = Option<(&'a ConstrainedSet, &'a Masters)>;

/// Some consecutive entries of this rank that receive contributions.
pub(super) struct Contributions {
    /// Local rows and global columns, in ascending order.
    pub entries: Vec<(LocalOrdinal, GlobalOrdinal)>,
    /// For each entry. The sources are positions among a rank's taken entries.
    pub terms: Lists<Term>,
}

/// A taken row on its way to one of its masters.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RowShare {
    row: GlobalOrdinal,
    /// By its owner's local ordinal.
    master: usize,
    weight: Weight,
    /// Its column shares, among those in the same message.
    start: usize,
    end: usize,
}

/// A taken entry on its way to one of its column's masters.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ColumnShare {
    column: GlobalOrdinal,
    master: GlobalOrdinal,
    weight: Weight,
    entry: usize,
}

/// A row share that has arrived, with its source rank and its column shares.
type Arrival<'a> = (usize, &'a RowShare, &'a [ColumnShare]);

/// The contributions of all ranks' `taken` entries to this rank's rows, in pieces. Collective.
pub(super) fn contributions(
    operation: &str,
    taken: &CrsGraph,
    rows: Side<'_>,
    columns: Side<'_>,
) -> Result<Vec<Contributions>> {
    let comm = comm_of(taken);
    let (row_shares, column_shares): (Vec<_>, Vec<_>) = outgoing(operation, taken, rows, columns)?
        .into_iter()
        .map(|(rank, (rows, columns))| ((rank, rows), (rank, columns)))
        .unzip();
    let (row_shares, column_shares) = (comm.exchange(row_shares), comm.exchange(column_shares));
    let mut arrivals: Vec<Arrival<'_>> = Vec::new();
    for ((rank, rows), (_, columns)) in row_shares.iter().zip(&column_shares) {
        arrivals.extend(rows.iter().map(|row| (*rank, row, &columns[row.start..row.end])));
    }
    arrivals.sort_unstable_by_key(|(_, row, _)| row.master);

    let by_master: Vec<_> = arrivals.chunk_by(|a, b| a.1.master == b.1.master).collect();
    let threads = taken.device().pool();
    let collect = |range: Range<usize>| gather(taken, &by_master[range]);
    Ok(threads.each(threads.split(by_master.len()), collect))
}

type Message = (Vec<RowShare>, Vec<ColumnShare>);

/// What this rank has for each rank. Collective.
fn outgoing(
    operation: &str,
    taken: &CrsGraph,
    rows: Side<'_>,
    columns: Side<'_>,
) -> Result<BTreeMap<usize, Message>> {
    let (comm, column_map) = (comm_of(taken), taken.column_map());
    let download = || {
        check_local_count(taken.columns().len(), "constrained entries", comm.rank())?;
        Ok((taken.offsets().host()?, taken.columns().host()?))
    };
    let (offsets, entry_columns) = comm.agree(download())?;
    let (list_of, column_masters) = masters_of_columns(operation, taken, &entry_columns, columns)?;

    let (mut messages, mut shares) = (BTreeMap::<usize, Message>::new(), Vec::new());
    for (span, local) in offsets.windows(2).zip(0..).filter(|(span, _)| span[0] < span[1]) {
        let mut masters = vec![(comm.rank(), local, Weight::ONE)];
        if let Some(list) = rows.and_then(|(set, by_slot)| Some(&by_slot[set.slot(local)?])) {
            masters.clear();
            masters.extend(list.iter().map(|m| (m.unknown.rank, m.unknown.local, m.weight)));
            masters.sort_by_key(|&(rank, ..)| rank);
        }
        shares.clear();
        for entry in span[0] as usize..span[1] as usize {
            let local_column = entry_columns[entry];
            let column = column_map.local_to_global(local_column);
            let share = |&(master, weight): &_| ColumnShare { column, master, weight, entry };
            shares
                .extend(column_masters[list_of[local_column as usize] as usize].iter().map(share));
        }
        let row = taken.row_map().local_to_global(local);
        for of_rank in masters.chunk_by(|a, b| a.0 == b.0).filter(|_| !shares.is_empty()) {
            let (row_shares, column_shares) = messages.entry(of_rank[0].0).or_default();
            let (start, end) = (column_shares.len(), column_shares.len() + shares.len());
            column_shares.extend_from_slice(&shares);
            row_shares.extend(of_rank.iter().map(|&(_, master, weight)| RowShare {
                row,
                master: master as usize,
                weight: weight.conj(),
                start,
                end,
            }));
        }
    }
    Ok(messages)
}

type ColumnMasters = Lists<(GlobalOrdinal, Weight)>;

/// The masters of the local columns that are `used`, and the list that each column has among
/// them. Collective.
fn masters_of_columns(
    operation: &str,
    taken: &CrsGraph,
    used: &[LocalOrdinal],
    columns: Side<'_>,
) -> Result<(Vec<LocalOrdinal>, ColumnMasters)> {
    let (mut list_of, mut ids) = (vec![ABSENT; taken.column_map().len()], Vec::new());
    for &column in used {
        if list_of[column as usize] == ABSENT {
            list_of[column as usize] = ids.len() as LocalOrdinal;
            ids.push(taken.column_map().local_to_global(column));
        }
    }
    let Some((set, by_slot)) = columns else {
        return Ok((list_of, ids.into_iter().map(|id| [(id, Weight::ONE)]).collect()));
    };
    let unknowns = set.locate(operation, &ids)?;
    let constrained = unknowns.iter().filter(|unknown| unknown.is_constrained());
    let wishes = Wishes::new(comm_of(taken), constrained.map(Unknown::slot_address));
    let (fetched, mut lists) = (wishes.fetch(comm_of(taken), by_slot), Lists::new());
    for unknown in &unknowns {
        if unknown.is_constrained() {
            let masters = fetched[wishes.position(unknown.slot_address())].iter();
            lists.push(masters.map(|master| (master.unknown.id, master.weight)));
        } else {
            lists.push([(unknown.id, Weight::ONE)]);
        }
    }
    Ok((list_of, lists))
}

/// Sorts what has arrived for each of some rows by column, and within an entry by [`order`].
fn gather(taken: &CrsGraph, by_master: &[&[Arrival<'_>]]) -> Contributions {
    let (mut entries, mut terms, mut row) = (Vec::new(), Lists::new(), Vec::new());
    for arrivals in by_master {
        let local = arrivals[0].1.master as LocalOrdinal;
        let id = taken.row_map().local_to_global(local);
        row.clear();
        for &(rank, share, columns) in *arrivals {
            row.extend(columns.iter().map(|column| {
                let source = (rank, column.entry as LocalOrdinal);
                let order = order([share.row, column.column], id > column.master);
                ((column.master, order), Term { source, weight: share.weight * column.weight })
            }));
        }
        row.sort_unstable_by_key(|&(key, _)| key);
        for of_entry in row.chunk_by(|a, b| a.0.0 == b.0.0) {
            entries.push((local, of_entry[0].0.0));
            terms.push(of_entry.iter().map(|&(_, term)| term));
        }
    }
    Contributions { entries, terms }
}

/// Where the taken entry `(i, j)` comes in a sum. Mirrored entries of the result take mirrored
/// terms in the same order, and on the diagonal those come in pairs, whose imaginary parts cancel.
/// So a symmetric or Hermitian matrix stays so to the bit.
fn order([i, j]: [GlobalOrdinal; 2], is_below_diagonal: bool) -> (bool, u64, u64, bool) {
    (i == j, i.min(j), i.max(j), (i > j) != is_below_diagonal)
}
