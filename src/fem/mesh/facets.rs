//! The facets of cells, and which of them have no twin.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::list::{ElementList, FacetKey, facet_key, vertex_key};
use crate::fem::geometry::{cross, difference, dot};
use crate::fem::{Element, Point, Shape};
use crate::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal};

/// A cell, and the number of one of its facets.
pub(super) type FacetOfCell = (usize, usize);

/// Upright cells in space.
pub(super) struct PlacedCells<'a> {
    pub list: &'a ElementList,
    pub coordinates: &'a [Point],
    /// Whether they are curves or surfaces in a space of higher dimension.
    pub embedded: bool,
    /// Whether the mid-side nodes come from the input, where neighbours may fail to share them.
    pub curved: bool,
    /// For each kind of cell and each facet: the facet's element, and its nodes in the cell.
    facet_nodes: Vec<Vec<(Element, Vec<usize>)>>,
    /// Likewise the ends and the middle of each of the facet's edges that has a middle node.
    facet_edges: Vec<Vec<Vec<[usize; 3]>>>,
}

/// One cell's copy of a facet.
#[derive(Clone, Copy)]
pub(super) struct Facet {
    /// Its [`vertex_key`].
    key: [LocalOrdinal; 4],
    pub cell: LocalOrdinal,
    /// A checksum of its mid-edge nodes.
    middles: u16,
    number: u8,
    /// On which side of the facet the cell lies. On a curve or a surface, this can be compared only
    /// between parallel cells.
    side: bool,
}

impl Facet {
    /// Its name on all ranks, from the ids of the nodes.
    pub fn key_by_id(&self, ids: &[GlobalOrdinal]) -> FacetKey {
        let vertices = self.key.iter().filter(|&&vertex| vertex != LOCAL_SKIP);
        facet_key(vertices.map(|&vertex| ids[vertex as usize]))
    }
}

/// An empty slot, as is any whose key starts with `LOCAL_SKIP`.
const NO_FACET: Facet = Facet { key: [LOCAL_SKIP; 4], cell: 0, middles: 0, number: 0, side: false };

/// Facets, with the copies of each next to each other.
pub(super) struct SortedFacets(Vec<Facet>);

impl SortedFacets {
    fn new(mut facets: Vec<Facet>) -> Self {
        facets.par_sort_unstable_by_key(|facet| (facet.key, facet.middles, facet.cell));
        Self(facets)
    }

    /// The copies of each facet, which have the same vertices.
    pub fn copies(&self) -> impl Iterator<Item = &[Facet]> {
        self.0.chunk_by(|a, b| a.key == b.key)
    }

    /// One copy of each facet whose nodes are shared by an accepted number of cells. Ascending.
    pub fn shared_by(&self, accept: impl Fn(usize) -> bool) -> Vec<FacetOfCell> {
        let alike = self.0.chunk_by(|a, b| a.key == b.key && a.middles == b.middles);
        let mut found: Vec<_> = (alike.filter(|copies| accept(copies.len())))
            .map(|copies| (copies[0].cell as usize, copies[0].number.into()))
            .collect();
        found.par_sort_unstable();
        found
    }
}

impl<'a> PlacedCells<'a> {
    pub fn new(
        list: &'a ElementList,
        coordinates: &'a [Point],
        curved: bool,
        space_dimension: usize,
    ) -> Self {
        let facets_of = |cell: Element| {
            let in_cell = |corners: &&[usize]| {
                let facet = cell.on_side(Shape::of_side(corners.len()));
                (facet, cell.nodes_of(facet, corners).expect("a cell has its facets' nodes"))
            };
            cell.shape().facets().iter().map(in_cell).collect()
        };
        let embedded = list.elements[0].dimension() < space_dimension;
        let facet_nodes: Vec<Vec<_>> = Element::ALL.map(facets_of).into();
        let edges_of = |(facet, in_cell): &(Element, Vec<usize>)| {
            let middles = facet.midpoints().iter().zip(facet.vertex_count()..);
            let edges = middles.filter(|(ends, _)| ends.len() == 2);
            edges.map(|(ends, middle)| [ends[0], ends[1], middle].map(|k| in_cell[k])).collect()
        };
        let facet_edges =
            facet_nodes.iter().map(|facets| facets.iter().map(edges_of).collect()).collect();
        Self { list, coordinates, embedded, curved, facet_nodes, facet_edges }
    }

