//! Matrices with a new graph: transposed, redistributed, cut down or widened.
//!
//! The entries stay on the device, but for those of rows that change rank.

use std::sync::Arc;

use super::CrsMatrix;
use super::edit::report_misses;
use crate::device::Buffer;
use crate::error::{Result, error};
use crate::graph::{Arrivals, ColumnSpace, CrsGraph, NodeGraph, Parts, largest_block};
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, check_local_count};
use crate::primitives::{indexed, lists};
use crate::rows::blocks::Block;
use crate::rows::reorder::{self, Selection, Values};
use crate::rows::{Pattern, edit};
use crate::scalar::Scalar;

impl<S: Scalar> CrsMatrix<S> {
    /// The transpose, whose rows are on this matrix's domain map. Collective.
    pub fn transpose(&self) -> Result<Self> {
        self.graph.column_map().agree_on_map("CrsMatrix::transpose")?;
        self.transpose_blocks(largest_block(&self.graph)?)
    }

    /// The same for a graph that consists of this `block`. Collective.
    pub(super) fn transpose_blocks(&self, block: Block) -> Result<Self> {
        const OPERATION: &str = "CrsMatrix::transpose";
        let (graph, comm, device) = (&self.graph, self.comm(), self.device());
        let nodes = comm.agree(NodeGraph::new(graph, block))?;
        let others = Arrivals::of_columns(&nodes)?;
        let arrived = others.shipment.fetch(device, &self.values)?;
        let ghosts = others.rows.iter().flat_map(|&first| first..first + block[0] as GlobalOrdinal);
        let no_row = |_| unreachable!("the row map has all rows of its graph");
        let columns =
            ColumnSpace::new(OPERATION, graph.row_map(), ghosts.collect(), no_row, device)?;
        let transpose = || {
            let (stacked, width) = (others.under_own_columns(&nodes)?, nodes.owned_columns());
            let selection = Selection { width, is_transposed: true, ..Selection::of(&stacked) };
            let transposed = reorder::reorder(device, selection)?;
            let values = Values { own: &self.values, received: &arrived.incoming };
            let values = reorder::gather(device, selection, &transposed, block, values)?;
            let nodes = NodeGraph {
                device: device.clone(),
                block: [block[1], block[0]],
                row_map: graph.domain_map().clone(),
                columns: columns.into(),
                pattern: transposed.pattern.into(),
            };
            Ok((nodes.expanded()?, values))
        };
        let (parts, values) = comm.agree(transpose())?;
        let transposed = Self::from_buffer(&CrsGraph::new(parts)?, values)?;
        match graph.parts().from_range {
            None => Ok(transposed),
            Some(_) => transposed.redistribute(graph.domain_map(), graph.range_map()),
        }
    }

    /// The same matrix with its rows on `row_map`, which becomes the range map, and its columns on
    /// `domain_map`. Collective.
    pub fn redistribute(&self, row_map: &Map, domain_map: &Map) -> Result<Self> {
        self.import("CrsMatrix::redistribute", row_map, domain_map, Outside::IsAnError)
    }

    /// The entries whose row is in `row_map` and whose column is in `domain_map`, distributed as
    /// those maps say. The maps may list any of this matrix's ids on any rank. Collective.
    ///
    /// Rows and columns keep their ids, so an [`Import`](crate::Import) moves vectors between the
    /// whole and the part. The result lives on this matrix's device.
    ///
    /// # Errors
    /// `Unowned` if a map has an id that is no row or column of this matrix.
    pub fn submatrix(&self, row_map: &Map, domain_map: &Map) -> Result<Self> {
        const OPERATION: &str = "CrsMatrix::submatrix";
        let graph = &self.graph;
        check_subset(OPERATION, "row", row_map, graph.row_map())?;
        check_subset(OPERATION, "column", domain_map, graph.domain_map())?;
        self.import(OPERATION, row_map, domain_map, Outside::IsLeftOut)
    }

    /// Collective.
    fn import(
        &self,
        operation: &str,
        row_map: &Map,
        domain_map: &Map,
        outside: Outside,
    ) -> Result<Self> {
        let (comm, device) = (self.comm(), self.device());
        let imported = Imported::new(operation, &self.graph, [row_map, domain_map], outside)?;
        let arrived = imported.others.shipment.fetch(device, &self.values)?;
        let Imported { stacked, rows, numbers, columns, .. } = imported;
        let (rows, width) = (Some(&rows), columns.column_map().len());
        let selection =
            Selection { rows, columns: Some(&numbers), width, ..Selection::of(&stacked) };
        let select = || {
            let selected = reorder::reorder(device, selection)?;
            let values = Values { own: &self.values, received: &arrived.incoming };
            Ok((reorder::gather(device, selection, &selected, [1, 1], values)?, selected.pattern))
        };
        let (values, pattern) = comm.agree(select())?;
        let graph =
            CrsGraph::new(Parts::new(device, row_map, columns, pattern, std::iter::empty()))?;
        Self::from_buffer(&graph, values)
    }

    /// The same matrix on a graph with the same row map and device that has these entries, and
    /// perhaps more. Collective.
    pub fn copy_onto(&self, graph: &CrsGraph) -> Result<Self> {
        self.comm().agree(self.copied_onto("CrsMatrix::copy_onto", graph))
    }

