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
        let (map, size, device) = (self.map(), self.components(), self.device());
        let origins = self.origins_of_owned_nodes();
        let id_at = |node: usize| map.local_to_global((node * size) as LocalOrdinal);
        let parents = |node: usize| match origins[node] {
            VERTEX => Parents { ids: [id_at(node); _], len: 1 },
            origin => Parents::of_midpoint(self.mesh(), origin as usize, size),
        };
        let (coarse, offsets, columns, values) = device.install(|| {
            let vertices =
                (0..origins.len()).into_par_iter().filter(|&node| origins[node] == VERTEX);
            let coarse = vertices.flat_map_iter(|node| id_at(node)..id_at(node) + size as u64);
            let mut offsets = vec![0; map.len() + 1];
            offsets[1..].par_chunks_mut(size).enumerate().for_each(|(node, lengths)| {
                lengths.fill(parents(node).weighted().count() as Offset);
            });
            (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);

            let start = |node: usize| offsets[node.min(origins.len()) * size] as usize;
            let (mut columns, mut values) =
                (vec![0; start(usize::MAX)], vec![0.0; start(usize::MAX)]);
            let (mut free_columns, mut free_values) = (&mut columns[..], &mut values[..]);
            let pieces = (0..origins.len()).step_by(PIECE).filter_map(|first| {
                let len = start(first + PIECE) - start(first);
                Some((first, free_columns.split_off_mut(..len)?, free_values.split_off_mut(..len)?))
            });
            Vec::from_iter(pieces).into_par_iter().for_each(|(first, columns, values)| {
                let mut entries = columns.iter_mut().zip(values);
                for parents in (first..origins.len()).take(PIECE).map(parents) {
                    for component in 0..size as u64 {
                        for ((id, weight), entry) in parents.weighted().zip(&mut entries) {
                            (*entry.0, *entry.1) = (id + component, weight);
                        }
                    }
                }
            });
            (coarse.collect(), offsets, columns, values)
        });
        let coarse = Map::from_ids(map.comm(), coarse)?;
        CrsMatrix::from_csr(map, &coarse, &offsets, &columns, &values, device)
    }

    /// The [`origins`] of the nodes of this rank's rows, in their order. Collective.
    fn origins_of_owned_nodes(&self) -> Vec<u64> {
        let (mesh, map, size) = (self.mesh(), self.map(), self.components());
        let first_rows = self.first_rows(map);
        let (mut owned, foreign): (Vec<_>, Vec<_>) = self.device().install(|| {
            let (all, owned) = (origins(mesh), zeros(map.len() / size));
            let place = |(node, &first): (usize, &LocalOrdinal)| {
                let origin = all[node].load(Relaxed);
                if first != LOCAL_SKIP {
                    owned[first as usize / size].store(origin, Relaxed);
                }
                (first == LOCAL_SKIP && origin == VERTEX).then(|| self.unknowns_at(node).start)
            };
            let foreign = first_rows.par_iter().enumerate().filter_map(place).collect();
            (owned.into_iter().map(AtomicU64::into_inner).collect(), foreign)
        });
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

/// The first unknowns of the vertices that a node lies between, in ascending order.
struct Parents {
    ids: [GlobalOrdinal; 8],
    len: usize,
}

impl Parents {
    fn of_midpoint(mesh: &Mesh, origin: usize, components: usize) -> Self {
        let (cell, blocks) = (origin / MAX_NODES, mesh.cells());
        let block = &blocks[cell % blocks.len()];
        let (nodes, ends) =
            (block.get(cell / blocks.len()).0, block.element().midpoints()[origin % MAX_NODES]);
        let mut ids = [0; 8];
        for (id, &end) in ids.iter_mut().zip(ends) {
            *id = components as u64 * mesh.node_ids()[nodes[end] as usize];
        }
        ids[..ends.len()].sort_unstable();
        Self { ids, len: ends.len() }
    }

    /// Each once, with its weight. A collapsed cell has a vertex several times.
    fn weighted(&self) -> impl Iterator<Item = (GlobalOrdinal, f64)> {
        let runs = self.ids[..self.len].chunk_by(|a, b| a == b);
        runs.map(|same| (same[0], same.len() as f64 / self.len as f64))
    }
}

fn zeros(len: usize) -> Vec<AtomicU64> {
    (0..len).into_par_iter().map(|_| AtomicU64::new(0)).collect()
}

/// For each node [`VERTEX`], or else one number made of a cell that has it, that cell's block, and the
/// node's place among the midpoints there.
fn origins(mesh: &Mesh) -> Vec<AtomicU64> {
    let origins = zeros(mesh.node_ids().len());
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
