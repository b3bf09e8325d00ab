//! The order of summation in those rows of a left factor that are not stored in it.

use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{ABSENT, LocalOrdinal};
use crate::rows::reorder::{Reordered, Selection, reorder};
use crate::rows::{Pattern, entries};

/// Usually these are only the rows with a ghost.
pub(super) struct Order {
    /// For each left row, its row in `slots`, or [`ABSENT`].
    pub numbers: Buffer<LocalOrdinal>,
    /// The slots of a left row, in the order of their places.
    pub slots: Pattern,
}

impl Order {
    pub fn new(device: &Device, left: &Pattern, middles: &[LocalOrdinal]) -> Result<Self> {
        let places = places_of(middles);
        let in_order = places.chunk_by(|a, b| a < b).next().map_or(0, <[_]>::len);
        let rows = entries::rows_reaching(device, left, in_order)?;
        let mut numbers = vec![ABSENT; left.rows()];
        rows.iter().zip(0..).for_each(|(&row, number)| numbers[row as usize] = number);

        let (rows, places) = (Buffer::from_vec(rows, device)?, Buffer::from_vec(places, device)?);
        let selection =
            Selection { rows: Some(&rows), columns: Some(&places), ..Selection::of(left) };
        let Reordered { pattern, slots } = reorder(device, selection)?;
        let slots = Pattern { columns: slots, ..pattern };
        Ok(Self { numbers: Buffer::from_vec(numbers, device)?, slots })
    }

    /// On the host. It is empty for a row that is in order.
    #[inline(always)]
    pub fn of_row(&self, row: usize) -> &[LocalOrdinal] {
        match self.numbers.on_host()[row] {
            ABSENT => &[],
            number => self.slots.row(number as usize),
        }
    }
}

/// The place of each middle row, from the middle row in each place.
pub(crate) fn places_of(middles: &[LocalOrdinal]) -> Vec<LocalOrdinal> {
    let mut places = vec![0; middles.len()];
    middles.iter().zip(0..).for_each(|(&middle, place)| places[middle as usize] = place);
    places
}
