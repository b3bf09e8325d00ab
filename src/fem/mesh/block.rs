//! A rank's elements of one kind.

use std::sync::Arc;

use super::groups::Mark;
use super::list::{FacetKey, facet_key};
use crate::fem::Element;
use crate::{Buffer, GlobalOrdinal, LocalOrdinal};

/// A rank's elements of one kind.
#[derive(Clone, Debug)]
pub struct Block {
    pub(super) element: Element,
    /// On the host. A space's assembler shares it.
    pub(super) nodes: Arc<Buffer<LocalOrdinal>>,
    pub(super) ids: Vec<u64>,
    pub(super) marks: Vec<Mark>,
}

/// A block that is still being filled.
pub(super) struct OpenBlock {
    pub(super) element: Element,
    pub(super) nodes: Vec<LocalOrdinal>,
    pub(super) ids: Vec<u64>,
    pub(super) marks: Vec<Mark>,
}

impl OpenBlock {
    pub(super) fn empty(element: Element) -> Self {
        Self { element, nodes: Vec::new(), ids: Vec::new(), marks: Vec::new() }
    }

    pub(super) fn close(self) -> Block {
        let Self { element, nodes, ids, marks } = self;
        Block { element, nodes: Arc::new(nodes.into()), ids, marks }
    }
}

impl Block {
    /// The kind of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Each element's nodes in turn, as positions in [`Mesh::coordinates`](super::Mesh::coordinates).
    pub fn nodes(&self) -> &[LocalOrdinal] {
        self.nodes.as_slice().expect("a mesh is on the host")
    }

    pub(in crate::fem) fn shared_nodes(&self) -> &Arc<Buffer<LocalOrdinal>> {
        &self.nodes
    }

    /// Each element's id.
    pub fn ids(&self) -> &[u64] {
        &self.ids
    }

    pub(crate) fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// An element's nodes and mark.
    pub(crate) fn get(&self, index: usize) -> (&[LocalOrdinal], usize) {
        let count = self.element.node_count();
        (&self.nodes()[index * count..][..count], self.marks[index] as usize)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[LocalOrdinal], usize)> {
        let marks = self.marks.iter().map(|&mark| mark as usize);
        self.nodes().chunks_exact(self.element.node_count()).zip(marks)
    }

    /// The key of each element of a block of facets.
    pub(super) fn facet_keys(&self, node_ids: &[GlobalOrdinal]) -> impl Iterator<Item = FacetKey> {
        let vertices = self.iter().map(|(nodes, _)| &nodes[..self.element.vertex_count()]);
        vertices.map(|vertices| facet_key(vertices.iter().map(|&node| node_ids[node as usize])))
    }
}
