//! Periodic sides.

use std::f64::consts::TAU;

use sparsemble::fem::{Constraints, Element, Mesh, Order, Place, Point, Shape, Space};
use sparsemble::{Comm, Condenser, Device, Result};

use super::{cork, fix_where, laplace, periodic_cell, solution};
use crate::fem::meshes::assert_refused;
use crate::fem::soundness::add_box;
use crate::fem::{assert_near, solve};

pub fn the_corners_of_a_periodic_cell_are_one_node(comm: &Comm, device: &Device) -> Result<()> {
    let cube = Mesh::unit_box(comm, Shape::Tetrahedron, &[2; 3], Order::Second)?;
    let ties = periodic_cell(&Space::displacement(&cube, device)?)?.close()?;
    assert_eq!(comm.all_reduce(ties.local_ordinals().len(), |a, b| a + b), 3 * (125 - 64));

    let square = Mesh::unit_box(comm, Shape::Quadrilateral, &[8; 2], Order::Second)?;
    let space = Space::scalar(&square, device)?;
    let (mut all, mut b) = (periodic_cell(&space)?, space.vector()?);
    // The corner that is fixed is the one that would follow all others.
    fix_where(&mut all, &square, 0, |x| x == [1.0, 1.0, 0.0])?;
    let wave = |x: Point| (TAU * (x[0] + x[1])).sin();
    space.add_varying_load(&mut b, Place::Domain, |x, f| f[0] = 2.0 * TAU * TAU * wave(x))?;
    let u = solution(&space, &laplace(), &all, b)?;
    assert_near(space.l2_error(&u, |x, u| u[0] = wave(x))?, 0.0, 5e-3, "the error");
    Ok(())
}

/// The rim of a quarter of the unit disc is pulled outwards and turned. The file's links may lack
/// the transformation, list the corners apart, and leave out the nodes of second order.
pub fn a_sector_behaves_as_the_whole_disc(comm: &Comm, device: &Device) -> Result<()> {
    let quarter_turn =
        [[0.0, -1.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    for transform in [None, quarter_turn.as_flattened().try_into().ok()] {
        let mesh = Mesh::build(comm, "sector", Some(Order::Second), device, |builder| {
            builder.add_periodic_link(vec![[6, 2]], None);
            builder.add_periodic_link(vec![[0, 0], [3, 1], [6, 2]], transform);
            add_box(builder, Element::Triangle3, 2, 0, |x| x)
        })?;
        let space = Space::displacement(&mesh, device)?;
        let exact = |[x, y, _]: Point| [x - 2.0 * y, y + 2.0 * x];
        let mut all = Constraints::new(&space);
        all.tie_periodic_sides()?;
        let points = mesh.coordinates();
        for component in 0..2 {
            let rim = (0..points.len()).filter(|&node| points[node].contains(&1.0));
            all.fix_nodes(rim, component, |x| exact(x)[component])?;
        }
        let u = solution(&space, &cork()?, &all, space.vector()?)?;
        assert_near(
            space.l2_error(&u, |x, u| u.copy_from_slice(&exact(x)))?,
            0.0,
            1e-11,
            "the error",
        );
    }
    Ok(())
}

pub fn a_fixed_node_bears_its_partner(comm: &Comm, device: &Device) -> Result<()> {
    let space = Space::scalar(&Mesh::unit_box(comm, Shape::Line, &[4], Order::First)?, device)?;
    let (mut all, mut load) = (periodic_cell(&space)?, space.vector()?);
    space.add_load(&mut load, Place::Domain, &[1.0])?;
    all.fix("xmax", 0, |_| 0.0)?;
    let condenser = Condenser::new(&all.close()?, space.assembler().graph())?;
    let mut a = space.on(condenser.graph())?.matrix(&laplace())?;
    let lifting = condenser.condense(&mut a)?;

    // Another value needs no other plan.
    all.fix("xmax", 0, |_| 2.0)?;
    let (ties, mut b, mut u) = (all.close()?, load.try_clone()?, space.vector()?);
    lifting.apply(&ties, &mut b)?;
    solve(&a, &b, &mut u)?;
    assert_near(u.norm_inf()?, 2.125, 1e-12, "the maximum");
    let at_end = space.interpolate(|x, mark| mark[0] = f64::from(x[0] == 1.0))?;
    assert_near(lifting.reactions(&u, &load)?.dot(&at_end)?, -1.0, 1e-12, "the reaction");
    Ok(())
}

pub fn tied_nodes_must_be_fixed_alike(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[2, 2], Order::First)?;
    let mut all = periodic_cell(&Space::scalar(&mesh, device)?)?;
    all.fix(Place::Boundary, 0, |x| 1.0 + (TAU * x[0]).sin())?;
    all.close()?;
    all.fix(Place::Boundary, 0, |x| x[0])?;
    assert_refused(all.close(), "contradict each other");
    Ok(())
}
