//! Systems and arguments that must be refused.

use std::cell::Cell;

use sparsemble::solve::{BlockJacobi, Identity, Jacobi, Options, Preconditioner, cg, minres};
use sparsemble::{Comm, CrsMatrixBuilder, Device, ErrorKind, Result, Vector};

use super::{distance, floating_grid, matrix, methods, problem, residual, rows, to, tridiagonal};
use crate::model::{expect_error, expect_shared};

pub fn cg_refuses_the_saddle_point_that_minres_solves(comm: &Comm, device: &Device) -> Result<()> {
    // [1 1; 1 0] has the two eigenvalues (1 ± √5) / 2.
    let a = matrix(&rows(comm, 10)?, device, |i, j| f64::from(i % 5 == j % 5 && i.min(j) < 5))?;
    let [exact, b, mut x] = problem(&a)?;
    expect_shared(
        comm,
        cg(&a, &Identity, &b, &mut x, to(1e-12)),
        ErrorKind::Breakdown,
        &["indefinite"],
    );
    expect_shared(comm, Jacobi::new(&a), ErrorKind::Breakdown, &["cannot divide by 0"]);
    assert_eq!(minres(&a, &Jacobi::absolute(&a)?, &b, &mut x, to(1e-12))?.iterations, 2);
    assert!(distance(&x, &exact)? < 1e-12);

    let negative = |r: &Vector<f64>, z: &mut Vector<f64>| z.axpby(-1.0, r, 0.0);
    for method in [cg, minres] {
        x.fill(0.0)?;
        let result = method(&a, &negative, &b, &mut x, to(1e-12));
        expect_shared(comm, result, ErrorKind::Breakdown, &["the preconditioner is indefinite"]);
    }
    Ok(())
}

pub fn a_floating_bar_is_singular_unless_its_load_balances(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    let map = rows(comm, 16)?;
    let spring = |k: u64| if (1..16).contains(&k) { 1.0 + (k as f64).sin() / 2.0 } else { 0.0 };
    let entry = |i, j| tridiagonal([-spring(i), spring(i) + spring(i + 1), -spring(i + 1)])(i, j);
    let (a, zero) = (matrix(&map, device, entry)?, matrix(&map, device, |_, _| 0.0)?);
    let weight = Vector::from_fn(&map, device, |_| 1.0)?;
    for method in methods() {
        let [_, balanced, mut x] = problem(&a)?;
        method(&a, &Jacobi::new(&a)?, &balanced, &mut x, to(1e-10))?;
        for preconditioner in [&Identity as &dyn Preconditioner<f64>, &Jacobi::new(&a)?] {
            x.fill(0.0)?;
            let result = method(&a, preconditioner, &weight, &mut x, to(1e-10));
            expect_shared(comm, result, ErrorKind::Breakdown, &["singular"]);
        }
        let result = method(&zero, &Identity, &weight, &mut x, to(1e-10));
        expect_shared(comm, result, ErrorKind::Breakdown, &["singular"]);
    }
    Ok(())
}

/// Here no search direction comes close enough to the null vector; only the iterate does.
pub fn cg_notices_a_singular_matrix_with_rough_coefficients() {
    let job = |comm: &Comm| {
        let device = Device::host(comm)?;
        let a = floating_grid(comm, &device, [60, 2], 1e4)?;
        let mut x = Vector::zeros(a.graph().row_map(), &device)?;
        let weight = Vector::from_fn(x.map(), &device, |_| 1.0)?;
        cg(&a, &Jacobi::new(&a)?, &weight, &mut x, Options::default().max_iterations(2000))
    };
    expect_error(sparsemble::run_in_process(1, job), ErrorKind::Breakdown, &["singular"]);
}

/// The recurrences fall below any tolerance; the true residual does not.
pub fn an_unreachable_tolerance_is_an_error(comm: &Comm, device: &Device) -> Result<()> {
    let map = rows(comm, 12)?;
    let a = matrix(&map, device, tridiagonal([-1.0f32, 2.01, -1.0]))?;
    for method in methods() {
        let [b, _, mut x] = problem(&a)?;
        let result = method(&a, &Identity, &b, &mut x, to(1e-12));
        expect_shared(comm, result, ErrorKind::NotConverged, &["stalled"]);
        assert!(residual(&a, &b, &x)? < 1e-5);
    }
    Ok(())
}

pub fn a_nan_is_an_error_that_spares_x(comm: &Comm, device: &Device) -> Result<()> {
    let map = rows(comm, 8)?;
    let a = matrix(&map, device, tridiagonal([-1.0, 2.0, -1.0]))?;
    let spoiled = Vector::from_fn(&map, device, |id| if id == 7 { f64::NAN } else { 1.0 })?;
    expect_shared(comm, Jacobi::from_diagonal(&spoiled), ErrorKind::Breakdown, &["row 7"]);
    for method in methods() {
        let [_, b, mut x] = problem(&a)?;
        let result = method(&a, &Identity, &spoiled, &mut x, to(1e-12));
        expect_shared(
            comm,
            result,
            ErrorKind::Breakdown,
            &["NaN or an infinity in the right-hand side"],
        );
        let result = method(&a, &Identity, &b, &mut spoiled.try_clone()?, to(1e-12));
        expect_shared(comm, result, ErrorKind::Breakdown, &["initial guess"]);

        let calls = Cell::new(0);
        let failing = |x: &Vector<f64>, y: &mut Vector<f64>| {
            a.apply(if calls.replace(calls.get() + 1) == 3 { &spoiled } else { x }, y)
        };
        let result = method(&failing, &Identity, &b, &mut x, to(1e-12));
        expect_shared(comm, result, ErrorKind::Breakdown, &["NaN"]);
        assert_eq!(x.norm_2()?, 0.0);
    }
    Ok(())
}

pub fn wrong_arguments_are_errors_on_every_rank(comm: &Comm, device: &Device) -> Result<()> {
    let laplace = |n| matrix(&rows(comm, n)?, device, tridiagonal([-1.0, 2.0, -1.0]));
    let (a, other) = (laplace(4)?, laplace(5)?);
    let ([_, b, mut x], [_, other_b, _]) = (problem(&a)?, problem(&other)?);
    let refuses = |result, words| expect_shared(comm, result, ErrorKind::InvalidInput, &[words]);
    for method in methods() {
        refuses(method(&a, &Identity, &other_b, &mut x, to(1e-8)), "row map");
        refuses(method(&other, &Identity, &b, &mut x, to(1e-8)), "domain map");
        refuses(method(&a, &Jacobi::new(&other)?, &b, &mut x, to(1e-8)), "map");
        refuses(method(&a, &Identity, &b, &mut x, to(f64::NAN)), "tolerance");
        refuses(method(&a, &Identity, &b, &mut x, to(1e-8).restart(0)), "restart");
        let words = if comm.size() == 1 { "tolerance" } else { "other options" };
        let last = comm.rank() == comm.size() - 1;
        refuses(method(&a, &Identity, &b, &mut x, to(if last { 0.0 } else { 1e-8 })), words);
    }
    let wide =
        CrsMatrixBuilder::<f64>::rectangular(b.map(), other_b.map()).fill_complete(device)?;
    expect_shared(comm, Jacobi::new(&wide), ErrorKind::InvalidInput, &["4 rows and 5 columns"]);
    expect_shared(comm, BlockJacobi::new(&a, 0), ErrorKind::InvalidInput, &["block size"]);
    Ok(())
}
