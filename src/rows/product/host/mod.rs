mod batch;
mod sums;
mod unite;

use std::ops::Range;

use sums::{Blocks, RowSums, Singles, Term};
pub use unite::unite;

use super::order::Steps;
use super::{Factors, Places, Refill, Window, count_while};
use crate::device::simd::vectorized;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// A window's terms lie in few of the rows, so each thread's share is cut again, for idle threads
/// to take.
const PIECES_OF_SHARE: usize = 16;

/// Terms that are looked up before any is added, unless the row has more columns.
const FOUND_AT_ONCE: usize = 256;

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
        let mut found = Vec::new();
        vectorized(
            #[inline(always)]
            || {
                for position in positions.clone() {
                    let row = rows.map_or(position, |rows| rows[position] as usize);
                    let (span, depth) = (factors.terms.span(row), Sums::BLOCK[0]);
                    let order = factors.order.as_ref().map_or(Steps::Stored, |order| {
                        order.of_row(row, span.start * factors.shape[0] * depth)
                    });
                    let columns = pattern.row(row);
                    let start = (starts[position] - starts[positions.start]) as usize;
                    let values = &mut values[start * size..][..columns.len() * size];
                    if !refill.resumes() {
                        values.fill(S::zero());
                    }
                    if matches!(order, Steps::Stored) && self.is_all_here(row) {
                        sums.add(columns, values, span.len(), self.stored_terms(Sums::BLOCK, span));
                    } else if let steps = self.steps(row, order, depth)
                        && !steps.is_empty()
                    {
                        self.add_scattered(row, order, steps, &mut found, &mut sums, values);
                    }
                }
            },
        );
        Ok(())
    }

    /// Adds some steps of any row. Their terms lie far apart, and a short loop that has `found`
    /// them has more of their loads in flight than the sums would.
    #[inline(never)]
    fn add_scattered<Sums: RowSums<S>>(
        &self,
        row: usize,
        order: Steps<'_>,
        steps: Range<usize>,
        found: &mut Vec<Term<'a, S>>,
        sums: &mut Sums,
        values: &mut [S],
    ) {
        let (term, columns) = (self.terms(Sums::BLOCK, row), self.pattern.row(row));
        let most = columns.len().max(FOUND_AT_ONCE);
        for first in steps.clone().step_by(most) {
            let some = first..steps.end.min(first + most);
            let some = some.map(|step| term(order.slot(step, Sums::BLOCK[0])));
            found.clear();
            found.extend(some.inspect(Term::prefetch));
            let found = &found[..];
            vectorized(
                #[inline(always)]
                || sums.add(columns, values, found.len(), |k| found[k]),
            );
        }
    }

    /// Whether a row's terms are those of a stored left row, and of right rows that this rank holds.
    #[inline(always)]
    fn is_all_here(&self, row: usize) -> bool {
        let Self { factors, refill, own, .. } = *self;
        let is_own = |&middle: &LocalOrdinal| factors.right.span(middle as usize).end <= own;
        factors.transposed.is_none()
            && refill.window.is_none()
            && factors.terms.row(row).last().is_none_or(is_own)
    }

    /// The steps of a row's sum whose terms lie in the window.
    #[inline(always)]
    fn steps(&self, row: usize, order: Steps<'_>, depth: usize) -> Range<usize> {
        let middles = self.factors.terms.row(row);
        let Some(window) = &self.refill.window else { return 0..middles.len() };
        let place_of = window.places.reader();
        let place_at = |step| place_of(middles[order.slot(step, depth)] as usize);
        let below = |end: usize| count_while(middles.len(), |step| place_at(step) < end);
        below(window.stretch.positions.start)..below(window.end)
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
        let middles = &factors.terms.columns.on_host()[span];
        #[inline(always)]
        move |slot| {
            let middle = middles[slot] as usize;
            let (end, start) = (starts[middle + 1] as usize, starts[middle] as usize);
            let (left, columns, right) =
                (&left[slot * k..], &columns[start..], &right[start * k * n..]);
            Term { left, strides, conjugates, columns, right, length: end - start }
        }
    }

    /// Any row's terms, by their slots.
    #[inline(always)]
    fn terms(&self, [k, n]: [usize; 2], row: usize) -> impl Fn(usize) -> Term<'a, S> {
        let (&Self { factors, refill, own, .. }, height) = (self, self.factors.shape[0]);
        let (span, left_starts) = (factors.terms.span(row), factors.left_offsets().on_host());
        let (starts, columns) = (factors.right.offsets.on_host(), factors.right.columns.on_host());
        let slots = factors.transposed.as_ref().map(|left| &left.slots.on_host()[span.clone()]);
        let window = refill.window.as_ref().map(|Window { stretch, places, .. }| {
            (stretch.starts.on_host(), stretch.blocks.start, places.reader())
        });
        let (held, received) = (refill.right.own.on_host(), refill.right.received.on_host());
        let (middles, conjugates) = (factors.terms.row(row), refill.conjugates_left);
        let of_row = refill.left.own.on_host().get(span.start * height * k..).unwrap_or_default();
        #[inline(always)]
        move |slot| {
            let middle = middles[slot] as usize;
            let (left, strides) = match slots {
                None => (&of_row[slot * k..], [middles.len() * k, 1]),
                Some(slots) => {
                    let (end, start) = (left_starts[middle + 1], left_starts[middle] as usize);
                    let position = (start * k + slots[slot] as usize) * height;
                    (refill.left.starting_at(position), [1, (end as usize - start) * height])
                }
            };

            let (end, start) = (starts[middle + 1] as usize, starts[middle] as usize);
            let right = match window {
                _ if start >= own => &received[(start - own) * k * n..],
                Some((starts, before, place_of)) => {
                    &held[(starts[place_of(middle)] as usize - before) * k * n..]
                }
                None => &held[start * k * n..],
            };
            let columns = &columns[start..];
            Term { left, strides, conjugates, columns, right, length: end - start }
        }
    }
}

impl Places {
    /// Gives the place of a middle row.
    #[inline(always)]
    fn reader(&self) -> impl Fn(usize) -> usize + Copy {
        let (first, listed) = (self.first_listed, self.listed.on_host());
        #[inline(always)]
        move |middle| listed.get(middle.wrapping_sub(first)).map_or(middle, |&place| place as usize)
    }
}

pub fn pick<S: Scalar>(
    _: &Device,
    values: &Buffer<S>,
    origins: &Buffer<Offset>,
    starts: &Buffer<Offset>,
    picked: &mut Buffer<S>,
) -> Result<()> {
    let (values, picked) = (values.on_host(), picked.on_host_mut());
    for (&origin, bounds) in origins.on_host().iter().zip(starts.on_host().windows(2)) {
        let run = &mut picked[bounds[0] as usize..bounds[1] as usize];
        run.copy_from_slice(&values[origin as usize..][..run.len()]);
    }
    Ok(())
}
