//! Small files on which a plain residual test gives a wrong answer, or none.

use std::fs;

use serde_json::Value;

use crate::cli::{Runner, number};
use crate::fem::assert_near;
use crate::harness::{Suite, named};
use crate::io::Scratch;
use crate::io::output::array;

const ALONE: Runner = Runner { ranks: None, device: "host" };

pub fn register(suite: &mut Suite) {
    Runner::register_each(
        suite,
        "solve::command_line",
        named![
            metal_hides_no_insulator,
            every_method_sees_past_a_penalty,
            a_slender_beam_is_solved_to_rounding,
            a_factorization_takes_over_from_a_failed_iteration,
            a_large_mesh_gets_multigrid,
            many_right_hand_sides_share_a_factorization,
            the_method_suits_the_preconditioner,
            the_output_has_the_same_bytes_everywhere,
        ],
        &[],
    );
    suite.tests(
        "solve::command_line",
        named![
            messages_name_the_flags,
            the_defaults_solve_stokes_flow,
            the_defaults_solve_a_thin_cantilever
        ],
    );
}

fn case(name: &str) -> String {
    format!("tests/cases/{name}")
}

fn metal_hides_no_insulator(runner: Runner) {
    let scratch = Scratch::new();
    let output = scratch.path("u.vtu");
    let check = |mesh, options: &str, field, expected: &[(f64, f64)]| {
        runner.json("solve", &case(mesh), &format!("{options} -o {output}"));
        let text = fs::read_to_string(&output).unwrap();
        let document = roxmltree::Document::parse(&text).unwrap();
        let (points, values) =
            (array::<[f64; 3]>(&document, "Points"), array::<f64>(&document, field));
        for &(x, expected) in expected {
            let found = values[points.iter().position(|point| point[0] == x).unwrap()
                * values.len()
                / points.len()];
            assert!((found - expected).abs() < 1e-5, "{mesh} has {found} at {x}, not {expected}");
        }
    };
    let (heat, ramp) = (
        "--source 0 --coefficient metal=1e10",
        [(0.0, 0.0), (0.5, 0.5), (1.0, 1.0), (1.5, 1.0), (2.0, 1.0)],
    );
    check("two_materials.msh", &format!("{heat} --fix left --fix right=1"), "u", &ramp);
    let pulled = "--problem elasticity --material insulator=1,0 --material metal=1e10,0 --fix left --fix right=1,0";
    check("two_materials_2d.msh", pulled, "displacement", &ramp);
    check("floating_metal.msh", &format!("{heat} --fix left=1 --fix right"), "u", &[(20.0, 0.5)]);
}

fn every_method_sees_past_a_penalty(runner: Runner) {
    for method in ["cg", "minres", "gmres", "direct"] {
        let options = format!("--rhs {} --method {method}", case("penalty_b.mtx"));
        check_solution(runner, &case("penalty.mtx"), &options, &[1.0, 0.75, 0.5, 0.25, 0.0]);
    }
}

fn a_slender_beam_is_solved_to_rounding(runner: Runner) {
    let options = "--order 2 --problem elasticity --material 1,0 --fix wall --traction tip=0,1";
    // One pass of CG takes over 500 iterations here, and the limit is 100,000.
    for (method, most) in [("cg", 2500.0), ("direct", 10.0)] {
        let options = format!("{options} --method {method}");
        let results = runner.json("solve", &case("slender_beam.msh"), &options);
        assert_near(number(&results["solution_max"]), 1.063e8, 5e-4, "the deflection");
        assert!(number(&results["iterations"]) < most, "{results}");
    }
}

/// Restarted GMRES makes no progress on a cyclic shift that is longer than its basis.
fn a_factorization_takes_over_from_a_failed_iteration(runner: Runner) {
    let scratch = Scratch::new();
    let entries: String = (1..=9).map(|row| format!("{row} {} 2\n", row % 9 + 1)).collect();
    let header = "%%MatrixMarket matrix coordinate real general";
    let a = scratch.file("a.mtx", format!("{header}\n9 9 9\n{entries}"));
    let b = scratch.file("b.mtx", format!("{header}\n9 1 1\n1 1 6\n"));
    let options = format!("--rhs {b} --restart 3");
    let results = runner.json("solve", &a, &options);
    assert_eq!(results["method"], "direct");
    assert_near(number(&results["solution_max"]), 3.0, 1e-12, "the solution");
    runner.run("solve", &a, &format!("{options} --method gmres")).expect_failure(&["stalled"]);
}

