//! Periodic links of which any rank gives any pairs. They come together on rank 0, with the cells
//! that touch them.

use bytemuck::{Pod, Zeroable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Stretch;
use super::messages::gather;
use crate::error::ensure;
use crate::fem::mesh::list::ElementList;
use crate::fem::mesh::periodic::links_on_cells;
use crate::fem::{Element, PeriodicLink};
use crate::{Comm, LocalOrdinal, Result, SKIP};

/// What one rank gives of a link. The pairs travel in another list.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Share {
    pairs: u64,
    has_transform: u64,
    transform: [f64; 16],
}

/// On rank 0, the links whose shares the ranks give, each in the same order. Collective.
pub(super) fn merge(comm: &Comm, own: Vec<PeriodicLink>) -> Result<Vec<PeriodicLink>> {
    let share = |link: &PeriodicLink| Share {
        pairs: link.pairs.len() as u64,
        has_transform: link.transform.is_some().into(),
        transform: link.transform.unwrap_or_default(),
    };
    let shares = comm.exchange(vec![(0, own.iter().map(share).collect())]);
    let mut pairs = gather(comm, own.into_iter().flat_map(|link| link.pairs).collect()).into_iter();

    const CURE: &str = "each rank that gives links must give all, in the same order, if need be \
                        without pairs";
    let mut links = Vec::<PeriodicLink>::new();
    for (rank, shares) in shares.into_iter().filter(|(_, shares)| !shares.is_empty()) {
        let transform = |share: &Share| (share.has_transform == 1).then_some(share.transform);
        if links.is_empty() {
            let empty = |share| PeriodicLink { pairs: Vec::new(), transform: transform(share) };
            links = shares.iter().map(empty).collect();
        }
        ensure!(
            links.iter().map(|link| link.transform).eq(shares.iter().map(transform)),
            "the periodic links of rank {rank} differ from a lower rank's in their number or \
             transforms; {CURE}"
        );
        for (link, share) in links.iter_mut().zip(shares) {
            link.pairs.extend(pairs.by_ref().take(share.pairs as usize));
        }
    }
    for link in &mut links {
        link.pairs.sort_unstable();
        link.pairs.dedup();
        let twice = link.pairs.windows(2).find(|two| two[0][0] == two[1][0]);
        let node = twice.map_or(SKIP, |two| two[0][0]);
        ensure!(twice.is_none(), "node {node} has two masters in one periodic link; {CURE}");
    }
    Ok(links)
}

/// Rank 0's `links` between tags as links between ids, and a note if pairs were lost. Collective.
pub(super) fn on_cells(
    comm: &Comm,
    links: &[PeriodicLink],
    stretch: &Stretch,
) -> (Vec<PeriodicLink>, Option<String>) {
    let paired = links.iter().flat_map(|link| link.pairs.as_flattened()).copied().collect();
    let paired: FxHashSet<u64> = comm.broadcast(0, paired).into_iter().collect();
    if paired.is_empty() {
        return Default::default();
    }
    let Stretch { whole, own, ids } = stretch;
    let tag = |node: LocalOrdinal| whole.tags[node as usize].filter(|tag| paired.contains(tag));
    let (mut elements, mut nodes, mut tagged) = (Vec::new(), Vec::new(), Vec::new());
    for cell in own.clone() {
        let (of_cell, before) = (whole.cells.nodes(cell).iter(), tagged.len());
        tagged.extend(of_cell.clone().filter_map(|&node| Some([tag(node)?, ids[node as usize]])));
        if tagged.len() > before {
            elements.push(whole.cells.elements[cell] as u8);
            nodes.extend(of_cell.map(|&node| ids[node as usize]));
        }
    }
    let (elements, nodes) = (gather(comm, elements), gather(comm, nodes));
    let id_of: FxHashMap<_, _> = gather(comm, tagged).into_iter().map(<(_, _)>::from).collect();

    // Ordinals in the order of the ids keep the pairs sorted.
    let mut distinct = nodes.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let ordinal = |id: u64| distinct.partition_point(|&other| other < id) as LocalOrdinal;
    let (mut cells, mut nodes) = (ElementList::default(), nodes.into_iter().map(ordinal));
    for element in elements.into_iter().map(|kind| Element::ALL[usize::from(kind)]) {
        cells.push(element, &nodes.by_ref().take(element.node_count()).collect::<Vec<_>>(), 0);
    }
    let number = |tag| id_of.get(&tag).copied().map(ordinal);
    let (mut links, note) = links_on_cells(links, &number, &cells);
    for node in links.iter_mut().flat_map(|link| link.pairs.as_flattened_mut()) {
        *node = distinct[*node as usize];
    }
    (links, note)
}
