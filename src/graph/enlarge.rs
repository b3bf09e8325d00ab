//! A graph with more entries, on the same maps.

use std::sync::Arc;

use super::{ColumnSpace, CrsGraph, Parts};
use crate::device::{Buffer, reserved_vec};
use crate::error::Result;
use crate::ordinal::{ABSENT, GlobalOrdinal, LocalOrdinal, Offset, SKIP};
use crate::rows::Pattern;

/// A local row and a global column.
type Entry = (LocalOrdinal, GlobalOrdinal);

impl CrsGraph {
    /// The graph that also has `entries`, and the position of each of them there. They must be
    /// distinct, and in the domain map. If no rank lacks any, it is this graph. Collective.
    pub(crate) fn with_entries(
        &self,
        operation: &str,
        entries: &[Entry],
    ) -> Result<(Self, Vec<Offset>)> {
        let (comm, device) = (self.row_map().comm(), self.device());
        let download = || Ok((self.offsets().host()?, self.columns().host()?));
        let (offsets, columns) = comm.agree(download())?;
        let positions: Vec<_> = entries
            .iter()
            .map(|&entry| position(&offsets, &columns, &self.parts().columns, entry))
            .collect();
        let lacking = entries.iter().zip(&positions).filter(|(_, position)| position.is_none());
        let lacking: Vec<Entry> = lacking.map(|(&entry, _)| entry).collect();
        if comm.all(lacking.is_empty()) {
            return Ok((self.clone(), positions.into_iter().flatten().collect()));
        }

        let (domain_map, owned) = (self.domain_map(), self.domain_map().len());
        let old_ghosts: Vec<_> = self.column_map().ids().skip(owned).collect();
        let ghosts =
            lacking.iter().map(|&(_, id)| id).filter(|&id| domain_map.id_list().find(id) == ABSENT);
        let ghosts = ghosts.chain(old_ghosts.iter().copied()).collect();
        let space = ColumnSpace::new(operation, domain_map, ghosts, |_| SKIP, device)?;
        let local = |id| space.column_map().id_list().find(id);

        let merge = || {
            // Ghosts are sorted by owner and id, so the old ones keep their order.
            let old_ghosts: Vec<_> = old_ghosts.iter().map(|&id| local(id)).collect();
            let renumber = |&column: &LocalOrdinal| {
                (column as usize).checked_sub(owned).map_or(column, |ghost| old_ghosts[ghost])
            };
            let mut added: Vec<_> = lacking.iter().map(|&(row, id)| (row, local(id))).collect();
            added.sort_unstable();
            let mut new_offsets = reserved_vec(offsets.len())?;
            let mut new_columns = reserved_vec(columns.len() + added.len())?;
            let mut added = added.into_iter().peekable();
            new_offsets.push(0);
            for (span, row) in offsets.windows(2).zip(0..) {
                let (start, old) =
                    (new_columns.len(), &columns[span[0] as usize..span[1] as usize]);
                new_columns.extend(old.iter().map(renumber));
                while let Some((_, column)) = added.next_if(|added| added.0 == row) {
                    new_columns.push(column);
                }
                if new_columns.len() - start > old.len() {
                    new_columns[start..].sort();
                }
                new_offsets.push(new_columns.len() as Offset);
            }
            let find = |&entry| position(&new_offsets, &new_columns, &space, entry);
            let positions = entries.iter().filter_map(find).collect();
            let pattern = Pattern {
                offsets: Buffer::from_vec(new_offsets, device)?,
                columns: Buffer::from_vec(new_columns, device)?,
                width: space.column_map().len(),
            };
            Ok((Arc::new(pattern), positions))
        };
        let (pattern, positions) = comm.agree(merge())?;
        let parts = Parts { columns: Arc::new(space), pattern, ..self.parts().clone() };
        Ok((Self::new(parts)?, positions))
    }
}

fn position(
    offsets: &[Offset],
    columns: &[LocalOrdinal],
    space: &ColumnSpace,
    (row, id): Entry,
) -> Option<Offset> {
    let (start, end) = (offsets[row as usize], offsets[row as usize + 1]);
    let wanted = space.column_map().id_list().find(id);
    let found = columns[start as usize..end as usize].binary_search(&wanted);
    found.ok().map(|position| start + position as Offset)
}
