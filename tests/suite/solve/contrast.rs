//! Systems whose rows differ greatly in size, and systems at the limit that rounding sets.

use std::cell::Cell;

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};
use sparsemble::solve::{Identity, Jacobi, Operator, Options, Preconditioner, cg, gmres, minres};
use sparsemble::{Comm, CrsMatrix, Device, ErrorKind, Result, Scalar, Vector};

use super::{floating_grid, matrix, methods, problem, residual, rows, to, tridiagonal};
use crate::harness::{Suite, named};
use crate::model::{all_values, expect_shared};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "solve::contrast",
        named![
            penalty_rows_hide_nothing,
            identity_rows_hide_no_tiny_ones,
            a_stiff_part_floats_to_its_level,
            a_saddle_point_with_penalty_rows_is_solved,
            the_default_tolerance_stops_at_rounding,
            a_penalty_row_hides_no_singular_part,
        ],
    );
    suite.host_cases(
        "solve::costs",
        named![one_material_pays_nothing, a_stall_at_rounding_is_reported_soon],
    );
    suite.test("solve::contrast::random_grids_match_a_direct_solve", &[], || {
        random_grids([0, 1, 2, 3, 35, 77, 254, 293]).unwrap()
    });
    suite.ignored_test("solve::contrast::many_random_grids", || random_grids(0..300).unwrap());
}

/// Checks every method, on the matrix and on a closure that hides it.
fn check<S: Scalar>(
    a: &CrsMatrix<S>,
    b: impl Fn(u64) -> f64,
    exact: impl Fn(u64) -> f64,
    allowed: f64,
) -> Result<()> {
    let b = Vector::from_fn(a.graph().row_map(), a.device(), |id| S::from_real(b(id)))?;
    let closure = |x: &Vector<S>, y: &mut Vector<S>| a.apply(x, y);
    for (k, method) in methods().into_iter().enumerate() {
        for operator in [a as &dyn Operator<S>, &closure] {
            let mut x = Vector::zeros(b.map(), b.device())?;
            method(operator, &Jacobi::new(a)?, &b, &mut x, Options::default())?;
            for (id, found) in all_values(&x)? {
                let error = (found - S::from_real(exact(id))).modulus();
                assert!(error <= allowed, "method {k}: x[{id}] is {found}, not {}", exact(id));
            }
        }
    }
    Ok(())
}

/// A chain in which spring `k` lies just before unknown `k`.
fn chain(spring: impl Fn(u64) -> f64) -> impl Fn(u64, u64) -> f64 {
    move |i, j| tridiagonal([-spring(i), spring(i) + spring(i + 1), -spring(i + 1)])(i, j)
}

fn penalty_rows_hide_nothing(comm: &Comm, device: &Device) -> Result<()> {
    fn with<S: Scalar>(comm: &Comm, device: &Device, penalty: f64) -> Result<()> {
        let entry = chain(|k| if k % 9 == 0 { penalty } else { 1.0 });
        let a = matrix(&rows(comm, 9)?, device, |i, j| S::from_real(entry(i, j)))?;
        let exact = |id| 0.7 * (1.0 - id as f64 / 8.0);
        check(&a, |id| 0.7 * penalty * f64::from(id == 0), exact, S::EPSILON.sqrt())
    }
    with::<f64>(comm, device, 1e12)?;
    with::<f64>(comm, device, 1e30)?;
    with::<sparsemble::Complex<f32>>(comm, device, 1e20)
}

fn identity_rows_hide_no_tiny_ones(comm: &Comm, device: &Device) -> Result<()> {
    let tiny = 1e-14;
    let entry = |i, j| if i * j == 0 { f64::from(i == j) } else { chain(|_| tiny)(i, j) };
    let b = |id| [1.0, tiny].get(id as usize).copied().unwrap_or(0.0);
    check(&matrix(&rows(comm, 10)?, device, entry)?, b, |id| 1.0 - id as f64 / 10.0, 1e-8)
}

/// Four springs each of metal, insulator, metal and insulator, from a wall at 1 to a wall at 0.
fn a_stiff_part_floats_to_its_level(comm: &Comm, device: &Device) -> Result<()> {
    let spring = |k: u64| if (k / 4).is_multiple_of(2) { 1e10 } else { 1.0 };
    let exact = |id| (id + 1..16).map(|k| 1.0 / spring(k)).sum::<f64>() / 8.0;
    let a = matrix(&rows(comm, 15)?, device, chain(spring))?;
    // Rounding in the metal's rows moves it by a few epsilons times the contrast.
    check(&a, |id| 1e10 * f64::from(id == 0), exact, 10.0 * f64::EPSILON * 1e10)
}

