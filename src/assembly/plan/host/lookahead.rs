//! Asking early for the rows of coming cells, on a mesh that is numbered without locality.
//!
//! Each cell then misses the cache twice in turn, for its rows' offsets and for their values. On
//! other meshes the processor foresees both, and asking would only cost time.

use rustc_hash::FxHashSet;

use super::Plan;
use crate::assembly::setup::incidence::Incidence;
use crate::device::Disjoint;
use crate::device::simd::{CACHE_LINE, prefetch};
use crate::ordinal::Offset;

/// A cell's values are asked for this many turns early, and its offsets twice as many.
const TURNS_AHEAD: usize = 4;

/// The processor foresees the rest of a long row.
const MOST_BYTES_OF_ROW: usize = 8 * CACHE_LINE;

/// Whether cells that follow each other seldom have rows that lie near each other, from a sample.
pub(super) fn is_scattered(set: &Incidence) -> bool {
    const SAMPLED_CELLS: usize = 1024;
    const ROWS_PER_STRETCH: usize = 16;
    const LEAST_USES_OF_STRETCH: usize = 4;
    let turns = (set.sequence.len() / 2..set.sequence.len()).take(SAMPLED_CELLS);
    let cell_rows = turns.flat_map(|turn| set.shape.shape.rows.span(set.sequence.cell(turn)));
    let stretches = cell_rows.map(|k| set.rows.on_host()[k] as usize / ROWS_PER_STRETCH);
    stretches.clone().count() < LEAST_USES_OF_STRETCH * FxHashSet::from_iter(stretches).len()
}

impl Plan {
    #[inline(never)]
    pub(super) fn look_ahead<S>(&self, turn: usize, offsets: &[Offset], values: Disjoint<'_, S>) {
        let first_rows = |turn: usize| {
            let exists = turn < self.sequence.len();
            let span =
                if exists { self.shape.shape.rows.span(self.sequence.cell(turn)) } else { 0..0 };
            self.rows.on_host()[span].iter().map(|&row| (row as usize).saturating_mul(self.block))
        };
        first_rows(turn + 2 * TURNS_AHEAD)
            .for_each(|row| prefetch(offsets.as_ptr().wrapping_add(row)));
        for row in first_rows(turn + TURNS_AHEAD).filter(|&row| row < offsets.len() - 1) {
            let (start, end) = (offsets[row] as usize, offsets[row + self.block] as usize);
            let bytes = ((end - start) * size_of::<S>()).min(MOST_BYTES_OF_ROW);
            for line in 0..=bytes.div_ceil(CACHE_LINE) {
                prefetch(values.address(start).wrapping_byte_add(bytes.min(line * CACHE_LINE)));
            }
        }
    }
}
