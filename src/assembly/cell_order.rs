//! The order of a set of cells by id, in which they contribute.

use std::sync::Arc;

use rayon::slice::ParallelSliceMut;

use super::Cells;
use super::shape::Shape;
use crate::device::Device;
use crate::ordinal::LocalOrdinal;

/// A *cell* is numbered as the caller gave it. Its *position* is its place in order of id.
pub(super) struct CellOrder {
    /// The sizes by cell.
    pub shape: Shape,
    /// The sizes by position.
    pub sorted_shape: Shape,
    first_id: u64,
    ids: Option<Arc<Vec<u64>>>,
    /// The cell at each position and the position of each cell, unless they are the same.
    permutation: Option<[Vec<LocalOrdinal>; 2]>,
}

impl CellOrder {
    /// Cells without ids of their own count from `first_id`.
    pub fn new(cells: &Cells, first_id: u64, device: &Device) -> Self {
        let permutation = cells.ids.as_ref().filter(|ids| !ids.is_sorted()).map(|ids| {
            let mut sorted: Vec<_> = ids.iter().copied().zip(0..).collect();
            device.install(|| sorted.par_sort_unstable());
            let cells: Vec<LocalOrdinal> = sorted.into_iter().map(|(_, cell)| cell).collect();
            let mut positions = vec![0; cells.len()];
            cells.iter().zip(0..).for_each(|(&cell, position)| positions[cell as usize] = position);
            [cells, positions]
        });
        let shape = cells.shape.clone();
        let sorted_shape =
            permutation.as_ref().map_or_else(|| shape.clone(), |[cells, _]| shape.select(cells));
        Self { shape, sorted_shape, first_id, ids: cells.ids.clone(), permutation }
    }

    pub fn len(&self) -> usize {
        self.shape.cells()
    }

    #[inline]
    pub fn id(&self, cell: usize) -> u64 {
        self.ids.as_ref().map_or(self.first_id + cell as u64, |ids| ids[cell])
    }

    #[inline]
    pub fn cell(&self, position: usize) -> usize {
        self.cells().map_or(position, |cells| cells[position] as usize)
    }

    /// The cell at each position, unless the cells came in order.
    #[inline]
    pub fn cells(&self) -> Option<&[LocalOrdinal]> {
        self.permutation.as_ref().map(|[cells, _]| &cells[..])
    }

    #[inline]
    pub fn position(&self, cell: usize) -> usize {
        self.positions().map_or(cell, |positions| positions[cell] as usize)
    }

    /// The position of each cell, unless the cells came in order.
    #[inline]
    pub fn positions(&self) -> Option<&[LocalOrdinal]> {
        self.permutation.as_ref().map(|[_, positions]| &positions[..])
    }

    /// The cells that share their id with another, those of one id together.
    pub fn cells_with_repeated_ids(&self) -> Vec<usize> {
        let has_next_id = |position: usize| {
            position + 1 < self.len()
                && self.id(self.cell(position)) == self.id(self.cell(position + 1))
        };
        let is_repeated = |&position: &usize| {
            has_next_id(position) || (position > 0 && has_next_id(position - 1))
        };
        let candidates = if self.ids.is_some() { self.len() } else { 0 };
        (0..candidates).filter(is_repeated).map(|position| self.cell(position)).collect()
    }

    pub fn bytes(&self) -> usize {
        self.permutation.iter().flatten().map(|order| size_of_val(&order[..])).sum()
    }
}
