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

use super::FixedValues;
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
    /// A file pairs sides to say that they are meshed alike, so fixed values may part them.
    Periodic {
        is_from_file: bool,
    },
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

    /// Whether fixed values take its place, as at a hanging node on a boundary with curved data. The
    /// other kinds have to agree with them.
    pub fn is_overruled(&self, fixed: &FixedValues) -> bool {
        let may_yield = matches!(
            self.kind,
            Kind::Glued | Kind::Periodic { is_from_file: true } | Kind::Sliding { .. }
        );
        may_yield && self.is_settled(fixed)
    }

    /// Whether all its unknowns are fixed.
    fn is_settled(&self, fixed: &FixedValues) -> bool {
        self.terms.iter().all(|(id, weight)| weight.abs() <= NEGLIGIBLE || fixed.contains_key(id))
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
    let count = |kind: Kind, is_counted: &dyn Fn(&Tie) -> bool| {
        let of_kind = ties.iter().filter(|tie| discriminant(&tie.kind) == discriminant(&kind));
        let chosen = of_kind.filter(|tie| is_counted(tie));
        let nodes = chosen.filter_map(|tie| Some(tie.terms.first()?.0 / components as u64));
        nodes.collect::<BTreeSet<_>>().len()
    };
    let largest = fixed.values().copied().map(f64::abs).fold(0.0, f64::max);
    let is_torn = |tie: &Tie| {
        let terms = tie.terms.iter().filter_map(|(id, weight)| Some(weight * fixed.get(id)?));
        terms.sum::<f64>().abs() > NEGLIGIBLE * largest
    };
    let (periodic, is_open) =
        (Kind::Periodic { is_from_file: true }, |tie: &Tie| !tie.is_settled(fixed));
    let tied = count(periodic, &is_open);
    // Corners that are fixed alike are not worth a word.
    let untied = count(periodic, &|tie| !is_open(tie) && (tied == 0 || is_torn(tie)));
    let sentences = [
        ("glued", count(Kind::Glued, &is_open), "to the other side of a seam"),
        ("tied", tied, "to their periodic partners"),
        ("left", untied, "untied, since they and their periodic partners are fixed"),
        ("let", count(Kind::Sliding { wall: 0 }, &is_open), "slide along a wall"),
        ("tied", count(Kind::Rigid, &|_| true), "rigidly to others"),
    ];
    let said = sentences.into_iter().filter(|&(_, count, _)| count > 0);
    said.map(|(verb, count, rest)| format!("{verb} {count} node(s) {rest}")).collect()
}
