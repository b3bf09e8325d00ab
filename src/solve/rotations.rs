//! Jacobi's method for a small Hermitian matrix. Unlike the QR algorithm, it finds tiny eigenvalues
//! accurately beside huge ones.

use nalgebra::DMatrix;

use crate::{Complex, Scalar};

type Matrix = DMatrix<Complex<f64>>;

/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: usize = 50;

/// The eigenvectors as columns, by ascending eigenvalue.
pub(super) fn eigenvectors(mut a: Matrix) -> Matrix {
    let len = a.nrows();
    let mut vectors = Matrix::identity(len, len);
    for _ in 0..MOST_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (0..len).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let (first, second, coupling) = (a[(p, p)].re, a[(q, q)].re, a[(p, q)].modulus());
            if coupling <= f64::EPSILON * first.abs().min(second.abs()) {
                continue;
            }
            is_diagonal = false;
            let cotangent = (second - first) / (2.0 * coupling);
            let tangent =
                cotangent.signum() / (cotangent.abs() + Complex::new(cotangent, 1.0).modulus());
            let cosine = 1.0 / (1.0 + tangent * tangent).sqrt();
            let sine = a[(p, q)] / coupling * (tangent * cosine);
            rotate_columns(&mut vectors, [p, q], cosine, sine);
            rotate_columns(&mut a, [p, q], cosine, sine);
            for i in (0..len).filter(|&i| i != p && i != q) {
                (a[(p, i)], a[(q, i)]) = (a[(i, p)].conj(), a[(i, q)].conj());
            }
            a[(p, p)] = (first - tangent * coupling).into();
            a[(q, q)] = (second + tangent * coupling).into();
            (a[(p, q)], a[(q, p)]) = (Complex::ZERO, Complex::ZERO);
        }
        if is_diagonal {
            break;
        }
    }
    let mut order: Vec<_> = (0..len).collect();
    order.sort_by(|&i, &j| a[(i, i)].re.total_cmp(&a[(j, j)].re));
    vectors.select_columns(&order)
}

/// `p` is less than `q`.
fn rotate_columns(a: &mut Matrix, [p, q]: [usize; 2], cosine: f64, sine: Complex<f64>) {
    let len = a.nrows();
    let (before, after) = a.as_mut_slice().split_at_mut(q * len);
    for (x, y) in before[p * len..][..len].iter_mut().zip(after) {
        (*x, *y) = (*x * cosine - *y * sine.conj(), *x * sine + *y * cosine);
    }
}
