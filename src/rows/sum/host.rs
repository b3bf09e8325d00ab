use super::Addend;
use crate::device::{Buffer, Device, zeroed_vec};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::edit::Rows;
use crate::rows::{Pattern, find_rel_offset};
use crate::scalar::Scalar;

/// The columns of two rows, each once and in order.
fn merged<'a>(
    mut a: &'a [LocalOrdinal],
    mut b: &'a [LocalOrdinal],
) -> impl Iterator<Item = LocalOrdinal> {
    std::iter::from_fn(move || {
        let least = *a.first().into_iter().chain(b.first()).min()?;
        [a, b] = [a, b].map(|row| &row[usize::from(row.first() == Some(&least))..]);
        Some(least)
    })
}

pub fn merge(device: &Device, a: &Pattern, b: &Pattern) -> Result<Pattern> {
    let (threads, both) = (device.pool(), |row: usize| merged(a.row(row), b.row(row)));
    let mut offsets = Buffer::from(zeroed_vec::<Offset>(a.rows() + 1)?);
    threads.each_piece(
        a.split(threads),
        offsets.on_host_mut(),
        |row| row,
        |rows, lengths| {
            rows.zip(lengths).for_each(|(row, length)| *length = both(row).count() as Offset)
        },
    );
    counts_to_starts(device, &mut offsets)?;
    let mut columns = zeroed_vec(offsets.on_host()[a.rows()] as usize)?;
    let pattern = Pattern { offsets, columns: Vec::new().into(), width: a.width };
    pattern.each_row(threads, &mut columns, |row, columns| {
        columns.iter_mut().zip(both(row)).for_each(|(to, from)| *to = from)
    });
    Ok(Pattern { columns: columns.into(), ..pattern })
}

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
