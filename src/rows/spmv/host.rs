use std::hint::select_unpredictable;
use std::ops::Range;

use super::{Input, Moduli, Product, Rows, row_sums};
use crate::device::simd::vectorized;
use crate::device::{Buffer, Device, Disjoint};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;
use crate::rows::listed::{ListedRows, RECEIVED};
use crate::rows::order::{Border, Interior};
use crate::scalar::Scalar;

pub fn multiply<S: Scalar>(
    device: &Device,
    product: &Product<'_, S>,
    y: &mut Buffer<S>,
) -> Result<()> {
    let (strides, Product { rows, x, alpha, beta, .. }) = (product.strides(y), *product);
    let y = Output { items: Disjoint::new(y.on_host_mut()), strides, alpha, beta };
    let (threads, values) = (device.pool(), product.values.on_host());
    let starts = rows.starts().0.on_host();
    let shares = threads.split_by(starts.len() - 1, |row| row + starts[row] as usize);
    threads.each(shares, |share| match rows {
        Rows::Border(pattern, border) => border_rows(pattern, border, share, product, y),
        Rows::Listed(listed) => listed_rows(listed, share, product, y),
        Rows::Stored(pattern, interior) => {
            let rows = InteriorRows::new(pattern, interior, values, x);
            match interior {
                Interior::Shifted(shifts) => rows.shifted(share, shifts.on_host(), y),
                Interior::Nodes(nodes) if nodes.size == 3 => {
                    rows.by_nodes::<3>(share, nodes.columns.on_host(), y);
                }
                Interior::Nodes(nodes) => rows.by_nodes::<2>(share, nodes.columns.on_host(), y),
                Interior::Ascending => rows.ascending(share, y),
            }
        }
    });
    Ok(())
}

/// `y`, of which each thread writes the rows of its share.
#[derive(Clone, Copy)]
struct Output<'a, S> {
    items: Disjoint<'a, S>,
    strides: [usize; 2],
    alpha: S,
    beta: S,
}

impl<S: Scalar> Output<'_, S> {
    #[inline(always)]
    fn store(&self, row: usize, column: usize, sum: S) {
        let position = row * self.strides[0] + column * self.strides[1];
        // SAFETY: a row is in one thread's share.
        let y = &mut unsafe { self.items.slice(position..position + 1) }[0];
        // A complex product with one would turn an infinity into a NaN.
        let scaled = if S::IS_COMPLEX && self.alpha.is_one() { sum } else { self.alpha * sum };
        *y = if self.beta.is_zero() { scaled } else { scaled + self.beta * *y };
    }
}

/// What the loops over interior rows need, by value so that it stays in registers.
#[derive(Clone, Copy)]
struct InteriorRows<'a, S> {
    offsets: &'a [u64],
    columns: &'a [LocalOrdinal],
    values: &'a [S],
    x: &'a [S],
    width: usize,
    first_ghost: usize,
    has_ghosts: bool,
    longest: usize,
}

impl<'a, S: Scalar> InteriorRows<'a, S> {
    fn new(pattern: &'a Pattern, interior: &Interior, values: &'a [S], x: Input<'a, S>) -> Self {
        Self {
            offsets: pattern.offsets.on_host(),
            columns: pattern.columns.on_host(),
            values,
            x: x.owned.on_host(),
            width: x.width,
            first_ghost: x.first_ghost(),
            has_ghosts: x.first_ghost() < pattern.width,
            longest: interior.longest_row(),
        }
    }

    /// Whether a row with these columns has a ghost.
    #[inline(always)]
    fn reaches_out(&self, columns: &[LocalOrdinal]) -> bool {
        self.has_ghosts && columns.last().is_some_and(|&last| last as usize >= self.first_ghost)
    }

    /// Stores `sum(entries, x)` for each interior row in `share`.
    #[inline(always)]
    fn each_row(
        self,
        share: Range<usize>,
        y: Output<'_, S>,
        sum: impl Fn(Range<usize>, &[S]) -> S,
    ) {
        for (row, bounds) in share.clone().zip(self.offsets[share.start..].windows(2)) {
            let span = bounds[0] as usize..bounds[1] as usize;
            // SAFETY: the pattern is valid.
            let columns = unsafe { self.columns.get_unchecked(span.clone()) };
            if !self.reaches_out(columns) && span.len() <= self.longest {
                // The row stays in the cache for all columns.
                for column in 0..self.width {
                    y.store(row, column, sum(span.clone(), &self.x[column * self.first_ghost..]));
                }
            }
        }
    }

