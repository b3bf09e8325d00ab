//! A mesh spread over the ranks.

mod builder;
mod cell_order;
mod connection;
mod curve;
mod distributed;
mod facets;
mod gathered;
mod groups;
mod list;
mod numbering;
mod orientation;
mod periodic;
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

pub(crate) use builder::ElementBatch;
pub use builder::MeshBuilder;
use bytemuck::Pod;
pub(super) use connection::{DisjointSets, Hinge};
pub(super) use gathered::GatheredNode;
pub(super) use groups::Selection;
pub use groups::{Group, Place};
use groups::{Groups, Mark};
use list::{FacetKey, facet_key};
use orientation::CellCheck;
pub(super) use orientation::VANISHING_JACOBIAN;
pub use periodic::PeriodicLink;
use rustc_hash::FxBuildHasher;
use seams::FoundSeams;
pub use seams::{SeamNode, Seams};
use whole::Whole;

use super::element::MAX_NODES;
use super::geometry::Bounds;
use super::{Element, Order, Point, Shape};
use crate::error::{ensure, error};
use crate::{Buffer, Comm, Device, Error, GlobalOrdinal, LocalOrdinal, Result};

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

/// A rank's elements of one kind.
#[derive(Clone, Debug)]
pub struct Block {
    element: Element,
    /// On the host. A space's assembler shares it.
    nodes: Arc<Buffer<LocalOrdinal>>,
    ids: Vec<u64>,
    marks: Vec<Mark>,
}

/// A block that is still being filled.
struct OpenBlock {
    element: Element,
    nodes: Vec<LocalOrdinal>,
    ids: Vec<u64>,
    marks: Vec<Mark>,
}

impl OpenBlock {
    fn empty(element: Element) -> Self {
        Self { element, nodes: Vec::new(), ids: Vec::new(), marks: Vec::new() }
    }

    fn close(self) -> Block {
        let Self { element, nodes, ids, marks } = self;
        Block { element, nodes: Arc::new(nodes.into()), ids, marks }
    }
}

impl Block {
    /// The kind of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Each element's nodes in turn, as positions in [`Mesh::coordinates`].
    pub fn nodes(&self) -> &[LocalOrdinal] {
        self.nodes.as_slice().expect("a mesh is on the host")
    }

    pub(super) fn shared_nodes(&self) -> &Arc<Buffer<LocalOrdinal>> {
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
    fn facet_keys(&self, node_ids: &[GlobalOrdinal]) -> impl Iterator<Item = FacetKey> {
        let vertices = self.iter().map(|(nodes, _)| &nodes[..self.element.vertex_count()]);
        vertices.map(|vertices| facet_key(vertices.iter().map(|&node| node_ids[node as usize])))
    }
}

impl Mesh {
    /// Runs `fill` on rank 0, orders the cells along a Hilbert curve and gives each rank a stretch
    /// of it. Collective.
    ///
    /// With an `order` other than the elements' own, mid-side nodes are made or dropped. Inverted
    /// cells are turned upright. A cell that is flat, is folded or overlaps a neighbour is an error,
    /// whose message begins with `name`.
    pub fn build(
        comm: &Comm,
        name: &str,
        order: Option<Order>,
        device: &Device,
        fill: impl FnOnce(&mut MeshBuilder) -> Result<()>,
    ) -> Result<Self> {
        let prepare = || {
            let mut builder = MeshBuilder::default();
            fill(&mut builder)?;
            let whole = device.install(|| Whole::new(builder, order));
            whole.map_err(|error| Error::new(error.kind(), format!("{name}: {error}")))
        };
        let whole = comm.agree(if comm.rank() == 0 { prepare() } else { Ok(Whole::default()) })?;
        Ok(scatter::scatter(comm, whole, device))
    }

    /// The unit interval, square or cube with this many divisions along each axis. Collective.
    ///
    /// Each rank makes its own slab. Nodes and cells are numbered with x fastest, and the faces are
    /// the groups `xmin`, `xmax`, `ymin`, `ymax`, `zmin` and `zmax`.
    pub fn unit_box(comm: &Comm, shape: Shape, divisions: &[usize], order: Order) -> Result<Self> {
        structured::generate(comm, shape, divisions, order)
    }

