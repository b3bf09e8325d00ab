//! A facet, or a cell of a curve or a surface, as a point, a curve or a surface in space.

use crate::LocalOrdinal;
use crate::fem::geometry::{Bounds, along, cross, difference, mean, moved};
use crate::fem::mesh::facets::{FacetOfCell, PlacedCells, length};
use crate::fem::{Element, Point, Shape};

const MAX_FACET_NODES: usize = 9;

/// A position on the reference facet.
pub(super) type Reference = [f64; 2];

pub(super) struct Patch<'a> {
    coordinates: &'a [Point],
    pub cell: usize,
    element: Element,
    nodes: [LocalOrdinal; MAX_FACET_NODES],
    /// The mean of the vertices.
    centre: Point,
    /// The outward unit normal. It is zero if the cell is embedded, or the facet has no extent.
    pub normal: Point,
    /// How far the cell reaches from the facet.
    pub height: f64,
    /// How far the nodes are from the plane through `centre`, or from the chord of a curve.
    pub bulge: f64,
}

impl<'a> Patch<'a> {
    pub fn new(cells: &PlacedCells<'a>, (cell, number): FacetOfCell) -> Self {
        let ((element, in_cell), of_cell) =
            (&cells.facet_nodes(cell)[number], cells.list.nodes(cell));
        let (coordinates, mut nodes) = (cells.coordinates, [0; MAX_FACET_NODES]);
        nodes.iter_mut().zip(in_cell).for_each(|(node, &k)| *node = of_cell[k]);
        let point = |&node: &LocalOrdinal| coordinates[node as usize];
        let vertices = &nodes[..element.vertex_count()];
        let step = |from: usize, to: usize| difference(point(&nodes[to]), point(&nodes[from]));
        let centre = mean(vertices.iter().map(point));
        let normal = match vertices.len() {
            _ if cells.embedded => [0.0; 3],
            1 => [if number == 0 { -1.0 } else { 1.0 }, 0.0, 0.0],
            2 => unit(cross(step(0, 1), [0.0, 0.0, 1.0])),
            count => unit(cross(step(0, 2), step(1, count - 1))),
        };
        let distance = |node: &LocalOrdinal| {
            let arm = difference(point(node), centre);
            match vertices.len() {
                _ if !cells.embedded => along(arm, normal).abs(),
                1 => length(arm),
                _ => length(cross(arm, unit(step(0, 1)))),
            }
        };
        let farthest = |nodes: &[LocalOrdinal]| nodes.iter().map(distance).fold(0.0, f64::max);
        let (height, bulge) =
            (farthest(cells.list.vertices(cell)), farthest(&nodes[..in_cell.len()]));
        Self { coordinates, cell, element: *element, nodes, centre, normal, height, bulge }
    }

    /// The whole of an embedded cell. It has no normal, and its height is its diameter.
    pub fn of_cell(cells: &PlacedCells<'a>, cell: usize) -> Self {
        let (element, coordinates) = (cells.list.elements[cell], cells.coordinates);
        let mut nodes = [0; MAX_FACET_NODES];
        nodes[..element.node_count()].copy_from_slice(cells.list.nodes(cell));
        let points = cells.list.nodes(cell).iter().map(|&node| coordinates[node as usize]);
        let centre = mean(points.clone().take(element.vertex_count()));
        let Bounds { low, high } = Bounds::of(points.clone());
        let off_centre = |(ends, middle): (&&[usize], Point)| {
            length(difference(middle, mean(ends.iter().map(|&k| coordinates[nodes[k] as usize]))))
        };
        let middles = element.midpoints().iter().zip(points.skip(element.vertex_count()));
        let (height, bulge) =
            (length(difference(high, low)), middles.map(off_centre).fold(0.0, f64::max));
        Self { coordinates, cell, element, nodes, centre, normal: [0.0; 3], height, bulge }
    }

    pub fn nodes(&self) -> &[LocalOrdinal] {
        &self.nodes[..self.element.node_count()]
    }

    pub fn vertices(&self) -> &[LocalOrdinal] {
        &self.nodes[..self.element.vertex_count()]
    }

    pub fn points(&self) -> impl Iterator<Item = Point> + Clone {
        self.nodes().iter().map(|&node| self.coordinates[node as usize])
    }

    /// Its length, or the root of its [`measure`], so that edges and faces can be compared.
    pub fn size(&self) -> f64 {
        let size = measure(&self.points().take(self.vertices().len()).collect::<Vec<_>>());
        if self.element.dimension() == 2 { size.sqrt() } else { size }
    }

    /// How far a point lies outside the facet's plane; negative on the side of the cell.
    pub fn elevation(&self, point: Point) -> f64 {
        along(difference(point, self.centre), self.normal)
    }

    pub fn middle(&self) -> Reference {
        [if self.element.shape() == Shape::Triangle { 1.0 / 3.0 } else { 0.5 }; 2]
    }

    pub fn at(&self, reference: Reference) -> Point {
        let terms = self.weights(reference).into_iter().zip(self.points());
        terms.fold(self.centre, |sum, (weight, point)| {
            moved(sum, weight, difference(point, self.centre))
        })
    }

