//! A mesh spread over the ranks.

mod around;
mod block;
mod builder;
mod cell_order;
mod connection;
mod construct;
mod curve;
mod distributed;
mod facets;
mod gathered;
mod groups;
mod list;
mod numbering;
mod orientation;
mod periodic;
mod places;
mod scatter;
mod screen;
mod seams;
mod sides;
mod structured;
mod whole;

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

pub use block::Block;
use block::OpenBlock;
pub(crate) use builder::ElementBatch;
pub use builder::MeshBuilder;
use bytemuck::Pod;
pub(super) use connection::{DisjointSets, Hinge};
pub(super) use gathered::GatheredNode;
pub(super) use groups::Selection;
pub use groups::{Group, Place};
use groups::{Groups, Mark};
pub(super) use orientation::VANISHING_JACOBIAN;
pub use periodic::PeriodicLink;
use rustc_hash::FxBuildHasher;
use seams::FoundSeams;
pub use seams::{SeamNode, Seams};

use super::geometry::Bounds;
use super::{Order, Point};
use crate::error::error;
use crate::{Comm, GlobalOrdinal, LocalOrdinal, Result};

/// This rank's cells, with the nodes that they touch. A node between ranks is on each of them.
///
/// Cell ids, node ids and node labels do not depend on the number of ranks, so neither do assembled
/// values. A clone is cheap: it shares the arrays.
#[derive(Clone)]
pub struct Mesh {
    comm: Comm,
    data: Arc<MeshData>,
    /// What the program has said that the seams mean.
    seams: Option<Seams>,
}

#[derive(Clone)]
struct MeshData {
    nodes: Nodes,
    /// By dimension. Every rank has a block for each kind of element in the mesh, if only an empty
    /// one.
    blocks: [Vec<Block>; 4],
    groups: Groups,
    /// For each mark, whether a cell on any rank has it.
    marks_of_cells: Vec<bool>,
    cell_count: u64,
    node_count: u64,
    bounds: Bounds,
    /// Whether second-order nodes may lie off the midpoints.
    curved: bool,
    findings: Findings,
}

/// What reading the mesh found, besides its cells. A generated box has none of it.
#[derive(Clone, Default)]
struct Findings {
    notes: Vec<String>,
    /// On rank 0 only.
    periodic: Vec<PeriodicLink>,
    seams: FoundSeams,
    /// On rank 0 only.
    hinges: Vec<Hinge>,
}

#[derive(Clone, Default)]
struct Nodes {
    coordinates: Vec<Point>,
    ids: Vec<GlobalOrdinal>,
    labels: Vec<u64>,
    /// The same for nodes that cells connect.
    bodies: Vec<LocalOrdinal>,
    /// The lowest part at each node; see [`Hinge`]. Empty if the mesh has none.
    parts: Vec<LocalOrdinal>,
}

impl Mesh {
    /// The ranks that share the mesh.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// The dimension of the cells.
    pub fn dimension(&self) -> usize {
        self.data.blocks.iter().rposition(|blocks| !blocks.is_empty()).expect("a mesh has cells")
    }

    /// 1 if all nodes lie on a line along x, 2 if they lie in a plane of constant z, and otherwise
    /// 3.
    pub fn space_dimension(&self) -> usize {
        self.data.bounds.space_dimension().max(self.dimension())
    }

    /// The order of the cells.
    pub fn order(&self) -> Order {
        self.cells()[0].element.order()
    }

    /// The number of cells on all ranks.
    pub fn global_cells(&self) -> u64 {
        self.data.cell_count
    }

    /// The number of nodes on all ranks, each counted once.
    pub fn global_nodes(&self) -> u64 {
        self.data.node_count
    }

    /// This rank's cells, by kind.
    pub fn cells(&self) -> &[Block] {
        &self.data.blocks[self.dimension()]
    }

    /// Where this rank's nodes are.
    pub fn coordinates(&self) -> &[Point] {
        &self.data.nodes.coordinates
    }

    /// The ids of this rank's nodes, below [`global_nodes`](Self::global_nodes). Neighbours have
    /// near ids.
    pub fn node_ids(&self) -> &[GlobalOrdinal] {
        &self.data.nodes.ids
    }

    /// For each of this rank's nodes, its place among all used nodes by ascending tag: the order of
    /// output files. Nodes that were made for second-order cells come last.
    pub fn node_labels(&self) -> &[u64] {
        &self.data.nodes.labels
    }

    /// The groups.
    pub fn groups(&self) -> &[Group] {
        &self.data.groups.list
    }

    /// Sentences for the user on what was left out of the input, and on seams and hinges. The same on every
    /// rank.
    pub fn notes(&self) -> &[String] {
        &self.data.findings.notes
    }

    /// The sides that the input declares periodic. Rank 0 has all of them, and the others none.
    pub fn periodic_links(&self) -> &[PeriodicLink] {
        &self.data.findings.periodic
    }

    /// Fails unless all ranks gave the same `arguments`, which `what` names. Collective.
    pub(crate) fn check_same(
        &self,
        operation: &str,
        what: &str,
        arguments: impl Hash,
    ) -> Result<()> {
        let own = FxBuildHasher.hash_one(arguments);
        let [least, most] = self.comm.all_reduce([own; 2], |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        if least == most {
            return Ok(());
        }
        self.comm.agree(Err(error!(
            InvalidInput,
            "{operation}: the ranks differ in {what}; give every rank the same"
        )))
    }

    /// All ranks' items on rank 0, in rank order, and none on the others. Collective.
    pub(super) fn gather<T: Pod>(&self, items: Vec<T>) -> Vec<T> {
        distributed::gather(&self.comm, items)
    }

    /// This rank's elements of a dimension: cells, or those of their sides that are on the boundary
    /// or in a group.
    pub(super) fn blocks(&self, dimension: usize) -> &[Block] {
        &self.data.blocks[dimension]
    }

    pub(crate) fn mark_count(&self) -> usize {
        self.data.groups.mark_count()
    }

    pub(crate) fn groups_of(&self, mark: usize) -> impl Iterator<Item = &Group> {
        self.data.groups.of(mark as Mark)
    }

    pub(super) fn bodies(&self) -> &[LocalOrdinal] {
        &self.data.nodes.bodies
    }

    /// Empty, except on rank 0.
    pub(super) fn hinges(&self) -> &[Hinge] {
        &self.data.findings.hinges
    }

    /// For each mark, whether a cell on any rank has it.
    pub(super) fn marks_of_cells(&self) -> &[bool] {
        &self.data.marks_of_cells
    }

    /// The longest side of the box around the mesh.
    pub(super) fn size(&self) -> f64 {
        self.data.bounds.size()
    }

    pub(super) fn is_curved(&self) -> bool {
        self.data.curved
    }
}

impl fmt::Debug for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mesh({} cells, {} nodes)", self.data.cell_count, self.data.node_count)
    }
}

/// A rank's even share of `count` things.
fn share(count: u64, rank: usize, ranks: usize) -> Range<u64> {
    let start = |rank: usize| (u128::from(count) * rank as u128).div_ceil(ranks as u128) as u64;
    start(rank)..start(rank + 1)
}
