//! The host's fast way through a call: comparing a column with much of its row at once.

use crate::ordinal::LocalOrdinal;

/// Changes the `stored` values of a row by the first `values`, and returns how many. It stops at
/// or before the first column that is not in the row, and does nothing if the row is very long or
/// the processor lacks the instructions. `from_row_on` has the row's columns and all later ones.
#[inline(always)]
pub fn change_found<C: Copy, S: Copy>(
    from_row_on: &[LocalOrdinal],
    stored: &mut [S],
    columns: &[C],
    values: &[S],
    to_local: impl Fn(C) -> LocalOrdinal,
    change: impl Fn(&mut S, S),
) -> usize {
    #[cfg(all(target_arch = "x86_64", not(feature = "local-ordinal-64")))]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") {
        // SAFETY: the processor has both.
        return unsafe {
            avx2::change_found(from_row_on, stored, columns, values, to_local, change)
        };
    }
    let _ = (from_row_on, stored, columns, values, to_local, change);
    0
}

#[cfg(all(target_arch = "x86_64", not(feature = "local-ordinal-64")))]
mod avx2 {
    use std::arch::x86_64::*;

    /// The columns that are compared at once. A match past the row's end counts as none.
    const WINDOW: usize = 32;
    /// Past this, bisection is faster.
    const LONGEST_ROW: usize = 8 * WINDOW;
    /// The columns that are all found before any is changed, so that their searches overlap.
    const RUN: usize = 4;

    #[target_feature(enable = "avx2,bmi1")]
    pub fn change_found<C: Copy, S: Copy>(
        from_row_on: &[u32],
        stored: &mut [S],
        columns: &[C],
        values: &[S],
        to_local: impl Fn(C) -> u32,
        change: impl Fn(&mut S, S),
    ) -> usize {
        let (len, (windows, _)) = (stored.len(), from_row_on.as_chunks::<WINDOW>());
        match windows {
            // A short row is compared whole, which never mispredicts.
            [window, ..] if len <= WINDOW / 2 => {
                let find = |column| position_in_half(window, to_local(column));
                in_runs(stored, columns, values, find, change)
            }
            [window, ..] if len <= WINDOW => {
                let find = |column| position_in(window, to_local(column));
                in_runs(stored, columns, values, find, change)
            }
            _ if len <= LONGEST_ROW => {
                let (row, mut hint) = (&from_row_on[..len], 0);
                let find = |column| {
                    let wanted = to_local(column);
                    if row.get(hint) != Some(&wanted) {
                        let starts = row.iter().step_by(WINDOW).skip(1);
                        let k = starts.filter(|&&start| start <= wanted).count();
                        hint = match windows.get(k).map_or(WINDOW, |w| position_in(w, wanted)) {
                            WINDOW => len,
                            position => k * WINDOW + position,
                        };
                    }
                    hint += 1;
                    hint - 1
                };
                in_runs(stored, columns, values, find, change)
            }
            _ => 0,
        }
    }

    #[inline(always)]
    fn in_runs<C: Copy, S: Copy>(
        stored: &mut [S],
        columns: &[C],
        values: &[S],
        mut find: impl FnMut(C) -> usize,
        change: impl Fn(&mut S, S),
    ) -> usize {
        let mut done = 0;
        for (columns, values) in
            columns.as_chunks::<RUN>().0.iter().zip(values.as_chunks::<RUN>().0)
        {
            let mut positions = [0; RUN];
            for k in 0..RUN {
                positions[k] = find(columns[k]);
            }
            if positions.iter().any(|&position| position >= stored.len()) {
                return done;
            }
            for k in 0..RUN {
                change(&mut stored[positions[k]], values[k]);
            }
            done += RUN;
        }
        for (&column, &value) in columns[done..].iter().zip(&values[done..]) {
            let Some(entry) = stored.get_mut(find(column)) else { break };
            change(entry, value);
            done += 1;
        }
        done
    }

    /// The first position of `wanted` in the first half of the window, or half of [`WINDOW`].
    #[inline]
    #[target_feature(enable = "avx2,bmi1")]
    fn position_in_half(window: &[u32; WINDOW], wanted: u32) -> usize {
        let wanted = _mm256_set1_epi32(wanted as i32);
        let [a, b, ..] = bytemuck::cast::<_, [__m256i; 4]>(*window);
        let matches =
            |run| _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(run, wanted)));
        (matches(a) | matches(b) << 8 | 1 << 16).trailing_zeros() as usize
    }

    /// The first position of `wanted`, or [`WINDOW`].
    #[inline]
    #[target_feature(enable = "avx2,bmi1")]
    fn position_in(window: &[u32; WINDOW], wanted: u32) -> usize {
        let wanted = _mm256_set1_epi32(wanted as i32);
        let [a, b, c, d] = bytemuck::cast::<_, [__m256i; 4]>(*window);
        let low = _mm256_packs_epi32(_mm256_cmpeq_epi32(a, wanted), _mm256_cmpeq_epi32(b, wanted));
        let high = _mm256_packs_epi32(_mm256_cmpeq_epi32(c, wanted), _mm256_cmpeq_epi32(d, wanted));
        // Packing works within halves of a register, which this undoes.
        let in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
        let matches = _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), in_order);
        _mm256_movemask_epi8(matches).trailing_zeros() as usize
    }
}
