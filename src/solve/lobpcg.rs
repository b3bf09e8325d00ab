//! The lowest eigenpairs of `K x = λ M x`, by Knyazev's locally optimal block preconditioned
//! conjugate gradients.
//!
//! Each step finds the best vectors in the span of the current ones, their preconditioned residuals
//! and their last changes. That basis is made orthonormal in `M`, and all products are computed
//! afresh, so rounding errors do not build up.

use nalgebra::DMatrix;

use super::krylov::{narrow, shared};
use super::operator::check_square;
use super::rotations::eigenvectors;
use super::row_sizes::{product, random_vector};
use super::{Eigenpairs, Options, Preconditioner, Progress, Wording};
use crate::error::{ensure, error};
use crate::{AffineConstraints, Comm, Complex, CrsMatrix, Result, Scalar, Vector};

/// The least number of further vectors. They keep a close neighbour from slowing the last pair.
const LEAST_GUARDS: usize = 3;
/// Orthogonalizing is repeated until a pass leaves this much of the squared length. A vector that
/// fails in every pass lies in the span of the others.
const ORTHOGONAL_ENOUGH: f64 = 0.5;
const MOST_PASSES: usize = 3;
/// A row of a residual counts as zero within this many times the rounding error of `K x`.
const ROW_ROUNDING: f64 = 2.0;
/// The same for the norm of the residual, where the eigenvalue is zero.
const NORM_ROUNDING: f64 = 100.0;
/// A diagonal that grows by this many epsilons lifts zero eigenvalues clear of the rounding errors.
const SHIFT_EPSILONS: f64 = 4096.0;

/// Finds the `count` lowest eigenpairs of `K x = λ M x`, for a Hermitian positive semidefinite `k`
/// and a Hermitian positive definite `m`. The vectors are orthonormal in `m`. Collective.
///
/// With `constraints`, both matrices must have been [condensed](crate::Condenser::condense). The
/// vectors then obey the constraints with values of zero. The preconditioner is one for `k`, or if
/// that may be singular for its [`regularized`] copy.
///
/// The tolerance applies to `|K x - λ M x| / |λ M x|`. An eigenvalue within the rounding errors of
/// zero is returned as zero.
///
/// # Errors
/// `NotConverged` if the iterations run out. `Breakdown` for a NaN, or if `m` proves indefinite.
pub fn lobpcg<S: Scalar>(
    k: &CrsMatrix<S>,
    m: &CrsMatrix<S>,
    constraints: Option<&AffineConstraints<S>>,
    preconditioner: &dyn Preconditioner<S>,
    count: usize,
    options: Options<'_>,
) -> Result<Eigenpairs<S>> {
    let (map, comm) = (k.graph().row_map(), k.graph().row_map().comm());
    let constrained = constraints.map_or(0, |constraints| constraints.local_ordinals().len());
    let free = map.global_len().saturating_sub(comm.all_reduce(constrained as u64, |a, b| a + b));
    let [fewest, most] = comm.extremes(count as u64);
    let check = || {
        options.check("lobpcg", comm)?;
        check_square("lobpcg", k)?;
        check_square("lobpcg", m)?;
        map.check_is("lobpcg", "the row map of k", "m", m.graph().row_map())?;
        ensure!(fewest == most, "lobpcg: the ranks ask for {fewest} to {most} eigenpairs");
        ensure!(
            (1..=free).contains(&most),
            "lobpcg: cannot find {count} eigenpairs of a problem with {free} free unknowns"
        );
        Ok(())
    };
    comm.agree(check())?;
    comm.assert_same(constraints.is_some());

    let pencil = Pencil { k, m, constraints, comm, options: &options };
    pencil.check_is_condensed("k", k)?;
    pencil.check_is_condensed("m", m)?;
    let width = (count + LEAST_GUARDS.max(count / 4)).min(free as usize);
    let start = |seed| random_vector(map, k.device(), seed);
    let mut vectors = (1..=width as u64).map(start).collect::<Result<Vec<_>>>()?;
    let (mut changes, mut iterations) = (Vec::new(), 0);
    loop {
        let mut basis = Basis::default();
        vectors.into_iter().try_for_each(|x| pencil.extend(&mut basis, x))?;
        if basis.vectors.len() < width {
            return Err(pencil.bad_mass());
        }
        let pairs = (0..width).map(|j| pencil.judge(&basis, j)).collect::<Result<Vec<_>>>()?;
        let residual = pairs[..count].iter().map(|pair| pair.relative).fold(0.0, f64::max);
        let progress = Progress { iterations, residual };
        if iterations > 0 {
            (options.monitor)(progress);
            match pairs[..count].iter().find(|pair| !pair.is_converged) {
                None => return pencil.finish(&pairs[..count], basis.vectors, progress),
                Some(pair) if iterations >= options.max_iterations => {
                    return Err(pencil.not_converged(pair, iterations));
                }
                Some(_) => {}
            }
        }

        for pair in pairs.iter().filter(|pair| !pair.is_converged) {
            let mut direction = comm.agree(Vector::zeros(map, k.device()))?;
            comm.agree(preconditioner.apply(&pair.residual, &mut direction))?;
            pencil.extend(&mut basis, direction)?;
        }
        for (change, _) in changes.into_iter().zip(&pairs).filter(|(_, pair)| !pair.is_converged) {
            pencil.extend(&mut basis, change)?;
        }
        let weights = eigenvectors(basis.projected_stiffness()?);
        let combine = |first: usize, j: usize| {
            let mut sum = Vector::zeros(map, k.device())?;
            let weights = (first..weights.nrows()).map(|i| narrow(weights[(i, j)]));
            sum.add_multiples(weights, &basis.vectors[first..]).map(|()| sum)
        };
        vectors = comm.agree((0..width).map(|j| combine(0, j)).collect())?;
        changes = comm.agree((0..width).map(|j| combine(width, j)).collect())?;
        iterations += 1;
    }
}

