//! Bringing the rows of a product's two factors to the rank that multiplies them.
//!
//! The *middle* ids are the left factor's columns and the right factor's rows. A rank numbers those
//! that it owns first, and then its ghosts by owner and id.

use crate::comm::Route;
use crate::device::{Buffer, Channel, Device, Lease, Link, reserved_vec};
use crate::error::Result;
use crate::graph::{ColumnSpace, CrsGraph, send_ghost_columns};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset, check_local_count};
use crate::primitives::ids::IdList;
use crate::rows::order::{ListedRows, RowLister, Term};
use crate::rows::{Pattern, product};
use crate::scalar::Scalar;

/// The entries of a factor whose values other ranks need.
pub(super) struct Shipment {
    entries: Buffer<Offset>,
    pub link: Link,
}

impl Shipment {
    pub fn new(route: Route, entries: &[Offset], device: &Device) -> Result<Self> {
        Ok(Self { entries: Buffer::from_slice(entries, device)?, link: Link::new(route, device) })
    }

    pub fn pack<S: Scalar>(
        &self,
        device: &Device,
        values: &Buffer<S>,
    ) -> Result<Lease<Channel<S>>> {
        let mut channel = self.link.channel(1)?;
        product::pick(device, values, &self.entries, &mut channel.outgoing).map(|()| channel)
    }
}

/// The left factor's rows, each in order of middle id.
pub(super) struct Left {
    /// None if the matrix stores them so.
    pub listed: Option<ListedRows>,
    pub shipment: Shipment,
    pub ghosts: Vec<GlobalOrdinal>,
}

impl Left {
    /// Collective.
    pub fn plain(a: &CrsGraph) -> Result<Self> {
        let (comm, ids) = (a.row_map().comm(), a.column_map().id_list());
        let route = Route::new(comm, []);
        let list = || {
            let (offsets, columns) = (a.offsets().host()?, a.columns().host()?);
            let spans = offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
            let mut lister = RowLister::new(spans.clone().map(|span| span.len()))?;
            let term = |k: usize| (ids.id(columns[k] as usize), columns[k], k as Offset);
            spans.enumerate().for_each(|(row, span)| lister.push(row, span.map(term)));
            lister.finish(ids.len(), a.device())
        };
        let plan = || {
            Ok(Self {
                listed: (!ids.iter().is_sorted()).then(list).transpose()?,
                shipment: Shipment::new(route, &[], a.device())?,
                ghosts: ids.iter().skip(a.domain_map().len()).collect(),
            })
        };
        comm.agree(plan())
    }

    /// The rows are the owned columns of `a`, with the entries that other ranks have in them.
    /// Collective.
    pub fn transposed(a: &CrsGraph) -> Result<Self> {
        let (row_map, owned) = (a.row_map(), a.domain_map().len());
        let comm = row_map.comm();
        let (by_columns, entries) = comm.agree(a.pattern().transposed())?;
        let (route, arrived) = send_ghost_columns(a, &by_columns);
        let plan = || {
            let mut ghosts = Vec::new();
            for (_, part) in route.sources() {
                let mut rows: Vec<_> = arrived[part].iter().map(|&[_, row]| row).collect();
                rows.sort_unstable();
                rows.dedup();
                ghosts.extend(rows);
            }
            let width = row_map.len() + ghosts.len();
            check_local_count(width, "rows of a product's factor", comm.rank())?;
            let middles = IdList::new(ghosts.clone());
            let receive = |(&[column, row], entry): (&[GlobalOrdinal; 2], usize)| {
                let column = a.domain_map().global_to_local(column).expect("this is its owner");
                let middle = row_map.len() as LocalOrdinal + middles.find(row);
                (column as usize, (row, middle, entry as Offset))
            };
            let mut received: Vec<(usize, Term)> =
                arrived.iter().zip(entries.len()..).map(receive).collect();
            received.sort_unstable();
            let start = |column: usize| received.partition_point(|term| term.0 < column);
            let others = |column: usize| received[start(column)..start(column + 1)].iter();

            let length = |column: usize| by_columns.span(column).len() + others(column).len();
            let mut lister = RowLister::new((0..owned).map(length))?;
            for column in 0..owned {
                let own = by_columns.row(column).iter().zip(&entries[by_columns.span(column)]);
                let own = own.map(|(&row, &entry)| (row_map.local_to_global(row), row, entry));
                lister.push(column, own.chain(others(column).map(|term| term.1)));
            }
            let sent = &entries[by_columns.offsets.on_host()[owned] as usize..];
            Ok(Self {
                listed: Some(lister.finish(width, a.device())?),
                shipment: Shipment::new(route, sent, a.device())?,
                ghosts,
            })
        };
        comm.agree(plan())
    }

