//! How cells hang together: bodies, which share no node, and hinges within a body.

use bytemuck::{Pod, Zeroable};

use super::facets::{FacetOfCell, PlacedCells};
use super::list::ElementList;
use crate::fem::Point;
use crate::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal};

/// Where two *parts* meet at a node. A part is a set of cells that are joined through facets, so it
/// can move only as a whole without strain. Parts are numbered in the order of their lowest cells.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::fem) struct Hinge {
    /// The lowest part at the node, and another.
    pub parts: [LocalOrdinal; 2],
    pub node: GlobalOrdinal,
    pub point: Point,
}

impl Hinge {
    /// The hinges of a whole mesh, and if there are any, the lowest part at each node.
    pub(super) fn find(
        cells: &PlacedCells,
        boundary: &[FacetOfCell],
    ) -> (Vec<Self>, Vec<LocalOrdinal>) {
        if pinched_vertices(cells, boundary).is_empty() {
            return Default::default();
        }
        let mut parts = DisjointSets::new(cells.list.len());
        for copies in cells.all_facets().copies() {
            parts.join(copies.iter().map(|facet| facet.cell));
        }
        let parts = parts.into_lowest();
        let with_parts = (0..cells.list.len()).map(|cell| cells.list.nodes(cell)).zip(parts);
        let lowest = lowest_parts(with_parts.clone(), cells.coordinates.len());
        let hinges = Self::among(with_parts, &lowest, cells.coordinates, |node| node as _);
        if hinges.is_empty() { Default::default() } else { (hinges, lowest) }
    }

    /// Those of some cells, each given by its nodes and its part. `lowest` is by node.
    pub(super) fn among<'a>(
        cells: impl Iterator<Item = (&'a [LocalOrdinal], LocalOrdinal)>,
        lowest: &[LocalOrdinal],
        coordinates: &[Point],
        id_of: impl Fn(usize) -> GlobalOrdinal,
    ) -> Vec<Self> {
        let nodes = cells.flat_map(|(nodes, part)| nodes.iter().map(move |&n| (n as usize, part)));
        let hinges = nodes.filter(|&(node, part)| lowest[node] != part).map(|(node, part)| Self {
            parts: [lowest[node], part],
            node: id_of(node),
            point: coordinates[node],
        });
        Self::in_order(hinges.collect())
    }

    /// Without repeats.
    pub(super) fn in_order(mut hinges: Vec<Self>) -> Vec<Self> {
        hinges.sort_unstable_by_key(|hinge| (hinge.parts, hinge.node));
        hinges.dedup_by_key(|hinge| (hinge.parts, hinge.node));
        hinges
    }

    pub(super) fn note(&self) -> String {
        let place = self.point;
        format!("the mesh has a hinge at {place:?}, where cells share only a node or an edge")
    }
}

/// For each node, the lowest part of these cells that has it.
pub(super) fn lowest_parts<'a>(
    cells: impl Iterator<Item = (&'a [LocalOrdinal], LocalOrdinal)>,
    node_count: usize,
) -> Vec<LocalOrdinal> {
    let mut lowest = vec![LOCAL_SKIP; node_count];
    for (nodes, part) in cells {
        nodes.iter().for_each(|&node| lowest[node as usize] = part.min(lowest[node as usize]));
    }
    lowest
}

/// The vertices that the boundary passes through more than once, and any with very many facets.
/// Without them there is no hinge, which this shows at a cost that grows with the boundary alone.
pub(super) fn pinched_vertices(cells: &PlacedCells, boundary: &[FacetOfCell]) -> Vec<usize> {
    const MOST_FACETS: usize = 256;
    // Hinges matter to elasticity alone, which has no curves or surfaces in space.
    if cells.embedded || cells.dimension() == 1 {
        return Vec::new();
    }
    // For each vertex, a linked list of its neighbours before and after it in each facet.
    let mut last = vec![usize::MAX; cells.coordinates.len()];
    let mut corners: Vec<([LocalOrdinal; 2], usize)> = Vec::with_capacity(4 * boundary.len());
    let mut cycle = Vec::new();
    for &(cell, number) in boundary {
        let (shape, nodes) = (cells.list.elements[cell].shape(), cells.list.nodes(cell));
        cycle.clear();
        cycle.extend(shape.facets()[number].iter().map(|&corner| nodes[corner]));
        cycle.dedup();
        let count = cycle.len() - usize::from(cycle.first() == cycle.last());
        let mut before = cycle[count - 1];
        for k in 0..count {
            let after = cycle[if k + 1 == count { 0 } else { k + 1 }];
            let earlier = std::mem::replace(&mut last[cycle[k] as usize], corners.len());
            corners.push(([before, after], earlier));
            before = cycle[k];
        }
    }
    let mut fan = Vec::new();
    let is_pinched = |&vertex: &usize| {
        let list = std::iter::successors(corners.get(last[vertex]), |corner| corners.get(corner.1));
        fan.clear();
        fan.extend(list.map(|corner| corner.0));
        match cells.dimension() {
            2 => fan.len() != 2,
            _ => fan.len() > MOST_FACETS || !is_one_cycle(&fan),
        }
    };
    (0..last.len()).filter(|&vertex| last[vertex] != usize::MAX).filter(is_pinched).collect()
}

/// Whether these steps, each from one vertex to another, make a single closed path.
fn is_one_cycle(steps: &[[LocalOrdinal; 2]]) -> bool {
    let [start, mut at] = steps[0];
    for _ in 1..steps.len() {
        if at == start {
            return false;
        }
        let from = at;
        at = steps.iter().fold(LOCAL_SKIP, |to, step| if step[0] == from { step[1] } else { to });
    }
    at == start
}

/// For each node, the lowest node that cells connect it to.
pub(super) fn bodies(cells: &ElementList, node_count: usize) -> Vec<LocalOrdinal> {
    let mut bodies = DisjointSets::new(node_count);
    (0..cells.len()).for_each(|cell| bodies.join(cells.nodes(cell).iter().copied()));
    bodies.into_lowest()
}

/// A union-find forest, in which the root of a set is its lowest member.
pub(in crate::fem) struct DisjointSets {
    parents: Vec<LocalOrdinal>,
}

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count as LocalOrdinal).collect() }
    }

    #[inline]
    pub fn root(&mut self, mut member: LocalOrdinal) -> LocalOrdinal {
        let parents = &mut self.parents;
        while parents[member as usize] != member {
            parents[member as usize] = parents[parents[member as usize] as usize];
            member = parents[member as usize];
        }
        member
    }

    #[inline]
    pub fn join(&mut self, mut members: impl Iterator<Item = LocalOrdinal>) {
        let Some(mut lowest) = members.next().map(|first| self.root(first)) else { return };
        for member in members {
            if self.parents[member as usize] != lowest {
                let other = self.root(member);
                self.parents[lowest.max(other) as usize] = lowest.min(other);
                lowest = lowest.min(other);
            }
        }
    }

    /// For each member, the lowest of its set.
    pub fn into_lowest(mut self) -> Vec<LocalOrdinal> {
        (0..self.parents.len() as LocalOrdinal).map(|member| self.root(member)).collect()
    }
}
