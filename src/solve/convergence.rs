//! When a solve has converged.
//!
//! `|r| / |b|` alone is not enough: stiff rows fill `|b|`, and soft rows are left unsolved. With `w`
//! for the sums of the absolute values in each row, the residual `r` must pass three tests.
//!
//! 1. `|r| <= tolerance |b|`.
//! 2. `|r / w| <= SLACK tolerance |b / w|`, in which a penalty row counts as any other.
//! 3. `max |r| <= SLACK tolerance min(w) max |x|`. A stiff part that floats in a soft one passes the
//!    other two wherever it is, since only soft rows hold it.
//!
//! Stiff rows cannot pass the third test in finite precision. So a row whose residual is within
//! its own rounding error counts as zero.

use super::Operator;
use super::row_sizes::RowSizes;
use crate::{Result, Scalar, Vector};

/// Rows of one material differ in size too, with the cells around them. This much room lets the
/// first test decide there, so that the other two cost no iterations.
const SLACK: f64 = 30.0;
/// Rounding is looked at only once `max |r|` is below this many epsilons of `max(w) max |x|`, since
/// that costs a pass over the matrix.
const NEAR_ROUNDING: f64 = 1e7;
/// A cycle aims no lower than this fraction of the rounding errors in the rows that it corrects.
const LOWEST_AIM: f64 = 0.1;
/// A part of the residual below this fraction of the whole is too small for a cycle to correct.
const HIDDEN: f64 = 0.01;
/// A cycle that has only rounding errors to correct reduces them to this fraction, at least.
const REFINEMENT: f64 = 1e-3;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum State {
    #[default]
    Unsolved,
    /// The tests pass once the rows that are within their rounding errors count as zero.
    AtRounding,
    Solved,
}

/// How good an iterate is. It is the same on every rank.
#[derive(Clone, Copy, Default)]
pub(super) struct Verdict {
    pub state: State,
    /// `|r| / |b|`
    pub residual: f64,
    /// `|r / w| / |b / w|`
    pub scaled_residual: f64,
    /// `max |x|`
    pub largest_x: f64,
    /// The norm of what the next cycle must correct, relative to `|b|`.
    pub to_correct: f64,
    /// The fraction to which the next cycle should reduce that.
    pub aim: f64,
}

impl Verdict {
    /// The greater of the two relative residuals.
    pub fn worst(&self) -> f64 {
        self.residual.max(self.scaled_residual)
    }
}

/// The tests for one system.
pub(super) struct Criterion<'a, S> {
    rows: RowSizes<'a, S>,
    tolerance: f64,
    b_norm: f64,
    scaled_b_norm: f64,
}

impl<'a, S: Scalar> Criterion<'a, S> {
    /// Collective.
    pub fn new(operator: &'a dyn Operator<S>, b: &Vector<S>, tolerance: f64) -> Result<Self> {
        let rows = RowSizes::new(operator, b)?;
        Ok(Self { tolerance, b_norm: b.norm_2()?, scaled_b_norm: rows.scaled_norm(b)?, rows })
    }

    /// Judges `x` by its residual `r`, and leaves in `r` what the next cycle must correct.
    /// Collective.
    pub fn judge(&self, x: &Vector<S>, r: &mut Vector<S>) -> Result<Verdict> {
        let (largest_x, largest_r) = (x.norm_inf()?, r.norm_inf()?);
        let whole = self.measure(r, largest_x)?;
        let verdict = |state, [to_correct, ..]: [f64; 3], aim| Verdict {
            state,
            residual: whole[0],
            scaled_residual: whole[1],
            largest_x,
            to_correct,
            aim,
        };
        if self.passes(whole) {
            return Ok(verdict(State::Solved, whole, 1.0));
        }
        if largest_r > NEAR_ROUNDING * S::EPSILON * self.rows.largest * largest_x {
            return Ok(verdict(State::Unsolved, whole, self.aim(whole)));
        }

        let errors = self.rows.rounding_errors(x, largest_x)?;
        let beyond = without(r, S::EPSILON, &errors)?;
        let of_beyond = self.measure(&beyond, largest_x)?;
        if self.passes(of_beyond) {
            let aim = REFINEMENT.min(self.tolerance / whole[0]);
            return Ok(verdict(State::AtRounding, whole, aim));
        }
        // The stiff rows' rounding errors would hide the soft rows from the next cycle, so they are
        // dropped. Rows near their bound stay, so that new errors do not carry them past it,
        // unless they too would hide the rest.
        *r = without(r, S::EPSILON / 2.0, &errors)?;
        let mut rest = self.measure(r, largest_x)?;
        if of_beyond[0] < HIDDEN * rest[0] {
            (*r, rest) = (beyond, of_beyond);
        }
        let floor = S::EPSILON * norm_where_nonzero(&errors, r)? / self.b_norm;
        Ok(verdict(State::Unsolved, rest, self.aim(rest).max(LOWEST_AIM * floor / rest[0])))
    }

    /// What each test compares with the tolerance.
    fn measure(&self, r: &Vector<S>, largest_x: f64) -> Result<[f64; 3]> {
        let ratio = |size: f64, scale: f64| if size == 0.0 { 0.0 } else { size / scale };
        Ok([
            r.norm_2()? / self.b_norm,
            ratio(self.rows.scaled_norm(r)?, self.scaled_b_norm),
            ratio(r.norm_inf()? / self.rows.softest, largest_x),
        ])
    }

    fn passes(&self, [plain, scaled, by_row]: [f64; 3]) -> bool {
        plain <= self.tolerance && scaled.max(by_row) <= SLACK * self.tolerance
    }

    /// The factor by which the next cycle must reduce the residual. It aims at the first test until
    /// that passes, since the third needs the size of `x`. A problem that then fails the others has
    /// rows of very different sizes, so it aims at those without [`SLACK`].
    fn aim(&self, [plain, scaled, by_row]: [f64; 3]) -> f64 {
        self.tolerance / if plain > self.tolerance { plain } else { scaled.max(by_row) }
    }
}

/// A copy of `r` with zeros where it is at most `factor` times `errors`. Collective.
fn without<S: Scalar>(r: &Vector<S>, factor: f64, errors: &Vector<f64>) -> Result<Vector<S>> {
    r.map()
        .comm()
        .agree(r.try_clone().and_then(|mut rest| rest.zero_within(factor, errors).map(|()| rest)))
}

/// The norm of `errors` over the rows in which `r` is not zero. Collective.
fn norm_where_nonzero<S: Scalar>(errors: &Vector<f64>, r: &Vector<S>) -> Result<f64> {
    let chosen = || {
        let mut others = errors.try_clone()?;
        others.zero_within(f64::MAX, &r.moduli()?)?;
        others.axpby(1.0, errors, -1.0).map(|()| others)
    };
    r.map().comm().agree(chosen())?.norm_2()
}
