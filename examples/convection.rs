//! A weak form of your own on a Gmsh mesh: -∇·(k ∇u) + w·∇u = f, with k ∂u/∂n + α u = g on the
//! boundary. The conductivity k varies with the position.
//!
//! The data belong to a quadratic u, which second-order cells must find exactly.

use sparsemble::fem::{Integral, Order, Place, Point, Space, dot};
use sparsemble::solve::{Jacobi, Options, gmres};
use sparsemble::{CrsMatrix, Device, Result, io};

/// From the root of the project, where cargo runs the example.
const MESH: &str = "examples/meshes/bracket.msh";
const WIND: Point = [0.1, 0.0, 0.2];
const ALPHA: f64 = 0.5;

fn conductivity([x, _, _]: Point) -> f64 {
    1.0 + x / 70.0
}

/// The solution, its gradient, and -∇·(k ∇u).
fn exact(at @ [x, y, z]: Point) -> (f64, Point, f64) {
    (x * x + y * z, [2.0 * x, z, y], -2.0 * conductivity(at) - 2.0 * x / 70.0)
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let mesh = io::read_gmsh(comm, MESH, Some(Order::Second), &device)?;
        let space = Space::scalar(&mesh, &device)?;
        let inside = Integral::over(&space, Place::Domain)?;
        let surface = Integral::over(&space, Place::Boundary)?;

        let (mut a, mut b) = (CrsMatrix::zeros(inside.graph())?, space.vector()?);
        inside.assemble((&mut a, &mut b), |cell, ke, fe| {
            for p in cell.points() {
                let (k, (_, gradient, diffusion)) = (conductivity(p.x()), exact(p.x()));
                ke.add(p, |u, v| k * dot(u.gradient, v.gradient) + dot(WIND, u.gradient) * v.value);
                fe.add(p, |v| (diffusion + dot(WIND, gradient)) * v.value);
            }
        })?;
        surface.assemble_add((&mut a, &mut b), |facet, ke, fe| {
            for p in facet.points() {
                let (k, (value, gradient, _)) = (conductivity(p.x()), exact(p.x()));
                ke.add(p, |u, v| ALPHA * u.value * v.value);
                fe.add(p, |v| (k * dot(gradient, p.normal()) + ALPHA * value) * v.value);
            }
        })?;
        let mut u = space.vector()?;
        gmres(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default().tolerance(1e-10))?;

        let u = inside.solution(&space, &u)?;
        let squared = inside.integrate(|p| (u.value(p, 0) - exact(p.x()).0).powi(2))?;
        let error = (squared / inside.integrate(|p| exact(p.x()).0.powi(2))?).sqrt();
        assert!(error < 1e-8, "the relative error is {error}");
        if comm.rank() == 0 {
            println!("convection on {device}: relative error {error:.1e}");
        }
        Ok(())
    })
}
