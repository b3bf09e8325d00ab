//! Chebyshev smoothing of the fourth kind (Lottes, 2023) over the inverse node blocks. It needs only
//! the largest eigenvalue.

use std::sync::{Mutex, PoisonError};

use super::inverses::negligible;
use super::nodes::Nodes;
use super::{comm_of, prepare, scrambled};
use crate::{Buffer, CrsMatrix, Op, Result, Scalar, Vector};

const DEGREE: u8 = 2;
const LANCZOS_STEPS: usize = 10;

/// Lanczos falls short of the largest eigenvalue. The smoother still converges if that is a quarter
/// above its bound.
const MARGIN: f64 = 1.1;

pub(super) struct Smoother<S> {
    /// D⁻¹, for the blocks D of the nodes.
    pub inverse: CrsMatrix<S>,
    /// An estimate for D⁻¹ A.
    pub largest_eigenvalue: f64,
    /// A residual and a step.
    work: Mutex<[Vector<S>; 2]>,
}

impl<S: Scalar> Smoother<S> {
    /// Collective.
    pub fn new(a: &CrsMatrix<S>, nodes: &Nodes) -> Result<Self> {
        let (comm, map, device) = (comm_of(a), a.graph().row_map(), a.device());
        let allocate = || {
            // Rough values, in the units of each row's residual.
            let rough = |(id, d): (u64, S)| {
                S::from_real((scrambled(id) as f64 / u64::MAX as f64 - 0.5) * d.modulus().sqrt())
            };
            let start = map.ids().zip(a.diagonal()?.to_vec()?).map(rough).collect();
            let start = Vector::from_buffer(map, 1, Buffer::from_vec(start, device)?, device)?;
            let zeros = || Vector::zeros(map, device);
            Ok((nodes.inverse_blocks(a)?, [start, zeros()?, zeros()?]))
        };
        let (inverse, mut vectors) = comm.agree(allocate())?;
        prepare(a)?;
        prepare(&inverse)?;
        let largest_eigenvalue = largest_of(&lanczos(a, &inverse, &mut vectors)?);
        let [r, z, _] = vectors;
        Ok(Self { inverse, largest_eigenvalue, work: Mutex::new([r, z]) })
    }

    /// Smooths from a zero `x`, lets `correct` improve it from the residual, and smooths again.
    /// Collective.
    pub fn around(
        &self,
        a: &CrsMatrix<S>,
        b: &Vector<S>,
        x: &mut Vector<S>,
        correct: impl FnOnce(&Vector<S>, &mut Vector<S>) -> Result<()>,
    ) -> Result<()> {
        let [r, z] = &mut *self.work.lock().unwrap_or_else(PoisonError::into_inner);
        let residual = |x: &Vector<S>, r: &mut Vector<S>| {
            r.copy_from(b)?;
            a.apply_general(Op::Plain, -S::one(), x, S::one(), r)
        };
        for k in 1..=DEGREE {
            self.step(k, if k == 1 { b } else { r }, z)?;
            x.axpby(S::one(), z, if k == 1 { S::zero() } else { S::one() })?;
            residual(x, r)?;
        }
        correct(r, x)?;
        for k in 1..=DEGREE {
            residual(x, r)?;
            self.step(k, r, z)?;
            x.axpy(S::one(), z)?;
        }
        Ok(())
    }

    /// Turns the step before the `k`th into that one.
    fn step(&self, k: u8, residual: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        let (k, bound) = (f64::from(k), MARGIN * self.largest_eigenvalue);
        let of_residual = S::from_real((8.0 * k - 4.0) / (2.0 * k + 1.0) / bound);
        let of_step = S::from_real((2.0 * k - 3.0).max(0.0) / (2.0 * k + 1.0));
        self.inverse.apply_general(Op::Plain, of_residual, residual, of_step, z)
    }
}

/// The tridiagonal matrix of `inverse * a`, from the coefficients of CG on the first vector. Each
/// row has its diagonal entry and the square of the one before. Collective.
fn lanczos<S: Scalar>(
    a: &CrsMatrix<S>,
    inverse: &CrsMatrix<S>,
    [r, z, p]: &mut [Vector<S>; 3],
) -> Result<Vec<[f64; 2]>> {
    let (mut rows, mut last) = (Vec::new(), None);
    for _ in 0..LANCZOS_STEPS {
        inverse.apply(r, z)?;
        let [r_z] = Vector::real_dots([(&*r, &*z)])?;
        let (beta, last_gain) = last.map_or((0.0, 0.0), |(last_r_z, gain)| (r_z / last_r_z, gain));
        p.axpby(S::one(), z, S::from_real(beta))?;
        a.apply(p, z)?;
        let gain = Vector::real_dots([(&*p, &*z)])?[0] / r_z;
        // Either the residual has vanished, or the matrix is not definite.
        if !(gain > 0.0 && gain.is_finite() && (last.is_none() || beta > S::EPSILON)) {
            break;
        }
        rows.push([gain + beta * last_gain, beta * last_gain * last_gain]);
        if gain < negligible::<S>() {
            break; // The direction is a null vector.
        }
        r.axpy(S::from_real(-1.0 / gain), z)?;
        last = Some((r_z, gain));
    }
    Ok(rows)
}

/// The largest eigenvalue of such a matrix, by bisection. The mean eigenvalue of D⁻¹ A is one, so
/// the result is at least that.
fn largest_of(rows: &[[f64; 2]]) -> f64 {
    let is_above_all = |shift: f64| {
        let next = |pivot: f64, &[diagonal, square]: &[f64; 2]| {
            Some(shift - diagonal - square / pivot).filter(|&pivot| pivot > 0.0)
        };
        rows.iter().try_fold(1.0, next).is_some()
    };
    let trace: f64 = rows.iter().map(|row| row[0]).sum();
    let (mut low, mut high) = (1.0, trace.max(1.0));
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        (low, high) = if is_above_all(middle) { (low, middle) } else { (middle, high) };
    }
    high
}
