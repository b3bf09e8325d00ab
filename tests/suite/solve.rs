//! The Krylov methods on small matrices whose solutions and spectra are known.

use std::cell::Cell;

use sparsemble::solve::{
    BlockJacobi, Identity, Jacobi, Operator, Options, Preconditioner, Progress, cg, gmres, minres,
};
use sparsemble::{
    CellFunction, Comm, Complex, CrsMatrix, CrsMatrixBuilder, Device, ErrorKind, Map, Result,
    Scalar, Vector,
};

use crate::harness::{Need, Suite, named};
use crate::model::{expect_error, expect_shared};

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
            trivial_systems_take_no_iteration,
            an_unreachable_tolerance_is_an_error,
            a_nan_is_an_error_that_spares_x,
            wrong_arguments_are_errors_on_every_rank,
            block_jacobi_inverts_its_blocks,
            an_iteration_takes_the_stated_all_reduces,
        ],
    );
    suite.tests("solve", named![cg_notices_a_singular_matrix_with_rough_coefficients]);
    suite.test("solve::nvrtc_compiles_the_newton_example", &[Need::Nvrtc], || {
        let function = CellFunction::new("newton.cu", include_str!("../../examples/newton.cu"));
        function.check::<f64>(4).unwrap();
    });
}

type Method<S> = fn(
    &dyn Operator<S>,
    &dyn Preconditioner<S>,
    &Vector<S>,
    &mut Vector<S>,
    Options<'_>,
) -> Result<Progress>;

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

fn dots_are_the_dot_products_in_double_precision(comm: &Comm, device: &Device) -> Result<()> {
    // The products overflow `f32`, and there are more pairs than a kernel takes at once.
    let (n, big) = (5000, 2f32.powi(100));
    let map = rows(comm, n)?;
    let x = Vector::from_fn(&map, device, |id| Complex::new(0.0, id as f32 * big))?;
    let multiple = |k| Vector::from_fn(&map, device, |_| Complex::new(k as f32 * big, 0.0));
    let ys = (0..6).map(multiple).collect::<Result<Vec<_>>>()?;
    let sum = (n * (n - 1) / 2) as f64 * f64::from(big).powi(2);
    let expected: Vec<_> = (0..6).map(|k| Complex::new(0.0, -f64::from(k) * sum)).collect();
    assert_eq!(Vector::dots(&ys.iter().map(|y| (&x, y)).collect::<Vec<_>>())?, expected);

    let other = Vector::zeros(&Map::uniform(comm, 3)?, device)?;
    expect_shared(comm, Vector::dots(&[(&x, &x), (&x, &other)]), ErrorKind::InvalidInput, &["map"]);
    Ok(())
}

fn every_method_solves_for_every_scalar(comm: &Comm, device: &Device) -> Result<()> {
    fn check<S: Scalar>(map: &Map, device: &Device) -> Result<()> {
        // Hermitian, with eigenvalues between 1 and 5.
        let beside = S::from_parts(-0.8, 0.6);
        let a = matrix(map, device, tridiagonal([beside.conjugate(), S::from_real(3.0), beside]))?;
        let tolerance = 100.0 * S::EPSILON;
        for method in methods() {
            let [exact, b, mut x] = problem(&a)?;
            let end = method(&a, &Jacobi::new(&a)?, &b, &mut x, to(tolerance))?;
            assert!(end.residual <= tolerance && end.residual == residual(&a, &b, &x)?);
            assert!(distance(&x, &exact)? <= 5.0 * tolerance);
            // The Chebyshev bound for a condition number of 5.
            let rate = (5f64.sqrt() - 1.0) / (5f64.sqrt() + 1.0);
            assert!(end.iterations as f64 <= (tolerance / 2.0 / 5f64.sqrt()).log(rate).ceil());
        }
        Ok(())
    }
    let map = rows(comm, 50)?;
    check::<f32>(&map, device)?;
    check::<f64>(&map, device)?;
    check::<Complex<f32>>(&map, device)?;
    check::<Complex<f64>>(&map, device)
}

fn three_eigenvalues_take_three_iterations(comm: &Comm, device: &Device) -> Result<()> {
    let a = matrix(&rows(comm, 20)?, device, |i, j| f64::from(i == j) * (1 + i % 3) as f64)?;
    for method in methods() {
        let [_, b, mut x] = problem(&a)?;
        assert_eq!(method(&a, &Identity, &b, &mut x, to(1e-12))?.iterations, 3);
        x.fill(0.0)?;
        assert_eq!(method(&a, &Jacobi::new(&a)?, &b, &mut x, to(1e-12))?.iterations, 1);
    }
    Ok(())
}

