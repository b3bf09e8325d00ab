//! When to stop, and whom to tell.

use std::fmt;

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

/// A solver's settings. All but the monitor must be the same on every rank.
pub struct Options<'a> {
    pub(super) tolerance: Option<f64>,
    pub(super) max_iterations: usize,
    pub(super) restart: usize,
    pub(super) monitor: Box<dyn FnMut(Progress) + 'a>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { tolerance: None, max_iterations: 10_000, restart: 30, monitor: Box::new(|_| ()) }
    }
}

impl<'a> Options<'a> {
    /// The relative residual to reach. The default is the root of the scalar's epsilon: 1.5e-8 in
    /// double precision and 3.5e-4 in single.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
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
        Self { monitor: Box::new(monitor), ..self }
    }

    pub(super) fn tolerance_for<S: Scalar>(&self) -> f64 {
        self.tolerance.unwrap_or(S::EPSILON.sqrt())
    }

    /// Compares with the settings of rank 0, since ranks that stop at different times would hang.
    pub(super) fn check(&self, method: &str, comm: &Comm) -> Result<()> {
        let tolerance = self.tolerance.unwrap_or(1.0);
        let own = vec![tolerance.to_bits(), self.max_iterations as u64, self.restart as u64];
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
            .field("max_iterations", &self.max_iterations)
            .field("restart", &self.restart)
            .finish_non_exhaustive()
    }
}
