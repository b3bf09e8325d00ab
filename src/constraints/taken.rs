//! Taking the constrained rows and columns out of a matrix.
//!
//! What is taken makes a matrix `T` of its own, on the same maps. Boundary values `g` move to a
//! right-hand side as `b - T g`, and the masters' entries are sums of the entries of `T`.

use std::sync::Arc;

use super::set::ConstrainedSet;
use crate::comm::Comm;
use crate::device::Buffer;
use crate::error::Result;
use crate::graph::{CrsGraph, Parts};
use crate::local::counts_to_starts;
use crate::matrix::CrsMatrix;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::entries::{self, Census, Diagonal, Marks, ScaledRows};
use crate::scalar::Scalar;
use crate::vector::Vector;

/// The sets that constrain a matrix's rows and its columns.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub rows: Option<&'a ConstrainedSet>,
    pub columns: Option<&'a ConstrainedSet>,
    /// Whether the constrained rows keep a diagonal entry, as those of a square matrix must.
    pub has_diagonal: bool,
}

impl Sides<'_> {
    pub fn check(&self, operation: &str, graph: &CrsGraph) -> Result<()> {
        let maps = [
            (self.rows, "the matrix's row map", graph.row_map()),
            (self.columns, "the matrix's domain map", graph.domain_map()),
            (
                self.rows.filter(|_| self.has_diagonal),
                "the matrix's domain map",
                graph.domain_map(),
            ),
            (self.rows.filter(|_| self.has_diagonal), "the matrix's range map", graph.range_map()),
        ];
        for (set, name, map) in maps {
            let Some(set) = set else { continue };
            set.device.check_holds(operation, "the matrix", graph.offsets())?;
            set.map.check_is(operation, "the constraints' map", name, map)?;
        }
        Ok(())
    }
}

/// The entries of a graph that lie in a constrained row or column. They are found on the device.
pub(super) struct TakenEntries {
    pub graph: CrsGraph,
    /// Where each is in the whole graph; see [`entries::list_marked`].
    positions: Buffer<Offset>,
    /// The rows of a right-hand side that the entries can change.
    pub touched_rows: Arc<Buffer<LocalOrdinal>>,
}

impl TakenEntries {
    /// `sides` must have been checked against the graph. Collective.
    pub fn find(sides: Sides<'_>, whole: &CrsGraph) -> Result<Self> {
        let (device, pattern, comm) = (whole.device(), whole.pattern(), whole.row_map().comm());
        let rows = sides.rows.map_or_else(|| vec![0; pattern.rows()], ConstrainedSet::marks);
        let columns = match sides.columns.map(ConstrainedSet::marks) {
            Some(owned) => {
                [&owned[..], &whole.halo().forward_on_host(|local| owned[local])?].concat()
            }
            None => vec![0; pattern.width],
        };
        let list = || {
            let marks = Marks {
                rows: &Buffer::from_vec(rows, device)?,
                columns: &Buffer::from_vec(columns, device)?,
                diagonal: sides.has_diagonal.then(|| whole.diagonal_offsets()).transpose()?,
            };
            let mut offsets = entries::count_marked(device, pattern, marks)?;
            counts_to_starts(device, &mut offsets)?;
            let count = offsets.get(pattern.rows())? as usize;
            let columns = Buffer::for_overwrite(count, device)?;
            let mut taken = Pattern { offsets, columns, width: pattern.width };
            let positions = entries::list_marked(device, pattern, marks, &mut taken)?;
            let touched_rows = match whole.parts().from_range {
                None => entries::rows_reaching(device, &taken, 0)?,
                Some(_) => (0..whole.range_map().len() as LocalOrdinal).collect(),
            };
            Ok((taken, positions, Arc::new(Buffer::from_vec(touched_rows, device)?)))
        };
        let (taken, positions, touched_rows) = comm.agree(list())?;
        let graph = CrsGraph::new(Parts { pattern: Arc::new(taken), ..whole.parts().clone() })?;
        Ok(Self { graph, positions, touched_rows })
    }

    /// Room for the values.
    pub fn matrix<S: Scalar>(&self) -> Result<CrsMatrix<S>> {
        let values = Buffer::for_overwrite(self.positions.len(), self.graph.device())?;
        CrsMatrix::from_buffer(&self.graph, values)
    }

    /// Moves the entries from `a`, which must be on the whole graph, to `taken`.
    pub fn take<S: Scalar>(
        &self,
        a: &mut CrsMatrix<S>,
        diagonal: Diagonal<S>,
        taken: &mut CrsMatrix<S>,
    ) -> Result<()> {
        let device = self.graph.device();
        entries::take(device, &self.positions, diagonal, &mut a.values, &mut taken.values)
    }

    /// Compares `a`, which must be on the whole graph, with what was `taken` from it.
    pub fn census<S: Scalar>(&self, a: &CrsMatrix<S>, taken: &CrsMatrix<S>) -> Result<Census> {
        entries::census(self.graph.device(), &self.positions, &a.values, &taken.values)
    }
}

/// Gives the constrained rows of `b` the right-hand side for which the solution is `values` there.
pub(super) fn set_constrained_rows<S: Scalar>(
    set: &ConstrainedSet,
    taken: &CrsMatrix<S>,
    values: &Vector<S>,
    b: &mut Vector<S>,
) -> Result<()> {
    let graph = taken.graph();
    let rows = ScaledRows {
        rows: &set.positions,
        diagonal: graph.diagonal_offsets()?,
        values: &taken.values,
    };
    entries::scale_by_diagonal(&set.device, graph.pattern(), rows, &values.values, &mut b.values)
}

pub(super) fn comm_of(graph: &CrsGraph) -> &Comm {
    graph.row_map().comm()
}
