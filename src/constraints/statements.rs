//! The constraints as the ranks stated them, at the owners of their unknowns.
//!
//! An unknown may have several statements. One of them defines it, chosen by content so that the
//! partition does not matter. The others must say the same once chains are resolved.

use std::cmp::Ordering;
use std::ops::Range;

use super::Weight;
use super::chains::Chains;
use super::lists::Lists;
use super::masters::{Among, Master, Masters, from_masters, merged, substitute};
use super::set::ConstrainedSet;
use super::sums::Sums;
use crate::comm::Route;
use crate::device::{Buffer, Device};
use crate::error::{Error, Result, error};
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, SKIP};
use crate::scalar::Scalar;

/// Values also agree if they differ by this many roundings of the largest one, as 0 and sin π do.
const ROUNDINGS: f64 = 16.0;

/// The relative difference up to which repeats agree. Weights that come from coordinates have
/// lost some digits.
fn tolerance<S: Scalar>() -> f64 {
    S::EPSILON.powf(2.0 / 3.0)
}

pub(super) struct Statements {
    /// How many statements this rank made. `sent` lists those that `route` carries, in its order.
    pub count: usize,
    sent: Vec<usize>,
    route: Route,
    /// For each slot, its statements among those that arrive. The first defines it.
    by_slot: Lists<Arrival>,
    /// The masters of all statements of the slots that have several, and those slots' ranges there.
    repeats: Masters,
    repeated: Vec<(usize, Range<usize>)>,
    /// Adds the values of each repeat's constrained masters, on the host.
    add_masters: Sums<Weight>,
}

#[derive(Clone, Copy)]
struct Arrival {
    position: usize,
    rank: usize,
    /// Whether it has exactly the masters and weights of the defining statement.
    is_defining: bool,
}

impl Statements {
    /// Sends the statements to their owners. Returns the set of their unknowns too, and the
    /// masters that define each slot. Collective.
    pub fn deliver(
        operation: &str,
        map: &Map,
        ids: &[GlobalOrdinal],
        masters: &Lists<(GlobalOrdinal, Weight)>,
        device: &Device,
    ) -> Result<(Self, ConstrainedSet, Masters)> {
        let counted: Vec<_> = (0..ids.len()).filter(|&k| ids[k] != SKIP).collect();
        let request =
            map.request(operation, &counted.iter().map(|&k| ids[k]).collect::<Vec<_>>())?;
        let set = ConstrainedSet::new(map, request.locals.clone(), device)?;
        let sent: Vec<_> = request.order.iter().map(|&k| counted[k]).collect();
        let owners = request.order.iter().map(|&k| request.owners[k]);
        let arrived = locate(operation, &set, masters, &sent)?.send(map.comm(), owners);

        let sources = request.route.sources();
        let mut arrivals: Vec<_> = sources
            .flat_map(|(rank, positions)| positions.map(move |position| (position, rank)))
            .collect();
        let order = |a: usize, b: usize| by_content(&arrived[a], &arrived[b]);
        let local = |arrival: &(usize, usize)| request.locals[arrival.0];
        arrivals.sort_by(|a, b| local(a).cmp(&local(b)).then_with(|| order(a.0, b.0)));
        let by_slot: Lists<_> = arrivals
            .chunk_by(|a, b| local(a) == local(b))
            .map(|group| {
                group.iter().map(|&(position, rank)| Arrival {
                    position,
                    rank,
                    is_defining: order(group[0].0, position).is_eq(),
                })
            })
            .collect();

        let masters_of = |arrival: &Arrival| arrived[arrival.position].iter().copied();
        let defining = by_slot.iter().map(|group| masters_of(&group[0])).collect();
        let (mut repeats, mut repeated) = (Masters::new(), Vec::new());
        for (slot, group) in by_slot.iter().enumerate().filter(|(_, group)| group.len() > 1) {
            repeated.push((slot, repeats.len()..repeats.len() + group.len()));
            group.iter().for_each(|arrival| repeats.push(masters_of(arrival)));
        }
        let add_masters = from_masters(&set, &repeats, Among::Constrained, &device.to_host())?;
        let (count, route) = (ids.len(), request.route);
        Ok((Self { count, sent, route, by_slot, repeats, repeated, add_masters }, set, defining))
    }

    /// Checks that repeats lead to the free masters that their slots have. Collective.
    pub fn check_masters<S: Scalar>(
        &self,
        operation: &str,
        set: &ConstrainedSet,
        resolved: &Masters,
    ) -> Result<()> {
        let repeats = substitute(set.map.comm(), &self.repeats, resolved);
        set.map.comm().agree(self.each_repeat().try_for_each(|(slot, repeat, arrival)| {
            let lists = [&resolved[slot], &repeats[repeat]];
            let Some(master) = first_difference(lists, tolerance::<S>()) else { return Ok(()) };
            let [first, second] = lists.map(|list| {
                let found = list.iter().find(|other| other.unknown.id == master);
                super::rounded::<S>(found.map_or(Weight::ZERO, |found| found.weight))
            });
            let what = format!(
                "the weight of unknown {master} is {first} in one and {second} in the other"
            );
            Err(self.conflict(operation, set, slot, arrival, &what))
        }))
    }

