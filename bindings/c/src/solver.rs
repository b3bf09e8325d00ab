//! Solvers. Methods, preconditioners and settings go by name, so a new one is a line here and no
//! change of the interface.

use std::any::Any;
use std::ffi::{c_char, c_void};

use sparsemble::solve::{Method, Options, Progress, Wording, cg, gmres, minres};
use sparsemble::{CrsMatrix, Result, Vector};

use crate::handle::{Content, Handle, Kept, MatrixHandle, SolverHandle, VectorHandle};
use crate::preconditioner::{self, Build, Built, DIRECT, Settings};
use crate::scalar::{Value, with_scalar};
use crate::status::{Status, ensure, give, guard, invalid, text};

/// What failures call the settings that would cure them.
const WORDING: Wording = Wording {
    tolerance: "`tolerance`",
    max_iterations: "`max_iterations`",
    restart: "`restart`",
    preconditioner: "preconditioner",
    minres: "\"minres\" with \"jacobi\"",
    gmres: "\"gmres\"",
};

fn method<S: Value>(name: &str) -> Result<Method<S>> {
    // GMRES refines a factorization's solution, and tests it as any other.
    let known = [("cg", cg as Method<S>), ("minres", minres), ("gmres", gmres), (DIRECT, gmres)];
    find("method", name, &known)
}

fn preconditioner<S: Value>(name: &str) -> Result<Build<S>> {
    find("preconditioner", name, &preconditioner::all())
}

fn find<T: Copy>(what: &str, name: &str, known: &[(&str, T)]) -> Result<T> {
    known.iter().find(|(known, _)| *known == name).map(|(_, found)| *found).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
        invalid!("there is no {what} \"{name}\"; this build has {}", names.join(", "))
    })
}

/// Is called on every rank after each iteration, with the method's running relative residual.
pub type Monitor =
    Option<unsafe extern "C" fn(context: *mut c_void, iterations: i64, residual: f64)>;

pub(crate) struct Solver {
    pub(crate) a: Kept,
    method: String,
    preconditioner: String,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    restart: Option<usize>,
    settings: Settings,
    keeps_preconditioner: bool,
    monitor: (Monitor, *mut c_void),
    /// A `Built`, and the matrix's count of changes when it was made.
    built: Option<(Box<dyn Any>, u64)>,
}

impl Content for Solver {
    const KIND: &'static str = "a solver";
}

impl Solver {
    fn set(&mut self, name: &str, value: f64) -> Result<()> {
        let whole = || {
            ensure!(value >= 0.0 && value.fract() == 0.0, "\"{name}\" is {value}, but is a count");
            Ok(value as usize)
        };
        match name {
            "tolerance" => self.tolerance = Some(value),
            "max_iterations" => self.max_iterations = Some(whole()?),
            "restart" => self.restart = Some(whole()?),
            "block_size" => (self.settings.block_size, self.built) = (whole()?, None),
            "max_factor_bytes" => {
                (self.settings.max_factor_bytes, self.built) = (whole()? as u64, None)
            }
            "keep_preconditioner" => self.keeps_preconditioner = value != 0.0,
            _ => {
                return Err(invalid!(
                    "there is no setting \"{name}\"; there are tolerance, max_iterations, restart, \
                     block_size, max_factor_bytes and keep_preconditioner"
                ));
            }
        }
        Ok(())
    }

    /// A new preconditioner of this solver's kind. Collective.
    ///
    /// # Safety
    /// As for [`Build`].
    pub(crate) unsafe fn precondition<S: Value>(&self, a: &CrsMatrix<S>) -> Result<Built<S>> {
        a.graph().row_map().comm().assert_same(&self.preconditioner);
        // SAFETY: the caller's promise.
        unsafe { preconditioner::<S>(&self.preconditioner)?(a, &self.settings) }
    }

    pub(crate) fn options(&self) -> Options<'static> {
        let mut options = Options::default().wording(WORDING);
        options = self.tolerance.into_iter().fold(options, Options::tolerance);
        options = self.max_iterations.into_iter().fold(options, Options::max_iterations);
        options = self.restart.into_iter().fold(options, Options::restart);
        let (Some(monitor), context) = self.monitor else { return options };
        // SAFETY: the caller of `sparsemble_solver_monitor` vouches for both.
        options.monitor(move |now| unsafe { monitor(context, now.iterations as i64, now.residual) })
    }
}

/// A solver for the matrix `a`. The preconditioner is built in the first solve, and again after a
/// call has changed the matrix.
///
///     method          "cg", "minres", "gmres", or "direct", which ignores `preconditioner`
///     preconditioner  "none", "jacobi", "block-jacobi", "amg", "direct", or with that feature "hypre"
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_solver_create(
    a: MatrixHandle,
    method: *const c_char,
    preconditioner: *const c_char,
    solver: Option<&mut SolverHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("solver", solver)?;
        // SAFETY: the caller gives null or strings.
        let names = unsafe { [text("method", method)?, text("preconditioner", preconditioner)?] };
        with_scalar!(a.scalar(), |S| {
            drop(a.read::<crate::matrix::Matrix<S>>("a")?);
            self::method::<S>(names[0])?;
            self::preconditioner::<S>(names[1])?;
        });
        let names = if names[0] == DIRECT { [DIRECT; 2] } else { names };
        let [method, preconditioner] = names.map(str::to_owned);
        let solver = Solver {
            a: a.keep("a")?,
            method,
            preconditioner,
            tolerance: None,
            max_iterations: None,
            restart: None,
            settings: Settings {
                is_for_minres: names[0] == "minres",
                block_size: 1,
                max_factor_bytes: u64::MAX,
                near_null_space: None,
            },
            keeps_preconditioner: false,
            monitor: (None, std::ptr::null_mut()),
            built: None,
        };
        *place = Handle::new(a.comm("a")?, solver);
        Ok(())
    })
}

