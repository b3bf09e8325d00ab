//! The plan of transposed products.
//!
//! A column's terms are summed in order of global row, as a row's are in order of global column.
//! Ranks cannot add up their own terms first, so they send each term to the column's owner.

use super::CrsGraph;
use crate::comm::Route;
use crate::device::Link;
use crate::error::Result;
use crate::map::Direction;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, check_local_count};
use crate::rows::Pattern;
use crate::rows::order::{ListedRows, RECEIVED, RowLister, Term};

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
    /// It is computed on the host. Collective.
    pub(super) fn new(graph: &CrsGraph) -> Result<Self> {
        let (comm, device, row_map) = (graph.row_map().comm(), graph.device(), graph.row_map());
        let (rows, owned) = (row_map.len(), graph.domain_map().len());
        let (by_columns, entries) = comm.agree(graph.pattern().transposed())?;
        let own_terms = |column: usize| {
            let terms = by_columns.row(column).iter().zip(&entries[by_columns.span(column)]);
            terms.map(|(&row, &entry)| (row_map.local_to_global(row), row, entry))
        };

        let (route, arrived) = send_ghost_columns(graph, &by_columns);
        let ghosts = owned..by_columns.rows();

        let list = || {
            let (sent, width) = (route.outgoing_len(), rows + arrived.len());
            check_local_count(width.max(sent), "terms of a transposed product", comm.rank())?;
            let mut outgoing = RowLister::new(std::iter::repeat_n(1, sent))?;
            ghosts.flat_map(own_terms).enumerate().for_each(|(k, term)| outgoing.push(k, [term]));

            let receive = |(&[column, row], position): (&[GlobalOrdinal; 2], usize)| {
                let column = graph.domain_map().global_to_local(column).expect("this is its owner");
                (column as usize, (row, position as LocalOrdinal, RECEIVED))
            };
            let mut received: Vec<(usize, Term)> =
                arrived.iter().zip(rows..).map(receive).collect();
            received.sort_unstable();
            let groups = received.chunk_by(|a, b| a.0 == b.0);
            let length = |column: usize| by_columns.span(column).len();
            let mut border = RowLister::new(groups.clone().map(|g| length(g[0].0) + g.len()))?;
            for group in groups {
                border.push(group[0].0, own_terms(group[0].0).chain(group.iter().map(|t| t.1)));
            }

            let is_interior =
                |column: &usize| received.binary_search_by_key(column, |t| t.0).is_err();
            let columns = (0..owned).filter(is_interior);
            let mut interior = RowLister::new(columns.clone().map(length))?;
            columns.for_each(|column| interior.push(column, own_terms(column)));
            Ok(Self {
                outgoing: outgoing.finish(rows, device)?,
                interior: interior.finish(rows, device)?,
                border: border.finish(width, device)?,
                link: Link::new(route, device),
            })
        };
        comm.agree(list())
    }
}

/// Tells each ghost column's owner of this rank's entries in it, in the order of `by_columns`, the
/// transposed pattern. Returns their route, and the column and row of each that arrives. Collective.
pub(crate) fn send_ghost_columns(
    graph: &CrsGraph,
    by_columns: &Pattern,
) -> (Route, Vec<[GlobalOrdinal; 2]>) {
    let (row_map, owned) = (graph.row_map(), graph.domain_map().len());
    let start = |ghost: usize| by_columns.offsets.on_host()[owned + ghost] as usize;
    let owners = graph.halo().link(Direction::Forward).route.sources();
    let counts = owners.map(|(rank, ghosts)| (rank, start(ghosts.end) - start(ghosts.start)));
    let route = Route::new(row_map.comm(), counts);
    let places = (owned..by_columns.rows()).flat_map(|column| {
        let id = graph.column_map().local_to_global(column as LocalOrdinal);
        by_columns.row(column).iter().map(move |&row| [id, row_map.local_to_global(row)])
    });
    let arrived = route.deliver(&places.collect::<Vec<_>>());
    (route, arrived)
}
