//! Conjugate gradients, in the arrangement of Chronopoulos and Gear: the operator is applied to the
//! preconditioned residual and not to the direction, so that all dot products come together.

use super::Wording;
use super::krylov::Krylov;
use crate::primitives::dense::{self, CgStep};
use crate::{Result, Scalar, Vector};

pub(super) fn cycle<S: Scalar>(
    krylov: &mut Krylov<'_, S>,
    r: &mut Vector<S>,
    x: &mut Vector<S>,
) -> Result<()> {
    let [mut z, mut az, mut p, mut ap] = krylov.vectors()?;
    let (mut last_r_z, mut p_ap, mut lengths) = (None, 0.0, Lengths::default());
    let diagonal = krylov.diagonal_preconditioner().map(Vector::values);
    loop {
        if last_r_z.is_none() || diagonal.is_none() {
            krylov.precondition(r, &mut z)?;
        }
        krylov.apply(&z, &mut az)?;
        let [r_r, r_z, z_az] = krylov.real_dots([(r, r), (r, &z), (&z, &az)])?;
        if last_r_z.is_some() && krylov.is_done_at(r_r.sqrt()) {
            return Ok(());
        }
        krylov.check_preconditioner(r_z)?;

        let beta = last_r_z.replace(r_z).map_or(0.0, |last| r_z / last);
        p_ap = z_az - beta * beta * p_ap;
        let alpha = r_z / p_ap;
        lengths.advance(r_z, beta, alpha);
        if krylov.is_singular_with(p_ap.abs() / lengths.p_p)
            || krylov.is_singular_with(lengths.gain_of_x())
        {
            return Ok(());
        }
        if p_ap < 0.0 {
            let Wording { minres, gmres, .. } = krylov.wording();
            return Err(krylov.breakdown(&format!(
                "the matrix is singular, indefinite or not Hermitian; look for a missing boundary \
                 condition, or use {minres} if it is indefinite and {gmres} if it is not Hermitian"
            )));
        }

        let (alpha, beta) = (S::from_real(alpha), S::from_real(beta));
        let vectors = [&mut p, &mut ap, &mut *x, &mut *r, &mut z].map(|vector| &mut vector.values);
        dense::cg_step(az.device(), CgStep { alpha, beta, az: az.values(), vectors, diagonal })?;
    }
}

/// Products of the iterate and the direction, measured by the inverse of the preconditioner, which
/// need no vector work. They give Rayleigh quotients: that of `x` vanishes as `x` grows along a
/// null vector.
#[derive(Default)]
struct Lengths {
    p_p: f64,
    x_p: f64,
    x_x: f64,
    /// Measured by the operator.
    x_ax: f64,
    /// The first step's `alpha`, by which `x` is divided here so that its square stays in range.
    unit: Option<f64>,
}

impl Lengths {
    /// Follows `p = z + beta p` and `x += alpha p`.
    fn advance(&mut self, r_z: f64, beta: f64, alpha: f64) {
        let alpha = alpha / *self.unit.get_or_insert(alpha);
        self.p_p = r_z + beta * beta * self.p_p;
        let before = beta * self.x_p;
        self.x_p = before + alpha * self.p_p;
        self.x_x += alpha * (before + self.x_p);
        self.x_ax += alpha * r_z;
    }

    fn gain_of_x(&self) -> f64 {
        (self.x_ax / self.x_x / self.unit.unwrap_or(1.0)).abs()
    }
}