    /// The values of the nodes' basis functions, and then zeros.
    pub fn weights(&self, [u, v]: Reference) -> [f64; MAX_FACET_NODES] {
        let quadratic =
            |t: f64| [(1.0 - t) * (1.0 - 2.0 * t), t * (2.0 * t - 1.0), 4.0 * t * (1.0 - t)];
        let (w, [a, b, m], [c, d, n]) = (1.0 - u - v, quadratic(u), quadratic(v));
        let biquadratic = [a * c, b * c, b * d, a * d, m * c, b * n, m * d, a * n, m * n];
        let values: &[f64] = match self.element {
            Element::Point1 => &[1.0],
            Element::Line2 => &[1.0 - u, u],
            Element::Line3 => &[a, b, m],
            Element::Triangle3 => &[w, u, v],
            Element::Triangle6 => {
                &[w * (2.0 * w - 1.0), b, d, 4.0 * w * u, 4.0 * u * v, 4.0 * v * w]
            }
            Element::Quadrilateral4 => {
                &[(1.0 - u) * (1.0 - v), u * (1.0 - v), u * v, (1.0 - u) * v]
            }
            // The missing middle node follows the edges by a half, and the vertices by minus a quarter.
            Element::Quadrilateral8 => &std::array::from_fn::<_, 8, _>(|k| {
                biquadratic[k] + m * n * if k < 4 { -0.25 } else { 0.5 }
            }),
            _ => &biquadratic,
        };
        std::array::from_fn(|k| values.get(k).copied().unwrap_or(0.0))
    }

    /// The position nearest to a point, by Gauss-Newton steps. It may lie beyond the facet's edges.
    pub fn project(&self, point: Point) -> Reference {
        const MOST_STEPS: usize = 20;
        const SETTLED: f64 = 1e-13;
        let [mut u, mut v] = self.middle();
        for _ in 0..MOST_STEPS {
            // Central differences are exact for quadratics.
            let s = difference(self.at([u + 0.5, v]), self.at([u - 0.5, v]));
            let t = difference(self.at([u, v + 0.5]), self.at([u, v - 0.5]));
            let (miss, normal) = (difference(point, self.at([u, v])), cross(s, t));
            let [du, dv] = match self.element.dimension() {
                1 => [along(miss, s) / along(s, s), 0.0],
                _ => [cross(miss, t), cross(s, miss)]
                    .map(|x| along(x, normal) / along(normal, normal)),
            };
            // There is no step on a point, nor from a collapsed corner.
            let size = du.abs() + dv.abs();
            if !size.is_finite() || size < SETTLED {
                break;
            }
            [u, v] = [u + du, v + dv];
        }
        [u, v]
    }

    /// Whether a position lies on the facet, or within `margin` of it on the reference facet.
    pub fn covers(&self, [u, v]: Reference, margin: f64) -> bool {
        let reach = if self.element.shape() == Shape::Triangle { u + v } else { u.max(v) };
        u.min(v) >= -margin && reach <= 1.0 + margin
    }

    /// A position on the facet that is near a given one, and the same if that is on it.
    pub fn clamp(&self, position: Reference) -> Reference {
        let [u, v] = position.map(|x| x.clamp(0.0, 1.0));
        let is_beyond = self.element.shape() == Shape::Triangle && u + v > 1.0;
        if is_beyond { [u / (u + v), v / (u + v)] } else { [u, v] }
    }

    /// The middle of what both facets cover when seen along this one's normal, taking their edges
    /// as straight. Facets that meet only at their rims have none.
    pub fn common_point(&self, other: &Self) -> Option<Point> {
        const LEAST_SHARE: f64 = 1e-3;
        let corners = |patch: &Self| -> Vec<Point> {
            let vertices = patch.points().take(patch.vertices().len());
            vertices.map(|point| difference(point, self.centre)).collect()
        };
        let (own, mut common) = (corners(self), corners(other));
        let least = LEAST_SHARE * measure(&own).min(measure(&common));
        // Edges in space have no normals to rule out those that meet at a right angle.
        if let [start, end] = own[..] {
            let tangent = unit(difference(end, start));
            common
                .iter_mut()
                .for_each(|point| *point = moved([0.0; 3], along(*point, tangent), tangent));
        }
        for (k, &corner) in own.iter().enumerate().filter(|_| own.len() > 1) {
            let edge = difference(own[(k + 1) % own.len()], corner);
            let inwards = if own.len() == 2 { edge } else { cross(self.normal, edge) };
            common = clip(&common, |point| along(difference(point, corner), inwards));
        }
        (least > 0.0 && measure(&common) > least)
            .then(|| moved(self.centre, 1.0, mean(common.into_iter())))
    }
}

/// The part of a segment or a polygon where a linear function is not negative.
fn clip(corners: &[Point], level: impl Fn(Point) -> f64) -> Vec<Point> {
    let mut kept = Vec::new();
    for (k, &from) in corners.iter().enumerate() {
        let to = corners[(k + 1) % corners.len()];
        let (start, end) = (level(from), level(to));
        kept.extend((start >= 0.0).then_some(from));
        // A segment is walked there and back, but crosses only once.
        if (start >= 0.0) != (end >= 0.0) && (corners.len() > 2 || k == 0) {
            kept.push(moved(from, start / (start - end), difference(to, from)));
        }
    }
    kept
}

/// One for a point, the length of a segment, or twice the area of a polygon.
fn measure(corners: &[Point]) -> f64 {
    let arm = |k: usize| difference(corners[k], corners[0]);
    match corners.len() {
        count @ (0 | 1) => count as f64,
        2 => length(arm(1)),
        count => (2..count).map(|k| length(cross(arm(k - 1), arm(k)))).sum(),
    }
}

pub(super) fn unit(vector: Point) -> Point {
    let size = length(vector);
    moved([0.0; 3], if size > 0.0 { size.recip() } else { 0.0 }, vector)
}
