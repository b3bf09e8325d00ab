//! Assembly by a CUDA kernel of your own, through `sparsemble.cuh`.
//!
//! It needs a GPU. Under `mpirun -n 2`, what a rank's kernel adds to the other's rows reaches them.

use sparsemble::cuda::{Grid, Program};
use sparsemble::{Buffer, Cells, CrsGraph, CrsMatrix, Device, Map, Result, Vector};

const SIDE: u64 = 64;

const SOURCE: &str = r#"
#include "sparsemble.cuh"
using namespace sparsemble;

// A thread owns a square, whose corners go round it, and adds its Laplace matrix.
extern "C" __global__ void add_squares(MatrixView<double> a, const GlobalOrdinal* corners, Offset squares) {
    const Offset square = thread_index();
    if (square >= squares) return;
    double ke[4 * 4];
    for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) ke[4 * i + j] = (i == j ? 4 : (i + j) % 2 ? -1 : -2) / 6.0;
    }
    a.sum_into_cell_global(corners + 4 * square, 4, corners + 4 * square, 4, ke);
}
"#;

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::cuda(comm)?;
        let (squares, nodes) =
            (Map::uniform(comm, SIDE * SIDE)?, Map::uniform(comm, (SIDE + 1) * (SIDE + 1))?);
        let lower_left = squares.ids().map(|square| square + square / SIDE);
        let corners: Vec<_> = lower_left
            .flat_map(|node| [node, node + 1, node + SIDE + 2, node + SIDE + 1])
            .collect();
        let on_gpu = Buffer::from_slice(&corners, &device)?;

        let graph = CrsGraph::from_cells(&nodes, &nodes, &[&Cells::uniform(4, corners)?], &device)?;
        let mut a = CrsMatrix::<f64>::zeros(&graph)?;
        let kernel =
            comm.agree(Program::new("add_squares.cu", SOURCE).kernel("add_squares", &device))?;
        // SAFETY: the arguments match the kernel's, and each square has four corners.
        a.edit_on_device(|view| unsafe {
            kernel.launch(Grid::covering(squares.len()), &[view, &on_gpu, &squares.len()])
        })?;

        // On the unit square, the integral of the squared gradient of u = x is one.
        let u = Vector::from_fn(&nodes, &device, |node| (node % (SIDE + 1)) as f64 / SIDE as f64)?;
        let mut au = Vector::zeros(&nodes, &device)?;
        a.apply(&u, &mut au)?;
        let energy = u.dot(&au)?;
        assert!((energy - 1.0).abs() < 1e-10, "u.Au = {energy}");
        if comm.rank() == 0 {
            println!("{} ranks on {device}; u.Au = {energy:.12}", comm.size());
        }
        Ok(())
    })
}
