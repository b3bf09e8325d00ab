//! A graph with more entries, on the same maps.

use std::sync::Arc;

use super::{ColumnSpace, CrsGraph, Parts};
use crate::device::Buffer;
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, Offset, SKIP};
use crate::rows::Pattern;
use crate::rows::union::Union;

impl CrsGraph {
    /// This graph's columns and `ids`, which must be in the domain map. Collective.
    pub(crate) fn columns_with(
        &self,
        operation: &str,
        ids: impl Iterator<Item = GlobalOrdinal>,
    ) -> Result<Arc<ColumnSpace>> {
        let mut ghosts: Vec<_> =
            ids.filter(|&id| self.column_map().global_to_local(id).is_none()).collect();
        if self.row_map().comm().all(ghosts.is_empty()) {
            return Ok(self.parts().columns.clone());
        }
        ghosts.extend(self.ghost_ids());
        ColumnSpace::new(operation, self.domain_map(), ghosts, |_| SKIP, self.device())
            .map(Arc::new)
    }

    /// The graph that also has the entries of `added`, and the position of each of them there.
    /// `added` is on the graph's device, and has `columns` from [`columns_with`](Self::columns_with).
    /// If no rank lacks an entry, the result is this graph. Collective.
    pub(crate) fn with_entries(
        &self,
        columns: Arc<ColumnSpace>,
        added: &Pattern,
    ) -> Result<(Self, Buffer<Offset>)> {
        let (comm, device) = (self.row_map().comm(), self.device());
        // Ghosts are sorted by owner and id, so the old ones keep their order.
        let ghosts = self.ghost_ids().map(|id| columns.column_map().id_list().find(id)).collect();
        let merge = |ghosts| Union { old: self.pattern(), ghosts: &ghosts, added }.merge(device);
        let (pattern, positions) = comm.agree(Buffer::from_vec(ghosts, device).and_then(merge))?;
        if comm.all(pattern.entries() == self.pattern().entries()) {
            return Ok((self.clone(), positions));
        }
        let parts = Parts { columns, pattern: Arc::new(pattern), ..self.parts().clone() };
        Ok((Self::new(parts)?, positions))
    }

    /// The ids of the columns that other ranks own, in the order of the column map.
    pub(crate) fn ghost_ids(&self) -> impl Iterator<Item = GlobalOrdinal> {
        let ids = self.column_map().id_list();
        (self.domain_map().len()..ids.len()).map(|local| ids.id(local))
    }
}
