//! The ids and labels of the nodes that cells use.

use std::mem::replace;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::builder::{MeshBuilder, next_ordinal};
use super::list::{ElementList, vertex_key};
use crate::fem::element::MAX_NODES;
use crate::fem::geometry::mean;
use crate::fem::{Element, Order, Point};
use crate::{LOCAL_SKIP, LocalOrdinal, Result};

/// Numbers `nodes` in the order of their first appearance, and lists them in that order. Their
/// `numbers` must be `LOCAL_SKIP` before.
pub(super) fn number_by_appearance(
    nodes: &[LocalOrdinal],
    numbers: &mut [LocalOrdinal],
) -> Vec<usize> {
    const STRETCH: usize = 1 << 16;
    const RECENT: usize = 1 << 12;
    // A node mostly appears again soon after it was last seen. Threads drop those repeats, which
    // leaves little for the serial loop.
    let weed = |stretch: &[LocalOrdinal]| {
        let mut recent = [LOCAL_SKIP; RECENT];
        let is_fresh =
            |&node: &LocalOrdinal| replace(&mut recent[node as usize % RECENT], node) != node;
        stretch.iter().copied().filter(is_fresh).collect::<Vec<_>>()
    };
    let mut order = Vec::new();
    for node in nodes.par_chunks(STRETCH).map(weed).collect::<Vec<_>>().into_iter().flatten() {
        if numbers[node as usize] == LOCAL_SKIP {
            numbers[node as usize] = order.len() as LocalOrdinal;
            order.push(node as usize);
        }
    }
    order
}

/// Numbers nodes as cells touch them, and makes the nodes that second-order cells lack.
pub(super) struct Numbering<'a> {
    input: &'a MeshBuilder,
    pub coordinates: Vec<Point>,
    /// The number of each given node, or `LOCAL_SKIP`.
    pub of_input: Vec<LocalOrdinal>,
    of_edge: FxHashMap<[LocalOrdinal; 2], LocalOrdinal>,
    of_face: FxHashMap<[LocalOrdinal; 4], LocalOrdinal>,
}

impl<'a> Numbering<'a> {
    pub fn new(input: &'a MeshBuilder) -> Self {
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
    pub fn number_cells(&mut self, mut cells: ElementList, order: Order) -> Result<ElementList> {
        if cells.elements[0].order() == order {
            let used = number_by_appearance(&cells.records, &mut self.of_input);
            self.coordinates = used.par_iter().map(|&node| self.input.coordinates[node]).collect();
            cells.records.par_iter_mut().for_each(|node| *node = self.of_input[*node as usize]);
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
    pub fn labels(&self) -> Vec<u64> {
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
