//! Where each contribution of a set of cells goes.
//!
//! A contribution's *slot* is its place within its row, in blocks. It is *narrow*, one byte, except
//! in rows too long for that. Those have *wide* slots, which are local ordinals.

pub(super) mod cuda;
pub(super) mod host;
mod locality;

use locality::Locality;

use super::setup::incidence::Incidence;
use crate::error::Result;
use crate::graph::CrsGraph;

/// The narrow slot of a skipped column, and the most blocks in a row with narrow slots.
const NARROW_SKIP: u8 = u8::MAX;
const LONGEST_NARROW_ROW: usize = NARROW_SKIP as usize;

pub(super) enum Plan {
    Host(Box<host::Plan>),
    Cuda(Box<cuda::Plan>),
}

/// A row, in blocks, that lacks a column of one of its cells.
pub(super) struct Incomplete(pub usize);

impl Plan {
    pub fn new(set: Incidence, graph: &CrsGraph) -> Result<Result<Self, Incomplete>> {
        Ok(match graph.device().gpu() {
            None => host::Plan::new(set, graph)?.map(Box::new).map(Self::Host),
            Some(_) => cuda::Plan::new(set, graph)?.map(Box::new).map(Self::Cuda),
        })
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Host(plan) => plan.bytes(),
            Self::Cuda(plan) => plan.bytes(),
        }
    }
}
