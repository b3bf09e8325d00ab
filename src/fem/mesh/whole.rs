//! The whole mesh on one rank, checked and put in curve order. Nothing here depends on the number
//! of ranks.

use rayon::prelude::*;

use super::Findings;
use super::builder::{MeshBuilder, Origin};
use super::cell_order::{Keyed, along_curve, bounds_of_cells};
use super::groups::Groups;
use super::list::ElementList;
use super::numbering::Numbering;
use super::periodic::links_on_cells;
use super::sides::{Side, Sides};
use crate::error::{ensure, error};
use crate::fem::element::MAX_NODES;
use crate::fem::geometry::{Orientation, gather_offsets};
use crate::fem::table::Table;
use crate::fem::{Element, Order, Point};
use crate::{LocalOrdinal, Result};

/// Upright cells in curve order, on nodes numbered in the order that the cells first touch them.
#[derive(Default)]
pub(super) struct Whole {
    pub curved: bool,
    pub coordinates: Vec<Point>,
    pub labels: Vec<u64>,
    pub bodies: Vec<LocalOrdinal>,
    pub cells: ElementList,
    pub sides: Sides,
    pub groups: Groups,
    pub findings: Findings,
}

impl Whole {
    pub fn new(mut input: MeshBuilder, order: Option<Order>) -> Result<Self> {
        let kind = cell_kind(&input)?;
        let order = order.unwrap_or(kind.order());
        let curved = kind.order() == Order::Second && order == Order::Second;
        let bounds = bounds_of_cells(&input, kind.dimension());
        let (origins, others) = along_curve(&mut input, kind.dimension(), &bounds);
        let mut groups = std::mem::take(&mut input.groups);
        let cells = ElementList::gather(origins.par_iter().map(|&(_, cell)| input.element(cell)));

        let mut nodes = Numbering::new(&input);
        let mut cells = nodes.number_cells(cells, order)?;
        turn_upright(&mut cells, &nodes.coordinates, curved, bounds.space_dimension())
            .map_err(|cell| degenerate(&input, origins[cell].1))?;
        drop(origins);

        let side = |(_, origin): Keyed| {
            let (list, index) = input.element(origin);
            let vertices = list.vertices(index).iter().map(|&node| nodes.of_input[node as usize]);
            Side::new(vertices, list.marks[index])
        };
        let (marked, node_count) =
            (others.into_par_iter().map(side).collect(), nodes.coordinates.len());
        let (sides, (bodies, labels)) = rayon::join(
            || Sides::find(&cells, node_count, marked, &mut groups),
            || rayon::join(|| bodies(&cells, node_count), || nodes.labels()),
        );
        let (periodic, lost_pairs) = links_on_cells(&input, &nodes.of_input, &cells);
        let findings =
            Findings { notes: input.notes.iter().cloned().chain(lost_pairs).collect(), periodic };
        let coordinates = nodes.coordinates;
        Ok(Self { curved, coordinates, labels, bodies, cells, sides, groups, findings })
    }
}

/// One of the kinds of elements of the highest dimension, once they are seen to fit together.
fn cell_kind(input: &MeshBuilder) -> Result<Element> {
    let mut kinds: Vec<Element> =
        input.batches.iter().flat_map(|batch| batch.list.kinds()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let dimension = kinds.iter().map(|kind| kind.dimension()).max().unwrap_or(0);
    ensure!(
        dimension > 0,
        "the mesh has no cells; mesh the geometry, and put its interior in a physical group"
    );
    kinds.retain(|kind| kind.dimension() == dimension);
    for (a, b) in kinds.iter().flat_map(|a| kinds.iter().map(move |b| (a, b))) {
        let quadrilaterals_agree = a.shape().is_simplex()
            || b.shape().is_simplex()
            || a.is_serendipity() == b.is_serendipity();
        ensure!(
            a.order() == b.order() && quadrilaterals_agree,
            "{a} and {b} cells do not fit together in one mesh"
        );
    }
    Ok(kinds[0])
}

/// Mirrors the inverted cells. Fails with the first that is degenerate.
fn turn_upright(
    cells: &mut ElementList,
    coordinates: &[Point],
    curved: bool,
    space_dimension: usize,
) -> Result<(), usize> {
    let mut kinds: [Option<(Table, Vec<usize>)>; Element::ALL.len()] = Default::default();
    for kind in cells.kinds() {
        let geometry = if curved { kind } else { Element::new(kind.shape(), Order::First) };
        let mirror = kind.nodes_of(kind, kind.shape().mirror()).expect("cells are symmetric");
        kinds[kind as usize] = Some((Table::for_gradients(geometry, curved), mirror));
    }
    let turn = |offsets: &mut [Point; MAX_NODES],
                (cell, (&kind, nodes)): (_, (&Element, &mut [_]))| {
        let (table, mirror) = kinds[kind as usize].as_ref().expect("the kind was listed");
        let offsets = &mut offsets[..table.element.node_count()];
        gather_offsets(coordinates, nodes, offsets);
        let orientation = Orientation::of(table, offsets, space_dimension);
        if orientation == Orientation::Inverted {
            // Mirroring exchanges nodes in pairs.
            let pairs = mirror.iter().enumerate().filter(|&(node, &image)| node < image);
            pairs.for_each(|(node, &image)| nodes.swap(node, image));
        }
        (orientation == Orientation::Degenerate).then_some(cell)
    };
    let degenerate = cells.par_iter_mut().enumerate().map_with([[0.0; 3]; MAX_NODES], turn);
    degenerate.filter_map(|cell| cell).min().map_or(Ok(()), Err)
}

fn degenerate(input: &MeshBuilder, [batch, index]: Origin) -> crate::Error {
    let (batch, index) = (&input.batches[batch as usize], index as usize);
    let (tag, element) = (batch.tags[index], batch.list.elements[index]);
    let nodes: Vec<u64> =
        batch.list.nodes(index).iter().map(|&node| input.node_tags[node as usize]).collect();
    error!(
        InvalidInput,
        "element {tag}, a {element} on nodes {nodes:?}, is degenerate: flat or folded over itself"
    )
}

/// For each node, the lowest node that cells connect it to.
fn bodies(cells: &ElementList, node_count: usize) -> Vec<LocalOrdinal> {
    fn root(parents: &mut [LocalOrdinal], mut node: LocalOrdinal) -> LocalOrdinal {
        while parents[node as usize] != node {
            parents[node as usize] = parents[parents[node as usize] as usize];
            node = parents[node as usize];
        }
        node
    }
    let mut parents: Vec<LocalOrdinal> = (0..node_count as LocalOrdinal).collect();
    for nodes in (0..cells.len()).map(|cell| cells.nodes(cell)) {
        let mut lowest = root(&mut parents, nodes[0]);
        for &node in &nodes[1..] {
            if parents[node as usize] == lowest {
                continue;
            }
            let other = root(&mut parents, node);
            parents[lowest.max(other) as usize] = lowest.min(other);
            lowest = lowest.min(other);
        }
    }
    (0..node_count as LocalOrdinal).map(|node| root(&mut parents, node)).collect()
}