fn the_monitor_sees_the_residual_of_each_iterate(comm: &Comm, device: &Device) -> Result<()> {
    let entry = |i, j| tridiagonal([-1.0, 2.0 + (i % 4) as f64, -1.0])(i, j);
    let a = matrix(&rows(comm, 20)?, device, entry)?;
    for (method, limit) in methods().into_iter().flat_map(|method| [(method, 1), (method, 5)]) {
        let ([_, b, mut x], mut seen) = (problem(&a)?, Vec::new());
        let options = to(1e-12).max_iterations(limit).monitor(|progress| seen.push(progress));
        let result = method(&a, &Jacobi::new(&a)?, &b, &mut x, options);
        expect_shared(
            comm,
            result,
            ErrorKind::NotConverged,
            &[&format!("after {limit} iterations")],
        );
        assert!(seen.iter().map(|progress| progress.iterations).eq(1..=limit));
        assert!((seen[limit - 1].residual / residual(&a, &b, &x)? - 1.0).abs() < 1e-10);
    }
    Ok(())
}

fn restarted_gmres_solves_convection_and_stalls_on_a_shift(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    let map = rows(comm, 12)?;
    let entries = [Complex::new(-1.5, 0.0), Complex::new(3.0, 1.0), Complex::new(-0.5, 0.0)];
    let a = matrix(&map, device, tridiagonal(entries))?;
    let [exact, b, mut x] = problem(&a)?;
    assert!(gmres(&a, &Identity, &b, &mut x, to(1e-10).restart(4))?.iterations > 12);
    assert!(distance(&x, &exact)? < 1e-9);

    // On a cyclic shift GMRES makes no progress until the very last step.
    let shift = matrix(&map, device, |i, j| f64::from(i == (j + 1) % 12))?;
    let b = Vector::from_fn(&map, device, |id| f64::from(id == 0))?;
    let mut x = Vector::zeros(&map, device)?;
    let short = gmres(&shift, &Identity, &b, &mut x, to(1e-10).restart(4));
    expect_shared(comm, short, ErrorKind::NotConverged, &["stalled"]);
    assert_eq!(gmres(&shift, &Identity, &b, &mut x, to(1e-10).restart(usize::MAX))?.iterations, 12);
    Ok(())
}

