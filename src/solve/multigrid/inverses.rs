//! Dense inverses: of a node's block, and of the coarsest matrix.

use super::common::negligible;
use super::{check_rows, comm_of, prepare};
use crate::device::simd::vectorized;
use crate::{CrsMatrix, Map, Offset, Result, Scalar};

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
    let (comm, rows) = (comm_of(a), comm_of(a).agree(a.host_rows())?);
    let (places, values): (Vec<_>, Vec<_>) =
        rows.entries().map(|(row, column, value)| ([row, column], value)).unzip();
    let places: Vec<_> = comm.exchange(vec![(0, places)]).into_iter().flat_map(|of| of.1).collect();
    let values = comm.exchange(vec![(0, values)]).into_iter().flat_map(|of| of.1);

    let mut ids: Vec<_> = places.iter().map(|&[row, _]| row).collect();
    ids.sort_unstable();
    ids.dedup();
    let (size, position) = (ids.len(), |id| ids.partition_point(|&other| other < id));
    let mut dense = vec![S::zero(); size * size];
    for (&[row, column], value) in places.iter().zip(values) {
        dense[position(row) * size + position(column)] = value;
    }
    vectorized(
        #[inline(always)]
        || invert(&mut dense, size, &mut Vec::new()),
    );

    let offsets: Vec<_> = (0..=size).map(|row| (row * size) as Offset).collect();
    let (map, columns, on_first) =
        (a.graph().row_map(), ids.repeat(size), Map::from_ids(comm, ids)?);
    let mut inverse = CrsMatrix::from_csr(&on_first, map, &offsets, &columns, &dense, a.device())?;
    if !on_first.is_same_as(map) {
        inverse = inverse.redistribute(map, map)?;
    }
    prepare(&inverse).map(|()| inverse)
}
