//! The Krylov methods on small matrices whose solutions and spectra are known.

mod command_line;
mod contrast;
mod convergence;
mod direct;
mod failures;
mod modes;
mod multigrid;

use std::cell::Cell;
use std::rc::Rc;

use convergence::*;
use failures::*;
use sparsemble::solve::{BlockJacobi, Jacobi, Method, Options, Preconditioner, cg, gmres, minres};
use sparsemble::{
    CellFunction, Comm, CrsMatrix, CrsMatrixBuilder, Device, Map, Result, Scalar, Vector,
};

use crate::harness::{Need, Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "solve",
        named![
            dots_are_the_dot_products_in_double_precision,
            every_method_solves_for_every_scalar,
            three_eigenvalues_take_three_iterations,
            the_monitor_sees_the_residual_of_each_iterate,
            restarted_gmres_solves_convection_and_stalls_on_a_shift,
            cg_refuses_the_saddle_point_that_minres_solves,
            a_floating_bar_is_singular_unless_its_load_balances,
            the_scale_of_the_system_does_not_matter,
            jacobi_undoes_badly_scaled_rows,
            gmres_does_not_take_mixed_units_for_singularity,
            trivial_systems_take_no_iteration,
            an_unreachable_tolerance_is_an_error,
            a_nan_is_an_error_that_spares_x,
            wrong_arguments_are_errors_on_every_rank,
            block_jacobi_inverts_its_blocks,
            a_solver_is_kept_in_one_struct,
            an_iteration_takes_the_stated_all_reduces,
        ],
    );
    contrast::register(suite);
    multigrid::register(suite);
    direct::register(suite);
    modes::register(suite);
    command_line::register(suite);
    suite.tests("solve", named![cg_notices_a_singular_matrix_with_rough_coefficients]);
    suite.test("solve::nvrtc_compiles_the_newton_example", &[Need::Nvrtc], || {
        let function = CellFunction::new("newton.cu", include_str!("../../../examples/newton.cu"));
        function.check::<f64>(4).unwrap();
    });
}

fn a_solver_is_kept_in_one_struct(comm: &Comm, device: &Device) -> Result<()> {
    struct Solver {
        a: CrsMatrix<f64>,
        preconditioners: [Box<dyn Preconditioner<f64>>; 2],
        method: Method<f64>,
        options: Options<'static>,
    }
    let monitored = Rc::new(Cell::new(0));
    let solver = {
        let (a, count) =
            (matrix(&rows(comm, 8)?, device, tridiagonal([-1.0, 3.0, -1.0]))?, monitored.clone());
        let options = to(1e-12).monitor(move |_| count.update(|count| count + 1));
        Solver {
            preconditioners: [Box::new(Jacobi::new(&a)?), Box::new(BlockJacobi::new(&a, 2)?)],
            a,
            method: cg,
            options,
        }
    };
    for preconditioner in &solver.preconditioners {
        let [exact, b, mut x] = problem(&solver.a)?;
        let end =
            (solver.method)(&solver.a, &**preconditioner, &b, &mut x, solver.options.clone())?;
        assert!(distance(&x, &exact)? < 1e-10 && monitored.take() == end.iterations);
    }
    Ok(())
}

fn methods<S: Scalar>() -> [Method<S>; 3] {
    [cg, minres, gmres]
}

/// `n` rows in descending order, none of them on rank 1.
fn rows(comm: &Comm, n: u64) -> Result<Map> {
    let owners: Vec<_> = (0..comm.size()).filter(|&rank| rank != 1).collect();
    let is_own = |row: &u64| owners[*row as usize * owners.len() / n as usize] == comm.rank();
    Map::from_ids(comm, (0..n).rev().filter(is_own).collect())
}

/// The matrix of the entries that are not zero.
fn matrix<S: Scalar>(
    map: &Map,
    device: &Device,
    entry: impl Fn(u64, u64) -> S,
) -> Result<CrsMatrix<S>> {
    let mut open = CrsMatrixBuilder::new(map);
    for row in map.ids() {
        for column in (0..map.global_len()).filter(|&column| !entry(row, column).is_zero()) {
            open.insert_global_values(row, &[column], &[entry(row, column)])?;
        }
    }
    Ok(open.fill_complete(device)?)
}

fn tridiagonal<S: Scalar>(entries: [S; 3]) -> impl Fn(u64, u64) -> S {
    move |i, j| entries.get((j + 1).wrapping_sub(i) as usize).copied().unwrap_or(S::zero())
}

/// A solution with a part along every eigenvector, its right-hand side, and a zero guess.
fn problem<S: Scalar>(a: &CrsMatrix<S>) -> Result<[Vector<S>; 3]> {
    let (map, device) = (a.graph().row_map(), a.graph().device());
    let value = |id| S::from_parts(2.0 + ((id * id) as f64).sin(), (id as f64).cos());
    let (exact, mut b) = (Vector::from_fn(map, device, value)?, Vector::zeros(map, device)?);
    a.apply(&exact, &mut b)?;
    Ok([exact, b, Vector::zeros(map, device)?])
}

fn distance<S: Scalar>(x: &Vector<S>, exact: &Vector<S>) -> Result<f64> {
    let mut difference = x.try_clone()?;
    difference.axpy(-S::one(), exact)?;
    Ok(difference.norm_2()? / exact.norm_2()?)
}

fn residual<S: Scalar>(a: &CrsMatrix<S>, b: &Vector<S>, x: &Vector<S>) -> Result<f64> {
    let mut product = b.try_clone()?;
    a.apply(x, &mut product)?;
    distance(&product, b)
}

fn to<'a>(tolerance: f64) -> Options<'a> {
    Options::default().tolerance(tolerance)
}

/// A grid of springs with nothing fixed, whose stiffnesses differ by up to `contrast`.
pub fn floating_grid(
    comm: &Comm,
    device: &Device,
    [side, dimension]: [u32; 2],
    contrast: f64,
) -> Result<CrsMatrix<f64>> {
    let side = u64::from(side);
    let map = Map::uniform(comm, side.pow(dimension))?;
    let mut open = CrsMatrixBuilder::new(&map);
    for i in map.ids() {
        let strides = (0..dimension).map(|axis| side.pow(axis));
        for j in strides.filter(|stride| i / stride % side > 0).map(|stride| i - stride) {
            let stiffness = contrast.powf((((i + j).pow(2) % 1009) as f64).sin() / 2.0);
            open.insert_global_values(i, &[i, j], &[stiffness, -stiffness])?;
            open.insert_global_values(j, &[i, j], &[-stiffness, stiffness])?;
        }
    }
    Ok(open.fill_complete(device)?)
}
