//! The command line, run as a user runs it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::fem::assert_near;
use crate::harness::{Need, Outcome, RANK_COUNTS, Suite, launch, named, program};
use crate::io::Scratch;

const BRACKET: &str = include_str!("../../examples/meshes/bracket.msh");

/// How the program is started: under `mpirun` or not, and on which device.
#[derive(Clone, Copy)]
pub struct Runner {
    pub ranks: Option<usize>,
    pub device: &'static str,
}

type Test = fn(Runner);

const ALONE: Runner = Runner { ranks: None, device: "host" };

impl Runner {
    /// Adds a test for each way to run the program.
    pub fn register_each(
        suite: &mut Suite,
        group: &str,
        tests: &[(&'static str, Test)],
        needs: &[Need],
    ) {
        let ways: [(_, _, _, &[Need]); 4] = [
            ("host", None, "host", &[]),
            ("mpirun_3::host", Some(3), "host", &[Need::Mpi]),
            ("cuda", None, "cuda", &[Need::Gpu]),
            ("mpirun_2::cuda", Some(2), "cuda", &[Need::Mpi, Need::Gpu]),
        ];
        for (&(name, test), (way, ranks, device, more)) in
            tests.iter().flat_map(|test| ways.map(|way| (test, way)))
        {
            suite.test(&format!("{group}::{name}::{way}"), &[needs, more].concat(), move || {
                test(Self { ranks, device })
            });
        }
    }

    /// Runs a command on a file, with options that are split at spaces.
    pub fn run(self, command: &str, file: &str, options: &str) -> Outcome {
        let arguments =
            [command, file, "--device", self.device].into_iter().chain(options.split_whitespace());
        launch(self.ranks, &program("sparsemble"), &arguments.collect::<Vec<_>>())
    }

    pub fn json(self, command: &str, file: &str, options: &str) -> Value {
        let output = self.run(command, file, &format!("{options} --json")).expect_success();
        let results: Value = serde_json::from_str(&output)
            .unwrap_or_else(|_| panic!("not one JSON object: {output}"));
        assert_eq!(
            (&results["ranks"], &results["device"]),
            (&json!(self.ranks.unwrap_or(1)), &json!(self.device))
        );
        results
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn register(suite: &mut Suite) {
    if !cfg!(feature = "cli") {
        return;
    }
    let everywhere = named![
        boxes_give_their_known_values,
        the_bracket_bends_under_its_load,
        each_matrix_gets_a_method_that_suits_it,
        a_mistake_gets_one_message,
        hypre_needs_few_iterations_or_says_how_to_get_it,
    ];
    Runner::register_each(suite, "cli", everywhere, &[]);
    suite.tests(
        "cli",
        named![
            options_that_do_not_apply_are_refused,
            a_failed_write_leaves_the_old_file,
            names_stay_text,
            only_the_default_tolerance_gives_way_to_rounding,
            the_summary_names_device_threads_and_times,
        ],
    );
    let on = |device| RANK_COUNTS.map(|ranks| Runner { ranks: Some(ranks), device });
    suite.test("cli::same_bytes::threads", &[], || writes_the_same_bytes(&[ALONE]));
    suite.test("cli::same_bytes::ranks", &[Need::Mpi], move || writes_the_same_bytes(&on("host")));
    suite.test("cli::same_bytes::cuda", &[Need::Gpu], || {
        writes_the_same_bytes(&[Runner { device: "cuda", ..ALONE }])
    });
    suite.test("cli::cuda_without_a_gpu_says_so", &[Need::NoGpu], || {
        Runner { device: "cuda", ..ALONE }
            .run("solve", "box:tri:2", "")
            .expect_failure(&["no CUDA GPU"]);
    });
    suite.test("cli::mpirun_without_mpi_says_so", &[Need::MpirunOnly], || {
        Runner { ranks: Some(2), ..ALONE }
            .run("solve", "box:tri:2", "")
            .expect_failure(&["--features mpi"]);
    });
}

fn boxes_give_their_known_values(runner: Runner) {
    // Each of 4³ cubes adds 8 h / 3 to the trace, and each node has up to 27 neighbours.
    let laplace = runner.json("assemble", "box:hex:4", "");
    assert_eq!([&laplace["cells"], &laplace["rows"], &laplace["entries"]], [64, 125, 13 * 13 * 13]);
    assert_near(number(&laplace["trace"]), 128.0 / 3.0, 1e-14, "the trace");
    assert!(number(&laplace["setup_ms"]) > 0.0 && number(&laplace["assemble_ms"]) > 0.0);
    let mass = runner.json("assemble", "box:tet:2", "--form mass --order 2 --coefficient 7");
    assert_near(number(&mass["sum"]), 7.0, 1e-14, "the mass");

    // From the Fourier series of the torsion problem on a square.
    let square = runner.json("solve", "box:quad:16", "--order 2");
    assert_near(number(&square["solution_max"]), 0.073_671_353_28, 1e-5, "the maximum");
    assert!(number(&square["residual"]) <= 1e-10);
    let heated = runner.json(
        "solve",
        "box:wedge:3",
        "--fix xmin=-1 --flux xmax=6 --source 0 --coefficient 2",
    );
    assert_near(number(&heated["solution_max"]), 2.0, 1e-8, "the far end");
    let rollers = "--problem elasticity --material 100,0.25 --fix-x xmin --fix-y ymin";
    let squeezed =
        runner.json("solve", "box:tri:3", &format!("{rollers} --plane-stress --pressure xmax=4"));
    assert_near(number(&squeezed["solution_max"]), 0.04f64.hypot(0.01), 1e-8, "the corner");
    assert_near(number(&squeezed["von_mises_max"]), 4.0, 1e-7, "the stress");
}

fn the_bracket_bends_under_its_load(runner: Runner) {
    let scratch = Scratch::new();
    let (mesh, output) = (scratch.file("bracket.msh", BRACKET), scratch.path("u.vtu"));
    let options = format!(
        "--problem elasticity --material 210e3,0.3 --fix bolts --traction bore=1,0,0 -o {output}"
    );
    // The reference is scikit-fem 12.0.2 with a direct solver, on the same mesh.
    assert_near(
        number(&runner.json("solve", &mesh, &options)["solution_max"]),
        0.05919160618654691,
        1e-7,
        "the deflection",
    );
    let vtu = fs::read_to_string(output).unwrap();
    assert!(
        ["displacement", "stress", "von_mises"]
            .iter()
            .all(|name| vtu.contains(&format!("Name=\"{name}\"")))
    );
}

fn each_matrix_gets_a_method_that_suits_it(runner: Runner) {
    // In each system the solution is 1, 2, 3.
    let systems = [
        ("real symmetric", "1 1 4\n2 1 1\n2 2 4\n3 3 2", "real", "6\n9\n6", "cg"),
        ("real symmetric", "1 1 1\n2 1 5\n2 2 1\n3 3 2", "real", "11\n7\n6", "minres"),
        ("real symmetric", "2 1 1\n3 1 1\n3 2 1\n3 3 0", "real", "5\n4\n3", "minres"),
        ("real general", "1 2 1\n2 3 2\n3 1 3\n3 3 1", "real", "2\n6\n6", "gmres"),
        (
            "complex hermitian",
            "1 1 4 0\n2 1 0 1\n2 2 4 0\n3 3 2 0",
            "complex",
            "4 -2\n8 1\n6 0",
            "cg",
        ),
    ];
    let scratch = Scratch::new();
    for (format, entries, field, rhs, method) in systems {
        let a = scratch.file(
            "a.mtx",
            format!("%%MatrixMarket matrix coordinate {format}\n3 3 4\n{entries}\n"),
        );
        let b = scratch
            .file("b.mtx", format!("%%MatrixMarket matrix array {field} general\n3 1\n{rhs}\n"));
        let results = runner.json("solve", &a, &format!("--rhs {b} -o {}", scratch.path("x.mtx")));
        assert_eq!(results["method"], method, "{entries}");
        let x = fs::read_to_string(scratch.path("x.mtx")).unwrap();
        let x: Vec<f64> = x
            .lines()
            .skip(2)
            .map(|line| line.split(' ').next().unwrap().parse().unwrap())
            .collect();
        (0..3).for_each(|row| assert_near(x[row], row as f64 + 1.0, 1e-9, entries));
    }
}

fn a_mistake_gets_one_message(runner: Runner) {
    let scratch = Scratch::new();
    let cut = scratch.file("cut.msh", &BRACKET[..5000]);
    let singular = scratch.file(
        "singular.mtx",
        "%%MatrixMarket matrix coordinate real general\n9000000000 9000000000 1\n1 1 1",
    );
    let mistakes = [
        (&*cut, "", "cut.msh, line"),
        (&*singular, "", "singular: row 2 is all zero"),
        ("box:quad:2", "--fix left", r#"no group "left": the mesh has "xmin" (curve:1), "xmax""#),
        ("box:hex:2", "--problem elasticity", "singular: nothing is fixed"),
        ("box:tri:20", "--max-iterations 2", "2 iterations"),
        ("box:tri:2", "--order 3", "invalid value '3'"),
    ];
    for (file, options, cause) in mistakes {
        let outcome = runner.run("solve", file, options);
        assert!(
            outcome.stdout.is_empty() && outcome.stderr.matches(cause).count() == 1,
            "{cause}: {outcome:#?}"
        );
        outcome.expect_failure(&["error: "]);
    }
}

fn options_that_do_not_apply_are_refused() {
    let scratch = Scratch::new();
    let matrix = scratch.file("matrix", "%%MatrixMarket matrix array real general\n1 2\n1\n2\n");
    let mistakes = [
        ("box:cube:2", "", "not box:CELL:N"),
        ("box:tri:0", "", "N at least 1"),
        ("box:tri:2", "--pressure xmin=1", "--pressure is for --problem elasticity"),
        ("box:tri:2", "--flux xmin=1", "singular"),
        ("box:tri:2", "--fix xmin=1,2", "--fix takes 1 number(s)"),
        ("box:tri:2", "--fix xmin --flux domain=1", "--flux is for sides of cells"),
        ("box:tri:2", "--coefficient xmin=2", "the cells have dimension 2"),
        ("box:tri:2", "--coefficient -2", "must be positive"),
        ("box:tri:2", "--source nan", "not a finite number"),
        ("box:tri:2", "--problem elasticity --material 1,0.5", "Poisson's ratio"),
        (
            "box:tri:2",
            "--problem elasticity --fix xmin --fix-z xmax",
            "--fix-z is for meshes that have that axis",
        ),
        ("box:tri:2", "--problem elasticity --fix xmin --traction xmax=0,0,1", "takes 2 number(s)"),
        ("box:tri:2", &format!("--rhs {matrix}"), "--rhs is for a Matrix Market system"),
        ("box:tri:2", &format!("-o {}", scratch.path("absent/u.vtu")), "cannot write"),
        (&matrix, "--fix xmin", "options are for meshes"),
        (&matrix, "", "only square systems"),
        (&matrix, &format!("-o {matrix}"), "is an input"),
    ];
    for (file, options, cause) in mistakes {
        ALONE.run("solve", file, options).expect_failure(&[cause]);
    }
}

fn a_failed_write_leaves_the_old_file() {
    let scratch = Scratch::new();
    let output = scratch.file("old.mtx", "the old contents");
    // A limit on the size of files stands for a full disk. It leaves room for MPI's own files.
    let script =
        "trap '' XFSZ; ulimit -f 16384; exec \"$0\" assemble box:hex:30 --device host -o \"$1\"";
    let program = program("sparsemble");
    let arguments = ["-c", script, program.to_str().unwrap(), &output];
    launch(None, Path::new("sh"), &arguments).expect_failure(&["cannot write", "old.mtx"]);
    assert_eq!(fs::read_to_string(&output).unwrap(), "the old contents");
    assert_eq!(scratch.listing().len(), 1, "the draft was left behind");
}

fn hypre_needs_few_iterations_or_says_how_to_get_it(runner: Runner) {
    let options = "--preconditioner hypre";
    if cfg!(feature = "hypre") {
        assert!(number(&runner.json("solve", "box:tet:16", options)["iterations"]) < 30.0);
    } else {
        runner.run("solve", "box:tet:2", options).expect_failure(&["--features hypre"]);
    }
}

fn only_the_default_tolerance_gives_way_to_rounding() {
    // The condition number is about 1e6, and second-order elements are exact at the nodes.
    let results = ALONE.json("solve", "box:line:1000", "--threads 1 --order 2");
    assert!((1e-10..1e-6).contains(&number(&results["residual"])), "{results}");
    assert_near(number(&results["solution_max"]), 0.125, 1e-7, "the maximum");
    ALONE
        .run("solve", "box:line:1000", "--threads 1 --order 2 --tolerance 1e-10")
        .expect_failure(&["stalled"]);
}

fn names_stay_text() {
    let (name, scratch) = ("a=\\\"<b>\", \u{1b}[2J", Scratch::new());
    let mesh = scratch.file("named.msh", BRACKET.replace("bolts", name));
    assert_eq!(
        ALONE.json("inspect", &mesh, "")["groups"][0],
        json!({ "name": name, "dimension": 2, "number": 2 })
    );
    assert!(!ALONE.run("inspect", &mesh, "").expect_success().contains('\u{1b}'));
}

fn the_summary_names_device_threads_and_times() {
    let outcome = ALONE.run("solve", "box:tri:4", "--threads 2");
    assert_eq!(outcome.stderr, "", "progress is for terminals only");
    let summary = outcome.expect_success();
    for words in ["solution max", "host, 1 rank of 2 threads", "assemble ", "solve "] {
        assert!(summary.contains(words), "no `{words}` in:\n{summary}");
    }
}

fn writes_the_same_bytes(runners: &[Runner]) {
    let scratch = Scratch::new();
    let (bracket, output) = (scratch.file("bracket.msh", BRACKET), scratch.path("a.mtx"));
    for (mesh, options) in [
        (&*bracket, ""),
        (&*bracket, "--form mass --order 2"),
        ("box:wedge:3", "--form elasticity"),
    ] {
        let bytes = |runner: Runner, threads: usize| {
            runner
                .run("assemble", mesh, &format!("{options} --threads {threads} -o {output}"))
                .expect_success();
            fs::read(&output).unwrap()
        };
        let expected = bytes(ALONE, 1);
        for (&runner, threads) in runners.iter().flat_map(|runner| [(runner, 1), (runner, 2)]) {
            assert!(
                bytes(runner, threads) == expected,
                "{mesh} {options}: {:?} ranks, {threads} threads",
                runner.ranks
            );
        }
    }
}
