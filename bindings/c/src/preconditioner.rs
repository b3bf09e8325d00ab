//! A solver's preconditioner, and how it follows the matrix.

use std::borrow::Borrow;

use sparsemble::solve::{BlockJacobi, Factorization, Identity, Jacobi, Multigrid, Preconditioner};
use sparsemble::{CrsMatrix, ErrorKind, Result, Vector};

use crate::handle::Kept;
use crate::scalar::Value;

pub(crate) const DIRECT: &str = "direct";

/// What a preconditioner is built from, beside the matrix.
pub(crate) struct Settings {
    pub is_for_minres: bool,
    pub block_size: usize,
    pub max_factor_bytes: u64,
    pub near_null_space: Option<Kept>,
}

pub(crate) enum Built<S: Value> {
    Factors(Box<Factorization<S>>),
    Multigrid(Multigrid<S, Lent<S>>),
    Other(Box<dyn Preconditioner<S>>),
}

/// The matrix that multigrid smooths with. It is refilled between two solves, so no borrow fits.
pub(crate) struct Lent<S>(*const CrsMatrix<S>);

impl<S> Borrow<CrsMatrix<S>> for Lent<S> {
    fn borrow(&self) -> &CrsMatrix<S> {
        // SAFETY: see `Build`.
        unsafe { &*self.0 }
    }
}

/// # Safety
/// While the result is applied, the matrix must be where it was, and not be written to.
pub(crate) type Build<S> = unsafe fn(&CrsMatrix<S>, &Settings) -> Result<Built<S>>;

pub(crate) fn all<S: Value>() -> Vec<(&'static str, Build<S>)> {
    vec![
        ("none", |_, _| other(Identity)),
        ("jacobi", |a, settings| match settings.is_for_minres {
            true => other(Jacobi::absolute(a)?),
            false => other(Jacobi::new(a)?),
        }),
        ("block-jacobi", |a, settings| other(BlockJacobi::new(a, settings.block_size)?)),
        ("amg", |a, settings| {
            let read = settings
                .near_null_space
                .as_ref()
                .map(|kept| kept.0.read::<Vector<S>>("the near-null space"));
            let vectors = a.graph().row_map().comm().agree(read.transpose())?;
            Multigrid::with_nodes(Lent(a), settings.block_size, vectors.as_deref())
                .map(Built::Multigrid)
        }),
        (DIRECT, |a, settings| {
            Ok(Built::Factors(Box::new(Factorization::within(a, settings.max_factor_bytes)?)))
        }),
        #[cfg(feature = "hypre")]
        ("hypre", |a, settings| {
            other(sparsemble::interop::BoomerAmg::with_components(a, settings.block_size)?)
        }),
    ]
}

fn other<S: Value>(preconditioner: impl Preconditioner<S> + 'static) -> Result<Built<S>> {
    Ok(Built::Other(Box::new(preconditioner)))
}

impl<S: Value> Built<S> {
    pub fn get(&self) -> &dyn Preconditioner<S> {
        match self {
            Self::Factors(factors) => &**factors,
            Self::Multigrid(multigrid) => multigrid,
            Self::Other(other) => &**other,
        }
    }

    /// What can be used again now that the matrix has changed: a factorization's analysis, and what
    /// the user asked to keep. Collective.
    ///
    /// # Safety
    /// As for [`Build`].
    pub unsafe fn followed(mut self, a: &CrsMatrix<S>, is_kept: bool) -> Result<Option<Self>> {
        let renewed = match &mut self {
            Self::Multigrid(multigrid) if is_kept => multigrid.update(|lent| {
                *lent = Lent(a);
                Ok(())
            }),
            _ if is_kept => Ok(()),
            Self::Factors(factors) => factors.refactor(a),
            _ => return Ok(None),
        };
        match renewed {
            // The graph is another.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
            renewed => renewed.map(|()| Some(self)),
        }
    }
}