    #[inline(never)]
    fn ascending(self, share: Range<usize>, y: Output<'_, S>) {
        let rows = Self { longest: usize::MAX, ..self };
        // The usual case gets a loop of its own, with what is known as constants.
        if self.width == 1 {
            Self { width: 1, ..rows }.each_ascending_row(share, Output { strides: [1, 0], ..y });
        } else {
            rows.each_ascending_row(share, y);
        }
    }

    #[inline(always)]
    fn each_ascending_row(self, share: Range<usize>, y: Output<'_, S>) {
        self.each_row(
            share,
            y,
            #[inline(always)]
            // SAFETY: all entries have values, and `x` covers the columns of an interior row.
            |span, x| unsafe {
                let columns = self.columns.get_unchecked(span.clone());
                row_sums::of_row(columns, self.values.get_unchecked(span), x)
            },
        );
    }

    #[inline(never)]
    fn shifted(self, share: Range<usize>, shifts: &[i16], y: Output<'_, S>) {
        self.each_row(share, y, |span, x| {
            let (columns, values) = (&self.columns[span.clone()], &self.values[span.clone()]);
            let shifts = &shifts[span];
            // SAFETY: as in `each_ascending_row`, and a shift stays within its row.
            let term = |k: usize| unsafe {
                let k = k.wrapping_add_signed((*shifts.get_unchecked(k)).into());
                *values.get_unchecked(k) * *x.get_unchecked(*columns.get_unchecked(k) as usize)
            };
            row_sums::of_terms(shifts.len(), term, |k| {
                row_sums::prefetch_run::<_, 8>(columns, k);
                row_sums::prefetch_run::<_, 8>(values, k);
            })
        });
    }

    /// Takes the nodes whose first row is in `share`.
    #[inline(never)]
    fn by_nodes<const SIZE: usize>(
        self,
        share: Range<usize>,
        blocks: &[LocalOrdinal],
        y: Output<'_, S>,
    ) {
        vectorized(
            #[inline(always)]
            || {
                for row in (share.start.next_multiple_of(SIZE)..share.end).step_by(SIZE) {
                    let span = self.offsets[row] as usize..self.offsets[row + SIZE] as usize;
                    let blocks = &blocks[span.start / (SIZE * SIZE)..span.end / (SIZE * SIZE)];
                    if blocks.last().is_some_and(|&last| last as usize + SIZE > self.first_ghost) {
                        continue;
                    }
                    for column in 0..self.width {
                        let (values, x) =
                            (&self.values[span.clone()], &self.x[column * self.first_ghost..]);
                        // SAFETY: the blocks are those of these values, and `x` covers them.
                        let sums = unsafe { row_sums::of_node::<S, SIZE>(blocks, values, x) };
                        for (k, sum) in sums.into_iter().enumerate() {
                            y.store(row + k, column, sum);
                        }
                    }
                }
            },
        );
    }
}

/// Gives the value of one `column` of `x` at a local ordinal.
///
/// # Safety
/// `x` must cover every ordinal that is asked for.
#[inline(always)]
unsafe fn unchecked_reader<S: Scalar>(
    x: Input<'_, S>,
    column: usize,
) -> impl Fn(LocalOrdinal) -> S {
    let (owned, ghosts) = (x.owned.on_host(), x.ghosts.map_or(&[][..], Buffer::on_host));
    let (first_ghost, width) = (x.first_ghost(), x.width);
    let owned = owned.as_ptr().wrapping_add(column * first_ghost);
    let ghosts = ghosts.as_ptr().wrapping_add(column).wrapping_sub(first_ghost * width);
    #[inline(always)]
    move |local| {
        let local = local as usize;
        // Where a row passes from its ghosts to its own columns cannot be predicted.
        let (own, ghost) = (owned.wrapping_add(local), ghosts.wrapping_add(local * width));
        // SAFETY: the caller's promise.
        unsafe { *select_unpredictable(local < first_ghost, own, ghost) }
    }
}

