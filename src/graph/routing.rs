//! Sending recorded calls to the owners of their rows.

use bytemuck::Pod;

use crate::comm::Comm;
use crate::error::{Error, Result, error};
use crate::map::Map;
use crate::ordinal::GlobalOrdinal;
use crate::rows::edit::Batch;

/// Batches, each with the rank that made the calls, in rank order.
pub(crate) type Received<V> = Vec<(usize, Batch<V>)>;

/// Delivers all calls whose row has an owner. A row without one is an error, which the caller
/// must still share with the other ranks.
/// Collective.
pub(crate) fn send_to_owners<V: Pod>(
    operation: &str,
    row_map: &Map,
    batch: Batch<V>,
) -> (Received<V>, Result<()>) {
    let rows: Vec<_> = batch.calls.iter().map(|call| call.row).collect();
    let owners = match row_map.find_owners(operation, &rows) {
        Ok(owners) => owners,
        Err(shared) => return (Vec::new(), Err(shared)),
    };
    let unowned = owners.iter().position(Option::is_none).map(|k| batch.calls[k]);
    let all_owned = unowned.map_or(Ok(()), |call| {
        Err(unowned_row(operation, call.row, batch.columns[call.start], row_map.comm().rank()))
    });
    let received = exchange(row_map.comm(), batch.divide(&owners));
    // Kernels index with these rows, so they are checked again on arrival.
    let mut calls = received.iter().flat_map(|(_, batch)| &batch.calls);
    assert!(calls.all(|call| row_map.global_to_local(call.row).is_some()));
    (received, all_owned)
}

/// Collective.
pub(super) fn exchange<V: Pod>(
    comm: &Comm,
    outgoing: impl IntoIterator<Item = (usize, Batch<V>)>,
) -> Received<V> {
    let parts = outgoing
        .into_iter()
        .map(|(rank, batch)| ((rank, batch.calls), (rank, batch.columns), (rank, batch.values)));
    let (calls, columns, values): (Vec<_>, Vec<_>, Vec<_>) = parts.collect();
    // A batch has all three parts or none, so they arrive from the same ranks.
    let parts =
        comm.exchange(calls).into_iter().zip(comm.exchange(columns)).zip(comm.exchange(values));
    parts
        .map(|(((rank, calls), (_, columns)), (_, values))| {
            (rank, Batch { calls, columns, values })
        })
        .collect()
}

fn unowned_row(operation: &str, row: GlobalOrdinal, column: GlobalOrdinal, rank: usize) -> Error {
    error!(
        Unowned,
        "{operation}: rank {rank} names row {row}, column {column}, but no rank owns that row; add it to the row map"
    )
}

/// `sender` aimed a value at an entry that the row's `owner` does not have.
pub(crate) fn missing_entry(
    operation: &str,
    (row, column): (GlobalOrdinal, GlobalOrdinal),
    sender: usize,
    owner: usize,
    cure: &str,
) -> Error {
    let whose = if sender == owner { String::new() } else { format!(" on rank {owner}") };
    error!(
        MissingEntry,
        "{operation}: rank {sender} has a value for row {row}, column {column}, but the graph{whose} has no such entry; {cure}"
    )
    .at_entry(row, column)
}
