//! The outer loop that the methods share.
//!
//! It computes the true residual and has [`Criterion`] judge it. Then it scales the residual to
//! length one and asks the method for a correction: one *cycle*. So a method sees neither the scale
//! of `b` nor the initial guess, and the next cycle repairs what rounding did to its recurrences.

use super::convergence::{Criterion, State, Verdict};
use super::{Operator, Options, Preconditioner, Progress, Wording};
use crate::error::{ensure, error};
use crate::{Comm, Complex, Error, Result, Scalar, Vector};

/// A cycle must bring the least residual so far down to this fraction to count as progress.
const PROGRESS: f64 = 0.9999;
/// The cycles in a row without progress after which a solver gives up.
const MOST_STALLS: usize = 3;
/// An operator counts as singular if its least gain is within this many epsilons of zero, relative
/// to its greatest.
const SINGULAR_EPSILONS: f64 = 8.0;
/// A solution is not determined if correcting it for rounding errors changes it by this fraction.
const MOST_CHANGE: f64 = 0.01;
/// A solution is not determined either if rounding errors leave a relative residual of this size.
const MOST_RESIDUAL: f64 = 0.1;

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
        }
    }

    pub fn solve(mut self, x: &mut Vector<S>, cycle: &mut dyn Cycle<S>) -> Result<Progress> {
        self.comm().agree(self.check_input(x))?;
        if self.finite(self.b.norm_2()?, "the right-hand side")? == 0.0 {
            self.comm().agree(x.fill(S::zero()))?;
            return Ok(Progress { iterations: 0, residual: 0.0 });
        }
        let [mut r, mut next] = self.vectors()?;
        self.residual(x, &mut r)?;
        self.finite(r.norm_2()?, "the matrix or the initial guess")?;
        let criterion = Criterion::new(self.operator, self.b, self.tolerance())?;
        self.verdict = criterion.judge(x, &mut r)?;
        let mut history = History::new(&self.verdict);
        while !self.is_finished() {
            self.check_may_go_on(history.stalls)?;
            let change = self.correct(x, &mut r, &mut next, cycle)?;
            self.residual(&next, &mut r)?;
            let verdict = criterion.judge(&next, &mut r)?;

            if self.is_confirmed_by(change) {
                if self.is_acceptable(&verdict) {
                    self.verdict = verdict;
                    x.copy_from(&next)?;
                }
                break;
            }
            // A badly scaled operator looks singular too, but its residual goes on falling. Once
            // cycles run in full, one that fails without making `x` grow is merely a stall.
            let is_stall = self.if_singular == IfSingular::GoOn
                && verdict.largest_x <= 2.0 * self.verdict.largest_x;
            if self.looks_singular() && !history.is_progress(&verdict, true) && !is_stall {
                if self.if_singular != IfSingular::StopAndRetry {
                    return Err(self.singular());
                }
                self.if_singular = IfSingular::GoOn;
                self.residual(x, &mut r)?;
                self.verdict = criterion.judge(x, &mut r)?;
                continue;
            }
            self.finite(verdict.residual, "the solution")?;
            history.push(&verdict);
            let was_acceptable = self.is_acceptable(&self.verdict);
            self.verdict = verdict;
            x.copy_from(&next)?;
            let is_adrift = was_acceptable && self.is_acceptable(&verdict) && !self.is_finished();
            if is_adrift && !self.is_out_of_iterations() {
                return Err(self.singular());
            }
        }
        Ok(Progress { iterations: self.iterations, residual: self.verdict.residual })
    }

    /// Runs a cycle on `r`, sets `next` to the corrected `x`, and returns the largest change.
    fn correct(
        &mut self,
        x: &Vector<S>,
        r: &mut Vector<S>,
        next: &mut Vector<S>,
        cycle: &mut dyn Cycle<S>,
    ) -> Result<f64> {
        // In two steps, since the norm or its reciprocal may be out of the scalar's range.
        let root = r.norm_2()?.sqrt();
        (0..2).try_for_each(|_| r.scale(S::from_real(1.0 / root)))?;
        next.fill(S::zero())?;
        self.gains = [f64::INFINITY, 0.0];
        cycle(self, r, next)?;
        next.scale(S::from_real(root))?;
        let change = next.norm_inf()? * root;
        next.axpby(S::one(), x, S::from_real(root))?;
        Ok(change)
    }

    /// Whether an iterate passes the tests, perhaps only thanks to its rounding errors.
    fn is_acceptable(&self, verdict: &Verdict) -> bool {
        verdict.state != State::Unsolved
            && (verdict.residual <= self.tolerance() || !self.options.is_strict)
    }

    /// Whether the iterate is acceptable, with a residual so small that it needs no confirming.
    fn is_finished(&self) -> bool {
        let (verdict, tolerance) = (&self.verdict, self.tolerance());
        let is_small = verdict.worst() <= tolerance.max(S::EPSILON.sqrt())
            && (verdict.residual <= tolerance || !self.looks_singular());
        verdict.state == State::Solved || (self.is_acceptable(verdict) && is_small)
    }

    /// Whether the iterate is acceptable, and a further cycle made only a small `change` to it.
    ///
    /// On a singular system `x` grows until rounding errors explain any residual. So a large
    /// residual passes as rounding only if correcting for it leaves `x` nearly as it was.
    fn is_confirmed_by(&self, change: f64) -> bool {
        self.is_acceptable(&self.verdict)
            && change <= MOST_CHANGE * self.verdict.largest_x
            && self.verdict.worst() <= MOST_RESIDUAL
            && !(self.looks_singular() || self.is_out_of_iterations())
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
        self.finite(dots.iter().map(|dot| dot.abs()).sum(), "a search direction")?;
        Ok(dots)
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
        // The recurrences cannot track a reduction below epsilon. And a cycle must at least halve
        // the residual: after a near miss, a smaller correction would be lost in rounding.
        fraction <= self.verdict.aim.clamp(S::EPSILON, 0.5) || self.is_out_of_iterations()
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

    fn singular(&self) -> Error {
        self.breakdown(
            "the matrix is singular to working precision; look for a missing boundary \
             condition, or for rows and columns in very different units",
        )
    }

    fn is_out_of_iterations(&self) -> bool {
        self.iterations >= self.options.max_iterations
    }

    /// `r = b - A x`
    fn residual(&self, x: &Vector<S>, r: &mut Vector<S>) -> Result<()> {
        self.apply(x, r)?;
        r.axpby(S::one(), self.b, -S::one())
    }

    fn check_input(&self, x: &Vector<S>) -> Result<()> {
        let (method, b) = (self.method, self.b);
        self.options.check(method, self.comm())?;
        ensure!(
            x.map().is_same_as(b.map()) && x.values().is_on(b.device()),
            "{method}: x is {x:?} and b is {b:?}; create both on the matrix's row map and device"
        );
        ensure!(
            x.columns() == 1 && b.columns() == 1,
            "{method}: x has {} columns and b has {}; solve for one column at a time",
            x.columns(),
            b.columns()
        );
        Ok(())
    }

    fn check_may_go_on(&self, stalls: usize) -> Result<()> {
        // An acceptable iterate gets one more cycle, to confirm it.
        let has_stalled = stalls >= MOST_STALLS + usize::from(self.is_acceptable(&self.verdict));
        if !has_stalled && !self.is_out_of_iterations() {
            return Ok(());
        }
        if has_stalled && self.looks_singular() {
            return Err(self.singular());
        }
        let Wording { tolerance, max_iterations, restart, preconditioner, .. } = self.wording();
        let stronger = format!("choose a stronger {preconditioner}");
        let cause = if self.is_out_of_iterations() {
            format!("allow more iterations with {max_iterations}, or {stronger}")
        } else if self.verdict.state == State::AtRounding {
            format!(
                "it has stalled, since rounding allows no less; raise {tolerance} or leave it out"
            )
        } else if self.method == "gmres" {
            format!("it has stalled; unless the matrix is singular, raise {restart} or {stronger}")
        } else {
            format!("it has stalled; unless the matrix is singular or not Hermitian, {stronger}")
        };
        let (method, iterations) = (self.method, self.iterations);
        let (residual, wanted) = (self.verdict.residual, self.tolerance());
        let shortfall = if residual <= wanted {
            "but rows much softer than the stiffest are not solved yet".to_owned()
        } else {
            format!("against a tolerance of {wanted:.2e}")
        };
        Err(shared(
            self.comm(),
            error!(
                NotConverged,
                "{method} did not converge: after {iterations} iterations the relative residual is \
                 {residual:.2e}, {shortfall}; {cause}"
            ),
        ))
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

    fn tolerance(&self) -> f64 {
        self.options.tolerance_for::<S>()
    }

    fn comm(&self) -> &Comm {
        self.b.map().comm()
    }
}

/// The least residuals so far, which tell progress from a stall.
struct History {
    least: [f64; 3],
    /// The cycles since the last that made progress.
    stalls: usize,
}

impl History {
    fn new(first: &Verdict) -> Self {
        Self { least: Self::measures(first), stalls: 0 }
    }

    /// The last measure leaves out rounding errors, so it also falls when `x` merely grows.
    fn measures(verdict: &Verdict) -> [f64; 3] {
        [verdict.residual, verdict.scaled_residual, verdict.to_correct]
    }

    fn is_progress(&self, verdict: &Verdict, may_have_grown: bool) -> bool {
        let trusted = if may_have_grown { &self.least[..2] } else { &self.least };
        trusted.iter().zip(Self::measures(verdict)).any(|(least, now)| now < PROGRESS * least)
    }

    fn push(&mut self, verdict: &Verdict) {
        self.stalls = if self.is_progress(verdict, false) { 0 } else { self.stalls + 1 };
        let measures = Self::measures(verdict);
        // A method may lower the plain residual at the expense of the other measures, so their
        // minima are then reset.
        self.least = if measures[0] < self.least[0] / 2.0 {
            measures
        } else {
            std::array::from_fn(|k| self.least[k].min(measures[k]))
        };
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
