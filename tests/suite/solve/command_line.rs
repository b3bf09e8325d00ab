//! Small files on which a plain residual test gives a wrong answer, or none.

use std::fs;

use crate::cli::{Runner, number};
use crate::fem::assert_near;
use crate::harness::{Suite, named};
use crate::io::Scratch;
use crate::io::output::array;

pub fn register(suite: &mut Suite) {
    Runner::register_each(
        suite,
        "solve::command_line",
        named![
            metal_hides_no_insulator,
            every_method_sees_past_a_penalty,
            a_slender_beam_is_solved_to_rounding,
            a_factorization_takes_over_from_a_failed_iteration,
            the_method_suits_the_preconditioner,
            the_output_has_the_same_bytes_everywhere,
        ],
        &[],
    );
    suite.tests("solve::command_line", named![messages_name_the_flags]);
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
        check_solution(runner, "penalty.mtx", &options, &[1.0, 0.75, 0.5, 0.25, 0.0]);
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

fn the_method_suits_the_preconditioner(runner: Runner) {
    for choice in ["jacobi", "block-jacobi", "amg"]
        .into_iter()
        .chain(cfg!(feature = "hypre").then_some("hypre"))
    {
        let options = format!("--preconditioner {choice}");
        check_solution(runner, "negative_laplacian.mtx", &options, &[-1.0, -1.0]);
    }
    let options = "--preconditioner amg --problem elasticity --fix xmin --body-force 0,0,-1";
    let results = runner.json("solve", "box:hex:6", options);
    assert!(number(&results["iterations"]) <= 20.0, "{results}");
}

fn messages_name_the_flags() {
    let (runner, negative) =
        (Runner { ranks: None, device: "host" }, case("negative_laplacian.mtx"));
    for (input, options, cure) in [
        (&*negative, "--method cg", "--method minres"),
        (&*negative, "--method cg --preconditioner none", "--method minres"),
        ("box:tri:8", "--max-iterations 2", "--max-iterations"),
        ("box:tri:8", "--tolerance 1e-20", "--tolerance"),
    ] {
        let outcome = runner.run("solve", input, options);
        assert!(!outcome.stderr.contains("::"), "{}", outcome.stderr);
        outcome.expect_failure(&[cure]);
    }
}

fn check_solution(runner: Runner, matrix: &str, options: &str, expected: &[f64]) {
    let scratch = Scratch::new();
    let output = scratch.path("x.mtx");
    runner.json("solve", &case(matrix), &format!("{options} -o {output}"));
    let text = fs::read_to_string(output).unwrap();
    let found: Vec<f64> = text.lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{options}: {found:?}");
}

fn the_output_has_the_same_bytes_everywhere(runner: Runner) {
    let scratch = Scratch::new();
    let output_of = |runner: Runner, name: &str, more: &str| {
        let path = scratch.path(name);
        let options = format!(
            "--problem elasticity --order 2 --material 210e3,0.3 --fix xmin \
             --traction xmax=0.1,0.7,-0.3 -o {path} {more}"
        );
        runner.run("solve", "box:tet:2", &options).expect_success();
        fs::read(path).unwrap()
    };
    let alone = output_of(Runner { ranks: None, device: "host" }, "alone.vtu", "--threads 1");
    assert!(output_of(runner, "u.vtu", "") == alone, "the files differ");
}
