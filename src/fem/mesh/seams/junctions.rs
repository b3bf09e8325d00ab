//! Finds where a curve or a surface ends on the middle of another: a T-junction that is not joined.
//!
//! Its boundary facets lie on cells, not against other facets. So a few points of each facet are
//! projected onto the cells nearby.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::SeamNode;
use super::patch::{Patch, Reference, unit};
use super::search::{Contact, DEPTH_PER_HEIGHT, ERROR_PER_BULGE, GAP_PER_HEIGHT, Search};
use super::tree::{Extent, Tree};
use crate::LocalOrdinal;
use crate::fem::geometry::{Bounds, along, cross, difference};
use crate::fem::mesh::around::CellsAround;
use crate::fem::mesh::facets::length;
use crate::fem::{Order, Point};

/// Where an edge is probed. Its ends are not, since they lie on its own neighbours.
const PROBES: [f64; 3] = [0.5, 0.2, 0.8];
/// From there it must stay on the cell for this share of the shorter of the two.
const LEAST_STRETCH: f64 = 0.01;
/// Cells that meet at an angle with a smaller sine are facets of one smooth surface.
const SMOOTH_SINE: f64 = 0.55;
/// A point above the ridge between two cells misses both, by at most this share of its distance.
const MISS_PER_GAP: f64 = 0.3;

