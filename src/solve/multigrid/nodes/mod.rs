//! A level's rows, grouped into nodes of one size.
//!
//! Multigrid works on matrices that consist of full blocks, one for each pair of coupled nodes. Any
//! other matrix is first widened with zeros.

mod cuda;
mod host;

use crate::comm::{Comm, Route};
use crate::device::{Link, back_ends};
use crate::error::ensure;
use crate::local::Item;
use crate::map::Direction;
use crate::primitives::indexed;
use crate::rows::Pattern;
use crate::{
    Buffer, CrsGraph, CrsMatrix, Device, LocalOrdinal, Map, MatrixProduct, Offset, Op, Result,
    Scalar,
};

/// This rank's nodes, and after them its ghost nodes.
pub(crate) struct Nodes {
    /// The rows of each.
    pub size: usize,
    pub graph: CrsGraph,
    /// None if the nodes are the rows.
    blocks: Option<Pattern>,
    /// The nodes that are other ranks' ghosts, in the order of `link`.
    sent: Vec<LocalOrdinal>,
    link: Link,
    /// From the ghosts to their owners.
    back: Link,
}

impl Nodes {
    /// None unless the graph consists of full blocks. Collective.
    pub fn find(graph: &CrsGraph, size: usize) -> Result<Option<Self>> {
        let (comm, device, halo) = (graph.row_map().comm(), graph.device(), graph.halo());
        let list = || {
            let blocks = (size > 1).then(|| pattern_of_blocks(device, graph.pattern(), size));
            Ok((blocks.transpose()?, halo.sent_positions().host()?))
        };
        let (blocks, sent) = comm.agree(list())?;
        let askers = halo.link(Direction::Reverse).route.sources();
        let askers: Vec<_> = askers.map(|(rank, rows)| (rank, &sent[rows])).collect();
        let is_node = |rows: &[LocalOrdinal]| {
            let first = rows[0] as usize / size * size;
            rows.iter().map(|&row| row as usize).eq(first..first + size)
        };
        let sends_nodes = askers.iter().all(|(_, rows)| rows.chunks(size).all(is_node));
        if !comm.all(sends_nodes && !matches!(blocks, Some(None))) {
            return Ok(None);
        }
        let route = Route::new(comm, askers.iter().map(|(rank, rows)| (*rank, rows.len() / size)));
        Ok(Some(Self {
            size,
            graph: graph.clone(),
            blocks: blocks.flatten(),
            sent: sent.iter().step_by(size).map(|&row| row / size as LocalOrdinal).collect(),
            back: Link::new(route.reversed(), device),
            link: Link::new(route, device),
        }))
    }

    /// An entry for each block.
    pub fn pattern(&self) -> &Pattern {
        self.blocks.as_ref().unwrap_or(self.graph.pattern())
    }

    pub fn count(&self) -> usize {
        self.pattern().rows()
    }

    pub fn count_with_ghosts(&self) -> usize {
        self.pattern().width
    }

    pub fn comm(&self) -> &Comm {
        self.graph.row_map().comm()
    }

    pub fn device(&self) -> &Device {
        self.graph.device()
    }

    /// Room for `width` items at each node and ghost node.
    pub fn room<T: Item>(&self, width: usize) -> Result<Buffer<T>> {
        Buffer::for_overwrite(self.count_with_ghosts() * width, self.device())
    }

    /// Gives the ghost nodes their owners' `width` items, unless `filling` the own nodes' has failed
    /// on any rank. Collective.
    pub fn share<T: Item>(
        &self,
        filling: Result<()>,
        items: &mut Buffer<T>,
        width: usize,
    ) -> Result<()> {
        let pack = || {
            let mut channel = filling.and_then(|()| self.link.channel(width))?;
            let places = places_of(&self.sent, width, self.device())?;
            indexed::pack(self.device(), items, 1, &places, &mut channel.outgoing).map(|()| channel)
        };
        let arrived = self.link.send(self.comm().agree(pack())?).finish();
        self.comm().agree(arrived.and_then(|arrived| {
            items.copy_from(self.count() * width, &arrived.incoming, 0..arrived.incoming.len())
        }))
    }

