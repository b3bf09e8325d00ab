//! Cuts the whole mesh into stretches of the curve, and sends each rank its own.

use std::mem::take;
use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use super::groups::broadcast_lists;
use super::list::ElementList;
use super::numbering::number_by_appearance;
use super::whole::Whole;
use super::{Mesh, Nodes, OpenBlock, share};
use crate::fem::Element;
use crate::{Comm, Device, LOCAL_SKIP, LocalOrdinal};

/// Collective. Only rank 0's `whole` is read.
pub(super) fn scatter(comm: &Comm, mut whole: Whole, device: &Device) -> Mesh {
    let kinds = [whole.cells.kinds(), whole.sides.list.kinds()].concat();
    let kinds = comm.broadcast(0, kinds.into_iter().map(|kind| kind as u8).collect());
    let kinds: Vec<Element> =
        kinds.into_iter().map(|kind| Element::ALL[usize::from(kind)]).collect();
    let counts =
        comm.broadcast(0, vec![whole.cells.len(), whole.coordinates.len(), whole.curved.into()]);
    let groups = whole.groups.broadcast(comm);
    let mut findings = take(&mut whole.findings);
    let notes = broadcast_lists(comm, findings.notes.iter().map(String::as_bytes));
    findings.notes = notes.iter().map(|note| String::from_utf8_lossy(note).into_owned()).collect();

    let mut local_of = vec![LOCAL_SKIP; whole.coordinates.len()];
    let receivers = if comm.rank() == 0 { comm.size() } else { 0 };
    let stretches = (0..receivers).map(|rank| share(whole.cells.len() as u64, rank, receivers));
    let parts = stretches
        .map(|cells| cut(&whole, cells.start as usize..cells.end as usize, &kinds, &mut local_of));
    let (mut nodes, mut blocks): (Vec<Nodes>, Vec<Vec<OpenBlock>>) =
        device.install(|| parts.unzip());
    drop(whole);

    let nodes = Nodes {
        coordinates: scatter_array(comm, &mut nodes, |nodes| &mut nodes.coordinates),
        ids: scatter_array(comm, &mut nodes, |nodes| &mut nodes.ids),
        labels: scatter_array(comm, &mut nodes, |nodes| &mut nodes.labels),
        bodies: scatter_array(comm, &mut nodes, |nodes| &mut nodes.bodies),
        parts: scatter_array(comm, &mut nodes, |nodes| &mut nodes.parts),
    };
    let block = |(k, element): (usize, Element)| OpenBlock {
        element,
        nodes: scatter_array(comm, &mut blocks, |blocks| &mut blocks[k].nodes),
        ids: scatter_array(comm, &mut blocks, |blocks| &mut blocks[k].ids),
        marks: scatter_array(comm, &mut blocks, |blocks| &mut blocks[k].marks),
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
    .with_findings(findings)
}

/// Sends one array of each part from rank 0 to the rank of that part. Collective.
fn scatter_array<P, T: Pod + Send>(
    comm: &Comm,
    parts: &mut [P],
    array: impl Fn(&mut P) -> &mut Vec<T>,
) -> Vec<T> {
    let mut arrays = parts.iter_mut().map(|part| take(array(part)));
    let own = arrays.next();
    let received = comm.exchange((1..).zip(arrays).collect()).pop().map(|(_, array)| array);
    own.or(received).unwrap_or_default()
}

/// A stretch of cells with their sides and nodes. `local_of` is scratch, all `LOCAL_SKIP` before
/// and after.
pub(super) fn cut(
    whole: &Whole,
    cells: Range<usize>,
    kinds: &[Element],
    local_of: &mut [LocalOrdinal],
) -> (Nodes, Vec<OpenBlock>) {
    // Sides lie on their parents, so they bring no further nodes.
    let ids = number_by_appearance(whole.cells.records_of(cells.clone()), local_of);
    let first_side_from = |cell| whole.sides.parents.partition_point(|&parent| parent < cell);
    let sides = first_side_from(cells.start)..first_side_from(cells.end);
    let block_of = |&kind: &Element| match kind.dimension() == whole.cells.elements[0].dimension() {
        true => block(&whole.cells, cells.clone(), kind, local_of),
        false => block(&whole.sides.list, sides.clone(), kind, local_of),
    };
    let blocks = kinds.par_iter().map(block_of).collect();
    ids.iter().for_each(|&node| local_of[node] = LOCAL_SKIP);
    let nodes = Nodes {
        coordinates: ids.par_iter().map(|&node| whole.coordinates[node]).collect(),
        labels: ids.par_iter().map(|&node| whole.labels[node]).collect(),
        bodies: ids.par_iter().map(|&node| whole.bodies[node]).collect(),
        parts: ids.iter().map_while(|&node| whole.parts.get(node).copied()).collect(),
        ids: ids.into_iter().map(|node| node as u64).collect(),
    };
    (nodes, blocks)
}

/// The elements of one kind among some of a list, on local nodes.
fn block(
    list: &ElementList,
    among: Range<usize>,
    element: Element,
    local_of: &[LocalOrdinal],
) -> OpenBlock {
    let ids: Vec<u64> = match list.elements[among.clone()].iter().all(|&kind| kind == element) {
        true => among.into_par_iter().map(|id| id as u64).collect(),
        false => among.filter(|&id| list.elements[id] == element).map(|id| id as u64).collect(),
    };
    let marks = ids.par_iter().map(|&id| list.marks[id as usize]).collect();
    let mut nodes = vec![0; ids.len() * element.node_count()];
    nodes.par_chunks_exact_mut(element.node_count()).zip(&ids).for_each(|(nodes, &id)| {
        let given = list.nodes(id as usize);
        nodes.iter_mut().zip(given).for_each(|(node, &given)| *node = local_of[given as usize]);
    });
    OpenBlock { element, nodes, ids, marks }
}
