use std::ops::Range;

use super::{Operand, Product, Rows, Strided};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::simd::prefetch_successors;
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
        // SAFETY: `each_row` passes only entries whose columns are in `product.columns`, which `x` covers.
        each_row(device, product, y, |span| unsafe {
            sparse_dot(&columns[span.clone()], &values[span], x)
        });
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
    prefetch_successors(columns);
    prefetch_successors(values);
    // SAFETY: the caller's promise.
    let term =
        |column: LocalOrdinal, value: S| value * unsafe { *x.get_unchecked(column as usize) };
    let ((columns, last_column), (values, last_value)) =
        (columns.as_chunks::<2>(), values.as_chunks::<2>());
    let (mut even, mut odd) = (S::zero(), S::zero());
    for (columns, values) in columns.iter().zip(values) {
        even += term(columns[0], values[0]);
        odd += term(columns[1], values[1]);
    }
    if let ([column], [value]) = (last_column, last_value) {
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
    sum: impl Fn(Range<usize>) -> S + Sync,
) {
    let (pattern, Range { start: low, end: high }) =
        (product.matrix.pattern, product.columns.clone());
    let (offsets, columns) = (pattern.offsets.on_host(), pattern.columns.on_host());
    let (alpha, beta, is_whole) = (product.alpha, product.beta, low == 0 && high == pattern.width);
    let update = |row: usize, y: &mut S| {
        let (mut start, mut end) = (offsets[row] as usize, offsets[row + 1] as usize);
        let reaches_out =
            || (low > 0 && (columns[start] as usize) < low) || columns[end - 1] as usize >= high;
        if !is_whole && start < end && reaches_out() {
            start +=
                columns[start..end].iter().take_while(|&&column| (column as usize) < low).count();
            end -= columns[start..end]
                .iter()
                .rev()
                .take_while(|&&column| column as usize >= high)
                .count();
        }
        let scaled = alpha * sum(start..end);
        *y = if beta.is_zero() { scaled } else { scaled + beta * *y };
    };

    let (stride, y) = (y.stride, y.buffer.on_host_mut().get_mut(y.start..).unwrap_or_default());
    match &product.rows {
        Rows::Listed(rows) => rows
            .on_host()
            .iter()
            .for_each(|&row| update(row as usize, &mut y[row as usize * stride])),
        Rows::Range(rows) => {
            let (threads, first, len) = (device.pool(), rows.start, y.len());
            let shares = threads
                .split_by(rows.len(), |k| k + (offsets[first + k] - offsets[first]) as usize);
            threads.each_piece(
                shares,
                y,
                |k| len.min(k * stride),
                |share, y| {
                    share.zip(y.iter_mut().step_by(stride)).for_each(|(k, y)| update(first + k, y));
                },
            );
        }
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
