//! Between the ranks' arrays and one array on rank 0, which is in the order of the ids.

use super::Pattern;
use crate::device::{reserved_vec, zeroed_vec};
use crate::{CrsGraph, GlobalOrdinal, LocalOrdinal, Result, Scalar};

/// For each rank, where its items lie in the whole array.
///
/// The whole array is in double precision, with two numbers for a complex value.
pub(super) struct Places(Vec<Vec<usize>>);

impl Places {
    fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// Joins the ranks' pieces, each of which holds its columns one after the other.
    pub fn merge<S: Scalar>(
        &self,
        pieces: Vec<(usize, Vec<S>)>,
        columns: usize,
    ) -> Result<Vec<f64>> {
        let (len, width) = (self.len(), 1 + usize::from(S::IS_COMPLEX));
        let mut whole = zeroed_vec(len * columns * width)?;
        for (rank, piece) in pieces {
            for (place, value) in in_columns(&self.0[rank], len, columns).zip(piece) {
                whole[place * width..][..width].copy_from_slice(&value.parts()[..width]);
            }
        }
        Ok(whole)
    }

    /// The inverse of [`merge`](Self::merge).
    pub fn split<S: Scalar>(&self, whole: &[f64], columns: usize) -> Result<Vec<(usize, Vec<S>)>> {
        let (len, width) = (self.len(), 1 + usize::from(S::IS_COMPLEX));
        let value =
            |place: usize| S::from_parts(whole[place * width], whole[(place + 1) * width - 1]);
        let piece = |(rank, places): (usize, &Vec<usize>)| {
            let mut piece = reserved_vec(places.len() * columns)?;
            piece.extend(in_columns(places, len, columns).map(value));
            Ok((rank, piece))
        };
        self.0.iter().enumerate().map(piece).collect()
    }
}

fn in_columns(places: &[usize], len: usize, columns: usize) -> impl Iterator<Item = usize> {
    (0..columns).flat_map(move |column| places.iter().map(move |place| column * len + place))
}

/// On rank 0, the whole pattern and the places of the ranks' rows and entries. Collective.
pub(super) fn pattern(graph: &CrsGraph) -> Result<Option<(Pattern, Places, Places)>> {
    let comm = graph.row_map().comm();
    let own_lists = || {
        let mut columns = reserved_vec(graph.columns().len())?;
        let id = |&column: &LocalOrdinal| graph.column_map().local_to_global(column);
        columns.extend(graph.columns().host()?.iter().map(id));
        Ok([graph.row_map().ids().collect(), graph.offsets().to_vec()?, columns])
    };
    let [ids, offsets, columns] = comm.agree(own_lists())?.map(|own| {
        let mut by_rank = vec![Vec::new(); comm.size()];
        comm.exchange(vec![(0, own)]).into_iter().for_each(|(rank, list)| by_rank[rank] = list);
        by_rank
    });
    comm.agree((comm.rank() == 0).then(|| join(&ids, &offsets, &columns)).transpose())
}

/// Each argument has a list for each rank.
fn join(
    ids: &[Vec<GlobalOrdinal>],
    offsets: &[Vec<u64>],
    columns: &[Vec<GlobalOrdinal>],
) -> Result<(Pattern, Places, Places)> {
    let mut sources = reserved_vec(ids.iter().map(Vec::len).sum())?;
    for (rank, ids) in ids.iter().enumerate() {
        sources.extend(ids.iter().enumerate().map(|(row, &id)| (id, rank, row)));
    }
    sources.sort_unstable();
    let sorted: Vec<_> = sources.iter().map(|&(id, ..)| id).collect();
    // Most maps number their ids from zero without gaps, and need no search.
    let index_of = |id: GlobalOrdinal| match sorted.get(id as usize) {
        Some(&found) if found == id => id as usize,
        _ => sorted.partition_point(|&other| other < id),
    };

    let room = |lists: &[Vec<u64>]| -> Result<Vec<Vec<usize>>> {
        lists.iter().map(|list| zeroed_vec(list.len())).collect()
    };
    let (mut rows, mut entries) = (room(ids)?, room(columns)?);
    let (mut starts, mut indices) = (vec![0], reserved_vec(columns.iter().map(Vec::len).sum())?);
    let mut line = Vec::new();
    for (place, &(_, rank, row)) in sources.iter().enumerate() {
        rows[rank][row] = place;
        let span = offsets[rank][row] as usize..offsets[rank][row + 1] as usize;
        line.extend(span.map(|entry| (index_of(columns[rank][entry]), entry)));
        line.sort_unstable();
        for (column, entry) in line.drain(..) {
            entries[rank][entry] = indices.len();
            indices.push(column);
        }
        starts.push(indices.len());
    }
    Ok((Pattern { ids: sorted, offsets: starts, columns: indices }, Places(rows), Places(entries)))
}
