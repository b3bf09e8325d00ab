use std::ops::Range;

use super::{Operand, Product, Rows, Strided};
use crate::device::simd::prefetch_successors;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

pub fn multiply<S: Scalar>(
    device: &Device,
    product: &Product<'_, S>,
    x: Strided<&Buffer<S>>,
    y: Strided<&mut Buffer<S>>,
) -> Result<()> {
    product.check(&x, &y);
    let Operand { pattern, values, entries, conjugate } = product.matrix;
    let (columns, values) = (pattern.columns.on_host(), values.on_host());
    let (first, stride) = (product.columns.start, x.stride);
    let x = x.buffer.on_host().get(x.start..).unwrap_or_default();

    if entries.is_none() && !conjugate && stride == 1 && first == 0 {
        each_row(
            device,
            product,
            y,
            #[inline(always)]
            move |span| {
                // SAFETY: `each_row` passes only entries of the pattern, which all have values, and whose
                // columns are in `product.columns`, which `x` covers.
                unsafe {
                    sparse_dot(columns.get_unchecked(span.clone()), values.get_unchecked(span), x)
                }
            },
        );
    } else {
        let term = |entry: usize| {
            let value = values[entries.map_or(entry, |entries| entries.on_host()[entry] as usize)];
            (if conjugate { value.conjugate() } else { value })
                * x[(columns[entry] as usize - first) * stride]
        };
        each_row(device, product, y, |span| span.fold(S::zero(), |sum, entry| sum + term(entry)));
    }
    Ok(())
}

/// # Safety
/// The columns must be positions in `x`.
#[inline(always)]
unsafe fn sparse_dot<S: Scalar>(columns: &[LocalOrdinal], values: &[S], x: &[S]) -> S {
    const RUN: usize = 8;
    // SAFETY: the caller's promise.
    let term =
        |column: LocalOrdinal, value: S| value * unsafe { *x.get_unchecked(column as usize) };
    let (mut even, mut odd) = (S::zero(), S::zero());
    // With lengths known when compiling, rows of a dozen entries are not mostly loop overhead.
    let mut add = |columns: &[LocalOrdinal], values: &[S]| {
        for (columns, values) in columns.as_chunks::<2>().0.iter().zip(values.as_chunks::<2>().0) {
            even += term(columns[0], values[0]);
            odd += term(columns[1], values[1]);
        }
    };
    let ((column_runs, mut columns), (value_runs, mut values)) =
        (columns.as_chunks::<RUN>(), values.as_chunks::<RUN>());
    for (columns, values) in column_runs.iter().zip(value_runs) {
        prefetch_successors(columns);
        prefetch_successors(values);
        add(columns, values);
    }
    for len in [4, 2] {
        if let (Some(columns), Some(values)) = (columns.split_off(..len), values.split_off(..len)) {
            prefetch_successors(columns);
            prefetch_successors(values);
            add(columns, values);
        }
    }
    if let ([column], [value]) = (columns, values) {
        even += term(*column, *value);
    }
    even + odd
}

/// Updates `y` with the `sum` of the entries that each row has in `product.columns`.
#[inline(always)]
fn each_row<S: Scalar>(
    device: &Device,
    product: &Product<'_, S>,
    y: Strided<&mut Buffer<S>>,
    sum: impl Fn(Range<usize>) -> S + Copy + Sync,
) {
    let (pattern, stride) = (product.matrix.pattern, y.stride);
    let (offsets, y) =
        (pattern.offsets.on_host(), y.buffer.on_host_mut().get_mut(y.start..).unwrap_or_default());
    match &product.rows {
        Rows::Listed(rows) => {
            let update = Update::new(product, sum);
            for row in rows.on_host().iter().map(|&row| row as usize) {
                update.row(pattern.span(row), &mut y[row * stride]);
            }
        }
        Rows::Range(rows) => {
            let (threads, offsets, len) = (device.pool(), &offsets[rows.start..], y.len());
            let shares = threads.split_by(rows.len(), |k| k + (offsets[k] - offsets[0]) as usize);
            threads.each_piece(
                shares,
                y,
                |k| len.min(k * stride),
                |share, y| {
                    let (update, stride) = (Update::new(product, sum), stride);
                    for (k, bounds) in offsets[share.start..=share.end].windows(2).enumerate() {
                        update.row(bounds[0] as usize..bounds[1] as usize, &mut y[k * stride]);
                    }
                },
            );
        }
    }
}

