//! The search for seams in a mesh that is already spread over the ranks.

use bytemuck::{Pod, Zeroable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FoundSeams, Search};
use crate::LocalOrdinal;
use crate::fem::Element;
use crate::fem::mesh::curve::Curve;
use crate::fem::mesh::facets::PlacedCells;
use crate::fem::mesh::list::{ElementList, vertex_key};
use crate::fem::mesh::{Block, GatheredNode, Mesh};

/// A cell at the boundary. Its nodes travel in another list.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cell {
    id: u64,
    element: u32,
    /// One bit for each facet that is on the boundary.
    facets: u32,
}

/// Sends the cells at the boundary to rank 0, which searches them. Collective.
pub(super) fn search_on_first_rank(mesh: &Mesh) -> FoundSeams {
    let (cells, nodes) = boundary_cells(mesh);
    let (cells, nodes) = (mesh.gather(cells), mesh.gather(nodes));
    if cells.is_empty() {
        return FoundSeams::default();
    }
    let (curve, mut rest) = (Curve::through(&mesh.data.bounds), &nodes[..]);
    let with_nodes = |cell: Cell| {
        let count = Element::ALL[cell.element as usize].node_count();
        (cell, rest.split_off(..count).expect("each cell's nodes were sent"))
    };
    let mut cells: Vec<_> = cells.into_iter().map(with_nodes).collect();
    cells.sort_by_cached_key(|(cell, nodes)| (curve.key(curve.snap(nodes[0].point)), cell.id));

    let (mut list, mut boundary) = (ElementList::default(), Vec::new());
    let (mut ordinal_of, mut distinct) = (FxHashMap::default(), Vec::new());
    for (cell, nodes) in cells {
        let ordinal = |node: &GatheredNode| {
            *ordinal_of.entry(node.id).or_insert_with(|| {
                distinct.push(*node);
                (distinct.len() - 1) as LocalOrdinal
            })
        };
        let facets = (0..u32::BITS as usize).filter(|number| cell.facets >> number & 1 == 1);
        boundary.extend(facets.map(|number| (list.len(), number)));
        let ordinals: Vec<_> = nodes.iter().map(ordinal).collect();
        list.push(Element::ALL[cell.element as usize], &ordinals, 0);
    }
    let (coordinates, bodies): (Vec<_>, Vec<_>) =
        distinct.iter().map(|node| (node.point, node.body as LocalOrdinal)).unzip();
    let search = Search {
        cells: &PlacedCells::new(&list, &coordinates, mesh.is_curved(), mesh.space_dimension()),
        boundary: &boundary,
        bounds: mesh.data.bounds,
        bodies: &bodies,
        id_of: &|node| distinct[node as usize].id,
        periodic: mesh.periodic_links(),
    };
    // There is no device here, and the global pool would start a thread for each core on rank 0.
    let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    alone.map_or_else(|_| search.run(), |pool| pool.install(|| search.run()))
}

/// This rank's cells that have a facet on the boundary, and the nodes of each in turn.
fn boundary_cells(mesh: &Mesh) -> (Vec<Cell>, Vec<GatheredNode>) {
    let (mut keys, mut is_outer) = (FxHashSet::default(), vec![false; mesh.coordinates().len()]);
    for block in mesh.blocks(mesh.dimension() - 1) {
        for (nodes, _) in block.iter().filter(|&(_, mark)| mesh.data.groups.is_boundary(mark as _))
        {
            let vertices = &nodes[..block.element.vertex_count()];
            vertices.iter().for_each(|&vertex| is_outer[vertex as usize] = true);
            keys.insert(vertex_key::<4>(vertices.iter().copied()));
        }
    }
    let (mut cells, mut all_nodes) = (Vec::new(), Vec::new());
    for block @ Block { element, ids, .. } in mesh.cells() {
        for ((nodes, _), &id) in block.iter().zip(ids) {
            let is_on_boundary = |corners: &[usize]| {
                is_outer[nodes[corners[0]] as usize]
                    && keys.contains(&vertex_key(corners.iter().map(|&corner| nodes[corner])))
            };
            let bits = element.shape().facets().iter().zip(0..);
            let facets = bits.map(|(corners, bit)| u32::from(is_on_boundary(corners)) << bit).sum();
            if facets != 0 {
                cells.push(Cell { id, element: *element as u32, facets });
                all_nodes.extend(nodes.iter().map(|&node| mesh.gathered_node(node as usize)));
            }
        }
    }
    (cells, all_nodes)
}
