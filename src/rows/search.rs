//! The row search. `kernels/sparsemble.cuh` has the same search for the GPU.

/// Sorted rows up to this length are scanned; longer ones are bisected.
const LONGEST_SCANNED_ROW: usize = 16;

/// The position of `wanted` in `indices`, or their length if it is not there.
///
/// The `hint` is tried first and ignored if out of range; a good one is the last hit plus one.
/// Unless the hint is right, the first of repeated indices is found.
///
/// ```
/// use sparsemble::find_rel_offset;
///
/// let columns = [2, 3, 7, 9];
/// assert_eq!(find_rel_offset(&columns, 7, 0, true), 2);
/// assert_eq!(find_rel_offset(&columns, 8, 3, true), columns.len());
/// ```
#[inline(always)]
pub fn find_rel_offset<I: Copy + Ord>(
    indices: &[I],
    wanted: I,
    hint: usize,
    is_sorted: bool,
) -> usize {
    if indices.get(hint) == Some(&wanted) {
        return hint;
    }
    if !is_sorted || indices.len() <= LONGEST_SCANNED_ROW {
        return indices.iter().position(|&index| index == wanted).unwrap_or(indices.len());
    }
    let position = indices.partition_point(|&index| index < wanted);
    if indices.get(position) == Some(&wanted) { position } else { indices.len() }
}