    /// Collective. `counts` are the global numbers of cells and nodes.
    fn from_parts(
        comm: &Comm,
        nodes: Nodes,
        all: Vec<OpenBlock>,
        groups: Groups,
        counts: [u64; 2],
        curved: bool,
    ) -> Self {
        let mut blocks: [Vec<Block>; 4] = Default::default();
        all.into_iter().for_each(|block| blocks[block.element.dimension()].push(block.close()));
        let bounds = comm.all_reduce(Bounds::of(nodes.coordinates.iter().copied()), Bounds::union);
        let [cell_count, node_count] = counts;
        let mut in_use = vec![0u8; groups.mark_count()];
        let cells = blocks.iter().rfind(|blocks| !blocks.is_empty()).into_iter().flatten();
        cells.flat_map(Block::marks).for_each(|&mark| in_use[mark as usize] = 1);
        comm.all_reduce_each(&mut in_use, u8::max);
        let marks_of_cells = in_use.into_iter().map(|flag| flag == 1).collect();
        let findings = Findings::default();
        let data = MeshData {
            nodes,
            blocks,
            groups,
            marks_of_cells,
            cell_count,
            node_count,
            bounds,
            curved,
            findings,
        };
        Self { comm: comm.clone(), data: Arc::new(data), seams: None }
    }

    /// Collective.
    fn with_findings(mut self, mut findings: Findings) -> Self {
        let seams = std::mem::take(&mut findings.seams);
        Arc::make_mut(&mut self.data).findings = findings;
        self.set_seams(seams);
        self
    }

    /// The mesh with each node moved, which curves second-order cells. Collective.
    ///
    /// It is an error to flatten a cell, fold it or turn it inside out. Sides that the map brings
    /// together become a [seam](Self::with_seams).
    pub fn mapped(mut self, to: impl Fn(Point) -> Point) -> Result<Self> {
        let data = Arc::make_mut(&mut self.data);
        data.nodes.coordinates.iter_mut().for_each(|point| *point = to(*point));
        let bounds = Bounds::of(data.nodes.coordinates.iter().copied());
        data.bounds = self.comm.all_reduce(bounds, Bounds::union);
        data.findings.hinges.iter_mut().for_each(|hinge| hinge.point = to(hinge.point));
        data.curved = true;
        self.comm.agree(self.cells().iter().try_for_each(|block| self.check_upright(block)))?;
        self.renew_seams();
        Ok(self)
    }

    fn check_upright(&self, block: &Block) -> Result<()> {
        let check = CellCheck::new(block.element, self.data.curved, self.space_dimension());
        let scratch = &mut [[0.0; 3]; MAX_NODES];
        for ((nodes, _), id) in block.iter().zip(&block.ids) {
            ensure!(
                check.is_inverted(self.coordinates(), nodes, scratch) == Ok(false),
                "mapping the mesh leaves cell {id} at {:?} flat, folded or inside out",
                self.coordinates()[nodes[0] as usize]
            );
        }
        Ok(())
    }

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

    /// The dimension of a place's elements. The error for an unknown group lists those that exist.
    pub fn dimension_of<'a>(&self, place: impl Into<Place<'a>>) -> Result<usize> {
        Ok(self.select(place.into())?.dimension)
    }

    /// This rank's nodes in a place, ascending. A node that only another rank's elements put there
    /// is left out.
    pub fn nodes_in<'a>(&self, place: impl Into<Place<'a>>) -> Result<Vec<usize>> {
        Ok(self.nodes_of(&self.select(place.into())?))
    }

    pub(super) fn nodes_of(&self, selection: &Selection) -> Vec<usize> {
        let mut inside = vec![false; self.data.nodes.ids.len()];
        for (nodes, mark) in self.data.blocks[selection.dimension].iter().flat_map(Block::iter) {
            if selection.marks[mark] {
                nodes.iter().for_each(|&node| inside[node as usize] = true);
            }
        }
        (0..inside.len()).filter(|&node| inside[node]).collect()
    }

    pub(super) fn select(&self, place: Place) -> Result<Selection> {
        if matches!(self.data.groups.resolve(place), Place::Boundary) {
            self.check_seams()?;
            if self.is_glued() {
                return Ok(self.data.groups.select_outside_seams(self.dimension()));
            }
        }
        self.data.groups.select(place, self.dimension())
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
