//! The search for hinges across ranks.

use super::Stretch;
use super::messages::{gather, join_names, lowest_by_key, sums_before};
use crate::fem::mesh::connection::lowest_parts;
use crate::fem::mesh::facets::PlacedCells;
use crate::fem::mesh::{DisjointSets, Hinge};
use crate::{Comm, Device, LOCAL_SKIP, LocalOrdinal, SKIP};

/// The hinges on rank 0, and if there are any, the lowest part at each node of this rank's cells.
/// Collective.
pub(super) fn find(
    comm: &Comm,
    stretch: &Stretch,
    device: &Device,
) -> (Vec<Hinge>, Vec<LocalOrdinal>) {
    let Stretch { whole, own, ids } = stretch;
    // The halo completes the boundary around the nodes of the rank's own cells, which have ids.
    if comm.all(whole.pinched.iter().all(|&vertex| ids[vertex] == SKIP)) {
        return Default::default();
    }
    let nodes_of = |cell| whole.cells.nodes(cell);
    let cells = own.clone().map(nodes_of).zip(parts_of_cells(comm, stretch, device));
    let mut lowest = lowest_parts(cells.clone(), ids.len());

    let halo = (0..own.start).chain(own.end..whole.cells.len()).flat_map(nodes_of);
    let mut shared: Vec<_> =
        halo.map(|&node| node as usize).filter(|&node| lowest[node] != LOCAL_SKIP).collect();
    shared.sort_unstable();
    shared.dedup();
    let offers: Vec<_> = shared.iter().map(|&node| [ids[node], lowest[node] as _]).collect();
    for (node, part) in shared.into_iter().zip(lowest_by_key(comm, &offers)) {
        lowest[node] = part as _;
    }
    let hinges = Hinge::among(cells, &lowest, &whole.coordinates, |node| ids[node]);
    if comm.all(hinges.is_empty()) {
        return Default::default();
    }
    (Hinge::in_order(gather(comm, hinges)), lowest)
}

/// The part of each of this rank's cells. Collective.
fn parts_of_cells(
    comm: &Comm,
    Stretch { whole, own, ids }: &Stretch,
    device: &Device,
) -> Vec<LocalOrdinal> {
    let (mut pieces, mut borders) = (DisjointSets::new(own.len()), Vec::new());
    if !own.is_empty() {
        let (list, dimension) = (&whole.cells, whole.cells.elements[0].dimension());
        let cells = PlacedCells::new(list, &whole.coordinates, whole.curved, dimension);
        for copies in device.install(|| cells.all_facets()).copies() {
            let cells = copies.iter().map(|facet| facet.cell as usize);
            let here = cells.filter(|cell| own.contains(cell)).map(|cell| cell - own.start);
            pieces.join(here.clone().map(|cell| cell as LocalOrdinal));
            if here.clone().count() < copies.len() {
                borders.extend(here.map(|cell| (cell, copies[0].key_by_id(ids))));
            }
        }
    }
    // A piece is named by its lowest cell, and joined to those beyond the facets between ranks.
    let (pieces, first) = (pieces.into_lowest(), sums_before(comm, own.len()).0);
    let name = |cell: usize| first + pieces[cell] as usize as u64;
    let offer = |&(cell, [a, b, c, d]): &(usize, [u64; 4])| [a, b, c, d, name(cell)];
    let beyond = lowest_by_key(comm, &borders.iter().map(offer).collect::<Vec<_>>());
    let across = borders.iter().zip(beyond).map(|(&(cell, _), other)| [name(cell), other]);
    let lowest_cells = (0..own.len()).filter(|&cell| pieces[cell] as usize == cell);
    let links = across.chain(lowest_cells.map(|cell| [name(cell); 2]));
    let numbers = join_names(comm, links.collect());
    (0..own.len()).map(|cell| numbers[&name(cell)]).collect()
}
