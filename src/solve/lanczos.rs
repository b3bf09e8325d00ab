//! The lowest eigenpairs of a Hermitian operator.
//!
//! This is block Lanczos, one vector at a time, with full reorthogonalization and thick restarts.
//! A single start vector sees one direction of each eigenspace only. So there is one for each
//! eigenpair wanted, which finds every repeated eigenvalue as often as it belongs among them.

use nalgebra::DMatrix;

use super::krylov::{narrow, shared};
use super::row_sizes::{product, random_vector};
use super::{Operator, Options, Progress, Wording};
use crate::error::{ensure, error};
use crate::{Complex, Device, Map, Result, Scalar, Vector};

/// Fewer vectors than this for each eigenpair leave too few steps between restarts.
const LEAST_DEPTH: usize = 8;

/// Orthogonalizing is repeated until a pass leaves this much of the length.
const ORTHOGONAL_ENOUGH: f64 = 0.7;

/// In epsilons of `|A|`: the estimated residual below which iterating gains nothing, and the true
/// residual that the rounding errors of many restarts may add up to.
const LEAST_ESTIMATE: f64 = 4.0;
const MOST_ROUNDING: f64 = 1000.0;

/// Where rounding allows no less, the default tolerance accepts this relative residual. The
/// eigenvalue's error is about its square.
const LOOSEST_RESIDUAL: f64 = 0.01;

/// The room that the test for an eigenvalue of zero leaves for its rough estimates.
const ZERO_MARGIN: f64 = 8.0;

/// The result of [`lanczos`] and of [`lobpcg`](super::lobpcg()).
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigenpairs<S> {
    /// In ascending order.
    pub values: Vec<f64>,
    /// Orthonormal, in the mass matrix if there is one, and in the order of the values.
    pub vectors: Vec<Vector<S>>,
    /// The iterations, which for Lanczos are products with the operator, and the largest true
    /// residual relative to its eigenvalue. For an eigenvalue of zero it is relative to the matrix.
    pub progress: Progress,
}

