//! Which nodes of a seam follow the other side.

use rustc_hash::FxHashMap;

use super::SeamNode;
use crate::fem::mesh::DisjointSets;
use crate::{GlobalOrdinal, LocalOrdinal};

impl SeamNode {
    /// The nodes of its facet that have a weight.
    pub(in crate::fem) fn masters(&self) -> impl Iterator<Item = (GlobalOrdinal, f64)> {
        self.facet.iter().copied().zip(self.weights.iter().copied()).filter(|term| term.1 != 0.0)
    }

    /// Those on the vertex, edge or face where the node lies.
    fn carriers(&self) -> impl Iterator<Item = GlobalOrdinal> {
        const ROUNDING: f64 = 1e-4;
        self.masters().filter(|term| term.1.abs() > ROUNDING).map(|term| term.0)
    }
}

/// Nodes at one place are joined, and the others follow the largest facet that they lie on.
///
/// Where neither side refines the other, each has nodes inside the other's facets. Tying both ways
/// would leave only the fields that both sides have, often just linear ones. So a node does not
/// follow those that follow it.
pub(super) fn followers(nodes: &[SeamNode], node_count: usize) -> Vec<&SeamNode> {
    let (twins, mut hanging): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|node| node.masters().count() == 1);
    let (mut places, mut chosen) = (DisjointSets::new(node_count), Vec::new());
    for twin in twins.into_iter().rev() {
        let pair = [twin.node].into_iter().chain(twin.carriers());
        let roots: Vec<_> = pair.map(|node| places.root(node as LocalOrdinal)).collect();
        if roots[0] != roots[1] {
            places.join(roots.into_iter());
            chosen.push(twin);
        }
    }
    let places = places.into_lowest();
    let place = |node: GlobalOrdinal| places[node as usize];
    hanging.sort_by(|a, b| b.facet_size.total_cmp(&a.facet_size));
    let mut followed: FxHashMap<LocalOrdinal, &SeamNode> = FxHashMap::default();
    for node in hanging {
        let own = place(node.node);
        let follows_it = |master| {
            followed
                .get(&place(master))
                .is_some_and(|tie| tie.carriers().any(|id| place(id) == own))
        };
        if !followed.contains_key(&own) && !node.carriers().any(follows_it) {
            followed.insert(own, node);
            chosen.push(node);
        }
    }
    chosen
}
