//! Restarted GMRES. The preconditioner is on the right, so the residual that is minimized is the
//! true one.

use super::krylov::{Cycle, Krylov, narrow};
use crate::scalar::hypot;
use crate::{Complex, Result, Scalar, Vector};

/// The small dense problem is solved in this type for all four scalars.
type Wide = Complex<f64>;

/// The basis grows by this many vectors.
const BATCH: usize = 10;

/// Cycles that share the memory of their basis.
pub(super) fn cycles<S: Scalar>() -> impl Cycle<S> {
    let mut basis = Vec::new();
    move |krylov: &mut Krylov<'_, S>, r: &mut Vector<S>, x: &mut Vector<S>| {
        cycle(krylov, &mut basis, r, x)
    }
}

/// `basis` grows as needed. Until the end `x` is a work vector.
fn cycle<S: Scalar>(
    krylov: &mut Krylov<'_, S>,
    basis: &mut Vec<Vector<S>>,
    w: &mut Vector<S>,
    x: &mut Vector<S>,
) -> Result<()> {
    krylov.retry_if_singular();
    // The operator is divided by what it did to the first vector, to keep all squares in range.
    let (mut qr, mut length, mut gain) = (Qr::new(), 1.0, 1.0);
    for k in 0..krylov.restart() {
        if basis.len() == k {
            // Each allocation is agreed on, so they come in batches.
            basis.extend(krylov.vectors::<BATCH>()?);
        }
        basis[k].axpby(S::from_real(1.0 / length), w, S::zero())?;
        krylov.precondition(&basis[k], x)?;
        krylov.apply(x, w)?;
        if k == 0 {
            gain = krylov.unit_of(w)?;
        }
        w.scale(S::from_real(1.0 / gain))?;

        let column;
        (column, length) = orthogonalize(krylov, &basis[..=k], w)?;
        let stretch = hypot(norm(&column), length);
        qr.push(column, length);
        if krylov.is_singular_with(stretch) || krylov.is_singular_with(qr.least_gain()) {
            qr.columns.pop();
            break;
        }
        if krylov.is_done_at(qr.rhs[k + 1].modulus()) {
            break;
        }
    }
    w.fill(S::zero())?;
    w.add_multiples(qr.back_substitute(qr.rhs.clone()).into_iter().map(narrow), basis)?;
    krylov.precondition(w, x)?;
    x.scale(S::from_real(1.0 / gain))
}

/// Orthogonalizes `w` against the basis, and returns the coefficients and the remaining length.
/// Classical Gram-Schmidt needs one all-reduce, and done twice it is as stable as any.
fn orthogonalize<S: Scalar>(
    krylov: &Krylov<'_, S>,
    basis: &[Vector<S>],
    w: &mut Vector<S>,
) -> Result<(Vec<Wide>, f64)> {
    let (mut column, mut squared) = (vec![Wide::ZERO; basis.len()], 0.0);
    for _ in 0..2 {
        let pairs: Vec<_> = basis.iter().chain([&*w]).map(|v| (v, &*w)).collect();
        let dots = krylov.dots(&pairs)?;
        squared = dots[basis.len()].re;
        w.add_multiples(dots.iter().map(|dot| narrow(-dot)), basis)?;
        for (entry, dot) in column.iter_mut().zip(dots) {
            *entry += dot;
            squared -= dot.norm_sqr();
        }
    }
    Ok((column, squared.max(0.0).sqrt()))
}

/// The QR factorization of the Hessenberg matrix, by Givens rotations.
struct Qr {
    /// The columns of R, down to the diagonal.
    columns: Vec<Vec<Wide>>,
    /// Cosines and sines.
    rotations: Vec<(Wide, f64)>,
    /// The rotated first unit vector, whose last entry is the residual.
    rhs: Vec<Wide>,
}

impl Qr {
    fn new() -> Self {
        Self { columns: Vec::new(), rotations: Vec::new(), rhs: vec![Wide::ONE] }
    }

    /// Takes a column down to the diagonal, and the entry below that.
    fn push(&mut self, mut column: Vec<Wide>, below: f64) {
        let rotate = |pair: &mut [Wide], (cosine, sine): (Wide, f64)| {
            let (a, b) = (pair[0], pair[1]);
            (pair[0], pair[1]) = (cosine.conj() * a + sine * b, cosine * b - sine * a);
        };
        for (k, &rotation) in self.rotations.iter().enumerate() {
            rotate(&mut column[k..], rotation);
        }
        let k = self.columns.len();
        let diagonal = hypot(column[k].modulus(), below);
        if diagonal > 0.0 {
            self.rotations.push((column[k] / diagonal, below / diagonal));
            self.rhs.push(Wide::ZERO);
            rotate(&mut self.rhs[k..], self.rotations[k]);
        }
        column[k] = diagonal.into();
        self.columns.push(column);
    }

    /// Solves `R y = rhs`, ignoring any entries past the last column.
    fn back_substitute(&self, mut rhs: Vec<Wide>) -> Vec<Wide> {
        rhs.truncate(self.columns.len());
        for (k, column) in self.columns.iter().enumerate().rev() {
            let y = rhs[k] / column[k].re;
            rhs.iter_mut().zip(&column[..k]).for_each(|(rhs, entry)| *rhs -= entry * y);
            rhs[k] = y;
        }
        rhs
    }

    /// An upper bound on the least singular value, from the last column of the inverse of R.
    fn least_gain(&self) -> f64 {
        let mut unit = vec![Wide::ZERO; self.columns.len() - 1];
        unit.push(Wide::ONE);
        let length = norm(&self.back_substitute(unit));
        if length.is_finite() { 1.0 / length } else { 0.0 }
    }
}

fn norm(entries: &[Wide]) -> f64 {
    entries.iter().map(Wide::norm_sqr).sum::<f64>().sqrt()
}
