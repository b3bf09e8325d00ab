//! From ties to constraints, by sparse Gaussian elimination.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{NEGLIGIBLE, Tie};
use crate::error::ensure;
use crate::fem::constraints::FixedValues;
use crate::{GlobalOrdinal, Result};

/// A coefficient below this share of the largest is zero.
pub(super) const ROUNDING: f64 = 1e-12;

/// A tie's first unknown follows the others if its coefficient has this share of the largest.
const PIVOT_THRESHOLD: f64 = 0.1;

/// `x[id] = Σ weight * x[master] + value`. A master is free, fixed or a later follower.
pub(in crate::fem::constraints) struct Follower {
    pub id: GlobalOrdinal,
    pub masters: Vec<(GlobalOrdinal, f64)>,
    pub value: f64,
}

/// The ties so far, each solved for one unknown.
pub(in crate::fem::constraints) struct Echelon {
    pub followers: Vec<Follower>,
    position_of: FxHashMap<GlobalOrdinal, usize>,
}

/// A tie in terms of unknowns that follow no others.
pub(super) struct Equation {
    pub terms: BTreeMap<GlobalOrdinal, f64>,
    value: f64,
    /// The largest number that went into a coefficient.
    scale: f64,
}

impl Echelon {
    /// One follower for each tie that the fixed values and the ties before it do not imply. Fixed
    /// unknowns stay masters, so that they bear their followers' reactions.
    pub fn new<'a>(
        ties: impl Iterator<Item = &'a Tie> + Clone,
        fixed: &FixedValues,
    ) -> Result<Self> {
        let values = fixed.values().copied().chain(ties.clone().map(|tie| tie.value));
        let largest_value = values.map(f64::abs).fold(0.0, f64::max);
        let mut echelon = Self { followers: Vec::new(), position_of: FxHashMap::default() };
        for tie in ties.filter(|tie| !tie.is_overruled(fixed)) {
            let equation = echelon.reduce(tie);
            if let Some(follower) = equation.solve(tie.terms.first().map(|term| term.0), fixed) {
                echelon.position_of.insert(follower.id, echelon.followers.len());
                echelon.followers.push(follower);
                continue;
            }
            let known =
                equation.terms.iter().filter_map(|(id, weight)| Some(weight * fixed.get(id)?));
            let gap = (equation.value - known.sum::<f64>()).abs();
            ensure!(
                gap <= NEGLIGIBLE * equation.scale * largest_value,
                "the conditions at {:?} contradict each other: its node is tied to values that \
                 differ by {gap:e}; fix tied nodes alike, and a rigid group only through its point",
                tie.place
            );
        }
        Ok(echelon)
    }

    pub(super) fn reduce(&self, tie: &Tie) -> Equation {
        let mut equation = Equation { terms: BTreeMap::new(), value: tie.value, scale: 1.0 };
        // Followers are substituted in their order, so that each comes up once.
        let mut pending: BTreeMap<usize, f64> = BTreeMap::new();
        let (mut factor, mut terms) = (1.0, &tie.terms);
        loop {
            for &(id, weight) in terms {
                equation.scale = equation.scale.max((factor * weight).abs());
                *match self.position_of.get(&id) {
                    Some(&position) => pending.entry(position).or_default(),
                    None => equation.terms.entry(id).or_default(),
                } += factor * weight;
            }
            let Some((position, coefficient)) = pending.pop_first() else { break };
            equation.value -= coefficient * self.followers[position].value;
            (factor, terms) = (coefficient, &self.followers[position].masters);
        }
        equation.terms.retain(|_, weight| weight.abs() > ROUNDING * equation.scale);
        equation
    }
}

impl Equation {
    /// `None` if no free unknown is left in it.
    fn solve(&self, preferred: Option<GlobalOrdinal>, fixed: &FixedValues) -> Option<Follower> {
        let mut free = self.terms.iter().filter(|term| !fixed.contains_key(term.0));
        let largest = free.clone().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let largest = largest.filter(|term| term.1.abs() > NEGLIGIBLE * self.scale)?;
        let is_stable = |term: &(_, &f64)| term.1.abs() >= PIVOT_THRESHOLD * largest.1.abs();
        let preferred = free.find(|term| Some(*term.0) == preferred).filter(is_stable);
        let (&id, &pivot) = preferred.unwrap_or(largest);
        let others = self.terms.iter().filter(|term| *term.0 != id);
        let masters = others.map(|(&master, coefficient)| (master, -coefficient / pivot)).collect();
        Some(Follower { id, masters, value: self.value / pivot })
    }
}
