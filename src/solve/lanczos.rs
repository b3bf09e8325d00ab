//! The lowest eigenpairs of a Hermitian operator.
//!
//! This is block Lanczos, one vector at a time, with full reorthogonalization and thick restarts.
//! A single start vector sees one direction of each eigenspace only. So there is one for each
//! eigenpair wanted, which finds every repeated eigenvalue as often as it belongs among them.

use nalgebra::DMatrix;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::krylov::{narrow, shared};
use super::{Operator, Options, Progress};
use crate::error::{ensure, error};
use crate::{Complex, Device, Map, Result, Scalar, Vector};

/// Fewer vectors than this for each eigenpair leave too few steps between restarts.
const LEAST_DEPTH: usize = 8;

/// Orthogonalizing is repeated until a pass leaves this much of the length.
const ORTHOGONAL_ENOUGH: f64 = 0.7;

/// The result of [`lanczos`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigenpairs<S> {
    /// In ascending order.
    pub values: Vec<f64>,
    /// Orthonormal, and in the order of the values.
    pub vectors: Vec<Vector<S>>,
    /// The products with the operator, and the largest true `|A x - λ x| / |A|`.
    pub progress: Progress,
}

/// The `count` lowest eigenvalues of a Hermitian operator on `map`, repeated ones as often as they
/// occur, with their vectors. For the highest, negate the operator. Collective.
///
/// The tolerance is for `|A x - λ x| / |A|`, with `|A|` estimated from below. The basis has
/// [`Options::restart`] vectors, or 8 for each eigenpair if that is more, and half as many again
/// during a restart, which is also when the monitor is called.
///
/// # Errors
/// `NotConverged` if the iterations run out or the operator is not Hermitian, and `Breakdown` for
/// a NaN.
pub fn lanczos<S: Scalar>(
    operator: &dyn Operator<S>,
    map: &Map,
    device: &Device,
    count: usize,
    mut options: Options<'_>,
) -> Result<Eigenpairs<S>> {
    let unknowns = map.global_len() as usize;
    map.comm().agree(options.check("lanczos", map.comm()).and(check_count(map, count)))?;
    let tolerance = options.tolerance_for::<S>();
    let depth = options.restart.max(LEAST_DEPTH * count).min(unknowns);
    let mut basis = Basis::new(operator, map, device, count, depth)?;
    loop {
        while basis.multiplied < depth && basis.products < options.max_iterations.max(count) {
            basis.extend()?;
        }
        let ritz = basis.ritz_pairs();
        let progress =
            Progress { iterations: basis.products, residual: basis.estimate(&ritz, count) };
        (options.monitor)(progress);
        // The margin is for the rounding errors that the estimate does not see.
        if progress.residual <= tolerance / 2.0 || basis.products >= options.max_iterations {
            return basis.conclude(&ritz, count, tolerance, progress.residual);
        }
        basis.restart(&ritz, depth / 2)?;
    }
}

fn check_count(map: &Map, count: usize) -> Result<()> {
    let (unknowns, on_first) = (map.global_len(), map.comm().broadcast(0, vec![count])[0]);
    ensure!(
        count == on_first && (1..=unknowns).contains(&(count as u64)),
        "lanczos: rank {} asks for {count} eigenpairs; ask for 1 to {unknowns}, and the same on all ranks",
        map.comm().rank()
    );
    Ok(())
}

/// Orthonormal vectors `V`. The products of the first `multiplied` lie in the span of all.
struct Basis<'a, S> {
    operator: &'a dyn Operator<S>,
    map: &'a Map,
    device: &'a Device,
    vectors: Vec<Vector<S>>,
    multiplied: usize,
    /// `V* A V`, in the columns that have been multiplied.
    projection: DMatrix<Complex<f64>>,
    products: usize,
    random_vectors: u64,
    /// The most that the operator was seen to stretch a vector.
    norm: f64,
}

/// The eigenpairs of the projection, in ascending order.
struct Ritz {
    values: Vec<f64>,
    vectors: DMatrix<Complex<f64>>,
}

impl<'a, S: Scalar> Basis<'a, S> {
    fn new(
        operator: &'a dyn Operator<S>,
        map: &'a Map,
        device: &'a Device,
        block: usize,
        depth: usize,
    ) -> Result<Self> {
        let mut basis = Self {
            operator,
            map,
            device,
            vectors: Vec::new(),
            multiplied: 0,
            projection: DMatrix::zeros(depth + block, depth),
            products: 0,
            random_vectors: 0,
            norm: f64::MIN_POSITIVE,
        };
        (0..block).try_for_each(|_| basis.push_random())?;
        Ok(basis)
    }

    /// Multiplies the next vector, and adds what is new in the product.
    fn extend(&mut self) -> Result<()> {
        let product = self.product(&self.vectors[self.multiplied])?;
        let (column, known) = (self.multiplied, self.vectors.len());
        let parts = self.push(product)?;
        self.norm = parts.iter().fold(0.0, |norm, part| part.norm().hypot(norm)).max(self.norm);
        self.projection.column_mut(column).rows_mut(0, parts.len()).copy_from_slice(&parts);
        self.multiplied += 1;
        self.products += 1;
        if self.vectors.len() == known && !self.spans_all() { self.push_random() } else { Ok(()) }
    }

