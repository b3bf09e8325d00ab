//! Periodic sides, glued seams, sliding and rigid groups, against exact solutions.

mod glued;
mod periodic;
mod refusals;
mod supports;

use sparsemble::fem::{
    Constraints, Element, Form, Material, Mesh, Order, Point, Seams, Shape, Space,
};
use sparsemble::{Comm, Condenser, Device, Result, Vector};

use super::solve;
use super::soundness::add_box;
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    use glued::*;
    use periodic::*;
    use refusals::*;
    use supports::*;

    suite.cases(
        "fem::ties",
        named![
            the_corners_of_a_periodic_cell_are_one_node,
            a_sector_behaves_as_the_whole_disc,
            a_block_slides_along_slanted_walls,
            a_rigid_end_carries_a_moment,
            the_bits_are_those_of_one_host_rank,
        ],
    );
    suite.host_cases(
        "fem::ties",
        named![
            hanging_nodes_pass_the_patch_test,
            random_trees_pass_the_patch_test,
            a_wall_stays_smooth_across_ties,
            a_fixed_node_bears_its_partner,
            tied_nodes_must_be_fixed_alike,
            a_seam_between_unrelated_meshes_does_not_lock,
            a_glued_ring_has_only_its_rims_for_a_boundary,
            a_ring_slides_in_a_round_hole,
            ties_hold_what_they_can,
            ties_that_cannot_be_meant_are_refused,
        ],
    );
}

fn solution(
    space: &Space,
    form: &Form,
    all: &Constraints,
    mut b: Vector<f64>,
) -> Result<Vector<f64>> {
    all.check_holds_every_body()?;
    let ties = all.close()?;
    let condenser = Condenser::new(&ties, space.assembler().graph())?;
    let (mut a, mut u) = (space.on(condenser.graph())?.matrix(form)?, space.vector()?);
    condenser.condense(&mut a)?.apply(&ties, &mut b)?;
    solve(&a, &b, &mut u)?;
    Ok(u)
}

/// With a modulus of one and no lateral contraction, stress equals strain.
fn cork() -> Result<Form<'static>> {
    Ok(Form::Elasticity(Material::new(1.0, 0.0)?.into()))
}

fn laplace() -> Form<'static> {
    Form::Diffusion(1.0.into())
}

fn fix_where(
    all: &mut Constraints,
    mesh: &Mesh,
    component: usize,
    is_held: impl Fn(Point) -> bool,
) -> Result<()> {
    let points = mesh.coordinates();
    all.fix_nodes((0..points.len()).filter(|&node| is_held(points[node])), component, |_| 0.0)
}

fn turned([x, y, z]: Point, angle: f64) -> Point {
    let (sin, cos) = angle.sin_cos();
    [cos * x - sin * y, sin * x + cos * y, z]
}

fn periodic_cell(space: &Space) -> Result<Constraints> {
    let mut all = Constraints::new(space);
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate().take(space.mesh().dimension()) {
        let shifted = |x: Point| [0, 1, 2].map(|k| x[k] + f64::from(k == axis));
        all.tie_sides(&*format!("{name}max"), &*format!("{name}min"), shifted)?;
    }
    Ok(all)
}

/// Two unit boxes side by side, with these divisions.
fn glued_boxes(
    comm: &Comm,
    element: Element,
    [left, right]: [usize; 2],
    device: &Device,
) -> Result<Mesh> {
    let mesh = Mesh::build(comm, "boxes", None, device, |builder| {
        add_box(builder, element, left, 0, |x| x)?;
        add_box(builder, element, right, 100_000, |[x, y, z]| [x + 1.0, y, z])
    });
    Ok(mesh?.with_seams(Seams::Glue))
}

/// A part of the ring between the radii 1 and 2.
fn ring(comm: &Comm, divisions: [usize; 2], angle: f64) -> Result<Mesh> {
    let strip = Mesh::unit_box(comm, Shape::Quadrilateral, &divisions, Order::Second)?;
    strip.mapped(|[x, y, _]| turned([1.0 + x, 0.0, 0.0], angle * y))
}
