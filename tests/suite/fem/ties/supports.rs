//! Sliding walls and rigid groups.

use std::f64::consts::{FRAC_PI_2, TAU};

use sparsemble::fem::{Constraints, Mesh, Order, Place, Point, Seams, Shape, Space};
use sparsemble::{Comm, Device, Result};

use super::{cork, fix_where, ring, solution, turned};
use crate::fem::assert_near;
use crate::fem::meshes::assert_refused;

pub fn a_block_slides_along_slanted_walls(comm: &Comm, device: &Device) -> Result<()> {
    let tilt = |x: Point| {
        turned([x[0], turned([x[1], x[2], 0.0], 0.3)[0], turned([x[1], x[2], 0.0], 0.3)[1]], 0.5)
    };
    let mesh = Mesh::unit_box(comm, Shape::Tetrahedron, &[2; 3], Order::Second)?.mapped(tilt)?;
    let space = Space::displacement(&mesh, device)?;
    let (mut all, mut b) = (Constraints::new(&space), space.vector()?);
    for (wall, opposite) in [("xmin", "xmax"), ("ymin", "ymax"), ("zmin", "zmax")] {
        assert_refused(all.check_holds_every_body(), "singular");
        all.slide(wall)?;
        space.add_pressure(&mut b, opposite, 2.0)?;
    }
    let u = solution(&space, &cork()?, &all, b)?;
    let shrunk = |x: Point, u: &mut [f64]| u.copy_from_slice(&x.map(|x| -2.0 * x));
    assert_near(space.l2_error(&u, shrunk)?, 0.0, 1e-11, "the error");

    // In one group, the six walls keep their corners: each face has one condition at each node.
    let mut boxed = Constraints::new(&space);
    boxed.slide(Place::Boundary)?;
    assert_eq!(comm.all_reduce(boxed.close()?.local_ordinals().len(), |a, b| a + b), 6 * 25);
    Ok(())
}

/// A ring in a round hole can turn, wherever it was cut.
pub fn a_wall_stays_smooth_across_ties(comm: &Comm, device: &Device) -> Result<()> {
    for angle in [FRAC_PI_2, TAU] {
        let strip = Mesh::unit_box(comm, Shape::Quadrilateral, &[1, 12], Order::First)?;
        let mesh = strip.mapped(|[x, y, _]| turned([1.0 + x, 0.0, 0.0], angle * y))?;
        let mut all =
            Constraints::new(&Space::displacement(&mesh.with_seams(Seams::Glue), device)?);
        all.slide("xmax")?;
        if angle < TAU {
            all.tie_sides("ymax", "ymin", |x| turned(x, angle))?;
        }
        assert_refused(all.check_holds_every_body(), "leave 1 rigid motion");
        assert_eq!(comm.all_reduce(all.close()?.local_ordinals().len(), |a, b| a + b), 4 + 12);
    }
    Ok(())
}

/// Lamé's solution under a pressure of one from inside is `(4 / r - r) / 5`.
pub fn a_ring_slides_in_a_round_hole(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = ring(comm, [4, 6], FRAC_PI_2)?;
    let space = Space::displacement(&mesh, device)?;
    for has_exact_normal in [false, true] {
        let (mut all, mut b) = (Constraints::new(&space), space.vector()?);
        if has_exact_normal {
            all.slide_with_normal("xmax", |x| x)?;
            all.tie_sides("ymax", "ymin", |x| turned(x, FRAC_PI_2))?;
            assert_refused(all.check_holds_every_body(), "ties leave 1 rigid motion");
            fix_where(&mut all, &mesh, 1, |x| x == [2.0, 0.0, 0.0])?;
        } else {
            ["xmax", "ymin", "ymax"].into_iter().try_for_each(|wall| all.slide(wall))?;
        }
        space.add_pressure(&mut b, "xmin", 1.0)?;
        let exact = |x: Point, u: &mut [f64]| {
            (0..2).for_each(|k| u[k] = x[k] * (4.0 / (x[0] * x[0] + x[1] * x[1]) - 1.0) / 5.0);
        };
        assert_near(
            space.l2_error(&solution(&space, &cork()?, &all, b)?, exact)?,
            0.0,
            1e-3,
            "the error",
        );
    }
    Ok(())
}

/// Pure bending is quadratic, so second-order cells are exact.
pub fn a_rigid_end_carries_a_moment(comm: &Comm, device: &Device) -> Result<()> {
    for (shape, dimension) in [(Shape::Triangle, 2), (Shape::Hexahedron, 3)] {
        let mesh = Mesh::unit_box(comm, shape, &[2, 2, 1][..dimension], Order::Second)?;
        let space = Space::displacement(&mesh, device)?;
        let mut all = Constraints::new(&space);
        let tip = all.tie_rigidly("xmax", [3.0, 0.5, 0.5])?;
        let root = all.tie_rigidly("xmin", [0.0, 0.5, 0.5])?;
        (0..dimension).try_for_each(|axis| all.fix_shift(&root, axis, 0.0))?;
        assert_refused(all.check_holds_every_body(), "rigid motion(s) free");
        (if dimension == 2 { 2..3 } else { 0..3 })
            .try_for_each(|axis| all.fix_rotation(&root, axis, 0.0))?;

        let mut b = space.vector()?;
        tip.add_load(&mut b, [5.0, 0.0, 0.0], [0.0, 0.0, 1.0 / 12.0])?;
        let loaded = tip.motion(&solution(&space, &cork()?, &all, b)?)?;
        all.fix_shift(&tip, 0, -1.0)?;
        all.fix_shift(&tip, 0, 5.0)?;
        all.fix_rotation(&tip, 2, 1.0)?;
        let driven = tip.motion(&solution(&space, &cork()?, &all, space.vector()?)?)?;
        let expected = [[5.0, 0.5 + 2.0, 0.0], [0.0, 0.0, 1.0]];
        for motion in [loaded, driven] {
            let both = motion.as_flattened().iter().zip(expected.as_flattened());
            both.for_each(|(&found, &expected)| assert_near(found, expected, 1e-9, "the motion"));
        }
    }
    Ok(())
}