    pub fn dimension(&self) -> usize {
        self.list.elements[0].dimension()
    }

    /// The element of each of a cell's facets, and its nodes in the cell.
    pub fn facet_nodes(&self, cell: usize) -> &[(Element, Vec<usize>)] {
        &self.facet_nodes[self.list.elements[cell] as usize]
    }

    /// Every facet of every cell. This is several times slower than [`Self::unmatched_facets`].
    pub fn all_facets(&self) -> SortedFacets {
        let mut facets = Vec::new();
        (0..self.list.len()).for_each(|cell| self.for_each_facet(cell, |facet| facets.push(facet)));
        SortedFacets::new(facets)
    }

    /// Every copy of these facets, and of any other that has its vertices among theirs.
    pub fn all_copies_of(&self, facets: &[FacetOfCell]) -> SortedFacets {
        let mut is_chosen = vec![false; self.coordinates.len()];
        for &(cell, number) in facets {
            let corners = self.list.elements[cell].shape().facets()[number].iter();
            corners.for_each(|&corner| is_chosen[self.list.nodes(cell)[corner] as usize] = true);
        }
        let is_chosen = |&vertex: &LocalOrdinal| vertex == LOCAL_SKIP || is_chosen[vertex as usize];
        let mut copies = Vec::new();
        for cell in
            (0..self.list.len()).filter(|&cell| self.list.vertices(cell).iter().any(is_chosen))
        {
            self.for_each_facet(cell, |facet| {
                copies.extend(facet.key.iter().all(is_chosen).then_some(facet))
            });
        }
        SortedFacets::new(copies)
    }

    /// The facets, less most pairs of twins: copies with the same nodes, on opposite sides.
    pub fn unmatched_facets(&self) -> SortedFacets {
        const FEWEST_CELLS: usize = 1 << 14;
        let count = self.list.len();
        let step = count.div_ceil(rayon::current_num_threads()).max(FEWEST_CELLS);
        let stretches = (0..count).into_par_iter().step_by(step);
        let cancel = |start: usize| self.cancel_near_twins(start..count.min(start + step));
        SortedFacets::new(stretches.map(cancel).collect::<Vec<_>>().concat())
    }

    /// Two cells that lie on the same side of one of these facets, and so overlap.
    pub fn overlapping_pair(&self, facets: &SortedFacets) -> Option<[usize; 2]> {
        // Only a junction of curves has more cells than this, and it would take quadratic time.
        const MOST_COMPARED: usize = 64;
        facets.copies().find_map(|copies| {
            let pairs = (1..copies.len()).flat_map(|k| {
                copies[k.saturating_sub(MOST_COMPARED)..k].iter().map(move |a| (a, &copies[k]))
            });
            let mut on_one_side = pairs
                .filter(|(a, b)| a.side == b.side && a.cell != b.cell)
                .map(|(a, b)| [a.cell as usize, b.cell as usize]);
            on_one_side.find(|&[a, b]| !self.embedded || self.are_parallel(a, b))
        })
    }

    /// The facets of these cells, less the twins that meet in a small hash table.
    ///
    /// A facet stays in the table until its twin arrives or another facet needs the slot. Neighbours
    /// are close along the curve, so most twins meet, and the table fits the cache.
    fn cancel_near_twins(&self, stretch: Range<usize>) -> Vec<Facet> {
        const MOST_SLOTS: usize = 1 << 15;
        let slots = stretch.len().next_power_of_two().min(MOST_SLOTS);
        let (mut waiting, mut left) = (vec![NO_FACET; slots], Vec::new());
        for cell in stretch {
            self.for_each_facet(
                cell,
                #[inline(always)]
                |facet| {
                    let [a, b, c, _] = facet.key;
                    let hash = FxBuildHasher.hash_one((a, b, c));
                    let slot = &mut waiting[hash as usize & (slots - 1)];
                    // Half of all facets find their twin, so a branch would be mispredicted.
                    let fits = (slot.middles == facet.middles) & (slot.side != facet.side);
                    let is_twin = (0..4).fold(fits, |same, k| same & (slot.key[k] == facet.key[k]));
                    if select_unpredictable(is_twin, LOCAL_SKIP, slot.key[0]) != LOCAL_SKIP {
                        left.push(*slot);
                    }
                    *slot = facet;
                    slot.key[0] = select_unpredictable(is_twin, LOCAL_SKIP, a);
                },
            );
        }
        left.extend(waiting.into_iter().filter(|facet| facet.key[0] != LOCAL_SKIP));
        left
    }

