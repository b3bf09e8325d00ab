//! A sum of doubles that does not depend on the order of its terms, after Demmel and Nguyen.
//!
//! The binary places are divided into fixed bins of 40. Each term is cut into one slice for each
//! bin, and the slices of a bin are added as integers, which is exact. Only the three bins from
//! that of the largest term down are kept, so a term loses less than 2^-79 of the largest.
//! `binned.cuh` does the same on the GPU.

use bytemuck::{Pod, Zeroable};

use crate::scalar::power_of_two;

const BIN_BITS: i64 = 40;

/// Added to a term's exponent field, so that the last bin ends where the doubles do.
const EXPONENT_SHIFT: i64 = 33;
const LAST_BIN: i64 = 51;

/// The `top` of a sum with an infinity or a NaN. It is so high that all finite slices drop out.
const NOT_FINITE: i64 = LAST_BIN + 3;

/// Terms are scaled to below two, which makes 2^-38 the unit of the top bin.
const TOP_UNIT: i64 = 2 - BIN_BITS;

/// Adding one of these rounds a number to a bin's unit, and leaves the slice in the low bits.
const ROUNDERS: [f64; 3] = [rounder(0), rounder(1), rounder(2)];

const fn rounder(bin: i64) -> f64 {
    1.5 * power_of_two(52 + TOP_UNIT - bin * BIN_BITS)
}

/// The default is the sum of no terms.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BinnedSum {
    /// The sums of the slices in bin `top` and the two below it. In a sum that is not finite, the
    /// counts of positive infinities, negative ones and NaNs.
    bins: [i128; 3],
    top: i64,
    padding: i64,
}

impl BinnedSum {
    /// The slices of this many terms add up within 64 bits.
    pub const MOST_TERMS_AT_ONCE: usize = 1 << 23;

    pub fn new(top: i64, bins: [i64; 3]) -> Self {
        Self { bins: bins.map(i128::from), top, padding: 0 }
    }

    /// From bins that may exceed 64 bits, each given as its last 40 bits and the carry above them.
    pub fn with_carries(top: i64, carries: [i64; 3], rests: [i64; 3]) -> Self {
        let bin = |k: usize| (i128::from(carries[k]) << BIN_BITS) + i128::from(rests[k]);
        Self { bins: [0, 1, 2].map(bin), top, padding: 0 }
    }

    /// The sum of the terms of both. This is associative and commutative.
    #[inline]
    pub fn join(self, other: Self) -> Self {
        let (mut high, low) = if self.top < other.top { (other, self) } else { (self, other) };
        let shared = high.bins.iter_mut().skip((high.top - low.top) as usize);
        shared.zip(low.bins).for_each(|(bin, slices)| *bin += slices);
        high
    }

    /// Adds up to [`MOST_TERMS_AT_ONCE`](Self::MOST_TERMS_AT_ONCE) terms. They usually fit the bins
    /// so far, and then take one pass.
    #[inline(always)]
    pub fn add(&mut self, terms: impl ExactSizeIterator<Item = f64> + Clone) {
        let mut top = terms.clone().next().map_or(0, top_bin).max(self.top);
        let bins = loop {
            if top == NOT_FINITE {
                break count_not_finite(terms);
            }
            match slice(terms.clone(), top) {
                Some(bins) => break bins,
                None => top = terms.clone().map(top_bin).fold(top, i64::max),
            }
        };
        *self = self.join(Self::new(top, bins));
    }

    /// The nearest double.
    pub fn value(self) -> f64 {
        let [high, middle, low] = self.bins;
        if self.top == NOT_FINITE {
            return match (high > 0, middle > 0, low > 0) {
                (true, false, false) => f64::INFINITY,
                (false, true, false) => f64::NEG_INFINITY,
                _ => f64::NAN,
            };
        }
        let upper = (high << BIN_BITS) + middle + (low >> BIN_BITS);
        let rest = low & ((1 << BIN_BITS) - 1);
        let in_middle_units = match upper.checked_mul(1 << BIN_BITS) {
            Some(shifted) => (shifted + rest) as f64 * power_of_two(-BIN_BITS),
            // So far down, the rest only breaks a tie.
            None => (upper | i128::from(rest != 0)) as f64,
        };
        in_middle_units * power_of_two(TOP_UNIT - BIN_BITS) / scale(self.top)
    }
}

/// The highest bin in which `term` may have a slice.
#[inline(always)]
fn top_bin(term: f64) -> i64 {
    let bin = ((term.abs().to_bits() >> 52) as i64 + EXPONENT_SHIFT) / BIN_BITS;
    if bin > LAST_BIN { NOT_FINITE } else { bin }
}

/// The factor that takes the terms that fit bin `top` to below two.
#[inline(always)]
fn scale(top: i64) -> f64 {
    power_of_two(1023 - (top + 1) * BIN_BITS + EXPONENT_SHIFT + 1)
}

/// The sums of the slices in the three bins from `top` down, unless a term is too large for them.
#[inline(always)]
fn slice(terms: impl ExactSizeIterator<Item = f64>, top: i64) -> Option<[i64; 3]> {
    /// Set in every double that is not below two.
    const TWO_OR_MORE: u64 = 1 << 62;
    let (scale, count, mut all_bits, mut sums) = (scale(top), terms.len() as u64, 0, [0u64; 3]);
    for term in terms {
        let rest = term * scale;
        all_bits |= rest.to_bits();
        let rest = cut(&mut sums[0], rest, ROUNDERS[0]);
        let rest = cut(&mut sums[1], rest, ROUNDERS[1]);
        cut(&mut sums[2], rest, ROUNDERS[2]);
    }
    let slices = |bin: usize| sums[bin].wrapping_sub(ROUNDERS[bin].to_bits().wrapping_mul(count));
    (all_bits & TWO_OR_MORE == 0).then(|| [0, 1, 2].map(|bin| slices(bin) as i64))
}

/// Adds the bits of `rest + rounder` to `sum`, and returns what that rounding left of `rest`.
#[inline(always)]
fn cut(sum: &mut u64, rest: f64, rounder: f64) -> f64 {
    let rounded = rest + rounder;
    *sum = sum.wrapping_add(rounded.to_bits());
    rest - (rounded - rounder)
}

fn count_not_finite(terms: impl Iterator<Item = f64>) -> [i64; 3] {
    let mut counts = [0; 3];
    for term in terms.filter(|term| !term.is_finite()) {
        counts[if term.is_nan() { 2 } else { usize::from(term < 0.0) }] += 1;
    }
    counts
}
