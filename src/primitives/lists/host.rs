use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::{Index, counts_to_starts};
use crate::ordinal::LocalOrdinal;

pub fn select<Start: Index>(
    device: &Device,
    starts: &Buffer<Start>,
    items: &Buffer<LocalOrdinal>,
    chosen: &Buffer<LocalOrdinal>,
) -> Result<(Buffer<Start>, Buffer<LocalOrdinal>)> {
    let (threads, starts, items, chosen) =
        (device.pool(), starts.on_host(), items.on_host(), chosen.on_host());
    let list = |k: usize| {
        let old = chosen[k] as usize;
        &items[starts[old].to_usize()..starts[old + 1].to_usize()]
    };
    let mut new_starts = Buffer::from(threads.zeros::<Start>(chosen.len() + 1)?);
    threads.each_mut(&mut new_starts.on_host_mut()[..chosen.len()], |lists, lengths| {
        lengths
            .iter_mut()
            .zip(lists)
            .for_each(|(length, k)| *length = Start::from_usize(list(k).len()));
    });
    counts_to_starts(device, &mut new_starts)?;

    let start = |k: usize| new_starts.on_host()[k].to_usize();
    let mut new_items = threads.zeros(start(chosen.len()))?;
    let shares = threads.split_by(chosen.len(), |k| k + start(k));
    threads.each_piece(shares, &mut new_items, start, |lists, mut piece| {
        for list in lists.map(list) {
            piece.split_off_mut(..list.len()).expect("the lengths add up").copy_from_slice(list);
        }
    });
    Ok((new_starts, new_items.into()))
}
