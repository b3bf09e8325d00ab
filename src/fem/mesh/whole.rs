//! The whole mesh on one rank, checked and put in curve order. Nothing here depends on the number
//! of ranks.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::builder::{ElementList, MeshBuilder, next_ordinal, vertex_key};
use super::curve::Curve;
use super::groups::Groups;
use super::sides::Sides;
use crate::error::{ensure, error};
use crate::fem::element::MAX_NODES;
use crate::fem::geometry::{Bounds, Orientation, gather_offsets, mean};
use crate::fem::table::Table;
use crate::fem::{Element, Order, Point};
use crate::{LOCAL_SKIP, LocalOrdinal, Result};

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
}

impl Whole {
    pub fn new(mut input: MeshBuilder, order: Option<Order>) -> Result<Self> {
        let kind = cell_kind(&input.elements)?;
        let order = order.unwrap_or(kind.order());
        let curved = kind.order() == Order::Second && order == Order::Second;
        let is_cell =
            |&index: &usize| input.elements.elements[index].dimension() == kind.dimension();
        let (cells, others): (Vec<usize>, Vec<usize>) =
            (0..input.elements.len()).partition(is_cell);
        let bounds = bounds_of(&input, &cells);
        let (origins, cells) = along_curve(&mut input, cells, &bounds);

        let mut nodes = Numbering::new(&input);
        let mut cells = nodes.number_cells(cells, order)?;
        turn_upright(&mut cells, &nodes.coordinates, curved, bounds.space_dimension())
            .map_err(|cell| degenerate(&input, origins[cell]))?;
        let labels = nodes.labels();
        let Numbering { coordinates, of_input, .. } = nodes;

        let marked = others.into_iter().map(|index| {
            let vertices =
                input.elements.vertices(index).iter().map(|&vertex| of_input[vertex as usize]);
            (vertices.collect(), input.elements.marks[index])
        });
        let sides = Sides::find(&cells, coordinates.len(), marked, &mut input.groups);
        let bodies = bodies(&cells, coordinates.len());
        Ok(Self { curved, coordinates, labels, bodies, cells, sides, groups: input.groups })
    }
}

/// One of the kinds of elements of the highest dimension, once they are seen to fit together.
fn cell_kind(elements: &ElementList) -> Result<Element> {
    let mut kinds = elements.kinds();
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

/// The bounds of the nodes that the cells use.
fn bounds_of(input: &MeshBuilder, cells: &[usize]) -> Bounds {
    let mut used = vec![false; input.coordinates.len()];
    cells
        .iter()
        .flat_map(|&cell| input.elements.nodes(cell))
        .for_each(|&node| used[node as usize] = true);
    Bounds::of(
        input.coordinates.iter().zip(used).filter(|(_, used)| *used).map(|(point, _)| *point),
    )
}

/// Where in the input each cell was, and the cells in curve order. A repeated cell appears once, in
/// the groups of all its copies.
fn along_curve(
    input: &mut MeshBuilder,
    cells: Vec<usize>,
    bounds: &Bounds,
) -> (Vec<usize>, ElementList) {
    let (curve, list) = (Curve::through(bounds), &input.elements);
    // Integer sums do not depend on the order of the vertices, so copies of a cell get the same
    // key.
    let snapped: Vec<[u32; 3]> =
        input.coordinates.par_iter().map(|&point| curve.snap(point)).collect();
    let key = |&cell: &usize| {
        let vertices = list.vertices(cell);
        let add = |sum: [u32; 3], &v: &LocalOrdinal| {
            [0, 1, 2].map(|axis| sum[axis] + snapped[v as usize][axis])
        };
        (curve.key(vertices.iter().fold([0; 3], add).map(|sum| sum / vertices.len() as u32)), cell)
    };
    let mut keyed: Vec<(u64, usize)> = cells.par_iter().map(key).collect();
    keyed.par_sort_unstable_by_key(|&(key, _)| key);

    let mut origins = cells;
    origins.clear();
    for ties in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
        let identity =
            |list: &ElementList, cell: usize| vertex_key::<8>(list.vertices(cell).iter().copied());
        let list = &mut input.elements;
        ties.sort_unstable_by_key(|&(_, cell)| (identity(list, cell), cell));
        origins.push(ties[0].1);
        for &(_, cell) in &ties[1..] {
            let last = origins[origins.len() - 1];
            if identity(list, cell) == identity(list, last) {
                list.marks[last] = input.groups.union(list.marks[last], list.marks[cell]);
            } else {
                origins.push(cell);
            }
        }
    }
    drop(keyed);
    let cells = input.elements.select(&origins);
    (origins, cells)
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
    let of_kind = |kind: Element| kinds[kind as usize].as_ref().expect("the kind was listed");
    let orientation = |offsets: &mut [Point; MAX_NODES], cell: usize| {
        let (table, _) = of_kind(cells.elements[cell]);
        let offsets = &mut offsets[..table.element.node_count()];
        gather_offsets(coordinates, cells.nodes(cell), offsets);
        Orientation::of(table, offsets, space_dimension)
    };
    let orientations: Vec<_> =
        (0..cells.len()).into_par_iter().map_with([[0.0; 3]; MAX_NODES], orientation).collect();
    for (cell, orientation) in orientations.into_iter().enumerate() {
        match orientation {
            Orientation::Upright => {}
            Orientation::Degenerate => return Err(cell),
            Orientation::Inverted => {
                let (_, mirror) = of_kind(cells.elements[cell]);
                // Mirroring exchanges nodes in pairs.
                let pairs = mirror.iter().enumerate().filter(|&(node, &image)| node < image);
                pairs.for_each(|(node, &image)| cells.nodes_mut(cell).swap(node, image));
            }
        }
    }
    Ok(())
}

