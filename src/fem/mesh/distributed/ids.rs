//! The ids, labels and bodies that a whole mesh would give a rank's nodes.
//!
//! Nodes are numbered as cells first touch them. The halo has all cells around this rank's nodes,
//! so the rank knows which of them it is first to touch. It numbers those, and asks for the others.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::messages::{Outbox, ask, join_names, meeting_rank, splitters, sums_before};
use crate::fem::mesh::Nodes;
use crate::fem::mesh::list::vertex_key;
use crate::fem::mesh::whole::Whole;
use crate::{Comm, LOCAL_SKIP, SKIP};

/// A node on any rank: its tag, or if it was made here, the ascending tags of the vertices that it
/// lies between. `SKIP` fills it up.
type Name = [u64; 4];

/// Replaces the numbers that `nodes` have in `whole`. Returns the number of all nodes. Collective.
pub(super) fn make_global(comm: &Comm, whole: &Whole, own: Range<usize>, nodes: &mut Nodes) -> u64 {
    let touched_by = |cells: usize| {
        whole.cells.records_of(0..cells).iter().max().map_or(0, |&last| last as usize + 1)
    };
    let first_here = touched_by(own.start)..touched_by(own.end);
    let (first_id, node_count) = sums_before(comm, first_here.len());
    let mut numbers = vec![[SKIP; 2]; whole.coordinates.len()];
    let labels = labels(comm, &whole.tags[first_here.clone()]);
    for ((node, id), label) in first_here.clone().zip(first_id..).zip(labels) {
        numbers[node] = [id, label];
    }

    let offered = names_of(whole, own.end..whole.cells.len(), |node| first_here.contains(&node));
    let wanted = names_of(whole, own, |node| node < first_here.start);
    let (wanted, wanted_names): (Vec<usize>, Vec<Name>) = wanted.into_iter().unzip();
    let look_up = |value: &dyn Fn(usize) -> [u64; 2]| {
        let mut outbox = Outbox::new();
        for (&node, &name) in &offered {
            let [a, b] = value(node);
            outbox.to(meeting_rank(comm, name)).push([name, [a, b, 0, 0]]);
        }
        let offers = outbox.send(comm).into_iter().flat_map(|from| from.1);
        let offers: FxHashMap<_, _> = offers.map(|[name, [a, b, ..]]| (name, [a, b])).collect();
        let answers = |names: &[Name]| names.iter().map(|name| offers[name]).collect();
        ask::<_, [u64; 2]>(comm, &wanted_names, |&name| meeting_rank(comm, name), answers)
    };
    for (&node, found) in wanted.iter().zip(look_up(&|node| numbers[node])) {
        numbers[node] = found;
    }

    // Each body is known here by its lowest id, and joined to what other ranks call it.
    let mut lowest = FxHashMap::default();
    for (&node, &body) in nodes.ids.iter().zip(&nodes.bodies) {
        let known = lowest.entry(body).or_insert(SKIP);
        *known = numbers[node as usize][0].min(*known);
    }
    let name_of_body = |node: usize| lowest[&whole.bodies[node]];
    let elsewhere = wanted.iter().zip(look_up(&|node| [name_of_body(node), 0]));
    let mut links: Vec<_> =
        elsewhere.map(|(&node, [other, _])| [name_of_body(node), other]).collect();
    links.extend(lowest.values().map(|&body| [body; 2]));
    let number_of_body = join_names(comm, links);

    nodes.bodies = nodes.bodies.iter().map(|body| number_of_body[&lowest[body]]).collect();
    nodes.labels = nodes.ids.iter().map(|&node| numbers[node as usize][1]).collect();
    nodes.ids.iter_mut().for_each(|node| *node = numbers[*node as usize][0]);
    node_count
}

/// The names of some of these cells' nodes. Those in the middle of a solid are never shared.
fn names_of(
    whole: &Whole,
    cells: Range<usize>,
    is_wanted: impl Fn(usize) -> bool,
) -> FxHashMap<usize, Name> {
    let mut names = FxHashMap::default();
    for cell in cells {
        let (element, nodes) = (whole.cells.elements[cell], whole.cells.nodes(cell));
        for (k, &node) in nodes.iter().enumerate().filter(|&(_, &node)| is_wanted(node as usize)) {
            let mut name = match whole.tags[node as usize] {
                Some(tag) => [tag, SKIP, SKIP, SKIP],
                None => {
                    let ends = element.midpoints()[k - element.vertex_count()].iter();
                    let tag = |end| (end != LOCAL_SKIP).then(|| whole.tags[end as usize]).flatten();
                    vertex_key(ends.map(|&end| nodes[end])).map(|end| tag(end).unwrap_or(SKIP))
                }
            };
            name.sort_unstable();
            names.insert(node as usize, name);
        }
    }
    names
}

/// Each tag's place among those of all ranks. Nodes without one follow, in order. Collective.
fn labels(comm: &Comm, tags: &[Option<u64>]) -> Vec<u64> {
    let given: Vec<u64> = tags.iter().flatten().copied().collect();
    let mut sorted = given.clone();
    sorted.sort_unstable();
    let starts = splitters(comm, &sorted);
    let places = |arrived: &[u64]| {
        let (mut sorted, first) = (arrived.to_vec(), sums_before(comm, arrived.len()).0);
        sorted.sort_unstable();
        arrived
            .iter()
            .map(|tag| first + sorted.partition_point(|other| other < tag) as u64)
            .collect()
    };
    let rank_of = |tag: &u64| starts.partition_point(|start| start <= tag);
    let mut of_given = ask::<_, u64>(comm, &given, rank_of, places).into_iter();
    let mut of_made =
        sums_before(comm, given.len()).1 + sums_before(comm, tags.len() - given.len()).0..;
    let label = |tag: &Option<u64>| if tag.is_some() { of_given.next() } else { of_made.next() };
    tags.iter().filter_map(label).collect()
}
