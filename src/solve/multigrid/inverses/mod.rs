//! Dense inverses: of a node's block, and of the coarsest matrix.

mod cuda;
mod host;

pub(super) use cuda::program;
pub(super) use host::invert;

use super::common::Rows;
use super::{comm_of, prepare, widest_spread};
use crate::device::back_ends;
use crate::graph::Parts;
use crate::primitives::ids::IdList;
use crate::rows::Pattern;
use crate::{Buffer, CrsGraph, CrsMatrix, LocalOrdinal, Map, Offset, Result, Scalar};

/// The inverse of a small matrix, which the first rank computes in order of id. Collective.
pub(super) fn of_matrix<S: Scalar>(a: &CrsMatrix<S>, rows: &Rows<S>) -> Result<CrsMatrix<S>> {
    let (comm, map) = (comm_of(a), a.graph().row_map());
    widest_spread(a, &comm.agree(rows.spreads())?)?;
    let of_ranks = comm.exchange(vec![(0, Vec::from_iter(map.ids()))]);
    let mut ids = Vec::from_iter(of_ranks.into_iter().flat_map(|(_, ids)| ids));
    ids.sort_unstable();
    let gathered = Map::new(comm, IdList::new(ids), true);
    // Aggregation leaves the coarsest level there.
    let inverse = if map.is_same_as(&gathered) {
        of_gathered(a)?
    } else {
        of_gathered(&a.redistribute(&gathered, &gathered)?)?.redistribute(map, map)?
    };
    prepare(&inverse).map(|()| inverse)
}

/// The same for a matrix that is all on one rank. Collective.
fn of_gathered<S: Scalar>(a: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
    let (comm, device, size) = (comm_of(a), a.device(), a.graph().row_map().len());
    let fill_in = || {
        let offsets = (0..=size).map(|row| (row * size) as Offset).collect();
        let columns = Vec::from_iter(0..size as LocalOrdinal).repeat(size);
        let (offsets, columns) =
            (Buffer::from_vec(offsets, device)?, Buffer::from_vec(columns, device)?);
        Ok(Pattern { offsets, columns, width: size }.into())
    };
    let full = Parts { pattern: comm.agree(fill_in())?, ..a.graph().parts().clone() };
    let mut dense = a.copy_onto(&CrsGraph::new(full)?)?;
    comm.agree(invert_dense(device, &mut dense.values, size)).map(|()| dense)
}

back_ends! {
    /// Does what [`invert`] does, to a matrix no larger than the coarsest.
    fn invert_dense<S: Scalar>(device, matrix: &mut Buffer<S>, size: usize) -> Result<()>;
}