    #[inline(always)]
    fn for_each_facet(&self, cell: usize, mut visit: impl FnMut(Facet)) {
        // Any direction serves to orient parallel cells alike, if meshes are not aligned with it.
        const OBLIQUE: Point = [0.318_309_1, 0.577_215_3, 0.751_988_7];
        let (shape, nodes) = (self.list.elements[cell].shape(), self.list.nodes(cell));
        let is_reversed = self.embedded && dot(self.direction(cell), OBLIQUE) < 0.0;
        for (corners, number) in shape.facets().iter().zip(0..) {
            let (key, side) = match **corners {
                [a, b, c] => {
                    let [a, b, c] = [nodes[a], nodes[b], nodes[c]];
                    (vertex_key([a, b, c]), (a < b) ^ (b < c) ^ (a < c))
                }
                [a, b, c, d] => {
                    let cycle = [nodes[a], nodes[b], nodes[c], nodes[d]];
                    let key = vertex_key(cycle);
                    (key, ascends_from(key[0], cycle))
                }
                [a, b] => (vertex_key([nodes[a], nodes[b]]), nodes[a] < nodes[b]),
                _ => (vertex_key([nodes[corners[0]]]), number == 0),
            };
            // A collapsed cell has facets that have shrunk to an edge or a point.
            if key[shape.dimension() - 1] != LOCAL_SKIP {
                let middles = if self.curved { self.middles(cell, number.into()) } else { 0 };
                let (cell, side) = (cell as LocalOrdinal, side ^ is_reversed);
                visit(Facet { key, cell, middles, number, side });
            }
        }
    }

    /// A checksum of the nodes in the middle of a facet's edges, less the collapsed edges.
    #[inline]
    fn middles(&self, cell: usize, number: usize) -> u16 {
        let (kind, nodes) = (self.list.elements[cell], self.list.nodes(cell));
        let proper = self.facet_edges[kind as usize][number]
            .iter()
            .filter(|&&[a, b, _]| nodes[a] != nodes[b]);
        proper.fold(0, |sum, &[.., middle]| sum.wrapping_add(nodes[middle] as u16))
    }

    /// The tangent of a line, or the normal of a triangle or a quadrilateral.
    pub fn direction(&self, cell: usize) -> Point {
        let vertices = self.list.vertices(cell);
        let from = |a: usize, b: usize| {
            let [a, b] = [a, b].map(|k| self.coordinates[vertices[k] as usize]);
            difference(b, a)
        };
        match vertices.len() {
            2 => from(0, 1),
            count => cross(from(0, 2), from(1, count - 1)),
        }
    }

    fn are_parallel(&self, a: usize, b: usize) -> bool {
        const LARGEST_SINE: f64 = 1e-9;
        let (a, b) = (self.direction(a), self.direction(b));
        length(cross(a, b)) < LARGEST_SINE * length(a) * length(b)
    }
}

pub(super) fn length(vector: Point) -> f64 {
    let [x, y, z] = vector;
    (x * x + y * y + z * z).sqrt()
}

/// Whether the vertex after the `lowest` of a cycle is lower than the one before it. Reversing the
/// cycle reverses the answer, also if a vertex is repeated.
#[inline(always)]
fn ascends_from(lowest: LocalOrdinal, cycle: [LocalOrdinal; 4]) -> bool {
    let neighbour = |step: usize| {
        let beside = |k: usize| select_unpredictable(cycle[k] == lowest, cycle[(k + step) % 4], 0);
        (0..4).map(beside).fold(0, LocalOrdinal::max)
    };
    neighbour(1) < neighbour(3)
}
