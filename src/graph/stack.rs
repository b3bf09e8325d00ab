//! Bringing other ranks' rows under a rank's own.
//!
//! The own rows stay on the device. Only those that travel pass through the host, once.

use std::ops::Range;
use std::sync::Arc;

use super::NodeGraph;
use crate::comm::Route;
use crate::device::{Buffer, Channel, Device, Lease, Link};
use crate::error::Result;
use crate::map::Direction;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset, check_local_count};
use crate::primitives::{indexed, lists};
use crate::rows::{Pattern, entries, product};
use crate::scalar::Scalar;

/// Some rows of a pattern, on the host.
pub(crate) struct Excerpt {
    pub pattern: Pattern,
    /// Where each starts in the whole.
    pub starts: Vec<Offset>,
}

impl Excerpt {
    pub fn new(device: &Device, whole: &Pattern, rows: &[LocalOrdinal]) -> Result<Self> {
        let (mut offsets, mut columns, mut starts) = (vec![0], Vec::new(), Vec::new());
        if !rows.is_empty() {
            let rows = Buffer::from_slice(rows, device)?;
            let chosen = lists::select(device, &whole.offsets, &whole.columns, &rows)?;
            (offsets, columns) = (chosen.0.into_vec()?, chosen.1.into_vec()?);
            starts = indexed::gathered(device, &whole.offsets, &rows)?.into_vec()?;
        }
        let pattern =
            Pattern { offsets: offsets.into(), columns: columns.into(), width: whole.width };
        Ok(Self { pattern, starts })
    }
}

/// The way of the values of the rows that travel. They arrive as compressed rows hold them.
pub(crate) struct Shipment {
    /// Where each run of values to send is stored, and where it starts in the messages.
    runs: [Buffer<Offset>; 2],
    /// Its items are blocks.
    pub link: Link,
    block_size: usize,
}

impl Shipment {
    /// Sends some of `values`, and waits for those that come. Collective.
    pub fn fetch<S: Scalar>(
        &self,
        device: &Device,
        values: &Buffer<S>,
    ) -> Result<Lease<Channel<S>>> {
        let [origins, starts] = &self.runs;
        let pick = |outgoing: &mut _| product::pick(device, values, origins, starts, outgoing);
        self.link.exchange(self.block_size, pick)
    }
}

/// Rows, or pieces of rows, that other ranks have sent.
pub(crate) struct Arrivals {
    /// The rows' ids, by sender.
    pub rows: Vec<GlobalOrdinal>,
    pub lengths: Vec<Offset>,
    pub columns: Vec<GlobalOrdinal>,
    pub shipment: Shipment,
    /// The rows that this rank has sent, or sent pieces of, each after its destination.
    pub sent: Vec<(usize, LocalOrdinal)>,
}

/// Some entries of a row of an [`Excerpt`], and the rank that they go to.
struct Piece {
    rank: usize,
    row: usize,
    slots: Range<usize>,
}

impl Arrivals {
    /// The rows with these ids. Those of one owner keep their order. Collective.
    pub fn of_rows(operation: &str, graph: &NodeGraph, ids: &[GlobalOrdinal]) -> Result<Self> {
        let request = graph.row_map.request(operation, ids)?;
        let asked = request.route.sources().flat_map(|(rank, part)| {
            request.locals[part].iter().map(move |row| (rank, row / graph.block[0] as LocalOrdinal))
        });
        Self::of_sent_rows(graph, &Vec::from_iter(asked))
    }

    /// Sends rows to ranks, which must ascend. Collective.
    pub fn of_sent_rows(graph: &NodeGraph, sent: &[(usize, LocalOrdinal)]) -> Result<Self> {
        let rows = Vec::from_iter(sent.iter().map(|&(_, row)| row));
        let excerpt =
            graph.row_map.comm().agree(Excerpt::new(&graph.device, &graph.pattern, &rows))?;
        let whole = |row: usize| Piece {
            rank: sent[row].0,
            row,
            slots: 0..excerpt.pattern.span(row).len(),
        };
        Self::exchange(graph, &rows, &excerpt, &Vec::from_iter((0..rows.len()).map(whole)))
    }

    /// What other ranks' rows have in this rank's columns, by owner and id. Collective.
    pub fn of_columns(graph: &NodeGraph) -> Result<Self> {
        let (device, owned) = (&graph.device, graph.owned_columns());
        let find = || {
            let mut rows = graph.rows_with_ghosts()?;
            rows.sort_unstable_by_key(|&row| graph.row_id(row));
            Excerpt::new(device, &graph.pattern, &rows).map(|excerpt| (rows, excerpt))
        };
        let (rows, excerpt) = graph.row_map.comm().agree(find())?;
        let mut owners = Vec::new();
        for (rank, ghosts) in graph.columns.halo.link(Direction::Forward).route.sources() {
            owners.resize(ghosts.end / graph.block[1], rank);
        }
        let mut pieces = Vec::new();
        for row in 0..rows.len() {
            let owner =
                |&column: &LocalOrdinal| (column as usize).checked_sub(owned).map(|k| owners[k]);
            let mut start = 0;
            for run in excerpt.pattern.row(row).chunk_by(|a, b| owner(a) == owner(b)) {
                let slots = start..start + run.len();
                start = slots.end;
                pieces.extend(owner(&run[0]).map(|rank| Piece { rank, row, slots }));
            }
        }
        pieces.sort_by_key(|piece| piece.rank);
        Self::exchange(graph, &rows, &excerpt, &pieces)
    }

