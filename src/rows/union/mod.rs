//! The union of two patterns with the same rows.

mod cuda;
mod host;

use crate::device::{Buffer, Device, back_ends};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;

/// The result numbers its columns as `added` does.
#[derive(Clone, Copy)]
pub(crate) struct Union<'a> {
    pub old: &'a Pattern,
    /// The new numbers of the last columns of `old`, which must ascend. The others keep theirs.
    pub ghosts: &'a Buffer<LocalOrdinal>,
    pub added: &'a Pattern,
}

impl Union<'_> {
    /// The pattern, and the position in it of each entry of `added`.
    pub fn merge(self, device: &Device) -> Result<(Pattern, Buffer<Offset>)> {
        assert_eq!(self.old.rows(), self.added.rows());
        let mut offsets = count_union(device, self)?;
        counts_to_starts(device, &mut offsets)?;
        let columns = Buffer::for_overwrite(offsets.get(self.old.rows())? as usize, device)?;
        let mut pattern = Pattern { offsets, columns, width: self.added.width };
        let positions = list_union(device, self, &mut pattern)?;
        Ok((pattern, positions))
    }

    fn first_ghost(self) -> usize {
        self.old.width - self.ghosts.len()
    }
}

back_ends! {
    /// The length of each row, and a spare item.
    fn count_union(device, union: Union<'_>) -> Result<Buffer<Offset>>;

    /// Writes the columns of `merged`, whose offsets come from those lengths.
    fn list_union(device, union: Union<'_>, merged: &mut Pattern) -> Result<Buffer<Offset>>;
}
