use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::Index;
use crate::local::coo::{Coo, Order, stretch_span};
use crate::scalar::Scalar;

/// Each thread owns some rows, and walks the stretches that may hold them. A row thus takes its
/// entries in order.
pub fn multiply<I: Index, S: Scalar>(
    device: &Device,
    coo: &Coo<'_, I>,
    values: &Buffer<S>,
    x: Option<&Buffer<S>>,
    y: &mut Buffer<S>,
) -> Result<()> {
    let (threads, values, x) = (device.pool(), values.on_host(), x.map(Buffer::on_host));
    let entries_before = |row: usize| match coo.survey.order {
        Order::Unsorted => row * coo.len().div_ceil(coo.height.max(1)),
        _ => coo.rows.on_host().partition_point(|other| other.to_usize() < row),
    };
    let shares = threads.split_by(coo.height, |row| row + entries_before(row));
    threads.each_piece(shares, y.on_host_mut(), std::convert::identity, |rows, y| {
        y.fill(S::zero());
        for (stretch, &[least, greatest]) in coo.survey.row_bounds.iter().enumerate() {
            if least >= rows.end || greatest < rows.start {
                continue;
            }
            for (position, row, column) in coo.entries(stretch_span(stretch, coo.len())) {
                if let Some(sum) = y.get_mut(row.wrapping_sub(rows.start)) {
                    *sum += x.map_or(values[position], |x| values[position] * x[column]);
                }
            }
        }
    });
    Ok(())
}

pub fn scale<I: Index, S: Scalar>(
    device: &Device,
    coo: &Coo<'_, I>,
    values: &mut Buffer<S>,
    factors: &Buffer<S>,
) -> Result<()> {
    let (rows, columns, factors) = (coo.rows.on_host(), coo.columns.on_host(), factors.on_host());
    device.pool().each_mut(values.on_host_mut(), |span, values| {
        for (value, (row, column)) in
            values.iter_mut().zip(rows[span.clone()].iter().zip(&columns[span]))
        {
            *value *= factors[row.to_usize()] * factors[column.to_usize()];
        }
    });
    Ok(())
}