    /// Gives each node, and its ghosts on other ranks, the greatest of all their items. Collective.
    pub fn share_greatest(&self, filling: Result<()>, items: &mut Buffer<u64>) -> Result<()> {
        let packed = filling.and_then(|()| self.back.channel(1)).and_then(|mut channel| {
            channel.outgoing.copy_from(0, items, self.count()..items.len()).map(|()| channel)
        });
        let raised = self.back.send(self.comm().agree(packed)?).finish().and_then(|arrived| {
            let nodes = Buffer::from_slice(&self.sent, self.device())?;
            raise(self.device(), &nodes, &arrived.incoming, items)
        });
        self.share(raised, items, 1)
    }
}

/// Where the items of some nodes lie, in an array that has `width` of them for each node.
pub(super) fn places_of(
    nodes: &[LocalOrdinal],
    width: usize,
    device: &Device,
) -> Result<Buffer<LocalOrdinal>> {
    let width = width as LocalOrdinal;
    let places = nodes.iter().flat_map(|&node| node * width..(node + 1) * width);
    Buffer::from_vec(places.collect(), device)
}

/// Checks that a map's ids make nodes of `size`. Collective.
pub(super) fn check(map: &Map, size: usize) -> Result<()> {
    map.agree_on_map("Multigrid")?;
    let ([least, most], ids) = (map.comm().extremes(size), map.id_list());
    let check_nodes = || {
        ensure!(
            least == most && size > 0 && map.len().is_multiple_of(size),
            "Multigrid: rank {} has {} rows and gives a block size of {size}; all ranks must give \
             the same size, and own whole nodes",
            map.comm().rank(),
            map.len()
        );
        let rows = if size == 1 || ids.as_range().is_some() { 0 } else { map.len() };
        for first in (0..rows).step_by(size) {
            ensure!(
                (first + 1..first + size).all(|row| ids.id(row) == ids.id(row - 1) + 1),
                "Multigrid: the ids of the node that starts with row {} are not consecutive; \
                 number each node's unknowns one after the other, and list them in that order",
                ids.id(first)
            );
        }
        Ok(())
    };
    map.comm().agree(check_nodes())
}

/// `a`, with zeros in the rest of every block in which it has an entry. Collective.
pub(super) fn widened<S: Scalar>(a: &CrsMatrix<S>, size: usize) -> Result<CrsMatrix<S>> {
    let map = a.graph().row_map();
    let offsets: Vec<_> = (0..=map.len()).map(|row| (row * size) as Offset).collect();
    let first_ids = (0..map.len()).map(|row| map.id_list().id(row / size * size));
    let columns: Vec<_> = first_ids.flat_map(|id| id..id + size as u64).collect();
    let values = vec![S::zero(); columns.len()];
    let diagonal = CrsMatrix::from_csr(map, map, &offsets, &columns, &values, a.device())?;
    let wide = MatrixProduct::new(Op::Plain, a.graph(), diagonal.graph())?;
    a.copy_onto(MatrixProduct::new(Op::Plain, diagonal.graph(), wide.graph())?.graph())
}

fn pattern_of_blocks(device: &Device, rows: &Pattern, size: usize) -> Result<Option<Pattern>> {
    let mut blocks = Pattern {
        offsets: Buffer::zeros(rows.rows() / size + 1, device)?,
        columns: Buffer::for_overwrite(rows.entries() / (size * size), device)?,
        width: rows.width / size,
    };
    Ok(list_neighbours(device, rows, size, &mut blocks)?.then_some(blocks))
}

back_ends! {
    /// Fills `blocks`, and tells whether the rows consist of full, aligned blocks.
    fn list_neighbours(device, rows: &Pattern, size: usize, blocks: &mut Pattern) -> Result<bool>;

    /// Raises the items at `places`, which may repeat, to the `offers`.
    fn raise(device, places: &Buffer<LocalOrdinal>, offers: &Buffer<u64>, items: &mut Buffer<u64>) -> Result<()>;
}
