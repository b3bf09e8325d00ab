//! Sums of matrices on different graphs.

use super::CrsMatrix;
use crate::error::{Result, ensure};
use crate::graph::{CrsGraph, NodeGraph};
use crate::ordinal::Offset;
use crate::rows::sum::{self, Addend};
use crate::scalar::Scalar;

impl CrsGraph {
    /// The graph with the entries of both, which must have the same row and domain maps. It has
    /// this graph's range map and device. Collective.
    pub fn union(&self, other: &Self) -> Result<Self> {
        const OPERATION: &str = "CrsGraph::union";
        let (rows, domain, device) = (self.row_map(), self.domain_map(), self.device());
        let check = || {
            ensure!(
                rows.is_same_as(other.row_map()) && domain.is_same_as(other.domain_map()),
                "{OPERATION}: {self:?} and {other:?} differ in their row or domain maps; if those \
                 have the same ids, use `CrsMatrix::redistribute`"
            );
            NodeGraph::new(&other.to_device(device)?, [1, 1])
        };
        let added = rows.comm().agree(check())?;
        let columns = self.columns_with(OPERATION, other.ghost_ids())?;
        // Ghosts are in order of owner and id in both, so the rows still ascend.
        let ids = columns.column_map().id_list();
        let added = rows.comm().agree(added.stacked(&[], &[], ids.len(), &|id| ids.find(id)))?;
        Ok(self.with_entries(columns, &added)?.0)
    }
}

impl<S: Scalar> CrsMatrix<S> {
    /// `self = alpha * a + beta * b`, on the device. This matrix's graph must have the entries of
    /// both, as their [`union`](CrsGraph::union) does. Collective.
    pub fn assign_sum(&mut self, alpha: S, a: &Self, beta: S, b: &Self) -> Result<()> {
        const OPERATION: &str = "CrsMatrix::assign_sum";
        let (graph, device) = (&self.graph, self.graph.device());
        let check = |addend: &Self| {
            let rows = addend.graph.row_map();
            graph.row_map().check_is(OPERATION, "the sum's row map", "an addend", rows)?;
            device.check_holds(OPERATION, "an addend", &addend.values)?;
            if sum::count_shared(device, graph.rows(), addend.graph.rows())?
                < addend.values.len() as Offset
            {
                // This finds an entry that is missing, and names it.
                addend.copied_onto(OPERATION, graph)?;
            }
            Ok(())
        };
        self.comm().agree(check(a).and_then(|()| check(b)))?;
        let addends = [(alpha, a), (beta, b)].map(|(factor, of)| Addend {
            factor,
            rows: of.graph.rows(),
            values: &of.values,
        });
        self.history = a.history.clone();
        self.history.add(&b.history);
        let added = sum::add(device, graph.rows(), &mut self.values, addends);
        self.comm().agree(added)
    }
}