/// The `count` lowest eigenvalues of a Hermitian operator on `map`, repeated ones as often as they
/// occur, with their vectors. For the highest, negate the operator. Collective.
///
/// The tolerance is for `|A x - λ x| / |λ|`, so it bounds each eigenvalue's relative error. Where
/// rounding keeps that ratio higher, its square, which estimates the error, must meet the
/// tolerance. An eigenvalue of zero is computed until only rounding errors are left.
///
/// The basis has [`Options::restart`] vectors, or 8 for each eigenpair if that is more, and half
/// as many again during a restart. The monitor is called at each restart.
///
/// ```
/// use sparsemble::solve::{Options, lanczos};
/// use sparsemble::{CrsMatrix, Device, Map};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let (map, device) = (Map::uniform(comm, 2)?, Device::auto(comm)?);
/// let values = [2.0, -1.0, -1.0, 2.0];
/// let a = CrsMatrix::from_csr(&map, &map, &[0, 2, 4], &[0, 1, 0, 1], &values, &device)?;
/// let lowest = lanczos::<f64>(&a, &map, &device, 1, Options::default())?;
/// assert!((lowest.values[0] - 1.0).abs() < 1e-12); // the other eigenvalue is 3
/// # Ok(()) }).unwrap();
/// ```
///
/// # Errors
/// `NotConverged` if the iterations run out, an eigenvalue is lost in the rounding errors of the
/// largest, or the operator is not Hermitian. `Breakdown` for a NaN.
pub fn lanczos<S: Scalar>(
    operator: &dyn Operator<S>,
    map: &Map,
    device: &Device,
    count: usize,
    options: Options<'_>,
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
        let (residual, is_converged) = basis.estimate(&ritz, count, tolerance);
        (options.monitor)(Progress { iterations: basis.products, residual });
        if is_converged || basis.products >= options.max_iterations {
            return basis.conclude(&ritz, count, &options, is_converged);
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
        let product = product(self.operator, &self.vectors[self.multiplied])?;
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
            let dots = Vector::dots(&pairs)?;
            new.add_multiples(dots.iter().map(|dot| narrow(-dot)), &self.vectors)?;
            parts.iter_mut().zip(dots).for_each(|(part, dot)| *part += dot);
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

    fn push_random(&mut self) -> Result<()> {
        let known = self.vectors.len();
        while self.vectors.len() == known {
            self.random_vectors += 1;
            self.push(random_vector(self.map, self.device, self.random_vectors)?)?;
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

    /// The largest relative residual that the projection predicts, and whether all are small enough.
    fn estimate(&self, ritz: &Ritz, count: usize, tolerance: f64) -> (f64, bool) {
        let residuals = self.residuals(ritz, count).unscale(self.norm);
        let (mut largest, mut is_converged) = (0.0, true);
        for (residual, value) in residuals.column_iter().zip(&ritz.values) {
            let (residual, size) = (residual.norm(), value.abs() / self.norm);
            // Half of the tolerance is left for the rounding errors that the estimate does not see.
            is_converged &= residual <= (tolerance / 2.0 * size).max(LEAST_ESTIMATE * S::EPSILON);
            let may_be_zero = size <= MOST_ROUNDING * S::EPSILON;
            largest = f64::max(largest, if may_be_zero { residual } else { residual / size });
        }
        (largest, is_converged)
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
        options: &Options<'_>,
        is_converged: bool,
    ) -> Result<Eigenpairs<S>> {
        let (tolerance, mut pairs, mut largest) = (options.tolerance_for::<S>(), Vec::new(), 0.0);
        let loosest = tolerance.sqrt().max(if options.is_strict { 0.0 } else { LOOSEST_RESIDUAL });
        for vector in self.ritz_vectors(ritz, count)? {
            // The Ritz value has the rounding errors of `|A|`; this has only those of its own rows.
            let mut residual = product(self.operator, &vector)?;
            let value = Vector::dots(&[(&vector, &residual)])?[0].re;
            residual.axpy(S::from_real(-value), &vector)?;
            let residual = residual.norm_2()?;

            let is_rounding = residual <= MOST_ROUNDING * S::EPSILON * self.norm;
            let mut relative = residual / value.abs();
            if is_rounding && self.is_zero(ritz, &vector, value, residual)? {
                relative = residual / self.norm;
            } else if !(relative <= tolerance || is_rounding && relative <= loosest) {
                let cause = self.cause(options.wording, is_converged, is_rounding);
                let error = error!(
                    NotConverged,
                    "lanczos did not converge: after {} iterations the eigenvalue {value:.3e} has a \
                     relative residual of {relative:.2e}, against a tolerance of {tolerance:.2e}; {cause}",
                    self.products
                );
                return Err(shared(self.map.comm(), error));
            }
            largest = relative.max(largest);
            pairs.push((value, vector));
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (values, vectors) = pairs.into_iter().unzip();
        let progress = Progress { iterations: self.products, residual: largest };
        Ok(Eigenpairs { values, vectors, progress })
    }

    /// Whether errors alone explain the Rayleigh quotient `value`: the rounding in the rows where
    /// `x` is large, and the traces of other eigenvectors in `x`. To be small against `|A|` is not
    /// enough, since a penalty row makes every other eigenvalue so.
    fn is_zero(&self, ritz: &Ritz, x: &Vector<S>, value: f64, residual: f64) -> Result<bool> {
        let noise = MOST_ROUNDING * S::EPSILON * self.norm;
        if value.abs() > noise {
            return Ok(false);
        }
        // With random weights nothing cancels, so the product is about as large as `|A| |x|`.
        let weights = random_vector(self.map, self.device, 0)?;
        let mut weighted = self.map.comm().agree(Vector::zeros(self.map, self.device))?;
        weighted.assign_product(x, &weights)?;
        let rounding = S::EPSILON * product(self.operator, &weighted)?.norm_2()?;

        let nonzero = ritz.values.iter().map(|value| value.abs()).filter(|&size| size > noise);
        let gap = nonzero.fold(self.norm, f64::min);
        Ok(value.abs() <= ZERO_MARGIN * (rounding + residual / gap * residual))
    }

    fn cause(&self, wording: Wording, is_converged: bool, is_rounding: bool) -> String {
        let Wording { tolerance, max_iterations, restart, .. } = wording;
        if is_rounding {
            format!(
                "rounding allows no less beside eigenvalues of {:.1e}; raise {tolerance}, eliminate \
                 penalty rows, or take the highest eigenvalues of the inverse",
                self.norm
            )
        } else if is_converged {
            "the operator is not Hermitian, or its products are not exact".to_owned()
        } else {
            format!("allow more iterations with {max_iterations}, or raise {restart}")
        }
    }

    fn ritz_vectors(&self, ritz: &Ritz, count: usize) -> Result<Vec<Vector<S>>> {
        let combine = |k: usize| {
            let mut sum = Vector::zeros(self.map, self.device)?;
            sum.add_multiples(ritz.vectors.column(k).iter().copied().map(narrow), &self.vectors)?;
            Ok(sum)
        };
        self.map.comm().agree((0..count).map(combine).collect())
    }

    fn spans_all(&self) -> bool {
        self.vectors.len() as u64 == self.map.global_len()
    }
}
