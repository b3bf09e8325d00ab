//! The order in which a product takes each row's entries: that of their global columns.
//!
//! Rows are stored by local column. That is the same order, unless a row has ghosts or the owned
//! ids do not ascend.

mod border;
mod cuda;
mod host;

pub(crate) use border::Border;

use super::Pattern;
use super::nodes::NodeColumns;
use crate::device::{Buffer, Device, back_ends};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::primitives::ids::IdList;

/// How a product walks the *interior* rows, which need no ghost.
pub(crate) enum Interior {
    /// As they are stored.
    Ascending,
    /// The same, with one column for each node.
    Nodes(NodeColumns),
    /// Out of order: step `k` of the product takes the entry at `k + shifts[k]`.
    Shifted(Buffer<i16>),
}

impl Interior {
    /// Longer rows are not interior ones, whatever their columns.
    pub fn longest_row(&self) -> usize {
        if matches!(self, Self::Shifted(_)) { LONGEST_SHIFTED_ROW } else { usize::MAX }
    }
}

/// A GPU takes the square of a row's length to find its shifts.
const LONGEST_SHIFTED_ROW: usize = 1 << 12;

/// All that a product needs beside the pattern.
pub(crate) struct RowOrder {
    pub interior: Interior,
    pub border: Border,
}

impl RowOrder {
    /// `column_ids` has `owned` ids and then the ghosts, and `ghost_rows` are the rows with one.
    pub fn new(
        device: &Device,
        pattern: &Pattern,
        (column_ids, owned): (&IdList, usize),
        ghost_rows: &Buffer<LocalOrdinal>,
    ) -> Result<Self> {
        let ascends = column_ids.ascends(owned);
        let mut border = ghost_rows.to_vec()?;
        let offsets = if ascends && border.is_empty() {
            Default::default()
        } else {
            pattern.offsets.host()?
        };
        let interior = if ascends {
            NodeColumns::find(device, pattern)?.map_or(Interior::Ascending, Interior::Nodes)
        } else {
            let is_long = |bounds: &[u64]| (bounds[1] - bounds[0]) as usize > LONGEST_SHIFTED_ROW;
            let rows = (0..).zip(offsets.windows(2));
            border.extend(
                rows.filter_map(|(row, bounds)| is_long(bounds).then_some::<LocalOrdinal>(row)),
            );
            border.sort_unstable();
            border.dedup();
            Interior::Shifted(find_shifts(device, pattern, column_ids)?)
        };
        Ok(Self { interior, border: Border::new(device, (pattern, &offsets), column_ids, border)? })
    }

    /// See [`Interior::Shifted`].
    pub fn shifts(&self) -> Option<&Buffer<i16>> {
        if let Interior::Shifted(shifts) = &self.interior { Some(shifts) } else { None }
    }
}

back_ends! {
    /// Those of a row that is too long are zero.
    fn find_shifts(device, pattern: &Pattern, column_ids: &IdList) -> Result<Buffer<i16>>;
}
