//! Factorizations.

use sparsemble::solve::Factorization;
use sparsemble::{Complex, ErrorKind};

use super::*;
use crate::model::expect_shared;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "solve::direct",
        named![
            every_kind_of_matrix_is_solved_for_every_scalar,
            new_values_and_many_columns_have_the_bits_of_one_rank,
            singular_and_oversized_matrices_are_refused,
            a_floating_pressure_is_singular_in_any_units,
            penalties_and_contrasts_are_not_singular,
        ],
    );
}

/// Hermitian, and dense enough for supernodes.
fn banded<S: Scalar>(diagonal: f64) -> impl Fn(u64, u64) -> S {
    move |i, j| match i.abs_diff(j) {
        0 => S::from_real(diagonal),
        1..60 => S::from_parts(((i * j) as f64).cos(), (i as f64 - j as f64).sin()),
        _ => S::zero(),
    }
}

fn every_kind_of_matrix_is_solved_for_every_scalar(comm: &Comm, device: &Device) -> Result<()> {
    fn check<S: Scalar>(map: &Map, device: &Device) -> Result<()> {
        let (one, skew) = (S::one(), S::from_parts(-2.0, 1.0));
        let cycle = |i: u64, j: u64| if (i + 1) % map.global_len() == j { skew } else { S::zero() };
        for (a, is_definite) in [
            (matrix(map, device, banded(200.0))?, true),
            (matrix(map, device, banded(0.5))?, false),
            (matrix(map, device, tridiagonal([one, S::from_real(4.0), skew]))?, false),
            (matrix(map, device, cycle)?, false),
        ] {
            let (factors, [_, b, mut x]) = (Factorization::new(&a)?, problem(&a)?);
            factors.solve(&b, &mut x)?;
            assert_eq!(factors.is_cholesky(), is_definite);
            assert!(residual(&a, &b, &x)? < 1000.0 * S::EPSILON, "{}", S::CUDA_NAME);
        }
        Ok(())
    }
    let (small, large) = (rows(comm, 7)?, rows(comm, 90)?);
    check::<f32>(&small, device)?;
    check::<Complex<f32>>(&small, device)?;
    check::<f64>(&large, device)?;
    check::<Complex<f64>>(&large, device)
}

fn new_values_and_many_columns_have_the_bits_of_one_rank(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    let solve = |map: &Map, device: &Device| -> Result<Vec<f64>> {
        let mut a = matrix(map, device, banded::<f64>(50.0))?;
        let mut factors = Factorization::new(&a)?;
        a.left_scale(&Vector::from_fn(map, device, |id| 1e5f64.powi(id as i32 % 5))?)?;
        factors.refactor(&a)?;
        let [mut exact, mut b, mut x] =
            [(); 3].map(|()| Vector::with_columns(map, 2, device).unwrap());
        exact.set_column(0, &Vector::from_fn(map, device, |id| id as f64)?)?;
        exact.set_column(1, &Vector::from_fn(map, device, |id| (id as f64).cos())?)?;
        a.apply(&exact, &mut b)?;
        factors.solve(&b, &mut x)?;
        assert!(distance(&x, &exact)? < 1e-13 && !factors.is_cholesky());
        x.column(1)?.to_vec()
    };
    let (serial, map) = (Comm::serial(), rows(comm, 20)?);
    let alone = solve(&Map::uniform(&serial, 20)?, &Device::host(&serial)?)?;
    assert_eq!(solve(&map, device)?, Vec::from_iter(map.ids().map(|id| alone[id as usize])));
    Ok(())
}

