//! Dividing the buckets into bands whose keys fit the scratch budget.

use std::ops::Range;

use super::Bucketing;
use crate::error::Result;
use crate::local::Index;
use crate::local::coo::Coo;

/// A list in random order is read once for each band. To keep the time linear, the bands grow past
/// the budget where the list would otherwise be read more often than this.
const MOST_SWEEPS: usize = 32;

/// A list with locality gains nothing from bands of more keys than this, whatever the budget.
const AMPLE_BAND: usize = 1 << 24;

/// Adjacent buckets that are sorted together.
pub(super) struct Band {
    pub buckets: Range<usize>,
    /// Where its entries lie once all are sorted.
    pub entries: Range<usize>,
    /// The stretches of the list that may hold them.
    pub stretches: Vec<usize>,
}

/// Returns the bands that have entries, in order.
///
/// `cut(room)` proposes bands of about `room` entries. For each multiple of `room` below the number
/// of entries, it returns the first bucket that starts there or later, and that bucket's start.
pub(super) fn plan<I: Index>(
    coo: &Coo<'_, I>,
    bucketing: Bucketing,
    cut: impl Fn(usize) -> Result<Vec<[usize; 2]>>,
) -> Result<Vec<Band>> {
    // The rest of the budget is for the bucket that overhangs a band, and for its counters.
    let keys = coo.device.scratch_budget() / if bucketing.is_wide() { 16 } else { 8 };
    let bounds = &coo.survey.row_bounds;
    let affordable = (keys - keys / 8).max(coo.len().div_ceil(MOST_SWEEPS * bounds.len()));
    let mut room = affordable >> affordable.div_ceil(AMPLE_BAND).next_power_of_two().ilog2();
    loop {
        let mut cuts = if room < coo.len() { cut(room)? } else { vec![[0, 0]] };
        cuts.push([bucketing.buckets(coo.height), coo.len()]);
        let between = |pair: &[[usize; 2]]| Band {
            buckets: pair[0][0]..pair[1][0],
            entries: pair[0][1]..pair[1][1],
            stretches: Vec::new(),
        };
        let mut bands: Vec<_> =
            cuts.windows(2).map(between).filter(|band| !band.entries.is_empty()).collect();
        let meeting = |&rows: &[usize; 2]| {
            let buckets = bucketing.buckets_of(rows);
            bands.partition_point(|band| band.buckets.end <= buckets.start)
                ..bands.partition_point(|band| band.buckets.start < buckets.end)
        };
        let met: Vec<_> = bounds.iter().map(meeting).collect();
        let most_sweeps = if 2 * room <= affordable { 2 } else { MOST_SWEEPS };
        if met.iter().map(Range::len).sum::<usize>() <= most_sweeps * bounds.len() {
            for (stretch, met) in met.into_iter().enumerate() {
                bands[met].iter_mut().for_each(|band| band.stretches.push(stretch));
            }
            return Ok(bands);
        }
        room *= 2;
    }
}

/// The number of entries in the longest band.
pub(super) fn longest(bands: &[Band]) -> usize {
    bands.iter().map(|band| band.entries.len()).max().unwrap_or(0)
}
