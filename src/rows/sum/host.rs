use super::Addend;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::Offset;
use crate::rows::edit::Rows;
use crate::rows::find_rel_offset;
use crate::scalar::Scalar;

/// Calls `found(slot, entry)` for each entry in a row of `part` that `whole` has in that slot.
#[inline(always)]
fn locate(whole: Rows<'_>, part: Rows<'_>, row: usize, mut found: impl FnMut(usize, usize)) {
    let (columns, mut slot) = (whole.pattern.row(row), 0);
    for (entry, &column) in part.pattern.span(row).zip(part.pattern.row(row)) {
        let wanted = whole.column_ids.find(part.column_ids.id(column as usize));
        // Both rows ascend alike, unless their domain maps differ.
        while columns.get(slot).is_some_and(|&column| column < wanted) {
            slot += 1;
        }
        let hit = find_rel_offset(columns, wanted, slot, true);
        if hit < columns.len() {
            found(hit, entry);
        }
    }
}

pub fn count_shared(device: &Device, whole: Rows<'_>, part: Rows<'_>) -> Result<Offset> {
    let counts = device.pool().each(whole.pattern.split(device.pool()), |rows| {
        let mut count = 0;
        rows.for_each(|row| locate(whole, part, row, |_, _| count += 1));
        count
    });
    Ok(counts.into_iter().sum())
}

pub fn add<S: Scalar>(
    device: &Device,
    whole: Rows<'_>,
    values: &mut Buffer<S>,
    [a, b]: [Addend<'_, S>; 2],
) -> Result<()> {
    let (threads, pattern) = (device.pool(), whole.pattern);
    let spread = |Addend { factor, rows, values }: Addend<'_, S>, row: usize, terms: &mut [S]| {
        let values = values.on_host();
        terms.fill(factor * S::zero());
        locate(whole, rows, row, |slot, entry| terms[slot] = factor * values[entry]);
    };
    let start = |row: usize| pattern.offsets.on_host()[row] as usize;
    threads.each_piece(pattern.split(threads), values.on_host_mut(), start, |rows, mut values| {
        let mut terms = Vec::new();
        for row in rows {
            let sums = values.split_off_mut(..pattern.span(row).len()).expect("the rows add up");
            terms.resize(sums.len(), S::zero());
            spread(a, row, sums);
            spread(b, row, &mut terms);
            sums.iter_mut().zip(&terms).for_each(|(sum, &term)| *sum += term);
        }
    });
    Ok(())
}
