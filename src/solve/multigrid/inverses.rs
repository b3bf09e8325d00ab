//! Dense inverses: of a node's block, and of the coarsest matrix.

use super::{comm_of, prepare};
use crate::{CrsMatrix, CrsMatrixBuilder, Result, Scalar};

/// What is left of a diagonal entry is taken for rounding errors, if it is less than this share of
/// the entry. Those errors grow from level to level, so it is far above epsilon.
pub(super) fn negligible<S: Scalar>() -> f64 {
    if S::EPSILON > f64::EPSILON { 1e-5 } else { 1e-10 }
}

/// Inverts a square matrix with no zero on its diagonal, by Gauss-Jordan elimination with the
/// pivots on the diagonal.
///
/// A negligible pivot is replaced by the original diagonal entry, as if a spring held that unknown.
/// A semidefinite matrix thus gets a definite inverse, which solves every consistent system.
pub(super) fn invert<S: Scalar>(matrix: &mut [S], size: usize) {
    if let [only] = matrix {
        *only = S::one() / *only;
        return;
    }
    let diagonal: Vec<_> = matrix.iter().step_by(size + 1).copied().collect();
    let (mut waiting, mut pivot_row) = (Vec::from_iter(0..size), vec![S::zero(); size]);
    let share = |matrix: &[S], k: usize| matrix[k * size + k].modulus() / diagonal[k].modulus();
    while let Some(best) = (0..waiting.len())
        .max_by(|&i, &j| share(matrix, waiting[i]).total_cmp(&share(matrix, waiting[j])))
    {
        let k = waiting.swap_remove(best);
        let is_sound = share(matrix, k) > negligible::<S>();
        let pivot = std::mem::replace(&mut matrix[k * size + k], S::one());
        let pivot = if is_sound { pivot } else { diagonal[k] };
        pivot_row.iter_mut().zip(&matrix[k * size..]).for_each(|(new, &old)| *new = old / pivot);
        for row in matrix.chunks_mut(size) {
            let factor = std::mem::replace(&mut row[k], S::zero());
            row.iter_mut().zip(&pivot_row).for_each(|(entry, &above)| *entry -= factor * above);
        }
        matrix[k * size..][..size].copy_from_slice(&pivot_row);
    }
}

/// The inverse of a small matrix, which the first rank computes in order of id. Collective.
pub(super) fn of_matrix<S: Scalar>(a: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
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
    invert(&mut dense, size);

    let mut open = CrsMatrixBuilder::new(a.graph().row_map());
    let insert = |(k, &row)| open.insert_global_values(row, &ids, &dense[k * size..][..size]);
    comm.agree(ids.iter().enumerate().try_for_each(insert))?;
    let inverse = open.fill_complete(a.device())?;
    prepare(&inverse).map(|()| inverse)
}
