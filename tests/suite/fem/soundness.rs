//! Meshes that cannot mean what they say are refused, and odd but sound ones are not.

use std::f64::consts::TAU;

use sparsemble::fem::{
    Constraints, Element, Form, Material, Mesh, MeshBuilder, Order, Place, Point, Seams, Shape,
    Space,
};
use sparsemble::{Comm, Device, GlobalOrdinal, Result};

use super::meshes::{assert_refused, measure};
use super::{assert_near, cell_elements};
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.host_cases(
        "fem::soundness",
        named![
            overlapping_neighbours_are_refused,
            a_fold_at_a_node_is_refused,
            a_quarter_point_cell_is_sound,
            seams_are_found_between_cells_of_every_kind,
            a_seam_is_no_boundary_unasked,
            bodies_that_overlap_have_a_seam,
            a_map_that_closes_a_ring_makes_a_seam,
            periodic_sides_may_touch,
            a_plate_in_space_has_no_seam_at_its_corners,
            a_web_on_the_nodes_of_its_flange_is_sound,
            a_web_that_ends_on_a_flange_is_a_seam,
            a_glued_web_carries_a_linear_field,
            a_rib_on_a_curved_shell_is_a_seam,
            a_map_that_bends_a_strip_onto_itself_makes_a_seam,
            a_hinge_is_singular_unless_it_is_held,
            hinges_agree_with_the_rank_of_the_matrix,
        ],
    );
}

/// Adds a unit box that is moved by `to`, on nodes of its own with tags from `first`.
pub fn add_box(
    builder: &mut MeshBuilder,
    element: Element,
    divisions: usize,
    first: u64,
    to: impl Fn(Point) -> Point,
) -> Result<()> {
    let divisions = vec![divisions; element.dimension()];
    let mesh = Mesh::unit_box(&Comm::serial(), element.shape(), &divisions, element.order())?;
    (first..).zip(mesh.coordinates()).try_for_each(|(tag, &x)| builder.add_node(tag, to(x)))?;
    let cells = &mesh.cells()[0];
    (first..).zip(cells.nodes().chunks(cells.element().node_count())).try_for_each(
        |(tag, nodes)| {
            let tags =
                nodes[..element.node_count()].iter().map(|&node| first + node as GlobalOrdinal);
            builder.add_element(tag, element, &tags.collect::<Vec<_>>(), &[])
        },
    )
}

/// Cells of one kind, on points that are tagged from 0.
fn mesh_of(
    comm: &Comm,
    element: Element,
    points: &[Point],
    cells: &[&[u64]],
    device: &Device,
) -> Result<Mesh> {
    Mesh::build(comm, "mesh", None, device, |builder| {
        (0..).zip(points).try_for_each(|(tag, &point)| builder.add_node(tag, point))?;
        (0..).zip(cells).try_for_each(|(tag, nodes)| builder.add_element(tag, element, nodes, &[]))
    })
}

fn overlapping_neighbours_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    // The middle node is pushed past its neighbours, which turns some simplices over.
    for element in [Element::Line2, Element::Triangle3, Element::Tetrahedron4] {
        let push = |x: Point| {
            let is_middle = x[..element.dimension()].iter().all(|&x| x == 0.5);
            [x[0] + if is_middle { 0.8 } else { 0.0 }, x[1], x[2]]
        };
        let mesh =
            Mesh::build(comm, "box", None, device, |builder| add_box(builder, element, 2, 0, push));
        assert_refused(mesh, "on the same side of their common facet");
    }
    Ok(())
}

/// A triangle whose first mid-side node is at `middle` along its edge.
fn triangle_with(comm: &Comm, middle: f64, device: &Device) -> Result<Mesh> {
    let points = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [middle, 0.0], [0.5, 0.5], [0.0, 0.5]];
    let points = points.map(|[x, y]| [x, y, 0.0]);
    mesh_of(comm, Element::Triangle6, &points, &[&[0, 1, 2, 3, 4, 5]], device)
}

