//! Building, partitioning and numbering meshes.

use sparsemble::fem::{Element, Form, Mesh, MeshBuilder, Order, Place, Shape, Space};
use sparsemble::{Comm, Device, Result};

use super::{assert_near, box_of, cell_elements};
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "fem::meshes",
        named![
            generated_and_built_boxes_have_the_same_outward_boundary,
            raising_the_order_gives_the_second_order_box,
            inverted_repeated_and_mixed_cells_make_one_solid,
            a_collapsed_hexahedron_is_a_wedge,
        ],
    );
    suite.host_cases(
        "fem::partition",
        named![
            ranks_get_compact_equal_pieces,
            unusable_meshes_are_refused,
            groups_are_found_by_name_or_number,
            a_junction_is_not_on_the_boundary
        ],
    );
}

/// The measure of a place.
pub fn measure<'a>(space: &Space, place: impl Into<Place<'a>>) -> Result<f64> {
    let mut b = space.vector()?;
    space.add_load(&mut b, place, &[1.0, 0.0, 0.0][..space.components()])?;
    b.sum()
}

/// The volume that the boundary encloses, by the divergence theorem: wrong if any facet faces
/// inwards.
fn enclosed_volume(space: &Space) -> Result<f64> {
    let mut b = space.vector()?;
    space.add_pressure(&mut b, Place::Boundary, -1.0)?;
    let position = space.interpolate(|x, u| u.iter_mut().zip(x).for_each(|(u, x)| *u = x + 0.5))?;
    Ok(b.dot(&position)? / space.components() as f64)
}

fn generated_and_built_boxes_have_the_same_outward_boundary(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    for element in cell_elements().filter(|element| element.dimension() > 1) {
        let generated = Mesh::unit_box(
            comm,
            element.shape(),
            &[3, 1, 2][..element.dimension()],
            element.order(),
        )?;
        assert_near(
            measure(&Space::displacement(&generated, device)?, "ymax")?,
            1.0,
            1e-14,
            element,
        );
        for mesh in [generated, box_of(comm, element, 2, device)?] {
            let space = Space::displacement(&mesh, device)?;
            assert_near(
                measure(&space, Place::Boundary)?,
                2.0 * element.dimension() as f64,
                1e-14,
                element,
            );
            assert_near(enclosed_volume(&space)?, 1.0, 1e-14, element);
        }
    }
    Ok(())
}

/// The corners of two cubes side by side along x, tagged 10 (x + 3y + 6z).
fn two_cubes(builder: &mut MeshBuilder) -> Result<()> {
    (0..12u32).rev().try_for_each(|n| {
        builder.add_node(10 * u64::from(n), [n % 3, n / 3 % 2, n / 6].map(f64::from))
    })
}

const LEFT_CUBE: [u64; 8] = [0, 10, 40, 30, 60, 70, 100, 90];
const RIGHT_CUBE: [u64; 8] = [10, 20, 50, 40, 70, 80, 110, 100];

fn raising_the_order_gives_the_second_order_box(comm: &Comm, device: &Device) -> Result<()> {
    let raised = Mesh::build(comm, "cubes", Some(Order::Second), device, |builder| {
        two_cubes(builder)?;
        builder.add_element(1, Element::Hexahedron8, &LEFT_CUBE, &[])?;
        builder.add_element(2, Element::Hexahedron8, &RIGHT_CUBE, &[])
    })?;
    let direct = Mesh::unit_box(comm, Shape::Hexahedron, &[2, 1, 1], Order::Second)?
        .mapped(|[x, y, z]| [2.0 * x, y, z])?;
    assert_eq!(raised.global_nodes(), 45);
    let norm =
        |mesh| Space::scalar(mesh, device)?.matrix(&Form::Diffusion(1.0.into()))?.norm_frobenius();
    assert_near(norm(&raised)?, norm(&direct)?, 1e-14, "the norm");
    // The nodes that were given keep the first labels, by tag.
    for (point, &label) in raised.coordinates().iter().zip(raised.node_labels()) {
        let is_corner = point.iter().all(|x| x.fract() == 0.0);
        assert!(if is_corner {
            label as f64 == point[0] + 3.0 * point[1] + 6.0 * point[2]
        } else {
            label >= 12
        });
    }
    Ok(())
}

fn inverted_repeated_and_mixed_cells_make_one_solid(comm: &Comm, device: &Device) -> Result<()> {
    for order in [Order::First, Order::Second] {
        let mesh = Mesh::build(comm, "cubes", Some(order), device, |builder| {
            two_cubes(builder)?;
            builder.add_node(u64::MAX, [9.0; 3])?;
            builder.add_element(
                1,
                Element::Hexahedron8,
                &[60, 70, 100, 90, 0, 10, 40, 30],
                &[1],
            )?;
            builder.add_element(2, Element::Wedge6, &[10, 20, 50, 70, 80, 110], &[2])?;
            builder.add_element(3, Element::Wedge6, &[10, 40, 50, 70, 100, 110], &[])?;
            builder.add_element(4, Element::Hexahedron8, &LEFT_CUBE, &[2])?;
            builder.add_element(5, Element::Quadrilateral4, &[10, 40, 100, 70], &[3])?;
            builder.add_element(6, Element::Line2, &[10, 50], &[4])?;
            builder.add_element(7, Element::Point1, &[40], &[5])
        })?;
        assert_eq!(mesh.global_cells(), 3);
        let space = Space::displacement(&mesh, device)?;
        for (group, size) in
            [("1", 1.0), ("2", 1.5), ("3", 1.0), ("4", 2f64.sqrt()), ("5", 1.0), ("boundary", 10.0)]
        {
            assert_near(measure(&space, group)?, size, 1e-14, group);
        }
        assert_near(enclosed_volume(&space)?, 2.0, 1e-14, "the volume");
    }
    Ok(())
}

