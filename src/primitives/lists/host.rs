use std::ops::Range;

use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::{Index, counts_to_starts};
use crate::ordinal::LocalOrdinal;

pub fn starts_of<Start: Index>(
    device: &Device,
    starts: &Buffer<Start>,
    chosen: &Buffer<LocalOrdinal>,
) -> Result<Buffer<Start>> {
    let (threads, starts, chosen) = (device.pool(), starts.on_host(), chosen.on_host());
    let mut new_starts = Buffer::from(threads.zeros::<Start>(chosen.len() + 1)?);
    threads.each_mut(&mut new_starts.on_host_mut()[..chosen.len()], |lists, lengths| {
        for (length, &old) in lengths.iter_mut().zip(&chosen[lists]) {
            *length = Start::from_usize(span(starts, old).len());
        }
    });
    counts_to_starts(device, &mut new_starts)?;
    Ok(new_starts)
}

fn span<Start: Index>(starts: &[Start], list: LocalOrdinal) -> Range<usize> {
    starts[list as usize].to_usize()..starts[list as usize + 1].to_usize()
}

pub fn select<Start: Index>(
    device: &Device,
    starts: &Buffer<Start>,
    items: &Buffer<LocalOrdinal>,
    chosen: &Buffer<LocalOrdinal>,
) -> Result<(Buffer<Start>, Buffer<LocalOrdinal>)> {
    let new_starts = starts_of(device, starts, chosen)?;
    let (threads, starts, items, chosen) =
        (device.pool(), starts.on_host(), items.on_host(), chosen.on_host());
    let list = |k: usize| &items[span(starts, chosen[k])];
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