impl Search<'_> {
    /// The facets that lie on cells, each with the cell, and the nodes that hang there. `seams` are
    /// the pairs of facets that lie against each other, which need not be found again.
    pub(super) fn junctions(&self, seams: &[Contact]) -> (Vec<Contact>, Vec<SeamNode>) {
        if !self.cells.embedded {
            return Default::default();
        }
        let mut near = self.cells_near_facets();
        self.drop_cells_across(seams, &mut near);
        let may_lie_on = |&&pair: &&[usize; 2]| self.probe(pair, f64::INFINITY).is_some();
        let suspects: FxHashSet<_> = near.par_iter().filter(may_lie_on).map(|at| at[0]).collect();
        if suspects.is_empty() {
            return Default::default();
        }

        near.retain(|[facet, _]| suspects.contains(facet));
        let list = self.cells.list;
        let vertices = near.iter().flat_map(|&[_, cell]| list.vertices(cell));
        let around = CellsAround::new(list, self.cells.coordinates.len(), vertices);
        let contact = |&pair: &_| Some((pair, self.probe(pair, self.sag(pair, &around))?));
        let mut contacts: Vec<_> = near.par_iter().filter_map(contact).collect();
        self.drop_periodic(&mut contacts, |cell| Patch::of_cell(self.cells, cell));

        let facets: FxHashSet<_> = contacts.iter().map(|([facet, _], _)| *facet).collect();
        let pairs = near.par_iter().filter(|[facet, _]| facets.contains(facet));
        let nodes = pairs.flat_map_iter(|&pair| {
            let ([facet, cell], sag) = (self.patches(pair), self.sag(pair, &around));
            let on_cell = self.nodes_on(&facet, &cell, |x| self.locate(x, &cell, &facet, sag));
            let on_facet = self.nodes_on(&cell, &facet, |x| self.locate(x, &facet, &cell, 0.0));
            on_cell.into_iter().chain(on_facet)
        });
        let nodes = nodes.collect();
        (contacts, nodes)
    }

    fn patches(&self, [facet, cell]: [usize; 2]) -> [Patch<'_>; 2] {
        [self.patch(facet), Patch::of_cell(self.cells, cell)]
    }

    /// Each facet with each cell but its own whose box comes near it.
    fn cells_near_facets(&self) -> Vec<[usize; 2]> {
        // Cells are in curve order, so one look at a run's box rules out most of them.
        const RUN: usize = 32;
        let box_of_facet = |facet| {
            let patch = self.patch(facet);
            Extent::of_box(self.extent(&patch).points.widened(DEPTH_PER_HEIGHT * patch.height))
        };
        let tree = Tree::new((0..self.boundary.len()).into_par_iter().map(box_of_facet).collect());
        let (list, coordinates) = (self.cells.list, self.cells.coordinates);
        let box_of = |nodes: &[LocalOrdinal]| {
            let bounds = Bounds::of(nodes.iter().map(|&node| coordinates[node as usize]));
            // A parabola leaves the box of its three nodes by at most an eighth.
            if self.cells.curved { bounds.widened(bounds.size() / 8.0) } else { bounds }
        };
        let in_run = |start: usize| {
            let (run, mut pairs) = (start..list.len().min(start + RUN), Vec::new());
            let is_near = tree.touches(&box_of(list.records_of(run.clone())));
            for cell in run.filter(|_| is_near) {
                tree.for_each_touching(&box_of(list.nodes(cell)), &mut |facet| {
                    pairs.extend((self.boundary[facet].0 != cell).then_some([facet, cell]));
                });
            }
            pairs
        };
        (0..list.len()).into_par_iter().step_by(RUN).flat_map_iter(in_run).collect()
    }

    /// A facet that lies against another also touches the cells at that one's vertices.
    fn drop_cells_across(&self, seams: &[Contact], near: &mut Vec<[usize; 2]>) {
        let mut across: FxHashMap<usize, Vec<LocalOrdinal>> = FxHashMap::default();
        for [facet, other] in seams.iter().flat_map(|&([a, b], _)| [[a, b], [b, a]]) {
            across.entry(facet).or_default().extend(self.patch(other).vertices());
        }
        near.retain(|&[facet, cell]| {
            let is_of_cell = |vertex| self.cells.list.vertices(cell).contains(vertex);
            across.get(&facet).is_none_or(|vertices| !vertices.iter().any(is_of_cell))
        });
    }

    /// A point of the facet that lies on the cell, if that may be `sag` from the true surface.
    fn probe(&self, pair: [usize; 2], sag: f64) -> Option<Point> {
        let [facet, cell] = self.patches(pair);
        // A neighbour is close to the facet anyway.
        let is_neighbour = facet.vertices().iter().any(|vertex| cell.vertices().contains(vertex));
        let sag = if is_neighbour { 0.0 } else { sag };
        let lies_on = |at: f64| self.locate(facet.at([at, 0.0]), &cell, &facet, sag).is_some();
        let mut ends = facet.points();
        let start = ends.next()?;
        let Some(end) = ends.next() else {
            return (!is_neighbour && lies_on(0.0)).then_some(start);
        };

        // An edge that only touches the cell, or passes through it, does not lie on it.
        let (chord, normal) = (difference(end, start), unit(self.cells.direction(cell.cell)));
        if along(chord, normal).abs() >= SMOOTH_SINE * length(chord) {
            return None;
        }
        let step = LEAST_STRETCH * (cell.height / length(chord)).min(1.0);
        let lies_along = |&at: &f64| lies_on(at) && (lies_on(at + step) || lies_on(at - step));
        PROBES.into_iter().find(lies_along).map(|at| facet.at([at, 0.0]))
    }

    /// Where a point of `from` lies on `onto`. It may be up to `sag` above it, but not beside it.
    fn locate(&self, point: Point, onto: &Patch, from: &Patch, sag: f64) -> Option<Reference> {
        let height = from.height.min(onto.height);
        let tolerance = self.tolerance(height);
        let most = tolerance + sag.min(DEPTH_PER_HEIGHT * height);
        if is_beside(point, onto, tolerance + MISS_PER_GAP * most + 2.0 * onto.bulge) {
            return None;
        }
        let position = onto.project(point);
        let (foot, nearest) = (onto.at(position), onto.at(onto.clamp(position)));
        let (gap, miss) = (length(difference(point, foot)), length(difference(nearest, foot)));
        (gap <= most && miss <= tolerance + MISS_PER_GAP * gap).then_some(position)
    }

    /// How far the facet and the cell may be apart because both only approximate a curved surface.
    fn sag(&self, pair: [usize; 2], around: &CellsAround) -> f64 {
        let [facet, cell] = self.patches(pair);
        if self.cells.curved && self.cells.list.elements[cell.cell].order() == Order::Second {
            let error = ERROR_PER_BULGE * (facet.bulge + cell.bulge);
            return error.min(GAP_PER_HEIGHT * cell.height);
        }
        // Chords of length w that meet at an angle θ are θ w / 8 from their arc, which leaves room
        // for cells of uneven size.
        const SAG_PER_TURN: f64 = 1.5 / 8.0;
        let (is_curve, own) = (self.cells.dimension() == 1, unit(self.cells.direction(cell.cell)));
        let sag_towards = |neighbour: usize| {
            let axis = cross(own, unit(self.cells.direction(neighbour)));
            let across = if is_curve { own } else { unit(cross(axis, own)) };
            let width = |patch: &Patch| {
                Bounds::of(patch.points().map(|point| [along(point, across), 0.0, 0.0])).size()
            };
            let (sine, chord) = (length(axis), width(&cell));
            let is_smooth = sine < SMOOTH_SINE && chord > 0.0;
            if is_smooth {
                SAG_PER_TURN * sine * chord.max(width(&facet)).powi(2) / chord
            } else {
                0.0
            }
        };
        // Where three curves meet there is a joint, not a bend.
        let vertices = cell.vertices().chunks(1);
        let on_bends = vertices.filter(|vertex| !is_curve || around.having(vertex).count() == 2);
        on_bends.flat_map(|vertex| around.having(vertex)).map(sag_towards).fold(0.0, f64::max)
    }
}

/// Whether a point is more than `margin` beyond one of the straight edges or ends of a patch. This
/// spares most points the projection.
fn is_beside(point: Point, patch: &Patch, margin: f64) -> bool {
    let (count, mut corners) = (patch.vertices().len(), [[0.0; 3]; 4]);
    corners[..count].iter_mut().zip(patch.points()).for_each(|(corner, point)| *corner = point);
    let step = |from: usize, to: usize| difference(corners[to % count], corners[from]);
    let normal = cross(step(0, 2), step(1 % count, count - 1));
    (0..count).any(|k| {
        let inwards = if count > 2 { cross(normal, step(k, k + 1)) } else { step(k, k + 1) };
        along(difference(point, corners[k]), inwards) < -margin * length(inwards)
    })
}
