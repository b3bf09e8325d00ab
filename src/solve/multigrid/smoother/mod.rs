//! Chebyshev smoothing of the fourth kind (Lottes, 2023) over the inverse node blocks. It needs only
//! the largest eigenvalue.

mod cuda;
mod host;

use std::sync::{Mutex, PoisonError};

use super::common::negligible;
use super::{check_rows, comm_of, prepare};
use crate::device::back_ends;
use crate::{Buffer, CrsMatrix, Result, Scalar, Vector};

const DEGREE: u8 = 2;
const LANCZOS_STEPS: usize = 10;

/// Lanczos falls short of the largest eigenvalue. The smoother still converges if that is a quarter
/// above its bound.
const MARGIN: f64 = 1.1;

pub(super) struct Smoother<S> {
    node_size: usize,
    /// D⁻¹, for the blocks D of the nodes: each block row after row.
    pub inverses: Buffer<S>,
    /// An estimate for D⁻¹ A.
    pub largest_eigenvalue: f64,
    /// A product with A, and a step.
    work: Mutex<[Vector<S>; 2]>,
}

/// `steps = of_residual D⁻¹ (b - product) + of_step steps`, which is then added to `x`. Without a
/// product, `x` is overwritten, or may be absent. With an `of_step` of zero, `steps` is not read.
pub(crate) struct Step<'a, S> {
    inverses: &'a Buffer<S>,
    size: usize,
    b: &'a Buffer<S>,
    product: Option<&'a Buffer<S>>,
    of_residual: S,
    of_step: S,
    steps: &'a mut Buffer<S>,
    x: Option<&'a mut Buffer<S>>,
}

impl<S: Scalar> Smoother<S> {
    /// `a` must consist of full blocks. Collective.
    pub fn new(a: &CrsMatrix<S>, node_size: usize) -> Result<Self> {
        let (comm, map, device) = (comm_of(a), a.graph().row_map(), a.device());
        let allocate = || {
            let zeros = || Vector::zeros(map, device);
            let mut inverses = Buffer::for_overwrite(map.len() * node_size, device)?;
            let mut rough = zeros()?;
            invert_blocks(device, a, node_size, &mut inverses, &mut rough.values)?;
            Ok((inverses, [rough, zeros()?, zeros()?]))
        };
        let (inverses, mut vectors) = comm.agree(allocate())?;
        prepare(a)?;
        let tridiagonal = lanczos(a, &inverses, node_size, &mut vectors)?;
        if tridiagonal.is_empty() {
            // A zero on the diagonal, or a value that is not finite, spoils the first step.
            check_rows(a)?;
        }
        let [r, z, _] = vectors;
        let (largest_eigenvalue, work) = (largest_of(&tridiagonal), Mutex::new([r, z]));
        Ok(Self { node_size, inverses, largest_eigenvalue, work })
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
        let [product, z] = &mut *self.work.lock().unwrap_or_else(PoisonError::into_inner);
        for k in 1..=DEGREE {
            self.step(k, b, (k > 1).then_some(product), z, x)?;
            a.apply(x, product)?;
        }
        product.axpby(S::one(), b, -S::one())?;
        correct(product, x)?;
        (1..=DEGREE).try_for_each(|k| {
            a.apply(x, product)?;
            self.step(k, b, Some(product), z, x)
        })
    }

    /// Turns `z`, the step before the `k`th, into that one, and takes it.
    fn step(
        &self,
        k: u8,
        b: &Vector<S>,
        product: Option<&Vector<S>>,
        z: &mut Vector<S>,
        x: &mut Vector<S>,
    ) -> Result<()> {
        let (k, bound) = (f64::from(k), MARGIN * self.largest_eigenvalue);
        let step = Step {
            product: product.map(Vector::values),
            of_residual: S::from_real((8.0 * k - 4.0) / (2.0 * k + 1.0) / bound),
            of_step: S::from_real((2.0 * k - 3.0).max(0.0) / (2.0 * k + 1.0)),
            x: Some(&mut x.values),
            ..Step::solving(&self.inverses, self.node_size, b, z)
        };
        take_step(b.device(), step)
    }
}

impl<'a, S: Scalar> Step<'a, S> {
    /// `z = D⁻¹ b`
    fn solving(
        inverses: &'a Buffer<S>,
        size: usize,
        b: &'a Vector<S>,
        z: &'a mut Vector<S>,
    ) -> Self {
        let (b, steps, of_residual, of_step) = (&b.values, &mut z.values, S::one(), S::zero());
        Self { inverses, size, b, product: None, of_residual, of_step, steps, x: None }
    }
}

back_ends! {
    /// The inverse of each node's block, and `rough` values in the units of each row's residual. A row
    /// with a zero on the diagonal gets a NaN there.
    fn invert_blocks<S: Scalar>(device, a: &CrsMatrix<S>, size: usize, inverses: &mut Buffer<S>, rough: &mut Buffer<S>) -> Result<()>;

    fn take_step<S: Scalar>(device, step: Step<'_, S>) -> Result<()>;
}

/// The tridiagonal matrix of D⁻¹ A, from the coefficients of CG on the first vector. Each
/// row has its diagonal entry and the square of the one before. Collective.
fn lanczos<S: Scalar>(
    a: &CrsMatrix<S>,
    inverses: &Buffer<S>,
    node_size: usize,
    [r, z, p]: &mut [Vector<S>; 3],
) -> Result<Vec<[f64; 2]>> {
    let (mut rows, mut last) = (Vec::new(), None);
    for _ in 0..LANCZOS_STEPS {
        take_step(a.device(), Step::solving(inverses, node_size, r, z))?;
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
