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

/// For each entry of a row of `whole`, its position in `part`.
#[inline]
fn positions<'a>(
    whole: Rows<'a>,
    part: Rows<'a>,
    row: usize,
) -> impl Iterator<Item = Option<usize>> {
    let (start, columns, mut hint) = (part.pattern.span(row).start, part.pattern.row(row), 0);
    whole.pattern.row(row).iter().map(move |&column| {
        let wanted = part.column_ids.find(whole.column_ids.id(column as usize));
        let slot = find_rel_offset(columns, wanted, hint, true);
        (slot < columns.len()).then(|| {
            hint = slot + 1;
            start + slot
        })
    })
}

pub fn count_shared(device: &Device, whole: Rows<'_>, part: Rows<'_>) -> Result<Offset> {
    let counts = device.pool().each(whole.pattern.split(device.pool()), |rows| {
        rows.map(|row| positions(whole, part, row).flatten().count() as Offset).sum::<Offset>()
    });
    Ok(counts.into_iter().sum())
}

pub fn add<S: Scalar>(
    device: &Device,
    rows: Rows<'_>,
    values: &mut Buffer<S>,
    [a, b]: [Addend<'_, S>; 2],
) -> Result<()> {
    let term = |addend: Addend<'_, S>, position: Option<usize>| {
        addend.factor * position.map_or(S::zero(), |position| addend.values.on_host()[position])
    };
    rows.pattern.each_row(device.pool(), values.on_host_mut(), |row, values| {
        let pairs = positions(rows, a.rows, row).zip(positions(rows, b.rows, row));
        values.iter_mut().zip(pairs).for_each(|(sum, (i, j))| *sum = term(a, i) + term(b, j));
    });
    Ok(())
}
