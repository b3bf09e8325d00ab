//! Hybrid, partitioned and periodic meshes, as Gmsh itself makes them.

use std::collections::BTreeMap;
use std::path::Path;

use sparsemble::fem::{Constraints, Mesh, Order, Point, Space};
use sparsemble::io::read_gmsh;
use sparsemble::{Comm, Device};

use super::Scratch;
use crate::cli::{Runner, number};
use crate::fem::assert_near;
use crate::harness::{Need, Suite, launch, named};

pub fn register(suite: &mut Suite) {
    let gmsh = &[Need::Tool("gmsh")];
    suite.test("io::made_by_gmsh::ghost_cells_are_left_out", gmsh, ghost_cells_are_left_out);
    suite.test("io::made_by_gmsh::periodic_nodes_stay_paired", gmsh, periodic_nodes_stay_paired);
    suite.test("io::made_by_gmsh::periodic_corners_are_tied", gmsh, periodic_corners_are_tied);
    if cfg!(feature = "cli") {
        Runner::register_each(suite, "io::made_by_gmsh", named![hybrid_meshes_solve], gmsh);
    }
}

/// Meshes a geometry into `mesh.msh`, with options that are split at spaces.
fn gmsh(scratch: &Scratch, geometry: &str, options: &str) -> String {
    let (script, mesh) = (scratch.file("mesh.geo", geometry), scratch.path("mesh.msh"));
    let arguments = ["-3", &script, "-o", &mesh].into_iter().chain(options.split_whitespace());
    launch(None, Path::new("gmsh"), &arguments.collect::<Vec<_>>()).expect_success();
    mesh
}

fn read(path: &str, order: Option<Order>) -> (Mesh, Device) {
    let comm = Comm::serial();
    let device = Device::host(&comm).unwrap();
    (read_gmsh(&comm, path, order, &device).unwrap(), device)
}

/// A unit cube of hexahedra under one of tetrahedra. Gmsh joins them with pyramids.
const HYBRID: &str = r#"
Point(1) = {0, 0, 0};
edge[] = Extrude {1, 0, 0} { Point{1}; Layers{2}; };
base[] = Extrude {0, 1, 0} { Curve{edge[1]}; Layers{2}; Recombine; };
lower[] = Extrude {0, 0, 1} { Surface{base[1]}; Layers{2}; Recombine; };
upper[] = Extrude {0, 0, 1} { Surface{lower[0]}; };
Physical Volume("all") = {lower[1], upper[1]};
Physical Surface("bottom") = {base[1]}; Physical Surface("top") = {upper[0]};
Mesh.MeshSizeMin = 0.6;
"#;

fn hybrid_meshes_solve(runner: Runner) {
    // -u'' = 1 with u(0) = 0 and u'(2) = 0 is quadratic, so only second order holds it.
    let (linear, quadratic) = (("--source 0 --flux top=3", 6.0), ("--source 1", 2.0));
    let variants = [
        ("", "5-node pyramid", linear),
        ("Mesh.ElementOrder = 2;", "14-node pyramid", quadratic),
        ("Mesh.ElementOrder = 2; Mesh.SecondOrderIncomplete = 1;", "13-node pyramid", quadratic),
    ];
    let scratch = Scratch::new();
    for (options, pyramid, (load, highest)) in variants {
        let path = gmsh(&scratch, &format!("{HYBRID}{options}\n"), "");
        let (mesh, _) = read(&path, None);
        assert!(mesh.cells().iter().any(|block| block.element().to_string() == pyramid));
        let results = runner.json("solve", &path, &format!("--fix bottom {load}"));
        assert_near(number(&results["solution_max"]), highest, 1e-8, pyramid);
        let pulled = "--problem elasticity --material 10,0 --fix bottom --traction top=0,0,3";
        let results = runner.json("solve", &path, pulled);
        assert_near(number(&results["solution_max"]), 0.6, 1e-8, pyramid);
        assert_near(number(&results["von_mises_max"]), 3.0, 1e-7, pyramid);
    }
}

