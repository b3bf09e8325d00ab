//! Complex values on a periodic mesh: a plane wave that solves Δu + k²u = 0.
//!
//! The wave u = exp(i(αx + 2πy)) is given at x = 0, repeats in y, and leaves at x = 1 through the
//! condition ∂u/∂x = iαu. The error falls at second order.

mod common;

use std::f64::consts::TAU;

use common::{Mesh, dot};
use sparsemble::solve::{Jacobi, Options, gmres};
use sparsemble::{Assembler, Cells, Comm, Complex, CrsMatrix, Device, Dirichlet, Result, Vector};

const ALPHA: f64 = 5.0;
const K_SQUARED: f64 = ALPHA * ALPHA + TAU * TAU;

/// The greatest error at a node.
fn error(comm: &Comm, device: &Device, side: u64) -> Result<f64> {
    let (mesh, h) = (Mesh::new(comm, side, 1)?, 1.0 / side as f64);
    // This is all that periodicity takes: the top row of nodes gets the ids of the bottom one.
    let periodic = |size, mut nodes: Vec<u64>| {
        nodes.iter_mut().for_each(|node| *node %= side * (side + 1));
        Cells::uniform(size, nodes)
    };
    let squares = Assembler::new(comm, &periodic(4, mesh.nodes())?, device)?;
    let edges = Assembler::on(squares.graph(), &periodic(2, mesh.right_edges())?)?;
    let nodes = squares.graph().row_map();

    let inside = mesh.cell_matrix(|p, i, j| {
        dot(p.gradients[i], p.gradients[j]) - K_SQUARED * p.values[i] * p.values[j]
    });
    let inside: Vec<_> = inside.into_iter().map(Complex::from).collect();
    let outlet = [2.0, 1.0, 1.0, 2.0].map(|entry| Complex::new(0.0, -ALPHA * entry * h / 6.0));
    let mut a = CrsMatrix::<Complex<f64>>::zeros(squares.graph())?;
    squares.assemble(&mut a, |_, ke| ke.copy_from_slice(&inside))?;
    edges.assemble_add(&mut a, |_, ke| ke.copy_from_slice(&outlet))?;

    let wave = |node| Complex::cis(dot([ALPHA, TAU], mesh.position(node)));
    let exact = Vector::from_fn(nodes, device, wave)?;
    let inlet: Vec<_> = nodes.ids().filter(|&node| mesh.position(node)[0] == 0.0).collect();
    let (mut b, mut u) = (Vector::zeros(nodes, device)?, Vector::zeros(nodes, device)?);
    Dirichlet::new(nodes, &inlet, device)?.eliminate(&mut a)?.apply(&exact, &mut b)?;

    // The matrix is neither Hermitian nor definite, and short restarts would stall.
    gmres(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default().restart(200))?;
    u.axpy(-Complex::ONE, &exact)?;
    u.norm_inf()
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let (coarse, fine) = (error(comm, &device, 12)?, error(comm, &device, 24)?);
        let order = (coarse / fine).log2();
        assert!((order - 2.0).abs() < 0.1, "the order is {order}");
        if comm.rank() == 0 {
            println!("helmholtz on {device}: error {fine:.1e}, order {order:.2}");
        }
        Ok(())
    })
}
