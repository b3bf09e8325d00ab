use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

pub fn list_blocks(
    device: &Device,
    pattern: &Pattern,
    size: usize,
    columns: &mut Buffer<LocalOrdinal>,
) -> Result<bool> {
    let (threads, offsets) = (device.pool(), pattern.offsets.on_host());
    let start = |node: usize| offsets[node * size] as usize / (size * size);
    let shares = threads.split_by(pattern.rows() / size, |node| offsets[node * size] as usize);
    let found = threads.each_piece(shares, columns.on_host_mut(), start, |mut nodes, columns| {
        let mut columns = columns.iter_mut();
        nodes.all(|node| {
            let first = pattern.row(node * size);
            first.len().is_multiple_of(size)
                && (1..size).all(|row| pattern.row(node * size + row) == first)
                && first.chunks_exact(size).zip(&mut columns).all(|(block, column)| {
                    *column = block[0];
                    (block[size - 1] - block[0]) as usize == size - 1
                })
        })
    });
    Ok(!found.contains(&false))
}