fn a_fold_at_a_node_is_refused(comm: &Comm, device: &Device) -> Result<()> {
    assert_refused(triangle_with(comm, 0.24, device), "folded at its node at [0.0, 0.0, 0.0]");
    let dart = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.45, 0.45, 0.0], [0.0, 1.0, 0.0]];
    let mesh = mesh_of(comm, Element::Quadrilateral4, &dart, &[&[0, 1, 2, 3]], device);
    assert_refused(mesh, "folded at its node at [0.45, 0.45, 0.0]");
    for (element, top) in [
        (Element::Hexahedron8, &dart.map(|[x, y, _]| [x, y, 1.0])[..]),
        (Element::Pyramid5, &[[0.2, 0.2, 1.0]]),
    ] {
        let (points, nodes) = ([&dart, top].concat(), [0, 1, 2, 3, 4, 5, 6, 7]);
        let mesh = mesh_of(comm, element, &points, &[&nodes[..points.len()]], device);
        assert_refused(mesh, "folded at its node at [0.45, 0.45, ");
    }
    Ok(())
}

fn a_quarter_point_cell_is_sound(comm: &Comm, device: &Device) -> Result<()> {
    // Rounded coordinates give the Jacobian at the tip either sign.
    for middle in [0.249_999, 0.25, 0.250_001] {
        let space = Space::displacement(&triangle_with(comm, middle, device)?, device)?;
        let u = space.interpolate(|x, u| u[0] = x[0])?;
        let stress = space.stress(&Material::new(3.0, 0.0)?.into(), &u)?;
        stress.values().chunks(6).for_each(|stress| assert_near(stress[0], 3.0, 1e-12, middle));
    }
    Ok(())
}

fn seams_are_found_between_cells_of_every_kind(comm: &Comm, device: &Device) -> Result<()> {
    for element in cell_elements() {
        let side_by_side = |divisions, gap: f64| {
            Mesh::build(comm, "boxes", None, device, |builder| {
                add_box(builder, element, 1, 0, |x| x)?;
                add_box(builder, element, divisions, 1000, |[x, y, z]| [x + 1.0 + gap, y, z])
            })
        };
        for divisions in [1, 2] {
            let mesh = side_by_side(divisions, 0.0)?;
            assert!(mesh.seam().is_some_and(|seam| seam.contains("seam at [")), "{element}");
            assert_eq!(mesh.seam_nodes().is_empty(), comm.rank() > 0, "{element}");
            if comm.size() == 1 {
                assert_weights_give_positions(&mesh);
            }
        }
        assert_eq!(side_by_side(1, 1e-4)?.seam(), None, "{element}");
    }
    Ok(())
}

fn assert_weights_give_positions(mesh: &Mesh) {
    let at = |id| mesh.coordinates()[mesh.node_ids().iter().position(|&n| n == id).unwrap()];
    for (node, axis) in mesh.seam_nodes().iter().flat_map(|node| [0, 1, 2].map(|k| (node, k))) {
        let terms = node.facet.iter().zip(&node.weights).map(|(&id, weight)| weight * at(id)[axis]);
        assert_near(terms.sum(), at(node.node)[axis], 1e-12, format!("{node:?}"));
    }
}

fn a_seam_is_no_boundary_unasked(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::build(comm, "squares", None, device, |builder| {
        add_box(builder, Element::Triangle3, 2, 0, |x| x)?;
        add_box(builder, Element::Quadrilateral4, 3, 100, |[x, y, z]| [x + 1.0, y, z])
    })?;
    let space = Space::scalar(&mesh, device)?;
    let (mut a, mut b) = (space.matrix(&Form::Mass(1.0.into()))?, space.vector()?);
    assert_refused(measure(&space, "boundary"), "Seams::Open");
    assert_refused(Constraints::new(&space).fix(Place::Boundary, 0, |_| 0.0), "seam at [1.0");
    assert_refused(Constraints::new(&space).apply(&mut a, &mut b), "seam at [1.0");
    let cracked = Space::scalar(&mesh.with_seams(Seams::Open), device)?;
    assert_near(measure(&cracked, Place::Boundary)?, 8.0, 1e-14, "both sides of the crack");
    Ok(())
}

fn bodies_that_overlap_have_a_seam(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::build(comm, "inclusion", None, device, |builder| {
        add_box(builder, Element::Tetrahedron4, 2, 0, |x| x)?;
        add_box(builder, Element::Tetrahedron4, 1, 100, |x| x.map(|x| 0.4 + 0.3 * x))
    })?;
    assert!(mesh.seam().is_some_and(|seam| seam.contains("two bodies overlap")));
    Ok(())
}

