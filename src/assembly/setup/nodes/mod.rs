//! Nodes whose numbers of unknowns differ, as in a mixed element or where some are skipped.
//!
//! Such rows make no blocks of one size. But consecutive rows that have the same cells, one cell
//! row after the other, still have the same columns and the same slots. We call them a *node*, and
//! find both once for each.

mod cuda;
mod host;

use super::incidence::Incidence;
use crate::device::{Buffer, Device, back_ends};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

/// Narrower cells are set up about as quickly as their nodes could be found.
const NARROWEST_CELL: usize = 6;

const SAMPLED_ROWS: usize = 256;
/// A sample is cut short after this many members, so that a very long row costs nothing.
const MOST_SAMPLED_MEMBERS: usize = 16 << 10;

pub(in crate::assembly) struct Nodes {
    /// The node of each row.
    pub of_row: Buffer<LocalOrdinal>,
    pub first_rows: Buffer<LocalOrdinal>,
}

back_ends! {
    /// Sets the item of `ends` of each row whose successor has other cells in the set.
    fn compare_members(device, set: &Incidence, ends: &mut Buffer<LocalOrdinal>) -> Result<()>;

    /// Sets the item of `ends` of each row whose successor has other columns.
    fn compare_columns(device, pattern: &Pattern, ends: &mut Buffer<LocalOrdinal>) -> Result<()>;

    fn list_first_rows(device, of_row: &Buffer<LocalOrdinal>, count: usize) -> Result<Buffer<LocalOrdinal>>;
}

impl Nodes {
    /// The nodes that are whole in all sets, and in the pattern if that has more than their
    /// entries. `None` if there seem to be too few to pay.
    pub fn find(
        sets: &[Incidence],
        pattern: Option<&Pattern>,
        device: &Device,
    ) -> Result<Option<Self>> {
        let largest =
            sets.iter().max_by_key(|set| set.shape.value_count()).expect("there is a set");
        if largest.block > 1
            || largest.shape.largest.1 < NARROWEST_CELL
            || !seems_to_have_nodes(largest)?
        {
            return Ok(None);
        }
        let rows = largest.by_row.len();
        let mut ends = Buffer::zeros(rows, device)?;
        sets.iter().try_for_each(|set| compare_members(device, set, &mut ends))?;
        pattern.map_or(Ok(()), |pattern| compare_columns(device, pattern, &mut ends))?;
        // As many nodes come before a row's as have ended.
        counts_to_starts(device, &mut ends)?;
        let first_rows = list_first_rows(device, &ends, ends.get(rows - 1)? as usize + 1)?;
        Ok(Some(Self { of_row: ends, first_rows }))
    }

    /// Whether a row on the host is in the same node as the one before.
    #[inline]
    pub fn continues(&self, row: usize) -> bool {
        row > 0 && self.of_row.on_host()[row] == self.of_row.on_host()[row - 1]
    }
}

/// Whether a third of some rows from the middle continue a node.
fn seems_to_have_nodes(set: &Incidence) -> Result<bool> {
    let rows = set.by_row.len().min(SAMPLED_ROWS);
    let mut starts = vec![0; rows + 1];
    set.by_row.starts.read((set.by_row.len() - rows) / 2, &mut starts)?;
    let first = starts[0] as usize;
    starts.retain(|&start| start as usize - first <= MOST_SAMPLED_MEMBERS);
    let mut members = vec![0; starts[starts.len() - 1] as usize - first];
    set.by_row.members.read(first, &mut members)?;

    let lists =
        starts.windows(2).map(|ends| &members[ends[0] as usize - first..ends[1] as usize - first]);
    let lists: Vec<_> = lists.filter(|members| !members.is_empty()).collect();
    let continuing = lists.windows(2).filter(|pair| have_same_cells(set, pair[0], pair[1])).count();
    Ok(continuing > 0 && 3 * continuing >= lists.len())
}

/// Whether each of the `next` members is the cell row after one of `members`, in the same cell.
#[inline]
fn have_same_cells(set: &Incidence, members: &[LocalOrdinal], next: &[LocalOrdinal]) -> bool {
    members.len() == next.len()
        && members
            .iter()
            .zip(next)
            .all(|(&own, &next)| next == own + 1 && set.shape.locate(next as usize).row > 0)
}
