//! Other people's files, against the values that SciPy, meshio and scikit-fem give for them.
//!
//! The folder `SPARSEMBLE_CORPUS` holds `meshes/`, `matrices/` and `expected.json`.

use serde_json::Value;
use sparsemble::io::MatrixMarket;
use sparsemble::{Comm, Complex, Device, Vector};

use crate::cli::{Runner, number};
use crate::fem::assert_near;
use crate::harness::{Need, Suite, named};

pub fn register(suite: &mut Suite) {
    if cfg!(feature = "cli") {
        let tests = named![
            meshes_give_their_reference_values,
            matrices_give_their_reference_values,
            regular_matrices_are_solved_by_default
        ];
        Runner::register_each(suite, "corpus", tests, &[Need::Corpus]);
    }
    for (name, needs, open) in [
        ("host", &[Need::Corpus][..], Device::host as fn(&Comm) -> _),
        ("cuda", &[Need::Corpus, Need::Gpu], Device::cuda),
    ] {
        suite.test(
            &format!("corpus::matrices_give_their_reference_products::{name}"),
            needs,
            move || {
                for ranks in [1, 3] {
                    sparsemble::run_in_process(ranks, |comm| {
                        matrices_give_their_reference_products(comm, &open(comm)?)
                    })
                    .unwrap();
                }
            },
        );
    }
}

/// The path and the reference values of each file in a folder.
fn files(folder: &str) -> Vec<(String, Value)> {
    let corpus = std::env::var("SPARSEMBLE_CORPUS").expect("the test needs the corpus");
    let expected: Value =
        serde_json::from_slice(&std::fs::read(format!("{corpus}/expected.json")).unwrap()).unwrap();
    let files = expected[folder]
        .as_object()
        .filter(|files| !files.is_empty())
        .expect("the folder has files");
    files
        .iter()
        .map(|(name, values)| (format!("{corpus}/{folder}/{name}"), values.clone()))
        .collect()
}

fn meshes_give_their_reference_values(runner: Runner) {
    for (path, expected) in files("meshes") {
        let (mesh, first_order) = (runner.json("inspect", &path, ""), &expected["p1"]);
        let listed = expected["top_cell_types"]
            .as_array()
            .unwrap()
            .iter()
            .map(|kind| &expected["cells"][kind.as_str().unwrap()]);
        let cells = first_order["cells"].as_f64().unwrap_or(listed.map(number).sum());
        assert_eq!(number(&mesh["cells"]), cells, "{path}");
        assert_eq!(
            (&mesh["dimension"], &mesh["nodes"]),
            (&expected["dimension"], &expected["nodes_used"]),
            "{path}"
        );
        let groups = |list: &Value, key: &str| {
            let describe =
                |group: &Value| format!("{} {} {}", group["name"], group["dimension"], group[key]);
            list.as_array().unwrap().iter().map(describe).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(
            groups(&mesh["groups"], "number"),
            groups(&expected["physical_names"], "tag"),
            "{path}"
        );

        let laplace = runner.json("assemble", &path, "");
        assert_near(number(&laplace["sum"]) / number(&laplace["trace"]), 0.0, 1e-13, &path);
        if first_order.is_null() {
            assert!(number(&runner.json("solve", &path, "")["residual"]) <= 1e-10, "{path}");
            continue;
        }
        assert_eq!(laplace["entries"], first_order["pattern_entries"], "{path}");
        assert_near(
            number(&laplace["trace"]),
            number(&first_order["stiffness_trace"]),
            1e-12,
            &path,
        );
        assert_near(
            number(&laplace["frobenius"]),
            number(&first_order["stiffness_frobenius"]),
            1e-12,
            &path,
        );
        let mass = runner.json("assemble", &path, "--form mass");
        assert_near(number(&mass["sum"]), number(&first_order["mass_sum"]), 1e-12, &path);
        match first_order["poisson_max"].as_f64() {
            Some(maximum) => assert_near(
                number(&runner.json("solve", &path, "")["solution_max"]),
                maximum,
                1e-8,
                &path,
            ),
            None => runner.run("solve", &path, "").expect_failure(&["singular"]),
        }
    }
}

fn matrices_give_their_reference_values(runner: Runner) {
    for (path, expected) in files("matrices") {
        if expected["shape"].is_null() {
            runner.run("inspect", &path, "").expect_failure(&[&path, "line"]);
            continue;
        }
        let matrix = runner.json("inspect", &path, "");
        let counts = [&expected["shape"][0], &expected["shape"][1], &expected["stored_entries"]];
        assert_eq!([&matrix["rows"], &matrix["columns"], &matrix["entries"]], counts, "{path}");
        assert_near(number(&matrix["frobenius"]), number(&expected["frobenius"]), 1e-12, &path);
        let parts = |sum: &Value| {
            sum.as_array()
                .map_or_else(|| vec![number(sum)], |parts| parts.iter().map(number).collect())
        };
        let (found, wanted) = (parts(&matrix["sum"]), parts(&expected["sum"]));
        let allowed = 1e-13 * number(&expected["sum_abs"]);
        assert!(
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= allowed),
            "{path}"
        );
    }
}

/// Their least singular values are below 1e-16 of their largest, by NumPy.
const SINGULAR: [&str; 3] = ["fidapm05.mtx", "fmm_array_skew.mtx", "fmm_duplicates.mtx"];

fn regular_matrices_are_solved_by_default(runner: Runner) {
    let is_square = |shape: &Value| !shape.is_null() && shape[0] == shape[1];
    for (path, _) in files("matrices").into_iter().filter(|file| is_square(&file.1["shape"])) {
        if SINGULAR.iter().any(|name| path.ends_with(name)) {
            runner
                .run("solve", &path, "--method direct")
                .expect_failure(&["cannot factor", "singular"]);
        } else {
            let solved = runner.json("solve", &path, "");
            assert!(number(&solved["residual"]) <= 1e-8, "{path}: {solved}");
        }
    }
}

fn matrices_give_their_reference_products(comm: &Comm, device: &Device) -> sparsemble::Result<()> {
    for (path, expected) in
        files("matrices").into_iter().filter(|(_, expected)| !expected["shape"].is_null())
    {
        let a = MatrixMarket::read(comm, &path)?.to_matrix::<Complex<f64>>(device)?;
        let x = Vector::from_fn(a.graph().domain_map(), device, |id| {
            Complex::from(1.0 + (id % 7) as f64)
        })?;
        let mut y = Vector::zeros(a.graph().range_map(), device)?;
        a.apply(&x, &mut y)?;
        assert_near(y.norm_2()?, number(&expected["ax_norm2"]), 1e-12, &path);
    }
    Ok(())
}
