mod batch;
mod sums;
mod unite;

use std::ops::Range;

use sums::{Blocks, RowSums, Singles, Term};
pub use unite::unite;

use super::{Factors, Refill};
use crate::device::simd::vectorized;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// A window's terms lie in few of the rows, so each thread's share is cut again, for idle threads
/// to take.
const PIECES_OF_SHARE: usize = 16;

pub fn multiply<S: Scalar>(
    device: &Device,
    factors: &Factors,
    pattern: &Pattern,
    refill: &Refill<'_, S>,
    values: &mut Buffer<S>,
) -> Result<()> {
    let (threads, [m, k, n], rows) = (device.pool(), factors.shape, &refill.rows);
    let product = Product { factors, pattern, refill, own: refill.own_blocks(factors, values) };
    let multiply_rows = match [k, n] {
        [1, 1] => Product::rows::<Singles<S>>,
        [2, 2] => Product::rows::<Blocks<2, 2>>,
        [2, 3] => Product::rows::<Blocks<2, 3>>,
        [3, 3] => Product::rows::<Blocks<3, 3>>,
        [3, 6] => Product::rows::<Blocks<3, 6>>,
        _ => unreachable!("the shape is one of `SHAPES`"),
    };
    let (first, starts) = (rows.positions.start, &rows.starts.on_host()[rows.positions.start..]);
    let start = |k: usize| (starts[k] - starts[0]) as usize * m * n;
    let mut shares = threads.split_by(rows.positions.len(), start);
    if refill.window.is_some() && shares.len() > 1 {
        let (count, len) = (shares.len() * PIECES_OF_SHARE, rows.positions.len());
        shares = (0..count).map(|piece| len * piece / count..len * (piece + 1) / count).collect();
    }
    let work = |share: Range<usize>, values: &mut [S]| {
        multiply_rows(&product, first + share.start..first + share.end, values)
    };
    threads.each_piece(shares, values.on_host_mut(), start, work).into_iter().collect()
}

struct Product<'a, S> {
    factors: &'a Factors,
    pattern: &'a Pattern,
    refill: &'a Refill<'a, S>,
    /// The right factor's blocks that were not received.
    own: usize,
}

impl<'a, S: Scalar> Product<'a, S> {
    fn rows<Sums: RowSums<S>>(&self, positions: Range<usize>, values: &mut [S]) -> Result<()> {
        let Self { factors, pattern, refill, .. } = *self;
        let (rows, starts) = (refill.rows.rows.map(Buffer::on_host), refill.rows.starts.on_host());
        let (mut sums, size) = (Sums::new(factors)?, factors.shape[0] * Sums::BLOCK[1]);
        let (mut order, height) = (Vec::new(), factors.terms().rows());
        vectorized(
            #[inline(always)]
            || {
                for position in positions.clone() {
                    let row = rows.map_or(position, |rows| rows[position] as usize);
                    if row >= height {
                        continue;
                    }
                    let (columns, span) = (pattern.row(row), self.span(row));
                    let start = (starts[position] - starts[positions.start]) as usize;
                    let values = &mut values[start * size..][..columns.len() * size];
                    if !refill.resumes() {
                        values.fill(S::zero());
                    }
                    self.find_order(row, &mut order);
                    match order.is_empty() && self.is_all_here(row) {
                        _ if span.is_empty() => {}
                        true => sums.add(
                            columns,
                            values,
                            span.len(),
                            self.stored_terms(Sums::BLOCK, span),
                        ),
                        false => {
                            let term = self.terms(Sums::BLOCK, row, span.start);
                            // A transposed row's terms lie far apart, and a short loop has more of
                            // their loads in flight than the sums would.
                            for k in 0..if factors.is_transposed { span.len() } else { 0 } {
                                term(k).prefetch();
                            }
                            sums.add(
                                columns,
                                values,
                                span.len(),
                                #[inline(always)]
                                |k| term(*order.get(k).unwrap_or(&k)),
                            )
                        }
                    }
                }
            },
        );
        Ok(())
    }

    /// The slots of a left row in the order of their places, or none if it needs no sorting.
    #[inline(always)]
    fn find_order(&self, row: usize, order: &mut Vec<usize>) {
        let Some(places) = &self.factors.places else { return };
        let middles = self.factors.left.row(row);
        order.clear();
        if !middles.is_sorted_by_key(|&middle| places[middle as usize]) {
            order.extend(0..middles.len());
            order.sort_by_key(|&slot| places[middles[slot] as usize]);
        }
    }

