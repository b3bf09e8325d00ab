use super::{Findings, Order};
use crate::device::simd::vectorized;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::Index;
use crate::local::coo::{STRETCH, stretch_span};

pub fn survey<I: Index>(
    device: &Device,
    rows: &Buffer<I>,
    columns: &Buffer<I>,
) -> Result<Vec<Findings>> {
    let (threads, rows, columns) = (device.pool(), rows.on_host(), columns.on_host());
    let of_stretch = |stretch| {
        let span = stretch_span(stretch, rows.len());
        let with_next = span.start..rows.len().min(span.end + 1);
        let order = if !rows[with_next.clone()].is_sorted() {
            Order::Unsorted
        } else if rows[with_next.clone()].iter().zip(&columns[with_next]).is_sorted() {
            Order::ByRowAndColumn
        } else {
            Order::ByRow
        };
        let ([least_row, greatest_row], [_, greatest_column]) =
            (bounds(&rows[span.clone()]), bounds(&columns[span]));
        Findings { least_row, greatest_row, greatest_column, order: order as usize }
    };
    let shares = threads.split_by(rows.len().div_ceil(STRETCH), |stretch| stretch * STRETCH);
    Ok(threads.each(shares, |share| share.map(of_stretch).collect::<Vec<_>>()).concat())
}

/// Compares in the indices' own type, which the vector unit does fastest.
fn bounds<I: Index>(indices: &[I]) -> [usize; 2] {
    let widen = |(least, greatest): (I, I), &index| (least.min(index), greatest.max(index));
    let (least, greatest) = vectorized(
        #[inline(always)]
        || indices.iter().fold((I::GREATEST, I::LEAST), widen),
    );
    [least.to_usize(), greatest.to_usize().max(least.to_usize())]
}
