//! Resolving chains: masters that are constrained themselves.
//!
//! Write the constraints as `x = M x + W x + g`, where `M` has the free masters and `W` the
//! constrained ones. Substituting that into itself gives `M + W M`, `W²` and `g + W g`. Each such
//! *round* halves every chain, so one of length `n` takes `log n` rounds.

use std::collections::{BTreeMap, BTreeSet};

use super::Weight;
use super::masters::{Among, Masters, from_masters, substitute, to_masters};
use super::set::ConstrainedSet;
use super::sums::Sums;
use crate::device::Buffer;
use crate::error::{Result, error};
use crate::ordinal::GlobalOrdinal;
use crate::scalar::Scalar;

/// Chains that these rounds leave open are searched for a cycle, on one rank. Meshes seldom have
/// any, and more rounds on a cycle could fill `W` entirely.
const ROUNDS_BEFORE_SEARCH: usize = 3;

/// The most unknowns of a cycle that its error lists.
const MOST_NAMED: usize = 8;

/// The `W` of each round. They are kept apart, since their joint effect can have `n²` terms.
pub(super) struct Chains<S> {
    /// On the host.
    rounds: Vec<Sums<Weight>>,
    adjoints: Vec<Sums<S>>,
}

impl<S: Scalar> Chains<S> {
    /// Returns the free masters of each slot too. Collective.
    pub fn resolve(
        operation: &str,
        set: &ConstrainedSet,
        stated: &Masters,
    ) -> Result<(Self, Masters)> {
        let comm = set.map.comm();
        let (mut chains, mut current) = (Self { rounds: vec![], adjoints: vec![] }, stated.clone());
        while !comm.all(current.items().iter().all(|master| !master.unknown.is_constrained())) {
            let is_own_master =
                |slot| current[slot].iter().any(|master| master.unknown.id == set.id_in(slot));
            let is_suspect = chains.rounds.len() == ROUNDS_BEFORE_SEARCH;
            if is_suspect || !comm.all(!(0..current.len()).any(is_own_master)) {
                check_for_cycles(operation, set, stated, &current)?;
            }
            let host = set.device.to_host();
            chains.rounds.push(from_masters(set, &current, Among::Constrained, &host)?);
            chains.adjoints.push(to_masters(set, &current, Among::Constrained)?);
            current = substitute(comm, &current, &current);
        }
        let counted = current.iter().map(|list| list.iter().copied());
        Ok((
            chains,
            counted.map(|list| list.filter(|master| master.weight != Weight::ZERO)).collect(),
        ))
    }

    /// Turns the stated values, by slot on the host, into those of the resolved constraints.
    /// Collective.
    pub fn resolve_values(&self, values: &mut Buffer<Weight>) -> Result<()> {
        self.rounds
            .iter()
            .try_for_each(|round| round.add(&values.on_host().to_vec().into(), values))
    }

    /// The adjoint: passes the force on each slot on to its constrained masters. Collective.
    pub fn pass_on_forces(&self, set: &ConstrainedSet, forces: &mut Buffer<S>) -> Result<()> {
        self.adjoints.iter().try_for_each(|adjoint| {
            adjoint.add(&set.map.comm().agree(forces.to_device(&set.device))?, forces)
        })
    }
}

/// Looks for a cycle among the constraints that `current` has not resolved. Collective.
fn check_for_cycles(
    operation: &str,
    set: &ConstrainedSet,
    stated: &Masters,
    current: &Masters,
) -> Result<()> {
    let is_open =
        |&slot: &usize| current[slot].iter().any(|master| master.unknown.is_constrained());
    let links = (0..stated.len()).filter(is_open).flat_map(|slot| {
        stated[slot].iter().map(move |master| [set.id_in(slot), master.unknown.id])
    });
    let mut masters: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (_, links) in set.map.comm().exchange(vec![(0, links.collect())]) {
        links.into_iter().for_each(|[id, master]| masters.entry(id).or_default().push(master));
    }
    set.map.comm().agree(find_cycle(masters).map_or(Ok(()), |cycle| {
        let named: Vec<_> = cycle.iter().take(MOST_NAMED).map(u64::to_string).collect();
        let rest = if cycle.len() > MOST_NAMED { " -> ..." } else { "" };
        Err(error!(
            InvalidInput,
            "{operation}: the constraints have a cycle of length {}, in which each unknown follows \
             the next: {}{rest} -> {}; leave one of them free, as by tying two sides in one direction only",
            cycle.len(),
            named.join(" -> "),
            cycle[0]
        ))
    }))
}

/// A depth-first search, which uses up the links that it has followed.
fn find_cycle(
    mut masters: BTreeMap<GlobalOrdinal, Vec<GlobalOrdinal>>,
) -> Option<Vec<GlobalOrdinal>> {
    let (mut path, mut on_path) = (Vec::new(), BTreeSet::new());
    loop {
        let next = match path.last() {
            None => Some(*masters.first_key_value()?.0),
            Some(last) => masters.get_mut(last).and_then(Vec::pop),
        };
        match next {
            Some(id) if on_path.insert(id) => path.push(id),
            Some(id) => return Some(path.into_iter().skip_while(|&other| other != id).collect()),
            None => {
                let finished = path.pop()?;
                on_path.remove(&finished);
                masters.remove(&finished);
            }
        }
    }
}