/// The series for -Δu = 1 on the unit square gives 0.0736714 at the centre.
fn a_large_mesh_gets_multigrid(runner: Runner) {
    let results = runner.json("solve", "box:quad:180", "");
    assert!(
        results["preconditioner"] == "amg" && number(&results["iterations"]) < 20.0,
        "{results}"
    );
    assert_near(number(&results["solution_max"]), 0.0736714, 1e-4, "the centre's value");
    assert_eq!(runner.json("solve", "box:quad:18", "")["preconditioner"], "jacobi");
}

fn many_right_hand_sides_share_a_factorization(runner: Runner) {
    let (scratch, header) = (Scratch::new(), "%%MatrixMarket matrix array real general");
    let b = scratch.file("b.mtx", format!("{header}\n2 3\n-3\n0\n0\n0\n0\n3\n"));
    let (a, options) = (case("negative_laplacian.mtx"), format!("--rhs {b}"));
    for (more, method) in [("", "direct"), ("--preconditioner jacobi", "minres")] {
        let results = check_solution(
            runner,
            &a,
            &format!("{options} {more}"),
            &[2.0, 1.0, 0.0, 0.0, -1.0, -2.0],
        );
        assert!(results["method"] == method && results["right_hand_sides"] == 3, "{results}");
    }
    // Only the first column is in the range of this matrix.
    let singular = scratch.file("a.mtx", format!("{header}\n2 2\n1\n-1\n-1\n1\n"));
    let b = scratch.file("b.mtx", format!("{header}\n2 2\n1\n-1\n1\n0\n"));
    runner.run("solve", &singular, &format!("--rhs {b}")).expect_failure(&["column 2 of --rhs"]);
}

/// A staggered grid of 507 unknowns, which is open at two sides. The divergence has the opposite
/// sign of the gradient's transpose, so the matrix is not symmetric.
fn the_defaults_solve_stokes_flow() {
    const SIDE: usize = 13;
    const CELLS: usize = SIDE * SIDE;
    let mut entries = Vec::new();
    for (axis, cell) in (0..2).flat_map(|axis| (0..CELLS).map(move |cell| (axis, cell))) {
        let (velocity, pressure) = (axis * CELLS + cell, 2 * CELLS + cell);
        entries.extend([
            (velocity, velocity, 4.0),
            (velocity, pressure, -0.01),
            (pressure, velocity, 0.01),
        ]);
        for (along, step) in
            [1, SIDE].into_iter().enumerate().filter(|(_, step)| cell / step % SIDE + 1 < SIDE)
        {
            entries.extend([(velocity, velocity + step, -1.0), (velocity + step, velocity, -1.0)]);
            if along == axis {
                entries.extend([
                    (velocity, pressure + step, 0.01),
                    (pressure + step, velocity, -0.01),
                ]);
            }
        }
    }
    let (rows, scratch) = (3 * CELLS, Scratch::new());
    let (exact, mut b) = (Vec::from_iter((0..rows).map(|k| (k as f64).sin())), vec![0.0; rows]);
    entries.iter().for_each(|&(row, column, value)| b[row] += value * exact[column]);
    let lines =
        entries.iter().map(|(row, column, value)| format!("{} {} {value}\n", row + 1, column + 1));
    let header =
        format!("%%MatrixMarket matrix coordinate real general\n{rows} {rows} {}\n", entries.len());
    let a = scratch.file("a.mtx", header + &lines.collect::<String>());
    let lines: String = b.iter().map(|value| format!("{value}\n")).collect();
    let b = scratch
        .file("b.mtx", format!("%%MatrixMarket matrix array real general\n{rows} 1\n{lines}"));
    let (results, found) = solution(ALONE, &a, &format!("--rhs {b}"));
    assert!(
        found.len() == rows && found.iter().zip(exact).all(|(x, y)| (x - y).abs() < 1e-6),
        "{results}"
    );
}