fn a_collapsed_hexahedron_is_a_wedge(comm: &Comm, device: &Device) -> Result<()> {
    for order in [Order::First, Order::Second] {
        let mesh = Mesh::build(comm, "cubes", Some(order), device, |builder| {
            two_cubes(builder)?;
            builder.add_element(1, Element::Hexahedron8, &LEFT_CUBE, &[])?;
            builder.add_element(2, Element::Hexahedron8, &[10, 20, 20, 40, 70, 80, 80, 100], &[])
        })?;
        let space = Space::displacement(&mesh, device)?;
        assert_near(measure(&space, Place::Domain)?, 1.5, 1e-14, "the volume");
        assert_near(measure(&space, Place::Boundary)?, 7.0 + 2f64.sqrt(), 1e-14, "the surface");
    }
    Ok(())
}

fn ranks_get_compact_equal_pieces(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = box_of(comm, Element::Triangle3, 40, device)?;
    let ids = mesh.cells()[0].ids();
    assert!(
        ids.len().abs_diff(3200 / comm.size()) <= 1
            && ids.windows(2).all(|pair| pair[0] + 1 == pair[1])
    );
    // A compact piece has about half as many nodes as triangles; scattered triangles have three
    // times as many.
    assert!(
        (mesh.coordinates().len() as f64) < 0.62 * ids.len() as f64,
        "{} nodes",
        mesh.coordinates().len()
    );
    Ok(())
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error with `{words}`"));
    assert!(error.to_string().contains(words), "no `{words}` in: {error}");
}

fn unusable_meshes_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    if comm.size() > 1 {
        assert_refused(
            Mesh::unit_box(comm, Shape::Line, &[4 + comm.rank()], Order::First),
            "another box",
        );
    }
    type Elements = &'static [(Element, &'static [u64])];
    let cases: [(Elements, &str); 5] = [
        (&[], "cubes: the mesh has no cells"),
        (
            &[(Element::Tetrahedron4, &[0, 10, 30, 40])],
            "element 0, a 4-node tetrahedron on nodes [0, 10, 30, 40]",
        ),
        (&[(Element::Quadrilateral4, &[0, 10, 30, 40])], "degenerate"),
        (&[(Element::Line2, &[0, 5])], "names node 5"),
        (&[(Element::Line2, &[30, 40]), (Element::Line3, &[0, 20, 10])], "do not fit together"),
    ];
    for (elements, words) in cases {
        let mesh = Mesh::build(comm, "cubes", None, device, |builder| {
            two_cubes(builder)?;
            (0..).zip(elements).try_for_each(|(tag, &(element, nodes))| {
                builder.add_element(tag, element, nodes, &[])
            })
        });
        assert!(mesh.as_ref().is_err_and(sparsemble::Error::is_shared));
        assert_refused(mesh, words);
    }
    let square = Mesh::unit_box(comm, Shape::Triangle, &[2, 2], Order::First)?;
    assert_refused(square.mapped(|[x, y, z]| [y, x, z]), "inside out");
    assert_refused(
        Mesh::unit_box(comm, Shape::Hexahedron, &[2, 2], Order::First),
        "3 positive numbers",
    );
    assert_refused(
        Mesh::unit_box(comm, Shape::Hexahedron, &[usize::MAX; 3], Order::First),
        "too many cells",
    );
    Ok(())
}

fn groups_are_found_by_name_or_number(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::build(comm, "cubes", None, device, |builder| {
        two_cubes(builder)?;
        builder.add_element(1, Element::Hexahedron8, &LEFT_CUBE, &[1])?;
        builder.add_element(2, Element::Quadrilateral4, &[0, 10, 40, 30], &[1])?;
        builder.add_element(3, Element::Line2, &[10, 20], &[7])?;
        builder.name_group(2, 1, "the floor")?;
        builder.name_group(0, 9, "unused")
    })?;
    for (group, dimension) in
        [("the floor", 2), ("surface:1", 2), ("volume:1", 3), ("boundary", 2), ("domain", 3)]
    {
        assert_eq!(mesh.dimension_of(group)?, dimension, "{group}");
    }
    assert_refused(mesh.dimension_of("1"), "ambiguous");
    assert_refused(
        mesh.dimension_of("roof"),
        r#"the mesh has volume:1, "the floor" (surface:1), curve:7"#,
    );
    assert_refused(mesh.dimension_of("7"), "lie on no cell");
    assert_refused(mesh.dimension_of("unused"), "no elements");
    Ok(())
}

fn a_junction_is_not_on_the_boundary(comm: &Comm, device: &Device) -> Result<()> {
    let tripod = Mesh::build(comm, "tripod", None, device, |builder| {
        two_cubes(builder)?;
        [10, 30, 60]
            .into_iter()
            .try_for_each(|foot| builder.add_element(foot, Element::Line2, &[0, foot], &[]))
    })?;
    assert_eq!(measure(&Space::scalar(&tripod, device)?, Place::Boundary)?, 3.0);
    Ok(())
}
