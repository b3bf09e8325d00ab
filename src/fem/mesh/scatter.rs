//! Cuts the whole mesh into stretches of the curve, and sends each rank its own.

use std::mem::take;
use std::ops::Range;

use bytemuck::Pod;

use super::builder::ElementList;
use super::whole::Whole;
use super::{Block, Mesh, Nodes, share};
use crate::fem::Element;
use crate::{Comm, LOCAL_SKIP, LocalOrdinal};

/// Collective. Only rank 0's `whole` is read.
pub(super) fn scatter(comm: &Comm, whole: Whole) -> Mesh {
    let kinds = [whole.cells.kinds(), whole.sides.list.kinds()].concat();
    let kinds = comm.broadcast(0, kinds.into_iter().map(|kind| kind as u8).collect());
    let kinds: Vec<Element> =
        kinds.into_iter().map(|kind| Element::ALL[usize::from(kind)]).collect();
    let counts =
        comm.broadcast(0, vec![whole.cells.len(), whole.coordinates.len(), whole.curved.into()]);
    let groups = whole.groups.broadcast(comm);

    let mut local_of = vec![LOCAL_SKIP; whole.coordinates.len()];
    let receivers = if comm.rank() == 0 { 0..comm.size() } else { 0..0 };
    let stretches = receivers.map(|rank| share(whole.cells.len() as u64, rank, comm.size()));
    let (mut nodes, mut blocks): (Vec<Nodes>, Vec<Vec<Block>>) = stretches
        .map(|cells| cut(&whole, cells.start as usize..cells.end as usize, &kinds, &mut local_of))
        .unzip();
    drop(whole);

    let nodes = Nodes {
        coordinates: deal(comm, &mut nodes, |nodes| &mut nodes.coordinates),
        ids: deal(comm, &mut nodes, |nodes| &mut nodes.ids),
        labels: deal(comm, &mut nodes, |nodes| &mut nodes.labels),
        bodies: deal(comm, &mut nodes, |nodes| &mut nodes.bodies),
    };
    let block = |(k, element): (usize, Element)| Block {
        element,
        nodes: deal(comm, &mut blocks, |blocks| &mut blocks[k].nodes),
        ids: deal(comm, &mut blocks, |blocks| &mut blocks[k].ids),
        marks: deal(comm, &mut blocks, |blocks| &mut blocks[k].marks),
    };
    let blocks = kinds.into_iter().enumerate().map(block).collect();
    Mesh::from_parts(
        comm,
        nodes,
        blocks,
        groups,
        [counts[0] as u64, counts[1] as u64],
        counts[2] != 0,
    )
}

/// Sends one array of each part to the rank of that part.
fn deal<P, T: Pod + Send>(
    comm: &Comm,
    parts: &mut [P],
    array: impl Fn(&mut P) -> &mut Vec<T>,
) -> Vec<T> {
    let messages = parts.iter_mut().map(|part| take(array(part))).enumerate().collect();
    comm.exchange(messages).pop().map(|(_, array)| array).unwrap_or_default()
}

/// A stretch of cells with their sides and nodes. `local_of` is scratch, all `LOCAL_SKIP` before
/// and after.
fn cut(
    whole: &Whole,
    cells: Range<usize>,
    kinds: &[Element],
    local_of: &mut [LocalOrdinal],
) -> (Nodes, Vec<Block>) {
    let mut nodes = Nodes::default();
    let mut blocks: Vec<Block> = kinds.iter().map(|&kind| Block::empty(kind)).collect();
    let mut add = |list: &ElementList, index: usize| {
        let block = blocks.iter_mut().find(|block| block.element == list.elements[index]);
        let block = block.expect("every kind of element has a block");
        block.ids.push(index as u64);
        block.marks.push(list.marks[index]);
        block.nodes.extend(list.nodes(index).iter().map(|&node| node as usize).map(|node| {
            if local_of[node] == LOCAL_SKIP {
                local_of[node] = nodes.ids.len() as LocalOrdinal;
                nodes.ids.push(node as u64);
                nodes.coordinates.push(whole.coordinates[node]);
                nodes.labels.push(whole.labels[node]);
                nodes.bodies.push(whole.bodies[node]);
            }
            local_of[node]
        }));
    };
    let first_side_from = |cell| whole.sides.parents.partition_point(|&parent| parent < cell);
    cells.clone().for_each(|cell| add(&whole.cells, cell));
    (first_side_from(cells.start)..first_side_from(cells.end))
        .for_each(|side| add(&whole.sides.list, side));
    nodes.ids.iter().for_each(|&node| local_of[node as usize] = LOCAL_SKIP);
    (nodes, blocks)
}