    /// The pieces must be in order of rank. Collective.
    fn exchange(
        graph: &NodeGraph,
        rows: &[LocalOrdinal],
        excerpt: &Excerpt,
        pieces: &[Piece],
    ) -> Result<Self> {
        let (comm, [height, width]) = (graph.row_map.comm(), graph.block);
        let head = |piece: &Piece| [graph.row_id(rows[piece.row]), piece.slots.len() as u64];
        let heads = Route::new(comm, pieces.iter().map(|piece| (piece.rank, 1)))
            .deliver(&Vec::from_iter(pieces.iter().map(head)));
        let route = Route::new(comm, pieces.iter().map(|piece| (piece.rank, piece.slots.len())));
        let mut columns = Vec::with_capacity(route.outgoing_len());
        let (mut origins, mut starts, mut sent, mut end) = (Vec::new(), Vec::new(), 0, None);
        for Piece { row, slots, .. } in pieces {
            let (start, whole) = (excerpt.starts[*row] as usize, excerpt.pattern.row(*row));
            columns.extend(whole[slots.clone()].iter().map(|&node| graph.column_id(node)));
            for first in (0..height).map(|i| start * height + i * whole.len()) {
                let values = (first + slots.start) * width..(first + slots.end) * width;
                if end.replace(values.end) != Some(values.start) {
                    origins.push(values.start as Offset);
                    starts.push(sent);
                }
                sent += values.len() as Offset;
            }
        }
        starts.push(sent);
        let columns = route.deliver(&{ columns });
        let count = graph.row_map.len() + heads.len() * height;
        let store = |items: &[Offset]| Buffer::from_slice(items, &graph.device);
        let runs = check_local_count(count, "rows with those of other ranks", comm.rank())
            .and_then(|()| Ok([store(&origins)?, store(&starts)?]));
        let link = Link::new(route, &graph.device);
        let shipment = Shipment { runs: comm.agree(runs)?, link, block_size: height * width };
        let (ids, lengths) = heads.into_iter().map(|[id, length]| (id, length)).unzip();
        let sent = pieces.iter().map(|piece| (piece.rank, rows[piece.row])).collect();
        Ok(Self { rows: ids, lengths, columns, shipment, sent })
    }

    /// The graph's rows and then these, which must have only columns that it owns.
    pub fn under_own_columns(&self, graph: &NodeGraph) -> Result<Arc<Pattern>> {
        let (ids, size) = (graph.columns.column_map().id_list(), graph.block[1] as LocalOrdinal);
        graph.stacked(&self.lengths, &self.columns, graph.pattern.width, &|id| ids.find(id) / size)
    }
}

impl NodeGraph {
    /// These rows and then others with `lengths` and column `ids`, in `width` columns that need not
    /// ascend. The owned columns keep their numbers, and `number` gives that of any other id.
    pub fn stacked(
        &self,
        lengths: &[Offset],
        ids: &[GlobalOrdinal],
        width: usize,
        number: &dyn Fn(GlobalOrdinal) -> LocalOrdinal,
    ) -> Result<Arc<Pattern>> {
        let (device, own, owned) = (&self.device, &self.pattern, self.owned_columns());
        let ghosts = Vec::from_iter(self.ghosts().into_iter().map(number));
        let keeps_ghosts = ghosts.iter().zip(owned..).all(|(&new, old)| new as usize == old);
        if lengths.is_empty() && keeps_ghosts && width == own.width {
            return Ok(own.clone());
        }
        let mut columns = Buffer::for_overwrite(own.entries() + ids.len(), device)?;
        if keeps_ghosts {
            columns.copy_from(0, &own.columns, 0..own.entries())?;
        } else {
            let numbers =
                Buffer::from_vec((0..owned as LocalOrdinal).chain(ghosts).collect(), device)?;
            indexed::pack(device, &numbers, 1, &own.columns, &mut columns)?;
        }
        columns.write(own.entries(), &Vec::from_iter(ids.iter().copied().map(number)))?;

        let mut offsets = Buffer::for_overwrite(own.offsets.len() + lengths.len(), device)?;
        offsets.copy_from(0, &own.offsets, 0..own.offsets.len())?;
        let ends = lengths.iter().scan(own.entries() as Offset, |end, length| {
            *end += length;
            Some(*end)
        });
        offsets.write(own.offsets.len(), &Vec::from_iter(ends))?;
        Ok(Pattern { offsets, columns, width }.into())
    }

    pub fn rows_with_ghosts(&self) -> Result<Vec<LocalOrdinal>> {
        match self.owned_columns() {
            owned if owned == self.pattern.width => Ok(Vec::new()),
            owned => entries::rows_reaching(&self.device, &self.pattern, owned),
        }
    }

    /// This rank's rows and then `others`, numbered so, in order of id. None if they are in order.
    pub fn rows_by_id(&self, others: &[GlobalOrdinal]) -> Option<Vec<LocalOrdinal>> {
        if others.is_empty() && self.row_map.id_list().as_range().is_some() {
            return None;
        }
        let own = self.pattern.rows();
        let id = |&row: &LocalOrdinal| match (row as usize).checked_sub(own) {
            None => self.row_id(row),
            Some(other) => others[other],
        };
        let rows = 0..(own + others.len()) as LocalOrdinal;
        (!rows.clone().is_sorted_by_key(|row| id(&row))).then(|| {
            // The stable sort merges the few runs that these usually are.
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(id);
            rows
        })
    }
}
