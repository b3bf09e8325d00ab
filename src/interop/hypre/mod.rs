//! hypre's algebraic multigrid as a preconditioner.

mod ffi;
mod objects;

use std::fmt;
use std::rc::Rc;

use ffi::Int;
use objects::{Owned, Parallel};

use super::SplitCsr;
use crate::error::{ensure, error};
use crate::solve::{Preconditioner, check_square};
use crate::{CrsMatrix, Map, Result, Scalar, Vector};

/// hypre's number for symmetric Gauss-Seidel with l1 scaling, which converges on any partition.
const SYMMETRIC_GAUSS_SEIDEL: Int = 8;
/// hypre's number for the coarsest level of a cycle.
const COARSEST: Int = 3;
/// The coarsest level is smoothed too, since elimination would fail on a singular matrix.
const COARSEST_SWEEPS: Int = 4;
/// Coarsened to one row, a singular matrix would be nothing but a rounding error of either sign.
const FEWEST_COARSE_NODES: usize = 2;

/// One V-cycle of hypre's BoomerAMG, for a real matrix such as that of diffusion or elasticity.
/// It is symmetric if the matrix is, and so suits [`cg`](crate::solve::cg).
///
/// It needs MPI's ranks, not in-process ones. It keeps its own copy of the matrix, and runs on the
/// host in double precision: vectors on a GPU are copied there and back.
pub struct BoomerAmg {
    // Fields drop in order, and the solver refers to the others.
    solver: Owned,
    matrix: Parallel,
    r: Parallel,
    z: Parallel,
    /// hypre's numbers for this rank's rows.
    rows: Vec<Int>,
    map: Map,
}

impl BoomerAmg {
    /// Builds the levels for a problem with one unknown at each node. Collective.
    ///
    /// # Errors
    /// `Overflow` if the matrix is too large for hypre's 32-bit indices, and `Breakdown` if it has
    /// a zero on the diagonal or a value that is not finite.
    pub fn new<S: Scalar>(a: &CrsMatrix<S>) -> Result<Self> {
        Self::with_components(a, 1)
    }

    /// As [`new`](Self::new), where every `components` consecutive local rows belong to one node,
    /// as in elasticity. Each component is coarsened by itself. Collective.
    pub fn with_components<S: Scalar>(a: &CrsMatrix<S>, components: usize) -> Result<Self> {
        let (map, comm) = (a.graph().row_map().clone(), a.graph().row_map().comm());
        let most = comm.all_reduce(components, usize::max);
        comm.agree(check_input(a, components, most))?;
        let split = SplitCsr::<Int, S>::new(a)?;
        let own_comm = Rc::new(comm.duplicate_mpi()?);
        comm.agree(ffi::enter())?;

        let vector = || Parallel::vector(&own_comm, split.rows.clone());
        let (matrix, r, z) = (Parallel::matrix(&own_comm, &split)?, vector()?, vector()?);
        let rows = split.rows.clone().collect();
        drop(split);
        // SAFETY: the solver is new, and the matrix and vectors are assembled and have the same rows.
        unsafe {
            let create = |to| ffi::HYPRE_BoomerAMGCreate(to);
            let solver = Owned::new(&own_comm, create, ffi::HYPRE_BoomerAMGDestroy);
            let amg = solver.handle;
            ffi::HYPRE_BoomerAMGSetMaxIter(amg, 1);
            ffi::HYPRE_BoomerAMGSetTol(amg, 0.0);
            ffi::HYPRE_BoomerAMGSetRelaxType(amg, SYMMETRIC_GAUSS_SEIDEL);
            ffi::HYPRE_BoomerAMGSetCycleRelaxType(amg, SYMMETRIC_GAUSS_SEIDEL, COARSEST);
            ffi::HYPRE_BoomerAMGSetCycleNumSweeps(amg, COARSEST_SWEEPS, COARSEST);
            ffi::HYPRE_BoomerAMGSetMinCoarseSize(amg, (FEWEST_COARSE_NODES * components) as Int);
            let status = ffi::HYPRE_BoomerAMGSetNumFunctions(amg, components as Int);
            comm.agree(ffi::check("take the matrix", status))?;
            let status = ffi::HYPRE_BoomerAMGSetup(amg, matrix.object, r.object, z.object);
            comm.agree(ffi::check("build the levels", status))?;
            Ok(Self { solver, matrix, r, z, rows, map })
        }
    }

    fn operand<S: Scalar>(&self, r: &Vector<S>, z: &Vector<S>) -> Result<Vec<f64>> {
        self.solver.comm.handle().and(ffi::enter())?;
        ensure!(
            !S::IS_COMPLEX
                && [r, z].iter().all(|x| x.map().is_same_as(&self.map) && x.columns() == 1),
            "BoomerAmg: {r:?} and {z:?} must be real, of one column, and on the matrix's row map"
        );
        Ok(r.values().host()?.iter().map(|value| value.parts()[0]).collect())
    }
}

impl<S: Scalar> Preconditioner<S> for BoomerAmg {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        let comm = self.map.comm();
        let mut values = comm.agree(self.operand(r, z))?;
        // SAFETY: MPI is running, this is hypre's thread, and the solver is set up.
        let cycled = unsafe {
            self.r.write(&self.rows, &values);
            ffi::HYPRE_ParVectorSetConstantValues(self.z.object, 0.0);
            ffi::HYPRE_BoomerAMGSolve(
                self.solver.handle,
                self.matrix.object,
                self.r.object,
                self.z.object,
            );
            ffi::check("run a cycle", self.z.read(&self.rows, &mut values))
        };
        let store = || {
            cycled?;
            let values: Vec<_> = values.into_iter().map(S::from_real).collect();
            z.values.write(0, &values)
        };
        comm.agree(store())
    }
}

impl fmt::Debug for BoomerAmg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BoomerAmg({:?})", self.map)
    }
}

fn check_input<S: Scalar>(a: &CrsMatrix<S>, components: usize, most: usize) -> Result<()> {
    let map = a.graph().row_map();
    check_square("BoomerAmg", a)?;
    ensure!(!S::IS_COMPLEX, "BoomerAmg: the matrix is complex, but hypre is real; use Jacobi");
    ensure!(map.global_len() > 0, "BoomerAmg: the matrix has no rows");
    ensure!(
        components == most && map.len().checked_rem(components) == Some(0),
        "BoomerAmg: rank {} has {} rows and gives {components} components; all ranks must give the \
         same number, and own whole nodes",
        map.comm().rank(),
        map.len()
    );
    let rows = a.host_rows()?;
    for (id, row) in map.ids().zip(0..) {
        let (columns, values) = rows.local_row(row);
        let has_diagonal = columns.binary_search(&row).is_ok_and(|k| !values[k].is_zero());
        if !(has_diagonal && values.iter().all(|value| value.modulus().is_finite())) {
            return Err(error!(
                Breakdown,
                "BoomerAmg: row {id} has a zero on the diagonal or a value that is not finite; \
                 multigrid does not suit a saddle point"
            ));
        }
    }
    Ok(())
}