/// 1 by 0.05 by 0.003 in ten cells, against beam theory's deflection of F L³ / (3 E I).
fn the_defaults_solve_a_thin_cantilever() {
    let corners = [[0.0, 0.0], [0.05, 0.0], [0.05, 0.003], [0.0, 0.003]];
    let node = |k: usize| {
        format!("{} {} {} {}\n", k + 1, (k / 4) as f64 / 10.0, corners[k % 4][0], corners[k % 4][1])
    };
    let tags =
        |first: usize, count| (first..first + count).map(|k| format!(" {k}")).collect::<String>();
    let cell = |k: usize| format!("{} 5 2 3 3{}\n", k + 3, tags(4 * k + 1, 8));
    let (nodes, cells): (String, String) =
        ((0..44).map(node).collect(), (0..10).map(cell).collect());
    let ends = format!("1 3 2 1 1{}\n2 3 2 2 2{}\n", tags(1, 4), tags(41, 4));
    let text = format!(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n44\n{nodes}$EndNodes\n\
         $Elements\n12\n{ends}{cells}$EndElements\n"
    );
    let (scratch, options) = (
        Scratch::new(),
        "--problem elasticity --order 2 --material 210e9,0 --fix 1 --traction 2=0,0,1000",
    );
    let results = ALONE.json("solve", &scratch.file("thin.msh", text), options);
    let theory = 4.0 * 1000.0 / (210e9 * 0.003f64.powi(2));
    assert_near(number(&results["solution_max"]) / theory, 1.0, 5e-3, "the deflection");
}

fn the_method_suits_the_preconditioner(runner: Runner) {
    for choice in ["jacobi", "block-jacobi", "amg"]
        .into_iter()
        .chain(cfg!(feature = "hypre").then_some("hypre"))
    {
        let options = format!("--preconditioner {choice}");
        check_solution(runner, &case("negative_laplacian.mtx"), &options, &[-1.0, -1.0]);
    }
    let options = "--preconditioner amg --problem elasticity --fix xmin --body-force 0,0,-1";
    let results = runner.json("solve", "box:hex:6", options);
    assert!(number(&results["iterations"]) <= 20.0, "{results}");
}

fn messages_name_the_flags() {
    let negative = case("negative_laplacian.mtx");
    for (input, options, cure) in [
        (&*negative, "--method cg", "--method minres"),
        (&*negative, "--method cg --preconditioner none", "--method minres"),
        ("box:tri:8", "--max-iterations 2", "--max-iterations"),
        ("box:tri:8", "--tolerance 1e-20", "--tolerance"),
    ] {
        let outcome = ALONE.run("solve", input, options);
        assert!(!outcome.stderr.contains("::"), "{}", outcome.stderr);
        outcome.expect_failure(&[cure]);
    }
}

fn check_solution(runner: Runner, matrix: &str, options: &str, expected: &[f64]) -> Value {
    let (results, found) = solution(runner, matrix, options);
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{options}: {found:?}");
    results
}

/// The results of `solve`, and the values in its output.
fn solution(runner: Runner, matrix: &str, options: &str) -> (Value, Vec<f64>) {
    let scratch = Scratch::new();
    let output = scratch.path("x.mtx");
    let results = runner.json("solve", matrix, &format!("{options} -o {output}"));
    let text = fs::read_to_string(output).unwrap();
    (results, text.lines().filter_map(|line| line.parse().ok()).collect())
}

fn the_output_has_the_same_bytes_everywhere(runner: Runner) {
    let scratch = Scratch::new();
    let output_of = |runner: Runner, name: &str, more: &str| {
        let path = scratch.path(name);
        let options = format!(
            "--problem elasticity --order 2 --material 210e3,0.3 --fix xmin \
             --traction xmax=0.1,0.7,-0.3 --pressure ymax=0.7 --body-force 0,0.1,-0.3 \
             -o {path} {more}"
        );
        runner.run("solve", "box:tet:2", &options).expect_success();
        fs::read(path).unwrap()
    };
    let alone = output_of(ALONE, "alone.vtu", "--threads 1");
    assert!(output_of(runner, "u.vtu", "") == alone, "the files differ");
}