fn degenerate(input: &MeshBuilder, cell: usize) -> crate::Error {
    let (tag, element) = (input.element_tags[cell], input.elements.elements[cell]);
    let nodes: Vec<u64> =
        input.elements.nodes(cell).iter().map(|&node| input.node_tags[node as usize]).collect();
    error!(
        InvalidInput,
        "element {tag}, a {element} on nodes {nodes:?}, is degenerate: flat or folded over itself"
    )
}

/// Numbers nodes as cells touch them, and makes the nodes that second-order cells lack.
struct Numbering<'a> {
    input: &'a MeshBuilder,
    coordinates: Vec<Point>,
    of_input: Vec<LocalOrdinal>,
    of_edge: FxHashMap<[LocalOrdinal; 2], LocalOrdinal>,
    of_face: FxHashMap<[LocalOrdinal; 4], LocalOrdinal>,
}

impl<'a> Numbering<'a> {
    fn new(input: &'a MeshBuilder) -> Self {
        let of_input = vec![LOCAL_SKIP; input.coordinates.len()];
        Self {
            input,
            coordinates: Vec::new(),
            of_input,
            of_edge: FxHashMap::default(),
            of_face: FxHashMap::default(),
        }
    }

    /// The cells on numbered nodes, with nodes made or dropped to reach this order.
    fn number_cells(&mut self, mut cells: ElementList, order: Order) -> Result<ElementList> {
        if cells.elements[0].order() == order {
            for cell in 0..cells.len() {
                cells.nodes_mut(cell).iter_mut().for_each(|node| *node = self.number(*node));
            }
            return Ok(cells);
        }
        let targets = Element::ALL.map(|given| Element::new(given.shape(), order));
        let (mut numbered, mut nodes) = (ElementList::default(), Vec::new());
        for cell in 0..cells.len() {
            next_ordinal(self.coordinates.len() + MAX_NODES, "nodes")?;
            let element = targets[cells.elements[cell] as usize];
            nodes.clear();
            nodes.extend(cells.vertices(cell).iter().map(|&vertex| self.number(vertex)));
            for ends in element.midpoints() {
                let midpoint = self.midpoint(ends.iter().map(|&vertex| nodes[vertex]));
                nodes.push(midpoint);
            }
            numbered.push(element, &nodes, cells.marks[cell]);
        }
        Ok(numbered)
    }

    #[inline]
    fn number(&mut self, given: LocalOrdinal) -> LocalOrdinal {
        let number = &mut self.of_input[given as usize];
        if *number == LOCAL_SKIP {
            *number = self.coordinates.len() as LocalOrdinal;
            self.coordinates.push(self.input.coordinates[given as usize]);
        }
        *number
    }

    fn midpoint(
        &mut self,
        ends: impl ExactSizeIterator<Item = LocalOrdinal> + Clone,
    ) -> LocalOrdinal {
        let mut add = || {
            self.coordinates.push(mean(ends.clone().map(|end| self.coordinates[end as usize])));
            (self.coordinates.len() - 1) as LocalOrdinal
        };
        if ends.len() > 4 {
            return add();
        }
        // The edges and faces of a collapsed cell have fewer distinct vertices than ends.
        match vertex_key::<4>(ends.clone()) {
            [vertex, LOCAL_SKIP, ..] => vertex,
            [a, b, LOCAL_SKIP, _] => *self.of_edge.entry([a, b]).or_insert_with(add),
            face => *self.of_face.entry(face).or_insert_with(add),
        }
    }

    /// Each node's place among the used nodes by ascending tag. Nodes made here follow, in the
    /// order of making.
    fn labels(&self) -> Vec<u64> {
        let mut tags = vec![(true, 0); self.coordinates.len()];
        for (&number, &tag) in
            self.of_input.iter().zip(&self.input.node_tags).filter(|(n, _)| **n != LOCAL_SKIP)
        {
            tags[number as usize] = (false, tag);
        }
        let mut by_tag: Vec<_> = tags.into_iter().zip(0usize..).collect();
        by_tag.par_sort_unstable();
        let mut labels = vec![0; by_tag.len()];
        by_tag.into_iter().zip(0..).for_each(|((_, number), label)| labels[number] = label);
        labels
    }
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
            let other = root(&mut parents, node);
            parents[lowest.max(other) as usize] = lowest.min(other);
            lowest = lowest.min(other);
        }
    }
    (0..node_count as LocalOrdinal).map(|node| root(&mut parents, node)).collect()
}
