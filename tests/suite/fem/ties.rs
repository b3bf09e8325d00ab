//! Periodic sides, glued seams, sliding and rigid groups, against exact solutions.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use fastrand::Rng;
use sparsemble::fem::{
    Constraints, Element, Form, Material, Mesh, Order, Place, Point, Seams, Shape, Space,
};
use sparsemble::{Comm, Condenser, Device, Result, Vector};

use super::meshes::{assert_refused, measure};
use super::soundness::add_box;
use super::{assert_near, bump, cell_elements, solve};
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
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
    ties.distribute(&mut u).map(|()| u)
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

fn the_corners_of_a_periodic_cell_are_one_node(comm: &Comm, device: &Device) -> Result<()> {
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
fn a_sector_behaves_as_the_whole_disc(comm: &Comm, device: &Device) -> Result<()> {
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

fn a_block_slides_along_slanted_walls(comm: &Comm, device: &Device) -> Result<()> {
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

/// Pure bending is quadratic, so second-order cells are exact.
fn a_rigid_end_carries_a_moment(comm: &Comm, device: &Device) -> Result<()> {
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

fn hanging_nodes_pass_the_patch_test(comm: &Comm, device: &Device) -> Result<()> {
    for element in cell_elements() {
        let dimension = element.dimension();
        let divisions = match (dimension, element.order()) {
            // An odd number of pyramids would put triangles against quadrilaterals.
            _ if element.shape() == Shape::Pyramid => [2, 4],
            (3, Order::Second) => [1, 2],
            (3, _) => [4, 2],
            _ => [2, 6],
        };
        let mesh = glued_boxes(comm, element, divisions, device)?;
        pass_patch_test(&Space::scalar(&mesh, device)?, &laplace(), element)?;
        if dimension < 3 || element == Element::Hexahedron8 {
            pass_patch_test(&Space::displacement(&mesh, device)?, &cork()?, element)?;
        }
    }
    Ok(())
}

fn pass_patch_test(space: &Space, form: &Form, element: Element) -> Result<()> {
    let linear = |x: Point, c: usize| 1.0 + (1.0 + c as f64) * x[0] - 2.0 * x[1] + 3.0 * x[2];
    let mut all = Constraints::new(space);
    (0..space.components()).try_for_each(|c| all.fix(Place::Boundary, c, |x| linear(x, c)))?;
    let u = solution(space, form, &all, space.vector()?)?;
    let exact = |x: Point, u: &mut [f64]| (0..u.len()).for_each(|c| u[c] = linear(x, c));
    assert_near(space.l2_error(&u, exact)?, 0.0, 1e-10, element);
    Ok(())
}

/// A sheared quadtree or octree of up to three levels, whose neighbours may differ by two.
fn random_tree(
    comm: &Comm,
    element: Element,
    order: Order,
    seed: u64,
    device: &Device,
) -> Result<Mesh> {
    const SIZE: u64 = 8;
    let mesh = Mesh::build(comm, "tree", Some(order), device, |builder| {
        let (mut rng, mut open) = (Rng::with_seed(seed), vec![([0; 3], SIZE)]);
        while let Some((origin, size)) = open.pop() {
            let corners = |step: u64| {
                let at =
                    move |corner: Point| [0, 1, 2].map(|k| origin[k] + step * corner[k] as u64);
                element.reference_nodes().into_iter().map(at)
            };
            if size == SIZE || (size > 1 && rng.f64() < 1.0 / element.dimension() as f64) {
                open.extend(corners(size / 2).map(|corner| (corner, size / 2)));
                continue;
            }
            let mut tags = Vec::new();
            for node in corners(size) {
                let [x, y, z] = node.map(|k| k as f64 / SIZE as f64);
                tags.push(node[0] + 100 * (node[1] + 100 * node[2]));
                builder
                    .add_node(tags[tags.len() - 1], turned([x + 0.3 * y, y + 0.2 * z, z], 0.4))?;
            }
            builder.add_element(tags[0], element, &tags, &[])?;
        }
        Ok(())
    });
    Ok(mesh?.with_seams(Seams::Glue))
}

fn random_trees_pass_the_patch_test(comm: &Comm, device: &Device) -> Result<()> {
    for element in [Element::Quadrilateral4, Element::Hexahedron8] {
        for (seed, order) in (0..4).zip([Order::First, Order::Second].into_iter().cycle()) {
            let mesh = random_tree(comm, element, order, seed, device)?;
            pass_patch_test(&Space::scalar(&mesh, device)?, &laplace(), element)?;
            if order == Order::First {
                pass_patch_test(&Space::displacement(&mesh, device)?, &cork()?, element)?;
            }
        }
    }
    Ok(())
}

fn the_bits_are_those_of_one_host_rank(comm: &Comm, device: &Device) -> Result<()> {
    let norms = |comm: &Comm, device: &Device| -> Result<_> {
        let mesh = random_tree(comm, Element::Quadrilateral4, Order::Second, 1, device)?;
        let space = Space::displacement(&mesh, device)?;
        let (mut all, mut b) = (Constraints::new(&space), space.vector()?);
        all.slide(Place::Boundary)?;
        space.add_load(&mut b, Place::Domain, &[1.0, 2.0])?;
        let u = solution(&space, &cork()?, &all, b)?;
        Ok([u.norm_1()?, u.norm_2()?, u.sum()?])
    };
    let serial = Comm::serial();
    assert_eq!(norms(comm, device)?, norms(&serial, &Device::host(&serial)?)?);
    Ok(())
}

/// A ring in a round hole can turn, wherever it was cut.
fn a_wall_stays_smooth_across_ties(comm: &Comm, device: &Device) -> Result<()> {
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

fn a_fixed_node_bears_its_partner(comm: &Comm, device: &Device) -> Result<()> {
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
    ties.distribute(&mut u)?;
    assert_near(u.norm_inf()?, 2.125, 1e-12, "the maximum");
    let at_end = space.interpolate(|x, mark| mark[0] = f64::from(x[0] == 1.0))?;
    assert_near(lifting.reactions(&u, &load)?.dot(&at_end)?, -1.0, 1e-12, "the reaction");
    Ok(())
}

fn a_seam_between_unrelated_meshes_does_not_lock(comm: &Comm, device: &Device) -> Result<()> {
    let error = |divisions| {
        let space =
            Space::scalar(&glued_boxes(comm, Element::Quadrilateral4, divisions, device)?, device)?;
        let (mut all, mut b) = (Constraints::new(&space), space.vector()?);
        let exact = |[x, y, _]: Point| bump([0.5 * x, y, 0.0], 2);
        all.fix(Place::Boundary, 0, |_| 0.0)?;
        space.add_varying_load(&mut b, Place::Domain, |x, f| f[0] = 1.25 * PI * PI * exact(x))?;
        space.l2_error(&solution(&space, &laplace(), &all, b)?, |x, u| u[0] = exact(x))
    };
    let (coarse, fine) = (error([5, 7])?, error([11, 14])?);
    assert!(fine < 0.35 * coarse && fine < 0.01, "the errors are {coarse} and {fine}");
    Ok(())
}

/// A part of the ring between the radii 1 and 2.
fn ring(comm: &Comm, divisions: [usize; 2], angle: f64) -> Result<Mesh> {
    let strip = Mesh::unit_box(comm, Shape::Quadrilateral, &divisions, Order::Second)?;
    strip.mapped(|[x, y, _]| turned([1.0 + x, 0.0, 0.0], angle * y))
}

fn a_glued_ring_has_only_its_rims_for_a_boundary(comm: &Comm, device: &Device) -> Result<()> {
    let space = Space::scalar(&ring(comm, [2, 16], TAU)?.with_seams(Seams::Glue), device)?;
    assert_near(measure(&space, Place::Boundary)?, 3.0 * TAU, 1e-3, "the boundary");
    assert_near(measure(&space, "ymin")?, 1.0, 1e-12, "a group on the seam");
    let notes = Constraints::new(&space).notes();
    assert!(
        comm.rank() > 0 || notes == ["glued 5 node(s) to the other side of a seam"],
        "{notes:?}"
    );
    Ok(())
}

/// Lamé's solution under a pressure of one from inside is `(4 / r - r) / 5`.
fn a_ring_slides_in_a_round_hole(comm: &Comm, device: &Device) -> Result<()> {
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

fn ties_hold_what_they_can(comm: &Comm, device: &Device) -> Result<()> {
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

fn ties_that_cannot_be_meant_are_refused(comm: &Comm, device: &Device) -> Result<()> {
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
