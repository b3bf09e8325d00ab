//! The functions that cost no energy while nothing is fixed.

use super::Space;
use crate::{Result, Vector};

impl Space {
    /// A constant in each component, and for displacements the rotations, as the columns of a
    /// vector. [`Multigrid`](crate::solve::Multigrid) takes it. Collective.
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
}
