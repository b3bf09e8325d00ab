use crate::device::simd::vectorized;
use crate::solve::multigrid::common::negligible;
use crate::{Buffer, Device, Result, Scalar};

pub fn invert_dense<S: Scalar>(_: &Device, matrix: &mut Buffer<S>, size: usize) -> Result<()> {
    vectorized(
        #[inline(always)]
        || invert(matrix.on_host_mut(), size, &mut Vec::new()),
    );
    Ok(())
}

/// Inverts a square matrix with no zero on its diagonal, by Gauss-Jordan elimination with the
/// pivots on the diagonal. `waiting` is scratch.
///
/// A negligible pivot is replaced by the original diagonal entry, as if a spring held that unknown.
/// A semidefinite matrix thus gets a definite inverse, which solves every consistent system.
#[inline(always)]
pub fn invert<S: Scalar>(matrix: &mut [S], size: usize, waiting: &mut Vec<(usize, S)>) {
    if let [only] = matrix {
        *only = reciprocal(*only);
        return;
    }
    waiting.extend(matrix.iter().step_by(size + 1).copied().enumerate());
    while !waiting.is_empty() {
        let shares = waiting.iter().map(|&(k, d)| pivot_share(matrix[k * size + k], d));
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

/// How much of a diagonal entry is left. It is never NaN, so any order of search finds the same pivot.
#[inline(always)]
fn pivot_share<S: Scalar>(pivot: S, diagonal: S) -> f64 {
    (pivot.modulus() / diagonal.modulus()).max(0.0)
}

/// In operations that the kernels round alike, and without the square of the modulus.
#[inline(always)]
fn reciprocal<S: Scalar>(value: S) -> S {
    let inverse = S::from_real(1.0 / value.modulus());
    value.conjugate() * inverse * inverse
}
