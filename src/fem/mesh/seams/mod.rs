//! Seams: boundary facets that lie against each other or on a cell, because nodes were not merged
//! or hang.

mod gather;
mod glue;
mod junctions;
mod patch;
mod search;
mod tree;

use std::sync::Arc;

pub(super) use search::Search;

use super::Mesh;
use super::list::FacetKey;
use crate::error::error;
use crate::fem::Point;
use crate::{GlobalOrdinal, Result};
use rustc_hash::FxHashSet;

/// What the seams of a mesh mean; see [`Mesh::with_seams`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Seams {
    /// They are cracks. Their two sides move apart freely, and both belong to the boundary.
    Open,
    /// Their sides are joined. [`Constraints`](crate::fem::Constraints) tie the nodes of one side to
    /// the facets of the other, and neither belongs to the boundary.
    Glue,
}

/// A node on one side of a seam, and a facet of the other side that it lies on. Where a curve or a
/// surface ends on the middle of another, a whole cell stands for the facet.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SeamNode {
    /// The node's [id](Mesh::node_ids).
    pub node: GlobalOrdinal,
    /// The ids of the facet's nodes.
    pub facet: Vec<GlobalOrdinal>,
    /// The facet's basis functions at the node. A node that was not merged has a single weight of 1.
    pub weights: Vec<f64>,
    /// How far the node is from the facet: zero but for rounding, unless the seam is curved.
    pub distance: f64,
    pub(in crate::fem) place: Point,
    facet_size: f64,
}

#[derive(Clone, Default)]
pub(super) struct FoundSeams {
    pub description: Option<String>,
    /// On rank 0 only.
    pub nodes: Vec<SeamNode>,
    facets: Vec<FacetKey>,
}

impl Mesh {
    /// Says what the mesh's seams mean. Call it on every rank, before a space is made.
    ///
    /// A seam is nearly always a mistake in meshing. So until this call, a mesh that has one refuses
    /// [`Place::Boundary`](super::Place::Boundary) and [`Constraints`](crate::fem::Constraints).
    pub fn with_seams(mut self, meaning: Seams) -> Self {
        self.seams = Some(meaning);
        self
    }

    /// A sentence that locates a seam, if the mesh has any. The same on every rank.
    pub fn seam(&self) -> Option<&str> {
        self.data.findings.seams.description.as_deref()
    }

    /// Which nodes lie on which facets across the seams, by ascending node. Both sides are listed,
    /// and a node appears once for each facet that it touches. Rank 0 has all, and the others none.
    pub fn seam_nodes(&self) -> &[SeamNode] {
        &self.data.findings.seams.nodes
    }

    pub(in crate::fem) fn is_glued(&self) -> bool {
        self.seam().is_some() && self.seams == Some(Seams::Glue)
    }

    pub(in crate::fem) fn has_open_seam(&self) -> bool {
        self.seam().is_some() && !self.is_glued()
    }

    /// The nodes that follow the other side of a glued seam. Rank 0 has all.
    pub(in crate::fem) fn glued_nodes(&self) -> Vec<&SeamNode> {
        match self.seam_nodes() {
            nodes @ [_, ..] if self.is_glued() => {
                glue::followers(nodes, self.global_nodes() as usize)
            }
            _ => Vec::new(),
        }
    }

    /// Fails if there is a seam, and the program has not said what it means.
    pub(in crate::fem) fn check_seams(&self) -> Result<()> {
        let Some(seam) = self.seam() else { return Ok(()) };
        let cure = match self.seams {
            None => {
                "join the sides with `mesh.with_seams(Seams::Glue)`, or keep a crack with `Seams::Open`"
            }
            Some(Seams::Glue) if self.data.findings.seams.facets.is_empty() => {
                "since only facets that lie against each other can be glued"
            }
            Some(_) => return Ok(()),
        };
        Err(error!(
            InvalidInput,
            "{seam}; make the mesh conforming (in Gmsh, with BooleanFragments or Coherence), {cure}"
        ))
    }

    /// Searches again after the nodes have moved. Collective.
    pub(super) fn renew_seams(&mut self) {
        let found = gather::search_on_first_rank(self);
        self.set_seams(found);
    }

    /// Takes rank 0's seams, and mentions them in the notes. Collective.
    pub(super) fn set_seams(&mut self, mut found: FoundSeams) {
        let text = self.comm.broadcast(0, found.description.unwrap_or_default().into_bytes());
        found.description = (!text.is_empty()).then(|| String::from_utf8_lossy(&text).into_owned());
        if found.description.is_some() || self.seam().is_some() {
            found.facets = self.comm.broadcast(0, found.facets);
            self.mark_seams(&found.facets.iter().collect());
        }
        let findings = &mut Arc::make_mut(&mut self.data).findings;
        findings.notes.retain(|note| Some(note) != findings.seams.description.as_ref());
        findings.notes.extend(found.description.clone());
        findings.seams = found;
    }

    /// Gives the facets on seams marks of their own, so that gluing can take them off the boundary.
    fn mark_seams(&mut self, on_seams: &FxHashSet<&FacetKey>) {
        let (dimension, data) = (self.dimension(), Arc::make_mut(&mut self.data));
        let by_seam = data.groups.marks_by_seam();
        data.marks_of_cells.resize(data.groups.mark_count(), false);
        for block in &mut data.blocks[dimension - 1] {
            let marked = block.marks.iter().zip(block.facet_keys(&data.nodes.ids));
            let mark = |(&mark, key)| by_seam[mark as usize][usize::from(on_seams.contains(&key))];
            block.marks = marked.map(mark).collect();
        }
    }
}
