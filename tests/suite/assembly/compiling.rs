//! Kernels are compiled for an element, never for a mesh.

use std::{env, fs};

use fastrand::Rng;
use sparsemble::{Assembler, Comm, CrsMatrix, Device, Result, Vector};

use super::problem::{Problem, hexahedra};
use crate::harness::{Need, Suite, launch_child_in};

pub fn register(suite: &mut Suite) {
    suite.child("assemble_other_meshes", assemble_other_meshes);
    suite.test("compiling::a_new_mesh_of_the_same_elements_compiles_nothing", &[Need::Gpu], || {
        let cache = tempfile::tempdir().unwrap();
        let setting = format!("SPARSEMBLE_CACHE={}", cache.path().display());
        launch_child_in(&[&setting], None, "assemble_other_meshes").expect_success();
    });
}

/// Each mesh after the first takes another way through the set-up or the refill.
fn assemble_other_meshes() -> Result<()> {
    let comm = Comm::serial();
    let device = Device::cuda(&comm)?;
    let programs_after = |cells: Vec<Vec<u64>>| -> Result<usize> {
        let problem = Problem::<f64>::square(cells);
        let assembler = Assembler::new(&comm, &problem.cells()?, &device)?;
        problem.check_refills(&problem, &assembler)?;
        let graph = assembler.graph();
        let (x, mut y) =
            (Vector::zeros(graph.row_map(), &device)?, Vector::zeros(graph.row_map(), &device)?);
        CrsMatrix::<f64>::zeros(graph)?.apply(&x, &mut y)?;
        Ok(fs::read_dir(env::var("SPARSEMBLE_CACHE").unwrap()).unwrap().count())
    };
    let squares = |side| -> Vec<Vec<u64>> {
        hexahedra([side, side, 1]).into_iter().map(|nodes| nodes[..4].to_vec()).collect()
    };
    let mut ids = Vec::from_iter(0..81 * 81);
    Rng::with_seed(80).shuffle(&mut ids);
    let shuffled =
        squares(80).iter().map(|nodes| nodes.iter().map(|&k| ids[k as usize]).collect()).collect();
    let crowded = (0..6).flat_map(|_| squares(9)).collect();
    let with_hub = (0..600).map(|k| vec![0, 3 * k + 1, 3 * k + 2, 3 * k + 3]).collect();
    let collapsed =
        squares(5).into_iter().map(|nodes| vec![nodes[0], nodes[1], nodes[3], nodes[3]]).collect();

    let first = programs_after(squares(3))?;
    assert!(first > 0);
    for cells in [shuffled, crowded, with_hub, collapsed] {
        assert_eq!(programs_after(cells)?, first);
    }
    Ok(())
}
