//! Sides of a mesh that are copies of each other.

use rustc_hash::FxHashMap;

use super::builder::MeshBuilder;
use super::list::{ElementList, vertex_key};
use crate::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal};

/// A side of a mesh whose nodes are the images of another side's, as in Gmsh's `$Periodic`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PeriodicLink {
    /// The [id](super::Mesh::node_ids) of each node of the side, and that of its master.
    pub pairs: Vec<[GlobalOrdinal; 2]>,
    /// The 4 × 4 affine map from masters to their images, row by row, if the input gives one.
    pub transform: Option<[f64; 16]>,
}

/// The input's links on the nodes of `cells`, and a note if some pairs were lost. `numbers` has the
/// number of each node of the input, or `LOCAL_SKIP` if no cell uses it.
///
/// Gmsh may pair only the vertices of a second-order mesh, and cannot pair the nodes that we make.
/// So the node on an edge or a face is paired whenever the vertices around it are.
pub(super) fn links_on_cells(
    input: &MeshBuilder,
    numbers: &[LocalOrdinal],
    cells: &ElementList,
) -> (Vec<PeriodicLink>, Option<String>) {
    let number =
        |tag| Some(numbers[input.node_with_tag(tag)? as usize]).filter(|&n| n != LOCAL_SKIP);
    let mut lost = 0;
    let mut renumber = |&[node, master]: &[u64; 2]| {
        let (node, master) = (number(node), number(master));
        lost += usize::from(node.is_some() != master.is_some());
        node.zip(master)
    };
    let given: Vec<Vec<_>> = (input.periodic.iter())
        .map(|link| link.pairs.iter().filter_map(&mut renumber).collect())
        .collect();
    let midpoints = Midpoints::among(given.iter().flatten().flat_map(|&(a, b)| [a, b]), cells);
    let complete = |(mut pairs, link): (Vec<_>, &PeriodicLink)| {
        pairs.extend(midpoints.pairs(&pairs.iter().copied().collect()));
        pairs.sort_unstable();
        pairs.dedup();
        let pairs = pairs.into_iter().map(|(a, b)| [a, b].map(GlobalOrdinal::from)).collect();
        PeriodicLink { pairs, transform: link.transform }
    };
    let links = given.into_iter().zip(&input.periodic).filter(|(pairs, _)| !pairs.is_empty());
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
