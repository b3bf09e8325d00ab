//! Eigenpairs of K x = λ M x.

use std::slice;

use sparsemble::solve::{Progress, lobpcg, regularized};
use sparsemble::{AffineConstraints, Buffer, Result};

use crate::array::{Array, FLOAT64};
use crate::handle::{ConstraintsHandle, Handle, Kept, MatrixHandle, SolverHandle, VectorHandle};
use crate::scalar::{Value, with_scalar};
use crate::solver::Solver;
use crate::status::{Status, give, guard};
use crate::vector;

/// Finds the lowest eigenpairs of K x = lambda M x by LOBPCG, where K is the solver's matrix. K must
/// be Hermitian and semidefinite, as for a free body, and `m` Hermitian and definite. Collective.
///
/// `values` is an array of float64 on the host. Its length says how many pairs to find, and it gets
/// the eigenvalues in ascending order. Unless `vectors` is null, it gets a new vector for each, and
/// those are orthonormal in `m`.
///
/// Unless `constraints` is null, both matrices must have been condensed with them, and the vectors
/// obey them with values of zero. The solver gives the preconditioner, the settings and the
/// monitor; "direct" takes the fewest iterations. The tolerance and the residual are of
/// |K x - lambda M x| / |lambda M x|.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_solver_modes(
    solver: SolverHandle,
    m: MatrixHandle,
    constraints: ConstraintsHandle,
    values: Array,
    vectors: *mut VectorHandle,
    iterations: Option<&mut i64>,
    residual: Option<&mut f64>,
) -> Status {
    guard(|| {
        let count = values.on_host::<f64>("values").map_or(0, <[f64]>::len);
        let places = match vectors.is_null() {
            true => &mut [],
            // SAFETY: the caller gives a place for each value.
            false => unsafe { slice::from_raw_parts_mut(vectors, count) },
        };
        places.iter_mut().try_for_each(|place| Handle::clear("vectors", Some(place)).map(drop))?;
        let k = solver.read::<Solver>("solver").and_then(|solver| solver.a.0.keep("k"));
        let scalar = k.as_ref().map_or(m.scalar(), |k| k.0.scalar());
        let end =
            with_scalar!(scalar, |S| find::<S>(&solver, &k, &m, &constraints, values, places))?;
        give(iterations, end.iterations as i64);
        give(residual, end.residual);
        Ok(())
    })
}

fn find<S: Value>(
    solver: &SolverHandle,
    k: &Result<Kept>,
    m: &MatrixHandle,
    constraints: &ConstraintsHandle,
    values: Array,
    places: &mut [VectorHandle],
) -> Result<Progress> {
    let (solver, k, m, constraints, count) = solver.agree("solver", || {
        let k = k.as_ref().map_err(Clone::clone)?.0.matrix::<S>("the solver's matrix")?;
        let read = || constraints.read::<AffineConstraints<S>>("constraints");
        let constraints = (!constraints.is_null()).then(read).transpose()?;
        let count = values.on_host::<f64>("values")?.len();
        Ok((solver.read::<Solver>("solver")?, k, m.matrix::<S>("m")?, constraints, count))
    })?;
    let definite = regularized(&k)?;
    // SAFETY: the matrix outlives it, and is not changed.
    let preconditioner = unsafe { solver.precondition(&definite) }?;
    let pairs =
        lobpcg(&k, &m, constraints.as_deref(), preconditioner.get(), count, solver.options())?;
    Array::view(&Buffer::from(pairs.values), FLOAT64).copy_to(values, k.device())?;
    places.iter_mut().zip(pairs.vectors).for_each(|(place, x)| *place = vector::handle(x));
    Ok(pairs.progress)
}