/// Changes a setting, which must be the same on every rank.
///
///     "tolerance"            the relative residual to reach; by default the root of epsilon
///     "max_iterations"       10,000 by default
///     "restart"              the vectors that GMRES keeps; 30 by default
///     "block_size"           the consecutive unknowns of one node; 1 by default
///     "max_factor_bytes"     a larger factorization is refused; by default the free memory
///     "keep_preconditioner"  unless zero, it is not built again when the matrix changes; "amg"
///                            then keeps its aggregates, and takes the new values
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_solver_set(
    solver: SolverHandle,
    name: *const c_char,
    value: f64,
) -> Status {
    // SAFETY: the caller gives null or a string.
    guard(|| solver.write::<Solver>("solver")?.set(unsafe { text("name", name) }?, value))
}

/// Gives "amg" the vectors that cost no energy if nothing is fixed, as the columns of `vectors`.
/// Elasticity needs its rigid motions, the translations first. With null, each of the "block_size"
/// components gets a constant. The vectors are read whenever the preconditioner is built.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_solver_near_null_space(
    solver: SolverHandle,
    vectors: VectorHandle,
) -> Status {
    guard(|| {
        let mut solver = solver.write::<Solver>("solver")?;
        solver.settings.near_null_space =
            (!vectors.is_null()).then(|| vectors.keep("vectors")).transpose()?;
        solver.built = None;
        Ok(())
    })
}

/// Sets the monitor, or with null takes it away.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_solver_monitor(
    solver: SolverHandle,
    monitor: Monitor,
    context: *mut c_void,
) -> Status {
    guard(|| {
        solver.write::<Solver>("solver")?.monitor = (monitor, context);
        Ok(())
    })
}

/// Solves A x = b, starting from `x`. It succeeds only if the true residual is small, and then
/// gives the iterations and |b - A x| / |b|. After a failure `x` is the last sound iterate. Several
/// columns are solved in turn, and the figures are of the one with the largest residual. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_solver_solve(
    solver: SolverHandle,
    b: VectorHandle,
    x: VectorHandle,
    iterations: Option<&mut i64>,
    residual: Option<&mut f64>,
) -> Status {
    guard(|| {
        let a = solver.read::<Solver>("solver").and_then(|solver| solver.a.0.keep("a"));
        let scalar = a.as_ref().map_or(b.scalar(), |a| a.0.scalar());
        let end = with_scalar!(scalar, |S| solve::<S>(&solver, &a, &b, &x))?;
        give(iterations, end.iterations as i64);
        give(residual, end.residual);
        Ok(())
    })
}

fn solve<S: Value>(
    solver: &SolverHandle,
    a: &Result<Kept>,
    b: &VectorHandle,
    x: &VectorHandle,
) -> Result<Progress> {
    let comm = solver.comm("solver")?;
    let (mut solver, a, b, mut x) = solver.agree("solver", || {
        let a = a.as_ref().map_err(Clone::clone)?.0.matrix::<S>("the solver's matrix")?;
        Ok((
            solver.write::<Solver>("solver")?,
            a,
            b.read::<Vector<S>>("b")?,
            x.write::<Vector<S>>("x")?,
        ))
    })?;
    comm.assert_same((&solver.method, &solver.preconditioner));
    let made_at = solver.built.as_ref().map(|(_, changes)| *changes);
    if comm.all_reduce(u8::from(made_at != Some(a.changes)), u8::max) == 1 {
        let old = solver.built.take().and_then(|(built, _)| built.downcast::<Built<S>>().ok());
        let [all_have_one, is_kept] = [old.is_some(), solver.keeps_preconditioner]
            .map(|holds| comm.all_reduce(u8::from(holds), u8::min) == 1);
        let old = old.filter(|_| all_have_one);
        // SAFETY: the solver keeps the matrix's handle, in which a complete matrix has one place,
        // and each solve locks it.
        let built = unsafe {
            match old.map(|old| old.followed(&a, is_kept)).transpose()?.flatten() {
                Some(built) => built,
                None => solver.precondition(&a)?,
            }
        };
        solver.built = Some((Box::new(built), a.changes));
    }
    let built = solver.built.as_ref().and_then(|(built, _)| built.downcast_ref::<Built<S>>());
    let built = built.expect("it was built for this matrix").get();
    let method = method::<S>(&solver.method)?;
    let run = |b: &Vector<S>, x: &mut Vector<S>| method(&**a, built, b, x, solver.options());
    let columns = b.columns();
    let is_alike =
        |columns| comm.all_reduce(columns, usize::max) == comm.all_reduce(columns, usize::min);
    if !is_alike(columns) || columns == 1 {
        return run(&b, &mut x);
    }
    let found = x.columns();
    let mismatch = || invalid!("x has {found} columns, but b has {columns}");
    comm.agree((found == columns).then_some(()).ok_or_else(mismatch))?;
    let ends = (0..columns).map(|k| {
        let (load, mut u) = (comm.agree(b.column(k))?, comm.agree(x.column(k))?);
        let end = run(&load, &mut u)?;
        comm.agree(x.set_column(k, &u)).map(|()| end)
    });
    let ends: Vec<_> = ends.collect::<Result<_>>()?;
    Ok(ends.into_iter().max_by(|a, b| a.residual.total_cmp(&b.residual)).expect("it has columns"))
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_solver_destroy(solver: SolverHandle) {
    solver.destroy();
}
