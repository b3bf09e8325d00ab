//! A cell kernel, boundary conditions and a solver: -Δu = -4 on the unit square, with bilinear
//! elements. The solution is u = x² + y², which they get exactly at the nodes.

use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Assembler, Cells, CrsMatrix, Device, Dirichlet, Map, Result, Vector};

const SIDE: u64 = 32;
const H: f64 = 1.0 / SIDE as f64;

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        // Each rank lists the corners of its own squares, going round each.
        let squares = Map::uniform(comm, SIDE * SIDE)?;
        let lower_left = squares.ids().map(|square| square + square / SIDE);
        let corners =
            lower_left.flat_map(|node| [node, node + 1, node + SIDE + 2, node + SIDE + 1]);
        let cells = Cells::uniform(4, corners.collect::<Vec<_>>())?;

        let device = Device::auto(comm)?;
        let assembler = Assembler::new(comm, &cells, &device)?;
        let nodes = assembler.graph().row_map();
        let (mut a, mut b) = (CrsMatrix::zeros(assembler.graph())?, Vector::zeros(nodes, &device)?);
        assembler.assemble((&mut a, &mut b), |_cell, (ke, fe)| {
            for i in 0..4 {
                fe[i] = -4.0 * H * H / 4.0;
                for j in 0..4 {
                    ke[4 * i + j] = [4.0, -1.0, -2.0, -1.0][i.abs_diff(j)] / 6.0;
                }
            }
        })?;

        let place = |node: u64| [node % (SIDE + 1), node / (SIDE + 1)];
        let solution = |node| place(node).iter().map(|&k| (k as f64 * H).powi(2)).sum();
        let exact = Vector::<f64>::from_fn(nodes, &device, solution)?;
        let boundary = nodes.ids().filter(|&node| place(node).iter().any(|k| k % SIDE == 0));
        let fixed = Dirichlet::new(nodes, &boundary.collect::<Vec<_>>(), &device)?;
        fixed.eliminate(&mut a)?.apply(&exact, &mut b)?;

        let mut u = Vector::zeros(nodes, &device)?;
        let end = cg(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default().tolerance(1e-12))?;
        u.axpy(-1.0, &exact)?;
        let error = u.norm_inf()?;
        assert!(error < 1e-9, "the error is {error}");
        if comm.rank() == 0 {
            println!("poisson on {device}: {} iterations, error {error:.1e}", end.iterations);
        }
        Ok(())
    })
}
