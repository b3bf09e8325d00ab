//! Sums of matrices on different graphs.

use super::CrsMatrix;
use crate::error::{Result, ensure};
use crate::graph::{CrsGraph, CrsGraphBuilder};
use crate::primitives::dense::{self, Update};
use crate::scalar::Scalar;

impl CrsGraph {
    /// The graph with the entries of both, which must have the same row and domain maps. It is
    /// built on the host, and has this graph's range map and device. Collective.
    pub fn union(&self, other: &Self) -> Result<Self> {
        let (rows, domain) = (self.row_map(), self.domain_map());
        let mut open = CrsGraphBuilder::rectangular(rows, domain);
        let mut insert = || {
            ensure!(
                rows.is_same_as(other.row_map()) && domain.is_same_as(other.domain_map()),
                "CrsGraph::union: {self:?} and {other:?} differ in their row or domain maps; if \
                 those have the same ids, use `CrsMatrix::redistribute`"
            );
            let mut ids = Vec::new();
            for graph in [self, other] {
                let (offsets, columns) = (graph.offsets().host()?, graph.columns().host()?);
                for (row, ends) in rows.ids().zip(offsets.windows(2)) {
                    let columns = columns[ends[0] as usize..ends[1] as usize].iter();
                    ids.clear();
                    ids.extend(columns.map(|&column| graph.column_map().local_to_global(column)));
                    open.insert_global_indices(row, &ids);
                }
            }
            Ok(())
        };
        rows.comm().agree(insert())?;
        open.fill_complete(self.device())?.with_range_map(self.range_map())
    }
}

impl<S: Scalar> CrsMatrix<S> {
    /// `self = alpha * a + beta * b`, on the device. This matrix's graph must have the entries of
    /// both, as their [`union`](CrsGraph::union) does. It needs room for two copies of the values.
    /// Collective.
    pub fn assign_sum(&mut self, alpha: S, a: &Self, beta: S, b: &Self) -> Result<()> {
        let (a, b) = (a.copy_onto(&self.graph)?, b.copy_onto(&self.graph)?);
        self.history = a.history.clone();
        self.history.add(&b.history);
        let (device, values) = (self.graph.device(), &mut self.values);
        let sum = dense::update(device, values, Update::Copy(&b.values))
            .and_then(|()| dense::update(device, values, Update::Axpby(alpha, &a.values, beta)));
        self.comm().agree(sum)
    }
}
