//! What a Krylov method is given: the operator and the preconditioner, and the tests that end a
//! *cycle*. The loop around the cycles is in [`restarts`].

mod restarts;

use super::convergence::Verdict;
use super::{Operator, Options, Preconditioner, Progress, Wording};
use crate::error::error;
use crate::{Comm, Complex, Error, Result, Scalar, Vector};

/// An operator counts as singular if its least gain is within this many epsilons of zero, relative
/// to its greatest.
const SINGULAR_EPSILONS: f64 = 8.0;

/// Solves `A correction = residual`, given as `(krylov, residual, correction)`. `residual` has
/// length one and may be overwritten. `correction` starts at zero.
pub(super) trait Cycle<S>:
    FnMut(&mut Krylov<'_, S>, &mut Vector<S>, &mut Vector<S>) -> Result<()>
{
}

impl<S, F: FnMut(&mut Krylov<'_, S>, &mut Vector<S>, &mut Vector<S>) -> Result<()>> Cycle<S> for F {}

/// What a cycle does when the operator looks singular.
#[derive(Clone, Copy, PartialEq)]
enum IfSingular {
    Stop,
    /// End the cycle. If it made no progress, repeat it with `GoOn`.
    StopAndRetry,
    GoOn,
}

/// One call of a solver.
pub(super) struct Krylov<'a, S> {
    method: &'static str,
    operator: &'a dyn Operator<S>,
    preconditioner: &'a dyn Preconditioner<S>,
    b: &'a Vector<S>,
    options: Options<'a>,
    iterations: usize,
    /// The verdict on the iterate that the current cycle corrects.
    verdict: Verdict,
    /// The least and the greatest factor by which the current cycle saw a vector stretched.
    gains: [f64; 2],
    if_singular: IfSingular,
    /// Whether the current cycle has reduced the residual as far as it should, by its own account.
    has_met_aim: bool,
}

impl<'a, S: Scalar> Krylov<'a, S> {
    pub fn new(
        method: &'static str,
        operator: &'a dyn Operator<S>,
        preconditioner: &'a dyn Preconditioner<S>,
        b: &'a Vector<S>,
        options: Options<'a>,
    ) -> Self {
        let (verdict, gains, if_singular) = (Verdict::default(), [1.0; 2], IfSingular::Stop);
        Self {
            method,
            operator,
            preconditioner,
            b,
            options,
            iterations: 0,
            verdict,
            gains,
            if_singular,
            has_met_aim: false,
        }
    }

    /// Lets a cycle that stopped on a sign of singularity be repeated in full. That suits a method
    /// whose cycles are short and survive any rounding error: unknowns in very different units give
    /// the same sign.
    pub fn retry_if_singular(&mut self) {
        if self.if_singular == IfSingular::Stop {
            self.if_singular = IfSingular::StopAndRetry;
        }
    }

    pub fn wording(&self) -> Wording {
        self.options.wording
    }

    pub fn restart(&self) -> usize {
        self.options.restart
    }

    /// Work vectors of zeros.
    pub fn vectors<const N: usize>(&self) -> Result<[Vector<S>; N]> {
        let vectors = (0..N).map(|_| Vector::zeros(self.b.map(), self.b.device())).collect();
        let vectors: Vec<_> = self.comm().agree(vectors)?;
        Ok(vectors.try_into().expect("there are N"))
    }

    /// `y = A x`
    pub fn apply(&self, x: &Vector<S>, y: &mut Vector<S>) -> Result<()> {
        self.shared_at_first(self.operator.apply(x, y))
    }

    /// `z = M r`
    pub fn precondition(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        self.shared_at_first(self.preconditioner.apply(r, z))
    }

    pub fn has_matrix(&self) -> bool {
        self.operator.matrix().is_some()
    }

    /// The preconditioner's factors, if it is a diagonal that fits the vectors.
    pub fn diagonal_preconditioner(&self) -> Option<&'a Vector<S>> {
        let (map, device) = (self.b.map(), self.b.device());
        let fits = |d: &&Vector<S>| d.map().is_same_as(map) && d.values().is_on(device);
        self.preconditioner.as_diagonal().filter(|d| d.columns() == 1).filter(fits)
    }

    /// [`Vector::dots`], all finite.
    pub fn dots(&self, pairs: &[(&Vector<S>, &Vector<S>)]) -> Result<Vec<Complex<f64>>> {
        let dots = Vector::dots(pairs)?;
        self.finite(dots.iter().map(Complex::l1_norm).sum(), "a search direction")?;
        Ok(dots)
    }

    /// The real parts of [`dots`](Self::dots).
    pub fn real_dots<const N: usize>(
        &self,
        pairs: [(&Vector<S>, &Vector<S>); N],
    ) -> Result<[f64; N]> {
        let dots = Vector::real_dots(pairs)?;
        self.check_finite(&dots).map(|()| dots)
    }

    pub fn check_finite(&self, dots: &[f64]) -> Result<()> {
        self.finite(dots.iter().map(|dot| dot.abs()).sum(), "a search direction").map(drop)
    }

    /// What to divide `x` by to make its length one, or one if it is zero.
    pub fn unit_of(&self, x: &Vector<S>) -> Result<f64> {
        let norm = self.finite(x.norm_2()?, "a search direction")?;
        Ok(if norm > 0.0 { norm } else { 1.0 })
    }

    /// Counts an iteration that left this fraction of the cycle's residual, and tells whether the
    /// cycle is over.
    pub fn is_done_at(&mut self, fraction: f64) -> bool {
        self.iterations += 1;
        let residual = fraction * self.verdict.to_correct;
        (self.options.monitor)(Progress { iterations: self.iterations, residual });
        self.has_met_aim = fraction <= self.aim();
        self.has_met_aim || self.is_out_of_iterations()
    }

    /// The fraction of its residual at which the cycle is over.
    pub fn aim(&self) -> f64 {
        // The recurrences cannot track a reduction below epsilon. And a cycle must at least halve
        // the residual: after a near miss, a smaller correction would be lost in rounding.
        self.verdict.aim.clamp(S::EPSILON, 0.5)
    }

    /// Notes that the preconditioned operator stretches some vector by `gain`, and tells whether
    /// the cycle must end because the operator looks singular.
    pub fn is_singular_with(&mut self, gain: f64) -> bool {
        self.gains = [self.gains[0].min(gain), self.gains[1].max(gain)];
        if self.if_singular == IfSingular::GoOn { gain == 0.0 } else { self.looks_singular() }
    }

    /// Checks `r · M r` for an `r` that is not zero.
    pub fn check_preconditioner(&self, r_m_r: f64) -> Result<()> {
        if r_m_r > 0.0 {
            return Ok(());
        }
        let Wording { minres, gmres, .. } = self.wording();
        Err(self.breakdown(&format!(
            "the preconditioner is indefinite or singular, but must be positive definite; look for \
             a missing boundary condition, or if the matrix is not positive definite use {minres}, \
             or {gmres}"
        )))
    }

    pub fn breakdown(&self, cause: &str) -> Error {
        let (method, iterations) = (self.method, self.iterations);
        shared(
            self.comm(),
            error!(Breakdown, "{method} broke down after {iterations} iterations: {cause}"),
        )
    }

    fn looks_singular(&self) -> bool {
        self.gains[0] <= SINGULAR_EPSILONS * S::EPSILON * self.gains[1]
    }

    fn is_out_of_iterations(&self) -> bool {
        self.iterations >= self.options.max_iterations
    }

    fn finite(&self, value: f64, suspect: &str) -> Result<f64> {
        if value.is_finite() {
            return Ok(value);
        }
        Err(self.breakdown(&format!("there is a NaN or an infinity in {suspect}")))
    }

    /// A wrong map or device shows at the first use, so later ones need not pay for agreement.
    fn shared_at_first(&self, result: Result<()>) -> Result<()> {
        if self.iterations == 0 { self.comm().agree(result) } else { result }
    }

    fn comm(&self) -> &Comm {
        self.b.map().comm()
    }
}

/// For errors that follow from all-reduced numbers, and so arise on every rank at once.
pub(super) fn shared(comm: &Comm, error: Error) -> Error {
    comm.agree::<()>(Err(error)).expect_err("this rank failed")
}

/// From the type in which small dense problems are solved.
pub(super) fn narrow<S: Scalar>(value: Complex<f64>) -> S {
    S::from_parts(value.re, value.im)
}
