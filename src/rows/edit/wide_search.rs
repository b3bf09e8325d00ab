//! A row search with SIMD instructions, which compares a column with many of the row's at once.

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
        use avx2::{HALF, LONGEST_ROW, WHOLE, in_window, in_windows};
        // SAFETY: the processor has both.
        return unsafe {
            match (stored.len(), from_row_on.first_chunk()) {
                (..=HALF, Some(window)) => {
                    in_window::<HALF, C, S>(window, stored, columns, values, to_local, change)
                }
                (..=WHOLE, Some(window)) => {
                    in_window::<WHOLE, C, S>(window, stored, columns, values, to_local, change)
                }
                (..=LONGEST_ROW, _) => {
                    in_windows(from_row_on, stored, columns, values, to_local, change)
                }
                _ => 0,
            }
        };
    }
    let _ = (from_row_on, stored, columns, values, to_local, change);
    0
}

#[cfg(all(target_arch = "x86_64", not(feature = "local-ordinal-64")))]
mod avx2 {
    use std::arch::x86_64::*;

    /// The columns that are compared at once. A match past the row's end counts as none.
    pub const WHOLE: usize = 32;
    pub const HALF: usize = WHOLE / 2;
    /// Past this, bisection is faster.
    pub const LONGEST_ROW: usize = 8 * WHOLE;
    /// The columns that are all found before any is changed, so that their searches overlap.
    const RUN: usize = 4;

    /// A row of up to `LEN` columns is compared whole, which never mispredicts.
    #[target_feature(enable = "avx2,bmi1")]
    pub fn in_window<const LEN: usize, C: Copy, S: Copy>(
        window: &[u32; WHOLE],
        stored: &mut [S],
        columns: &[C],
        values: &[S],
        to_local: impl Fn(C) -> u32,
        change: impl Fn(&mut S, S),
    ) -> usize {
        let window = Window::<LEN>::new(window);
        in_runs(stored, columns, values, |column| window.position(to_local(column)), change)
    }

    #[target_feature(enable = "avx2,bmi1")]
    pub fn in_windows<C: Copy, S: Copy>(
        from_row_on: &[u32],
        stored: &mut [S],
        columns: &[C],
        values: &[S],
        to_local: impl Fn(C) -> u32,
        change: impl Fn(&mut S, S),
    ) -> usize {
        let (len, (windows, _)) = (stored.len(), from_row_on.as_chunks::<WHOLE>());
        let (row, mut hint) = (&from_row_on[..len], 0);
        let find = |column| {
            let wanted = to_local(column);
            if row.get(hint) != Some(&wanted) {
                let starts = row.iter().step_by(WHOLE).skip(1);
                let k = starts.filter(|&&start| start <= wanted).count();
                hint = match windows.get(k).map(|w| Window::<WHOLE>::new(w).position(wanted)) {
                    Some(position @ ..WHOLE) => k * WHOLE + position,
                    _ => len,
                };
            }
            hint += 1;
            hint - 1
        };
        in_runs(stored, columns, values, find, change)
    }

    #[inline(always)]
    fn in_runs<C: Copy, S: Copy>(
        stored: &mut [S],
        columns: &[C],
        values: &[S],
        mut find: impl FnMut(C) -> usize,
        change: impl Fn(&mut S, S),
    ) -> usize {
        let (mut done, values) = (0, &values[..columns.len()]);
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
        while done < columns.len() {
            let Some(entry) = stored.get_mut(find(columns[done])) else { break };
            change(entry, values[done]);
            done += 1;
        }
        done
    }

    /// `LEN` columns, `HALF` or `WHOLE`. Packing works within the halves of a register, so the lower
    /// halves hold the first half of the columns, and matches come out in order.
    #[derive(Clone, Copy)]
    struct Window<const LEN: usize>([__m256i; 4]);

    impl<const LEN: usize> Window<LEN> {
        #[inline]
        #[target_feature(enable = "avx2,bmi1")]
        fn new(columns: &[u32; WHOLE]) -> Self {
            let fours = bytemuck::cast::<_, [__m128i; 8]>(*columns);
            Self(std::array::from_fn(|k| _mm256_set_m128i(fours[LEN / 8 + k], fours[k])))
        }

        /// The first position of `wanted`, or `LEN`.
        #[inline]
        #[target_feature(enable = "avx2,bmi1")]
        fn position(self, wanted: u32) -> usize {
            let ([a, b, c, d], wanted) = (self.0, _mm256_set1_epi32(wanted as i32));
            let matches = |a, b| {
                _mm256_packs_epi32(_mm256_cmpeq_epi32(a, wanted), _mm256_cmpeq_epi32(b, wanted))
            };
            let bytes = match LEN {
                HALF => matches(a, b),
                _ => _mm256_packs_epi16(matches(a, b), matches(c, d)),
            };
            _mm256_movemask_epi8(bytes).trailing_zeros() as usize / (WHOLE / LEN)
        }
    }
}
