//! Discontinuous elements: -Δu = f by the symmetric interior penalty method.
//!
//! One closure serves the facets between cells and those on the boundary, where it also imposes
//! u = g. In the L2 norm, elements of degree p converge at order p + 1.

use sparsemble::fem::{
    CellView, Integral, LocalMatrix, LocalVector, Mesh, MixedSpace, Order, Part, Place, Point,
    Shape, dot,
};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Comm, CrsMatrix, Device, Result, Vector};

/// It has -Δu = 13 u.
fn exact([x, y, _]: Point) -> f64 {
    (2.0 * x).cos() * (3.0 * y).sin()
}

fn error(comm: &Comm, device: &Device, degree: usize, side: usize) -> Result<f64> {
    let mesh = Mesh::unit_box(comm, Shape::Triangle, &[side, side], Order::First)?;
    let space = MixedSpace::across_facets(&mesh, &[Part::discontinuous(degree, 1)], device)?;
    let (mut a, mut b) = (CrsMatrix::zeros(space.graph())?, Vector::zeros(space.map(), device)?);

    let inside = Integral::over(&space, Place::Domain)?.with_degree(2 * degree + 2)?;
    inside.assemble((&mut a, &mut b), |cell, ke, fe| {
        for p in cell.points() {
            let f = 13.0 * exact(p.x());
            ke.add(p, |u, v| dot(u.gradient, v.gradient));
            fe.add(p, |v| f * v.value);
        }
    })?;
    let on_facet = |facet: CellView, ke: &mut LocalMatrix<f64>, fe: &mut LocalVector<f64>| {
        let penalty = 10.0 * (degree * degree) as f64 / facet.measure();
        for p in facet.points() {
            let n = p.normal();
            ke.add(p, |u, v| {
                penalty * u.jump() * v.jump()
                    - dot(u.mean_gradient(), n) * v.jump()
                    - dot(v.mean_gradient(), n) * u.jump()
            });
            if facet.other_side().is_none() {
                let g = exact(p.x());
                fe.add(p, |v| g * (penalty * v.value - dot(v.gradient, n)));
            }
        }
    };
    Integral::between_cells(&space)?.assemble_add(&mut a, on_facet)?;
    Integral::over(&space, Place::Boundary)?.assemble_add((&mut a, &mut b), on_facet)?;

    let mut u = Vector::zeros(space.map(), device)?;
    cg(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default())?;
    let u = inside.solution(&space, &u)?;
    Ok(inside.integrate(|p| (u.value(p, 0) - exact(p.x())).powi(2))?.sqrt())
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        for degree in [1, 2] {
            let (coarse, fine) =
                (error(comm, &device, degree, 8)?, error(comm, &device, degree, 16)?);
            let order = (coarse / fine).log2();
            assert!((order - (degree + 1) as f64).abs() < 0.1, "degree {degree} has order {order}");
            if comm.rank() == 0 {
                println!("dg on {device}, degree {degree}: error {fine:.1e}, order {order:.2}");
            }
        }
        Ok(())
    })
}
