//! Systems that are solved, and at what cost.

use sparsemble::solve::{BlockJacobi, Identity, Jacobi, Options, Preconditioner, gmres};
use sparsemble::{Comm, Complex, Device, ErrorKind, Map, Result, Scalar, Vector};

use super::{distance, matrix, methods, problem, residual, rows, to, tridiagonal};
use crate::model::expect_shared;

pub fn dots_are_the_dot_products_in_double_precision(comm: &Comm, device: &Device) -> Result<()> {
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

pub fn every_method_solves_for_every_scalar(comm: &Comm, device: &Device) -> Result<()> {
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

pub fn three_eigenvalues_take_three_iterations(comm: &Comm, device: &Device) -> Result<()> {
    let a = matrix(&rows(comm, 20)?, device, |i, j| f64::from(i == j) * (1 + i % 3) as f64)?;
    for method in methods() {
        let [_, b, mut x] = problem(&a)?;
        assert_eq!(method(&a, &Identity, &b, &mut x, to(1e-12))?.iterations, 3);
        x.fill(0.0)?;
        assert_eq!(method(&a, &Jacobi::new(&a)?, &b, &mut x, to(1e-12))?.iterations, 1);
    }
    Ok(())
}

pub fn the_monitor_sees_the_residual_of_each_iterate(comm: &Comm, device: &Device) -> Result<()> {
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

pub fn restarted_gmres_solves_convection_and_stalls_on_a_shift(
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

pub fn the_scale_of_the_system_does_not_matter(comm: &Comm, device: &Device) -> Result<()> {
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

/// To CG and MINRES, Jacobi makes `D A D` the same as `A`. GMRES sees `D A / D`, which looks
/// singular.
pub fn jacobi_undoes_badly_scaled_rows(comm: &Comm, device: &Device) -> Result<()> {
    for method in methods() {
        let unit = |k: u64| 1e32f64.powf((k % 5) as f64 / 8.0);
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

pub fn gmres_does_not_take_mixed_units_for_singularity(comm: &Comm, device: &Device) -> Result<()> {
    let map = rows(comm, 21)?;
    for (span, of_rows) in [1e12f64, 1e20, 1e32].into_iter().flat_map(|s| [(s, 0.5), (s, 1.0)]) {
        let unit = |k: u64, share: f64| span.powf(share * (k % 5) as f64 / 4.0);
        let entry =
            |i, j| unit(i, of_rows) * tridiagonal([-1.0, 3.0, -1.0])(i, j) * unit(j, 1.0 - of_rows);
        let a = matrix(&map, device, entry)?;
        let [_, b, mut x] = problem(&a)?;
        gmres(&a, &Jacobi::new(&a)?, &b, &mut x, to(1e-14))?;
        assert!(residual(&a, &b, &x)? <= 1e-14);
    }
    Ok(())
}

pub fn trivial_systems_take_no_iteration(comm: &Comm, device: &Device) -> Result<()> {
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

pub fn block_jacobi_inverts_its_blocks(comm: &Comm, device: &Device) -> Result<()> {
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
pub fn an_iteration_takes_the_stated_all_reduces(comm: &Comm, device: &Device) -> Result<()> {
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
