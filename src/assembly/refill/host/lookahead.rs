//! Prefetching for coming cells, where the processor does not foresee what they need.

use crate::assembly::plan::host::Plan;
use crate::device::Disjoint;
use crate::device::simd::{CACHE_LINE, prefetch};
use crate::ordinal::{LocalOrdinal, Offset};

/// A cell's values are asked for this many cells early, and its offsets twice as many.
const CELLS_AHEAD: usize = 4;

/// The processor foresees the rest of a long row.
const MOST_BYTES_OF_ROW: usize = 8 * CACHE_LINE;

impl Plan {
    /// For a mesh that is numbered without locality. Each cell there misses the cache twice in a
    /// row, for its rows' offsets and for their values. On other meshes this would only cost time.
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

/// Prefetches the plan of a later cell, given this one's, where cells lie in order. Beside the many
/// values of blocks, the processor overlooks these short arrays.
#[inline(always)]
pub(super) fn look_ahead_in_order(
    rows: &[LocalOrdinal],
    marks: &[u8],
    slots: &[u8],
    offsets: &[Offset],
    block: usize,
) {
    prefetch(rows.as_ptr().wrapping_add(CELLS_AHEAD * rows.len()));
    prefetch(marks.as_ptr().wrapping_add(CELLS_AHEAD * marks.len()));
    prefetch(slots.as_ptr().wrapping_add(CELLS_AHEAD * slots.len()));
    let later_offsets = offsets.as_ptr().wrapping_add(CELLS_AHEAD * block);
    for &row in rows {
        prefetch(later_offsets.wrapping_add((row as usize).wrapping_mul(block)));
    }
}
