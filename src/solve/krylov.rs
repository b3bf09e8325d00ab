//! What the methods share: the outer loop, which alone decides on success.
//!
//! That loop computes the true residual, scales it to length one, and asks the method for a
//! correction: one *cycle*. So a method sees neither the scale of `b` nor the initial guess, and
//! if rounding has misled its recurrences, the next cycle makes up for it.

use super::{Operator, Options, Preconditioner, Progress};
use crate::error::{ensure, error};
use crate::{Comm, Complex, Error, Result, Scalar, Vector};

/// A cycle must bring the least residual so far down to this fraction to count as progress.
const PROGRESS: f64 = 0.9999;
/// The cycles in a row without progress after which a solver gives up.
const MOST_STALLS: usize = 3;
/// An operator is singular if it shrinks one vector to this many epsilons of another.
const SINGULAR_EPSILONS: f64 = 8.0;

/// Adds to its last argument, which is zero, a solution for the residual before it, which has
/// length one and may be overwritten.
pub(super) trait Cycle<S>:
    FnMut(&mut Krylov<'_, S>, &mut Vector<S>, &mut Vector<S>) -> Result<()>
{
}

impl<S, F: FnMut(&mut Krylov<'_, S>, &mut Vector<S>, &mut Vector<S>) -> Result<()>> Cycle<S> for F {}

/// What a cycle does when the operator looks singular.
#[derive(Clone, Copy, PartialEq)]
enum Suspicion {
    /// It ends.
    Final,
    /// It ends, but if it has gained nothing it is repeated as `Overruled`.
    Provisional,
    /// It goes on.
    Overruled,
}

/// One call of a solver.
pub(super) struct Krylov<'a, S> {
    method: &'static str,
    operator: &'a dyn Operator<S>,
    preconditioner: &'a dyn Preconditioner<S>,
    b: &'a Vector<S>,
    options: Options<'a>,
    /// The residual is the true one at the start of the current cycle.
    progress: Progress,
    /// The least and the greatest factor by which the current cycle saw a vector stretched.
    gains: [f64; 2],
    suspicion: Suspicion,
}

impl<'a, S: Scalar> Krylov<'a, S> {
    pub fn new(
        method: &'static str,
        operator: &'a dyn Operator<S>,
        preconditioner: &'a dyn Preconditioner<S>,
        b: &'a Vector<S>,
        options: Options<'a>,
    ) -> Self {
        let progress = Progress { iterations: 0, residual: 1.0 };
        let (gains, suspicion) = ([0.0; 2], Suspicion::Final);
        Self { method, operator, preconditioner, b, options, progress, gains, suspicion }
    }

    pub fn solve(mut self, x: &mut Vector<S>, cycle: &mut dyn Cycle<S>) -> Result<Progress> {
        self.comm().agree(self.check_input(x))?;
        let b_norm = self.finite(self.b.norm_2()?, "the right-hand side")?;
        if b_norm == 0.0 {
            self.comm().agree(x.fill(S::zero()))?;
            return Ok(Progress { iterations: 0, residual: 0.0 });
        }
        let [mut r, mut next] = self.vectors()?;
        let mut r_norm = self.residual(x, &mut r)?;
        self.finite(r_norm, "the matrix or the initial guess")?;
        let (mut least, mut stalls) = (r_norm, 0);
        loop {
            self.progress.residual = r_norm / b_norm;
            if self.progress.residual <= self.tolerance() {
                return Ok(self.progress);
            }
            self.check_may_go_on(stalls)?;

            // In two steps, since the norm or its reciprocal may be out of the scalar's range.
            let root = r_norm.sqrt();
            (0..2).try_for_each(|_| r.scale(S::from_real(1.0 / root)))?;
            next.fill(S::zero())?;
            self.gains = [f64::INFINITY, 0.0];
            cycle(&mut self, &mut r, &mut next)?;
            next.scale(S::from_real(root))?;
            next.axpby(S::one(), x, S::from_real(root))?;

            r_norm = self.residual(&next, &mut r)?;
            // A badly scaled operator looks singular too, but its residual goes on falling.
            let has_fallen = r_norm < PROGRESS * least;
            if self.looks_singular() && !has_fallen {
                self.overrule_suspicion()?;
                r_norm = self.residual(x, &mut r)?;
                continue;
            }
            least = least.min(self.finite(r_norm, "the solution")?);
            stalls = if has_fallen { 0 } else { stalls + 1 };
            x.copy_from(&next)?;
        }
    }

    /// For a method whose cycles are short and survive rounding errors of any size. Where unknowns
    /// have very different units, it may need more steps than a suspicion leaves it.
    pub fn offer_second_opinion(&mut self) {
        if self.suspicion == Suspicion::Final {
            self.suspicion = Suspicion::Provisional;
        }
    }

    fn overrule_suspicion(&mut self) -> Result<()> {
        if self.suspicion == Suspicion::Provisional {
            self.suspicion = Suspicion::Overruled;
            return Ok(());
        }
        Err(self.breakdown(
            "the matrix is singular to working precision; look for a missing boundary \
             condition, or for rows and columns in very different units",
        ))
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
        self.dots(&pairs).map(|dots| std::array::from_fn(|k| dots[k].re))
    }

    /// What to divide `x` by to make its length one, or one if it is zero.
    pub fn unit_of(&self, x: &Vector<S>) -> Result<f64> {
        let norm = self.finite(x.norm_2()?, "a search direction")?;
        Ok(if norm > 0.0 { norm } else { 1.0 })
    }

    /// Counts an iteration that left this fraction of the cycle's residual, and tells whether the
    /// cycle is over.
    pub fn is_done_at(&mut self, fraction: f64) -> bool {
        self.progress.iterations += 1;
        let residual = fraction * self.progress.residual;
        (self.options.monitor)(Progress { residual, ..self.progress });
        // Below epsilon the recurrences mean nothing. Above a half, a cycle that follows a near
        // miss would be lost in rounding.
        let aim = (self.tolerance() / self.progress.residual).clamp(S::EPSILON, 0.5);
        fraction <= aim || self.progress.iterations >= self.options.max_iterations
    }

    /// Notes that the preconditioned operator stretches some vector by `gain`, and tells whether
    /// the cycle must end because the operator looks singular.
    pub fn is_singular_with(&mut self, gain: f64) -> bool {
        self.gains = [self.gains[0].min(gain), self.gains[1].max(gain)];
        if self.suspicion == Suspicion::Overruled { gain == 0.0 } else { self.looks_singular() }
    }

    /// Checks `r · M r` for an `r` that is not zero.
    pub fn check_preconditioner(&self, r_m_r: f64) -> Result<()> {
        if r_m_r > 0.0 {
            return Ok(());
        }
        Err(self.breakdown(
            "the preconditioner is indefinite or singular, but must be positive definite; look for \
             a missing boundary condition, or if the matrix is indefinite use minres with \
             `Jacobi::absolute`, or gmres",
        ))
    }

    pub fn breakdown(&self, cause: &str) -> Error {
        let (method, iterations) = (self.method, self.progress.iterations);
        shared(
            self.comm(),
            error!(Breakdown, "{method} broke down after {iterations} iterations: {cause}"),
        )
    }

    fn looks_singular(&self) -> bool {
        self.gains[0] <= SINGULAR_EPSILONS * S::EPSILON * self.gains[1]
    }

    /// Sets `r = b - A x` and returns its norm.
    fn residual(&self, x: &Vector<S>, r: &mut Vector<S>) -> Result<f64> {
        self.apply(x, r)?;
        r.axpby(S::one(), self.b, -S::one())?;
        r.norm_2()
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
        let cause = if self.progress.iterations >= self.options.max_iterations {
            "allow more iterations or use a stronger preconditioner"
        } else if stalls >= MOST_STALLS {
            "it has stalled: rounding allows no less, the matrix is singular or does not suit the \
             method, or the restart length of gmres is too short"
        } else {
            return Ok(());
        };
        let Progress { iterations, residual } = self.progress;
        Err(shared(
            self.comm(),
            error!(
                NotConverged,
                "{} did not converge: after {iterations} iterations the relative residual is \
             {residual:.2e}, against a tolerance of {:.2e}; {cause}",
                self.method,
                self.tolerance()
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
        if self.progress.iterations == 0 { self.comm().agree(result) } else { result }
    }

    fn tolerance(&self) -> f64 {
        self.options.tolerance_for::<S>()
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