    /// Whether a row's terms are those of a stored left row, and of right rows that this rank holds.
    #[inline(always)]
    fn is_all_here(&self, row: usize) -> bool {
        let Self { factors, refill, own, .. } = *self;
        let is_own = |&middle: &LocalOrdinal| factors.right.span(middle as usize).end <= own;
        factors.listed.is_none()
            && refill.window.is_none()
            && factors.left.row(row).last().is_none_or(is_own)
    }

    /// The terms of a row that lie in the window.
    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        let (span, places) = (self.factors.terms().span(row), self.factors.terms().row(row));
        let Some(window) = &self.refill.window else { return span };
        let below = |end: usize| match places {
            [first, ..] if *first as usize >= end => 0,
            [.., last] if (*last as usize) < end => places.len(),
            _ => places.partition_point(|&place| (place as usize) < end),
        };
        span.start + below(window.positions.start)..span.start + below(window.positions.end)
    }

    /// A whole row's terms, if both factors are all here and in order.
    #[inline(always)]
    fn stored_terms(
        &self,
        [k, n]: [usize; 2],
        span: Range<usize>,
    ) -> impl Fn(usize) -> Term<'a, S> {
        let Self { factors, refill, own, .. } = *self;
        let (starts, columns) = (factors.right.offsets.on_host(), factors.right.columns.on_host());
        // With a common length, one check serves both.
        let (columns, right) = (&columns[..own], &refill.right.own.on_host()[..own * k * n]);
        let left = &refill.left.own.on_host()[span.start * factors.shape[0] * k..];
        let (strides, conjugates) = ([span.len() * k, 1], refill.conjugates_left);
        let middles = &factors.left.columns.on_host()[span];
        #[inline(always)]
        move |slot| {
            let middle = middles[slot] as usize;
            let (end, start) = (starts[middle + 1] as usize, starts[middle] as usize);
            let (left, columns, right) =
                (&left[slot * k..], &columns[start..], &right[start * k * n..]);
            Term { left, strides, conjugates, columns, right, length: end - start }
        }
    }

    /// Any row's terms, counted from the `first`.
    #[inline(always)]
    fn terms(&self, [k, n]: [usize; 2], row: usize, first: usize) -> impl Fn(usize) -> Term<'a, S> {
        let (&Self { factors, refill, own, .. }, height) = (self, self.factors.shape[0]);
        let (places, left_starts) =
            (factors.terms().columns.on_host(), factors.left.offsets.on_host());
        let (starts, columns) = (factors.right.offsets.on_host(), factors.right.columns.on_host());
        let slots = factors.listed.as_ref().map(|listed| listed.slots.on_host());
        let middles = factors.middles.as_ref().map(Buffer::on_host);
        let window =
            refill.window.as_ref().map(|window| (window.starts.on_host(), window.blocks.start));
        let (held, received) = (refill.right.own.on_host(), refill.right.received.on_host());
        let (is_transposed, conjugates) = (factors.is_transposed, refill.conjugates_left);
        #[inline(always)]
        move |count| {
            let (term, place) = (first + count, places[first + count] as usize);
            let middle = middles.map_or(place, |middles| middles[place] as usize);
            let origin = if is_transposed { middle } else { row };
            let (end, start) = (left_starts[origin + 1] as usize, left_starts[origin] as usize);
            let slot = slots.map_or_else(|| term - start, |slots| slots[term] as usize);
            let width = if is_transposed { height } else { k };
            let left = refill.left.starting_at(start * height * k + slot * width);
            let stride = (end - start) * width;
            let strides = if is_transposed { [1, stride] } else { [stride, 1] };

            let (end, start) = (starts[middle + 1] as usize, starts[middle] as usize);
            let right = match window {
                _ if start >= own => &received[(start - own) * k * n..],
                Some((starts, before)) => &held[(starts[place] as usize - before) * k * n..],
                None => &held[start * k * n..],
            };
            let columns = &columns[start..];
            Term { left, strides, conjugates, columns, right, length: end - start }
        }
    }
}

pub fn pick<S: Scalar>(
    _: &Device,
    values: &Buffer<S>,
    entries: &Buffer<Offset>,
    picked: &mut Buffer<S>,
) -> Result<()> {
    for (picked, &entry) in picked.on_host_mut().iter_mut().zip(entries.on_host()) {
        *picked = values.on_host()[entry as usize];
    }
    Ok(())
}