/// A copy of a semidefinite `k` with a slightly larger diagonal, which makes it definite. Build the
/// preconditioner of [`lobpcg`] from it if the body may be free. Collective.
pub fn regularized<S: Scalar>(k: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
    let copies = || {
        let mut diagonal = k.diagonal()?;
        diagonal.scale(S::from_real(1.0 + SHIFT_EPSILONS * S::EPSILON))?;
        Ok((k.try_clone()?, diagonal))
    };
    let (mut copy, diagonal) = k.graph().row_map().comm().agree(copies())?;
    copy.replace_diagonal(&diagonal).map(|()| copy)
}

struct Pencil<'a, S> {
    k: &'a CrsMatrix<S>,
    m: &'a CrsMatrix<S>,
    constraints: Option<&'a AffineConstraints<S>>,
    comm: &'a Comm,
    options: &'a Options<'a>,
}

/// Vectors that are orthonormal in `M` and zero at constrained unknowns, with their products.
struct Basis<S> {
    vectors: Vec<Vector<S>>,
    times_k: Vec<Vector<S>>,
    times_m: Vec<Vector<S>>,
}

impl<S> Default for Basis<S> {
    fn default() -> Self {
        Self { vectors: Vec::new(), times_k: Vec::new(), times_m: Vec::new() }
    }
}

impl<S: Scalar> Basis<S> {
    /// `Vᴴ K V`. `K` multiplies the earlier vector of each pair, which is the smoother.
    fn projected_stiffness(&self) -> Result<DMatrix<Complex<f64>>> {
        let mut projection = DMatrix::zeros(self.vectors.len(), self.vectors.len());
        for (j, k_x) in self.times_k.iter().enumerate() {
            let pairs: Vec<_> = self.vectors[j..].iter().map(|v| (v, k_x)).collect();
            for (i, dot) in (j..).zip(Vector::dots(&pairs)?) {
                (projection[(i, j)], projection[(j, i)]) = (dot, dot.conj());
            }
        }
        Ok(projection)
    }
}

/// How good a vector is as an eigenvector.
struct Pair<S> {
    value: f64,
    residual: Vector<S>,
    relative: f64,
    is_converged: bool,
    is_at_rounding: bool,
}

