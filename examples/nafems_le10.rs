//! NAFEMS benchmark LE10, a thick plate under pressure: curved second-order cells, supports on
//! single components, and a stress to compare with the published -5.38 MPa.
//!
//! `cargo run --release --example nafems_le10 [plate.vtu]`

use std::f64::consts::FRAC_PI_2;

use sparsemble::fem::{Constraints, Form, Material, Mesh, Order, Point, Shape, Space};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Device, Result, io};

const PUBLISHED: f64 = -5.38e6;
const THICKNESS: f64 = 0.6;

/// From the unit cube: x runs from the inner ellipse to the outer, y around the quarter, and z
/// upwards.
fn plate([x, y, z]: Point) -> Point {
    // Cells are smaller towards the point of interest, where the stress varies fastest.
    let grade = |t: f64| 0.5 * t * (1.0 + t);
    let (outwards, (sin, cos)) = (grade(x), (FRAC_PI_2 * grade(y)).sin_cos());
    [(2.0 + 1.25 * outwards) * cos, (1.0 + 1.75 * outwards) * sin, THICKNESS * z]
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let mesh =
            Mesh::unit_box(comm, Shape::Hexahedron, &[8, 12, 6], Order::Second)?.mapped(plate)?;
        let (on_x_axis, on_y_axis, outer, top) = ("ymin", "ymax", "xmax", "zmax");
        let space = Space::displacement(&mesh, &device)?;
        let steel = Material::new(210e9, 0.3)?;
        let mut a = space.matrix(&Form::Elasticity(steel.into()))?;
        let mut b = space.vector()?;
        space.add_pressure(&mut b, top, 1e6)?;

        let mut fixed = Constraints::new(&space);
        for (face, component) in [(on_x_axis, 1), (on_y_axis, 0), (outer, 0), (outer, 1)] {
            fixed.fix(face, component, |_| 0.0)?;
        }
        let at_mid_height = |&node: &usize| mesh.coordinates()[node][2] == THICKNESS / 2.0;
        fixed.fix_nodes(mesh.nodes_in(outer)?.into_iter().filter(at_mid_height), 2, |_| 0.0)?;
        let mut u = fixed.apply(&mut a, &mut b)?;
        cg(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default())?;

        let stress = space.stress(&steel.into(), &u)?;
        let point_d = mesh.coordinates().iter().position(|&point| point == [2.0, 0.0, THICKNESS]);
        let sigma_yy =
            comm.all_reduce(point_d.map_or(f64::NAN, |node| stress.at(node)[1]), f64::min);
        if comm.rank() == 0 {
            let unknowns = space.map().global_len();
            println!(
                "{unknowns} unknowns: sigma_yy = {:.3} MPa, published {} MPa",
                sigma_yy / 1e6,
                PUBLISHED / 1e6
            );
        }
        assert!((sigma_yy / PUBLISHED - 1.0).abs() < 0.02, "the stress is more than 2% off");

        let Some(path) = std::env::args_os().nth(1) else { return Ok(()) };
        io::write_vtu(
            path,
            &mesh,
            &[("displacement", &space.field(&u)?), ("stress", &stress)],
            &device,
        )
    })
}
