use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::{CombineMode, Item, Wanted};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{ABSENT, LocalOrdinal};
use crate::scalar::Scalar;

pub fn pack<T: Item>(
    device: &Device,
    from: &Buffer<T>,
    width: usize,
    positions: &Buffer<LocalOrdinal>,
    packed: &mut Buffer<T>,
) -> Result<()> {
    let (threads, from, positions) = (device.pool(), from.on_host(), positions.on_host());
    let height = from.len() / width;
    let pieces = threads.split(positions.len());
    threads.each_piece(
        pieces,
        packed.on_host_mut(),
        |k| k * width,
        |range, packed| {
            for column in 0..width {
                let from = &from[column * height..][..height];
                for (item, &position) in
                    packed.chunks_exact_mut(width).zip(&positions[range.clone()])
                {
                    item[column] = from.get(position as usize).copied().unwrap_or(T::zeroed());
                }
            }
        },
    );
    Ok(())
}

pub fn unpack<S: Scalar>(
    _: &Device,
    packed: &Buffer<S>,
    part: Range<usize>,
    mode: CombineMode,
    into: &mut Buffer<S>,
    width: usize,
    positions: &Buffer<LocalOrdinal>,
) -> Result<()> {
    let (height, into) = (into.len() / width, into.on_host_mut());
    let packed = packed.on_host()[part.start * width..].chunks_exact(width);
    for (values, &position) in packed.zip(&positions.on_host()[part]) {
        for (column, &value) in values.iter().enumerate() {
            let stored = &mut into[column * height + position as usize];
            *stored = match mode {
                CombineMode::Add => *stored + value,
                CombineMode::Replace => value,
                CombineMode::AbsMax => {
                    let (old, new) = (stored.modulus(), value.modulus());
                    S::from_real(if old >= new || old.is_nan() { old } else { new })
                }
            };
        }
    }
    Ok(())
}

pub fn put<T: Item>(
    _: &Device,
    into: &mut Buffer<T>,
    positions: &[LocalOrdinal],
    items: &[T],
) -> Result<()> {
    let into = into.on_host_mut();
    positions.iter().zip(items).for_each(|(&position, &item)| into[position as usize] = item);
    Ok(())
}

pub fn mark_named(
    device: &Device,
    positions: &Buffer<LocalOrdinal>,
    count: usize,
) -> Result<Vec<u8>> {
    let (threads, positions) = (device.pool(), positions.on_host());
    let marks: Vec<_> = (0..=count).map(|_| AtomicU8::new(0)).collect();
    threads.each(threads.split(positions.len()), |range| {
        let marks = &marks[..=count];
        let mark = |&position: &LocalOrdinal| &marks[(position as usize).min(count)];
        for mark in positions[range].iter().map(mark) {
            // Threads that all store to a few marks would fight over their cache line.
            if mark.load(Relaxed) == 0 {
                mark.store(1, Relaxed);
            }
        }
    });
    Ok(marks.into_iter().map(AtomicU8::into_inner).collect())
}

pub fn find_all(
    device: &Device,
    ordinals: &Buffer<LocalOrdinal>,
    wanted: Wanted<'_>,
) -> Result<Vec<LocalOrdinal>> {
    Ok(match wanted {
        Wanted::Absent => positions(device, ordinals.on_host(), |ordinal| ordinal == ABSENT),
        Wanted::Marked(marks) => {
            let marks = marks.on_host();
            positions(device, ordinals.on_host(), |ordinal| {
                marks.get(ordinal as usize).is_some_and(|&mark| mark != 0)
            })
        }
    })
}

fn positions(
    device: &Device,
    ordinals: &[LocalOrdinal],
    is_wanted: impl Fn(LocalOrdinal) -> bool + Sync,
) -> Vec<LocalOrdinal> {
    // Most stretches hold nothing, which a loop without branches finds out fastest.
    const STRETCH: usize = 64;
    let found = device.pool().each(device.pool().split(ordinals.len()), |range| {
        let mut found = Vec::new();
        for (stretch, start) in ordinals[range.clone()].chunks(STRETCH).zip(range.step_by(STRETCH))
        {
            if stretch.iter().fold(false, |any, &ordinal| any | is_wanted(ordinal)) {
                let wanted = (0..stretch.len()).filter(|&k| is_wanted(stretch[k]));
                found.extend(wanted.map(|k| (start + k) as LocalOrdinal));
            }
        }
        found
    });
    found.concat()
}
