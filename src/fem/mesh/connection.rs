//! How cells hang together: bodies, which share no node, and hinges within a body.

use super::facets::{FacetOfCell, PlacedCells};
use super::list::ElementList;
use crate::fem::Point;
use crate::{LOCAL_SKIP, LocalOrdinal};

/// The nodes where *parts* meet. A part is a set of cells that are joined through facets, so it can
/// move only as a whole without strain. It is named by its lowest cell.
#[derive(Clone, Default)]
pub(in crate::fem) struct Hinges {
    /// For each node id, one part that has the node. Empty if there is no hinge.
    pub part_of: Vec<LocalOrdinal>,
    /// Each further part at a node: the two parts, and where the node is.
    pub joints: Vec<([LocalOrdinal; 2], Point)>,
}

impl Hinges {
    pub(super) fn find(cells: &PlacedCells, boundary: &[FacetOfCell]) -> Self {
        // Hinges matter to elasticity alone, which has no curves or surfaces in space.
        if cells.embedded || cells.dimension() == 1 || is_manifold(cells, boundary) {
            return Self::default();
        }
        let mut parts = DisjointSets::new(cells.list.len());
        for copies in cells.all_facets().copies() {
            parts.join(copies.iter().map(|facet| facet.cell));
        }
        let (mut part_of, mut further) = (vec![LOCAL_SKIP; cells.coordinates.len()], Vec::new());
        for (cell, part) in parts.into_lowest().into_iter().enumerate() {
            for &node in cells.list.nodes(cell) {
                match part_of[node as usize] {
                    LOCAL_SKIP => part_of[node as usize] = part,
                    first if first != part => further.push(([first, part], node)),
                    _ => {}
                }
            }
        }
        further.sort_unstable();
        further.dedup();
        let place = |(parts, node)| (parts, cells.coordinates[node as usize]);
        let joints: Vec<_> = further.into_iter().map(place).collect();
        if joints.is_empty() { Self::default() } else { Self { part_of, joints } }
    }
}

/// Whether the boundary passes through each of its vertices only once, which rules out hinges at a
/// cost that grows with the boundary alone. It may say no for a vertex with very many facets.
fn is_manifold(cells: &PlacedCells, boundary: &[FacetOfCell]) -> bool {
    const MOST_FACETS: usize = 256;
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
    last.into_iter().filter(|&corner| corner != usize::MAX).all(|corner| {
        let list = std::iter::successors(corners.get(corner), |corner| corners.get(corner.1));
        fan.clear();
        fan.extend(list.map(|corner| corner.0));
        match cells.dimension() {
            2 => fan.len() == 2,
            _ => fan.len() <= MOST_FACETS && is_one_cycle(&fan),
        }
    })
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
