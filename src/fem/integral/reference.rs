//! Quadrature points in the reference cell, and the shape functions of each degree there.

use std::sync::OnceLock;

use super::region::Variant;
use crate::fem::geometry::{cross, difference, moved};
use crate::fem::lanes::{Lanes, WIDTH};
use crate::fem::mixed::element_of_degree;
use crate::fem::quadrature::{Rule, rule};
use crate::fem::table::Table;
use crate::fem::{Element, Mesh, Point, Shape};

/// The values of a few shape functions, and their derivatives along three axes.
pub(super) type ShapeLanes = [Lanes; 4];

/// What all items of one [`Variant`] share.
pub(super) struct Reference {
    pub cell: Element,
    pub rule: Rule,
    /// A facet's outward normal, times its measure for each unit of the rule's weights.
    pub normal: Option<Point>,
    /// That of the map to space. Straight cells need their vertices only.
    geometry_degree: usize,
    is_curved: bool,
    /// By degree, made at first use.
    bases: [OnceLock<Basis>; 3],
}

pub(super) struct Basis {
    pub table: Table,
    /// The same numbers, point after point, with zeros after the last function.
    pub lanes: Vec<ShapeLanes>,
}

impl Reference {
    pub fn new(mesh: &Mesh, variant: Variant, degree: usize) -> Self {
        let (cell, is_curved) = (mesh.cells()[variant.block].element(), mesh.is_curved());
        let (rule, normal) = match variant.facet {
            None => (rule(cell.shape(), degree), None),
            Some(facet) => {
                let (nodes, outward) =
                    (cell.reference_nodes(), cell.shape().facets()[facet.number]);
                let corners: Vec<Point> = facet.corners(outward).map(|k| nodes[k]).collect();
                let outward: Vec<Point> = outward.iter().map(|&k| nodes[k]).collect();
                (on_facet(&corners, degree), Some(outward_normal(&outward)))
            }
        };
        let geometry_degree = if is_curved { cell.order() as usize } else { 1 };
        Self { cell, rule, normal, geometry_degree, is_curved, bases: Default::default() }
    }

    #[inline]
    pub fn basis(&self, degree: usize) -> &Basis {
        self.bases[degree].get_or_init(|| {
            let element = element_of_degree(self.cell, degree);
            let table = Table::new(element, self.is_curved, &self.rule);
            let groups = table.samples(element.node_count()).flat_map(|sample| {
                let [x, y, z] = sample.derivatives;
                (0..element.node_count().div_ceil(WIDTH))
                    .map(move |group| [sample.values, x, y, z].map(|list| Lanes::load(list, group)))
            });
            Basis { lanes: groups.collect(), table }
        })
    }

    #[inline]
    pub fn geometry(&self) -> &Table {
        &self.basis(self.geometry_degree).table
    }
}

/// The edges from a facet's first corner. They span it, since no reference cell has a skew face.
fn edges(corners: &[Point]) -> [Point; 2] {
    [1 % corners.len(), corners.len() - 1].map(|k| difference(corners[k], corners[0]))
}

fn on_facet(corners: &[Point], degree: usize) -> Rule {
    let [a, b] = edges(corners);
    let lay = |([s, t, _], weight): (Point, f64)| (moved(moved(corners[0], s, a), t, b), weight);
    rule(Shape::of_side(corners.len()), degree).into_iter().map(lay).collect()
}

fn outward_normal(corners: &[Point]) -> Point {
    let [a, b] = edges(corners);
    match corners {
        [end] => [2.0 * end[0] - 1.0, 0.0, 0.0],
        [_, _] => [a[1], -a[0], 0.0],
        _ => cross(a, b),
    }
}
