//! Conjugate gradients, in the arrangement of Chronopoulos and Gear: the operator is applied to the
//! preconditioned residual and not to the direction, so that all dot products come together.
//!
//! On a single GPU the scalars stay there, and the stream never runs dry. The host queues the next
//! step before it reads the dot products, and repeats the scalars' recurrence only to judge them.

use super::Wording;
use super::krylov::Krylov;
use crate::primitives::cg::{Passes, Recurrence, Step};
use crate::vector::join_over_ranks;
use crate::{Result, Scalar, Vector};

/// How far above its aim a residual may be expected, and still be worth a look.
const NEAR: f64 = 3.0;

pub(super) fn cycle<S: Scalar>(
    krylov: &mut Krylov<'_, S>,
    r: &mut Vector<S>,
    x: &mut Vector<S>,
) -> Result<()> {
    let (comm, device) = (&r.map().comm().clone(), &r.device().clone());
    let [z, az, p, ap] = krylov.vectors()?;
    let diagonal = krylov.diagonal_preconditioner();
    let passes = comm.agree(Passes::new(device, r.map().len()))?;
    let mut work = Work { x, r, z, az, p, ap, diagonal, passes };
    let steps_ahead = device.is_cuda() && comm.size() == 1;
    // The last product that is made ahead is wasted, and may be given NaNs. That is too dear for a
    // stronger preconditioner, and not safe for a user's code.
    let multiplies_ahead = steps_ahead && diagonal.is_some() && krylov.has_matrix();

    let (mut scalars, mut lengths) = (Recurrence::default(), Lengths::default());
    let mut last_norm = 0.0;
    krylov.precondition(work.r, &mut work.z)?;
    krylov.apply(&work.z, &mut work.az)?;
    loop {
        let started = work.passes.start_dots([&*work.r, &work.z, &work.az].map(Vector::values));
        if steps_ahead {
            started.clone().and_then(|()| work.step(None))?;
        }
        if multiplies_ahead {
            work.multiply(krylov)?;
        }
        let own = started.and_then(|()| work.passes.dots()).map(Vec::from);
        let dots: [f64; 3] = join_over_ranks(comm, 3, own)?.try_into().expect("there are three");
        let is_over = is_over(krylov, dots, &mut scalars, &mut lengths)?;
        match (is_over, steps_ahead) {
            (true, true) => return Ok(()),
            (true, false) => {
                return work.x.add_multiples([S::from_real(scalars.last_alpha)], &[work.p]);
            }
            (false, true) => {}
            (false, false) => work.step(Some(scalars))?,
        }
        // If the last rate would bring the residual near its aim, a look at it may save applying the
        // preconditioner once more.
        let expected = dots[0] / std::mem::replace(&mut last_norm, dots[0].sqrt());
        if diagonal.is_none() && expected <= NEAR * krylov.aim() {
            let norm = Vector::real_dots([(&*work.r, &*work.r)])?[0].sqrt();
            if norm <= krylov.aim() && krylov.is_done_at(norm) {
                return work.x.add_multiples([S::from_real(scalars.alpha)], &[work.p]);
            }
        }
        if !multiplies_ahead {
            work.multiply(krylov)?;
        }
    }
}

/// The vectors of a cycle.
struct Work<'a, S> {
    /// It lacks the last step, which the next one adds.
    x: &'a mut Vector<S>,
    r: &'a mut Vector<S>,
    z: Vector<S>,
    az: Vector<S>,
    p: Vector<S>,
    ap: Vector<S>,
    diagonal: Option<&'a Vector<S>>,
    passes: Passes<'a>,
}

impl<S: Scalar> Work<'_, S> {
    fn step(&mut self, scalars: Option<Recurrence>) -> Result<()> {
        let Self { x, r, z, az, p, ap, diagonal, passes } = self;
        let vectors = [p, ap, x, r, z].map(|vector| &mut vector.values);
        let (az, diagonal) = (az.values(), diagonal.map(Vector::values));
        passes.step(Step { az, vectors, diagonal }, scalars)
    }

    /// `z = M r`, unless the step has done that, and `az = A z`.
    fn multiply(&mut self, krylov: &Krylov<'_, S>) -> Result<()> {
        if self.diagonal.is_none() {
            krylov.precondition(self.r, &mut self.z)?;
        }
        krylov.apply(&self.z, &mut self.az)
    }
}

/// Advances the scalars, and tells whether the cycle ends without the step that they describe.
fn is_over<S: Scalar>(
    krylov: &mut Krylov<'_, S>,
    dots @ [r_r, r_z, z_az]: [f64; 3],
    scalars: &mut Recurrence,
    lengths: &mut Lengths,
) -> Result<bool> {
    krylov.check_finite(&dots)?;
    let has_stepped = scalars.r_z != 0.0;
    scalars.advance(r_z, z_az);
    if has_stepped && krylov.is_done_at(r_r.sqrt()) {
        return Ok(true);
    }
    krylov.check_preconditioner(r_z)?;

    lengths.advance(r_z, scalars.beta, scalars.alpha);
    if krylov.is_singular_with(scalars.p_ap.abs() / lengths.p_p)
        || krylov.is_singular_with(lengths.gain_of_x())
    {
        return Ok(true);
    }
    if scalars.p_ap < 0.0 {
        let Wording { minres, gmres, .. } = krylov.wording();
        return Err(krylov.breakdown(&format!(
            "the matrix is singular, indefinite or not Hermitian; look for a missing boundary \
             condition, or use {minres} if it is indefinite and {gmres} if it is not Hermitian"
        )));
    }
    Ok(false)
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
