//! Small meshes and options that invite a wrong answer.

use std::fs;

use serde_json::Value;

use super::assert_near;
use crate::cli::{Runner, number};
use crate::harness::{Suite, named};
use crate::io::{Scratch, array};

const ALONE: Runner = Runner { ranks: None, device: "host" };

pub fn register(suite: &mut Suite) {
    if cfg!(feature = "cli") {
        Runner::register_each(
            suite,
            "fem::cli",
            named![each_layer_keeps_its_own_stress, ties_give_the_values_of_a_whole_mesh],
            &[],
        );
        suite.tests(
            "fem::cli",
            named![
                what_cannot_be_meant_is_refused,
                an_open_seam_is_a_crack,
                a_condition_on_one_periodic_side_needs_an_option,
                what_is_left_out_is_noted,
                results_scale_to_the_ends_of_the_range,
            ],
        );
    }
}

fn case(name: &str) -> String {
    format!("tests/cases/{name}.msh")
}

const STRETCHED: &str = "--problem elasticity --plane-stress --material steel=200000,0 \
                         --fix-x left --fix-y bottom --fix-x right=0.001";

fn each_layer_keeps_its_own_stress(runner: Runner) {
    let scratch = Scratch::new();
    let options = format!("{STRETCHED} --material soft=1000,0 -o {}", scratch.path("u.vtu"));
    let results = runner.json("solve", &case("layers"), &options);
    assert_near(number(&results["von_mises_max"]), 200.0, 1e-8, "the largest stress");

    let text = fs::read_to_string(scratch.path("u.vtu")).unwrap();
    let file = roxmltree::Document::parse(&text).unwrap();
    let [points, displacements] = ["Points", "displacement"].map(|n| array::<[f64; 3]>(&file, n));
    let (stress, von_mises) =
        (array::<[f64; 6]>(&file, "stress"), array::<f64>(&file, "von_mises"));
    assert_eq!(points.len(), 12, "each of four nodes at an interface has two points");
    let cells = array::<[i32; 4]>(&file, "connectivity");
    for (cell, group) in cells.into_iter().zip(array::<u32>(&file, "group")) {
        let expected = if group == 2 { 200.0 } else { 1.0 };
        for point in cell.map(|point| point as usize) {
            assert_near(stress[point][0], expected, 1e-8, "the stress");
            assert_near(von_mises[point], expected, 1e-6, "the von Mises stress");
            assert_near(displacements[point][0], 0.001 * points[point][0], 1e-12, "the shift");
        }
    }
}

fn what_cannot_be_meant_is_refused() {
    let elastic = |options: &str| format!("--problem elasticity {options}");
    let mistakes: [(&str, &str, &str, &[&str]); 10] = [
        ("assemble", &case("tangled"), "--form mass", &["and element 2,", "same side"]),
        ("solve", &case("folded_corner"), &elastic("--fix hyp"), &["element 1,", "folded"]),
        ("solve", &case("unmerged"), "", &["seam at [0.5, 0.0, 0.0]", "--seams open"]),
        ("solve", &case("hanging"), "--fix left --flux right=1", &["seam at [1.0, ", "--seams"]),
        (
            "solve",
            &case("hinge"),
            &elastic("--fix wall"),
            &["singular", "hinge at [1.0, 1.0, 0.0]"],
        ),
        ("solve", &case("layers"), STRETCHED, &["\"soft\"", "no material"]),
        ("solve", "box:hex:2", &elastic("--plane-stress --fix xmin"), &["--plane-stress is for"]),
        ("assemble", "box:line:2", "--form elasticity --plane-stress", &["--plane-stress is for"]),
        ("assemble", "box:line:20", "--coefficient 1e308", &["out of the range"]),
        ("assemble", "box:quad:1", "--coefficient 1e308", &["trace is out of the range"]),
    ];
    for (command, mesh, options, words) in mistakes {
        ALONE.run(command, mesh, options).expect_failure(words);
    }
}

