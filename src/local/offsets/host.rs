use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::Index;

pub fn find_descent<O: Index>(device: &Device, offsets: &Buffer<O>) -> Result<Option<usize>> {
    let (threads, offsets) = (device.pool(), offsets.on_host());
    let found = threads.each(threads.split(offsets.len() - 1), |mut rows| {
        rows.find(|&row| offsets[row + 1] < offsets[row])
    });
    Ok(found.into_iter().flatten().next())
}

pub fn mark_starts<I: Index, O: Index>(
    device: &Device,
    offsets: &Buffer<O>,
    row_of: &mut Buffer<I>,
) -> Result<()> {
    let (threads, offsets) = (device.pool(), offsets.on_host());
    let start = |row: usize| offsets[row].to_usize();
    let shares = threads.split(offsets.len() - 1);
    threads.each_piece(shares, row_of.on_host_mut(), start, |rows, row_of| {
        let first = start(rows.start);
        for row in rows.filter(|&row| start(row) < start(row + 1)) {
            row_of[start(row) - first] = I::from_usize(row);
        }
    });
    Ok(())
}
