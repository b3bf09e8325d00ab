//! Several matrices and sets of cells on one graph: the heat equation by backward Euler.
//!
//! The solution is u = exp(-2t) cos x cos y. It is given on three sides, where it changes every
//! step. On the side x = 1 it meets the Robin condition ∂u/∂x + tan(1) u = 0. With dt = h², the
//! error falls at second order in h.

mod common;

use common::{Mesh, dot};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Assembler, Cells, Comm, CrsMatrix, Device, Dirichlet, Result, Vector};

/// The greatest error at a node at t = 1/8.
fn error(comm: &Comm, device: &Device, side: u64) -> Result<f64> {
    let (mesh, h) = (Mesh::new(comm, side, 1)?, 1.0 / side as f64);
    let (dt, steps) = (h * h, side * side / 8);
    let squares = Assembler::new(comm, &Cells::uniform(4, mesh.nodes())?, device)?;
    let (graph, nodes) = (squares.graph(), squares.graph().row_map());
    let edges = Assembler::on(graph, &Cells::uniform(2, mesh.right_edges())?)?;

    let (mut m, mut k) = (CrsMatrix::zeros(graph)?, CrsMatrix::zeros(graph)?);
    let mass = mesh.cell_matrix(|p, i, j| p.values[i] * p.values[j]);
    let stiffness = mesh.cell_matrix(|p, i, j| dot(p.gradients[i], p.gradients[j]));
    let robin = [2.0, 1.0, 1.0, 2.0].map(|entry| 1f64.tan() * entry * h / 6.0);
    squares.assemble(&mut m, |_, me| me.copy_from_slice(&mass))?;
    squares.assemble(&mut k, |_, ke| ke.copy_from_slice(&stiffness))?;
    edges.assemble_add(&mut k, |_, ke| ke.copy_from_slice(&robin))?;
    let mut a = m.try_clone()?;
    a.axpy(dt, &k)?;

    // The matrix is eliminated once; the lifting then takes each step's boundary values.
    let is_fixed = |[x, y]: [f64; 2]| x == 0.0 || y == 0.0 || y == 1.0;
    let fixed: Vec<_> = nodes.ids().filter(|&node| is_fixed(mesh.position(node))).collect();
    let lifting = Dirichlet::new(nodes, &fixed, device)?.eliminate(&mut a)?;
    let jacobi = Jacobi::new(&a)?;

    let at_start = |node| mesh.position(node).iter().map(|x| x.cos()).product();
    let mut exact = Vector::from_fn(nodes, device, at_start)?;
    let (mut u, mut b) = (exact.try_clone()?, Vector::zeros(nodes, device)?);
    for _ in 0..steps {
        exact.scale((-2.0 * dt).exp())?;
        m.apply(&u, &mut b)?;
        lifting.apply(&exact, &mut b)?;
        cg(&a, &jacobi, &b, &mut u, Options::default())?;
    }
    u.axpy(-1.0, &exact)?;
    u.norm_inf()
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let (coarse, fine) = (error(comm, &device, 8)?, error(comm, &device, 16)?);
        let order = (coarse / fine).log2();
        assert!((order - 2.0).abs() < 0.1, "the order is {order}");
        if comm.rank() == 0 {
            println!("heat on {device}: error {fine:.1e}, order {order:.2}");
        }
        Ok(())
    })
}
