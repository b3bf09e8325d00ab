//! Sides of a mesh that are copies of each other.

use rustc_hash::FxHashMap;

use super::list::{ElementList, FacetKey, facet_key, vertex_key};
use super::{Mesh, Place};
use crate::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, Result, SKIP};

/// A side of a mesh whose nodes are the images of another side's, as in Gmsh's `$Periodic`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PeriodicLink {
    /// The [id](super::Mesh::node_ids) of each node of the side, and that of its master.
    pub pairs: Vec<[GlobalOrdinal; 2]>,
    /// The 4 × 4 affine map from masters to their images, row by row, if the input gives one.
    pub transform: Option<[f64; 16]>,
}

impl Mesh {
    /// Whether some places together have a facet of a periodic side, but not its partner. A
    /// condition on them is then at odds with tying the sides. Collective.
    pub fn covers_one_periodic_side(&self, places: &[Place]) -> Result<bool> {
        let (dimension, mut is_covered) = (self.dimension() - 1, vec![false; self.mark_count()]);
        let selections: Result<Vec<_>> = places.iter().map(|&place| self.select(place)).collect();
        for selection in self.comm.agree(selections)?.iter().filter(|s| s.dimension == dimension) {
            is_covered.iter_mut().zip(&selection.marks).for_each(|(all, one)| *all |= one);
        }
        self.check_same("Mesh::covers_one_periodic_side", "the places", &is_covered)?;
        if !is_covered.contains(&true) || self.comm.all(self.periodic_links().is_empty()) {
            return Ok(false);
        }
        let blocks = self.blocks(dimension).iter();
        let keys = self
            .gather(blocks.clone().flat_map(|block| block.facet_keys(self.node_ids())).collect());
        let marks = self.gather(blocks.flat_map(|block| block.marks.clone()).collect());
        let mut facets: Vec<(FacetKey, bool)> = keys
            .into_iter()
            .zip(marks)
            .map(|(key, mark)| (key, is_covered[mark as usize]))
            .collect();
        facets.sort_unstable();
        let is_even = self.periodic_links().iter().all(|link| link.treats_alike(&facets));
        Ok(!self.comm.all(is_even))
    }
}

impl PeriodicLink {
    /// Whether each of the sorted `facets` that is on the side has the flag of its partner.
    fn treats_alike(&self, facets: &[(FacetKey, bool)]) -> bool {
        let master_of: FxHashMap<_, _> =
            self.pairs.iter().map(|&[node, master]| (node, master)).collect();
        let partner = |key: &FacetKey| {
            let vertices = key.iter().filter(|&&vertex| vertex != SKIP);
            let masters: Option<Vec<_>> =
                vertices.map(|vertex| master_of.get(vertex).copied()).collect();
            facets.binary_search_by_key(&facet_key(masters?), |facet| facet.0).ok()
        };
        let starting_at = |&node: &GlobalOrdinal| {
            let first = facets.partition_point(|facet| facet.0[0] < node);
            facets[first..].iter().take_while(move |facet| facet.0[0] == node)
        };
        let mut on_side = master_of.keys().flat_map(starting_at);
        on_side.all(|(key, flag)| partner(key).is_none_or(|other| facets[other].1 == *flag))
    }
}

/// The input's links on the nodes of `cells`, and a note if some pairs were lost. `number` gives the
/// node with a tag, if a cell uses it.
///
/// Gmsh may pair only the vertices of a second-order mesh, and cannot pair the nodes that we make.
/// So the node on an edge or a face is paired whenever the vertices around it are.
pub(super) fn links_on_cells(
    input: &[PeriodicLink],
    number: &dyn Fn(u64) -> Option<LocalOrdinal>,
    cells: &ElementList,
) -> (Vec<PeriodicLink>, Option<String>) {
    let mut lost = 0;
    let mut renumber = |&[node, master]: &[u64; 2]| {
        let (node, master) = (number(node), number(master));
        lost += usize::from(node.is_some() != master.is_some());
        node.zip(master)
    };
    let given: Vec<Vec<_>> =
        (input.iter()).map(|link| link.pairs.iter().filter_map(&mut renumber).collect()).collect();
    let midpoints = Midpoints::among(given.iter().flatten().flat_map(|&(a, b)| [a, b]), cells);
    let complete = |(mut pairs, link): (Vec<_>, &PeriodicLink)| {
        pairs.extend(midpoints.pairs(&pairs.iter().copied().collect()));
        pairs.sort_unstable();
        pairs.dedup();
        let pairs = pairs.into_iter().map(|(a, b)| [a, b].map(GlobalOrdinal::from)).collect();
        PeriodicLink { pairs, transform: link.transform }
    };
    let links = given.into_iter().zip(input).filter(|(pairs, _)| !pairs.is_empty());
    let note = (lost > 0)
        .then(|| format!("left out {lost} periodic pair(s) of which the cells use only one node"));
    (links.map(complete).collect(), note)
}

/// The [`vertex_key`] of an edge or a face.
type Ends = [LocalOrdinal; 4];

/// The nodes in the middle of some edges and faces, listed under the lowest of their vertices.
struct Midpoints(FxHashMap<LocalOrdinal, FxHashMap<Ends, LocalOrdinal>>);

impl Midpoints {
    /// Finds those whose vertices are all among `vertices`.
    fn among(vertices: impl Iterator<Item = LocalOrdinal>, cells: &ElementList) -> Self {
        let mut by_vertex: FxHashMap<_, FxHashMap<_, _>> =
            vertices.map(|vertex| (vertex, FxHashMap::default())).collect();
        if by_vertex.is_empty() || cells.elements[0].midpoints().is_empty() {
            return Self(by_vertex);
        }
        for (cell, element) in cells.elements.iter().enumerate() {
            let (vertices, middles) = cells.nodes(cell).split_at(element.vertex_count());
            if !vertices.iter().any(|vertex| by_vertex.contains_key(vertex)) {
                continue;
            }
            for (ends, &middle) in element.midpoints().iter().zip(middles) {
                let ends = ends.iter().map(|&end| vertices[end]);
                if ends.len() <= 4 && ends.clone().all(|end| by_vertex.contains_key(&end)) {
                    let key: Ends = vertex_key(ends);
                    by_vertex.entry(key[0]).or_default().insert(key, middle);
                }
            }
        }
        Self(by_vertex)
    }

    /// Pairs each midpoint with the one between the masters of its vertices, if there is one.
    fn pairs(
        &self,
        master_of: &FxHashMap<LocalOrdinal, LocalOrdinal>,
    ) -> Vec<(LocalOrdinal, LocalOrdinal)> {
        let pair = |(ends, &middle): (&Ends, _)| {
            let vertices = ends.iter().filter(|&&end| end != LOCAL_SKIP);
            let masters: Option<Vec<_>> = vertices.map(|end| master_of.get(end).copied()).collect();
            let masters: Ends = vertex_key(masters?);
            Some((middle, *self.0[&masters[0]].get(&masters)?))
        };
        master_of.keys().flat_map(|vertex| &self.0[vertex]).filter_map(pair).collect()
    }
}
