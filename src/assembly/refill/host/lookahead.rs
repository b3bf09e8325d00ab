//! Asking early for the rows of coming cells, on a mesh that is numbered without locality.
//!
//! Each cell then misses the cache twice in a row, for its rows' offsets and for their values. On
//! other meshes the processor foresees both, and asking would only cost time.

use crate::assembly::plan::host::Plan;
use crate::device::Disjoint;
use crate::device::simd::{CACHE_LINE, prefetch};
use crate::ordinal::Offset;

/// A cell's values are asked for this many cells early, and its offsets twice as many.
const CELLS_AHEAD: usize = 4;

/// The processor foresees the rest of a long row.
const MOST_BYTES_OF_ROW: usize = 8 * CACHE_LINE;

impl Plan {
    #[inline(never)]
    pub(super) fn look_ahead<S>(
        &self,
        position: usize,
        offsets: &[Offset],
        values: Disjoint<'_, S>,
    ) {
        let first_rows = |position: usize| {
            let exists = position < self.order.len();
            let span =
                if exists { self.shape.extent(self.order.cell(position)).rows() } else { 0..0 };
            self.rows.on_host()[span].iter().map(|&row| (row as usize).saturating_mul(self.block))
        };
        first_rows(position + 2 * CELLS_AHEAD)
            .for_each(|row| prefetch(offsets.as_ptr().wrapping_add(row)));
        for row in first_rows(position + CELLS_AHEAD).filter(|&row| row < offsets.len() - 1) {
            let (start, end) = (offsets[row] as usize, offsets[row + self.block] as usize);
            let bytes = ((end - start) * size_of::<S>()).min(MOST_BYTES_OF_ROW);
            for line in 0..=bytes.div_ceil(CACHE_LINE) {
                prefetch(values.address(start).wrapping_byte_add(bytes.min(line * CACHE_LINE)));
            }
        }
    }
}
