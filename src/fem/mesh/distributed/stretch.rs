//! Brings each rank its stretch of the curve, the cells that touch it, and their marked sides.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::messages::{Outbox, meeting_rank, splitters};
use crate::error::ensure;
use crate::fem::mesh::builder::MeshBuilder;
use crate::fem::mesh::cell_order::cell_key;
use crate::fem::mesh::curve::Curve;
use crate::fem::mesh::groups::{Groups, Mark};
use crate::fem::{Element, Point};
use crate::{Comm, Result};

pub(super) const ASTRAY: &str = "some elements of lower dimension lie on no cell; leave them out, \
                                 or embed them in the meshed geometry";

/// A node's tag and the bits of its coordinates, or the start of a [`Record`].
type Word = [u64; 4];

/// An element as it travels: its tag, kind and mark, and then its nodes.
#[derive(Clone, Copy)]
struct Record<'a>(&'a [Word]);

impl<'a> Record<'a> {
    fn all(mut words: &'a [Word]) -> impl Iterator<Item = Self> + Clone {
        std::iter::from_fn(move || {
            let count = Element::ALL[words.first()?[1] as usize].node_count();
            words.split_off(..1 + count).map(Self)
        })
    }

    fn tag(self) -> u64 {
        self.0[0][0]
    }

    fn element(self) -> Element {
        Element::ALL[self.0[0][1] as usize]
    }

    fn nodes(self) -> &'a [Word] {
        &self.0[1..]
    }
}

fn point([_, x, y, z]: Word) -> Point {
    [x, y, z].map(f64::from_bits)
}

/// This rank's keys along the curve, and the input that has those cells and their halo. Collective.
pub(super) fn with_halo(
    comm: &Comm,
    given: MeshBuilder,
    dimension: usize,
    curve: &Curve,
) -> (Range<u64>, Result<MeshBuilder>) {
    let (groups, marks) = given.groups.merged(comm);
    let (cells, sides) = records(given, &marks, dimension);
    let (keys, mut words) = sort_along(comm, cells, curve);

    let holders = holders_of_nodes(comm, &words);
    let mut outbox = Outbox::new();
    for (&tag, ranks) in holders.iter().filter(|(_, ranks)| ranks.len() > 1) {
        for &rank in ranks {
            let others = ranks.iter().filter(|&&other| other != rank);
            outbox.to(rank).extend(others.map(|&other| [tag, other as u64]));
        }
    }
    let mut sharers = FxHashMap::<u64, Vec<usize>>::default();
    for [tag, rank] in outbox.send(comm).into_iter().flat_map(|from| from.1) {
        sharers.entry(tag).or_default().push(rank as usize);
    }

    let (mut outbox, mut ranks) = (Outbox::new(), Vec::<usize>::new());
    for cell in Record::all(&words) {
        ranks.extend(cell.nodes().iter().filter_map(|node| sharers.get(&node[0])).flatten());
        ranks.sort_unstable();
        ranks.dedup();
        ranks.drain(..).for_each(|rank| outbox.to(rank).extend(cell.0));
    }
    // A side goes to all who have its first node, and so to the rank of any cell that it lies on.
    let (mut to_meet, mut all_lie_on_cells) = (Outbox::new(), true);
    for side in Record::all(&sides) {
        to_meet.to(meeting_rank(comm, side.nodes()[0][0])).extend(side.0);
    }
    for side in Record::all(&received(comm, to_meet)) {
        let ranks = holders.get(&side.nodes()[0][0]);
        all_lie_on_cells &= ranks.is_some();
        ranks.into_iter().flatten().for_each(|&rank| outbox.to(rank).extend(side.0));
    }
    drop(holders);
    words.extend(received(comm, outbox));
    let input = || {
        ensure!(all_lie_on_cells, "{ASTRAY}");
        builder_of(&words, groups)
    };
    (keys, input())
}

fn received(comm: &Comm, outbox: Outbox<Word>) -> Vec<Word> {
    outbox.send(comm).into_iter().flat_map(|from| from.1).collect()
}

/// Those of the cells, and those of the other elements.
fn records(given: MeshBuilder, marks: &[Mark], dimension: usize) -> (Vec<Word>, Vec<Word>) {
    let (mut cells, mut sides) = (Vec::new(), Vec::new());
    for batch in &given.batches {
        for (index, (&tag, &element)) in batch.tags.iter().zip(&batch.list.elements).enumerate() {
            let words = if element.dimension() == dimension { &mut cells } else { &mut sides };
            words.push([tag, element as u64, marks[batch.list.marks[index] as usize].into(), 0]);
            words.extend(batch.list.nodes(index).iter().map(|&node| {
                let [x, y, z] = given.coordinates[node as usize].map(f64::to_bits);
                [given.node_tags[node as usize], x, y, z]
            }));
        }
    }
    (cells, sides)
}

/// This rank's keys, and the cells that have them. Collective.
fn sort_along(comm: &Comm, cells: Vec<Word>, curve: &Curve) -> (Range<u64>, Vec<Word>) {
    let key = |cell: Record| {
        let vertices = cell.nodes()[..cell.element().vertex_count()].iter();
        cell_key(curve, vertices.map(|&node| curve.snap(point(node))))
    };
    let keys: Vec<u64> = Record::all(&cells).map(key).collect();
    let mut sorted = keys.clone();
    sorted.sort_unstable();
    let (starts, mut outbox) = (splitters(comm, &sorted), Outbox::new());
    for (cell, key) in Record::all(&cells).zip(keys) {
        outbox.to(starts.partition_point(|&start| start <= key)).extend(cell.0);
    }
    drop(cells);
    let ends = [&[0], &starts[..], &[u64::MAX]].concat();
    (ends[comm.rank()]..ends[comm.rank() + 1], received(comm, outbox))
}

/// For each tag that meets on this rank, the ranks whose cells have that node. Collective.
fn holders_of_nodes(comm: &Comm, cells: &[Word]) -> FxHashMap<u64, Vec<usize>> {
    let mut tags: Vec<u64> =
        Record::all(cells).flat_map(Record::nodes).map(|node| node[0]).collect();
    tags.sort_unstable();
    tags.dedup();
    let (mut outbox, mut holders) = (Outbox::new(), FxHashMap::<_, Vec<_>>::default());
    tags.into_iter().for_each(|tag| outbox.to(meeting_rank(comm, tag)).push(tag));
    for (rank, tags) in outbox.send(comm) {
        tags.into_iter().for_each(|tag| holders.entry(tag).or_default().push(rank));
    }
    holders
}

/// Nodes and elements go in by ascending tag, so that all ranks break ties alike.
fn builder_of(words: &[Word], groups: Groups) -> Result<MeshBuilder> {
    let mut builder = MeshBuilder::default();
    builder.groups = groups;
    let mut nodes: Vec<&Word> = Record::all(words).flat_map(Record::nodes).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes.into_iter().try_for_each(|&node| builder.add_node(node[0], point(node)))?;

    let (mut records, mut tags): (Vec<_>, _) = (Record::all(words).collect(), Vec::new());
    records.sort_unstable_by_key(|record| record.0);
    for record in records {
        tags.clear();
        tags.extend(record.nodes().iter().map(|node| node[0]));
        builder.add_marked(record.tag(), record.element(), &tags, record.0[0][2] as Mark)?;
    }
    Ok(builder)
}
