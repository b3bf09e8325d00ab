//! One rank's share of a product of two graphs of nodes.
//!
//! The *middle* ids are the left factor's columns and the right factor's rows. A rank numbers those
//! that it owns first, and then its ghosts by owner and id.

use std::sync::Arc;

use super::windows::Windows;
use crate::device::{Buffer, Channel, Lease};
use crate::error::Result;
use crate::graph::{Arrivals, ColumnSpace, CrsGraph, Excerpt, NodeGraph, Shipment};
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
}

/// What has arrived for a refill.
pub(super) type Arrived<S> = Lease<Channel<S>>;

/// What a product gets from other ranks.
struct Borders {
    /// The entries that they have in the left factor's owned columns, if it is transposed.
    left: Option<Arrivals>,
    /// The right factor's rows that the left entries name.
    right: Arrivals,
    columns: ColumnSpace,
}

impl Borders {
    /// Collective.
    fn exchange(operation: &str, a: Left<'_>, b: &NodeGraph) -> Result<Self> {
        let (middles, left) = match a {
            Left::Plain(a, _) => (a.ghosts(), None),
            Left::Transposed(a) => {
                let left = Arrivals::of_columns(a)?;
                (left.rows.clone(), Some(left))
            }
        };
        let right = Arrivals::of_rows(operation, b, &middles)?;
        let columns = column_space(operation, b, &right, |rows| a.keep_named(rows))?;
        Ok(Self { left, right, columns })
    }
}

/// A left factor's graph, and how it is used.
#[derive(Clone, Copy)]
pub(super) enum Left<'a> {
    /// With the graph of its single entries.
    Plain(&'a NodeGraph, &'a CrsGraph),
    /// The product's rows are its owned columns, with the entries that other ranks have in them.
    Transposed(&'a NodeGraph),
}

impl Left<'_> {
    /// Takes the middle rows that no term has out of a list.
    fn keep_named(self, rows: &mut Vec<LocalOrdinal>) -> Result<()> {
        match self {
            Self::Plain(a, _) => {
                let marks = indexed::mark_named(&a.device, &a.pattern.columns, a.pattern.width)?;
                rows.retain(|&row| marks[row as usize] != 0);
            }
            Self::Transposed(a) => {
                let excerpt = Excerpt::new(&a.device, &a.pattern, rows)?.pattern;
                let is_owned = |&column: &LocalOrdinal| (column as usize) < a.owned_columns();
                let mut firsts = (0..excerpt.rows()).map(|row| excerpt.row(row).first());
                rows.retain(|_| firsts.next().flatten().is_some_and(is_owned));
            }
        }
        Ok(())
    }
}

/// The plans of `a p`, and of a restriction times that.
///
/// Both count their columns with the ghosts of either. So they share the pattern of `a p`, which is
/// their largest part, and has other ranks' rows below its own.
pub(super) struct Galerkin {
    pub inner: Plan,
    pub outer: Plan,
    pub windows: Windows,
    /// The rows of `a p` that other ranks need, each after its destination.
    pub sent: Vec<(usize, LocalOrdinal)>,
    pub result: NodeGraph,
}

impl Galerkin {
    /// Collective.
    pub fn new(operation: &str, [r, a]: [Left<'_>; 2], p: &NodeGraph) -> Result<Self> {
        let (comm, borders) = (p.row_map.comm(), Borders::exchange(operation, a, p)?);
        let (lengths, ids) = (borders.right.lengths.clone(), borders.right.columns.clone());
        let mut inner = Plan::with_borders(a, p, borders)?;
        // This is stacked anew below, and need not take memory while there are two patterns of `a p`.
        inner.factors.right = p.pattern.clone();
        let mut borders = Borders::exchange(operation, r, &inner.result)?;
        let of_either = column_space(operation, &inner.result, &borders.right, |_| Ok(()))?;
        let columns = std::mem::replace(&mut borders.columns, of_either);
        let windows = comm.agree(Windows::new(&inner.result, &borders.right.rows))?;
        let sent = std::mem::take(&mut borders.right.sent);
        let outer = Plan::with_borders(r, &inner.result, borders)?;
        inner.result.pattern = outer.factors.right.clone();
        inner.result.columns = outer.result.columns.clone();
        let renumber = || {
            inner.factors.right = stacked(p, &lengths, &ids, &outer.result.columns)?;
            let pattern = stacked(&outer.result, &[], &[], &columns)?;
            Ok(NodeGraph { pattern, columns: columns.into(), ..outer.result.clone() })
        };
        let result = comm.agree(renumber())?;
        Ok(Self { inner, outer, windows, sent, result })
    }
}

impl Plan {
    /// Collective.
    pub fn new(operation: &str, a: Left<'_>, b: &NodeGraph) -> Result<Self> {
        Self::with_borders(a, b, Borders::exchange(operation, a, b)?)
    }

    /// Collective.
    fn with_borders(a: Left<'_>, b: &NodeGraph, borders: Borders) -> Result<Self> {
        let (Borders { left, right, columns }, [k, n], device) = (borders, b.block, &b.device);
        let plan = || {
            let stacked = stacked(b, &right.lengths, &right.columns, &columns)?;
            let (row_map, factors) = match a {
                Left::Plain(a, graph) => {
                    let (shape, factors) = ([a.block[0], k, n], [a.pattern.clone(), stacked]);
                    (&a.row_map, Factors::plain(device, shape, factors, graph.row_order()?)?)
                }
                Left::Transposed(a) => {
                    let left = left.as_ref().expect("a transposed factor travels");
                    let middles = b.rows_by_id(&right.rows);
                    let (shape, rows) = ([a.block[1], k, n], a.owned_columns());
                    let factors = [left.under_own_columns(a)?, stacked];
                    let factors =
                        Factors::transposed(device, shape, factors, middles.as_deref(), rows)?;
                    (a.columns.domain_map(), factors)
                }
            };
            let result = NodeGraph {
                device: device.clone(),
                block: [factors.shape[0], n],
                row_map: row_map.clone(),
                columns: columns.into(),
                pattern: product::unite(device, &factors)?.into(),
            };
            let left = left.map(|left| left.shipment);
            Ok(Self { factors, result, left, right: right.shipment })
        };
        b.row_map.comm().agree(plan())
    }

    /// The values in a block of the result.
    pub fn block_size(&self) -> usize {
        self.result.block[0] * self.result.block[1]
    }

    /// The values of the left factor's rows that other ranks hold. Collective.
    pub fn fetch_left<S: Scalar>(&self, values: &Buffer<S>) -> Result<Option<Arrived<S>>> {
        self.left.as_ref().map(|left| left.fetch(&self.result.device, values)).transpose()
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
