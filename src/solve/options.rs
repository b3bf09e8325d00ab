//! A solver's settings, and its reports of progress.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use crate::error::ensure;
use crate::{Comm, Result, Scalar};

/// How far a solver has come. It is the same on every rank.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The iterations so far, over all restarts.
    pub iterations: usize,
    /// `|b - A x| / |b|`: computed from `x` in a solver's result, and the method's own running
    /// figure in a call of [`Options::monitor`].
    pub residual: f64,
}

/// What error messages call the settings that would cure a failure. A program with options of its
/// own gives their names to [`Options::wording`].
#[derive(Clone, Copy, Debug)]
pub struct Wording {
    /// The setting for the tolerance.
    pub tolerance: &'static str,
    /// The setting for the most iterations.
    pub max_iterations: &'static str,
    /// The setting for the restart length.
    pub restart: &'static str,
    /// The setting for the preconditioner.
    pub preconditioner: &'static str,
    /// How to choose MINRES with a preconditioner that is positive definite for any matrix.
    pub minres: &'static str,
    /// How to choose GMRES.
    pub gmres: &'static str,
}

impl Default for Wording {
    fn default() -> Self {
        Self {
            tolerance: "`Options::tolerance`",
            max_iterations: "`Options::max_iterations`",
            restart: "`Options::restart`",
            preconditioner: "preconditioner",
            minres: "`minres` with `Jacobi::absolute`",
            gmres: "`gmres`",
        }
    }
}

/// A solver's settings. All but the monitor and the wording must be the same on every rank.
///
/// To use them for many solves, keep them and pass clones, which share the monitor.
///
/// ```
/// let options = sparsemble::solve::Options::default()
///     .tolerance(1e-10)
///     .max_iterations(500)
///     .monitor(|now| println!("{} {:.1e}", now.iterations, now.residual));
/// ```
#[derive(Clone)]
pub struct Options<'a> {
    pub(super) tolerance: Option<f64>,
    /// Whether a residual above the tolerance is an error even where rounding allows no less.
    pub(super) is_strict: bool,
    pub(super) max_iterations: usize,
    pub(super) restart: usize,
    pub(super) monitor: Rc<dyn Fn(Progress) + 'a>,
    pub(super) wording: Wording,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            tolerance: None,
            is_strict: false,
            wording: Wording::default(),
            max_iterations: 10_000,
            restart: 30,
            monitor: Rc::new(|_| ()),
        }
    }
}

impl<'a> Options<'a> {
    /// The relative residual to reach. If rounding does not allow it, that is an error.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), is_strict: true, ..self }
    }

    /// The relative residual to reach, or else the least that rounding allows. This is the default,
    /// with the root of the scalar's epsilon: 1.5e-8 in double precision and 3.5e-4 in single.
    pub fn tolerance_or_rounding(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), is_strict: false, ..self }
    }

    /// The iterations after which to give up; 10,000 by default.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// The iterations after which GMRES starts afresh, and so the number of vectors that it keeps;
    /// 30 by default.
    pub fn restart(self, restart: usize) -> Self {
        Self { restart, ..self }
    }

    /// Calls `monitor` after each iteration.
    pub fn monitor(self, monitor: impl FnMut(Progress) + 'a) -> Self {
        let monitor = RefCell::new(monitor);
        Self { monitor: Rc::new(move |progress| monitor.borrow_mut()(progress)), ..self }
    }

    /// Makes error messages name your program's settings instead of this library's.
    pub fn wording(self, wording: Wording) -> Self {
        Self { wording, ..self }
    }

    pub(super) fn tolerance_for<S: Scalar>(&self) -> f64 {
        self.tolerance.unwrap_or(S::EPSILON.sqrt())
    }

    /// Compares with the settings of rank 0, since ranks that stop at different times would hang.
    pub(super) fn check(&self, method: &str, comm: &Comm) -> Result<()> {
        let tolerance = self.tolerance.unwrap_or(1.0);
        let own = vec![
            tolerance.to_bits(),
            self.max_iterations as u64,
            self.restart as u64,
            self.is_strict.into(),
        ];
        ensure!(
            comm.broadcast(0, own.clone()) == own,
            "{method}: rank {} has other options than rank 0; give all ranks the same",
            comm.rank()
        );
        ensure!(
            tolerance > 0.0 && tolerance.is_finite(),
            "{method}: the tolerance is {tolerance}, but must be positive and finite"
        );
        ensure!(self.restart > 0, "{method}: the restart length must be at least 1");
        Ok(())
    }
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("tolerance", &self.tolerance)
            .field("is_strict", &self.is_strict)
            .field("max_iterations", &self.max_iterations)
            .field("restart", &self.restart)
            .finish_non_exhaustive()
    }
}
