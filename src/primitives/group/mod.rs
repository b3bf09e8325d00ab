//! A stable grouping of positions by key: which cell rows, or which calls, belong to each row.

mod cuda;
mod host;

use crate::device::Buffer;
use crate::device::back_ends;
use crate::error::Result;
use crate::ordinal::LocalOrdinal;

/// The members of group `g` are `members[starts[g]..starts[g + 1]]`.
pub(crate) struct Groups {
    pub starts: Buffer<LocalOrdinal>,
    pub members: Buffer<LocalOrdinal>,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The members of a group on the host.
    #[inline]
    pub fn of(&self, group: usize) -> &[LocalOrdinal] {
        let starts = self.starts.on_host();
        &self.members.on_host()[starts[group] as usize..starts[group + 1] as usize]
    }
}

back_ends! {
    /// Groups the positions of `keys`, in ascending order. Keys of `groups` or more are left out.
    /// There must be few enough keys to count in local ordinals.
    fn group(device, keys: &Buffer<LocalOrdinal>, groups: usize) -> Result<Groups>;
}