impl<S: Scalar> Pencil<'_, S> {
    /// A condensed matrix couples no constrained unknown to a free one.
    fn check_is_condensed(&self, name: &str, a: &CrsMatrix<S>) -> Result<()> {
        let Some(constraints) = self.constraints else { return Ok(()) };
        let mut free = random_vector(self.k.graph().row_map(), self.k.device(), 0)?;
        constraints.condense(&mut free)?;
        let whole = product(a, &free)?;
        let mut moved = self.comm.agree(whole.try_clone())?;
        constraints.condense(&mut moved)?;
        moved.axpy(-S::one(), &whole)?;
        if self.finite(moved.norm_inf()?)? == 0.0 {
            return Ok(());
        }
        let cure = "condense both matrices with the constraints first";
        Err(shared(self.comm, error!(InvalidInput, "lobpcg: {name} is not condensed; {cure}")))
    }

    /// Adds to the basis what is new in `x`, if anything is.
    fn extend(&self, basis: &mut Basis<S>, mut x: Vector<S>) -> Result<()> {
        // This zeroes the constrained unknowns, whose rows would give false eigenvalues.
        self.constraints.map_or(Ok(()), |constraints| constraints.condense(&mut x))?;
        let largest = self.finite(x.norm_inf()?)?;
        if !S::from_real(largest).modulus().is_normal() {
            return Ok(());
        }
        x.scale(S::from_real(1.0 / largest))?;
        for _ in 0..MOST_PASSES {
            let dots = Vector::dots(&Vec::from_iter(basis.times_m.iter().map(|m_v| (m_v, &x))))?;
            x.add_multiples(dots.iter().map(|dot| narrow(-dot)), &basis.vectors)?;
            let mut m_x = product(self.m, &x)?;
            let left = self.finite(Vector::real_dots([(&x, &m_x)])?[0])?;
            let removed: f64 = dots.iter().map(Complex::norm_sqr).sum();
            if left < 0.0 {
                return Err(self.bad_mass());
            }
            if left > ORTHOGONAL_ENOUGH * (left + removed) {
                [&mut x, &mut m_x]
                    .into_iter()
                    .try_for_each(|v| v.scale(S::from_real(1.0 / left.sqrt())))?;
                basis.times_k.push(product(self.k, &x)?);
                basis.times_m.push(m_x);
                basis.vectors.push(x);
                break;
            }
        }
        Ok(())
    }

    fn judge(&self, basis: &Basis<S>, j: usize) -> Result<Pair<S>> {
        let (x, k_x, m_x) = (&basis.vectors[j], &basis.times_k[j], &basis.times_m[j]);
        let value = self.finite(Vector::real_dots([(x, k_x)])?[0])?;
        let mut residual = self.comm.agree(k_x.try_clone())?;
        residual.axpy(S::from_real(-value), m_x)?;
        let (length, errors) = (residual.norm_2()?, self.k.rounding_errors(x)?);
        if value.abs() <= S::EPSILON * errors.dot(&self.comm.agree(x.moduli())?)? {
            let size = errors.norm_2()?;
            let is_converged = length <= NORM_ROUNDING * S::EPSILON * size;
            let relative = if length == 0.0 { 0.0 } else { length / size };
            return Ok(Pair {
                value: 0.0,
                residual,
                relative,
                is_converged,
                is_at_rounding: false,
            });
        }
        let (size, tolerance) = (value.abs() * m_x.norm_2()?, self.options.tolerance_for::<S>());
        let mut beyond = self.comm.agree(residual.try_clone())?;
        beyond.zero_within(ROW_ROUNDING * S::EPSILON, &errors)?;
        let (relative, is_at_rounding) = (length / size, beyond.norm_2()? <= tolerance * size);
        let is_converged = relative <= tolerance || (is_at_rounding && !self.options.is_strict);
        Ok(Pair { value, residual, relative, is_converged, is_at_rounding })
    }

    fn finish(
        &self,
        pairs: &[Pair<S>],
        vectors: Vec<Vector<S>>,
        progress: Progress,
    ) -> Result<Eigenpairs<S>> {
        // Rounding may have swapped the values of a repeated eigenvalue.
        let mut sorted: Vec<_> = pairs.iter().map(|pair| pair.value).zip(vectors).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (values, mut vectors): (_, Vec<_>) = sorted.into_iter().unzip();
        if let Some(constraints) = self.constraints.map(AffineConstraints::homogeneous) {
            vectors.iter_mut().try_for_each(|x| constraints.distribute(x))?;
        }
        Ok(Eigenpairs { values, vectors, progress })
    }

    fn not_converged(&self, pair: &Pair<S>, iterations: usize) -> crate::Error {
        let Wording { tolerance, max_iterations, preconditioner, .. } = self.options.wording;
        let cure = if pair.is_at_rounding {
            format!("rounding allows no less; raise {tolerance} or leave it out")
        } else {
            format!(
                "allow more iterations with {max_iterations}, or choose a stronger {preconditioner}"
            )
        };
        let Pair { value, relative, .. } = pair;
        let error = error!(
            NotConverged,
            "lobpcg did not converge: after {iterations} iterations the eigenvalue {value:.3e} has a \
             relative residual of {relative:.2e}; {cure}"
        );
        shared(self.comm, error)
    }

    fn bad_mass(&self) -> crate::Error {
        let cause =
            "the mass matrix is not positive definite; look for a density that is not positive";
        shared(self.comm, error!(Breakdown, "lobpcg broke down: {cause}"))
    }

    fn finite(&self, value: f64) -> Result<f64> {
        let cause = "there is a NaN or an infinity in a matrix or the preconditioner";
        let error = || shared(self.comm, error!(Breakdown, "lobpcg broke down: {cause}"));
        value.is_finite().then_some(value).ok_or_else(error)
    }
}
