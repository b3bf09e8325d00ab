//! What a space can tell multigrid: its near-null space, and its first-order part.

mod cuda;
mod first_order;

use std::borrow::Borrow;

use rayon::prelude::*;

use super::{Order, Space};
use crate::solve::Multigrid;
use crate::{Buffer, CrsMatrix, LOCAL_SKIP, LocalOrdinal, Map, Result, Vector};

/// The first-order part of a second-order space. Its nodes are the vertices, numbered consecutively.
struct FirstOrder {
    /// Each node gets the mean of the vertices that it lies between.
    prolongator: CrsMatrix<f64>,
    /// For each node of the mesh, the local coarse row of its first unknown, or `LOCAL_SKIP`.
    first_rows: Buffer<LocalOrdinal>,
}

impl Space {
    /// Multigrid for a matrix on this space's map, with its nodes and its
    /// [`near_null_space`](Self::near_null_space). On a second-order mesh, the first coarse level is
    /// the first-order space. Collective.
    pub fn multigrid<M: Borrow<CrsMatrix<f64>>>(&self, a: M) -> Result<Multigrid<f64, M>> {
        let size = self.components();
        if self.mesh().order() == Order::First {
            let motions = (size > 1).then(|| self.near_null_space()).transpose()?;
            return Multigrid::with_nodes(a, size, motions.as_ref());
        }
        let FirstOrder { prolongator, first_rows } = match &self.over_cells().on_gpu {
            Some(elements) if self.has_rows_in_node_order() => cuda::first_order(self, elements),
            _ => first_order::on_host(self),
        }?;
        let vertices = prolongator.graph().domain_map();
        let motions =
            (size > 1).then(|| self.rigid_motions(vertices, Some(&first_rows))).transpose()?;
        Multigrid::with_first_level(a, size, &prolongator, motions.as_ref())
    }

    /// A constant in each component, and for displacements the rotations, as the columns of a
    /// vector. Collective.
    pub fn near_null_space(&self) -> Result<Vector<f64>> {
        if self.has_rows_in_node_order() {
            return self.rigid_motions(self.map(), None);
        }
        let first_rows = Buffer::from_slice(&self.first_rows(), self.device());
        self.rigid_motions(self.map(), Some(&self.mesh().comm().agree(first_rows)?))
    }

    /// On a map in which the nodes have these first rows, or else follow each other. Collective.
    fn rigid_motions(
        &self,
        map: &Map,
        first_rows: Option<&Buffer<LocalOrdinal>>,
    ) -> Result<Vector<f64>> {
        let (size, rows) = (self.components(), map.len());
        let make = || {
            let mut motions = Vector::with_columns(map, size * (size + 1) / 2, self.device())?;
            if let Some(elements) = &self.over_cells().on_gpu {
                return cuda::fill_motions(elements, size, first_rows, &mut motions)
                    .map(|()| motions);
            }
            let values = motions.as_mut_slice().expect("the space is on the host");
            let (first_rows, planes) = (
                first_rows.and_then(Buffer::as_slice),
                (0..size).flat_map(|j| (0..j).map(move |i| (i, j))),
            );
            for (node, point) in self.mesh().coordinates().iter().enumerate() {
                let first = first_rows.map_or(node * size, |first_rows| first_rows[node] as usize);
                if first != LOCAL_SKIP as usize {
                    (0..size).for_each(|axis| values[axis * rows + first + axis] = 1.0);
                    for ((i, j), k) in planes.clone().zip(size..) {
                        (values[k * rows + first + i], values[k * rows + first + j]) =
                            (-point[j], point[i]);
                    }
                }
            }
            Ok(motions)
        };
        self.mesh().comm().agree(make())
    }

    /// The local row of each node's first unknown, or `LOCAL_SKIP` if another rank owns it.
    fn first_rows(&self) -> Vec<LocalOrdinal> {
        let (map, ids, size) = (self.map(), self.mesh().node_ids(), self.components() as u64);
        let first_row = |&id: &u64| map.global_to_local(size * id).unwrap_or(LOCAL_SKIP);
        self.device().install(|| ids.par_iter().map(first_row).collect())
    }

    /// Whether there is one rank, on which nodes and rows are both in order of id.
    fn has_rows_in_node_order(&self) -> bool {
        let (map, ids, size) = (self.map(), self.mesh().node_ids(), self.components());
        let is_in_place = |(node, &id): (usize, &u64)| {
            id == node as u64
                && map.local_to_global((size * node) as LocalOrdinal) == size as u64 * id
        };
        map.comm().size() == 1
            && self.device().install(|| ids.par_iter().enumerate().all(is_in_place))
    }
}
