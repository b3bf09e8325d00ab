//! From ties to constraints, by sparse Gaussian elimination.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{NEGLIGIBLE, Tie};
use crate::error::ensure;
use crate::fem::constraints::elimination::FixedValues;
use crate::{GlobalOrdinal, Result};

/// A coefficient below this share of the largest is zero.
pub(super) const ROUNDING: f64 = 1e-12;

/// A tie's first unknown follows the others if its coefficient has this share of the largest.
const PIVOT_THRESHOLD: f64 = 0.1;

/// `x[id] = Σ weight * x[master] + value`. A master is free, or a later follower.
pub(in crate::fem::constraints) struct Follower {
    pub id: GlobalOrdinal,
    pub masters: Vec<(GlobalOrdinal, f64)>,
    pub value: f64,
}

/// One follower for each tie that the fixed values and the ties before it do not imply.
pub(in crate::fem::constraints) fn resolve(
    ties: &[Tie],
    fixed: &FixedValues,
) -> Result<Vec<Follower>> {
    let values = fixed.values().chain(ties.iter().map(|tie| &tie.value));
    let largest_value = values.map(|value| value.abs()).fold(0.0, f64::max);
    let mut system = System { fixed, followers: Vec::new(), position_of: FxHashMap::default() };
    for tie in ties.iter().filter(|tie| !tie.is_overruled(fixed)) {
        let equation = system.reduce(tie);
        match equation.solve_for(tie.terms.first().map(|term| term.0)) {
            Some(follower) => {
                system.position_of.insert(follower.id, system.followers.len());
                system.followers.push(follower);
            }
            None => {
                ensure!(
                    equation.value.abs()
                        <= NEGLIGIBLE * (equation.value_scale + NEGLIGIBLE * largest_value),
                    "the conditions at {:?} contradict each other: its node is tied to values that \
                 differ by {:e}; fix tied nodes alike, and a rigid group only through its point",
                    tie.place,
                    equation.value.abs()
                );
            }
        }
    }
    Ok(system.followers)
}

struct System<'a> {
    fixed: &'a FixedValues,
    followers: Vec<Follower>,
    position_of: FxHashMap<GlobalOrdinal, usize>,
}

/// A tie in terms of unknowns that are free so far.
struct Equation {
    terms: BTreeMap<GlobalOrdinal, f64>,
    value: f64,
    /// The largest numbers that went into the coefficients and into the value.
    scale: f64,
    value_scale: f64,
}

impl System<'_> {
    fn reduce(&self, tie: &Tie) -> Equation {
        let mut equation = Equation {
            terms: BTreeMap::new(),
            value: tie.value,
            scale: 1.0,
            value_scale: tie.value.abs(),
        };
        // Followers are substituted in their order, so that each comes up once.
        let mut pending: BTreeMap<usize, f64> = BTreeMap::new();
        let (mut factor, mut terms) = (1.0, &tie.terms);
        loop {
            for &(id, weight) in terms {
                let coefficient = factor * weight;
                equation.scale = equation.scale.max(coefficient.abs());
                match (self.fixed.get(&id), self.position_of.get(&id)) {
                    (Some(value), _) => equation.subtract(coefficient * value),
                    (_, Some(&position)) => *pending.entry(position).or_default() += coefficient,
                    _ => *equation.terms.entry(id).or_default() += coefficient,
                }
            }
            let Some((position, coefficient)) = pending.pop_first() else { return equation };
            equation.subtract(coefficient * self.followers[position].value);
            (factor, terms) = (coefficient, &self.followers[position].masters);
        }
    }
}

impl Equation {
    fn subtract(&mut self, known: f64) {
        self.value -= known;
        self.value_scale = self.value_scale.max(known.abs());
    }

    /// `None` if no unknown is left in it.
    fn solve_for(&self, preferred: Option<GlobalOrdinal>) -> Option<Follower> {
        let largest = self.terms.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let largest = largest.filter(|term| term.1.abs() > NEGLIGIBLE * self.scale)?;
        let preferred = preferred.and_then(|id| self.terms.get_key_value(&id));
        let is_stable = |term: &(_, &f64)| term.1.abs() >= PIVOT_THRESHOLD * largest.1.abs();
        let (&id, &pivot) = preferred.filter(is_stable).unwrap_or(largest);
        let others =
            self.terms.iter().filter(|term| *term.0 != id && term.1.abs() > ROUNDING * self.scale);
        let masters = others.map(|(&master, coefficient)| (master, -coefficient / pivot)).collect();
        Some(Follower { id, masters, value: self.value / pivot })
    }
}
