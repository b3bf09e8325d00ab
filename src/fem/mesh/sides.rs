//! The vertices, edges and faces of cells that are on the boundary or in a group.

use rayon::prelude::*;

use super::around::CellsAround;
use super::facets::FacetOfCell;
use super::groups::{Groups, Mark};
use super::list::{ElementList, vertex_key};
use crate::fem::{Element, Shape};
use crate::{LOCAL_SKIP, LocalOrdinal};

/// Elements of lower dimension than the cells, each on nodes of a parent cell. Boundary facets face
/// outwards, and other sides as they were given.
#[derive(Default)]
pub(super) struct Sides {
    pub list: ElementList,
    /// Ascending.
    pub parents: Vec<usize>,
}

/// A side before its parent is known.
#[derive(Clone, Copy)]
pub(super) struct Side {
    /// Its [`vertex_key`].
    key: [LocalOrdinal; 4],
    corners: [LocalOrdinal; 4],
    corner_count: u8,
    mark: Mark,
}

impl Side {
    pub fn new(vertices: impl ExactSizeIterator<Item = LocalOrdinal>, mark: Mark) -> Self {
        let (corner_count, mut corners) = (vertices.len() as u8, [LOCAL_SKIP; 4]);
        corners.iter_mut().zip(vertices).for_each(|(corner, vertex)| *corner = vertex);
        Self { key: vertex_key(corners), corners, corner_count, mark }
    }

    fn vertices(&self) -> &[LocalOrdinal] {
        &self.corners[..self.corner_count.into()]
    }
}

impl Sides {
    /// Finds the boundary among the `unpaired` facets, and the parents of the `marked` sides. In
    /// those, `LOCAL_SKIP` stands for a vertex that no cell has.
    pub fn find(
        cells: &ElementList,
        node_count: usize,
        unpaired: &[FacetOfCell],
        mut marked: Vec<Side>,
        groups: &mut Groups,
    ) -> Self {
        let astray = marked.extract_if(.., |side| side.vertices().contains(&LOCAL_SKIP));
        astray.for_each(|side| groups.detach(side.mark));
        let on_boundary = groups.mark(vec![Groups::BOUNDARY]);
        let facet = |(cell, number): (usize, usize)| {
            let corners = cells.elements[cell].shape().facets()[number].iter();
            (cell, Side::new(corners.map(|&corner| cells.vertices(cell)[corner]), on_boundary))
        };
        let facets: Vec<_> = unpaired.par_iter().copied().map(facet).collect();
        let all = facets.iter().map(|(_, facet)| facet).chain(&marked);
        let around = CellsAround::new(cells, node_count, all.flat_map(Side::vertices));

        // Where curves or surfaces branch, three cells share a facet.
        let if_lone = |(cell, facet): (usize, Side)| {
            around.having(facet.vertices()).all(|other| other == cell).then_some(facet)
        };
        let mut sides: Vec<Side> = facets.into_par_iter().filter_map(if_lone).collect();
        sides.append(&mut marked);
        // The sort is stable, so of the copies of a boundary facet the outward one stays first.
        sides.par_sort_by_key(|side| side.key);
        let merge = |copies: &[Side]| Side {
            mark: groups.union(copies.iter().map(|copy| copy.mark)),
            ..copies[0]
        };
        let sides: Vec<Side> = sides.chunk_by(|a, b| a.key == b.key).map(merge).collect();
        Self::lay_on_cells(&sides, &around, groups)
    }

    fn lay_on_cells(sides: &[Side], around: &CellsAround, groups: &mut Groups) -> Self {
        const BATCH: usize = 1024;
        let lay_batch = |batch: &[Side]| {
            let (mut laid, mut astray) = (Self::default(), Vec::new());
            for side in batch {
                match lay_on_cell(around, side.vertices()) {
                    Some((parent, element, nodes)) => {
                        laid.list.push(element, &nodes, side.mark);
                        laid.parents.push(parent);
                    }
                    None => astray.push(side.mark),
                }
            }
            (laid, astray)
        };
        let batches: Vec<_> = sides.par_chunks(BATCH).map(lay_batch).collect();
        let mut order = Vec::new();
        for (laid, astray) in &batches {
            order.extend(laid.parents.iter().enumerate().map(|(k, &cell)| (cell, (&laid.list, k))));
            astray.iter().for_each(|&mark| groups.detach(mark));
        }
        order.par_sort_by_key(|&(parent, _)| parent);
        let list = ElementList::gather(order.par_iter().map(|&(_, side)| side));
        Self { list, parents: order.iter().map(|&(parent, _)| parent).collect() }
    }
}

/// The first cell that has a side with these vertices, with that side's element and nodes.
fn lay_on_cell(
    around: &CellsAround,
    vertices: &[LocalOrdinal],
) -> Option<(usize, Element, Vec<LocalOrdinal>)> {
    let cells = around.list;
    around.having(vertices).find_map(|cell| {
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
