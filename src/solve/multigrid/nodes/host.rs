use crate::rows::Pattern;
use crate::{Buffer, Device, LocalOrdinal, Offset, Result};

pub fn list_neighbours(
    device: &Device,
    rows: &Pattern,
    size: usize,
    blocks: &mut Pattern,
) -> Result<bool> {
    let (threads, offsets) = (device.pool(), rows.offsets.on_host());
    let start = |node: usize| offsets[node * size] as usize / (size * size);
    blocks.offsets.on_host_mut().iter_mut().zip(0..).for_each(|(to, k)| *to = start(k) as Offset);
    let shares = threads.split_by(blocks.rows(), |node| offsets[node * size] as usize);
    let fit =
        threads.each_piece(shares, blocks.columns.on_host_mut(), start, |mut nodes, listed| {
            let (mut listed, width) = (listed.iter_mut(), size as LocalOrdinal);
            nodes.all(|node| {
                let first = rows.row(node * size);
                first.len().is_multiple_of(size)
                    && (1..size).all(|row| rows.row(node * size + row) == first)
                    && first.chunks_exact(size).zip(&mut listed).all(|(block, neighbour)| {
                        *neighbour = block[0] / width;
                        block[size - 1] == *neighbour * width + width - 1
                    })
            })
        });
    Ok(!fit.contains(&false))
}

pub fn raise(
    _: &Device,
    places: &Buffer<LocalOrdinal>,
    offers: &Buffer<u64>,
    items: &mut Buffer<u64>,
) -> Result<()> {
    for (&place, &offer) in places.on_host().iter().zip(offers.on_host()) {
        let item = &mut items.on_host_mut()[place as usize];
        *item = offer.max(*item);
    }
    Ok(())
}
