use std::ops::Range;

use super::Groups;
use crate::device::{Buffer, Device, zeroed_vec};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{ABSENT, LocalOrdinal};

/// Each thread owns a range of groups, and passes over the stretches of keys that hold none of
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

    let mut starts = Buffer::from(zeroed_vec::<LocalOrdinal>(groups + 1)?);
    threads.each_piece(
        shares.clone(),
        starts.on_host_mut(),
        |group| group,
        |share, counts| {
            visit(keys, &bounds, share, |_, group| counts[group] += 1);
        },
    );
    counts_to_starts(device, &mut starts)?;

    let start = |group: usize| starts.on_host()[group] as usize;
    let mut members = zeroed_vec(start(groups))?;
    threads.each_piece(shares, &mut members, start, |share, members| {
        let first = start(share.start) as LocalOrdinal;
        let mut cursors: Vec<_> =
            starts.on_host()[share.clone()].iter().map(|start| start - first).collect();
        visit(keys, &bounds, share, |position, group| {
            members[cursors[group] as usize] = position as LocalOrdinal;
            cursors[group] += 1;
        });
    });
    Ok(Groups { starts, members: members.into() })
}

/// The least and the greatest key, markers aside.
fn bounds_of(keys: &[LocalOrdinal]) -> (LocalOrdinal, LocalOrdinal) {
    keys.iter().fold((ABSENT, 0), |(low, high), &key| {
        (low.min(key), high.max(if key < ABSENT { key } else { 0 }))
    })
}

/// Calls `found(position, key - share.start)` for each key in `share`.
#[inline]
fn visit(
    keys: &[LocalOrdinal],
    bounds: &[(LocalOrdinal, LocalOrdinal)],
    share: Range<usize>,
    mut found: impl FnMut(usize, usize),
) {
    for (stretch, (keys, &(low, high))) in keys.chunks(STRETCH).zip(bounds).enumerate() {
        if (low as usize) < share.end && high as usize >= share.start {
            for (k, &key) in keys.iter().enumerate() {
                let group = (key as usize).wrapping_sub(share.start);
                if group < share.len() {
                    found(stretch * STRETCH + k, group);
                }
            }
        }
    }
}
