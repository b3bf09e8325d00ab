//! The plan of transposed products.
//!
//! A column's terms are summed in order of global row, as a row's are in order of global column.
//! Ranks cannot add up their own terms first, so they send each term to the column's owner.

use super::{CrsGraph, NodeGraph};
use crate::comm::Route;
use crate::device::{Buffer, Link};
use crate::error::Result;
use crate::map::Direction;
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal, check_local_count};
use crate::primitives::indexed;
use crate::rows::listed::{ListedRows, RECEIVED, RowLister, Term};
use crate::rows::reorder::{self, Selection};

/// In these lists, a row stands for a column of the graph. Their columns are the graph's rows, and
/// then the terms received.
pub(crate) struct Transposed {
    /// One term for each entry in a ghost column, in the order sent.
    pub outgoing: ListedRows,
    pub link: Link,
    /// The owned columns that receive no term.
    pub interior: ListedRows,
    pub border: ListedRows,
}

impl Transposed {
    /// Only the columns that send or receive pass through the host. Collective.
    pub(super) fn new(graph: &CrsGraph) -> Result<Self> {
        let (comm, device, row_map) = (graph.row_map().comm(), graph.device(), graph.row_map());
        let (rows, owned, all) = (row_map.len(), graph.domain_map().len(), graph.pattern().width);
        let lister = comm.agree(Columns::new(graph))?;
        let ghosts = Vec::from_iter(owned as LocalOrdinal..all as LocalOrdinal);
        let sent = comm.agree(lister.on_host(&ghosts))?;
        let start = |ghost: usize| sent.pattern.offsets.on_host()[ghost] as usize;
        let owners = graph.halo().link(Direction::Forward).route.sources();
        let route = Route::new(comm, owners.map(|(rank, k)| (rank, start(k.end) - start(k.start))));
        let terms = |list: &ListedRows, k: usize| {
            let terms =
                list.pattern.row(k).iter().zip(&list.entries.on_host()[list.pattern.span(k)]);
            Vec::from_iter(terms.map(|(&row, &entry)| (row_map.local_to_global(row), row, entry)))
        };
        let places = ghosts.iter().enumerate().flat_map(|(k, &ghost)| {
            let id = graph.column_map().local_to_global(ghost);
            sent.pattern.row(k).iter().map(move |&row| [id, row_map.local_to_global(row)])
        });
        let arrived = route.deliver(&Vec::from_iter(places));

        let list = || {
            let (count, width) = (route.outgoing_len(), rows + arrived.len());
            check_local_count(width.max(count), "terms of a transposed product", comm.rank())?;
            let mut outgoing = RowLister::new(std::iter::repeat_n(1, count))?;
            let all_sent = (0..ghosts.len()).flat_map(|k| terms(&sent, k));
            all_sent.enumerate().for_each(|(k, term)| outgoing.push(k, [term]));

            let receive = |(&[column, row], position): (&[GlobalOrdinal; 2], usize)| {
                let column = graph.domain_map().global_to_local(column).expect("this is its owner");
                (column, (row, position as LocalOrdinal, RECEIVED))
            };
            let mut received: Vec<(LocalOrdinal, Term)> =
                arrived.iter().zip(rows..).map(receive).collect();
            received.sort_unstable();
            let groups = received.chunk_by(|a, b| a.0 == b.0).enumerate();
            let columns = Vec::from_iter(groups.clone().map(|(_, group)| group[0].0));
            let own = lister.on_host(&columns)?;
            let lengths = groups.clone().map(|(k, group)| own.pattern.span(k).len() + group.len());
            let mut border = RowLister::new(lengths)?;
            for (k, group) in groups {
                let others = group.iter().map(|term| term.1);
                border.push(columns[k] as usize, terms(&own, k).into_iter().chain(others));
            }

            let interior = (0..owned as LocalOrdinal).filter(|k| columns.binary_search(k).is_err());
            Ok(Self {
                outgoing: outgoing.finish(rows, device)?,
                interior: lister.list(interior.collect())?,
                border: border.finish(width, device)?,
                link: Link::new(route, device),
            })
        };
        comm.agree(list())
    }
}

/// Lists the entries in some columns of a graph, in order of global row.
struct Columns<'a> {
    graph: &'a CrsGraph,
    rows_by_id: Option<Buffer<LocalOrdinal>>,
}

impl<'a> Columns<'a> {
    fn new(graph: &'a CrsGraph) -> Result<Self> {
        let rows = NodeGraph::new(graph, [1, 1])?.rows_by_id(&[]);
        Ok(Self {
            graph,
            rows_by_id: rows.map(|rows| Buffer::from_vec(rows, graph.device())).transpose()?,
        })
    }

    /// The columns must ascend.
    fn list(&self, columns: Vec<LocalOrdinal>) -> Result<ListedRows> {
        let (device, source) = (self.graph.device(), self.graph.pattern());
        let mut numbers = None;
        if columns.last().is_some_and(|&last| last as usize >= columns.len()) {
            let mut list = vec![ABSENT; source.width];
            columns.iter().zip(0..).for_each(|(&column, k)| list[column as usize] = k);
            numbers = Some(Buffer::from_vec(list, device)?);
        }
        let (rows, width) = (self.rows_by_id.as_ref(), columns.len());
        let selection =
            Selection { source, rows, columns: numbers.as_ref(), width, is_transposed: true };
        let by_columns = reorder::reorder(device, selection)?;
        let entries = reorder::positions(device, selection, &by_columns)?;
        let mut pattern = by_columns.pattern;
        if let Some(rows) = rows {
            pattern.columns = indexed::gathered(device, rows, &pattern.columns)?;
        }
        Ok(ListedRows { rows: Buffer::from_vec(columns, device)?, pattern, entries })
    }

    fn on_host(&self, columns: &[LocalOrdinal]) -> Result<ListedRows> {
        let host = &self.graph.device().to_host();
        if columns.is_empty() {
            return RowLister::new(std::iter::empty())?.finish(0, host);
        }
        let ListedRows { rows, pattern, entries } = self.list(columns.to_vec())?;
        Ok(ListedRows {
            rows,
            pattern: pattern.to_device(host)?,
            entries: entries.to_device(host)?,
        })
    }
}
