//! Finds the boundary facets that lie against each other, on a cell, or inside another body.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::patch::{Patch, Reference};
use super::tree::{Extent, Tree};
use super::{FoundSeams, SeamNode};
use crate::fem::geometry::{Bounds, difference, moved};
use crate::fem::mesh::facets::{FacetOfCell, PlacedCells, length};
use crate::fem::mesh::list::facet_key;
use crate::fem::{PeriodicLink, Point};
use crate::{GlobalOrdinal, LocalOrdinal};

/// A gap is closed if it is below this share of the mesh's size, which covers coordinates in single
/// precision...
const GAP_PER_MESH_SIZE: f64 = 2e-7;
/// ...and below this share of the height of the cells beside it.
pub(super) const GAP_PER_HEIGHT: f64 = 1e-2;
/// Two meshes of one curved surface cut into each other, by up to this share of a cell's height.
pub(super) const DEPTH_PER_HEIGHT: f64 = 0.25;
/// How far a point may miss a facet, on the reference facet: by rounding of the coordinates...
const ROUNDING_MARGIN: f64 = 1e-4;
/// ...or because the two sides of a seam are curved differently.
const CURVED_MARGIN: f64 = 0.1;
/// Second-order facets miss the surface that they stand for by up to this share of their bulge.
pub(super) const ERROR_PER_BULGE: f64 = 0.05;

/// Two things that lie against each other, and a point where they do.
pub(super) type Contact = ([usize; 2], Point);

pub(in crate::fem::mesh) struct Search<'a> {
    pub cells: &'a PlacedCells<'a>,
    /// In curve order.
    pub boundary: &'a [FacetOfCell],
    pub bounds: Bounds,
    /// By node.
    pub bodies: &'a [LocalOrdinal],
    pub id_of: &'a (dyn Fn(LocalOrdinal) -> GlobalOrdinal + Sync),
    pub periodic: &'a [PeriodicLink],
}

