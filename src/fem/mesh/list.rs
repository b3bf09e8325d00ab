//! Elements of mixed kinds in flat arrays.

use rayon::prelude::*;

use super::groups::Mark;
use crate::fem::Element;
use crate::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, SKIP};

/// Each element has a record of `width` nodes, so that threads can share out the list without
/// reading it. An element with fewer nodes fills it up with repeats.
#[derive(Default)]
pub(super) struct ElementList {
    pub elements: Vec<Element>,
    pub marks: Vec<Mark>,
    pub records: Vec<LocalOrdinal>,
    width: usize,
}

impl ElementList {
    /// Copies of elements of other lists. Each array is filled in a short loop of its own, in which
    /// the processor can wait for several cache misses at once.
    pub fn gather<'a>(
        sources: impl IndexedParallelIterator<Item = (&'a Self, usize)> + Clone,
    ) -> Self {
        let elements = sources.clone().map(|(list, index)| list.elements[index]).collect();
        let marks = sources.clone().map(|(list, index)| list.marks[index]).collect();
        let mut all = Self { elements, marks, ..Self::default() };
        all.width = all.kinds().iter().map(|kind| kind.node_count()).max().unwrap_or(1);
        all.records = vec![0; all.len() * all.width];
        let records = all.records.par_chunks_exact_mut(all.width);
        records.zip(sources).for_each(|(record, (list, index))| {
            let source = list.records_of(index..index + 1);
            (0..record.len()).for_each(|k| record[k] = source[k.min(source.len() - 1)]);
        });
        all
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    #[inline]
    pub fn push(&mut self, element: Element, nodes: &[LocalOrdinal], mark: Mark) {
        if nodes.len() > self.width {
            self.widen(nodes.len());
        }
        self.elements.push(element);
        self.marks.push(mark);
        self.records.extend(padded(nodes, self.width));
    }

    #[cold]
    fn widen(&mut self, width: usize) {
        let records = self.records.chunks(self.width.max(1));
        self.records = records.flat_map(|record| padded(record, width)).collect();
        self.width = width;
    }

    #[inline]
    pub fn nodes(&self, index: usize) -> &[LocalOrdinal] {
        &self.records[index * self.width..][..self.elements[index].node_count()]
    }

    #[inline]
    pub fn vertices(&self, index: usize) -> &[LocalOrdinal] {
        &self.records[index * self.width..][..self.elements[index].vertex_count()]
    }

    /// The nodes of these elements, some of them repeated.
    #[inline]
    pub fn records_of(&self, indices: std::ops::Range<usize>) -> &[LocalOrdinal] {
        &self.records[indices.start * self.width..indices.end * self.width]
    }

    /// Each element's kind and record.
    pub fn par_iter_mut(
        &mut self,
    ) -> impl IndexedParallelIterator<Item = (&Element, &mut [LocalOrdinal])> {
        self.elements.par_iter().zip(self.records.par_chunks_exact_mut(self.width))
    }

    /// The kinds of elements present, in the order of [`Element::ALL`].
    pub fn kinds(&self) -> Vec<Element> {
        let present = self.elements.iter().fold(0u32, |set, &element| set | 1 << element as u32);
        Element::ALL.into_iter().filter(|&element| present >> element as u32 & 1 == 1).collect()
    }
}

#[inline]
fn padded(nodes: &[LocalOrdinal], width: usize) -> impl Iterator<Item = LocalOrdinal> {
    (0..width).map(|k| nodes[k.min(nodes.len() - 1)])
}

/// An element's distinct vertices in ascending order, padded with `LOCAL_SKIP`. Two copies of an
/// element have the same key, in whatever order they list its vertices.
#[inline]
pub(super) fn vertex_key<const N: usize>(
    vertices: impl IntoIterator<Item = LocalOrdinal>,
) -> [LocalOrdinal; N] {
    let mut key = [LOCAL_SKIP; N];
    for mut vertex in vertices {
        // An insertion without branches, in which a repeat turns into padding.
        for slot in &mut key {
            let later =
                std::hint::select_unpredictable(vertex == *slot, LOCAL_SKIP, vertex.max(*slot));
            (*slot, vertex) = (vertex.min(*slot), later);
        }
    }
    key
}

/// Names a facet on any rank: the ids of its vertices, ascending, and then `SKIP`.
pub(super) type FacetKey = [GlobalOrdinal; 4];

pub(super) fn facet_key(vertices: impl IntoIterator<Item = GlobalOrdinal>) -> FacetKey {
    let mut key = [SKIP; 4];
    key.iter_mut().zip(vertices).for_each(|(slot, vertex)| *slot = vertex);
    key.sort_unstable();
    key
}
