//! Several unknowns per node. Node `n` has the local ordinals from `n * block` on.

mod cuda;
mod host;

use crate::device::back_ends;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{ABSENT, LocalOrdinal};
use crate::rows::Pattern;

/// A wrong block size nearly always shows in this many blocks, which spares a pass over all.
const SAMPLED_BLOCKS: usize = 64;

back_ends! {
    /// [`contract`], without looking at a sample first.
    fn contract_all(device, ordinals: &Buffer<LocalOrdinal>, block: usize) -> Result<Option<Buffer<LocalOrdinal>>>;

    /// The pattern of the unknowns, from that of the nodes.
    fn expand(device, nodes: &Pattern, block: usize) -> Result<Pattern>;

    /// Whether the pattern is the expansion of one of nodes.
    fn is_expanded(device, pattern: &Pattern, block: usize) -> Result<bool>;
}

/// The node of each run of `block` ordinals, if every run is all of one node's unknowns in order,
/// or one marker throughout.
pub(in crate::assembly) fn contract(
    device: &Device,
    ordinals: &Buffer<LocalOrdinal>,
    block: usize,
) -> Result<Option<Buffer<LocalOrdinal>>> {
    let mut sample = vec![0; ordinals.len().min(SAMPLED_BLOCKS * block)];
    ordinals.read(0, &mut sample)?;
    let looks_whole = sample.chunks_exact(block).all(|run| node_of(run).is_some());
    if looks_whole { contract_all(device, ordinals, block) } else { Ok(None) }
}

#[inline]
fn node_of(run: &[LocalOrdinal]) -> Option<LocalOrdinal> {
    let (first, block) = (run[0], run.len() as LocalOrdinal);
    if first >= ABSENT {
        return run.iter().all(|&marker| marker == first).then_some(first);
    }
    (first % block == 0 && run.iter().zip(first..).all(|(&ordinal, expected)| ordinal == expected))
        .then_some(first / block)
}
