use std::ops::Range;

use super::{Factors, Refill};
use crate::device::{Buffer, Device, reserved_vec, zeroed_vec};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::scalar::Scalar;

pub fn unite(device: &Device, factors: &Factors) -> Result<Pattern> {
    let (threads, terms, right) = (device.pool(), factors.terms(), &*factors.right);
    let middles = factors.middles.as_ref().map(Buffer::on_host);
    let unite = |rows: Range<usize>, lengths: &mut [Offset]| {
        // For each column, one more than the last row that had it.
        let mut last_seen = zeroed_vec::<LocalOrdinal>(right.width)?;
        let mut columns = Vec::new();
        for (row, length) in rows.zip(lengths) {
            let (first, stamp) = (columns.len(), row as LocalOrdinal + 1);
            for &place in terms.row(row) {
                let middle = middles.map_or(place, |middles| middles[place as usize]);
                for &column in right.row(middle as usize) {
                    if std::mem::replace(&mut last_seen[column as usize], stamp) != stamp {
                        columns.push(column);
                    }
                }
            }
            columns[first..].sort_unstable();
            *length = (columns.len() - first) as Offset;
        }
        Ok(columns)
    };
    let mut offsets = Buffer::from(zeroed_vec::<Offset>(terms.rows() + 1)?);
    let pieces = threads.each_piece(terms.split(threads), offsets.on_host_mut(), |row| row, unite);
    let pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
    counts_to_starts(device, &mut offsets)?;
    let mut columns = reserved_vec(offsets.on_host()[terms.rows()] as usize)?;
    pieces.into_iter().for_each(|piece| columns.extend(piece));
    Ok(Pattern { offsets, columns: columns.into(), width: right.width })
}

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
        [1, 1] => Product::rows::<1, 1>,
        [2, 2] => Product::rows::<2, 2>,
        [2, 3] => Product::rows::<2, 3>,
        [3, 3] => Product::rows::<3, 3>,
        [3, 6] => Product::rows::<3, 6>,
        _ => unreachable!("the shape is one of `SHAPES`"),
    };
    let starts = &rows.starts.on_host()[rows.positions.start..];
    let start = |k: usize| (starts[k] - starts[0]) as usize * m * n;
    let shares = threads.split_by(rows.positions.len(), start);
    let work = |share: Range<usize>, values: &mut [S]| {
        let first = rows.positions.start;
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

impl<S: Scalar> Product<'_, S> {
    fn rows<const K: usize, const N: usize>(
        &self,
        positions: Range<usize>,
        values: &mut [S],
    ) -> Result<()> {
        let Self { factors, pattern, refill, own } = *self;
        let (terms, height) = (factors.terms(), factors.shape[0]);
        let places = terms.columns.on_host();
        let slots = factors.listed.as_ref().map(|listed| listed.slots.on_host());
        let middles = factors.middles.as_ref().map(Buffer::on_host);
        let (rows, starts) = (refill.rows.rows.map(Buffer::on_host), refill.rows.starts.on_host());
        let mut slot_of = zeroed_vec::<LocalOrdinal>(pattern.width)?;
        for position in positions.clone() {
            let row = rows.map_or(position, |rows| rows[position] as usize);
            if row >= pattern.rows() {
                continue;
            }
            let mut span = terms.span(row);
            if let Some(window) = &refill.window {
                let before = |end| terms.row(row).partition_point(|&place| (place as usize) < end);
                span = span.start + before(window.positions.start)
                    ..span.start + before(window.positions.end);
            }
            let (columns, start) = (pattern.row(row), starts[position] - starts[positions.start]);
            let sums = &mut values.as_chunks_mut::<N>().0[start as usize * height..];
            let sums = &mut sums[..columns.len() * height];
            if !refill.resumes() {
                sums.fill([S::zero(); N]);
            } else if span.is_empty() {
                continue;
            }
            columns.iter().zip(0..).for_each(|(&column, slot)| slot_of[column as usize] = slot);
            for term in span {
                let place = places[term] as usize;
                let middle = middles.map_or(place, |middles| middles[place] as usize);
                let origin = factors.left.span(if factors.is_transposed { middle } else { row });
                let slot = slots.map_or_else(|| term - origin.start, |slots| slots[term] as usize);
                let (width, down, across) = match factors.is_transposed {
                    true => (height, 1, origin.len() * height),
                    false => (K, origin.len() * K, 1),
                };
                let left = refill.left.starting_at(origin.start * height * K + slot * width);
                let span = factors.right.span(middle);
                let right = match &refill.window {
                    _ if span.start >= own => {
                        &refill.right.received.on_host()[(span.start - own) * K * N..]
                    }
                    Some(window) => &refill.right.own.on_host()
                        [(window.starts.on_host()[place] as usize - window.blocks.start) * K * N..],
                    None => &refill.right.own.on_host()[span.start * K * N..],
                };
                let (right, of_right) =
                    (right.as_chunks::<N>().0, &factors.right.columns.on_host()[span]);
                for i in 0..height {
                    let a: [S; K] = std::array::from_fn(|k| left[i * down + k * across]);
                    let a = if refill.conjugates_left { a.map(S::conjugate) } else { a };
                    for (j, &column) in of_right.iter().enumerate() {
                        let sum = &mut sums[i * columns.len() + slot_of[column as usize] as usize];
                        for (k, &a) in a.iter().enumerate() {
                            sum.iter_mut()
                                .zip(right[k * of_right.len() + j])
                                .for_each(|(sum, b)| *sum += a * b);
                        }
                    }
                }
            }
        }
        Ok(())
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