    pub fn pattern<'a>(&'a self, a: &'a CrsGraph) -> &'a Pattern {
        self.listed.as_ref().map_or(a.pattern(), |listed| &listed.pattern)
    }
}

/// The right factor's row for each middle id.
pub(super) struct Right {
    /// On the host, with the product's local columns.
    pub pattern: Pattern,
    pub columns: ColumnSpace,
    pub shipment: Shipment,
}

impl Right {
    /// `left` has this rank's middle ids as columns, of which `ghosts` are other ranks'. Collective.
    pub fn fetch(
        operation: &str,
        b: &CrsGraph,
        left: &Pattern,
        ghosts: &[GlobalOrdinal],
    ) -> Result<Self> {
        let (comm, device, owned) = (b.row_map().comm(), b.device(), b.domain_map().len());
        let download = || Ok((b.offsets().host()?, b.columns().host()?, left.columns.host()?));
        let (offsets, columns, middles) = comm.agree(download())?;
        let span = |&row: &LocalOrdinal| offsets[row as usize]..offsets[row as usize + 1];
        let length = |row: &LocalOrdinal| span(row).end - span(row).start;
        let id_at = |entry: Offset| b.column_map().local_to_global(columns[entry as usize]);

        // The ghosts are grouped by owner, so the replies come in their order.
        let request = b.row_map().request(operation, ghosts)?;
        let lengths: Vec<_> = request.locals.iter().map(length).collect();
        let totals = request
            .route
            .sources()
            .map(|(rank, rows)| (rank, lengths[rows].iter().sum::<Offset>() as usize));
        let route = Route::new(comm, totals);
        let sent: Vec<_> = request.locals.iter().flat_map(span).collect();
        let received = route.deliver(&Vec::from_iter(sent.iter().copied().map(id_at)));
        let lengths = request.route.reversed().deliver(&lengths);

        // Rows that no left entry names must not add ghosts to the product.
        let mut is_named = vec![false; left.width];
        middles.iter().for_each(|&middle| is_named[middle as usize] = true);
        let rows = (0..b.row_map().len() as LocalOrdinal).filter(|&row| is_named[row as usize]);
        let own =
            rows.flat_map(|row| span(&row)).filter(|&k| columns[k as usize] as usize >= owned);
        let foreign = received.iter().filter(|&&id| b.domain_map().global_to_local(id).is_none());
        let wanted = own.map(id_at).chain(foreign.copied()).collect();
        let no_row = |_| unreachable!("the domain map has all columns of its graph");
        let space = ColumnSpace::new(operation, b.domain_map(), wanted, no_row, device)?;

        let stack = || {
            let ids = space.column_map().id_list();
            let mut stacked = reserved_vec(columns.len() + received.len())?;
            stacked.extend(columns.iter().map(|&column| match column as usize {
                ghost if ghost >= owned => ids.find(b.column_map().local_to_global(column)),
                _ => column,
            }));
            stacked.extend(received.iter().map(|&id| ids.find(id)));
            let mut starts = offsets.to_vec();
            lengths.iter().for_each(|length| starts.push(starts[starts.len() - 1] + length));
            let pattern =
                Pattern { offsets: starts.into(), columns: stacked.into(), width: ids.len() };
            Ok((pattern, Shipment::new(route, &sent, device)?))
        };
        let (pattern, shipment) = comm.agree(stack())?;
        Ok(Self { pattern, columns: space, shipment })
    }
}