impl Search<'_> {
    pub fn run(&self) -> FoundSeams {
        if self.boundary.is_empty() {
            return FoundSeams::default();
        }
        let tree = self.tree();
        let may_meet =
            |a: &Extent, b: &Extent| a.touches(&b.points) && (self.cells.embedded || a.may_face(b));
        let mut contacts = tree.pairs(may_meet, |pair| {
            let [a, b] = pair.map(|facet| self.patch(facet));
            Some((pair, self.contact(&a, &b)?))
        });
        let (junctions, mut nodes) = self.junctions(&contacts);
        self.drop_periodic(&mut contacts, |facet| self.patch(facet));

        let facets: FxHashSet<usize> = (contacts.iter().flat_map(|contact| contact.0))
            .chain(junctions.iter().map(|([facet, _], _)| *facet))
            .collect();
        let description = match (contacts.first(), junctions.first()) {
            (None, Some((_, place))) => Some(format!(
                "the mesh has a seam at {place:?}: a {} ends on the middle of another without \
                 being joined to it",
                if self.cells.dimension() == 1 { "curve" } else { "surface" }
            )),
            (Some((_, place)), _) => Some(format!(
                "the mesh has a seam at {place:?}: {} boundary facets lie against each other \
                 without being joined, as where nodes were not merged or hang",
                facets.len()
            )),
            (None, None) if tree.root().bodies[0] == tree.root().bodies[1] => None,
            (None, None) => self.overlap(&tree),
        };
        let pairs = contacts.par_iter().flat_map_iter(|&([a, b], _)| [[a, b], [b, a]]);
        nodes.par_extend(pairs.flat_map_iter(|pair| {
            let [from, onto] = pair.map(|facet| self.patch(facet));
            self.nodes_on(&from, &onto, |point| {
                Some(onto.project(point)).filter(|&position| onto.covers(position, ROUNDING_MARGIN))
            })
        }));
        nodes.par_sort_by(|a, b| (a.node, &a.facet).cmp(&(b.node, &b.facet)));
        nodes.dedup_by(|a, b| (a.node, &a.facet) == (b.node, &b.facet));
        let key = |facet: usize| facet_key(self.ids(self.patch(facet).vertices()));
        FoundSeams { description, nodes, facets: facets.into_iter().map(key).collect() }
    }

    /// There must be a facet.
    pub(super) fn tree(&self) -> Tree {
        let extent = |&facet| self.extent(&Patch::new(self.cells, facet));
        Tree::new(self.boundary.par_iter().map(extent).collect())
    }

    /// A sentence on a place where one of the facets lies in a cell of another body.
    pub(super) fn overlap(&self, tree: &Tree) -> Option<String> {
        let place = self.point_in_two_bodies(tree)?;
        Some(format!(
            "the mesh has a seam at {place:?}: two bodies overlap there and share no node"
        ))
    }

    pub(super) fn patch(&self, facet: usize) -> Patch<'_> {
        Patch::new(self.cells, self.boundary[facet])
    }

    /// The widest gap that counts as closed, beside a cell of this height.
    pub(super) fn tolerance(&self, height: f64) -> f64 {
        let Bounds { low, high } = self.bounds;
        let rounding = 4.0 * f64::EPSILON * length(low).max(length(high));
        (GAP_PER_MESH_SIZE * self.bounds.size()).min(GAP_PER_HEIGHT * height) + rounding
    }

    pub(super) fn extent(&self, patch: &Patch) -> Extent {
        let Bounds { mut low, mut high } = Bounds::of(patch.points());
        let margin = self.tolerance(patch.height) + patch.bulge;
        for axis in 0..3 {
            let depth = -DEPTH_PER_HEIGHT * patch.height * patch.normal[axis];
            low[axis] += depth.min(0.0) - margin;
            high[axis] += depth.max(0.0) + margin;
        }
        Extent {
            points: Bounds { low, high },
            normals: Bounds { low: patch.normal, high: patch.normal },
            bodies: [self.bodies[patch.nodes()[0] as usize]; 2],
        }
    }

    /// A point where two facets lie against each other, if they do.
    fn contact(&self, a: &Patch, b: &Patch) -> Option<Point> {
        let height = a.height.min(b.height);
        let (tolerance, bulge) = (self.tolerance(height), a.bulge + b.bulge);
        let is_outside = |point| a.elevation(point) > tolerance + 2.0 * bulge;
        let is_deep =
            |point| a.elevation(point) < -DEPTH_PER_HEIGHT * a.height.max(b.height) - 2.0 * bulge;
        if a.cell == b.cell || b.points().all(is_outside) || b.points().all(is_deep) {
            return None;
        }
        // Beyond its edges, a strongly curved facet's polynomial may lead anywhere.
        let nearest = |facet: &Patch, point| {
            let position = facet.project(point);
            facet.covers(position, CURVED_MARGIN).then(|| facet.at(position))
        };
        let on_a = nearest(a, a.common_point(b)?)?;
        let on_b = nearest(b, on_a)?;
        let gap = difference(on_b, on_a);

        // Behind a facet there may also be the far side of a thin wall, which lies in no other
        // cell. `holds` cannot see close to a curved facet, but a wall is never that thin.
        let cuts_in = || {
            let shares_a_vertex = a.vertices().iter().any(|vertex| b.vertices().contains(vertex));
            let interpolation_error = (ERROR_PER_BULGE * bulge).min(GAP_PER_HEIGHT * height);
            (length(gap) <= interpolation_error && !shares_a_vertex)
                || self.holds(a.cell, on_b, -tolerance)
                || self.holds(b.cell, on_a, -tolerance)
        };
        let is_behind = a.elevation(on_b) < a.elevation(on_a);
        (length(gap) <= tolerance || (is_behind && cuts_in())).then_some(on_a)
    }

    /// Whether a point is surely in a cell that is widened by `margin`. A curved facet counts as a
    /// plane that is deeper in the cell than any part of it.
    fn holds(&self, cell: usize, point: Point, margin: f64) -> bool {
        (0..self.cells.facet_nodes(cell).len()).all(|number| {
            let facet = Patch::new(self.cells, (cell, number));
            let deepest = facet.points().map(|node| facet.elevation(node)).fold(0.0, f64::min);
            facet.normal == [0.0; 3] || facet.elevation(point) < 2.0 * deepest + margin
        })
    }

    /// A point just inside one body's boundary that is also in another body.
    fn point_in_two_bodies(&self, tree: &Tree) -> Option<Point> {
        const RUN: usize = 16;
        const INSET_PER_HEIGHT: f64 = 1e-3;
        let list = self.cells.list;
        if self.cells.embedded {
            return None;
        }
        let body_of = |cell: usize| self.bodies[list.nodes(cell)[0] as usize];
        let bounds_of = |nodes: &[LocalOrdinal]| {
            Bounds::of(nodes.iter().map(|&node| self.cells.coordinates[node as usize]))
        };
        (0..list.len()).into_par_iter().step_by(RUN).find_map_first(|start| {
            let run = start..list.len().min(start + RUN);
            let bounds = bounds_of(list.records_of(run.clone()));
            let body = body_of(start);
            let sole = run.clone().all(|cell| body_of(cell) == body).then_some([body; 2]);
            let near = tree.search(|facets| Some(facets.bodies) != sole && facets.touches(&bounds));
            near.into_iter().map(|facet| self.patch(facet)).find_map(|facet| {
                let inset = INSET_PER_HEIGHT * facet.height;
                let point = moved(facet.at(facet.middle()), -inset, facet.normal);
                let mut others = run.clone().filter(|&cell| body_of(cell) != body_of(facet.cell));
                others.any(|cell| self.holds(cell, point, 0.1 * inset)).then_some(point)
            })
        })
    }

    /// Facets that the input pairs as periodic are meant to be apart. `second` gives what the second
    /// index of a contact stands for.
    pub(super) fn drop_periodic<'p>(
        &self,
        contacts: &mut Vec<Contact>,
        second: impl Fn(usize) -> Patch<'p>,
    ) {
        if contacts.is_empty() || self.periodic.is_empty() {
            return;
        }
        let pairs: FxHashSet<_> = self.periodic.iter().flat_map(|link| &link.pairs).collect();
        let is_tied = |a, b| a == b || pairs.contains(&[a, b]) || pairs.contains(&[b, a]);
        contacts.retain(|&([a, b], _)| {
            let (a, b) = (self.ids(self.patch(a).vertices()), self.ids(second(b).vertices()));
            !a.iter().all(|&a| b.iter().any(|&b| is_tied(a, b)))
        });
    }

    /// The nodes of the first patch that lie on the second, and are not its own. `locate` gives the
    /// position of a point that lies on it.
    pub(super) fn nodes_on(
        &self,
        from: &Patch,
        onto: &Patch,
        locate: impl Fn(Point) -> Option<Reference>,
    ) -> Vec<SeamNode> {
        let place = |(&node, point): (&LocalOrdinal, Point)| {
            let count = onto.nodes().len();
            let tolerance = self.tolerance(from.height.min(onto.height));
            let distance_to = |other| length(difference(other, point));
            let (weights, distance) =
                match onto.points().map(distance_to).zip(0..).find(|near| near.0 <= tolerance) {
                    Some((distance, twin)) => {
                        ((0..count).map(|k| f64::from(k == twin)).collect(), distance)
                    }
                    None => {
                        let position = locate(point)?;
                        (onto.weights(position)[..count].to_vec(), distance_to(onto.at(position)))
                    }
                };
            let (node, facet) = ((self.id_of)(node), self.ids(onto.nodes()));
            Some(SeamNode { node, facet, weights, distance, place: point, facet_size: onto.size() })
        };
        let nodes = from.nodes().iter().zip(from.points());
        nodes.filter(|(node, _)| !onto.nodes().contains(node)).filter_map(place).collect()
    }

    fn ids(&self, nodes: &[LocalOrdinal]) -> Vec<GlobalOrdinal> {
        nodes.iter().map(|&node| (self.id_of)(node)).collect()
    }
}
