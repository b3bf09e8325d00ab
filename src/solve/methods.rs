//! The methods' entry points. They have one signature, so a program can choose one at run time.

use super::krylov::Krylov;
use super::{Operator, Options, Preconditioner, Progress};
use crate::{Result, Scalar, Vector};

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
            Krylov::new(stringify!($name), a, preconditioner, b, options).solve(x, &mut $cycle)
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