fn a_map_that_closes_a_ring_makes_a_seam(comm: &Comm, _: &Device) -> Result<()> {
    for (turn, has_seam) in [(0.999, false), (1.0, true)] {
        let strip = Mesh::unit_box(comm, Shape::Quadrilateral, &[2, 12], Order::Second)?;
        let ring = |[x, y, _]: Point| {
            let (sin, cos) = (turn * TAU * y).sin_cos();
            [(1.0 + x) * cos, (1.0 + x) * sin, 0.0]
        };
        let tube = |[x, y, _]: Point| [ring([0.0, y, 0.0])[0], ring([0.0, y, 0.0])[1], x];
        assert_eq!(strip.clone().mapped(ring)?.seam().is_some(), has_seam);
        assert_eq!(strip.mapped(tube)?.seam().is_some(), has_seam);
    }
    Ok(())
}

fn periodic_sides_may_touch(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::build(comm, "loop", None, device, |builder| {
        let circle = |[t, ..]: Point| [(TAU * t).cos(), (TAU * t).sin(), 0.0];
        builder.add_periodic_link(vec![[8, 0]], None);
        add_box(builder, Element::Line2, 8, 0, circle)
    })?;
    assert_eq!(mesh.seam(), None);
    Ok(())
}

fn a_plate_in_space_has_no_seam_at_its_corners(comm: &Comm, device: &Device) -> Result<()> {
    for (element, slope) in embedded_elements().flat_map(|e| [0.0, 0.3, 1.7].map(|s| (e, s))) {
        let tilted = |[x, y, _]: Point| [slope * x, y, x];
        let mesh = Mesh::build(comm, "plate", None, device, |b| add_box(b, element, 2, 0, tilted))?;
        assert_eq!(mesh.seam(), None, "{element}");
    }
    Ok(())
}

/// Three plates at one edge, of which the last may lie on the first. A fourth keeps them out of a plane.
fn a_web_on_the_nodes_of_its_flange_is_sound(comm: &Comm, device: &Device) -> Result<()> {
    let plates = |last: [f64; 2]| {
        let ends = [[0.0, 0.0], [1.0, 0.0], [-1.0, 0.0], last];
        let points = ends.map(|[x, z]| [[x, 0.0, z], [x, 1.0, z]]).concat();
        let points = [&points[..], &[[1.0, 0.0, 1.0], [1.0, 1.0, 1.0]]].concat();
        let cells: [&[u64]; 4] = [&[0, 2, 3, 1], &[0, 4, 5, 1], &[0, 6, 7, 1], &[2, 8, 9, 3]];
        mesh_of(comm, Element::Quadrilateral4, &points, &cells, device)
    };
    let space = Space::scalar(&plates([0.0, 1.0])?, device)?;
    assert_near(measure(&space, Place::Boundary)?, 11.0, 1e-14, "all edges but the two joints");
    assert_refused(plates([0.5, 0.0]), "on the same side of their common facet");
    Ok(())
}

/// A flange in the plane z = 0, and a web that stands `gap` above it from x = `foot` to x = `end`.
fn tee(
    comm: &Comm,
    element: Element,
    [foot, end, gap]: [f64; 3],
    divisions: usize,
    device: &Device,
) -> Result<Mesh> {
    Mesh::build(comm, "tee", None, device, |builder| {
        add_box(builder, element, 4, 0, |x| x)?;
        let web = |[up, y, _]: Point| [foot + (end - foot) * y, y, gap + up];
        add_box(builder, element, divisions, 1000, web)
    })
}

fn embedded_elements() -> impl Iterator<Item = Element> {
    cell_elements().filter(|element| element.dimension() < 3)
}

/// Across the flange's cells, and along its edges with finer, equal and coarser ones.
const WEBS: [([f64; 2], usize); 4] = [([0.3, 0.6], 3), ([0.5; 2], 8), ([0.5; 2], 4), ([0.5; 2], 1)];

fn a_web_that_ends_on_a_flange_is_a_seam(comm: &Comm, device: &Device) -> Result<()> {
    for (element, ([foot, end], divisions)) in
        embedded_elements().flat_map(|e| WEBS.map(|w| (e, w)))
    {
        let mesh = tee(comm, element, [foot, end, 0.0], divisions, device)?;
        assert!(mesh.seam().is_some_and(|seam| seam.contains("on the middle")), "{element}");
        if comm.size() == 1 {
            assert_weights_give_positions(&mesh);
        }
        assert_eq!(tee(comm, element, [foot, end, 1e-4], divisions, device)?.seam(), None);
    }
    Ok(())
}

