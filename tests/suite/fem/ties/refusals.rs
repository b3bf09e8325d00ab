//! Ties that do not hold a body, or cannot be meant.

use std::f64::consts::FRAC_PI_2;

use sparsemble::fem::{Constraints, Element, Mesh, Order, Place, Seams, Shape, Space};
use sparsemble::{Comm, Device, Result};

use super::{cork, fix_where, glued_boxes, periodic_cell, turned};
use crate::fem::meshes::assert_refused;
use crate::fem::soundness::add_box;

pub fn ties_hold_what_they_can(comm: &Comm, device: &Device) -> Result<()> {
    // Periodic sides keep a cell from turning, but not from shifting.
    let cube = Mesh::unit_box(comm, Shape::Hexahedron, &[2; 3], Order::First)?;
    let mut all = periodic_cell(&Space::displacement(&cube, device)?)?;
    assert_refused(all.check_holds_every_body(), "leave 3 rigid motion");
    (0..3).try_for_each(|component| fix_where(&mut all, &cube, component, |x| x == [0.5; 3]))?;
    all.check_holds_every_body()?;

    // Neither box is held by its own roller.
    let boxes = glued_boxes(comm, Element::Triangle3, [1, 2], device)?;
    for (seams, is_held) in [(Seams::Glue, true), (Seams::Open, false)] {
        let mut all =
            Constraints::new(&Space::displacement(&boxes.clone().with_seams(seams), device)?);
        fix_where(&mut all, &boxes, 0, |x| x[0] == 0.0)?;
        fix_where(&mut all, &boxes, 1, |x| x[0] == 2.0)?;
        assert_eq!(all.check_holds_every_body().is_ok(), is_held);
    }

    // A square that is glued to another, with which it shares one corner, cannot turn about that.
    let hinged = Mesh::build(comm, "squares", None, device, |builder| {
        add_box(builder, Element::Quadrilateral4, 1, 0, |x| x)?;
        let others = [(4, [2.0, 0.0, 0.0]), (5, [2.0, 1.0, 0.0]), (6, [1.0, 1.0, 0.0])];
        others.into_iter().try_for_each(|(tag, point)| builder.add_node(tag, point))?;
        builder.add_element(9, Element::Quadrilateral4, &[1, 4, 5, 6], &[])
    })?;
    for (seams, is_held) in [(Seams::Glue, true), (Seams::Open, false)] {
        let mut all =
            Constraints::new(&Space::displacement(&hinged.clone().with_seams(seams), device)?);
        (0..2)
            .try_for_each(|component| fix_where(&mut all, &hinged, component, |x| x[0] == 0.0))?;
        assert_eq!(all.check_holds_every_body().is_ok(), is_held);
    }
    Ok(())
}

pub fn ties_that_cannot_be_meant_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Quadrilateral, &[2, 3], Order::First)?;
    let space = Space::displacement(&mesh, device)?;
    let mut all = Constraints::new(&space);
    assert_refused(all.tie_sides("xmin", "ymin", |x| turned(x, FRAC_PI_2)), "no single partner");
    assert_refused(all.slide(Place::Domain), "facets for a wall");
    assert_refused(all.slide_with_normal("xmin", |_| [0.0; 3]), "not zero");
    assert!(!all.has_ties());

    all.tie_rigidly("xmax", [1.0, 0.5, 0.0])?;
    assert_refused(all.apply(&mut space.matrix(&cork()?)?, &mut space.vector()?), "call `close`");
    all.fix("xmax", 0, |x| x[1])?;
    all.close()?;
    all.fix("xmax", 0, |x| x[1] * x[1])?;
    assert_refused(all.close(), "contradict each other");

    let overlapping = Mesh::build(comm, "inclusion", None, device, |builder| {
        add_box(builder, Element::Triangle3, 2, 0, |x| x)?;
        add_box(builder, Element::Triangle3, 1, 100, |[x, y, z]| [0.4 + 0.3 * x, 0.4 + 0.3 * y, z])
    })?;
    let space = Space::scalar(&overlapping.with_seams(Seams::Glue), device)?;
    assert_refused(Constraints::new(&space).close(), "can be glued");
    Ok(())
}
