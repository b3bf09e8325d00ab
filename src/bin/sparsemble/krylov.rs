//! Choosing a method and a preconditioner for a system, and running them.

use sparsemble::solve::{
    self, BlockJacobi, Identity, Jacobi, Multigrid, Options, Preconditioner, Progress, Wording,
};
use sparsemble::{CrsMatrix, Error, ErrorKind, Result, Scalar, Vector};

use crate::args::{Method, PreconditionerChoice, Solver, name_of};
use crate::report::Report;
use crate::status::StatusLine;

/// Without `--tolerance`, a solve reaches this or the least that rounding allows.
const DEFAULT_TOLERANCE: f64 = 1e-10;

const WORDING: Wording = Wording {
    tolerance: "--tolerance",
    max_iterations: "--max-iterations",
    restart: "--restart",
    preconditioner: "--preconditioner",
    minres: "--method minres --preconditioner jacobi",
    gmres: "--method gmres",
};

/// What is known of a matrix.
#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    /// Symmetric and positive definite.
    Definite,
    /// Symmetric if it is real.
    Hermitian,
    General,
}

pub struct System<'a, S: Scalar> {
    pub a: &'a CrsMatrix<S>,
    pub b: &'a Vector<S>,
    pub structure: Structure,
    /// The number of unknowns at a node.
    pub block_size: usize,
    pub multigrid: &'a dyn Fn(&CrsMatrix<S>) -> Result<Multigrid<S>>,
}

/// Solves from the `x` that is given. Collective.
pub fn solve<S: Scalar>(
    system: &System<S>,
    x: &mut Vector<S>,
    options: &Solver,
    report: &mut Report,
) -> Result<()> {
    let (method, end) = report.phase("solve", || {
        // MINRES needs a positive definite preconditioner. For an indefinite matrix, only these
        // qualify.
        let for_indefinite = match options.preconditioner {
            PreconditionerChoice::None | PreconditionerChoice::Jacobi => Method::Minres,
            _ => Method::Gmres,
        };
        let method = match (options.method, system.structure) {
            (Some(method), _) => method,
            (None, Structure::Definite) => Method::Cg,
            (None, Structure::Hermitian) if system.diagonal_is(|d| d.parts()[0] > 0.0)? => {
                Method::Cg
            }
            (None, Structure::Hermitian) => for_indefinite,
            (None, Structure::General) => Method::Gmres,
        };
        let may_be_indefinite =
            (options.method, system.structure, method) == (None, Structure::Hermitian, Method::Cg);
        match system.iterate(method, x, options) {
            Err(error) if may_be_indefinite && error.kind() == ErrorKind::Breakdown => {
                x.fill(S::zero())?;
                Ok((for_indefinite, system.iterate(for_indefinite, x, options)?))
            }
            outcome => Ok((method, outcome?)),
        }
    })?;
    report.set("method", name_of(method));
    report.set("preconditioner", name_of(options.preconditioner));
    report.set("iterations", end.iterations);
    report.set("residual", end.residual);
    Ok(())
}

impl<S: Scalar> System<'_, S> {
    fn iterate(&self, method: Method, x: &mut Vector<S>, options: &Solver) -> Result<Progress> {
        let preconditioner = self.preconditioner(options.preconditioner, method)?;
        let method = match method {
            Method::Cg => solve::cg,
            Method::Minres => solve::minres,
            Method::Gmres => solve::gmres,
        };
        let status = StatusLine::new(self.b.map().comm());
        let settings = match options.tolerance {
            Some(tolerance) => Options::default().tolerance(tolerance),
            None => Options::default().tolerance_or_rounding(DEFAULT_TOLERANCE),
        };
        let settings = settings
            .max_iterations(options.max_iterations)
            .restart(options.restart.get())
            .wording(WORDING)
            .monitor(|now| {
                status.show(format_args!(
                    "iteration {}, residual {:.1e}",
                    now.iterations, now.residual
                ));
            });
        method(self.a, &*preconditioner, self.b, x, settings)
    }

    fn preconditioner(
        &self,
        choice: PreconditionerChoice,
        method: Method,
    ) -> Result<Box<dyn Preconditioner<S>>> {
        Ok(match choice {
            PreconditionerChoice::None => Box::new(Identity),
            PreconditionerChoice::Jacobi
                if method == Method::Minres || !self.diagonal_is(|d| !d.is_zero())? =>
            {
                Box::new(Jacobi::absolute(self.a)?)
            }
            PreconditionerChoice::Jacobi => Box::new(Jacobi::new(self.a)?),
            PreconditionerChoice::BlockJacobi => Box::new(
                BlockJacobi::new(self.a, self.block_size).map_err(|error| self.unsuited(error))?,
            ),
            PreconditionerChoice::Amg => {
                Box::new((self.multigrid)(self.a).map_err(|error| self.unsuited(error))?)
            }
            #[cfg(feature = "hypre")]
            PreconditionerChoice::Hypre => Box::new(
                sparsemble::interop::BoomerAmg::with_components(self.a, self.block_size)
                    .map_err(|error| self.unsuited(error))?,
            ),
            #[cfg(not(feature = "hypre"))]
            PreconditionerChoice::Hypre => {
                let absent =
                    crate::misuse("--preconditioner hypre needs a build with `--features hypre`");
                return self.b.map().comm().agree(Err(absent));
            }
        })
    }

    /// Adds the cure to a preconditioner's refusal of the matrix. Collective.
    fn unsuited(&self, error: Error) -> Error {
        if !(error.is_shared() && error.kind() == ErrorKind::Breakdown) {
            return error;
        }
        let message = format!("{error}; --preconditioner jacobi takes any matrix");
        self.b.map().comm().agree::<()>(Err(Error::new(error.kind(), message))).unwrap_err()
    }

    /// Whether every diagonal entry passes a test. Collective.
    fn diagonal_is(&self, test: impl Fn(S) -> bool) -> Result<bool> {
        let comm = self.b.map().comm();
        let diagonal = comm.agree(self.a.diagonal().and_then(|diagonal| diagonal.to_vec()))?;
        Ok(comm.all_reduce(u8::from(diagonal.into_iter().all(test)), u8::min) == 1)
    }
}