/// What the loop over rows needs, by value so that it stays in registers.
struct Update<'a, S, F> {
    columns: &'a [LocalOrdinal],
    /// `None` for all columns.
    kept: Option<Range<usize>>,
    alpha: S,
    beta: S,
    sum: F,
}

impl<'a, S: Scalar, F: Fn(Range<usize>) -> S> Update<'a, S, F> {
    #[inline(always)]
    fn new(product: &Product<'a, S>, sum: F) -> Self {
        let (pattern, alpha, beta) = (product.matrix.pattern, product.alpha, product.beta);
        let kept = Some(product.columns.clone()).filter(|kept| *kept != (0..pattern.width));
        Self { columns: pattern.columns.on_host(), kept, alpha, beta, sum }
    }

    #[inline(always)]
    fn row(&self, Range { mut start, mut end }: Range<usize>, y: &mut S) {
        if let Some(kept) = &self.kept {
            while kept.start > 0 && start < end && (self.columns[start] as usize) < kept.start {
                start += 1;
            }
            while start < end && self.columns[end - 1] as usize >= kept.end {
                end -= 1;
            }
        }
        let scaled = self.alpha * (self.sum)(start..end);
        *y = if self.beta.is_zero() { scaled } else { scaled + self.beta * *y };
    }
}

pub fn sum_moduli<S: Scalar>(
    device: &Device,
    matrix: Operand<'_, S>,
    rows: Range<usize>,
    sums: &mut Buffer<f64>,
) -> Result<()> {
    let position =
        |entry: usize| matrix.entries.map_or(entry, |entries| entries.on_host()[entry] as usize);
    device.pool().each_mut(sums.on_host_mut(), |share, sums| {
        for (k, sum) in share.zip(sums) {
            let moduli = matrix
                .pattern
                .span(rows.start + k)
                .map(|entry| matrix.values.on_host()[position(entry)].modulus());
            *sum = moduli.fold(0.0, |sum, modulus| sum + modulus);
        }
    });
    Ok(())
}

/// A sum of terms that are not negative, each rounded to a whole fraction of the largest.
fn sum_in_any_order(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    /// As `parts_of_largest` in `spmv.cu`.
    const PARTS_OF_LARGEST: f64 = (1 << 30) as f64;
    /// Adding this rounds a fraction to whole parts, and leaves their number in the low bits. That
    /// and a plain comparison are over twice as fast as `as i64` and `f64::max`.
    const SHIFT: f64 = (1 << 22) as f64;
    let largest = terms.clone().fold(f64::MIN_POSITIVE, |a, b| if b > a { b } else { a });
    let parts_of = |term: f64| (term / largest + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits());
    terms.map(parts_of).fold(0, u64::wrapping_add) as i64 as f64 / PARTS_OF_LARGEST * largest
}

pub fn row_sizes<S: Scalar>(
    device: &Device,
    matrix: Operand<'_, S>,
    sizes: &mut Buffer<f64>,
) -> Result<()> {
    let values = matrix.values.on_host();
    device.pool().each_mut(sizes.on_host_mut(), |rows, sizes| {
        for (row, size) in rows.zip(sizes) {
            *size = sum_in_any_order(values[matrix.pattern.span(row)].iter().map(|a| a.modulus()));
        }
    });
    Ok(())
}

pub fn rounding_errors<S: Scalar>(
    device: &Device,
    matrix: Operand<'_, S>,
    x: [&Buffer<S>; 2],
    errors: &mut Buffer<f64>,
) -> Result<()> {
    let (columns, values) = (matrix.pattern.columns.on_host(), matrix.values.on_host());
    let [owned, ghosts] = x.map(Buffer::on_host);
    let term = |entry: usize| {
        let column = columns[entry] as usize;
        let x = owned.get(column).unwrap_or_else(|| &ghosts[column - owned.len()]);
        values[entry].modulus() * x.modulus()
    };
    device.pool().each_mut(errors.on_host_mut(), |rows, errors| {
        for (span, error) in rows.map(|row| matrix.pattern.span(row)).zip(errors) {
            *error = (1.0 + (span.len() as f64).sqrt()) * sum_in_any_order(span.map(term));
        }
    });
    Ok(())
}