fn an_open_seam_is_a_crack() {
    // Each half is held at both of its ends.
    let results = ALONE.json("solve", &case("unmerged"), "--seams open");
    assert_near(number(&results["solution_max"]), 0.5 * 0.5 / 8.0, 1e-10, "the maximum");
    assert!(has_note(&results, "seam at [0.5, 0.0, 0.0]"));
}

fn ties_give_the_values_of_a_whole_mesh(runner: Runner) {
    let cases = [
        ("ring", "--fix pin", 2.0, "tied 1 node(s) to their periodic"),
        ("unmerged", "--seams glue", 0.125, "glued 1 node(s)"),
        ("hanging", "--source 0 --fix left --flux right=1 --seams glue", 2.0, "glued 1 node(s)"),
    ];
    for (mesh, options, expected, note) in cases {
        let results = runner.json("solve", &case(mesh), options);
        assert_near(number(&results["solution_max"]), expected, 1e-9, mesh);
        assert!(has_note(&results, note), "{results}");
    }
}

fn a_condition_on_one_periodic_side_needs_an_option() {
    let ring = case("ring");
    for options in ["--fix a", "--fix b", "--fix pin --flux a=1", "--fix a --flux b=1"] {
        ALONE.run("solve", &ring, options).expect_failure(&["--periodic", "--no-periodic"]);
    }
    ALONE.run("solve", "box:line:2", "--periodic").expect_failure(&["$Periodic"]);
    // Options that ask for ties take the place of the default, which would cancel them.
    ALONE.run("solve", &ring, "--periodic").expect_failure(&["singular"]);
    ALONE.run("solve", "box:line:4", "--tie xmax=xmin").expect_failure(&["singular"]);
    let torn = "--fix xmin --fix xmax=1 --tie xmax=xmin";
    ALONE.run("solve", "box:line:4", torn).expect_failure(&["contradict"]);
    let pulled = "--problem elasticity --material 1,0 --seams glue --fix left --traction right=1,0";
    let cases = [
        (&*ring, "--fix b --periodic", 2.0),
        (&ring, "--fix a --no-periodic", 8.0),
        (&ring, "--fix pin --order 2", 2.0),
        (&ring, "", 2.0),
        (&ring, "--source 0 --fix a --fix b=3", 3.0),
        (&case("hanging"), pulled, 2.0),
        ("box:line:4", "--fix xmin --tie xmax=xmin", 0.125),
        (
            "box:quad:2",
            "--problem elasticity --tie xmin=ymin@90 --fix-x xmax=1 --fix-y ymax=1",
            2f64.sqrt(),
        ),
    ];
    for (mesh, options, expected) in cases {
        assert_near(
            number(&ALONE.json("solve", mesh, options)["solution_max"]),
            expected,
            1e-9,
            options,
        );
    }
}

fn has_note(results: &Value, words: &str) -> bool {
    results["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(words))
}

fn what_is_left_out_is_noted() {
    let (mesh, wire) = (case("mixed_dim"), "left out 2 element(s) of group \"wire\"");
    for (command, options) in [("solve", "--fix left"), ("assemble", ""), ("inspect", "")] {
        assert!(has_note(&ALONE.json(command, &mesh, options), wire), "{command}");
        assert!(ALONE.run(command, &mesh, options).expect_success().contains(wire), "{command}");
    }
    for (order, locks) in [(1, true), (2, false)] {
        let options = format!("--problem elasticity --material 1,0.49 --fix xmin --order {order}");
        assert_eq!(has_note(&ALONE.json("solve", "box:tri:2", &options), "lock"), locks);
    }
}

fn results_scale_to_the_ends_of_the_range() {
    let pulled = |force: f64| {
        let options = format!("--problem elasticity --fix xmin --traction xmax={force:e},0");
        let results = ALONE.json("solve", "box:quad:2", &options);
        ["solution_max", "von_mises_max"].map(|key| number(&results[key]) / force)
    };
    let expected = pulled(1.0);
    for force in [1e200, 1e-170] {
        (0..2).for_each(|k| assert_near(pulled(force)[k], expected[k], 1e-8, force));
    }
}