/// A multiplier, the last unknown, holds the middle of a chain at 2. Penalties hold its ends at 1.
fn a_saddle_point_with_penalty_rows_is_solved(comm: &Comm, device: &Device) -> Result<()> {
    let entry = |i: u64, j: u64| match i.max(j) {
        9 => f64::from(i.min(j) == 4),
        _ => chain(|k| if k % 9 == 0 { 1e20 } else { 1.0 })(i, j),
    };
    let (map, exact) = (rows(comm, 10)?, [1.0, 1.25, 1.5, 1.75, 2.0, 1.75, 1.5, 1.25, 1.0, -0.5]);
    let a = matrix(&map, device, entry)?;
    let b =
        Vector::from_fn(
            &map,
            device,
            |id| if id == 9 { 2.0 } else { 1e20 * f64::from(id % 8 == 0) },
        )?;
    let diagonal = Vector::from_fn(&map, device, |id| entry(id, id).max(1.0))?;
    for method in [minres, gmres] {
        for jacobi in [Jacobi::absolute(&a)?, Jacobi::from_diagonal(&diagonal)?] {
            let mut x = Vector::zeros(&map, device)?;
            method(&a, &jacobi, &b, &mut x, Options::default())?;
            let x = all_values(&x)?;
            assert!(x.values().zip(exact).all(|(x, exact)| (x - exact).abs() < 1e-7), "{x:?}");
        }
    }
    Ok(())
}

/// A loaded stiff chain hangs on one soft spring, so it moves far, and `A x` rounds coarsely.
fn the_default_tolerance_stops_at_rounding(comm: &Comm, device: &Device) -> Result<()> {
    let spring = |k: u64| if k == 0 { 1e-10 } else { f64::from(k < 6) * (2.0 + (k as f64).sin()) };
    let a = matrix(&rows(comm, 6)?, device, chain(spring))?;
    check(&a, |_| 0.1, |_| 6e9, 6e9 * 1e-4)?;

    let b = Vector::from_fn(a.graph().row_map(), device, |_| 0.1)?;
    for method in methods() {
        let mut x = Vector::zeros(b.map(), device)?;
        let end = method(&a, &Identity, &b, &mut x, Options::default())?;
        assert!(end.iterations <= 40 && end.residual == residual(&a, &b, &x)?, "{end:?}");
        let strict = method(&a, &Identity, &b, &mut x, to(1e-8));
        expect_shared(comm, strict, ErrorKind::NotConverged, &["rounding", "`Options::tolerance`"]);
    }
    Ok(())
}

/// Unknowns 0 to 3 hang on a penalty, and the others on nothing.
fn a_penalty_row_hides_no_singular_part(comm: &Comm, device: &Device) -> Result<()> {
    let spring = |k: u64| match k {
        0 => 1e20,
        4 | 12 => 0.0,
        _ => 2.0 + (k as f64).sin(),
    };
    let a = matrix(&rows(comm, 12)?, device, chain(spring))?;
    let b = Vector::from_fn(a.graph().row_map(), device, |id| if id == 0 { 1e20 } else { 1.0 })?;
    let closure = |x: &Vector<f64>, y: &mut Vector<f64>| a.apply(x, y);
    for method in methods() {
        for operator in [&a as &dyn Operator<f64>, &closure] {
            let mut x = Vector::zeros(b.map(), device)?;
            let error = method(operator, &Jacobi::new(&a)?, &b, &mut x, Options::default());
            assert!(
                error.as_ref().is_err_and(|error| error.to_string().contains("singular")),
                "{error:?}"
            );
        }
    }
    Ok(())
}

/// The solve ends at the first iterate that meets the tolerance, with or without identity rows.
fn one_material_pays_nothing(comm: &Comm, device: &Device) -> Result<()> {
    let mut grid = floating_grid(comm, device, [12, 2], 3.0)?;
    grid.replace_diagonal(&grid.diagonal().and_then(|mut d| d.scale(1.01).map(|()| d))?)?;
    let steel =
        |i, j| if i * j == 0 { f64::from(i == j) } else { tridiagonal([-2e11, 5e11, -2e11])(i, j) };
    let with_identity_row = matrix(&rows(comm, 60)?, device, steel)?;
    for a in [&grid, &with_identity_row] {
        let ([_, b, mut x], met) = (problem(a)?, Cell::new(0));
        let options =
            to(1e-8).monitor(|now| met.update(|met| met + u32::from(now.residual <= 1e-8)));
        cg(a, &Jacobi::new(a)?, &b, &mut x, options)?;
        assert_eq!(met.get(), 1);
    }

    let ([_, b, mut x], products) = (problem(&grid)?, Cell::new(0));
    let closure = |x: &Vector<f64>, y: &mut Vector<f64>| {
        products.update(|count| count + 1);
        grid.apply(x, y)
    };
    let iterations = cg(&closure, &Identity, &b, &mut x, to(1e-8))?.iterations;
    // CG takes one more than it iterates, the true residuals two, and the estimate one or two.
    assert!(products.get() <= iterations + 5);
    Ok(())
}

