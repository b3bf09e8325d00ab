//! Several matrices and sets of cells on one graph: the heat equation by backward Euler.
//!
//! The solution is u = exp(-2t) cos x cos y. It is given on three sides, where it changes every
//! step. On the side x = 1 it meets the Robin condition ∂u/∂x + tan(1) u = 0. With dt = h², the
//! error falls at second order in h.

use sparsemble::fem::{Form, Integral, Mesh, Order, Shape, Space};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Comm, Device, Dirichlet, Result, Vector};

/// The error at each node at t = 1/8.
pub fn errors(comm: &Comm, device: &Device, side: usize) -> Result<Vector<f64>> {
    let (dt, steps) = (1.0 / (side * side) as f64, side * side / 8);
    let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[side, side], Order::First)?;
    let space = Space::scalar(&mesh, device)?;

    let m = space.matrix(&Form::Mass(1.0.into()))?;
    let mut k = space.matrix(&Form::Diffusion(1.0.into()))?;
    let transfer = 1f64.tan();
    Integral::over(&space, "xmax")?.assemble_add(&mut k, |edge, ke, _| {
        edge.points().for_each(|p| ke.add(p, |u, v| transfer * u.value * v.value));
    })?;
    let mut a = m.try_clone()?;
    a.axpy(dt, &k)?;

    // The matrix is eliminated once; the lifting then takes each step's boundary values.
    let mut fixed = Vec::new();
    for side in ["xmin", "ymin", "ymax"] {
        fixed.extend(mesh.nodes_in(side)?.into_iter().flat_map(|node| space.unknowns_at(node)));
    }
    let lifting = Dirichlet::new(space.map(), &fixed, device)?.eliminate(&mut a)?;
    let jacobi = Jacobi::new(&a)?;

    let mut exact = space.interpolate(|[x, y, _], u| u[0] = x.cos() * y.cos())?;
    let (mut u, mut b) = (exact.try_clone()?, space.vector()?);
    for _ in 0..steps {
        exact.scale((-2.0 * dt).exp())?;
        m.apply(&u, &mut b)?;
        lifting.apply(&exact, &mut b)?;
        cg(&a, &jacobi, &b, &mut u, Options::default())?;
    }
    u.axpy(-1.0, &exact)?;
    Ok(u)
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let error = |side| errors(comm, &device, side)?.norm_inf();
        let (coarse, fine) = (error(8)?, error(16)?);
        let order = (coarse / fine).log2();
        assert!((order - 2.0).abs() < 0.1, "the order is {order}");
        if comm.rank() == 0 {
            println!("heat on {device}: error {fine:.1e}, order {order:.2}");
        }
        Ok(())
    })
}
