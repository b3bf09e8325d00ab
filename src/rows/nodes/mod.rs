//! Patterns with several unknowns at each node, for which a product reads one column a node.

mod cuda;
mod host;

use crate::device::{Buffer, Device, back_ends};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

/// The blocks of a pattern that consists of dense squares of `size` rows and columns.
pub(crate) struct NodeColumns {
    /// Two or three. Nodes with four or six unknowns count as two nodes.
    pub size: usize,
    /// The first column of each block. A node's blocks start at its first entry over `size²`.
    pub columns: Buffer<LocalOrdinal>,
}

impl NodeColumns {
    /// The blocks, if the pattern has them throughout.
    pub fn find(device: &Device, pattern: &Pattern) -> Result<Option<Self>> {
        for size in [3, 2] {
            if pattern.rows().is_multiple_of(size)
                && pattern.entries().is_multiple_of(size * size)
                && pattern.entries() > 0
            {
                let mut columns = Buffer::for_overwrite(pattern.entries() / (size * size), device)?;
                if list_blocks(device, pattern, size, &mut columns)? {
                    return Ok(Some(Self { size, columns }));
                }
            }
        }
        Ok(None)
    }
}

back_ends! {
    /// Stores the first column of each block, and tells whether the pattern consists of blocks.
    fn list_blocks(device, pattern: &Pattern, size: usize, columns: &mut Buffer<LocalOrdinal>) -> Result<bool>;
}
