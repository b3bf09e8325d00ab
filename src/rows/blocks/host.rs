use super::{Block, PRIMES};
use crate::device::{Device, zeroed_vec};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;

pub fn largest(device: &Device, pattern: &Pattern, most: Block) -> Result<Block> {
    let threads = device.pool();
    let holds = |test: &(dyn Fn(usize) -> bool + Sync)| {
        !threads.each(pattern.split(threads), |mut rows| rows.all(test)).contains(&false)
    };
    let primes = |side: usize| PRIMES.into_iter().filter(move |&prime| side.is_multiple_of(prime));
    let repeats =
        |size, row: usize| row.is_multiple_of(size) || pattern.row(row) == pattern.row(row - 1);
    let height: usize = primes(most[0]).filter(|&size| holds(&|row| repeats(size, row))).product();
    let has_runs = |size, row: usize| match size {
        _ if !row.is_multiple_of(height) => true,
        2 => consists_of_runs::<2>(pattern.row(row)),
        _ => consists_of_runs::<3>(pattern.row(row)),
    };
    Ok([height, primes(most[1]).filter(|&size| holds(&|row| has_runs(size, row))).product()])
}

fn consists_of_runs<const SIZE: usize>(columns: &[LocalOrdinal]) -> bool {
    // Columns ascend strictly, so the ends of a run tell all.
    let is_run = |run: &[LocalOrdinal; SIZE]| {
        (run[0] as usize).is_multiple_of(SIZE) && (run[SIZE - 1] - run[0]) as usize == SIZE - 1
    };
    let (runs, rest) = columns.as_chunks();
    rest.is_empty() && runs.iter().all(is_run)
}

pub fn contract(device: &Device, pattern: &Pattern, [height, width]: Block) -> Result<Pattern> {
    let start = |node: usize| pattern.offsets.on_host()[node * height] / (height * width) as Offset;
    let fill = |node: usize, columns: &mut [LocalOrdinal]| {
        for (column, run) in columns.iter_mut().zip(pattern.row(node * height).chunks(width)) {
            *column = run[0] / width as LocalOrdinal;
        }
    };
    from_rows(device, [pattern.rows() / height, pattern.width / width], start, fill)
}

pub fn expand(device: &Device, pattern: &Pattern, [height, width]: Block) -> Result<Pattern> {
    let start = |row: usize| {
        let (node, within) = (row / height, row % height);
        let before = if within == 0 { 0 } else { within * pattern.span(node).len() };
        ((pattern.offsets.on_host()[node] as usize * height + before) * width) as Offset
    };
    let fill = |row: usize, columns: &mut [LocalOrdinal]| {
        for (run, &node) in columns.chunks_exact_mut(width).zip(pattern.row(row / height)) {
            run.iter_mut().zip(node * width as LocalOrdinal..).for_each(|(to, from)| *to = from);
        }
    };
    from_rows(device, [pattern.rows() * height, pattern.width * width], start, fill)
}

fn from_rows(
    device: &Device,
    [rows, width]: [usize; 2],
    start: impl Fn(usize) -> Offset,
    fill: impl Fn(usize, &mut [LocalOrdinal]) + Sync,
) -> Result<Pattern> {
    let mut offsets = zeroed_vec(rows + 1)?;
    offsets.iter_mut().enumerate().for_each(|(row, offset)| *offset = start(row));
    let mut columns = zeroed_vec(offsets[rows] as usize)?;
    let pattern = Pattern { offsets: offsets.into(), columns: Vec::new().into(), width };
    pattern.each_row(device.pool(), &mut columns, fill);
    Ok(Pattern { columns: columns.into(), ..pattern })
}
