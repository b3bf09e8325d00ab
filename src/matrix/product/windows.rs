//! Cutting the middle rows of a product into windows, in order of id.

use crate::device::Buffer;
use crate::error::Result;
use crate::graph::NodeGraph;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};
use crate::primitives::{indexed, lists};
use crate::rows::Pattern;
use crate::rows::product::{Places, Stretch, Window, count_while};

/// Windows begin only at this many places, which the host keeps.
const MOST_WINDOWS: usize = 1024;

/// A row's place is the number of this rank's rows with a lesser id. So other ranks' rows take no room
/// in a window, but each belongs to one.
pub(super) struct Windows {
    /// This rank's rows in order of id, and the blocks before each. None if they are in order.
    by_id: Option<(Buffer<LocalOrdinal>, Buffer<Offset>)>,
    places: Places,
    /// Where windows may begin or end: a place, and the blocks before it.
    cuts: Vec<[usize; 2]>,
}

impl Windows {
    /// For the rows of `own`, and below them those with the `received` ids.
    pub fn new(own: &NodeGraph, received: &[GlobalOrdinal]) -> Result<Self> {
        let (device, count, by_id) = (&own.device, own.pattern.rows(), own.rows_by_id(&[]));
        let first_listed = if by_id.is_some() { 0 } else { count };
        let mut listed = Vec::with_capacity(count - first_listed + received.len());
        listed.resize(count - first_listed, 0);
        by_id.iter().flatten().zip(0..).for_each(|(&row, place)| listed[row as usize] = place);
        let row_at = |place: usize| by_id.as_ref().map_or(place as _, |rows| rows[place]);
        let place_of = |&id| count_while(count, |place| own.row_id(row_at(place)) < id);
        listed.extend(received.iter().map(|id| place_of(id) as LocalOrdinal));
        let places = Places { first_listed, listed: Buffer::from_vec(listed, device)? };

        let with_starts = |rows| {
            let rows = Buffer::from_vec(rows, device)?;
            lists::starts_of(device, &own.pattern.offsets, &rows).map(|starts| (rows, starts))
        };
        let by_id = by_id.map(with_starts).transpose()?;
        let starts = by_id.as_ref().map_or(&own.pattern.offsets, |by_id| &by_id.1);
        // A rank without rows has one window too, for those that it receives.
        let firsts = (0..count.max(1)).step_by(count.div_ceil(MOST_WINDOWS).max(1));
        let cuts = Vec::from_iter(firsts.chain([count]).map(|place| place as LocalOrdinal));
        let cuts = cuts.iter().zip(indexed::take(device, starts, &cuts)?);
        let cuts = cuts.map(|(&place, blocks)| [place as usize, blocks as usize]).collect();
        Ok(Self { by_id, places, cuts })
    }

    /// Windows of the `middle` rows that have at most so many blocks, where the cuts allow it.
    pub fn of_size<'a>(&'a self, middle: &'a Pattern, most_blocks: usize) -> Vec<Window<'a>> {
        let (rows, starts) = match &self.by_id {
            Some((rows, starts)) => (Some(rows), starts),
            None => (None, &middle.offsets),
        };
        let (mut windows, mut cuts) = (Vec::new(), &self.cuts[..]);
        while let [first, rest @ ..] = cuts
            && !rest.is_empty()
        {
            cuts = &cuts[rest.partition_point(|cut| cut[1] - first[1] <= most_blocks).max(1)..];
            let (positions, blocks) = (first[0]..cuts[0][0], first[1]..cuts[0][1]);
            let end = positions.end + usize::from(cuts.len() == 1);
            let stretch = Stretch { positions, rows, starts, blocks };
            windows.push(Window { stretch, end, places: &self.places });
        }
        windows
    }
}