/// The web is held through the flange alone, and each node of its foot follows the flange.
fn a_glued_web_carries_a_linear_field(comm: &Comm, device: &Device) -> Result<()> {
    for element in [Element::Line3, Element::Triangle3, Element::Quadrilateral9] {
        let mesh = tee(comm, element, [0.3, 0.6, 0.0], 3, device)?.with_seams(Seams::Glue);
        let space = Space::scalar(&mesh, device)?;
        let rim = if element.dimension() == 1 { 3.0 } else { 6.0 + 1.09f64.sqrt() };
        assert_near(measure(&space, Place::Boundary)?, rim, 1e-13, element);
        let (mut held, points) = (Constraints::new(&space), mesh.coordinates());
        let is_held = |&node: &usize| points[node][2] == 0.0 && points[node][0] % 1.0 == 0.0;
        let field = |[x, y, _]: Point| if element.dimension() == 1 { x } else { y };
        held.fix_nodes((0..points.len()).filter(is_held), 0, field)?;
        held.check_holds_every_body()?;
        let (ties, exact) = (held.close()?, space.interpolate(|x, u| u[0] = field(x))?);
        let mut tied = exact.try_clone()?;
        ties.distribute(&mut tied)?;
        tied.axpy(-1.0, &exact)?;
        assert!(tied.norm_inf()? < 1e-13, "{element}");
        let foot = if element.dimension() == 1 { 1 } else { 1 + 3 * element.order() as usize };
        let notes = held.notes();
        assert!(comm.rank() > 0 || notes[0].contains(&format!(" {foot} ")), "{notes:?}");
    }
    Ok(())
}

/// The rib's nodes are on the true cylinder, and so off the shell's cells.
fn a_rib_on_a_curved_shell_is_a_seam(comm: &Comm, device: &Device) -> Result<()> {
    let polar = |radius: f64, angle: f64, z| [radius * angle.cos(), radius * angle.sin(), z];
    for element in embedded_elements() {
        let ribbed = |gap: f64, twist: f64| {
            Mesh::build(comm, "shell", None, device, |builder| {
                add_box(builder, element, 6, 0, |[t, z, _]| polar(1.0, 1.5 * t, z))?;
                let rib = |[r, z, _]: Point| polar(1.0 + gap + r, 0.6 + twist * z, z);
                add_box(builder, element, 5, 1000, rib)
            })
        };
        for twist in [0.0, 0.5] {
            assert!(ribbed(0.0, twist)?.seam().is_some(), "{element}");
            assert_eq!(ribbed(0.03, twist)?.seam(), None, "{element}");
        }
    }
    Ok(())
}

/// The strip takes the shape of a 6, whose end meets cells that have no facet on the boundary.
fn a_map_that_bends_a_strip_onto_itself_makes_a_seam(comm: &Comm, _: &Device) -> Result<()> {
    for (gap, has_seam) in [(0.0, true), (1e-3, false)] {
        let path =
            [[0.0, 0.0], [1.0, 0.0], [2.0, 0.0], [3.0, 0.0], [3.0, 1.0], [1.4, 1.0], [1.4, gap]];
        let six = |[t, y, _]: Point| {
            let [x, z] = path[(6.0 * t).round() as usize];
            [x, if z == gap && x == 1.4 { 0.4 + 0.2 * y } else { y }, z]
        };
        for (shape, divisions) in [(Shape::Line, &[6][..]), (Shape::Triangle, &[6, 5])] {
            let on_axis =
                |x: Point| if shape == Shape::Line { [six(x)[0], 0.0, six(x)[2]] } else { six(x) };
            let strip = Mesh::unit_box(comm, shape, divisions, Order::First)?.mapped(on_axis)?;
            assert_eq!(strip.seam().is_some(), has_seam, "{shape:?}");
        }
    }
    Ok(())
}

