//! The vertices, edges and faces of cells that are on the boundary or in a group.

use std::collections::hash_map::Entry;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::builder::{ElementList, vertex_key};
use super::groups::{Groups, Mark};
use crate::fem::{Element, Shape};
use crate::{LOCAL_SKIP, LocalOrdinal};

/// The [`vertex_key`] of a side.
type Key = [LocalOrdinal; 4];

/// Elements of lower dimension than the cells, each on nodes of a parent cell. Boundary facets face
/// outwards, and other sides as they were given.
#[derive(Default)]
pub(super) struct Sides {
    pub list: ElementList,
    /// Ascending.
    pub parents: Vec<usize>,
}

impl Sides {
    /// Finds the boundary, and the parents of the `marked` sides, which are given by their
    /// vertices.
    pub fn find(
        cells: &ElementList,
        node_count: usize,
        marked: impl Iterator<Item = (Vec<LocalOrdinal>, Mark)>,
        groups: &mut Groups,
    ) -> Self {
        let around = CellsAround::new(cells, node_count);
        let on_boundary = groups.mark(vec![Groups::BOUNDARY]);
        let mut sides: Vec<_> =
            boundary(cells, &around).into_iter().map(|facet| (facet, on_boundary)).collect();
        for (vertices, mark) in marked {
            if vertices.contains(&LOCAL_SKIP) {
                groups.detach(mark);
            } else {
                sides.push((vertices, mark));
            }
        }
        // The sort is stable, so of the copies of a boundary facet the outward one stays first.
        let mut sides: Vec<_> =
            sides.into_iter().map(|side| (vertex_key::<4>(side.0.iter().copied()), side)).collect();
        sides.par_sort_by_key(|&(key, _)| key);

        let mut placed = Vec::new();
        for copies in sides.chunk_by(|a, b| a.0 == b.0) {
            let (_, (vertices, mark)) = &copies[0];
            let mark =
                copies[1..].iter().fold(*mark, |mark, (_, (_, other))| groups.union(mark, *other));
            match lay_on_cell(cells, &around, vertices) {
                Some(side) => placed.push((side, mark)),
                None => groups.detach(mark),
            }
        }
        placed.par_sort_by_key(|((parent, ..), _)| *parent);
        let mut sides = Self::default();
        for ((parent, element, nodes), mark) in placed {
            sides.list.push(element, &nodes, mark);
            sides.parents.push(parent);
        }
        sides
    }
}

/// The cells around each vertex, ascending.
struct CellsAround {
    starts: Vec<usize>,
    cells: Vec<LocalOrdinal>,
}

impl CellsAround {
    fn new(list: &ElementList, node_count: usize) -> Self {
        let mut starts = vec![0; node_count + 1];
        (0..list.len())
            .flat_map(|cell| list.vertices(cell))
            .for_each(|&vertex| starts[vertex as usize] += 1);
        for node in 0..node_count {
            starts[node + 1] += starts[node];
        }
        let mut cells = vec![0; starts[node_count]];
        for cell in (0..list.len()).rev() {
            for &vertex in list.vertices(cell) {
                starts[vertex as usize] -= 1;
                cells[starts[vertex as usize]] = cell as LocalOrdinal;
            }
        }
        Self { starts, cells }
    }

    /// The cells that have all of these vertices, ascending.
    fn having(&self, list: &ElementList, vertices: &[LocalOrdinal]) -> impl Iterator<Item = usize> {
        let around = |&vertex: &LocalOrdinal| {
            &self.cells[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
        };
        let fewest =
            vertices.iter().map(around).min_by_key(|cells| cells.len()).unwrap_or_default();
        let has_all =
            |&cell: &usize| vertices.iter().all(|vertex| list.vertices(cell).contains(vertex));
        fewest.iter().map(|&cell| cell as usize).filter(has_all)
    }
}

/// The vertices of each facet that belongs to one cell only.
///
/// A facet leaves the set of open ones when its twin arrives. Along the curve that is soon, so the
/// set stays in cache.
fn boundary(cells: &ElementList, around: &CellsAround) -> Vec<Vec<LocalOrdinal>> {
    /// For each facet seen an odd number of times: a cell that has it, and which of the cell's
    /// facets it is.
    type Open = FxHashMap<Key, (LocalOrdinal, u8)>;
    let toggle = |open: &mut Open, key, owner| match open.entry(key) {
        Entry::Occupied(twin) => drop(twin.remove()),
        Entry::Vacant(slot) => drop(slot.insert(owner)),
    };
    let add_cell = |mut open: Open, cell: usize| {
        let (shape, vertices) = (cells.elements[cell].shape(), cells.vertices(cell));
        for (facet, number) in shape.facets().iter().zip(0..) {
            let key: Key = vertex_key(facet.iter().map(|&corner| vertices[corner]));
            // A collapsed cell has facets that have shrunk to an edge or a point.
            if key[shape.dimension() - 1] != LOCAL_SKIP {
                toggle(&mut open, key, (cell as LocalOrdinal, number));
            }
        }
        open
    };
    let merge = |mut open: Open, other: Open| {
        other.into_iter().for_each(|(key, owner)| toggle(&mut open, key, owner));
        open
    };
    let open =
        (0..cells.len()).into_par_iter().fold(Open::default, add_cell).reduce(Open::default, merge);
    let mut open: Vec<_> = open.into_values().collect();
    open.par_sort_unstable();
    // Where curves or surfaces branch, three cells share a facet.
    let if_lone = |(cell, number): (LocalOrdinal, u8)| {
        let facet = cells.elements[cell as usize].shape().facets()[usize::from(number)];
        let vertices: Vec<_> =
            facet.iter().map(|&corner| cells.vertices(cell as usize)[corner]).collect();
        let is_lone = around.having(cells, &vertices).all(|other| other == cell as usize);
        is_lone.then_some(vertices)
    };
    open.into_par_iter().filter_map(if_lone).collect()
}

/// The first cell that has a side with these vertices, with that side's element and nodes.
fn lay_on_cell(
    cells: &ElementList,
    around: &CellsAround,
    vertices: &[LocalOrdinal],
) -> Option<(usize, Element, Vec<LocalOrdinal>)> {
    around.having(cells, vertices).find_map(|cell| {
        let mut corners = [0; 4];
        for (corner, vertex) in corners.iter_mut().zip(vertices) {
            *corner = cells.vertices(cell).iter().position(|candidate| candidate == vertex)?;
        }
        let (parent, nodes) = (cells.elements[cell], cells.nodes(cell));
        let element = parent.on_side(Shape::of_side(vertices.len()));
        let on_side = parent.nodes_of(element, &corners[..vertices.len()]).or_else(|| {
            // A collapsed cell has several corners at one vertex, so its facet is found whole.
            let fits = |facet: &&&[usize]| facet.iter().map(|&corner| &nodes[corner]).eq(vertices);
            parent.nodes_of(element, parent.shape().facets().iter().find(fits)?)
        })?;
        Some((cell, element, on_side.into_iter().map(|node| nodes[node]).collect()))
    })
}
