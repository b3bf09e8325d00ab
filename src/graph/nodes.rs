//! A graph with one entry for each dense block.

use std::sync::Arc;

use super::{ColumnSpace, CrsGraph, Parts};
use crate::device::Device;
use crate::error::Result;
use crate::map::{Direction, Map};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal};
use crate::rows::Pattern;
use crate::rows::blocks::{self, Block, LARGEST_BLOCK, PRIMES};

/// A *node* is the rows or the columns of a block, and has the id of the first. The maps are still
/// those of single rows and columns.
#[derive(Clone)]
pub(crate) struct NodeGraph {
    pub device: Device,
    pub block: Block,
    pub row_map: Map,
    pub columns: Arc<ColumnSpace>,
    pub pattern: Arc<Pattern>,
}

impl NodeGraph {
    /// `block` must divide the graph's [`largest_block`].
    pub fn new(graph: &CrsGraph, block: Block) -> Result<Self> {
        let Parts { device, row_map, columns, mut pattern, .. } = graph.parts().clone();
        if block != [1, 1] {
            pattern = blocks::contract(&device, &pattern, block)?.into();
        }
        Ok(Self { device, block, row_map, columns, pattern })
    }

    /// The graph of the single entries, with its rows as its range.
    pub fn expanded(self) -> Result<Parts> {
        let Self { device, block, row_map, columns, mut pattern } = self;
        if block != [1, 1] {
            pattern = blocks::expand(&device, &pattern, block)?.into();
        }
        Ok(Parts { device, row_map, columns, pattern, from_range: None, shared_ids: [].into() })
    }

    pub fn owned_columns(&self) -> usize {
        self.columns.domain_map().len() / self.block[1]
    }

    pub fn row_id(&self, node: LocalOrdinal) -> GlobalOrdinal {
        self.row_map.id_list().id(node as usize * self.block[0])
    }

    pub fn column_id(&self, node: LocalOrdinal) -> GlobalOrdinal {
        self.columns.column_map().id_list().id(node as usize * self.block[1])
    }

    /// The ids of the ghost columns.
    pub fn ghosts(&self) -> Vec<GlobalOrdinal> {
        let ghosts = self.owned_columns()..self.pattern.width;
        ghosts.map(|node| self.column_id(node as LocalOrdinal)).collect()
    }
}

/// The largest block that the graph consists of on all ranks, such that no node's ids lie between
/// those of another. Collective.
pub(crate) fn largest_block(graph: &CrsGraph) -> Result<Block> {
    let (comm, halo) = (graph.row_map().comm(), graph.halo());
    let product_of =
        |holds: &dyn Fn(usize) -> bool| PRIMES.into_iter().filter(|&size| holds(size)).product();
    let at_owner = halo.forward_on_host(|local| (local % LARGEST_BLOCK[1]) as u8)?;
    let has_whole_ghosts = |size: usize| {
        let first = |k: usize| graph.column_map().id_list().id(graph.domain_map().len() + k);
        let is_whole = |k: usize| {
            at_owner[k] as usize % size == k % size
                && first(k) == first(k - k % size) + (k % size) as u64
        };
        let mut messages = halo.link(Direction::Forward).route.sources();
        messages.all(|(_, part)| part.len().is_multiple_of(size))
            && (0..at_owner.len()).all(is_whole)
    };
    let most = [
        product_of(&|size| has_nodes(graph.row_map(), size)),
        product_of(&|size| has_nodes(graph.domain_map(), size) && has_whole_ghosts(size)),
    ];
    let own = comm.agree(blocks::largest(graph.device(), graph.pattern(), most))?;
    let common =
        |a: usize, b: usize| product_of(&|size| a.is_multiple_of(size) && b.is_multiple_of(size));
    Ok(comm.all_reduce(own, |a, b| [common(a[0], b[0]), common(a[1], b[1])]))
}

/// Whether this rank's ids make nodes of `size` that no other id lies within.
fn has_nodes(map: &Map, size: usize) -> bool {
    let ids = map.id_list();
    let is_consecutive = |k: usize| (1..size).all(|j| ids.id(k + j) == ids.id(k) + j as u64);
    ids.len().is_multiple_of(size)
        && (ids.as_range().is_some()
            || (0..ids.len()).step_by(size).all(is_consecutive)
            || map.comm().size() == 1 && ids.iter().is_sorted())
}