const CUBE: &str = "SetFactory(\"OpenCASCADE\"); Box(1) = {0, 0, 0, 1, 1, 1};\n";
const SQUARE: &str = "SetFactory(\"OpenCASCADE\"); Rectangle(1) = {0, 0, 0, 1, 1};\n";

fn ghost_cells_are_left_out() {
    let formats = ["-format msh41", "-format msh41 -bin", "-format msh40", "-format msh22"];
    for (geometry, format) in formats.iter().flat_map(|format| [(CUBE, format), (SQUARE, format)]) {
        let scratch = Scratch::new();
        let options = format!("{format} -clmin 0.4 -part 2 -part_split -part_ghosts");
        gmsh(&scratch, geometry, &options);
        let measure = |part: usize| {
            let (mesh, device) = read(&scratch.path(&format!("mesh_{part}.msh")), None);
            let notes = mesh.notes().join("\n");
            assert_eq!(notes.contains("ghost cells"), format.contains("msh4"), "{format}: {notes}");
            let space = Space::scalar(&mesh, &device).unwrap();
            let mut b = space.vector().unwrap();
            space.add_load(&mut b, "domain", &[1.0]).unwrap();
            b.sum().unwrap()
        };
        assert_near(measure(1) + measure(2), 1.0, 1e-12, format!("{geometry} {format}"));
    }
}

fn periodic_nodes_stay_paired() {
    let geometry = format!("{CUBE}Periodic Surface{{2}} = {{1}} Translate {{1, 0, 0}};\n");
    let variants = [
        ("-format msh22", None),
        ("-format msh22 -bin", None),
        ("-format msh40", None),
        ("-format msh22 -order 2", None),
        ("-format msh41", Some(Order::Second)),
        ("-format msh41 -bin -order 2", None),
        ("-format msh41 -order 2", Some(Order::First)),
    ];
    for (options, order) in variants {
        let scratch = Scratch::new();
        let (mesh, _) = read(&gmsh(&scratch, &geometry, &format!("{options} -clmin 0.6")), order);
        let points: BTreeMap<u64, Point> =
            mesh.node_ids().iter().copied().zip(mesh.coordinates().iter().copied()).collect();
        let mut unpaired = points.clone();
        for link in mesh.periodic_links() {
            assert_eq!(link.transform.map(|matrix| matrix[3]), Some(1.0), "{options}");
            for [node, master] in &link.pairs {
                let ([x, y, z], origin) = (points[node], points[master]);
                let gap = (x - 1.0 - origin[0]).hypot(y - origin[1]).hypot(z - origin[2]);
                assert!(gap < 1e-9, "{options}: node {node} is no image of {master}");
                unpaired.remove(node);
            }
        }
        assert!(unpaired.values().all(|point| point[0] < 1.0 - 1e-9), "{options}: {unpaired:?}");
    }
}

fn periodic_corners_are_tied() {
    let geometry = format!(
        "{CUBE}Periodic Surface{{2}} = {{1}} Translate {{1, 0, 0}};
         Periodic Surface{{4}} = {{3}} Translate {{0, 1, 0}};
         Periodic Surface{{6}} = {{5}} Translate {{0, 0, 1}};\n"
    );
    for format in ["msh22", "msh40", "msh41"] {
        let scratch = Scratch::new();
        let path = gmsh(&scratch, &geometry, &format!("-format {format} -clmin 0.6"));
        let (mesh, device) = read(&path, Some(Order::Second));
        let mut all = Constraints::new(&Space::displacement(&mesh, &device).unwrap());
        all.tie_periodic_sides().unwrap();
        let images =
            mesh.coordinates().iter().filter(|point| point.iter().any(|&x| x > 1.0 - 1e-9));
        assert_eq!(all.close().unwrap().local_ordinals().len(), 3 * images.count(), "{format}");
    }
}