    /// The resolved value of each slot, from one value for each of this rank's statements.
    /// Collective.
    pub fn resolve_values<S: Scalar>(
        &self,
        operation: &str,
        set: &ConstrainedSet,
        chains: &Chains<S>,
        values: &[S],
    ) -> Result<Vec<S>> {
        let sent: Vec<_> = self.sent.iter().map(|&k| super::widened(values[k])).collect();
        let stated = self.route.deliver(&sent);
        let value = |arrival: &Arrival| stated[arrival.position];
        let defining = |group: &[Arrival]| {
            let values = group.iter().filter(|arrival| arrival.is_defining).map(value);
            values.min_by_key(bits).expect("the first one defines the slot")
        };
        let mut resolved = Buffer::from(self.by_slot.iter().map(defining).collect::<Vec<_>>());
        chains.resolve_values(&mut resolved)?;
        let repeats: Vec<_> = self.each_repeat().map(|(_, _, arrival)| value(arrival)).collect();
        let mut repeats = Buffer::from(repeats);
        self.add_masters.add(&resolved, &mut repeats)?;

        let (comm, resolved) = (set.map.comm(), resolved.on_host());
        let largest = stated.iter().chain(resolved).map(|value| value.norm()).fold(0.0, f64::max);
        let noise = ROUNDINGS * S::EPSILON * comm.all_reduce(largest, f64::max);
        comm.agree(self.each_repeat().try_for_each(|(slot, repeat, arrival)| {
            let (first, second) = (resolved[slot], repeats.on_host()[repeat]);
            if (first - second).norm() <= tolerance::<S>() * first.norm() + noise {
                return Ok(());
            }
            let [first, second] = [first, second].map(super::rounded::<S>);
            let what = format!("the value is {first} in one and {second} in the other");
            Err(self.conflict(operation, set, slot, arrival, &what))
        }))?;
        Ok(resolved.iter().copied().map(super::rounded).collect())
    }

    /// Each repeat's slot, position and statement.
    fn each_repeat(&self) -> impl Iterator<Item = (usize, usize, &Arrival)> {
        self.repeated.iter().flat_map(|(slot, repeats)| {
            repeats.clone().zip(&self.by_slot[*slot]).map(|(k, arrival)| (*slot, k, arrival))
        })
    }

    fn conflict(
        &self,
        operation: &str,
        set: &ConstrainedSet,
        slot: usize,
        repeat: &Arrival,
        what: &str,
    ) -> Error {
        let group = &self.by_slot[slot];
        let other = &group[usize::from(group[0].position == repeat.position)];
        error!(
            InvalidInput,
            "{operation}: unknown {} has two constraints that conflict, from ranks {} and {}: with \
             chains resolved, {what}; where two conditions meet, state only one of them",
            set.id_in(slot),
            other.rank,
            repeat.rank
        )
    }
}

/// The `chosen` lists, with their masters located and merged, and without those that are `SKIP` or
/// have a weight of zero. Collective.
fn locate(
    operation: &str,
    set: &ConstrainedSet,
    lists: &Lists<(GlobalOrdinal, Weight)>,
    chosen: &[usize],
) -> Result<Masters> {
    let counted = |&k: &usize| lists[k].iter().filter(|&&(id, _)| id != SKIP);
    let mut ids: Vec<_> = chosen.iter().flat_map(counted).map(|&(id, _)| id).collect();
    ids.sort_unstable();
    ids.dedup();
    let unknowns = set.locate(operation, &ids)?;
    let (mut located, mut list) = (Masters::new(), Vec::new());
    for k in chosen {
        list.clear();
        list.extend(counted(k).map(|&(id, weight)| Master {
            unknown: unknowns[ids.partition_point(|&other| other < id)],
            weight,
        }));
        located.push(merged(&mut list).filter(|master| master.weight != Weight::ZERO));
    }
    Ok(located)
}

fn bits(weight: &Weight) -> [u64; 2] {
    bytemuck::cast(*weight)
}

/// Shorter lists come first, so that a fixed value defines its unknown and ends its chains.
fn by_content(a: &[Master], b: &[Master]) -> Ordering {
    let key = |master: &Master| (master.unknown.id, bits(&master.weight));
    a.len().cmp(&b.len()).then_with(|| a.iter().map(key).cmp(b.iter().map(key)))
}

/// The first master whose weights in two lists differ by more than `tolerance` times the largest.
fn first_difference([a, b]: [&[Master]; 2], tolerance: f64) -> Option<GlobalOrdinal> {
    let negated = b.iter().map(|&master| Master { weight: -master.weight, ..master });
    let mut both: Vec<_> = a.iter().copied().chain(negated).collect();
    // The constrained unknown has a weight too, which is one.
    let largest = both.iter().map(|master| master.weight.norm()).fold(1.0, f64::max);
    let differing = merged(&mut both).find(|master| master.weight.norm() > tolerance * largest);
    differing.map(|master| master.unknown.id)
}