    /// This rank's part of that.
    pub(super) fn copied_onto(&self, operation: &str, graph: &CrsGraph) -> Result<Self> {
        let (device, rows) = (self.device(), self.graph.rows());
        self.graph.row_map().check_is(
            operation,
            "this matrix's row map",
            "the graph",
            graph.row_map(),
        )?;
        device.check_holds(operation, "the graph", graph.offsets())?;
        let mut copy = Self::zeros(graph)?;
        copy.history.add(&self.history);
        let misses =
            edit::copy_entries(device, graph.rows(), &mut copy.values, rows, &self.values)?;
        report_misses(operation, graph, self.comm().rank(), misses).map(|()| copy)
    }
}

/// What becomes of an entry whose row or column is not in the new maps.
#[derive(Clone, Copy, PartialEq)]
enum Outside {
    IsAnError,
    IsLeftOut,
}

/// A graph's rows, brought to the ranks of another row map.
struct Imported {
    others: Arrivals,
    /// This rank's rows, those that have come, and an empty one.
    stacked: Arc<Pattern>,
    /// Which of these each new row is.
    rows: Buffer<LocalOrdinal>,
    /// The new number of each of their columns.
    numbers: Buffer<LocalOrdinal>,
    columns: ColumnSpace,
}

impl Imported {
    /// Collective.
    fn new(operation: &str, graph: &CrsGraph, maps: [&Map; 2], outside: Outside) -> Result<Self> {
        let ([row_map, domain_map], old_rows) = (maps, graph.row_map());
        let (comm, device) = (old_rows.comm(), graph.device());
        let checked = old_rows
            .check_same_comm(operation, row_map)
            .and(row_map.check_as_maps_of_graph(operation, domain_map));
        let nodes = comm.agree(checked.and_then(|()| NodeGraph::new(graph, [1, 1])))?;
        let owners = row_map.find_owners(operation, &Vec::from_iter(old_rows.ids()))?;
        comm.agree(match owners.iter().position(Option::is_none).filter(|_| outside == Outside::IsAnError) {
            None => Ok(()),
            Some(row) => Err(error!(
                Unowned,
                "{operation}: rank {} has row {}, which no rank owns in the new row map; add it there, or use `submatrix`",
                comm.rank(),
                old_rows.id_list().id(row)
            )),
        })?;
        let leaving = owners.iter().zip(0..).filter_map(|(&owner, row)| Some((owner?, row)));
        let mut leaving = Vec::from_iter(leaving.filter(|&(owner, _)| owner != comm.rank()));
        leaving.sort_unstable();
        let others = Arrivals::of_sent_rows(&nodes, &leaving)?;

        let stack = || {
            let mut strangers = others.columns.clone();
            strangers.retain(|&id| graph.column_map().global_to_local(id).is_none());
            strangers.sort_unstable();
            strangers.dedup();
            check_local_count(graph.column_map().len() + strangers.len(), "columns", comm.rank())?;
            let ids = graph.column_map().id_list().followed_by(&strangers);
            let lengths = [&others.lengths[..], &[0]].concat();
            let stacked =
                nodes.stacked(&lengths, &others.columns, ids.len(), &|id| ids.find(id))?;
            let mut rows = vec![stacked.rows() as LocalOrdinal - 1; row_map.len()];
            for (id, row) in old_rows.ids().chain(others.rows.iter().copied()).zip(0..) {
                row_map.global_to_local(id).into_iter().for_each(|new| rows[new as usize] = row);
            }
            let rows = Buffer::from_vec(rows, device)?;
            let (offsets, columns) =
                lists::select(device, &stacked.offsets, &stacked.columns, &rows)?;
            let marks = indexed::mark_named(device, &columns, ids.len())?;
            let named = Vec::from_iter(
                ids.iter().zip(marks).filter(|named| named.1 != 0).map(|named| named.0),
            );
            Ok((stacked, rows, Pattern { offsets, columns, width: ids.len() }, ids, named))
        };
        let (stacked, rows, chosen, ids, mut named) = comm.agree(stack())?;
        if outside == Outside::IsLeftOut {
            let mut owners = domain_map.find_owners(operation, &named)?.into_iter();
            named.retain(|_| owners.next().flatten().is_some());
        }
        let columns =
            ColumnSpace::of_rows(operation, maps, &chosen, &ids, named.into_iter(), device)?;
        let numbers = ids.iter().map(|id| columns.column_map().id_list().find(id)).collect();
        let numbers = comm.agree(Buffer::from_vec(numbers, device))?;
        Ok(Self { others, stacked, rows, numbers, columns })
    }
}

/// Checks that `whole` has every id of `part`. Collective.
fn check_subset(operation: &str, role: &str, part: &Map, whole: &Map) -> Result<()> {
    whole.comm().agree(whole.check_same_comm(operation, part))?;
    part.agree_on_map(operation)?;
    let ids = Vec::from_iter(part.ids());
    let absent = |k: usize| {
        error!(
            Unowned,
            "{operation}: rank {} asks for {role} {}, which the matrix does not have; choose among its ids",
            part.comm().rank(),
            ids[k]
        )
    };
    whole.request_or(operation, &ids, absent).map(drop)
}
