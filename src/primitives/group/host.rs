use std::ops::Range;

use super::Groups;
use crate::device::simd::addresses_first;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{ABSENT, LocalOrdinal};

/// Each thread owns a range of groups, and skips the stretches of keys that hold none of
/// them. Keys with any locality are thus read about once in all.
const STRETCH: usize = 1024;

pub fn group(device: &Device, keys: &Buffer<LocalOrdinal>, groups: usize) -> Result<Groups> {
    let (threads, keys) = (device.pool(), keys.on_host());
    let shares = threads.split_by(groups, |group| group * keys.len().div_ceil(groups.max(1)));
    let mut bounds = vec![(0, ABSENT); keys.len().div_ceil(STRETCH)];
    if shares.len() > 1 {
        let pieces = threads.split_by(bounds.len(), |stretch| stretch * STRETCH);
        threads.each_piece(
            pieces,
            &mut bounds,
            |k| k,
            |range, bounds| {
                let stretches = keys[range.start * STRETCH..].chunks(STRETCH);
                bounds
                    .iter_mut()
                    .zip(stretches)
                    .for_each(|(bounds, keys)| *bounds = bounds_of(keys));
            },
        );
    }

    let mut starts = Buffer::from(threads.zeros::<LocalOrdinal>(groups + 1)?);
    threads.each_piece(
        shares.clone(),
        starts.on_host_mut(),
        |group| group,
        |share, counts| {
            for (_, keys) in stretches(keys, &bounds, &share) {
                addresses_first::<8, _, _>(
                    keys,
                    |key| (key as usize).wrapping_sub(share.start),
                    |_, group| {
                        counts.get_mut(group).into_iter().for_each(|count| *count += 1);
                    },
                );
            }
        },
    );
    counts_to_starts(device, &mut starts)?;

    let start = |group: usize| starts.on_host()[group] as usize;
    let mut members = threads.zeros(start(groups))?;
    threads.each_piece(shares, &mut members, start, |share, members| {
        let first = start(share.start) as LocalOrdinal;
        let mut cursors: Vec<_> =
            starts.on_host()[share.clone()].iter().map(|start| start - first).collect();
        for (first, keys) in stretches(keys, &bounds, &share) {
            let next_place = |key: LocalOrdinal| match cursors
                .get_mut((key as usize).wrapping_sub(share.start))
            {
                Some(cursor) => std::mem::replace(cursor, *cursor + 1) as usize,
                None => usize::MAX,
            };
            addresses_first::<8, _, _>(keys, next_place, |k, place| {
                members
                    .get_mut(place)
                    .into_iter()
                    .for_each(|member| *member = (first + k) as LocalOrdinal);
            });
        }
    });
    Ok(Groups { starts, members: members.into() })
}

/// The least and the greatest key, markers aside.
fn bounds_of(keys: &[LocalOrdinal]) -> (LocalOrdinal, LocalOrdinal) {
    keys.iter().fold((ABSENT, 0), |(low, high), &key| {
        (low.min(key), high.max(if key < ABSENT { key } else { 0 }))
    })
}

/// The stretches that may have a key in `share`, each with its position.
fn stretches<'a>(
    keys: &'a [LocalOrdinal],
    bounds: &'a [(LocalOrdinal, LocalOrdinal)],
    share: &'a Range<usize>,
) -> impl Iterator<Item = (usize, &'a [LocalOrdinal])> {
    let all = (0..).step_by(STRETCH).zip(keys.chunks(STRETCH)).zip(bounds);
    all.filter(|&(_, &(low, high))| (low as usize) < share.end && high as usize >= share.start)
        .map(|(stretch, _)| stretch)
}
