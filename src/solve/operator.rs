//! What a solver needs of a matrix and of a preconditioner.

use crate::error::ensure;
use crate::{CrsMatrix, Result, Scalar, Vector};

/// A square linear map: a [`CrsMatrix`], a closure, or your own type.
pub trait Operator<S: Scalar> {
    /// Overwrites `y` with `A x`. Collective: an error that may arise on some ranks only must go
    /// through [`Comm::agree`](crate::Comm::agree).
    fn apply(&self, x: &Vector<S>, y: &mut Vector<S>) -> Result<()>;

    /// The matrix that [`apply`](Self::apply) multiplies by, if there is one. A solver reads the
    /// sizes of the rows from it. Without it, a solver estimates them from up to four products.
    fn matrix(&self) -> Option<&CrsMatrix<S>> {
        None
    }
}

/// A fixed linear map that is close to the operator's inverse. A closure will do.
pub trait Preconditioner<S: Scalar> {
    /// Overwrites `z` with an approximate solution of `A z = r`. Collective, as
    /// [`Operator::apply`] is.
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()>;

    /// The factors, if all that [`apply`](Self::apply) does is multiply each value by one.
    /// [`cg`](super::cg) then multiplies as it updates its vectors, which saves a pass.
    fn as_diagonal(&self) -> Option<&Vector<S>> {
        None
    }
}

/// No preconditioning.
#[derive(Clone, Copy, Debug)]
pub struct Identity;

impl<S: Scalar> Operator<S> for CrsMatrix<S> {
    fn apply(&self, x: &Vector<S>, y: &mut Vector<S>) -> Result<()> {
        CrsMatrix::apply(self, x, y)
    }

    fn matrix(&self) -> Option<&CrsMatrix<S>> {
        Some(self)
    }
}

impl<S: Scalar, F: Fn(&Vector<S>, &mut Vector<S>) -> Result<()>> Operator<S> for F {
    fn apply(&self, x: &Vector<S>, y: &mut Vector<S>) -> Result<()> {
        self(x, y)
    }
}

impl<S: Scalar> Preconditioner<S> for Identity {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        z.copy_from(r)
    }
}

impl<S: Scalar, F: Fn(&Vector<S>, &mut Vector<S>) -> Result<()>> Preconditioner<S> for F {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        self(r, z)
    }
}

/// Checks that a local row and the local column of its diagonal are the same number.
pub(crate) fn check_square<S: Scalar>(operation: &str, a: &CrsMatrix<S>) -> Result<()> {
    let (rows, graph) = (a.graph().row_map(), a.graph());
    ensure!(
        rows.is_same_as(graph.domain_map()) && rows.is_same_as(graph.range_map()),
        "{operation}: the matrix, of {} rows and {} columns, must have one map as its row, domain \
         and range map; if it is square, use `CrsMatrix::redistribute`",
        rows.global_len(),
        graph.domain_map().global_len()
    );
    Ok(())
}
