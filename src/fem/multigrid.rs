//! What a space can tell multigrid: its near-null space, and its first-order part.

use super::{Order, Space};
use crate::solve::Multigrid;
use crate::{CombineMode, CrsMatrix, CrsMatrixBuilder, Import, Map, Result, Vector};

impl Space {
    /// Multigrid for a matrix on this space's map, with its nodes and its
    /// [`near_null_space`](Self::near_null_space). On a second-order mesh, the first coarse level is
    /// the first-order space. Collective.
    pub fn multigrid(&self, a: &CrsMatrix<f64>) -> Result<Multigrid<f64>> {
        let motions = self.near_null_space()?;
        if self.mesh().order() == Order::First {
            return Multigrid::with_nodes(a, self.components(), Some(&motions));
        }
        let prolongator = self.first_order_prolongator()?;
        let vertices = prolongator.graph().domain_map();
        let coarse = Vector::with_columns(vertices, motions.columns(), self.device());
        let mut coarse = self.mesh().comm().agree(coarse)?;
        Import::new(self.map(), vertices, self.device())?.forward(
            &motions,
            &mut coarse,
            CombineMode::Replace,
        )?;
        Multigrid::with_first_level(a, self.components(), &prolongator, Some(&coarse))
    }

    /// A constant in each component, and for displacements the rotations, as the columns of a
    /// vector. Collective.
    pub fn near_null_space(&self) -> Result<Vector<f64>> {
        let (comm, components) = (self.mesh().comm(), self.components());
        let planes: Vec<_> = (0..components).flat_map(|j| (0..j).map(move |i| (i, j))).collect();
        let all = Vector::with_columns(self.map(), components + planes.len(), self.device());
        let mut all = comm.agree(all)?;
        for column in 0..all.columns() {
            let motion = self.interpolate(|point, u| match column.checked_sub(components) {
                None => u[column] = 1.0,
                Some(plane) => {
                    let (i, j) = planes[plane];
                    (u[i], u[j]) = (-point[j], point[i]);
                }
            })?;
            comm.agree(all.set_column(column, &motion))?;
        }
        Ok(all)
    }

    /// Takes values at the vertices to all nodes: each gets the mean of those that it lies between.
    /// Collective.
    fn first_order_prolongator(&self) -> Result<CrsMatrix<f64>> {
        let (mesh, map) = (self.mesh(), self.map());
        let mut between = vec![Vec::new(); mesh.coordinates().len()];
        let mut is_vertex = vec![false; between.len()];
        for block in mesh.cells() {
            let element = block.element();
            for nodes in block.nodes().chunks(element.node_count()) {
                let (vertices, others) = nodes.split_at(element.vertex_count());
                vertices.iter().for_each(|&vertex| is_vertex[vertex as usize] = true);
                for (&node, ends) in others.iter().zip(element.midpoints()) {
                    between[node as usize].clear();
                    between[node as usize].extend(ends.iter().map(|&end| vertices[end] as usize));
                }
            }
        }
        // At a hanging node, only another rank's cell may show that it is a vertex.
        let vertices = (0..between.len()).filter(|&node| is_vertex[node]);
        let named: Vec<_> = vertices.flat_map(|node| self.unknowns_at(node)).collect();
        let mut marks = mesh.comm().agree(Vector::<f64>::zeros(map, &self.device().to_host()))?;
        marks.sum_into_global_values(&named, &vec![1.0; named.len()])?;
        let marks = mesh.comm().agree(marks.to_vec())?;
        let kept = map.ids().zip(marks).filter(|&(_, mark)| mark > 0.0);
        let coarse = Map::from_ids(mesh.comm(), kept.map(|(id, _)| id).collect())?;

        let mut open = CrsMatrixBuilder::rectangular(map, &coarse);
        let mut insert = || {
            coarse.ids().try_for_each(|id| open.insert_global_values(id, &[id], &[1.0]))?;
            for (node, ends) in between.iter().enumerate() {
                let is_left =
                    |id| map.global_to_local(id).is_some() && coarse.global_to_local(id).is_none();
                for (row, component) in self.unknowns_at(node).zip(0..).filter(|row| is_left(row.0))
                {
                    for &end in ends {
                        let column = self.unknowns_at(end).start + component;
                        open.insert_global_values(row, &[column], &[1.0 / ends.len() as f64])?;
                    }
                }
            }
            Ok(())
        };
        mesh.comm().agree(insert())?;
        Ok(open.fill_complete(self.device())?)
    }
}