    /// Adds the part of `new` that lies outside the span, unless that is lost in rounding. Returns
    /// the coordinates of `new` in the basis.
    fn push(&mut self, mut new: Vector<S>) -> Result<Vec<Complex<f64>>> {
        let (mut parts, given) = (vec![Complex::ZERO; self.vectors.len()], new.norm_2()?);
        if !given.is_finite() {
            let products = self.products;
            let cause = "there is a NaN or an infinity in the operator";
            return Err(shared(
                self.map.comm(),
                error!(Breakdown, "lanczos broke down after {products} iterations: {cause}"),
            ));
        }
        let mut length = given;
        while length > S::EPSILON * given {
            let pairs: Vec<_> = self.vectors.iter().map(|vector| (vector, &new)).collect();
            for ((dot, part), vector) in
                Vector::dots(&pairs)?.into_iter().zip(&mut parts).zip(&self.vectors)
            {
                new.axpy(narrow(-dot), vector)?;
                *part += dot;
            }
            let before = std::mem::replace(&mut length, new.norm_2()?);
            if length > ORTHOGONAL_ENOUGH * before {
                if !self.spans_all() {
                    // In two steps, since the reciprocal may be out of the scalar's range.
                    (0..2).try_for_each(|_| new.scale(S::from_real(1.0 / length.sqrt())))?;
                    self.vectors.push(new);
                    parts.push(length.into());
                }
                break;
            }
        }
        Ok(parts)
    }

    /// The values depend on the ids alone, not on the ranks that hold them.
    fn push_random(&mut self) -> Result<()> {
        let known = self.vectors.len();
        while self.vectors.len() == known {
            self.random_vectors += 1;
            let value = |id: u64| {
                let bits = xxh3_64_with_seed(&id.to_le_bytes(), self.random_vectors);
                let [real, imaginary] =
                    [bits >> 32, bits].map(|half| f64::from(half as i32) / f64::from(i32::MAX));
                S::from_parts(real, imaginary)
            };
            self.push(self.map.comm().agree(Vector::from_fn(self.map, self.device, value))?)?;
        }
        Ok(())
    }

    fn ritz_pairs(&self) -> Ritz {
        let square = self.projection.view((0, 0), (self.multiplied, self.multiplied));
        let eigen = square.adjoint().unscale(self.norm).symmetric_eigen();
        let mut order: Vec<_> = (0..self.multiplied).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[a].total_cmp(&eigen.eigenvalues[b]));
        let values = order.iter().map(|&k| eigen.eigenvalues[k] * self.norm).collect();
        Ritz { values, vectors: eigen.eigenvectors.select_columns(&order) }
    }

    /// The residuals of the first `count` Ritz pairs, in the vectors that are not yet multiplied.
    fn residuals(&self, ritz: &Ritz, count: usize) -> DMatrix<Complex<f64>> {
        let shape = (self.vectors.len() - self.multiplied, self.multiplied);
        self.projection.view((self.multiplied, 0), shape) * ritz.vectors.columns(0, count)
    }

    fn estimate(&self, ritz: &Ritz, count: usize) -> f64 {
        let relative = self.residuals(ritz, count).unscale(self.norm);
        relative.column_iter().map(|residual| residual.norm()).fold(0.0, f64::max)
    }

    /// Replaces the multiplied vectors by the first `kept` Ritz vectors.
    fn restart(&mut self, ritz: &Ritz, kept: usize) -> Result<()> {
        let (residuals, vectors) = (self.residuals(ritz, kept), self.ritz_vectors(ritz, kept)?);
        self.vectors.splice(..self.multiplied, vectors);
        self.multiplied = kept;
        self.projection.fill(Complex::ZERO);
        (0..kept).for_each(|k| self.projection[(k, k)] = ritz.values[k].into());
        self.projection.view_mut((kept, 0), residuals.shape()).copy_from(&residuals);
        Ok(())
    }

    /// Judges the first `count` Ritz pairs by their true residuals.
    fn conclude(
        &self,
        ritz: &Ritz,
        count: usize,
        tolerance: f64,
        estimate: f64,
    ) -> Result<Eigenpairs<S>> {
        let (values, vectors) = (ritz.values[..count].to_vec(), self.ritz_vectors(ritz, count)?);
        let mut residual = 0.0;
        for (&value, vector) in values.iter().zip(&vectors) {
            let mut product = self.product(vector)?;
            product.axpy(S::from_real(-value), vector)?;
            residual =
                std::cmp::max_by(residual, product.norm_2()?.abs() / self.norm, f64::total_cmp);
        }
        let iterations = self.products;
        if residual <= tolerance {
            return Ok(Eigenpairs { values, vectors, progress: Progress { iterations, residual } });
        }
        let cause = if estimate < residual / 2.0 {
            "either rounding allows no less, or the operator is not Hermitian"
        } else {
            "allow more iterations or a longer restart"
        };
        Err(shared(
            self.map.comm(),
            error!(
                NotConverged,
                "lanczos did not converge: after {iterations} iterations the relative residual is \
             {residual:.2e}, against a tolerance of {tolerance:.2e}; {cause}"
            ),
        ))
    }

    fn ritz_vectors(&self, ritz: &Ritz, count: usize) -> Result<Vec<Vector<S>>> {
        let combine = |k: usize| {
            let mut sum = Vector::zeros(self.map, self.device)?;
            for (&weight, vector) in ritz.vectors.column(k).iter().zip(&self.vectors) {
                sum.axpy(narrow(weight), vector)?;
            }
            Ok(sum)
        };
        self.map.comm().agree((0..count).map(combine).collect())
    }

    fn product(&self, x: &Vector<S>) -> Result<Vector<S>> {
        let mut y = self.map.comm().agree(Vector::zeros(self.map, self.device))?;
        self.map.comm().agree(self.operator.apply(x, &mut y))?;
        Ok(y)
    }

    fn spans_all(&self) -> bool {
        self.vectors.len() as u64 == self.map.global_len()
    }
}
