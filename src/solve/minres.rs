//! The minimal residual method of Paige and Saunders: Lanczos vectors, and a QR factorization of
//! their tridiagonal matrix that grows by a column an iteration.

use std::mem::swap;

use super::krylov::Krylov;
use crate::scalar::hypot;
use crate::{Result, Scalar, Vector};

/// The method minimizes the residual in the preconditioner's norm. The tolerance is on the
/// Euclidean one, so the residual `r` is carried along.
pub(super) fn cycle<S: Scalar>(
    krylov: &mut Krylov<'_, S>,
    r: &mut Vector<S>,
    x: &mut Vector<S>,
) -> Result<()> {
    let real = S::from_real;
    let [mut p, mut last_p] = krylov.vectors()?;
    let (mut lanczos, length) = Lanczos::new(krylov, r)?;
    let (mut qr, mut beta) = (Qr::new(length), length);
    loop {
        let alpha = lanczos.advance(krylov, beta)?;
        let Lanczos { v, z, last_z, gain, .. } = &lanczos;
        let [v_z, v_v, r_v, r_r] = krylov.real_dots([(v, z), (v, v), (r, v), (r, r)])?;
        if v_v > 0.0 {
            krylov.check_preconditioner(v_z)?;
        }
        beta = v_z.sqrt();

        let remainder = qr.remainder;
        let [far, near, diagonal] = qr.push(alpha, beta);
        if krylov.is_singular_with(hypot(alpha, beta)) || krylov.is_singular_with(qr.least_gain()) {
            return Ok(());
        }
        let [cosine, sine] = qr.rotations[0];
        swap(&mut p, &mut last_p);
        p.axpby(real(-near / diagonal), &last_p, real(-far / diagonal))?;
        p.axpy(real(1.0 / diagonal), last_z)?;
        x.axpy(real(cosine * remainder / gain.unwrap_or(1.0)), &p)?;

        // The new residual's norm follows from the dot products above.
        let (of_r, of_v) = (sine * sine, -cosine * remainder / diagonal);
        let squared = of_r * of_r * r_r + 2.0 * of_r * (of_v * r_v) + of_v * (of_v * v_v);
        if krylov.is_done_at(squared.max(0.0).sqrt()) {
            return Ok(());
        }
        r.axpby(real(of_v), v, real(of_r))?;
    }
}

/// The last two Lanczos vectors `v`, each with `z = M v`. Only the older pair is normalized.
struct Lanczos<S> {
    v: Vector<S>,
    z: Vector<S>,
    last_v: Vector<S>,
    last_z: Vector<S>,
    /// The operator is divided by what it did to the first vector, to keep all squares in range.
    gain: Option<f64>,
}

impl<S: Scalar> Lanczos<S> {
    /// Starts from `r`, and returns its length too.
    fn new(krylov: &Krylov<'_, S>, r: &Vector<S>) -> Result<(Self, f64)> {
        let [mut v, mut z, last_v, last_z] = krylov.vectors()?;
        v.copy_from(r)?;
        krylov.precondition(&v, &mut z)?;
        let [v_z] = krylov.real_dots([(&v, &z)])?;
        krylov.check_preconditioner(v_z)?;
        Ok((Self { v, z, last_v, last_z, gain: None }, v_z.sqrt()))
    }

    /// Makes the next vector, given the length of this one, and returns the diagonal entry.
    fn advance(&mut self, krylov: &Krylov<'_, S>, length: f64) -> Result<f64> {
        let (Self { v, z, last_v, last_z, gain }, real) = (self, S::from_real);
        swap(v, last_v);
        last_v.scale(real(1.0 / length))?;
        last_z.axpby(real(1.0 / length), z, S::zero())?;

        let product = &mut *z;
        krylov.apply(last_z, product)?;
        let gain = match *gain {
            Some(gain) => gain,
            None => *gain.insert(krylov.unit_of(product)? * length),
        };
        v.axpby(real(1.0 / gain), product, real(-length))?;
        let [alpha] = krylov.real_dots([(last_z, v)])?;
        v.axpy(real(-alpha), last_v)?;
        krylov.precondition(v, z)?;
        Ok(alpha)
    }
}

/// What the next column needs of the factorization so far.
struct Qr {
    /// The cosine and sine of the last rotation and of the one before.
    rotations: [[f64; 2]; 2],
    /// The next column's entry above the diagonal.
    above: f64,
    /// The last entry of the rotated right-hand side.
    remainder: f64,
    /// The products of the last two columns of the inverse of R: last with last, last with the
    /// one before, and that with itself.
    inverse: [f64; 3],
}

impl Qr {
    fn new(length: f64) -> Self {
        Self { rotations: [[1.0, 0.0]; 2], above: 0.0, remainder: length, inverse: [0.0; 3] }
    }

    /// Takes a column with `alpha` on the diagonal and `beta` below, and returns that of R.
    fn push(&mut self, alpha: f64, beta: f64) -> [f64; 3] {
        let [[cosine, sine], [older_cosine, older_sine]] = self.rotations;
        let (far, above) = (older_sine * self.above, older_cosine * self.above);
        let (near, pivot) = (cosine * above + sine * alpha, cosine * alpha - sine * above);
        let diagonal = hypot(pivot, beta);
        self.rotations = [[pivot / diagonal, beta / diagonal], [cosine, sine]];
        self.remainder *= -beta / diagonal;
        self.above = beta;

        let [last, mixed, older] = self.inverse;
        let squared = near * near * last + 2.0 * near * far * mixed + far * far * older;
        let new = (1.0 + squared.max(0.0)) / (diagonal * diagonal);
        self.inverse = [new, -(near * last + far * mixed) / diagonal, last];
        [far, near, diagonal]
    }

    /// An upper bound on the least singular value.
    fn least_gain(&self) -> f64 {
        1.0 / self.inverse[0].sqrt()
    }
}