/// Unit squares or cubes at these places, with their nodes merged.
fn voxels(comm: &Comm, dimension: usize, places: &[[u64; 3]], device: &Device) -> Result<Mesh> {
    let element = if dimension == 2 { Element::Quadrilateral4 } else { Element::Hexahedron8 };
    Mesh::build(comm, "voxels", None, device, |builder| {
        for place in places {
            let mut tags = Vec::new();
            for corner in element.reference_nodes() {
                let node = [0, 1, 2].map(|axis| place[axis] + corner[axis] as u64);
                tags.push(node[0] + 100 * (node[1] + 100 * node[2]));
                builder.add_node(tags[tags.len() - 1], node.map(|x| x as f64))?;
            }
            builder.add_element(tags[0], element, &tags, &[])?;
        }
        Ok(())
    })
}

fn clamped_where(space: &Space, is_held: impl Fn(Point) -> bool) -> Result<Constraints> {
    let (mut fixed, points) = (Constraints::new(space), space.mesh().coordinates());
    for component in 0..space.components() {
        let nodes = (0..points.len()).filter(|&node| is_held(points[node]));
        fixed.fix_nodes(nodes, component, |_| 0.0)?;
    }
    Ok(fixed)
}

fn a_hinge_is_singular_unless_it_is_held(comm: &Comm, device: &Device) -> Result<()> {
    for (dimension, second) in [(2, [1, 1, 0]), (3, [1, 1, 0]), (3, [1, 1, 1])] {
        let mesh = voxels(comm, dimension, &[[0; 3], second], device)?;
        assert!(mesh.notes()[0].contains("hinge at [1.0, 1.0, "));
        let (scalar, solid) = (Space::scalar(&mesh, device)?, Space::displacement(&mesh, device)?);
        clamped_where(&scalar, |x| x[0] == 0.0)?.check_holds_every_body()?;
        let one_end = clamped_where(&solid, |x| x[0] == 0.0)?;
        assert_refused(one_end.check_holds_every_body(), "hinge at [1.0, 1.0, ");
        clamped_where(&solid, |x| x[0] != 1.0)?.check_holds_every_body()?;
    }
    // Two squares on a pin each make an arch, unless the pins are in line with the hinge.
    let arch = Space::displacement(&voxels(comm, 2, &[[0; 3], [1, 1, 0]], device)?, device)?;
    let pinned = |second| clamped_where(&arch, |x| x == [0.0; 3] || x == second);
    pinned([2.0, 1.0, 0.0])?.check_holds_every_body()?;
    assert_refused(pinned([2.0, 2.0, 0.0])?.check_holds_every_body(), "hinge");
    Ok(())
}

fn hinges_agree_with_the_rank_of_the_matrix(comm: &Comm, device: &Device) -> Result<()> {
    let (mut random, mut singular) = (fastrand::Rng::with_seed(3), 0);
    const TRIALS: usize = 24;
    for trial in 0..TRIALS {
        // Most of the black fields of a chessboard, which touch only at nodes or edges.
        let (dimension, [wide, deep]) = if trial % 3 == 0 { (3, [3, 2]) } else { (2, [4, 1]) };
        let fields = (0..wide * wide * deep).map(|n| [n % wide, n / wide % wide, n / wide / wide]);
        let black = fields.filter(|place| place.iter().sum::<u64>() % 2 == 0);
        let places: Vec<_> = black.filter(|_| random.f64() < 0.85).collect();
        let pins: Vec<bool> = (0..125).map(|_| random.f64() < 0.3).collect();
        let is_pinned = |[x, y, z]: Point| pins[(x + 5.0 * y + 25.0 * z) as usize];
        let clamped = |comm: &Comm, device: &Device| {
            let space = Space::displacement(&voxels(comm, dimension, &places, device)?, device)?;
            clamped_where(&space, is_pinned).map(|fixed| (space, fixed))
        };
        let alone = Comm::serial();
        let (space, fixed) = clamped(&alone, &Device::host(&alone)?)?;
        let mut a = space.matrix(&Form::Elasticity(Material::new(1.0, 0.3)?.into()))?;
        fixed.apply(&mut a, &mut space.vector()?)?;
        let is_singular = super::dense(&a)?.symmetric_eigenvalues().min() < 1e-10;
        let verdict = clamped(comm, device)?.1.check_holds_every_body();
        assert_eq!(verdict.is_err(), is_singular, "{places:?}: {verdict:?}");
        singular += usize::from(is_singular);
    }
    assert!((4..=TRIALS - 4).contains(&singular), "{singular} were singular");
    Ok(())
}
