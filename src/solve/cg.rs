//! Conjugate gradients, in the arrangement of Chronopoulos and Gear: the operator is applied to the
//! preconditioned residual and not to the direction, so that all dot products come together.

use super::krylov::Krylov;
use super::{Operator, Options, Preconditioner, Progress};
use crate::{Result, Scalar, Vector};

/// Solves `A x = b` by conjugate gradients, for a Hermitian positive definite operator and
/// preconditioner. An iteration takes one all-reduce. Collective.
///
/// # Errors
/// See the [module](super).
pub fn cg<S: Scalar>(
    a: &dyn Operator<S>,
    preconditioner: &dyn Preconditioner<S>,
    b: &Vector<S>,
    x: &mut Vector<S>,
    options: Options<'_>,
) -> Result<Progress> {
    Krylov::new("cg", a, preconditioner, b, options).solve(x, &mut cycle)
}

fn cycle<S: Scalar>(
    krylov: &mut Krylov<'_, S>,
    r: &mut Vector<S>,
    x: &mut Vector<S>,
) -> Result<()> {
    let [mut z, mut az, mut p, mut ap] = krylov.vectors()?;
    // `p_p` is the direction's squared length, measured by the inverse of the preconditioner.
    let (mut last_r_z, mut p_ap, mut p_p) = (None, 0.0, 0.0);
    loop {
        krylov.precondition(r, &mut z)?;
        krylov.apply(&z, &mut az)?;
        let [r_r, r_z, z_az] = krylov.real_dots([(r, r), (r, &z), (&z, &az)])?;
        if last_r_z.is_some() && krylov.is_done_at(r_r.sqrt()) {
            return Ok(());
        }
        krylov.check_preconditioner(r_z)?;

        let beta = last_r_z.replace(r_z).map_or(0.0, |last| r_z / last);
        p_ap = z_az - beta * beta * p_ap;
        p_p = r_z + beta * beta * p_p;
        if krylov.is_singular_with(p_ap.abs() / p_p) {
            return Ok(());
        }
        if p_ap < 0.0 {
            return Err(krylov.breakdown(
                "the matrix is indefinite, singular or not Hermitian; use minres if it is \
                 indefinite and gmres if it is not Hermitian, or look for a missing boundary condition",
            ));
        }

        let (alpha, beta) = (S::from_real(r_z / p_ap), S::from_real(beta));
        p.axpby(S::one(), &z, beta)?;
        ap.axpby(S::one(), &az, beta)?;
        x.axpy(alpha, &p)?;
        r.axpy(-alpha, &ap)?;
    }
}
