//! Eigenpairs of `K x = λ M x`, against those of bars, which are known exactly.

use std::f64::consts::{PI, TAU};

use sparsemble::solve::{Factorization, lobpcg};
use sparsemble::{AffineConstraintsBuilder, Complex, Condenser, ErrorKind};

use super::*;
use crate::cli::{Runner, number};
use crate::fem::assert_near;
use crate::io::Scratch;
use crate::model::expect_shared;

pub fn register(suite: &mut Suite) {
    suite.cases("solve::modes", named![a_ring_has_a_zero_and_pairs, misuse_is_an_error]);
    Runner::register_each(suite, "solve::modes", named![the_command_finds_a_free_bodys_modes], &[]);
}

/// The eigenvalue of linear elements of unit length, for a wave that turns by `angle` in each.
fn of_wave(angle: f64) -> f64 {
    6.0 * (1.0 - angle.cos()) / (2.0 + angle.cos())
}

/// A bar whose last node is tied to its first. A complex tie shifts the phase.
fn a_ring_has_a_zero_and_pairs(comm: &Comm, device: &Device) -> Result<()> {
    const LAST: u64 = 24;
    fn check<S: Scalar>(map: &Map, device: &Device, phase: f64) -> Result<()> {
        let (mut ties, weight) =
            (AffineConstraintsBuilder::new(map), S::from_parts(phase.cos(), phase.sin()));
        ties.constrain(LAST, &[(0, weight)], S::one());
        let ties = ties.close(device)?;
        let condensed = |beside: f64, at_end: f64| -> Result<_> {
            let inner = tridiagonal([beside, 2.0 * at_end, beside]);
            let entry = |i: u64, j: u64| {
                S::from_real(if i == j && i.is_multiple_of(LAST) { at_end } else { inner(i, j) })
            };
            let a = matrix(map, device, entry)?;
            let condenser = Condenser::new(&ties, a.graph())?;
            let mut a = a.copy_onto(condenser.graph())?;
            condenser.condense(&mut a).map(|_| a)
        };
        let (k, m) = (condensed(-1.0, 1.0)?, condensed(1.0 / 6.0, 1.0 / 3.0)?);
        let found = lobpcg(&k, &m, Some(&ties), &Jacobi::new(&k)?, 3, Options::default())?;
        for ((value, x), turns) in found.values.iter().zip(&found.vectors).zip([0.0, -1.0, 1.0]) {
            let exact = of_wave((phase + TAU * turns) / LAST as f64);
            assert!((value - exact).abs() <= 1000.0 * S::EPSILON * exact, "{value}, not {exact}");
            let at = |node| {
                Vector::from_fn(map, device, |id| S::from_real(f64::from(id == node)))?.dot(x)
            };
            assert!((at(LAST)? - weight * at(0)?).modulus() < 10.0 * S::EPSILON);
        }
        Ok(())
    }
    let map = rows(comm, LAST + 1)?;
    check::<f32>(&map, device, 0.0)?;
    check::<f64>(&map, device, 0.0)?;
    check::<Complex<f64>>(&map, device, 2.0)
}

fn misuse_is_an_error(comm: &Comm, device: &Device) -> Result<()> {
    let map = rows(comm, 20)?;
    let [k, m, negative] = [[-1.0, 2.0, -1.0], [1.0 / 6.0, 2.0 / 3.0, 1.0 / 6.0], [0.0, -1.0, 0.0]]
        .map(|entries| matrix(&map, device, tridiagonal(entries)).unwrap());
    let factors = Factorization::new(&k)?;
    let solve =
        |m, count, limit| lobpcg(&k, m, None, &factors, count, to(1e-10).max_iterations(limit));
    expect_shared(comm, solve(&m, 21, 50), ErrorKind::InvalidInput, &["20 free unknowns"]);
    expect_shared(comm, solve(&negative, 1, 50), ErrorKind::Breakdown, &["mass matrix"]);
    expect_shared(comm, solve(&m, 1, 1), ErrorKind::NotConverged, &["more iterations"]);
    let mut ties = AffineConstraintsBuilder::new(&map);
    ties.constrain(19, &[(0, 1.0)], 0.0);
    let uncondensed = lobpcg(&k, &m, Some(&ties.close(device)?), &factors, 1, Options::default());
    expect_shared(comm, uncondensed, ErrorKind::InvalidInput, &["k is not condensed"]);
    assert_near(solve(&m, 1, 50)?.values[0], of_wave(PI / 21.0), 1e-12, "the eigenvalue");
    Ok(())
}

/// With no lateral contraction, a square's waves along x and y are those of a bar.
fn the_command_finds_a_free_bodys_modes(runner: Runner) {
    let scratch = Scratch::new();
    let (output, solid) =
        (scratch.path("modes.vtu"), "--problem elasticity --material 8,0 --density 2");
    let results = runner.json("modes", "box:quad:4", &format!("{solid} --count 8 -o {output}"));
    let found: Vec<_> = results["frequencies"].as_array().unwrap().iter().map(number).collect();
    let wave = (4.0 * 16.0 * of_wave(PI / 4.0)).sqrt() / TAU;
    assert!(found[..3] == [0.0; 3] && found[3] > 0.5, "{results}");
    assert_eq!(found.iter().filter(|&f| (f / wave - 1.0).abs() < 1e-10).count(), 2, "{results}");
    assert!(std::fs::read_to_string(output).unwrap().contains("mode_8"));
}
