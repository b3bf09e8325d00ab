//! One rank's share of a product of two graphs of nodes.
//!
//! The *middle* ids are the left factor's columns and the right factor's rows. A rank numbers those
//! that it owns first, and then its ghosts by owner and id.

use std::sync::Arc;

use crate::device::{Buffer, Channel, Lease};
use crate::error::Result;
use crate::graph::{Arrivals, ColumnSpace, Excerpt, NodeGraph, Shipment};
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal, Offset};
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

/// What a transposed product gets from other ranks.
struct Borders {
    /// The entries that they have in the left factor's owned columns.
    left: Arrivals,
    /// The right factor's rows that go with those.
    right: Arrivals,
    columns: ColumnSpace,
}

impl Borders {
    /// Collective.
    fn exchange(operation: &str, a: &NodeGraph, b: &NodeGraph) -> Result<Self> {
        let left = Arrivals::of_columns(a)?;
        let right = Arrivals::of_rows(operation, b, &left.rows)?;
        let is_named = |listed: &mut Vec<LocalOrdinal>| {
            let (excerpt, owned) =
                (Excerpt::new(&a.device, &a.pattern, listed)?.pattern, a.owned_columns());
            let mut firsts = (0..excerpt.rows()).map(|row| excerpt.row(row).first());
            listed
                .retain(|_| firsts.next().flatten().is_some_and(|&first| (first as usize) < owned));
            Ok(())
        };
        column_space(operation, b, &right, is_named).map(|columns| Self { left, right, columns })
    }
}

impl Plan {
    /// Collective.
    pub fn plain(operation: &str, a: &NodeGraph, b: &NodeGraph) -> Result<Self> {
        Self::plain_with(operation, a, b, Arrivals::of_rows(operation, b, &a.ghosts())?)
    }

    /// The rows are the owned columns of `a`, with the entries that other ranks have in them.
    /// Collective.
    pub fn transposed(operation: &str, a: &NodeGraph, b: &NodeGraph) -> Result<Self> {
        Self::transposed_with(a, b, Borders::exchange(operation, a, b)?)
    }

    /// The plans of `a p` and of `pᵀ (a p)`, and the latter's graph. Collective.
    ///
    /// Both count their columns with the ghosts of either. So they share the pattern of `a p`, which
    /// is their largest part, and has other ranks' rows below its own.
    pub fn galerkin(
        operation: &str,
        a: &NodeGraph,
        p: &NodeGraph,
    ) -> Result<([Self; 2], NodeGraph)> {
        let received = Arrivals::of_rows(operation, p, &a.ghosts())?;
        let (lengths, ids) = (received.lengths.clone(), received.columns.clone());
        let mut inner = Self::plain_with(operation, a, p, received)?;
        let mut borders = Borders::exchange(operation, p, &inner.result)?;
        let of_either = column_space(operation, &inner.result, &borders.right, |_| Ok(()))?;
        let columns = std::mem::replace(&mut borders.columns, of_either);
        let outer = Self::transposed_with(p, &inner.result, borders)?;
        inner.result.pattern = outer.factors.right.clone();
        inner.result.columns = outer.result.columns.clone();
        let renumber = || {
            inner.factors.right = stacked(p, &lengths, &ids, &outer.result.columns)?;
            let pattern = stacked(&outer.result, &[], &[], &columns)?;
            Ok(NodeGraph { pattern, columns: columns.into(), ..outer.result.clone() })
        };
        let result = a.row_map.comm().agree(renumber())?;
        Ok(([inner, outer], result))
    }

    /// Collective.
    fn plain_with(operation: &str, a: &NodeGraph, b: &NodeGraph, right: Arrivals) -> Result<Self> {
        let (comm, device, shape) =
            (a.row_map.comm(), &a.device, [a.block[0], b.block[0], b.block[1]]);
        let is_named = |rows: &mut Vec<LocalOrdinal>| {
            let marks = indexed::mark_named(device, &a.pattern.columns, a.pattern.width)?;
            rows.retain(|&row| marks[row as usize] != 0);
            Ok(())
        };
        let columns = column_space(operation, b, &right, is_named)?;
        let plan = || {
            let factors =
                [a.pattern.clone(), stacked(b, &right.lengths, &right.columns, &columns)?];
            let factors = Factors::plain(device, shape, factors, b.rows_by_id(&right.rows))?;
            Self::new(factors, NodeGraph { columns: columns.into(), ..a.clone() }, None, right)
        };
        comm.agree(plan())
    }

    /// Collective.
    fn transposed_with(a: &NodeGraph, b: &NodeGraph, borders: Borders) -> Result<Self> {
        let (Borders { left, right, columns }, shape) =
            (borders, [a.block[1], b.block[0], b.block[1]]);
        let plan = || {
            let factors =
                [left.under_own_columns(a)?, stacked(b, &right.lengths, &right.columns, &columns)?];
            let middles = b.rows_by_id(&right.rows);
            let factors =
                Factors::transposed(&a.device, shape, factors, middles, a.owned_columns())?;
            let (row_map, columns) = (a.columns.domain_map().clone(), columns.into());
            let result = NodeGraph { row_map, columns, ..a.clone() };
            Self::new(factors, result, Some(left.shipment), right)
        };
        a.row_map.comm().agree(plan())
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

/// The rows of `b`, and then those with these `lengths` and `received` ids, in other `columns`.
fn stacked(
    b: &NodeGraph,
    lengths: &[Offset],
    received: &[GlobalOrdinal],
    columns: &ColumnSpace,
) -> Result<Arc<Pattern>> {
    let (ids, size) = (columns.column_map().id_list(), b.block[1]);
    b.stacked(lengths, received, ids.len() / size, &|id| {
        ids.get(id).map_or(ABSENT, |local| local / size as LocalOrdinal)
    })
}