fn singular_and_oversized_matrices_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    let refused = |result, words| expect_shared(comm, result, ErrorKind::Breakdown, &[words]);
    for (shape, contrast) in [([2, 1], 1.0), ([5, 1], 10.0), ([7, 2], 1e3), ([4, 3], 1.0)] {
        let mut a = floating_grid(comm, device, shape, contrast)?;
        refused(Factorization::new(&a).map(drop), "singular");
        a.left_scale(&Vector::from_fn(a.graph().row_map(), device, |id| 0.3 + id as f64)?)?;
        refused(Factorization::new(&a).map(drop), "singular");
    }
    for above in [-1.0, -0.5] {
        let mut a = matrix(&rows(comm, 9)?, device, tridiagonal([-1.0, 2.0, above]))?;
        let tight = Factorization::within(&a, 100).map(drop);
        expect_shared(comm, tight, ErrorKind::OutOfMemory, &["iterative"]);
        let (mut factors, [_, b, mut x]) = (Factorization::new(&a)?, problem(&a)?);
        for (value, words) in [(0.0, "singular"), (f64::NAN, "entry (0, 0) is NaN")] {
            a.fill(value)?;
            refused(factors.refactor(&a), words);
        }
        expect_shared(comm, factors.solve(&b, &mut x), ErrorKind::InvalidInput, &["failed"]);
    }
    Ok(())
}

/// Flow through a row of `CELLS` cells, with velocities between them and then their pressures. The
/// velocities are carried downstream, so the matrix is not symmetric. The entries of the divergence
/// have errors of 1e-14, as a file of 14 digits gives them.
fn channel(viscosity: f64, has_outlet: bool) -> impl Fn(u64, u64) -> f64 {
    const VELOCITIES: u64 = CELLS;
    let divergence = move |cell: u64, face: u64| {
        let area = 1.0 + (face as f64).sin() / 3.0;
        let is_closed = face == CELLS - 1 && !has_outlet;
        match cell.wrapping_sub(face) {
            0 if !is_closed => area,
            1 => -area * (1.0 + 1e-14 * (cell as f64).cos()),
            _ => 0.0,
        }
    };
    move |i, j| match (i.checked_sub(VELOCITIES), j.checked_sub(VELOCITIES)) {
        (None, None) => viscosity * tridiagonal([-1.3, 2.1, -0.7])(i, j),
        (Some(cell), None) => divergence(cell, j),
        (None, Some(cell)) => divergence(cell, i),
        _ => 0.0,
    }
}

const CELLS: u64 = 12;

fn a_floating_pressure_is_singular_in_any_units(comm: &Comm, device: &Device) -> Result<()> {
    let map = rows(comm, 2 * CELLS)?;
    for viscosity in [1e-20, 1.0, 1e20] {
        let closed = Factorization::new(&matrix(&map, device, channel(viscosity, false))?);
        expect_shared(comm, closed.map(drop), ErrorKind::Breakdown, &["singular"]);

        let a = matrix(&map, device, channel(viscosity, true))?;
        let [mut exact, mut b, mut x] = problem(&a)?;
        let unit = |id| if id < CELLS { 1.0 } else { viscosity };
        exact.assign_product(&exact.try_clone()?, &Vector::from_fn(&map, device, unit)?)?;
        a.apply(&exact, &mut b)?;
        Factorization::new(&a)?.solve(&b, &mut x)?;
        assert!(distance(&x, &exact)? < 1e-12, "{viscosity}");
    }
    Ok(())
}

/// A chain that is pulled at one end and held at the other, each by a penalty, and has a stiff link.
fn penalties_and_contrasts_are_not_singular(comm: &Comm, device: &Device) -> Result<()> {
    const PENALTY: f64 = 1e30;
    let spring = |k: u64| if k == 3 { 1e10 } else { 1.0 };
    let entry = |i: u64, j: u64| match i.abs_diff(j) {
        0 if i == 0 || i == 7 => PENALTY,
        0 => spring(i - 1) + spring(i),
        1 => -spring(i.min(j)),
        _ => 0.0,
    };
    let map = rows(comm, 8)?;
    let b = Vector::from_fn(&map, device, |id| if id == 7 { 6.0 * PENALTY } else { 0.0 })?;
    let exact = Vector::from_fn(&map, device, |id| (id - u64::from(id > 3)) as f64)?;
    let (mut a, mut x) = (matrix(&map, device, entry)?, b.try_clone()?);
    for is_cholesky in [true, false] {
        let factors = Factorization::new(&a)?;
        factors.solve(&b, &mut x)?;
        x.scale(if is_cholesky { 1.0 } else { -1.0 })?;
        assert!(factors.is_cholesky() == is_cholesky && distance(&x, &exact)? < 1e-5);
        a.scale(-1.0)?;
    }
    Ok(())
}
