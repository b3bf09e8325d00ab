use bytemuck::Pod;

use super::{Constraints, Factors, NO_DIAGONAL};
use crate::device::{Buffer, Device, Disjoint, zeroed_vec};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::ids::IdList;
use crate::rows::{Pattern, find_rel_offset};
use crate::scalar::Scalar;

fn tabulate<T: Pod + Send>(
    device: &Device,
    len: usize,
    item: impl Fn(usize) -> T + Sync,
) -> Result<Buffer<T>> {
    let mut items = zeroed_vec(len)?;
    device.pool().each_mut(&mut items, |range, items| {
        range.zip(items).for_each(|(k, slot)| *slot = item(k))
    });
    Ok(items.into())
}

pub fn find_diagonal(
    device: &Device,
    pattern: &Pattern,
    row_ids: &IdList,
    column_ids: &IdList,
) -> Result<Buffer<LocalOrdinal>> {
    tabulate(device, pattern.rows(), |row| {
        let (columns, wanted) = (pattern.row(row), column_ids.find(row_ids.id(row)));
        let position = find_rel_offset(columns, wanted, columns.len() / 2, true);
        if position < columns.len() { position as LocalOrdinal } else { NO_DIAGONAL }
    })
}

pub fn rows_reaching(
    _: &Device,
    pattern: &Pattern,
    first_column: usize,
) -> Result<Vec<LocalOrdinal>> {
    let reaches =
        |&row: &usize| pattern.row(row).last().is_some_and(|&last| last as usize >= first_column);
    Ok((0..pattern.rows()).filter(reaches).map(|row| row as LocalOrdinal).collect())
}

pub fn copy_diagonal<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    positions: &Buffer<LocalOrdinal>,
    values: &Buffer<S>,
) -> Result<Buffer<S>> {
    let (positions, values) = (positions.on_host(), values.on_host());
    tabulate(device, pattern.rows(), |row| {
        values[pattern.span(row)].get(positions[row] as usize).copied().unwrap_or(S::zero())
    })
}

pub fn replace_diagonal<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    positions: &Buffer<LocalOrdinal>,
    values: &mut Buffer<S>,
    diagonal: &Buffer<S>,
) -> Result<()> {
    pattern.each_row(device.pool(), values.on_host_mut(), |row, values| {
        if let Some(value) = values.get_mut(positions.on_host()[row] as usize) {
            *value = diagonal.on_host()[row];
        }
    });
    Ok(())
}

pub fn scale<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    values: &mut Buffer<S>,
    factors: Factors<'_, S>,
) -> Result<()> {
    pattern.each_row(device.pool(), values.on_host_mut(), |row, values| {
        for (value, &column) in values.iter_mut().zip(pattern.row(row)) {
            let column = column as usize;
            *value *= match factors {
                Factors::Rows(factors) => factors.on_host()[row],
                Factors::Columns(owned, _) if column < owned.len() => owned.on_host()[column],
                Factors::Columns(owned, ghosts) => ghosts.on_host()[column - owned.len()],
            };
        }
    });
    Ok(())
}

pub fn count_eliminated(
    device: &Device,
    pattern: &Pattern,
    constraints: Constraints<'_>,
) -> Result<Buffer<Offset>> {
    let (rows, columns) = (constraints.rows.on_host(), constraints.columns.on_host());
    tabulate(device, pattern.rows() + 1, |row| match rows.get(row) {
        None => 0,
        Some(0) => pattern.row(row).iter().filter(|&&column| columns[column as usize] != 0).count()
            as Offset,
        Some(_) => constraints.diagonal.is_some().into(),
    })
}

pub fn eliminate<S: Scalar>(
    device: &Device,
    pattern: &Pattern,
    values: &mut Buffer<S>,
    constraints: Constraints<'_>,
    taken: &mut Pattern,
    taken_values: &mut Buffer<S>,
) -> Result<()> {
    let (is_row_marked, is_column_marked) =
        (constraints.rows.on_host(), constraints.columns.on_host());
    let offsets = taken.offsets.on_host();
    let taken =
        (Disjoint::new(taken.columns.on_host_mut()), Disjoint::new(taken_values.on_host_mut()));
    pattern.each_row(device.pool(), values.on_host_mut(), |row, values| {
        let (columns, span) = (pattern.row(row), offsets[row] as usize..offsets[row + 1] as usize);
        // SAFETY: each row is visited once, and has its own span.
        let (taken_columns, taken_values) =
            unsafe { (taken.0.slice(span.clone()), taken.1.slice(span)) };
        if is_row_marked[row] == 0 {
            let marked = (0..columns.len()).filter(|&k| is_column_marked[columns[k] as usize] != 0);
            for (place, k) in marked.take(taken_columns.len()).enumerate() {
                (taken_columns[place], taken_values[place]) = (columns[k], values[k]);
                values[k] = S::zero();
            }
        } else if let Some(positions) = constraints.diagonal {
            let k = positions.on_host()[row] as usize;
            let kept = if values[k].is_zero() { S::one() } else { values[k] };
            values.fill(S::zero());
            (values[k], taken_columns[0], taken_values[0]) = (kept, columns[k], -kept);
        } else {
            values.fill(S::zero());
        }
    });
    Ok(())
}
