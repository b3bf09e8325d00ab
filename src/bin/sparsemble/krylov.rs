//! Choosing a method and a preconditioner for a system, and running them.

use sparsemble::ErrorKind::{Breakdown, NotConverged};
use sparsemble::solve::{
    self, BlockJacobi, Factorization, Identity, Jacobi, Multigrid, Options, Preconditioner,
    Progress, Wording,
};
use sparsemble::{CrsMatrix, Error, ErrorKind, Result, Scalar, Vector};

use crate::args::{Method, PreconditionerChoice, Solver, name_of};
use crate::report::Report;
use crate::status::StatusLine;

/// Without `--tolerance`, a solve reaches this or the least that rounding allows.
const DEFAULT_TOLERANCE: f64 = 1e-10;

/// With neither a method nor a preconditioner given, a mesh with this many rows gets multigrid. A
/// smaller one is solved in a moment anyway.
const FEWEST_MULTIGRID_ROWS: u64 = 30_000;

/// A factorization is then tried after this many iterations, which take about as long with either.
const PATIENCE_WITH_JACOBI: usize = 1000;
const PATIENCE_WITH_MULTIGRID: usize = 200;

/// Unless it is asked for, a factorization is for matrices and factors up to these sizes.
const MOST_ENTRIES: u64 = 20_000_000;
const MOST_FACTOR_BYTES: u64 = 2 << 30;

pub const WORDING: Wording = Wording {
    tolerance: "--tolerance",
    max_iterations: "--max-iterations",
    restart: "--restart",
    preconditioner: "--preconditioner",
    minres: "--method minres --preconditioner jacobi",
    gmres: "--method gmres",
};

type Plan = (Method, PreconditionerChoice);

const DIRECT: Plan = (Method::Direct, PreconditionerChoice::Direct);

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
    pub multigrid: &'a dyn Fn() -> Result<Multigrid<S, &'a CrsMatrix<S>>>,
}

/// Solves for each column of `b`, from the `x` that is given. Collective.
pub fn solve<S: Scalar>(
    system: &System<S>,
    x: &mut Vector<S>,
    options: &Solver,
    report: &mut Report,
) -> Result<()> {
    let (plan, end) = report.phase("solve", || match (options.method, options.preconditioner) {
        (None, None) if x.columns() > 1 => system.factor_or_iterate(x, options),
        (None, None) => system.iterate_or_factor(x, options),
        (Some(Method::Direct), Some(choice)) if choice != PreconditionerChoice::Direct => {
            x.map().comm().agree(Err(crate::misuse("--method direct takes no --preconditioner")))
        }
        (Some(Method::Direct), _) | (None, Some(PreconditionerChoice::Direct)) => {
            system.refine(&Factorization::new(system.a)?, x, options)
        }
        (_, choice) => system.iterate(
            choice.unwrap_or(PreconditionerChoice::Jacobi),
            x,
            options,
            options.max_iterations,
        ),
    })?;
    let was_left_open = options.method.is_none() && options.preconditioner.is_none();
    if plan == DIRECT && was_left_open && x.columns() == 1 {
        report
            .note("factored the matrix, since iterating was slow; --method direct does so at once");
    }
    report.set("method", name_of(plan.0));
    report.set("preconditioner", name_of(plan.1));
    report.set("iterations", end.iterations);
    report.set("residual", end.residual);
    Ok(())
}

