//! What a space can tell multigrid: its near-null space, and its first-order part.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::element::MAX_NODES;
use super::{Mesh, Order, Space};
use crate::cuda::{Grid, KernelArg, Program};
use crate::solve::Multigrid;
use crate::{
    Buffer, CrsMatrix, GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, Map, Offset, Result, Vector,
};

const MOTIONS: &str = include_str!("../../kernels/fem/motions.cu");

/// The origin of a node that is a vertex of some cell.
const VERTEX: u64 = u64::MAX;

/// The nodes whose rows of the prolongator a thread makes at a time.
const PIECE: usize = 1 << 12;

impl Space {
    /// Multigrid for a matrix on this space's map, with its nodes and its
    /// [`near_null_space`](Self::near_null_space). On a second-order mesh, the first coarse level is
    /// the first-order space. Collective.
    pub fn multigrid(&self, a: &CrsMatrix<f64>) -> Result<Multigrid<f64>> {
        let size = self.components();
        let motions = |map| (size > 1).then(|| self.rigid_motions(map)).transpose();
        if self.mesh().order() == Order::First {
            return Multigrid::with_nodes(a, size, motions(self.map())?.as_ref());
        }
        let prolongator = self.first_order_prolongator()?;
        let motions = motions(prolongator.graph().domain_map())?;
        Multigrid::with_first_level(a, size, &prolongator, motions.as_ref())
    }

    /// A constant in each component, and for displacements the rotations, as the columns of a
    /// vector. Collective.
    pub fn near_null_space(&self) -> Result<Vector<f64>> {
        self.rigid_motions(self.map())
    }

    /// On a map with some of the nodes that this rank owns. Collective.
    fn rigid_motions(&self, map: &Map) -> Result<Vector<f64>> {
        let (size, device, points) = (self.components(), self.device(), self.mesh().coordinates());
        let (first_rows, rows) = (self.first_rows(map), map.len());
        let make = || {
            let mut motions = Vector::with_columns(map, size * (size + 1) / 2, device)?;
            if let Some(elements) = &self.over_cells().on_gpu {
                let first_rows = Buffer::from_slice(&first_rows, device)?;
                let arguments: [&dyn KernelArg; _] = [
                    elements.coordinates(),
                    &first_rows,
                    &points.len(),
                    &size,
                    &rows,
                    motions.values(),
                ];
                let kernel = Program::new("motions.cu", MOTIONS).kernel("rigid_motions", device)?;
                // SAFETY: there is a point and a first row for each node, and the rows are the map's.
                unsafe { kernel.launch(Grid::covering(points.len()), &arguments) }?;
            } else if let Some(values) = motions.as_mut_slice() {
                let planes = (0..size).flat_map(|j| (0..j).map(move |i| (i, j)));
                for (point, &first) in
                    points.iter().zip(&first_rows).filter(|at| *at.1 != LOCAL_SKIP)
                {
                    let mut set =
                        |k: usize, axis, value| values[k * rows + first as usize + axis] = value;
                    (0..size).for_each(|axis| set(axis, axis, 1.0));
                    for ((i, j), k) in planes.clone().zip(size..) {
                        set(k, i, -point[j]);
                        set(k, j, point[i]);
                    }
                }
            }
            Ok(motions)
        };
        self.mesh().comm().agree(make())
    }

    /// The local row of each node's first unknown, or `LOCAL_SKIP` if this rank's part of `map` lacks it.
    fn first_rows(&self, map: &Map) -> Vec<LocalOrdinal> {
        let (ids, size) = (self.mesh().node_ids(), self.components() as u64);
        let first_row = |&id: &u64| map.global_to_local(size * id).unwrap_or(LOCAL_SKIP);
        self.device().install(|| ids.par_iter().map(first_row).collect())
    }

