//! The methods' entry points. They have one signature, so a program can choose one at run time.

use super::krylov::Krylov;
use super::{Operator, Options, Preconditioner, Progress};
use crate::constraints::complete_solution;
use crate::{Result, Scalar, Vector};

/// The type of [`cg`], [`minres`] and [`gmres`], for choosing one at run time or storing it.
///
/// Matrices, preconditioners and options borrow nothing, so one struct can hold a whole solver:
///
/// ```
/// use sparsemble::solve::{Method, Options, Preconditioner, Progress};
/// use sparsemble::{CrsMatrix, Result, Vector};
///
/// struct Solver {
///     a: CrsMatrix<f64>,
///     preconditioner: Box<dyn Preconditioner<f64>>,
///     method: Method<f64>,
///     options: Options<'static>,
/// }
///
/// impl Solver {
///     fn solve(&self, b: &Vector<f64>, x: &mut Vector<f64>) -> Result<Progress> {
///         (self.method)(&self.a, &*self.preconditioner, b, x, self.options.clone())
///     }
/// }
/// ```
pub type Method<S> = fn(
    &dyn Operator<S>,
    &dyn Preconditioner<S>,
    &Vector<S>,
    &mut Vector<S>,
    Options<'_>,
) -> Result<Progress>;

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident => $cycle:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        /// See the [module](super).
        pub fn $name<S: Scalar>(
            a: &dyn Operator<S>,
            preconditioner: &dyn Preconditioner<S>,
            b: &Vector<S>,
            x: &mut Vector<S>,
            options: Options<'_>,
        ) -> Result<Progress> {
            let krylov = Krylov::new(stringify!($name), a, preconditioner, b, options);
            let progress = krylov.solve(x, &mut $cycle)?;
            complete_solution(b, x).map(|()| progress)
        }
    )*};
}

methods! {
    /// Solves `A x = b` by conjugate gradients, for a Hermitian positive definite operator and
    /// preconditioner. An iteration takes one all-reduce. Collective.
    cg => super::cg::cycle;

    /// Solves `A x = b` by MINRES, for a Hermitian operator, definite or not, and a Hermitian
    /// positive definite preconditioner. An iteration takes two all-reduces. Collective.
    minres => super::minres::cycle;

    /// Solves `A x = b` by GMRES, restarted after [`Options::restart`] iterations, for any operator
    /// and preconditioner. An iteration takes two all-reduces. Collective.
    gmres => super::gmres::cycles();
}
