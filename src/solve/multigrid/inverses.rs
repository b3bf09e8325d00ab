//! Dense inverses: of a node's block, and of the coarsest matrix.

use super::common::negligible;
use super::{check_rows, comm_of, prepare};
use crate::device::simd::vectorized;
use crate::{Buffer, CrsMatrix, GlobalOrdinal, Offset, Result, Scalar};

/// Inverts a square matrix with no zero on its diagonal, by Gauss-Jordan elimination with the
/// pivots on the diagonal. `waiting` is scratch.
///
/// A negligible pivot is replaced by the original diagonal entry, as if a spring held that unknown.
/// A semidefinite matrix thus gets a definite inverse, which solves every consistent system.
#[inline(always)]
pub(super) fn invert<S: Scalar>(matrix: &mut [S], size: usize, waiting: &mut Vec<(usize, S)>) {
    if let [only] = matrix {
        *only = reciprocal(*only);
        return;
    }
    waiting.extend(matrix.iter().step_by(size + 1).copied().enumerate());
    while !waiting.is_empty() {
        let shares = waiting.iter().map(|&(k, d)| matrix[k * size + k].modulus() / d.modulus());
        let best =
            shares.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
        let (best, share) = best.expect("an unknown is waiting");
        let (k, diagonal) = waiting.remove(best);
        let (above, rest) = matrix.split_at_mut(k * size);
        let (pivot_row, below) = rest.split_at_mut(size);
        let inverse = reciprocal(if share > negligible::<S>() { pivot_row[k] } else { diagonal });
        pivot_row.iter_mut().for_each(|entry| *entry *= inverse);
        pivot_row[k] = inverse;
        for row in above.chunks_exact_mut(size).chain(below.chunks_exact_mut(size)) {
            let factor = std::mem::replace(&mut row[k], S::zero());
            row.iter_mut().zip(&*pivot_row).for_each(|(entry, &pivot)| *entry -= factor * pivot);
        }
    }
}

/// In operations that the kernels round alike, and without the square of the modulus.
#[inline(always)]
fn reciprocal<S: Scalar>(value: S) -> S {
    let inverse = S::from_real(1.0 / value.modulus());
    value.conjugate() * inverse * inverse
}

/// The inverse of a small matrix, which the first rank computes in order of id. Collective.
pub(super) fn of_matrix<S: Scalar>(a: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
    check_rows(a)?;
    let (comm, map, device) = (comm_of(a), a.graph().row_map(), a.device());
    let of_ranks = comm.exchange(vec![(0, Vec::from_iter(map.ids()))]);
    let mut ids = Vec::from_iter(of_ranks.iter().flat_map(|(_, rows)| rows).copied());
    ids.sort_unstable();
    let (size, mut dense) = (ids.len(), gathered(a, &ids)?);
    vectorized(
        #[inline(always)]
        || invert(&mut dense, size, &mut Vec::new()),
    );

    let row = |id: &GlobalOrdinal| &dense[position(&ids, *id) * size..][..size];
    let replies = Vec::from_iter(
        of_ranks.iter().map(|(rank, rows)| (*rank, Vec::from_iter(rows.iter().map(row)).concat())),
    );
    drop(dense);
    let (_, values) = comm.exchange(replies).pop().unwrap_or_default();
    let replies = of_ranks.iter().map(|(rank, _)| (*rank, ids.clone())).collect();
    let (_, ids) = comm.exchange(replies).pop().unwrap_or_default();

    let store = || {
        let offsets = (0..=map.len()).map(|row| (row * ids.len()) as Offset).collect();
        let columns = Buffer::from_vec(ids.repeat(map.len()), device)?;
        Ok((Buffer::from_vec(offsets, device)?, columns, Buffer::from_vec(values, device)?))
    };
    let (offsets, columns, values) = comm.agree(store())?;
    let inverse = CrsMatrix::from_csr_buffers(map, map, offsets, &columns, values, device)?;
    prepare(&inverse).map(|()| inverse)
}

/// All of `a`, dense, on the first rank, which has its `ids` in order. Collective.
fn gathered<S: Scalar>(a: &CrsMatrix<S>, ids: &[GlobalOrdinal]) -> Result<Vec<S>> {
    let (comm, rows) = (comm_of(a), comm_of(a).agree(a.host_rows())?);
    let (places, values): (Vec<_>, Vec<_>) =
        rows.entries().map(|(row, column, value)| ([row, column], value)).unzip();
    let places = comm.exchange(vec![(0, places)]).into_iter().flat_map(|of| of.1);
    let values = comm.exchange(vec![(0, values)]).into_iter().flat_map(|of| of.1);
    let mut dense = vec![S::zero(); ids.len() * ids.len()];
    for ([row, column], value) in places.zip(values) {
        dense[position(ids, row) * ids.len() + position(ids, column)] = value;
    }
    Ok(dense)
}

fn position(ids: &[GlobalOrdinal], id: GlobalOrdinal) -> usize {
    ids.partition_point(|&other| other < id)
}
