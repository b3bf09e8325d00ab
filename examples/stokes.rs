//! Two fields in one space: Stokes flow with Taylor-Hood elements.
//!
//! The equations are -Δu + ∇p = f and div u = 0. The velocity is given on three sides, and the side
//! x = 1 is open. In the L2 norm the velocity converges at third order and the pressure at second.

use std::f64::consts::PI;

use sparsemble::fem::{Integral, Mesh, MixedSpace, Order, Part, Place, Point, Shape, dot};
use sparsemble::solve::{Jacobi, Options, minres};
use sparsemble::{Comm, CrsMatrix, Device, Dirichlet, Result, Vector};

const VELOCITY: usize = 0;
const PRESSURE: usize = 1;

/// The two components of the velocity, and the pressure.
fn exact([x, y, _]: Point) -> [f64; 3] {
    let [(sin_x, cos_x), (sin_y, cos_y)] = [x, y].map(|x| (PI * x).sin_cos());
    [sin_x * cos_y, -cos_x * sin_y, PI * cos_x * cos_y]
}

fn force(x: Point) -> [f64; 2] {
    let [u, v, _] = exact(x);
    [PI * PI * u, 3.0 * PI * PI * v]
}

/// The errors of the velocity and of the pressure.
fn errors(comm: &Comm, device: &Device, side: usize) -> Result<[f64; 2]> {
    let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[side, side], Order::Second)?;
    let space = MixedSpace::new(&mesh, &[Part::continuous(2, 2), Part::continuous(1, 1)], device)?;
    let inside = Integral::over(&space, Place::Domain)?;

    let (mut a, mut b) = (CrsMatrix::zeros(space.graph())?, Vector::zeros(space.map(), device)?);
    inside.assemble((&mut a, &mut b), |cell, ke, fe| {
        for at in cell.points() {
            let f = force(at.x());
            ke.add_block(at, [VELOCITY, VELOCITY], |u, v| dot(u.gradient, v.gradient));
            ke.add_block(at, [VELOCITY, PRESSURE], |p, v| [0, 1].map(|k| -p.value * v.gradient[k]));
            ke.add_block(at, [PRESSURE, VELOCITY], |u, q| [0, 1].map(|k| -q.value * u.gradient[k]));
            fe.add_part(at, VELOCITY, |v| f.map(|f| f * v.value));
        }
    })?;
    let mut walls = Vec::new();
    for wall in ["xmin", "ymin", "ymax"] {
        walls.extend(space.unknowns_in(wall, 0..2)?);
    }
    let given = space.interpolate(|x, values| values.copy_from_slice(&exact(x)))?;
    Dirichlet::new(space.map(), &walls, device)?.eliminate(&mut a)?.apply(&given, &mut b)?;

    // The pressure's mass matrix stands in for the zeros on the diagonal.
    let mut definite = a.try_clone()?;
    inside.assemble_add(&mut definite, |cell, ke, _| {
        for at in cell.points() {
            ke.add_block(at, [PRESSURE, PRESSURE], |p, q| p.value * q.value);
        }
    })?;
    let mut x = Vector::zeros(space.map(), device)?;
    minres(&a, &Jacobi::new(&definite)?, &b, &mut x, Options::default())?;

    let finer = inside.with_degree(6)?;
    let x = finer.solution(&space, &x)?;
    let squared = |c: usize| finer.integrate(|at| (x.value(at, c) - exact(at.x())[c]).powi(2));
    Ok([squared(0)? + squared(1)?, squared(2)?].map(f64::sqrt))
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let (coarse, fine) = (errors(comm, &device, 5)?, errors(comm, &device, 10)?);
        let [of_u, of_p] = [0, 1].map(|k| (coarse[k] / fine[k]).log2());
        assert!((of_u - 3.0).abs() < 0.15 && (of_p - 2.0).abs() < 0.15, "orders {of_u}, {of_p}");
        if comm.rank() == 0 {
            println!(
                "stokes on {device}: velocity of order {of_u:.2}, pressure of order {of_p:.2}"
            );
        }
        Ok(())
    })
}
