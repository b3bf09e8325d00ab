//! From vertices to the cells that have them.

use rayon::prelude::*;

use super::list::ElementList;
use crate::LocalOrdinal;

/// The cells around some of the vertices, ascending.
pub(super) struct CellsAround<'a> {
    pub list: &'a ElementList,
    starts: Vec<usize>,
    cells: Vec<LocalOrdinal>,
}

impl<'a> CellsAround<'a> {
    pub fn new<'v>(
        list: &'a ElementList,
        node_count: usize,
        vertices: impl Iterator<Item = &'v LocalOrdinal>,
    ) -> Self {
        let mut is_wanted = vec![false; node_count];
        vertices.for_each(|&vertex| is_wanted[vertex as usize] = true);
        let pairs_of = |cell: usize| {
            let wanted = list.vertices(cell).iter().filter(|&&vertex| is_wanted[vertex as usize]);
            wanted.map(move |&vertex| (vertex, cell as LocalOrdinal))
        };
        let pairs: Vec<_> = (0..list.len()).into_par_iter().flat_map_iter(pairs_of).collect();

        let mut starts = vec![0; node_count + 1];
        pairs.iter().for_each(|&(vertex, _)| starts[vertex as usize] += 1);
        (0..node_count).for_each(|node| starts[node + 1] += starts[node]);
        let mut cells = vec![0; pairs.len()];
        for (vertex, cell) in pairs.into_iter().rev() {
            starts[vertex as usize] -= 1;
            cells[starts[vertex as usize]] = cell;
        }
        Self { list, starts, cells }
    }

    /// The cells that have all of these vertices, ascending.
    pub fn having(&self, vertices: &[LocalOrdinal]) -> impl Iterator<Item = usize> {
        let around = |&vertex: &LocalOrdinal| {
            &self.cells[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
        };
        let fewest =
            vertices.iter().map(around).min_by_key(|cells| cells.len()).unwrap_or_default();
        let has_all =
            |&cell: &usize| vertices.iter().all(|vertex| self.list.vertices(cell).contains(vertex));
        fewest.iter().map(|&cell| cell as usize).filter(has_all)
    }
}