fn border_rows<S: Scalar>(
    pattern: &Pattern,
    border: &Border,
    share: Range<usize>,
    product: &Product<'_, S>,
    y: Output<'_, S>,
) {
    let (rows, numbers) = (&border.rows.on_host()[share.clone()], &border.numbers.on_host()[share]);
    let (all_columns, all_values) = (pattern.columns.on_host(), product.values.on_host());
    for column in 0..product.x.width {
        // SAFETY: `strides` has checked that `x` covers the columns.
        let x = unsafe { unchecked_reader(product.x, column) };
        for (&row, &number) in rows.iter().zip(numbers) {
            let (span, slots) = (pattern.span(row as usize), border.orders.row(number as usize));
            let (columns, values) = (&all_columns[span.clone()], &all_values[span]);
            let sum = row_sums::of_terms(
                slots.len(),
                #[inline(always)]
                // SAFETY: a row's order has the slots of that row.
                |k| unsafe {
                    let slot = *slots.get_unchecked(k) as usize;
                    *values.get_unchecked(slot) * x(*columns.get_unchecked(slot))
                },
                #[inline(always)]
                |k| {
                    row_sums::prefetch_run::<_, 8>(columns, k);
                    row_sums::prefetch_run::<_, 8>(values, k);
                },
            );
            y.store(row as usize, column, sum);
        }
    }
}

fn listed_rows<S: Scalar>(
    listed: &ListedRows,
    share: Range<usize>,
    product: &Product<'_, S>,
    y: Output<'_, S>,
) {
    let (values, conjugates) = (product.values.on_host(), S::IS_COMPLEX && product.conjugate);
    for (number, &row) in share.clone().zip(&listed.rows.on_host()[share]) {
        let columns = listed.pattern.row(number);
        let entries = &listed.entries.on_host()[listed.pattern.span(number)][..columns.len()];
        for column in 0..product.x.width {
            // SAFETY: `strides` has checked that `x` covers the columns.
            let x = unsafe { unchecked_reader(product.x, column) };
            let sum = row_sums::of_terms(
                columns.len(),
                #[inline(always)]
                |k| match (values.get(entries[k] as usize), x(columns[k])) {
                    (None, x) => x, // It is `RECEIVED`.
                    (Some(value), x) if conjugates => value.conjugate() * x,
                    (Some(&value), x) => value * x,
                },
                |_| (),
            );
            y.store(row as usize, column, sum);
        }
    }
}

/// Gives the value of `x` at a local ordinal, in one of its columns.
fn reader<S: Scalar>(x: Input<'_, S>) -> impl Fn(LocalOrdinal, usize) -> S + Copy {
    let (owned, ghosts) = (x.owned.on_host(), x.ghosts.map_or(&[][..], Buffer::on_host));
    let (first_ghost, width) = (x.first_ghost(), x.width);
    move |local, column| match (local as usize).checked_sub(first_ghost) {
        None => owned[column * first_ghost + local as usize],
        Some(ghost) => ghosts[ghost * width + column],
    }
}

pub fn sum_moduli<S: Scalar>(
    device: &Device,
    rows: Rows<'_>,
    values: &Buffer<S>,
    moduli: Moduli<'_, S>,
    sums: &mut Buffer<f64>,
) -> Result<()> {
    let (threads, pattern, values) = (device.pool(), rows.pattern(), values.on_host());
    let (x, sums) = (moduli.x(rows).map(reader), Disjoint::new(sums.on_host_mut()));
    let columns = pattern.columns.on_host();
    let listed = if let Rows::Listed(listed) = rows { Some(listed) } else { None };
    let entries = listed.map(|listed| listed.entries.on_host());
    let of_terms = |span: Range<usize>| {
        let x = |k: usize| x.map_or(1.0, |x| x(columns[k], 0).modulus());
        let growth = match moduli {
            Moduli::RoundingErrors(_) => 1.0 + (span.len() as f64).sqrt(),
            _ => 1.0,
        };
        let term = |k: usize| match entries.map_or(k as u64, |entries| entries[k]) {
            RECEIVED => x(k),
            entry => values[entry as usize].modulus() * x(k),
        };
        growth * row_sums::in_any_order(span.map(term))
    };
    threads.each(pattern.split(threads), |share| {
        vectorized(
            #[inline(always)]
            || {
                for number in share {
                    let span = pattern.span(number);
                    let sum = match x {
                        None => row_sums::in_any_order(values[span].iter().map(|a| a.modulus())),
                        Some(_) => of_terms(span),
                    };
                    let row =
                        listed.map_or(number, |listed| listed.rows.on_host()[number] as usize);
                    // SAFETY: a row is in one thread's share.
                    unsafe { sums.slice(row..row + 1)[0] = sum };
                }
            },
        );
    });
    Ok(())
}
