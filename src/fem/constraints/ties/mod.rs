//! Linear equations between the unknowns of different nodes.
//!
//! Ties are few beside the cells, and meet at corners in every combination. So rank 0 holds them
//! all, and finds by elimination which unknown follows which, and which ties say nothing new.

mod periodic;
mod resolve;
mod rigid;
mod sliding;

use std::collections::BTreeSet;
use std::mem::discriminant;

pub(super) use resolve::Echelon;
pub use rigid::ReferencePoint;
pub(super) use sliding::with_walls_joined;

use super::elimination::FixedValues;
use crate::GlobalOrdinal;
use crate::fem::{Mesh, Point};

/// A coefficient below this share of a tie's largest is taken for the rounding of coordinates,
/// which files may have in single precision.
const NEGLIGIBLE: f64 = 1e-4;

/// `Σ coefficient * x[unknown] = value`, with a largest coefficient of one. The first unknown
/// follows the others if it can.
#[derive(Clone)]
pub(super) struct Tie {
    pub kind: Kind,
    /// Where the first unknown is.
    pub place: Point,
    pub terms: Vec<(GlobalOrdinal, f64)>,
    pub value: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Glued,
    Periodic,
    Sliding {
        wall: u64,
    },
    Rigid,
    /// Fixes one of the six motions of a reference point.
    Driven {
        point: u64,
        motion: usize,
    },
}

impl Tie {
    /// Zero coefficients are left out, and repeats added up.
    fn new(
        kind: Kind,
        place: Point,
        given: impl IntoIterator<Item = (GlobalOrdinal, f64)>,
        value: f64,
    ) -> Self {
        let (mut terms, mut scale) = (Vec::<(GlobalOrdinal, f64)>::new(), 0.0_f64);
        for (id, coefficient) in given {
            scale = scale.max(coefficient.abs());
            match terms.iter_mut().find(|term| term.0 == id) {
                Some(term) => term.1 += coefficient,
                None => terms.push((id, coefficient)),
            }
        }
        terms.retain(|term| term.1.abs() > resolve::ROUNDING * scale);
        let largest = terms.iter().map(|term| term.1.abs()).fold(0.0, f64::max);
        if largest <= NEGLIGIBLE * scale {
            return Self { kind, place, terms: Vec::new(), value: 0.0 };
        }
        terms.iter_mut().for_each(|term| term.1 /= largest);
        Self { kind, place, terms, value: value / largest }
    }

    /// Whether fixed values take its place. A rigid group has to agree with them instead.
    pub fn is_overruled(&self, fixed: &FixedValues) -> bool {
        let is_settled =
            |(id, weight): &(_, f64)| weight.abs() <= NEGLIGIBLE || fixed.contains_key(id);
        !matches!(self.kind, Kind::Rigid | Kind::Driven { .. }) && self.terms.iter().all(is_settled)
    }
}

/// The ties across the seams of a glued mesh. Only rank 0 has any.
pub(super) fn glue(mesh: &Mesh, components: usize) -> Vec<Tie> {
    let (mut ties, components) = (Vec::new(), components as u64);
    for node in mesh.glued_nodes() {
        ties.extend((0..components).map(|component| {
            let masters = node.masters().map(|(id, weight)| (id, -weight));
            let terms = [(node.node, 1.0)].into_iter().chain(masters);
            let terms = terms.map(|(id, weight)| (components * id + component, weight));
            Tie::new(Kind::Glued, node.place, terms, 0.0)
        }));
    }
    ties
}

/// A sentence for each kind of tie that there is.
pub(super) fn notes(ties: &[Tie], fixed: &FixedValues, components: usize) -> Vec<String> {
    let count = |kind: Kind, is_overruled: bool| {
        let of_kind = ties.iter().filter(|tie| discriminant(&tie.kind) == discriminant(&kind));
        let chosen = of_kind.filter(|tie| tie.is_overruled(fixed) == is_overruled);
        let nodes = chosen.filter_map(|tie| Some(tie.terms.first()?.0 / components as u64));
        nodes.collect::<BTreeSet<_>>().len()
    };
    let tied = count(Kind::Periodic, false);
    let untied = if tied == 0 { count(Kind::Periodic, true) } else { 0 };
    let sentences = [
        ("glued", count(Kind::Glued, false), "to the other side of a seam"),
        ("tied", tied, "to their periodic partners"),
        ("left", untied, "untied, since they and their periodic partners are fixed"),
        ("let", count(Kind::Sliding { wall: 0 }, false), "slide along a wall"),
        ("tied", count(Kind::Rigid, false), "rigidly to others"),
    ];
    let said = sentences.into_iter().filter(|&(_, count, _)| count > 0);
    said.map(|(verb, count, rest)| format!("{verb} {count} node(s) {rest}")).collect()
}
