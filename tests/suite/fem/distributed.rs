//! Meshes of which each rank gives a share, against those that rank 0 gives whole.

use std::collections::BTreeMap;

use sparsemble::fem::{
    Constraints, Element, Form, Integral, Mesh, MeshBuilder, Order, Place, Point, Shape, Space,
};
use sparsemble::{Comm, Device, GlobalOrdinal, LocalOrdinal, Result};

use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.host_cases(
        "fem::distributed",
        named![
            the_mesh_is_the_same_whoever_gives_it,
            bodies_and_seams_are_found_across_ranks,
            flaws_are_refused_on_every_rank,
        ],
    );
}

/// An element's kind, its nodes with their tags, and its groups.
type Given = (Element, Vec<(u64, Point)>, Vec<u32>);

/// The cells of a unit box that starts at `shift`, with scrambled tags. The half at low x is group 1.
fn cells(shape: Shape, order: Order, side: usize, shift: u64) -> Result<Vec<Given>> {
    let mesh = Mesh::unit_box(&Comm::serial(), shape, &vec![side; shape.dimension()], order)?;
    let (block, points) = (&mesh.cells()[0], mesh.coordinates());
    let node = |&node: &LocalOrdinal| {
        let [x, y, z] = points[node as usize];
        ((node as GlobalOrdinal * 7919 % 10007) << 40 | shift, [x + shift as f64, y, z])
    };
    let cell = |nodes: &[_]| {
        let nodes: Vec<_> = nodes.iter().map(node).collect();
        let groups = if nodes[0].1[0] < 0.5 { vec![1] } else { vec![] };
        (block.element(), nodes, groups)
    };
    Ok(block.nodes().chunks(block.element().node_count()).map(cell).collect())
}

/// Adds the elements whose tags pass. Nodes go in by ascending tag.
fn give(builder: &mut MeshBuilder, all: &[Given], passes: impl Fn(u64) -> bool) -> Result<()> {
    let own: Vec<_> = (0..).zip(all).filter(|&(tag, _)| passes(tag)).collect();
    let nodes: BTreeMap<_, _> = own.iter().flat_map(|(_, given)| given.1.clone()).collect();
    nodes.into_iter().try_for_each(|(tag, point)| builder.add_node(tag, point))?;
    own.into_iter().try_for_each(|(tag, (element, nodes, groups))| {
        let nodes: Vec<_> = nodes.iter().map(|node| node.0).collect();
        builder.add_element(tag, *element, &nodes, groups)
    })
}

/// The elements are dealt like cards, and the last rank names a group.
fn dealt(comm: &Comm, all: &[Given], order: Option<Order>, device: &Device) -> Result<Mesh> {
    Mesh::build_distributed(comm, "dealt", order, device, |builder| {
        if comm.rank() + 1 == comm.size() {
            builder.name_group(all[0].0.dimension(), 1, "low")?;
        }
        give(builder, all, |tag| tag as usize % comm.size() == comm.rank())
    })
}

