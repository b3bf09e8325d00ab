//! The caller's description of its cells.

use sparsemble::{Cells, Device, Result};

use crate::array::Array;
use crate::by_columns::{Extents, Sizes};
use crate::status::{count, ensure};

/// One rank's cells. Zero the struct, and set what you need. Its arrays are read only during the
/// call that gets it.
///
/// A cell may name any rank's ids, name one twice, and hold -1, which leaves that row and column
/// out. List a node's unknowns next to each other, and set-up is several times faster.
#[repr(C)]
pub struct CellLists {
    /// The number of unknowns of each cell, or zero if there are `offsets`.
    size: i64,
    /// The ids of the cells' rows, cell after cell, on the host or the GPU.
    unknowns: Array,
    /// For cells of several sizes: cell `c` has the unknowns from `offsets[c]` up to
    /// `offsets[c + 1]`.
    offsets: Array,
    /// For rectangular cells: the same three fields for their columns.
    column_size: i64,
    columns: Array,
    column_offsets: Array,
    /// The ids that order the contributions to an entry. Ids that do not depend on the partition
    /// give values that do not either. By default cells are numbered in rank order.
    ids: Array,
}

impl CellLists {
    pub(crate) fn read(&self, device: &Device) -> Result<(Cells, Sizes)> {
        let names = ["size", "unknowns", "offsets"];
        let (mut cells, heights) = lists(names, self.size, self.unknowns, self.offsets, device)?;
        let mut widths = heights.clone();
        if self.columns.is_given() || self.column_offsets.is_given() || self.column_size != 0 {
            let (names, columns);
            names = ["column_size", "columns", "column_offsets"];
            (columns, widths) =
                lists(names, self.column_size, self.columns, self.column_offsets, device)?;
            cells = cells.with_columns(columns)?;
        }
        if self.ids.is_given() {
            cells = cells.with_ids(self.ids.id_buffer("ids", device)?.to_vec()?)?;
        }
        let sizes = Sizes::new(cells.len(), heights, widths);
        Ok((cells, sizes))
    }
}

fn lists(
    [size_name, ids_name, offsets_name]: [&str; 3],
    size: i64,
    ids: Array,
    offsets: Array,
    device: &Device,
) -> Result<(Cells, Extents)> {
    let (size, ids) = (count(size_name, size)?, ids.id_buffer(ids_name, device)?);
    ensure!(
        (size > 0) != offsets.is_given(),
        "cells need either `{size_name}` or `{offsets_name}`, and not both"
    );
    if size > 0 {
        ensure!(
            ids.len().is_multiple_of(size),
            "the {} `{ids_name}` do not make whole cells of {size}; for mixed sizes give offsets",
            ids.len()
        );
        return Ok((Cells::uniform(size, ids)?, Extents::Uniform(size)));
    }
    let offsets = offsets.id_buffer(offsets_name, device)?.to_vec()?;
    let extents = Extents::Ragged(offsets[..].into());
    Ok((Cells::ragged(offsets, ids)?, extents))
}
