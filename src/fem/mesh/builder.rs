//! A mesh as its author gives it: nodes and elements with tags, in any order.

use rustc_hash::FxHashMap;

use super::PeriodicLink;
use super::groups::{Groups, Mark};
use super::list::ElementList;
use crate::error::{ensure, error};
use crate::fem::element::MAX_NODES;
use crate::fem::{Element, Point};
use crate::{LOCAL_SKIP, LocalOrdinal, Result};

/// Collects nodes, elements and group names for [`Mesh::build`](super::Mesh::build).
///
/// The elements of the highest dimension become the cells. Those of lower dimensions serve to put
/// vertices, edges and faces of the cells into groups. Unused nodes are dropped, and an element
/// given twice counts once.
#[derive(Default)]
pub struct MeshBuilder {
    pub(super) node_tags: Vec<u64>,
    pub(super) coordinates: Vec<Point>,
    pub(super) batches: Vec<ElementBatch>,
    pub(super) element_count: usize,
    pub(super) groups: Groups,
    pub(super) notes: Vec<String>,
    /// Their pairs hold tags.
    pub(super) periodic: Vec<PeriodicLink>,
    nodes_by_tag: TagIndex,
    /// The dimension, groups and mark of the last element, which the next is likely to share.
    last_groups: Option<(usize, Vec<u32>, Mark)>,
}

/// A batch of a builder, and an element in it.
pub(super) type Origin = [LocalOrdinal; 2];

/// Elements that one thread has collected, to [`append`](MeshBuilder::append) to a builder.
#[derive(Default)]
pub(crate) struct ElementBatch {
    /// Until the batch is appended, its marks are the numbers of groups.
    pub(super) list: ElementList,
    pub(super) tags: Vec<u64>,
}

impl ElementBatch {
    /// Adds an element on nodes of `mesh`, to the group with this number unless that is zero.
    #[inline]
    pub fn add(
        &mut self,
        mesh: &MeshBuilder,
        tag: u64,
        element: Element,
        nodes: &[u64],
        group: u32,
    ) -> Result<()> {
        let ordinals = &mut [0; MAX_NODES][..nodes.len()];
        mesh.find_nodes(tag, nodes, ordinals)?;
        self.push(tag, element, ordinals, group);
        Ok(())
    }

    #[inline]
    fn push(&mut self, tag: u64, element: Element, nodes: &[LocalOrdinal], mark: Mark) {
        self.list.push(element, nodes, mark);
        self.tags.push(tag);
    }
}

impl MeshBuilder {
    /// Adds a node. Tags may come in any order and have gaps.
    pub fn add_node(&mut self, tag: u64, point: Point) -> Result<()> {
        ensure!(
            point.iter().all(|x| x.is_finite()),
            "node {tag} has a coordinate that is not finite: {point:?}"
        );
        if let Some(node) = self.nodes_by_tag.get(tag) {
            ensure!(
                self.coordinates[node as usize] == point,
                "node {tag} is defined twice, at different points"
            );
            return Ok(());
        }
        self.nodes_by_tag.insert(tag, next_ordinal(self.coordinates.len(), "nodes")?);
        self.node_tags.push(tag);
        self.coordinates.push(point);
        Ok(())
    }

    /// Adds an element on nodes that were added before, to the groups of its dimension that have
    /// these numbers. Its own tag appears in messages only.
    pub fn add_element(
        &mut self,
        tag: u64,
        element: Element,
        nodes: &[u64],
        groups: &[u32],
    ) -> Result<()> {
        ensure!(
            nodes.len() == element.node_count(),
            "element {tag} is a {element} but has {} nodes",
            nodes.len()
        );
        let mark = self.mark(element.dimension(), groups);
        self.add_marked(tag, element, nodes, mark)
    }

    pub(super) fn add_marked(
        &mut self,
        tag: u64,
        element: Element,
        nodes: &[u64],
        mark: Mark,
    ) -> Result<()> {
        next_ordinal(self.element_count, "elements")?;
        let ordinals = &mut [0; MAX_NODES][..nodes.len()];
        self.find_nodes(tag, nodes, ordinals)?;
        if self.batches.is_empty() {
            self.batches.push(ElementBatch::default());
        }
        self.batches.last_mut().expect("there is a batch").push(tag, element, ordinals, mark);
        self.element_count += 1;
        Ok(())
    }

    /// Adds a batch. Those of its elements that have no group of their own go into `groups`.
    pub(crate) fn append(&mut self, mut batch: ElementBatch, groups: &[u32]) -> Result<()> {
        let Some(last) = batch.list.len().checked_sub(1) else { return Ok(()) };
        next_ordinal(self.element_count + last, "elements")?;
        let mut previous = None;
        for (&element, mark) in batch.list.elements.iter().zip(&mut batch.list.marks) {
            let given = (element, *mark);
            *mark = match previous {
                Some((alike, mark)) if alike == given => mark,
                _ if *mark == 0 => self.mark(element.dimension(), groups),
                _ => self.mark(element.dimension(), &[*mark]),
            };
            previous = Some((given, *mark));
        }
        self.element_count += batch.list.len();
        self.batches.push(batch);
        Ok(())
    }