fn the_mesh_is_the_same_whoever_gives_it(comm: &Comm, device: &Device) -> Result<()> {
    for (shape, side, given, wanted) in [
        (Shape::Line, 2, Order::First, Order::Second),
        (Shape::Triangle, 6, Order::First, Order::First),
        (Shape::Quadrilateral, 4, Order::Second, Order::First),
        (Shape::Tetrahedron, 2, Order::Second, Order::Second),
        (Shape::Hexahedron, 3, Order::First, Order::Second),
        (Shape::Pyramid, 2, Order::First, Order::Second),
    ] {
        let (mut all, dimension) = (cells(shape, given, side, 0)?, shape.dimension());
        // A facet of every other cell is in group 5, inside the body or not, and one cell comes twice.
        let (facet, corners): (_, &[usize]) = match shape {
            Shape::Line => (Element::Point1, &[0]),
            Shape::Triangle | Shape::Quadrilateral => (Element::Line2, &[0, 1]),
            Shape::Tetrahedron => (Element::Triangle3, &[0, 1, 2]),
            _ => (Element::Quadrilateral4, &[0, 1, 2, 3]),
        };
        let of_cell = |cell: &Given| (facet, corners.iter().map(|&k| cell.1[k]).collect(), vec![5]);
        all.extend(all.iter().step_by(2).map(of_cell).chain([all[1].clone()]).collect::<Vec<_>>());

        let found = dealt(comm, &all, Some(wanted), device)?;
        let whole = Mesh::build(
            &Comm::serial(),
            "whole",
            Some(wanted),
            &device.with_threads(1)?,
            |builder| {
                builder.name_group(dimension, 1, "low")?;
                give(builder, &all, |_| true)
            },
        )?;
        let counts = |mesh: &Mesh| [mesh.global_cells(), mesh.global_nodes()];
        assert_eq!(counts(&found), counts(&whole), "{shape:?}");
        for (node, &id) in found.node_ids().iter().enumerate() {
            let facts =
                |mesh: &Mesh, node: usize| (mesh.coordinates()[node], mesh.node_labels()[node]);
            assert_eq!(facts(&found, node), facts(&whole, id as usize), "{shape:?}");
        }
        let (block, count) = (&found.cells()[0], found.cells()[0].element().node_count());
        for (nodes, &id) in block.nodes().chunks(count).zip(block.ids()) {
            let expected = &whole.cells()[0].nodes()[count * id as usize..][..count];
            let ids = nodes.iter().map(|&node| found.node_ids()[node as usize]);
            assert!(
                ids.eq(expected.iter().map(|&node| node as GlobalOrdinal)),
                "{shape:?}, cell {id}"
            );
        }
        assert_eq!(integrals(&found)?, integrals(&whole)?, "{shape:?}");
    }
    Ok(())
}

/// Numbers whose bits depend on the groups, and on the order and the orientation of the facets.
fn integrals(mesh: &Mesh) -> Result<Vec<f64>> {
    let space = Space::scalar(mesh, &Device::host(mesh.comm())?.with_threads(1)?)?;
    let (mut b, mut y, mut numbers) = (space.vector()?, space.vector()?, Vec::new());
    for place in ["low", "5", "boundary"] {
        space.add_varying_load(&mut b, place, |[x, y, _], f| f[0] = (x + 2.0 * y).exp())?;
        numbers.push(Integral::over(&space, place)?.integrate(|p| 1.0 + p.normal()[1] * p.x()[0])?);
    }
    space.matrix(&Form::Diffusion(1.0.into()))?.apply(&b, &mut y)?;
    numbers.push(y.dot(&b)?);
    Ok(numbers)
}

fn bodies_and_seams_are_found_across_ranks(comm: &Comm, device: &Device) -> Result<()> {
    let square = |shift| cells(Shape::Triangle, Order::First, 5, shift);
    let held_at_low_x = |mesh: &Mesh| {
        let mut fixed = Constraints::new(&Space::scalar(mesh, device)?);
        fixed.fix("low", 0, |_| 0.0)?;
        fixed.check_holds_every_body()
    };
    held_at_low_x(&dealt(comm, &square(0)?, None, device)?)?;
    let apart = dealt(comm, &[square(0)?, square(2)?].concat(), None, device)?;
    assert!(apart.seam().is_none() && held_at_low_x(&apart).is_err());

    let touching = dealt(comm, &[square(0)?, square(1)?].concat(), None, device)?;
    assert!(touching.seam().is_some() && touching.nodes_in(Place::Boundary).is_err());
    Ok(())
}

fn flaws_are_refused_on_every_rank(comm: &Comm, device: &Device) -> Result<()> {
    let square = cells(Shape::Triangle, Order::First, 3, 0)?;
    let [a, b, c] = square[0].1[..] else { unreachable!() };
    let (far, loose) = (square[17].1[1], (1, [0.3, 0.1, 0.0]));
    for (element, nodes, cause) in [
        (Element::Triangle3, vec![a, b, loose], "overlap"),
        (Element::Triangle3, vec![a, b, (1, [0.1, 0.0, 0.0])], "degenerate"),
        (Element::Line2, vec![c, far], "lie on no cell"),
        (Element::Line2, vec![loose, a], "lie on no cell"),
    ] {
        let all = [square.clone(), vec![(element, nodes, vec![])]].concat();
        let error = dealt(comm, &all, None, device).unwrap_err().to_string();
        assert!(error.contains("dealt: ") && error.contains(cause), "{error}");
    }
    let error = Mesh::build_distributed(comm, "none", None, device, |_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("has no cells"), "{error}");
    Ok(())
}