/// A factorization, or `None` if the matrix or its factor is large. Collective.
pub fn affordable_factors<S: Scalar>(a: &CrsMatrix<S>) -> Result<Option<Factorization<S>>> {
    if a.graph().global_entries() > MOST_ENTRIES {
        return Ok(None);
    }
    match Factorization::within(a, MOST_FACTOR_BYTES) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl<'a, S: Scalar> System<'a, S> {
    /// Iteration counts are the same on any ranks and device, and so is this choice.
    fn iterate_or_factor(&self, x: &mut Vector<S>, options: &Solver) -> Result<(Plan, Progress)> {
        let suits_multigrid =
            self.structure == Structure::Definite && x.map().global_len() >= FEWEST_MULTIGRID_ROWS;
        let (choice, patience) = match suits_multigrid {
            true => (PreconditionerChoice::Amg, PATIENCE_WITH_MULTIGRID),
            false => (PreconditionerChoice::Jacobi, PATIENCE_WITH_JACOBI),
        };
        let limit = options.max_iterations;
        if limit <= patience || self.a.graph().global_entries() > MOST_ENTRIES {
            return self.iterate(choice, x, options, limit);
        }
        let start = x.map().comm().agree(x.try_clone())?;
        let failure = match self.iterate(choice, x, options, patience) {
            Err(error) if matches!(error.kind(), NotConverged | Breakdown) => error,
            outcome => return outcome,
        };
        x.copy_from(&start)?;
        match affordable_factors(self.a) {
            Ok(Some(factors)) => self.refine(&factors, x, options),
            Err(error) if error.kind() != Breakdown => Err(error),
            // Iterating may still solve a large system, or a singular one that has a solution.
            _ if failure.kind() == NotConverged => self.iterate(choice, x, options, limit),
            _ => Err(failure),
        }
    }

    /// Several right-hand sides repay a factorization.
    fn factor_or_iterate(&self, x: &mut Vector<S>, options: &Solver) -> Result<(Plan, Progress)> {
        match affordable_factors(self.a) {
            Ok(Some(factors)) => self.refine(&factors, x, options),
            Err(error) if error.kind() != Breakdown => Err(error),
            _ => self.iterate(PreconditionerChoice::Jacobi, x, options, options.max_iterations),
        }
    }

    /// GMRES refines the factorization's solution, and tests it as any other.
    fn refine(
        &self,
        factors: &Factorization<S>,
        x: &mut Vector<S>,
        options: &Solver,
    ) -> Result<(Plan, Progress)> {
        Ok((DIRECT, self.run(Method::Direct, factors, x, options, options.max_iterations)?))
    }

    fn iterate(
        &self,
        choice: PreconditionerChoice,
        x: &mut Vector<S>,
        options: &Solver,
        limit: usize,
    ) -> Result<(Plan, Progress)> {
        // MINRES needs a positive definite preconditioner. For an indefinite matrix, only these
        // qualify.
        let for_indefinite = match choice {
            PreconditionerChoice::None | PreconditionerChoice::Jacobi => Method::Minres,
            _ => Method::Gmres,
        };
        let method = match (options.method, self.structure) {
            (Some(method), _) => method,
            (None, Structure::Definite) => Method::Cg,
            (None, Structure::Hermitian) if self.diagonal_is(|d| d.parts()[0] > 0.0)? => Method::Cg,
            (None, Structure::Hermitian) => for_indefinite,
            (None, Structure::General) => Method::Gmres,
        };
        let may_be_indefinite =
            (options.method, self.structure, method) == (None, Structure::Hermitian, Method::Cg);
        let run = |method, x: &mut Vector<S>| -> Result<_> {
            let preconditioner = self.preconditioner(choice, method)?;
            Ok(((method, choice), self.run(method, &*preconditioner, x, options, limit)?))
        };
        match run(method, x) {
            Err(error) if may_be_indefinite && error.kind() == Breakdown => {
                x.fill(S::zero())?;
                run(for_indefinite, x)
            }
            outcome => outcome,
        }
    }

    /// Returns the most iterations and the largest residual of any column.
    fn run(
        &self,
        method: Method,
        preconditioner: &dyn Preconditioner<S>,
        x: &mut Vector<S>,
        options: &Solver,
        limit: usize,
    ) -> Result<Progress> {
        let method = match method {
            Method::Cg => solve::cg,
            Method::Minres => solve::minres,
            Method::Gmres | Method::Direct => solve::gmres,
        };
        let status = StatusLine::new(self.b.map().comm());
        let settings = match options.tolerance {
            Some(tolerance) => Options::default().tolerance(tolerance),
            None => Options::default().tolerance_or_rounding(DEFAULT_TOLERANCE),
        };
        let settings = settings
            .max_iterations(limit)
            .restart(options.restart.get())
            .wording(WORDING)
            .monitor(|now| status.show_progress(now));
        let (comm, columns) = (self.b.map().comm(), self.b.columns());
        if columns == 1 {
            return method(self.a, preconditioner, self.b, x, settings);
        }
        let mut solve_column = |k: usize| {
            let (b, mut u) = (comm.agree(self.b.column(k))?, comm.agree(x.column(k))?);
            let end = method(self.a, preconditioner, &b, &mut u, settings.clone())
                .map_err(|error| self.amended(error, &format!(" (column {} of --rhs)", k + 1)))?;
            comm.agree(x.set_column(k, &u)).map(|()| end)
        };
        let first = solve_column(0)?;
        (1..columns).try_fold(first, |mut worst, k| {
            let end = solve_column(k)?;
            worst.iterations = worst.iterations.max(end.iterations);
            worst.residual = worst.residual.max(end.residual);
            Ok(worst)
        })
    }

    pub fn preconditioner(
        &self,
        choice: PreconditionerChoice,
        method: Method,
    ) -> Result<Box<dyn Preconditioner<S> + 'a>> {
        Ok(match choice {
            PreconditionerChoice::None => Box::new(Identity),
            PreconditionerChoice::Direct => Box::new(Factorization::new(self.a)?),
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
                Box::new((self.multigrid)().map_err(|error| self.unsuited(error))?)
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
        match error.kind() {
            Breakdown => self.amended(error, "; --preconditioner jacobi takes any matrix"),
            _ => error,
        }
    }

    /// Appends to the message of an error that all ranks have. Collective.
    fn amended(&self, error: Error, addition: &str) -> Error {
        if !error.is_shared() {
            return error;
        }
        let message = format!("{error}{addition}");
        self.b.map().comm().agree::<()>(Err(Error::new(error.kind(), message))).unwrap_err()
    }

    /// Whether every diagonal entry passes a test. Collective.
    fn diagonal_is(&self, test: impl Fn(S) -> bool) -> Result<bool> {
        let comm = self.b.map().comm();
        let diagonal = comm.agree(self.a.diagonal().and_then(|diagonal| diagonal.to_vec()))?;
        Ok(comm.all_reduce(u8::from(diagonal.into_iter().all(test)), u8::min) == 1)
    }
}
