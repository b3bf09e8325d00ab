use std::ops::Range;

use super::{Factor, Factors};
use crate::device::{Buffer, Device, zeroed_vec};
use crate::error::Result;
use crate::ordinal::Offset;
use crate::rows::Pattern;
use crate::scalar::Scalar;

pub fn multiply<S: Scalar>(
    device: &Device,
    factors: &Factors<'_, S>,
    pattern: &Pattern,
    values: &mut Buffer<S>,
) -> Result<()> {
    let Factors { left, right, conjugates_left, .. } = *factors;
    let (threads, entries) = (device.pool(), factors.entries.map(Buffer::on_host));
    let multiply_rows = |rows: Range<usize>, values: &mut [S]| {
        let (mut sums, mut values) = (zeroed_vec::<S>(pattern.width)?, values.iter_mut());
        for row in rows {
            for (term, &middle) in left.pattern.span(row).zip(left.pattern.row(row)) {
                let entry = entries.map_or(term, |entries| entries[term] as usize);
                let a = values_from(left, entry)[0];
                let a = if conjugates_left { a.conjugate() } else { a };
                let span = right.pattern.span(middle as usize);
                let of_row = values_from(right, span.start);
                for (&column, &b) in right.pattern.columns.on_host()[span].iter().zip(of_row) {
                    sums[column as usize] += a * b;
                }
            }
            for (&column, value) in pattern.row(row).iter().zip(&mut values) {
                *value = std::mem::replace(&mut sums[column as usize], S::zero());
            }
        }
        Ok(())
    };
    let start = |row: usize| pattern.offsets.on_host()[row] as usize;
    let shares = left.pattern.split(threads);
    threads.each_piece(shares, values.on_host_mut(), start, multiply_rows).into_iter().collect()
}

#[inline]
fn values_from<S>(factor: Factor<'_, S>, entry: usize) -> &[S] {
    let own = factor.own.on_host();
    if entry < own.len() { &own[entry..] } else { &factor.received.on_host()[entry - own.len()..] }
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
