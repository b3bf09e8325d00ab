//! A mesh as its author gives it: nodes and elements with tags, in any order.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::groups::{Groups, Mark};
use crate::error::{ensure, error};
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
    pub(super) elements: ElementList,
    pub(super) element_tags: Vec<u64>,
    pub(super) groups: Groups,
    nodes_by_tag: TagIndex,
    /// The dimension, groups and mark of the last element, which the next is likely to share.
    last_groups: Option<(usize, Vec<u32>, Mark)>,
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
        next_ordinal(self.elements.len(), "elements")?;
        let mut ordinals = [0; crate::fem::element::MAX_NODES];
        for (ordinal, &node) in ordinals.iter_mut().zip(nodes) {
            let missing =
                || error!(InvalidInput, "element {tag} names node {node}, which is not defined");
            *ordinal = self.nodes_by_tag.get(node).ok_or_else(missing)?;
        }
        let mark = self.mark(element.dimension(), groups);
        self.elements.push(element, &ordinals[..nodes.len()], mark);
        self.element_tags.push(tag);
        Ok(())
    }

    /// Names the group of this dimension and number.
    pub fn name_group(&mut self, dimension: usize, number: u32, name: &str) -> Result<()> {
        ensure!(dimension <= 3, "group {name:?} has dimension {dimension}; the most is 3");
        let position = self.groups.position(dimension, number);
        self.groups.list[position].name = Some(name.to_owned());
        Ok(())
    }

    /// The dimensions of the groups so far that have this number.
    pub(crate) fn dimensions_of_group(&self, number: u32) -> Vec<usize> {
        self.groups
            .list
            .iter()
            .filter(|group| group.number == number)
            .map(|group| group.dimension)
            .collect()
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

/// Elements of mixed kinds, one after another.
#[derive(Default)]
pub(super) struct ElementList {
    pub elements: Vec<Element>,
    pub marks: Vec<Mark>,
    starts: Vec<usize>,
    nodes: Vec<LocalOrdinal>,
}

impl ElementList {
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    pub fn push(&mut self, element: Element, nodes: &[LocalOrdinal], mark: Mark) {
        self.elements.push(element);
        self.marks.push(mark);
        self.starts.push(self.nodes.len());
        self.nodes.extend_from_slice(nodes);
    }

    #[inline]
    pub fn nodes(&self, index: usize) -> &[LocalOrdinal] {
        &self.nodes[self.starts[index]..][..self.elements[index].node_count()]
    }

    #[inline]
    pub fn vertices(&self, index: usize) -> &[LocalOrdinal] {
        &self.nodes[self.starts[index]..][..self.elements[index].vertex_count()]
    }

    pub fn nodes_mut(&mut self, index: usize) -> &mut [LocalOrdinal] {
        &mut self.nodes[self.starts[index]..][..self.elements[index].node_count()]
    }

    /// The elements at these positions. Each loop does little but load, so that its cache misses
    /// overlap.
    pub fn select(&self, positions: &[usize]) -> Self {
        let elements: Vec<Element> =
            positions.par_iter().map(|&position| self.elements[position]).collect();
        let marks = positions.par_iter().map(|&position| self.marks[position]).collect();
        let mut starts: Vec<usize> =
            positions.par_iter().map(|&position| self.starts[position]).collect();
        let mut nodes = Vec::with_capacity(self.nodes.len());
        for (start, element) in starts.iter_mut().zip(&elements) {
            let old = std::mem::replace(start, nodes.len());
            nodes.extend_from_slice(&self.nodes[old..][..element.node_count()]);
        }
        Self { elements, marks, starts, nodes }
    }

    /// The kinds of elements present, in the order of [`Element::ALL`].
    pub fn kinds(&self) -> Vec<Element> {
        let mut present = [false; Element::ALL.len()];
        self.elements.iter().for_each(|&element| present[element as usize] = true);
        Element::ALL.into_iter().filter(|&element| present[element as usize]).collect()
    }
}

/// The distinct vertices in ascending order, padded: the same for an element however it is turned.
#[inline]
pub(super) fn vertex_key<const N: usize>(
    vertices: impl IntoIterator<Item = LocalOrdinal>,
) -> [LocalOrdinal; N] {
    let mut key = [LOCAL_SKIP; N];
    for mut vertex in vertices {
        // An insertion without branches, in which a repeat turns into padding.
        for slot in &mut key {
            (*slot, vertex) =
                (vertex.min(*slot), if vertex == *slot { LOCAL_SKIP } else { vertex.max(*slot) });
        }
    }
    key
}
