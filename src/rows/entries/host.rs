use bytemuck::Pod;

use super::{Census, Diagonal, Factors, Marks, NO_DIAGONAL, ON_DIAGONAL, ScaledRows};
use crate::device::simd::prefetch;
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

pub fn count_marked(
    device: &Device,
    pattern: &Pattern,
    marks: Marks<'_>,
) -> Result<Buffer<Offset>> {
    let (rows, columns) = (marks.rows.on_host(), marks.columns.on_host());
    tabulate(device, pattern.rows() + 1, |row| match rows.get(row) {
        None => 0,
        Some(0) => pattern.row(row).iter().map(|&k| Offset::from(columns[k as usize] != 0)).sum(),
        Some(_) => pattern.span(row).len() as Offset,
    })
}

pub fn list_marked(
    device: &Device,
    pattern: &Pattern,
    marks: Marks<'_>,
    marked: &mut Pattern,
) -> Result<Buffer<Offset>> {
    let mut positions = zeroed_vec(marked.entries())?;
    let (rows, column_marks) = (marks.rows.on_host(), marks.columns.on_host());
    marked.each_row(device.pool(), &mut positions, |row, positions| {
        let start = pattern.span(row).start as Offset;
        if rows[row] != 0 {
            positions.iter_mut().zip(start..).for_each(|(position, entry)| *position = entry);
            if let Some(diagonal) = marks.diagonal {
                positions[diagonal.on_host()[row] as usize] |= ON_DIAGONAL;
            }
            return;
        }
        // An unmarked entry is overwritten by the next, which saves a branch that is hard to predict.
        let mut found = 0;
        for (&column, entry) in pattern.row(row).iter().zip(start..) {
            let Some(position) = positions.get_mut(found) else { break };
            *position = entry;
            found += usize::from(column_marks[column as usize] != 0);
        }
    });
    let columns = pattern.columns.on_host();
    device.pool().each_mut(marked.columns.on_host_mut(), |range, marked| {
        for (column, position) in marked.iter_mut().zip(&positions[range]) {
            *column = columns[(position & !ON_DIAGONAL) as usize];
        }
    });
    Ok(positions.into())
}

fn kept<S: Scalar>(diagonal: S) -> S {
    if diagonal.is_zero() { S::one() } else { diagonal }
}

pub fn take<S: Scalar>(
    device: &Device,
    positions: &Buffer<Offset>,
    diagonal: Diagonal<S>,
    values: &mut Buffer<S>,
    taken: &mut Buffer<S>,
) -> Result<()> {
    // The entries are scattered, so the processor cannot foresee them.
    const AHEAD: usize = 96;
    let (positions, values) = (positions.on_host(), Disjoint::new(values.on_host_mut()));
    device.pool().each_mut(taken.on_host_mut(), move |range, taken| {
        for (taken, k) in taken.iter_mut().zip(range) {
            if let Some(&later) = positions.get(k + AHEAD) {
                prefetch(values.address((later & !ON_DIAGONAL) as usize));
            }
            let position = positions[k];
            let entry = (position & !ON_DIAGONAL) as usize;
            // SAFETY: no entry is listed twice.
            let value = unsafe { &mut values.slice(entry..entry + 1)[0] };
            *taken = *value;
            *value = match diagonal {
                _ if position & ON_DIAGONAL == 0 => S::zero(),
                Diagonal::Keep => kept(*taken),
                Diagonal::Set(value) => value,
            };
        }
    });
    Ok(())
}

pub fn census<S: Scalar>(
    _: &Device,
    positions: &Buffer<Offset>,
    values: &Buffer<S>,
    taken: &Buffer<S>,
) -> Result<Census> {
    let (values, mut census) = (values.on_host(), Census::default());
    for (&position, &old) in positions.on_host().iter().zip(taken.on_host()) {
        let value = values[(position & !ON_DIAGONAL) as usize];
        if position & ON_DIAGONAL == 0 {
            census.taken += u64::from(!old.is_zero());
            census.present += u64::from(!value.is_zero());
        } else {
            census.other_diagonals += u64::from(value != kept(old));
        }
    }
    Ok(census)
}

pub fn scale_by_diagonal<S: Scalar>(
    _: &Device,
    pattern: &Pattern,
    ScaledRows { rows, diagonal, values }: ScaledRows<'_, S>,
    x: &Buffer<S>,
    y: &mut Buffer<S>,
) -> Result<()> {
    let (x, y) = (x.on_host(), y.on_host_mut());
    for row in rows.on_host().iter().map(|&row| row as usize) {
        let factor = kept(values.on_host()[pattern.span(row)][diagonal.on_host()[row] as usize]);
        (row..x.len()).step_by(pattern.rows()).for_each(|k| y[k] = factor * x[k]);
    }
    Ok(())
}
