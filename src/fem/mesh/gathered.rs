//! Some of a mesh's nodes, brought together on rank 0.

use bytemuck::{Pod, Zeroable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Mesh, Place};
use crate::fem::Point;
use crate::{GlobalOrdinal, Result};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::fem) struct GatheredNode {
    pub id: GlobalOrdinal,
    pub body: u64,
    /// Zero if the mesh has no [hinge](super::Hinge).
    pub part: u64,
    pub point: Point,
}

impl Mesh {
    /// The nodes whose ids rank 0 gives. Collective.
    pub(in crate::fem) fn gather_nodes(
        &self,
        ids: impl Iterator<Item = GlobalOrdinal>,
    ) -> FxHashMap<GlobalOrdinal, GatheredNode> {
        let distinct = ids.collect::<FxHashSet<_>>().into_iter().collect();
        let wanted: FxHashSet<_> = self.comm.broadcast(0, distinct).into_iter().collect();
        let own =
            (0..self.node_ids().len()).filter(|&node| wanted.contains(&self.node_ids()[node]));
        let all = self.gather(own.map(|node| self.gathered_node(node)).collect());
        all.into_iter().map(|node| (node.id, node)).collect()
    }

    /// The nodes of a place by ascending id, and none on the other ranks. Collective.
    pub(in crate::fem) fn gather_place(
        &self,
        operation: &str,
        place: Place,
    ) -> Result<Vec<GatheredNode>> {
        let selection = self.comm.agree(self.select(place))?;
        self.check_same(operation, "the place", &selection)?;
        let own = self.nodes_of(&selection).into_iter().map(|node| self.gathered_node(node));
        let mut all = self.gather(own.collect());
        all.sort_unstable_by_key(|node| node.id);
        all.dedup_by_key(|node| node.id);
        Ok(all)
    }

    pub(in crate::fem) fn gathered_node(&self, node: usize) -> GatheredNode {
        let (id, point) = (self.node_ids()[node], self.coordinates()[node]);
        let part = self.data.nodes.parts.get(node).map_or(0, |&part| part as _);
        GatheredNode { id, body: self.bodies()[node] as _, part, point }
    }
}
