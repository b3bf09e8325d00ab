//! The order of a set of cells by id, in which they contribute.

use std::sync::Arc;

use rayon::slice::ParallelSliceMut;

use super::Cells;
use super::shape::Shape;
use crate::device::Device;
use crate::ordinal::LocalOrdinal;

/// A *cell* is numbered as the caller gave it; its *turn* is its place in order of id.
pub(super) struct Sequence {
    /// The sizes by cell.
    pub shape: Shape,
    /// The sizes by turn.
    pub shape_by_turn: Shape,
    first_id: u64,
    ids: Option<Arc<Vec<u64>>>,
    /// The cell of each turn and the turn of each cell, unless they are the same.
    permutation: Option<[Vec<LocalOrdinal>; 2]>,
}

impl Sequence {
    /// Cells without ids of their own count from `first_id`.
    pub fn new(cells: &Cells, first_id: u64, device: &Device) -> Self {
        let permutation = cells.ids.as_ref().filter(|ids| !ids.is_sorted()).map(|ids| {
            let mut sorted: Vec<_> = ids.iter().copied().zip(0..).collect();
            device.install(|| sorted.par_sort_unstable());
            let cells: Vec<LocalOrdinal> = sorted.into_iter().map(|(_, cell)| cell).collect();
            let mut turns = vec![0; cells.len()];
            cells.iter().zip(0..).for_each(|(&cell, turn)| turns[cell as usize] = turn);
            [cells, turns]
        });
        let shape = cells.shape();
        let shape_by_turn =
            permutation.as_ref().map_or_else(|| shape.clone(), |[cells, _]| shape.select(cells));
        Self { shape, shape_by_turn, first_id, ids: cells.ids.clone(), permutation }
    }

    pub fn len(&self) -> usize {
        self.shape.cells
    }

    #[inline]
    pub fn id(&self, cell: usize) -> u64 {
        self.ids.as_ref().map_or(self.first_id + cell as u64, |ids| ids[cell])
    }

    #[inline]
    pub fn cell(&self, turn: usize) -> usize {
        self.cells().map_or(turn, |cells| cells[turn] as usize)
    }

    /// The cell of each turn, unless the cells came in order.
    #[inline]
    pub fn cells(&self) -> Option<&[LocalOrdinal]> {
        self.permutation.as_ref().map(|[cells, _]| &cells[..])
    }

    #[inline]
    pub fn turn(&self, cell: usize) -> usize {
        self.turns().map_or(cell, |turns| turns[cell] as usize)
    }

    /// The turn of each cell, unless the cells came in order.
    #[inline]
    pub fn turns(&self) -> Option<&[LocalOrdinal]> {
        self.permutation.as_ref().map(|[_, turns]| &turns[..])
    }

    /// The cells that share their id with another, those of one id together.
    pub fn cells_with_repeated_ids(&self) -> Vec<usize> {
        let has_next_id = |turn: usize| {
            turn + 1 < self.len() && self.id(self.cell(turn)) == self.id(self.cell(turn + 1))
        };
        let is_repeated = |&turn: &usize| has_next_id(turn) || (turn > 0 && has_next_id(turn - 1));
        let candidates = if self.ids.is_some() { self.len() } else { 0 };
        (0..candidates).filter(is_repeated).map(|turn| self.cell(turn)).collect()
    }

    pub fn bytes(&self) -> usize {
        self.permutation.iter().flatten().map(|order| size_of_val(&order[..])).sum()
    }
}
