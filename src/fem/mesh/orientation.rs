//! Whether a cell is upright, inside out, flat or folded.

use rayon::prelude::*;

use super::list::ElementList;
use super::screen::Screen;
use crate::LocalOrdinal;
use crate::fem::element::MAX_NODES;
use crate::fem::geometry::{Orientation, along, cross, gather_offsets, moved};
use crate::fem::table::Table;
use crate::fem::{Element, Order, Point};

/// A Jacobian at a node counts as zero below this share of the cell's mean. Collapsed and
/// quarter-point cells have such nodes, where rounded coordinates give it either sign.
pub(in crate::fem) const VANISHING_JACOBIAN: f64 = 1e-3;

/// Why a cell cannot be used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flaw {
    /// It is flat or folded at a quadrature point.
    Degenerate,
    /// Its Jacobian changes sign at this node.
    FoldedAt(LocalOrdinal),
}

/// Examines cells of one kind.
pub(super) struct CellCheck {
    inside: Table,
    /// For each node and each reference axis, the terms of the tangent there: a node and its weight.
    /// Few are not zero, which makes this much cheaper than the Jacobians at the quadrature points.
    tangent_terms: Vec<[Vec<(usize, f64)>; 3]>,
    /// For cells that fill their space, unless they have one Jacobian only.
    screen: Option<Screen>,
    space_dimension: usize,
}

impl CellCheck {
    pub fn new(kind: Element, curved: bool, space_dimension: usize) -> Self {
        let geometry = if curved { kind } else { Element::new(kind.shape(), Order::First) };
        let inside = Table::for_gradients(geometry, curved);
        let terms = |derivatives: &[f64]| {
            // The first node is the origin of the offsets.
            let all = derivatives.iter().copied().enumerate().skip(1);
            all.filter(|&(_, weight)| weight != 0.0).collect()
        };
        let at_nodes = Table::at_nodes(geometry, curved);
        let samples = at_nodes.samples(geometry.node_count());
        let tangent_terms = samples.map(|sample| sample.derivatives.map(terms)).collect();
        let fills_space = space_dimension > 1 && kind.dimension() == space_dimension;
        let screen = (fills_space && !inside.affine).then(|| Screen::new([&inside, &at_nodes]));
        Self { inside, tangent_terms, screen, space_dimension }
    }

    /// Whether the cell on these nodes is inside out. `scratch` starts with a zero.
    #[inline]
    pub fn is_inverted(
        &self,
        coordinates: &[Point],
        nodes: &[LocalOrdinal],
        scratch: &mut [Point; MAX_NODES],
    ) -> Result<bool, Flaw> {
        let offsets = &mut scratch[..self.inside.element.node_count()];
        gather_offsets(coordinates, nodes, offsets);
        if let Some(verdict) = self.screen.as_ref().and_then(|screen| screen.is_inverted(offsets)) {
            return Ok(verdict);
        }
        let orientation = Orientation::of(&self.inside, offsets, self.space_dimension);
        if orientation == Orientation::Degenerate {
            return Err(Flaw::Degenerate);
        }
        let is_plain = self.inside.affine || self.is_nearly_affine(offsets);
        match if is_plain { None } else { self.folded_node(offsets) } {
            Some(node) => Err(Flaw::FoldedAt(nodes[node])),
            None => Ok(orientation == Orientation::Inverted),
        }
    }

    /// Whether it is a second-order simplex with straight edges, as most cells of a curved mesh
    /// are.
    fn is_nearly_affine(&self, offsets: &[Point]) -> bool {
        const ROUNDING: f64 = 1e-10;
        let element = self.inside.element;
        let is_midway = |(ends, middle): (&&[usize], &Point)| {
            let (a, b) = (offsets[ends[0]], offsets[ends[1]]);
            let total = |term: &dyn Fn(usize) -> f64| (0..3).map(|k| term(k).abs()).sum::<f64>();
            total(&|k| a[k] + b[k] - 2.0 * middle[k]) <= ROUNDING * total(&|k| a[k] - b[k])
        };
        element.shape().is_simplex()
            && element.midpoints().iter().zip(&offsets[element.vertex_count()..]).all(is_midway)
    }

    /// A node where the Jacobian points against its mean over the nodes.
    fn folded_node(&self, offsets: &[Point]) -> Option<usize> {
        let tangent = |terms: &[(usize, f64)]| {
            terms.iter().fold([0.0; 3], |sum, &(node, weight)| moved(sum, weight, offsets[node]))
        };
        // A vector that reverses when the cell is turned inside out.
        let sense = |[a, b, c]: &[Vec<_>; 3]| match self.inside.element.dimension() {
            1 => tangent(a),
            2 => cross(tangent(a), tangent(b)),
            _ => [along(cross(tangent(a), tangent(b)), tangent(c)), 0.0, 0.0],
        };
        let (senses, mut sum) = (&mut [[0.0; 3]; MAX_NODES][..offsets.len()], [0.0; 3]);
        for (slot, terms) in senses.iter_mut().zip(&self.tangent_terms) {
            *slot = sense(terms);
            sum = moved(sum, 1.0, *slot);
        }
        let least = -VANISHING_JACOBIAN * along(sum, sum) / senses.len() as f64;
        senses.iter().position(|&sense| along(sense, sum) < least)
    }
}

/// Mirrors the inverted cells. Fails with the first cell that has a flaw.
pub(super) fn turn_upright(
    cells: &mut ElementList,
    coordinates: &[Point],
    curved: bool,
    space_dimension: usize,
) -> Result<(), (usize, Flaw)> {
    let mut kinds: [Option<(CellCheck, Vec<usize>)>; Element::ALL.len()] = Default::default();
    for kind in cells.kinds() {
        let mirror = kind.nodes_of(kind, kind.shape().mirror()).expect("cells are symmetric");
        kinds[kind as usize] = Some((CellCheck::new(kind, curved, space_dimension), mirror));
    }
    let turn = |scratch: &mut _, (cell, (&kind, nodes)): (_, (&Element, &mut [_]))| {
        let (check, mirror) = kinds[kind as usize].as_ref().expect("the kind was listed");
        let is_inverted = check.is_inverted(coordinates, nodes, scratch);
        if is_inverted == Ok(true) {
            // Mirroring exchanges nodes in pairs.
            let pairs = mirror.iter().enumerate().filter(|&(node, &image)| node < image);
            pairs.for_each(|(node, &image)| nodes.swap(node, image));
        }
        is_inverted.err().map(|flaw| (cell, flaw))
    };
    let flawed = cells.par_iter_mut().enumerate().map_with([[0.0; 3]; MAX_NODES], turn);
    flawed.filter_map(|cell| cell).min().map_or(Ok(()), Err)
}
