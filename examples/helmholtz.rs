//! Complex values: a wave in a channel, which solves Δu + k²u = 0.
//!
//! The wave u = exp(iαx) cos 2πy is given at x = 0, is reflected by the walls, and leaves at x = 1
//! through the condition ∂u/∂x = iαu. The error falls at second order.

use std::f64::consts::TAU;

use sparsemble::fem::{Integral, Mesh, MixedSpace, Order, Part, Place, Shape, dot};
use sparsemble::solve::{Jacobi, Options, gmres};
use sparsemble::{Comm, Complex, CrsMatrix, Device, Dirichlet, Result, Vector};

const ALPHA: f64 = 5.0;
const K_SQUARED: f64 = ALPHA * ALPHA + TAU * TAU;

/// The greatest error at a node.
fn error(comm: &Comm, device: &Device, side: usize) -> Result<f64> {
    let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[side, side], Order::First)?;
    let space = MixedSpace::new(&mesh, &[Part::continuous(1, 1)], device)?;
    let mut a = CrsMatrix::<Complex<f64>>::zeros(space.graph())?;
    Integral::over(&space, Place::Domain)?.assemble(&mut a, |cell, ke, _| {
        for p in cell.points() {
            ke.add(p, |u, v| dot(u.gradient, v.gradient) - K_SQUARED * u.value * v.value);
        }
    })?;
    Integral::over(&space, "xmax")?.assemble_add(&mut a, |edge, ke, _| {
        edge.points().for_each(|p| ke.add(p, |u, v| Complex::new(0.0, -ALPHA) * u.value * v.value));
    })?;

    let exact =
        space.interpolate(|[x, y, _], u| u[0] = Complex::cis(ALPHA * x) * (TAU * y).cos())?;
    let (mut b, mut u) = (Vector::zeros(space.map(), device)?, Vector::zeros(space.map(), device)?);
    let inlet = Dirichlet::new(space.map(), &space.unknowns_in("xmin", [0])?, device)?;
    inlet.eliminate(&mut a)?.apply(&exact, &mut b)?;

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