/// To refuse a tolerance below the rounding errors costs little more than the best answer does.
fn a_stall_at_rounding_is_reported_soon(comm: &Comm, device: &Device) -> Result<()> {
    let a = matrix(&rows(comm, 80)?, device, chain(|k| 2.0 + (k as f64).sin()))?;
    let (b, jacobi) = (Vector::from_fn(a.graph().row_map(), device, |_| 0.1)?, Jacobi::new(&a)?);
    for method in methods() {
        let (mut x, iterations) = (Vector::zeros(b.map(), device)?, Cell::new(0));
        let options = Options::default().restart(80).monitor(|now| iterations.set(now.iterations));
        let best = method(&a, &jacobi, &b, &mut x, options.clone().tolerance_or_rounding(1e-15))?;
        x.fill(0.0)?;
        let strict = method(&a, &jacobi, &b, &mut x, options.tolerance(1e-15));
        expect_shared(comm, strict, ErrorKind::NotConverged, &["rounding allows no less"]);
        assert!(iterations.get() <= best.iterations * 3 / 2, "{iterations:?} against {best:?}");
        assert!(residual(&a, &b, &x)? <= 2.0 * best.residual);
    }
    Ok(())
}

/// A square grid of springs with stiff rectangles, held along one side and at one corner.
/// Returns the matrix, the right-hand side and the contrast.
fn random_grid(rng: &mut Rng) -> (DMatrix<f64>, DVector<f64>, f64) {
    let (side, contrast) = (rng.usize(5..10), 10f64.powi(rng.i32(0..=10)));
    let mut span =
        || Some(rng.usize(..side - 1)).map(|first| first..first + rng.usize(2..4)).unwrap();
    let stiff = [[span(), span()], [span(), span()]];
    let (n, unit) = (side * side, 10f64.powi(rng.i32(-12..=12)));
    let (mut a, mut b) = (DMatrix::zeros(n, n), DVector::zeros(n));
    for i in 0..n {
        for j in
            [1, side].into_iter().filter(|stride| i / stride % side > 0).map(|stride| i - stride)
        {
            let is_stiff = stiff.iter().any(|[xs, ys]| {
                [i, j].iter().all(|k| xs.contains(&(k % side)) && ys.contains(&(k / side)))
            });
            let spring = unit * (0.5 + rng.f64()) * if is_stiff { contrast } else { 1.0 };
            for (place, sign) in [((i, i), 1.0), ((j, j), 1.0), ((i, j), -1.0), ((j, i), -1.0)] {
                a[place] += sign * spring;
            }
        }
    }
    if rng.bool() {
        b.iter_mut().for_each(|load| *load = unit * rng.f64() / n as f64);
    }
    let by_penalty = rng.bool();
    for (k, value) in (0..side).map(|k| (k, 0.9)).chain([(n - 1, 0.0)]) {
        if by_penalty {
            a[(k, k)] = 1e28 * unit;
        } else {
            b -= a.column(k) * value;
            a.fill_row(k, 0.0);
            a.fill_column(k, 0.0);
            a[(k, k)] = 1.0;
        }
        b[k] = a[(k, k)] * value;
    }
    (a, b, contrast)
}

/// The error may be what the tolerance allows on one material, plus the rounding of the contrast.
fn random_grids(seeds: impl IntoIterator<Item = u64>) -> Result<()> {
    let (comm, mut failures) = (&Comm::serial(), Vec::new());
    for seed in seeds {
        let (dense, load, contrast) = random_grid(&mut Rng::with_seed(seed));
        let exact = dense.clone().cholesky().unwrap().solve(&load);
        let (map, device) = (rows(comm, load.len() as u64)?, Device::host(comm)?);
        let a = matrix(&map, &device, |i, j| dense[(i as usize, j as usize)])?;
        let b = Vector::from_fn(&map, &device, |id| load[id as usize])?;
        let closure = |x: &Vector<f64>, y: &mut Vector<f64>| a.apply(x, y);
        let jacobi: &dyn Preconditioner<f64> = &Jacobi::new(&a)?;
        for (k, method) in methods().into_iter().enumerate() {
            for operator in [&a as &dyn Operator<f64>, &closure] {
                let mut x = Vector::zeros(&map, &device)?;
                let end = method(operator, jacobi, &b, &mut x, Options::default().restart(100));
                let error = (x.to_nalgebra()? - &exact).amax();
                // Without the rows, rounding errors are only estimated, with a margin.
                let epsilons = if operator.matrix().is_some() { 100.0 } else { 1000.0 };
                let allowed = (2e-5 + epsilons * f64::EPSILON * contrast) * exact.amax();
                if !(end.is_ok() && error <= allowed) {
                    let (has_rows, error) = (operator.matrix().is_some(), error / exact.amax());
                    failures.push(format!(
                            "seed {seed}, method {k}, matrix {has_rows}, contrast {contrast:e}: {error:e}, {end:?}"
                        ));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
