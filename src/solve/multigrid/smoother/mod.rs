//! Chebyshev smoothing of the fourth kind (Lottes, 2023) over the inverse node blocks. It needs only
//! the largest eigenvalue.

mod cuda;
mod host;

use std::borrow::Borrow;
use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

use super::common::{Rows, negligible};
use super::{comm_of, prepare, widest_spread};
use crate::device::back_ends;
use crate::{Buffer, CrsMatrix, Result, Scalar, Vector};

const DEGREE: u8 = 2;
const LANCZOS_STEPS: RangeInclusive<usize> = 5..=10;

/// Lanczos falls short of the largest eigenvalue, so the smoother takes this multiple as its bound.
const MARGIN: f64 = 1.1;

/// The smoother still converges if the largest eigenvalue is this multiple of its bound.
const TOLERATED: f64 = 1.25;

/// An update keeps the eigenvalue unless some row's spread has grown by more than this factor.
const MOST_GROWTH: f64 = 1.1;

pub(super) struct Smoother<S> {
    node_size: usize,
    /// D⁻¹, for the blocks D of the nodes: each block row after row.
    pub inverses: Buffer<S>,
    /// An estimate for D⁻¹ A.
    pub largest_eigenvalue: f64,
    /// The reciprocal of each row's *spread*, its moduli's sum over its diagonal entry, when that
    /// estimate was made.
    dominance: Option<Vector<f64>>,
    /// A product with A, and a step. Until [`make_ready`](Self::make_ready), their memory is free for
    /// coarsening.
    work: Option<Mutex<[Vector<S>; 2]>>,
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
    pub fn new(a: &CrsMatrix<S>, rows: &Rows<S>, node_size: usize) -> Result<Self> {
        let inverses = Buffer::for_overwrite(a.graph().row_map().len() * node_size, a.device());
        let inverses = comm_of(a).agree(inverses)?;
        let mut smoother =
            Self { node_size, inverses, largest_eigenvalue: 1.0, dominance: None, work: None };
        smoother.update(a, rows).map(|()| smoother)
    }

    /// Takes new values on the same graph. Owned `rows` are freed early. Collective.
    pub fn update(&mut self, a: &CrsMatrix<S>, rows: impl Borrow<Rows<S>>) -> Result<()> {
        let (comm, map, device) = (comm_of(a), a.graph().row_map(), a.device());
        self.work = None;
        let mut spreads = comm.agree(rows.borrow().spreads())?;
        drop(rows);
        let widest = widest_spread(a, &spreads)?;
        let growth_since = |old| {
            let mut growth = Vector::zeros(map, device)?;
            growth.assign_product(&spreads, old).map(|()| growth)
        };
        let growth = self.dominance.as_ref().map(|old| comm.agree(growth_since(old))?.norm_inf());
        let growth = growth.transpose()?;

        let (node_size, inverses, vectors) =
            (self.node_size, &mut self.inverses, &mut two_vectors(a)?);
        comm.agree(invert_blocks(device, a, node_size, inverses, &mut vectors[0].values))?;
        prepare(a)?;
        if !growth.is_some_and(|growth| growth <= MOST_GROWTH) {
            self.dominance = None;
            // By Gershgorin's theorem, no eigenvalue of a matrix of single rows exceeds a spread.
            let enough = if node_size == 1 { widest / (MARGIN * TOLERATED) } else { f64::INFINITY };
            self.largest_eigenvalue = lanczos(a, inverses, node_size, vectors, enough)?;
            self.dominance = Some(comm.agree(spreads.reciprocal()).map(|()| spreads)?);
        }
        Ok(())
    }

    /// Must follow each update. Collective.
    pub fn make_ready(&mut self, a: &CrsMatrix<S>) -> Result<()> {
        two_vectors(a).map(|vectors| self.work = Some(vectors.into()))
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
        let work = self.work.as_ref().expect("it has been made ready");
        let [product, z] = &mut *work.lock().unwrap_or_else(PoisonError::into_inner);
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
    /// The inverse of each node's block, and `rough` values in the units of each row's residual.
    fn invert_blocks<S: Scalar>(device, a: &CrsMatrix<S>, size: usize, inverses: &mut Buffer<S>, rough: &mut Buffer<S>) -> Result<()>;

    fn take_step<S: Scalar>(device, step: Step<'_, S>) -> Result<()>;
}

/// Collective.
fn two_vectors<S: Scalar>(a: &CrsMatrix<S>) -> Result<[Vector<S>; 2]> {
    let zeros = || Vector::zeros(a.graph().row_map(), a.device());
    comm_of(a).agree(zeros().and_then(|first| Ok([first, zeros()?])))
}

/// The largest eigenvalue of D⁻¹ A, from the coefficients of CG on the first vector. It stops early at
/// an estimate that is `enough`. Collective.
fn lanczos<S: Scalar>(
    a: &CrsMatrix<S>,
    inverses: &Buffer<S>,
    node_size: usize,
    [r, z]: &mut [Vector<S>; 2],
    enough: f64,
) -> Result<f64> {
    let p = &mut comm_of(a).agree(Vector::zeros(r.map(), a.device()))?;
    let (mut rows, mut last) = (Vec::new(), None);
    for step in 1..=*LANCZOS_STEPS.end() {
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
        if step >= *LANCZOS_STEPS.start() && largest_of(&rows) >= enough {
            break;
        }
        r.axpy(S::from_real(-1.0 / gain), z)?;
        last = Some((r_z, gain));
    }
    Ok(largest_of(&rows))
}

/// The largest eigenvalue of a tridiagonal matrix, by bisection. Each row has its diagonal entry and the
/// square of the one before. The mean eigenvalue of D⁻¹ A is one, so the result is at least that.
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
