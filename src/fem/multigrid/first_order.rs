//! The first-order part of a space, found on the host, for any ranks.

use super::FirstOrder;
use crate::fem::{Mesh, Space};
use crate::{Buffer, CrsMatrix, LOCAL_SKIP, LocalOrdinal, Map, Offset, Result};

/// Where a node's value comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// It is a vertex of some cell.
    Vertex,
    /// It is this one of a cell's nodes after the vertices. Of several cells the last counts.
    Midpoint { block: u8, cell: LocalOrdinal, place: u8 },
}

/// Collective.
pub(super) fn on_host(space: &Space) -> Result<FirstOrder> {
    let (mesh, map, size) = (space.mesh(), space.map(), space.components());
    let mut owned = vec![0; map.len() / size];
    for (node, first) in space.first_rows().into_iter().enumerate().filter(|at| at.1 != LOCAL_SKIP)
    {
        owned[first as usize / size] = node;
    }
    let mut origins = origins(mesh);
    tell_owners_of_vertices(space, &owned, &mut origins);
    let is_vertex = |&node: &usize| matches!(origins[node], Origin::Vertex);
    let vertices = (0..origins.len()).filter(is_vertex);
    let numbers =
        mesh.comm().places_in_order(&Vec::from_iter(vertices.clone().map(|k| mesh.node_ids()[k])));
    let mut first_ids = vec![0; origins.len()];
    vertices.zip(numbers).for_each(|(node, number)| first_ids[node] = number * size as u64);

    let (mut coarse, mut first_rows) = (Vec::new(), vec![LOCAL_SKIP; origins.len()]);
    let (mut offsets, mut columns, mut values, mut parents) = (vec![0], vec![], vec![], vec![]);
    for node in owned {
        parents.clear();
        if let Origin::Midpoint { block, cell, place } = origins[node] {
            let block = &mesh.cells()[usize::from(block)];
            let (nodes, ends) =
                (block.get(cell as usize).0, block.element().midpoints()[usize::from(place)]);
            parents.extend(ends.iter().map(|&end| first_ids[nodes[end] as usize]));
            parents.sort_unstable();
        } else {
            first_rows[node] = coarse.len() as LocalOrdinal;
            coarse.extend(first_ids[node]..first_ids[node] + size as u64);
            parents.push(first_ids[node]);
        }
        for component in 0..size as u64 {
            // A collapsed cell has a vertex several times.
            for same in parents.chunk_by(|a, b| a == b) {
                columns.push(same[0] + component);
                values.push(same.len() as f64 / parents.len() as f64);
            }
            offsets.push(columns.len() as Offset);
        }
    }
    let (coarse, device) = (Map::from_ids(mesh.comm(), coarse)?, space.device());
    Ok(FirstOrder {
        prolongator: CrsMatrix::from_csr(map, &coarse, &offsets, &columns, &values, device)?,
        first_rows: mesh.comm().agree(Buffer::from_slice(&first_rows, device))?,
    })
}

fn origins(mesh: &Mesh) -> Vec<Origin> {
    let mut origins = vec![Origin::Midpoint { block: 0, cell: 0, place: 0 }; mesh.node_ids().len()];
    for (of_kind, block) in mesh.cells().iter().zip(0..) {
        for ((nodes, _), cell) in of_kind.iter().zip(0..) {
            let (vertices, others) = nodes.split_at(of_kind.element().vertex_count());
            vertices.iter().for_each(|&node| origins[node as usize] = Origin::Vertex);
            for (&node, place) in others.iter().zip(0..) {
                if let origin @ Origin::Midpoint { .. } = &mut origins[node as usize] {
                    *origin = Origin::Midpoint { block, cell, place };
                }
            }
        }
    }
    origins
}

/// At a hanging node, only another rank's cell may show that it is a vertex. `owned` has the nodes of
/// this rank's rows. Collective.
fn tell_owners_of_vertices(space: &Space, owned: &[usize], origins: &mut [Origin]) {
    let (map, size) = (space.map(), space.components());
    let vertices = (0..origins.len()).filter(|&node| matches!(origins[node], Origin::Vertex));
    let ids = vertices.map(|node| space.unknowns_at(node).start);
    let foreign: Vec<_> = ids.filter(|&id| map.global_to_local(id).is_none()).collect();
    let mut news: Vec<_> = map.owners(&foreign).into_iter().flatten().zip(foreign).collect();
    news.sort_unstable();
    let messages = news.chunk_by(|a, b| a.0 == b.0);
    let messages = messages.map(|to| (to[0].0, to.iter().map(|item| item.1).collect()));
    for id in map.comm().exchange(messages.collect()).into_iter().flat_map(|from| from.1) {
        let row = map.global_to_local(id).expect("this is its owner");
        origins[owned[row as usize / size]] = Origin::Vertex;
    }
}