fn cg_refuses_the_saddle_point_that_minres_solves(comm: &Comm, device: &Device) -> Result<()> {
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

fn a_floating_bar_is_singular_unless_its_load_balances(comm: &Comm, device: &Device) -> Result<()> {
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

/// Here no search direction comes close enough to the null vector; only the iterate does.
fn cg_notices_a_singular_matrix_with_rough_coefficients() {
    let job = |comm: &Comm| {
        let device = Device::host(comm)?;
        let a = floating_grid(comm, &device, [60, 2], 1e4)?;
        let mut x = Vector::zeros(a.graph().row_map(), &device)?;
        let weight = Vector::from_fn(x.map(), &device, |_| 1.0)?;
        cg(&a, &Jacobi::new(&a)?, &weight, &mut x, Options::default().max_iterations(2000))
    };
    expect_error(sparsemble::run_in_process(1, job), ErrorKind::Breakdown, &["singular"]);
}

fn the_scale_of_the_system_does_not_matter(comm: &Comm, device: &Device) -> Result<()> {
    fn check<S: Scalar>(map: &Map, device: &Device, of_a: f64, of_x: f64) -> Result<()> {
        let a = matrix(map, device, tridiagonal([-of_a, 3.0 * of_a, -of_a].map(S::from_real)))?;
        for preconditioner in [&Identity as &dyn Preconditioner<S>, &Jacobi::new(&a)?] {
            for method in methods() {
                let [mut exact, mut b, mut x] = problem(&a)?;
                exact.scale(S::from_real(of_x))?;
                b.scale(S::from_real(of_x))?;
                let end = method(&a, preconditioner, &b, &mut x, Options::default())?;
                assert!(end.iterations <= 6 && distance(&x, &exact)? < 5.0 * S::EPSILON.sqrt());
            }
        }
        Ok(())
    }
    let map = rows(comm, 6)?;
    for (of_a, of_x) in [(1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)] {
        check::<f64>(&map, device, 1e250f64.powi(of_a), 1e250f64.powi(of_x))?;
        check::<f32>(&map, device, 1e25f64.powi(of_a), 1e25f64.powi(of_x))?;
    }
    Ok(())
}

/// To CG and MINRES, Jacobi makes `D A D` the same as `A`. GMRES sees `D A / D`, whose condition
/// number grows with the range of the diagonal, so that range must stay below 1 / epsilon.
fn jacobi_undoes_badly_scaled_rows(comm: &Comm, device: &Device) -> Result<()> {
    for (method, range) in methods().into_iter().zip([1e32f64, 1e32, 1e12]) {
        let unit = |k: u64| range.powf((k % 5) as f64 / 8.0);
        let entry = |i, j| unit(i) * tridiagonal([-1.0, 3.0, -1.0])(i, j) * unit(j);
        let penalty = |i, j| tridiagonal([-1.0, if i == 0 { 1e30 } else { 2.0 }, -1.0])(i, j);
        let map = rows(comm, 20)?;
        for a in [matrix(&map, device, entry)?, matrix(&map, device, penalty)?] {
            let [_, b, mut x] = problem(&a)?;
            method(&a, &Jacobi::new(&a)?, &b, &mut x, to(1e-14))?;
            assert!(residual(&a, &b, &x)? <= 1e-14);
        }
    }
    Ok(())
}

fn trivial_systems_take_no_iteration(comm: &Comm, device: &Device) -> Result<()> {
    for map in [rows(comm, 4)?, rows(comm, 0)?] {
        let a = matrix(&map, device, tridiagonal([-1.0, 2.0, -1.0]))?;
        for method in methods() {
            let [mut x, b, zero] = problem(&a)?;
            assert_eq!(method(&a, &Jacobi::new(&a)?, &b, &mut x, to(1e-12))?.iterations, 0);
            let end = method(&a, &BlockJacobi::new(&a, 2)?, &zero, &mut x, to(1e-12))?;
            assert_eq!((end.iterations, end.residual, x.norm_2()?), (0, 0.0, 0.0));
        }
    }
    Ok(())
}

/// The recurrences fall below any tolerance; the true residual does not.
fn an_unreachable_tolerance_is_an_error(comm: &Comm, device: &Device) -> Result<()> {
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

fn a_nan_is_an_error_that_spares_x(comm: &Comm, device: &Device) -> Result<()> {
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

fn wrong_arguments_are_errors_on_every_rank(comm: &Comm, device: &Device) -> Result<()> {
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

fn block_jacobi_inverts_its_blocks(comm: &Comm, device: &Device) -> Result<()> {
    // Blocks of three that need pivoting, with rows in very different units.
    let map = rows(comm, 24)?;
    let block = [[0.0, 2.0, 1.0], [1e-200, 0.0, 3e-200], [4e200, 1e200, 0.0]];
    let entry = |i: u64, j: u64| {
        Complex::new(1.0, i as f64)
            * block[i as usize % 3][j as usize % 3]
            * f64::from(i / 3 == j / 3)
    };
    let a = matrix(&map, device, entry)?;
    let [exact, b, mut x] = problem(&a)?;
    for size in [3, 6, usize::MAX] {
        BlockJacobi::new(&a, size)?.apply(&b, &mut x)?;
        assert!(distance(&x, &exact)? < 1e-14);
    }
    expect_shared(comm, BlockJacobi::new(&a, 1), ErrorKind::Breakdown, &["singular"]);
    Ok(())
}

/// A diagonal matrix has no ghosts, so all messages are those of all-reduces.
fn an_iteration_takes_the_stated_all_reduces(comm: &Comm, device: &Device) -> Result<()> {
    let a = matrix(&rows(comm, 20)?, device, |i, j| f64::from(i == j) * (1 + i) as f64)?;
    let before = comm.traffic().messages;
    comm.barrier();
    let per_all_reduce = comm.traffic().messages - before;
    for (method, all_reduces) in methods().into_iter().zip([1, 2, 2]) {
        let ([_, b, mut x], mut sent) = (problem(&a)?, Vec::new());
        let options = to(1e-6).monitor(|_| sent.push(comm.traffic().messages));
        method(&a, &Identity, &b, &mut x, options)?;
        assert_eq!(sent[9] - sent[4], 5 * all_reduces * per_all_reduce);
    }
    Ok(())
}
