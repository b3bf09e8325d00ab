//! The pattern of some sets of cells: in each row, the union of its cells' columns.

mod cuda;
mod host;

pub(super) use cuda::programs;

use super::blocks;
use super::incidence::Incidence;
use crate::device::{Device, back_ends};
use crate::error::Result;
use crate::primitives::lists;
use crate::rows::Pattern;

/// The pattern, in scalars, of one or more sets whose columns are less than `width`. The columns
/// of a node's rows are found once.
pub(super) fn pattern_of(device: &Device, sets: &[Incidence], width: usize) -> Result<Pattern> {
    if let Some(nodes) = &sets[0].nodes {
        let of_nodes: Result<Vec<_>> =
            sets.iter().map(|set| set.select_rows(&nodes.first_rows, device)).collect();
        let united = unite(device, &of_nodes?, width)?;
        let (offsets, columns) =
            lists::select(device, &united.offsets, &united.columns, &nodes.of_row)?;
        return Ok(Pattern { offsets, columns, width });
    }
    match sets[0].block {
        1 => unite(device, sets, width),
        block => blocks::expand(device, &unite(device, sets, width / block)?, block),
    }
}

back_ends! {
    /// The same in blocks, for the rows that the sets have members for.
    fn unite(device, sets: &[Incidence], width: usize) -> Result<Pattern>;
}
