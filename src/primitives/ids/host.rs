use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rayon::slice::ParallelSliceMut;

use super::{DENSE_SPREAD, IdList};
use crate::device::simd::{addresses_first, vectorized};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, SKIP};

pub fn localize(
    device: &Device,
    list: &IdList,
    ids: &Buffer<GlobalOrdinal>,
) -> Result<Buffer<LocalOrdinal>> {
    let mut locals = device.pool().zeros(ids.len())?;
    device.pool().each_mut(&mut locals, |range, locals| {
        for (local, &id) in locals.iter_mut().zip(&ids.on_host()[range]) {
            *local = list.find(id);
        }
    });
    Ok(locals.into())
}

pub fn distinct(device: &Device, ids: &Buffer<GlobalOrdinal>) -> Result<IdList> {
    let (threads, ids) = (device.pool(), ids.on_host());
    // `SKIP` wraps to the least end and is the greatest start, so it changes neither.
    let widen = |(start, end): (u64, u64), (low, high): (u64, u64)| (start.min(low), end.max(high));
    let bounds = threads.each(threads.split(ids.len()), |range| {
        vectorized(
            #[inline(always)]
            || ids[range].iter().map(|&id| (id, id.wrapping_add(1))).fold((SKIP, 0), widen),
        )
    });
    let (start, end) = bounds.into_iter().fold((SKIP, 0), widen);
    let span = end.saturating_sub(start);

    if span > DENSE_SPREAD * ids.len() as u64 {
        let mut sorted: Vec<_> = ids.iter().copied().filter(|&id| id != SKIP).collect();
        device.install(|| sorted.par_sort_unstable());
        sorted.dedup();
        return Ok(IdList::new(sorted));
    }
    let seen: Vec<_> = (0..span).map(|_| AtomicU8::new(0)).collect();
    threads.each(threads.split(ids.len()), |range| {
        addresses_first::<8, _, _>(
            &ids[range],
            |id| id.wrapping_sub(start) as usize,
            |_, place| {
                seen.get(place).into_iter().for_each(|mark| mark.store(1, Relaxed));
            },
        );
    });
    Ok(marked(start, &seen.into_iter().map(AtomicU8::into_inner).collect::<Vec<_>>()))
}

/// The ids from `start` on whose marks are set.
pub fn marked(start: GlobalOrdinal, marks: &[u8]) -> IdList {
    if marks.is_empty() {
        IdList::run(0, 0)
    } else if marks.contains(&0) {
        IdList::new((0..marks.len()).filter(|&k| marks[k] != 0).map(|k| start + k as u64).collect())
    } else {
        IdList::run(start, marks.len())
    }
}
