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
            hinges_are_those_of_the_whole_mesh,
            periodic_links_are_those_of_the_whole_mesh,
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

    // A small body lies far from the large one's boundary.
    let mut small = cells(Shape::Triangle, Order::First, 1, 1)?;
    for (_, [x, y, _]) in small.iter_mut().flat_map(|cell| &mut cell.1) {
        (*x, *y) = (0.42 + 0.1 * (*x - 1.0), 0.45 + 0.1 * *y);
    }
    let nested = dealt(comm, &[square(0)?, small].concat(), None, device)?;
    assert!(nested.seam().is_some_and(|seam| seam.contains("two bodies overlap")));
    Ok(())
}

/// Random squares or cubes of a grid make parts that span ranks, and meet at nodes and edges.
fn hinges_are_those_of_the_whole_mesh(comm: &Comm, device: &Device) -> Result<()> {
    let (mut random, mut verdicts) = (fastrand::Rng::with_seed(4), Vec::new());
    for trial in 0..16 {
        let (shape, side) = [(Shape::Quadrilateral, 5), (Shape::Hexahedron, 3)][trial % 2];
        let mut all = cells(shape, Order::First, side, 0)?;
        all.retain(|_| random.f64() < [0.6, 0.4][trial % 2]);
        let order = Some([Order::First, Order::Second][trial / 2 % 2]);
        let pins: Vec<bool> = (0..1000).map(|_| random.f64() < 0.15).collect();
        let verdict = |mesh: Mesh| -> Result<_> {
            let mut fixed = Constraints::new(&Space::displacement(&mesh, device)?);
            let ids = mesh.node_ids();
            for component in 0..shape.dimension() {
                let pinned = (0..ids.len()).filter(|&node| pins[ids[node] as usize]);
                fixed.fix_nodes(pinned, component, |_| 0.0)?;
            }
            let error = fixed.check_holds_every_body().err().map(|error| error.to_string());
            Ok((mesh.notes().to_vec(), error))
        };
        let whole = Mesh::build(comm, "whole", order, device, |mesh| give(mesh, &all, |_| true));
        let expected = verdict(whole?)?;
        assert_eq!(verdict(dealt(comm, &all, order, device)?)?, expected, "trial {trial}");
        verdicts.push(expected);
    }
    let turns = |error: &Option<String>| error.as_ref().is_some_and(|text| text.contains("hinge"));
    assert!(verdicts.iter().any(|(_, error)| turns(error)), "{verdicts:?}");
    assert!(verdicts.iter().any(|(notes, error)| !notes.is_empty() && error.is_none()));
    Ok(())
}

fn periodic_links_are_those_of_the_whole_mesh(comm: &Comm, device: &Device) -> Result<()> {
    let all = cells(Shape::Hexahedron, Order::First, 3, 0)?;
    let nodes: BTreeMap<_, _> = all.iter().flat_map(|cell| cell.1.clone()).collect();
    let pairs_along = |axis: usize| {
        let master = |mut point: Point| {
            point[axis] -= 1.0;
            nodes.iter().find(|node| *node.1 == point).map(|node| *node.0)
        };
        let pairs = nodes.iter().filter_map(move |(&tag, &point)| Some([tag, master(point)?]));
        // No cell has the node with tag 7.
        pairs.chain([[7, 0]]).collect::<Vec<_>>()
    };
    let build = |rank: usize, ranks: usize, builder: &mut MeshBuilder| {
        for axis in 0..2 {
            let own = pairs_along(axis).into_iter().skip(rank).step_by(ranks);
            builder.add_periodic_link(own.collect(), (axis == 0).then_some([0.5; 16]));
        }
        give(builder, &all, |tag| tag as usize % ranks == rank)
    };
    let (order, rank, ranks) = (Some(Order::Second), comm.rank(), comm.size());
    let found = Mesh::build_distributed(comm, "", order, device, |mesh| build(rank, ranks, mesh))?;
    let whole = Mesh::build(comm, "", order, device, |mesh| build(0, 1, mesh))?;
    assert_eq!((found.periodic_links(), found.notes()), (whole.periodic_links(), whole.notes()));
    assert!(rank > 0 || found.periodic_links().iter().map(|link| link.pairs.len()).eq([7 * 7; 2]));

    let mixed_up = Mesh::build_distributed(comm, "", order, device, |mesh| {
        mesh.add_periodic_link([pairs_along(0), pairs_along(1)].concat(), None);
        give(mesh, &all, |_| true)
    });
    assert!(mixed_up.unwrap_err().to_string().contains("two masters"));
    let uneven = Mesh::build_distributed(comm, "", order, device, |mesh| {
        (0..=rank).for_each(|_| mesh.add_periodic_link(Vec::new(), None));
        give(mesh, &all, |_| true)
    });
    assert_eq!(uneven.is_err(), ranks > 1);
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
