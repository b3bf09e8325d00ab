//! The host's loops over the terms of one row, or of one node's rows.

use crate::device::simd::{CACHE_LINE, prefetch};
use crate::ordinal::LocalOrdinal;
use crate::scalar::{Scalar, power_of_two};

/// How far ahead of a row the matrix is prefetched.
const BYTES_AHEAD: usize = 2048;
/// The rows of a node are read side by side, so this must span several nodes.
const BYTES_AHEAD_OF_NODE: usize = 8192;

#[inline(always)]
fn join<S: Scalar>([a, b, c, d]: [S; 4]) -> S {
    (a + c) + (b + d)
}

/// The sum of a row of `len` terms. `before_run` is told of each eight that are about to be added.
#[inline(always)]
pub fn of_terms<S: Scalar>(len: usize, term: impl Fn(usize) -> S, before_run: impl Fn(usize)) -> S {
    // With lengths known when compiling, rows of a dozen entries are not mostly loop overhead.
    #[inline(always)]
    fn add<S: Scalar>([a, b]: [S; 2], term: &impl Fn(usize) -> S, k: usize) -> [S; 2] {
        [a + term(k), b + term(k + 1)]
    }
    let (mut next, mut other, mut k, term) = ([S::zero(); 2], [S::zero(); 2], 0, &term);
    while k + 8 <= len {
        before_run(k);
        (next, other) = (add(next, term, k), add(other, term, k + 2));
        (next, other) = (add(next, term, k + 4), add(other, term, k + 6));
        k += 8;
    }
    before_run(k);
    if len & 4 != 0 {
        (next, other, k) = (add(next, term, k), add(other, term, k + 2), k + 4);
    }
    if len & 2 != 0 {
        (next, other) = (other, add(next, term, k));
    }
    if len & 1 != 0 {
        next[0] += term(len - 1);
    }
    join([next[0], next[1], other[0], other[1]])
}

/// # Safety
/// There must be a value for each column, and the columns must be positions in `x`.
#[inline(always)]
pub unsafe fn of_row<S: Scalar>(columns: &[LocalOrdinal], values: &[S], x: &[S]) -> S {
    of_terms(
        columns.len(),
        #[inline(always)]
        // SAFETY: the caller's promise.
        |k| unsafe {
            *values.get_unchecked(k) * *x.get_unchecked(*columns.get_unchecked(k) as usize)
        },
        #[inline(always)]
        |k| {
            prefetch_run::<_, 8>(columns, k);
            prefetch_run::<_, 8>(values, k);
        },
    )
}

/// Prefetches as if `items` had `N` more from position `k` on.
#[inline(always)]
pub fn prefetch_run<T, const N: usize>(items: &[T], k: usize) {
    for line in 0..(N * size_of::<T>()).div_ceil(CACHE_LINE) {
        prefetch(items.as_ptr().wrapping_add(k).wrapping_byte_add(BYTES_AHEAD + line * CACHE_LINE));
    }
}

/// The sums of the `SIZE` rows of a node, whose blocks start at `columns`. Four blocks at a time
/// give each row whole rounds of its four sums, which suits the vector unit.
///
/// # Safety
/// There must be `SIZE²` values for each block, and its columns must be positions in `x`.
#[inline(always)]
pub unsafe fn of_node<S: Scalar, const SIZE: usize>(
    columns: &[LocalOrdinal],
    values: &[S],
    x: &[S],
) -> [S; SIZE] {
    let (len, mut sums) = (columns.len() * SIZE, [[S::zero(); 4]; SIZE]);
    // SAFETY: the caller's promise.
    let x_at =
        |column: LocalOrdinal| unsafe { *x.as_ptr().add(column as usize).cast::<[S; SIZE]>() };
    let values_at =
        |row: usize, block: usize| values.as_ptr().wrapping_add(row * len + block * SIZE);
    let prefetch_blocks = |first: usize, count: usize| {
        let ahead = values.as_ptr().wrapping_add(first * SIZE * SIZE);
        for line in 0..(count * size_of::<[[S; SIZE]; SIZE]>()).div_ceil(CACHE_LINE) {
            prefetch(ahead.wrapping_byte_add(BYTES_AHEAD_OF_NODE + line * CACHE_LINE));
        }
    };

    let (runs, rest) = columns.as_chunks::<4>();
    for (run, &[a, b, c, d]) in runs.iter().enumerate() {
        prefetch_blocks(4 * run, 4);
        let x = [x_at(a), x_at(b), x_at(c), x_at(d)];
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the row has these four blocks.
            let values = unsafe { &*values_at(row, 4 * run).cast::<[[S; 4]; SIZE]>() };
            for (values, x) in values.iter().zip(x.as_flattened().as_chunks::<4>().0) {
                let add = |k: usize| sums[k] + values[k] * x[k];
                *sums = [add(0), add(1), add(2), add(3)];
            }
        }
    }
    for (block, &column) in (4 * runs.len()..).zip(rest) {
        prefetch_blocks(block, 1);
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the row has this block.
            let values = unsafe { &*values_at(row, block).cast::<[S; SIZE]>() };
            for (&value, x) in values.iter().zip(x_at(column)) {
                *sums = [sums[1], sums[2], sums[3], sums[0] + value * x];
            }
        }
    }
    sums.map(join)
}

/// A sum of terms that are not negative, which does not depend on their order. Each term is cut
/// into two slices of 30 bits below the largest, as in `spmv.cu`.
#[inline(always)]
pub fn in_any_order(terms: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    /// Adding one of these rounds to a slice's unit, and leaves the slice in the low bits.
    const ROUNDERS: [f64; 2] = [1.5 * power_of_two(52 - 29), 1.5 * power_of_two(52 - 59)];
    let largest = terms.clone().map(|term| term.abs().to_bits() as i64).fold(0, i64::max);
    if largest >= f64::INFINITY.to_bits() as i64 {
        return f64::from_bits(largest as u64);
    }
    let exponent = (largest >> 52) - 1023;
    let (scale, count, mut sums) = (power_of_two(-exponent), terms.len() as u64, [0u64; 2]);
    for term in terms {
        let (scaled, rounded) = (term * scale, term * scale + ROUNDERS[0]);
        sums[0] = sums[0].wrapping_add(rounded.to_bits());
        sums[1] = sums[1].wrapping_add((scaled - (rounded - ROUNDERS[0]) + ROUNDERS[1]).to_bits());
    }
    let slices = |k: usize| sums[k].wrapping_sub(ROUNDERS[k].to_bits().wrapping_mul(count)) as i64;
    let sum = slices(0) as f64 * power_of_two(-29) + slices(1) as f64 * power_of_two(-59);
    sum * power_of_two(exponent)
}
