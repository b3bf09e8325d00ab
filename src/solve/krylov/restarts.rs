//! The outer loop that the methods share.
//!
//! It computes the true residual and has [`Criterion`] judge it. Then it scales the residual to
//! length one and asks the method for a correction: one *cycle*. So a method sees neither the scale
//! of `b` nor the initial guess, and the next cycle repairs what rounding did to its recurrences.

use super::{Cycle, IfSingular, Krylov, shared};
use crate::error::{ensure, error};
use crate::solve::convergence::{Criterion, State, Verdict};
use crate::solve::{Progress, Wording};
use crate::{Error, Result, Scalar, Vector};

/// A cycle must bring the least residual so far down to this fraction to count as progress.
const PROGRESS: f64 = 0.9999;
/// Where only rounding errors keep the residual above a strict tolerance, a cycle aims at this
/// fraction of it. New errors of the same size would undo any more.
const AIM_AT_ROUNDING: f64 = 0.1;
/// If that cycle meets its aim, but the true residual stays above this fraction, what is left is
/// new rounding errors, and every further cycle would leave as much.
const FLOOR: f64 = 0.3;
/// Chance may still bring such a residual under a tolerance that is within this factor of it.
const NEAR_MISS: f64 = 1.5;
/// The cycles in a row without progress after which a solver gives up.
const MOST_STALLS: usize = 3;
/// A solution is not determined if correcting it for rounding errors changes it by this fraction.
const MOST_CHANGE: f64 = 0.01;
/// A solution is not determined either if rounding errors leave a relative residual of this size.
const MOST_RESIDUAL: f64 = 0.1;

impl<S: Scalar> Krylov<'_, S> {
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
            let is_at_rounding =
                self.verdict.state == State::AtRounding && !self.is_acceptable(&self.verdict);
            if is_at_rounding {
                self.verdict.aim = AIM_AT_ROUNDING;
            }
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
            let stalls = history.stalls;
            history.push(&verdict);
            if is_at_rounding && self.has_hit_floor(&verdict) {
                let is_near = verdict.residual <= NEAR_MISS * self.tolerance();
                history.stalls = if is_near { stalls + 1 } else { MOST_STALLS };
            }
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
        (self.gains, self.has_met_aim) = ([f64::INFINITY, 0.0], false);
        cycle(self, r, next)?;
        next.scale(S::from_real(root))?;
        let change = next.norm_inf()? * root;
        next.axpby(S::one(), x, S::from_real(root))?;
        Ok(change)
    }

    /// Whether the cycle that led to `next` has shown that rounding allows no less.
    fn has_hit_floor(&self, next: &Verdict) -> bool {
        self.has_met_aim
            && next.state == State::AtRounding
            && next.residual > FLOOR * self.verdict.residual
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

    fn singular(&self) -> Error {
        self.breakdown(
            "the matrix is singular to working precision; look for a missing boundary \
             condition, or for rows and columns in very different units",
        )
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

    fn tolerance(&self) -> f64 {
        self.options.tolerance_for::<S>()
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