    /// Takes values at the vertices to all nodes: each gets the mean of those that it lies between.
    /// Collective.
    fn first_order_prolongator(&self) -> Result<CrsMatrix<f64>> {
        let (mesh, map, size) = (self.mesh(), self.map(), self.components());
        let (origins, ids) = (self.origins_of_owned_nodes(), mesh.node_ids());
        let id_at = |node: usize| map.local_to_global((node * size) as LocalOrdinal);
        let vertices = (0..origins.len()).filter(|&node| origins[node] == VERTEX).map(id_at);
        let coarse = vertices.flat_map(|first| first..first + size as u64).collect();
        let coarse = Map::from_ids(mesh.comm(), coarse)?;

        let blocks = mesh.cells();
        // The rows of some nodes: their ends, counted from the first of them, columns and values.
        let rows_of = |(piece, origins): (usize, &[u64])| {
            let (mut ends, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let mut between: Vec<GlobalOrdinal> = Vec::new();
            for (&origin, node) in origins.iter().zip(piece * PIECE..) {
                between.clear();
                if origin == VERTEX {
                    between.push(id_at(node));
                } else {
                    let (cell, midpoint) =
                        (origin as usize / MAX_NODES, origin as usize % MAX_NODES);
                    let block = &blocks[cell % blocks.len()];
                    let nodes = block.get(cell / blocks.len()).0;
                    let vertices = block.element().midpoints()[midpoint];
                    between.extend(vertices.iter().map(|&k| size as u64 * ids[nodes[k] as usize]));
                    between.sort_unstable();
                }
                for component in 0..size as u64 {
                    // A collapsed cell has a vertex several times.
                    for same in between.chunk_by(|a, b| a == b) {
                        columns.push(same[0] + component);
                        values.push(same.len() as f64 / between.len() as f64);
                    }
                    ends.push(columns.len() as Offset);
                }
            }
            (ends, columns, values)
        };
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        self.device().install(|| {
            let mut pieces: Vec<_> = origins.par_chunks(PIECE).enumerate().map(rows_of).collect();
            let mut start = 0;
            for (ends, columns, _) in &mut pieces {
                offsets.extend(ends.iter().map(|end| start + end));
                start += columns.len() as Offset;
            }
            columns = pieces.iter().flat_map(|piece| &piece.1).copied().collect();
            values = pieces.iter().flat_map(|piece| &piece.2).copied().collect();
        });
        CrsMatrix::from_csr(map, &coarse, &offsets, &columns, &values, self.device())
    }

    /// The [`origins`] of the nodes of this rank's rows, in their order. Collective.
    fn origins_of_owned_nodes(&self) -> Vec<u64> {
        let (mesh, map, size) = (self.mesh(), self.map(), self.components());
        let (origins, first_rows) = (self.device().install(|| origins(mesh)), self.first_rows(map));
        let (mut owned, mut foreign) = (vec![0; map.len() / size], Vec::new());
        for (node, (origin, first)) in origins.into_iter().zip(first_rows).enumerate() {
            match (origin.into_inner(), first) {
                (VERTEX, LOCAL_SKIP) => foreign.push(self.unknowns_at(node).start),
                (_, LOCAL_SKIP) => {}
                (origin, first) => owned[first as usize / size] = origin,
            }
        }
        // At a hanging node, only another rank's cell may show that it is a vertex.
        let mut claims: Vec<_> = map.owners(&foreign).into_iter().flatten().zip(foreign).collect();
        claims.sort_unstable();
        let messages = claims.chunk_by(|a, b| a.0 == b.0);
        let messages = messages.map(|to| (to[0].0, to.iter().map(|claim| claim.1).collect()));
        for id in mesh.comm().exchange(messages.collect()).into_iter().flat_map(|from| from.1) {
            owned[map.global_to_local(id).expect("this is its owner") as usize / size] = VERTEX;
        }
        owned
    }
}

/// For each node [`VERTEX`], or else one number made of a cell that has it, that cell's block, and the
/// node's place among the midpoints there.
fn origins(mesh: &Mesh) -> Vec<AtomicU64> {
    let origins: Vec<_> = mesh.node_ids().par_iter().map(|_| AtomicU64::new(0)).collect();
    for (number, block) in mesh.cells().iter().enumerate() {
        let (element, cells) =
            (block.element(), block.nodes().par_chunks(block.element().node_count()));
        // From the last cell back, so that most nodes are only read.
        cells.enumerate().rev().for_each(|(cell, nodes)| {
            for (place, &node) in nodes.iter().enumerate() {
                let midpoint = place.checked_sub(element.vertex_count());
                let origin = midpoint.map_or(VERTEX, |k| {
                    ((cell * mesh.cells().len() + number) * MAX_NODES + k) as u64
                });
                if origins[node as usize].load(Relaxed) < origin {
                    origins[node as usize].fetch_max(origin, Relaxed);
                }
            }
        });
    }
    origins
}