    /// The kinds of its elements, some of them repeated.
    pub(super) fn kinds(&self) -> Vec<Element> {
        self.batches.iter().flat_map(|batch| batch.list.kinds()).collect()
    }

    /// An element's list, and its place in that.
    #[inline]
    pub(super) fn element(&self, [batch, index]: Origin) -> (&ElementList, usize) {
        (&self.batches[batch as usize].list, index as usize)
    }

    #[inline]
    fn find_nodes(&self, element: u64, tags: &[u64], ordinals: &mut [LocalOrdinal]) -> Result<()> {
        for (ordinal, &tag) in ordinals.iter_mut().zip(tags) {
            let missing =
                || error!(InvalidInput, "element {element} names node {tag}, which is not defined");
            *ordinal = self.nodes_by_tag.get(tag).ok_or_else(missing)?;
        }
        Ok(())
    }

    /// Names the group of this dimension and number.
    pub fn name_group(&mut self, dimension: usize, number: u32, name: &str) -> Result<()> {
        ensure!(dimension <= 3, "group {name:?} has dimension {dimension}; the most is 3");
        let position = self.groups.position(dimension, number);
        self.groups.list[position].name = Some(name.to_owned());
        Ok(())
    }

    /// Adds a sentence to the mesh's [notes](super::Mesh::notes), such as what a reader left out.
    pub fn add_note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Declares one side periodic to another. Each pair has the tag of a node and that of its
    /// master. The nodes may be added later, and a pair is dropped unless cells use both. It is
    /// enough to pair the vertices: the nodes on edges and faces follow them.
    ///
    /// `transform` is the 4 × 4 affine map from masters to their images, row by row.
    pub fn add_periodic_link(&mut self, pairs: Vec<[u64; 2]>, transform: Option<[f64; 16]>) {
        self.periodic.push(PeriodicLink { pairs, transform });
    }

    /// The position of the node with this tag.
    pub(super) fn node_with_tag(&self, tag: u64) -> Option<LocalOrdinal> {
        self.nodes_by_tag.get(tag)
    }

    /// The dimensions of the groups so far that have this number.
    pub(crate) fn dimensions_of_group(&self, number: u32) -> Vec<usize> {
        (0..=3).filter(|&dimension| self.groups.has(dimension, number)).collect()
    }

    fn mark(&mut self, dimension: usize, numbers: &[u32]) -> Mark {
        match &self.last_groups {
            Some((last_dimension, last, mark))
                if *last_dimension == dimension && last.iter().eq(numbers) =>
            {
                *mark
            }
            _ => {
                let positions =
                    numbers.iter().map(|&number| self.groups.position(dimension, number)).collect();
                let mark = self.groups.mark(positions);
                self.last_groups = Some((dimension, numbers.to_vec(), mark));
                mark
            }
        }
    }
}

/// The ordinal of one more thing after `count`, if it has one.
pub(super) fn next_ordinal(count: usize, things: &str) -> Result<LocalOrdinal> {
    LocalOrdinal::try_from(count).ok().filter(|&ordinal| ordinal < LOCAL_SKIP).ok_or_else(|| {
        error!(
            Overflow,
            "the mesh has too many {things} for one rank; build with the feature `local-ordinal-64`"
        )
    })
}

/// Finds nodes by tag: in an array where tags are dense, as they nearly always are, and otherwise
/// by hashing.
#[derive(Default)]
struct TagIndex {
    dense: Vec<LocalOrdinal>,
    sparse: FxHashMap<u64, LocalOrdinal>,
}

impl TagIndex {
    fn insert(&mut self, tag: u64, node: LocalOrdinal) {
        // The array grows with the nodes seen, never with the size of a tag.
        const SLOTS_PER_NODE: usize = 8;
        const SPARE_SLOTS: usize = 1 << 20;
        if tag < (SLOTS_PER_NODE * node as usize + SPARE_SLOTS) as u64 {
            self.dense.resize(self.dense.len().max(tag as usize + 1), LOCAL_SKIP);
            self.dense[tag as usize] = node;
        } else {
            self.sparse.insert(tag, node);
        }
    }

    #[inline]
    fn get(&self, tag: u64) -> Option<LocalOrdinal> {
        match self.dense.get(tag as usize) {
            Some(&node) if node != LOCAL_SKIP => Some(node),
            _ => self.sparse.get(&tag).copied(),
        }
    }
}
