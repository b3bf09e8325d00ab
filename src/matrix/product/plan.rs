//! One rank's share of a product of two graphs of nodes.
//!
//! The *middle* ids are the left factor's columns and the right factor's rows. A rank numbers those
//! that it owns first, and then its ghosts by owner and id.

use std::sync::Arc;

use crate::device::{Buffer, Channel, Lease};
use crate::error::Result;
use crate::graph::{Arrivals, ColumnSpace, Excerpt, NodeGraph, Shipment};
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal};
use crate::primitives::indexed;
use crate::rows::Pattern;
use crate::rows::product::{self, Factors};
use crate::scalar::Scalar;

pub(super) struct Plan {
    pub factors: Factors,
    pub result: NodeGraph,
    /// A left factor travels only if it is transposed.
    pub left: Option<Shipment>,
    pub right: Shipment,
    /// The rows of the right factor that are sent.
    pub sent: Vec<LocalOrdinal>,
}

/// What has arrived for a refill.
pub(super) type Arrived<S> = Lease<Channel<S>>;

impl Plan {
    /// Collective.
    pub fn plain(operation: &str, a: &NodeGraph, b: &NodeGraph) -> Result<Self> {
        let (comm, device, shape) =
            (a.row_map.comm(), &a.device, [a.block[0], b.block[0], b.block[1]]);
        let right = Arrivals::of_rows(operation, b, &a.ghosts())?;
        let is_named = |rows: &mut Vec<LocalOrdinal>| {
            let marks = indexed::mark_named(device, &a.pattern.columns, a.pattern.width)?;
            rows.retain(|&row| marks[row as usize] != 0);
            Ok(())
        };
        let columns = column_space(operation, b, &right, is_named)?;
        let plan = || {
            let factors = [a.pattern.clone(), stacked(b, &right, &columns)?];
            let factors = Factors::plain(device, shape, factors, b.rows_by_id(&right.rows))?;
            Self::new(factors, NodeGraph { columns: columns.into(), ..a.clone() }, None, right)
        };
        comm.agree(plan())
    }

    /// The rows are the owned columns of `a`, with the entries that other ranks have in them.
    /// Collective.
    pub fn transposed(operation: &str, a: &NodeGraph, b: &NodeGraph) -> Result<Self> {
        let (comm, device, shape) =
            (a.row_map.comm(), &a.device, [a.block[1], b.block[0], b.block[1]]);
        let (left, rows) = (Arrivals::of_columns(a)?, a.owned_columns());
        let right = Arrivals::of_rows(operation, b, &left.rows)?;
        let is_named = |listed: &mut Vec<LocalOrdinal>| {
            let excerpt = Excerpt::new(device, &a.pattern, listed)?.pattern;
            let mut firsts = (0..excerpt.rows()).map(|row| excerpt.row(row).first());
            listed
                .retain(|_| firsts.next().flatten().is_some_and(|&first| (first as usize) < rows));
            Ok(())
        };
        let columns = column_space(operation, b, &right, is_named)?;
        let plan = || {
            let factors = [left.under_own_columns(a)?, stacked(b, &right, &columns)?];
            let factors =
                Factors::transposed(device, shape, factors, b.rows_by_id(&right.rows), rows)?;
            let (row_map, columns) = (a.columns.domain_map().clone(), columns.into());
            Self::new(
                factors,
                NodeGraph { row_map, columns, ..a.clone() },
                Some(left.shipment),
                right,
            )
        };
        comm.agree(plan())
    }

    /// `result` has all but its block and its pattern.
    fn new(
        factors: Factors,
        result: NodeGraph,
        left: Option<Shipment>,
        right: Arrivals,
    ) -> Result<Self> {
        let (pattern, [m, _, n]) =
            (product::unite(&result.device, &factors)?.into(), factors.shape);
        let result = NodeGraph { block: [m, n], pattern, ..result };
        Ok(Self { factors, result, left, right: right.shipment, sent: right.sent })
    }

    /// The values of the left factor's rows that other ranks hold. Collective.
    pub fn fetch_left<S: Scalar>(&self, values: &Buffer<S>) -> Result<Option<Arrived<S>>> {
        let (comm, device) = (self.result.row_map.comm(), &self.result.device);
        self.left.as_ref().map(|left| left.fetch(comm, device, values)).transpose()
    }

    /// The same for the right factor. Collective.
    pub fn fetch_right<S: Scalar>(&self, values: &Buffer<S>) -> Result<Arrived<S>> {
        self.right.fetch(self.result.row_map.comm(), &self.result.device, values)
    }
}

/// The product's columns. Rows of `b` that no left entry names must not add ghosts to them, so
/// `keep_named` takes those out of a list. Collective.
fn column_space(
    operation: &str,
    b: &NodeGraph,
    received: &Arrivals,
    keep_named: impl FnOnce(&mut Vec<LocalOrdinal>) -> Result<()>,
) -> Result<ColumnSpace> {
    let (domain_map, owned) = (b.columns.domain_map(), b.owned_columns());
    let find = || {
        let mut rows = b.rows_with_ghosts()?;
        if !rows.is_empty() {
            keep_named(&mut rows)?;
        }
        let own = Excerpt::new(&b.device, &b.pattern, &rows)?.pattern.columns.into_vec()?;
        let own =
            own.into_iter().filter(|&node| node as usize >= owned).map(|node| b.column_id(node));
        let foreign =
            received.columns.iter().filter(|&&id| domain_map.global_to_local(id).is_none());
        let mut nodes = Vec::from_iter(own.chain(foreign.copied()));
        nodes.sort_unstable();
        nodes.dedup();
        Ok(nodes.into_iter().flat_map(|first| first..first + b.block[1] as GlobalOrdinal).collect())
    };
    let ghosts = domain_map.comm().agree(find())?;
    let no_row = |_| unreachable!("the domain map has all columns of its graph");
    ColumnSpace::new(operation, domain_map, ghosts, no_row, &b.device)
}

/// The right factor's row for each middle id, in the product's columns.
fn stacked(b: &NodeGraph, received: &Arrivals, columns: &ColumnSpace) -> Result<Arc<Pattern>> {
    let (ids, size) = (columns.column_map().id_list(), b.block[1]);
    b.stacked(&received.lengths, &received.columns, ids.len() / size, &|id| {
        ids.get(id).map_or(ABSENT, |local| local / size as LocalOrdinal)
    })
}
