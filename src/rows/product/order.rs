//! The order of summation in a left factor's rows, which is that of its products with vectors.

use std::sync::Arc;

use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{ABSENT, LocalOrdinal};
use crate::rows::order::RowOrder;

/// A row of blocks takes its order from the first entry of each.
pub(super) struct Order {
    pub of_entries: Arc<RowOrder>,
    /// For each row of blocks, which of the border's orders it has, or [`ABSENT`].
    pub numbers: Buffer<LocalOrdinal>,
}

impl Order {
    /// For `rows` rows of blocks of this `height`. None if all are stored in order.
    pub fn new(
        device: &Device,
        of_entries: &Arc<RowOrder>,
        [rows, height]: [usize; 2],
    ) -> Result<Option<Self>> {
        let border = &of_entries.border;
        if border.rows.is_empty() && of_entries.shifts().is_none() {
            return Ok(None);
        }
        let mut numbers = vec![ABSENT; rows];
        for (&row, &number) in border.rows.host()?.iter().zip(&*border.numbers.host()?) {
            numbers[row as usize / height] = number;
        }
        Ok(Some(Self {
            of_entries: of_entries.clone(),
            numbers: Buffer::from_vec(numbers, device)?,
        }))
    }

    /// On the host, for a row whose first entry is at `start`.
    #[inline(always)]
    pub fn of_row(&self, row: usize, start: usize) -> Steps<'_> {
        match (self.numbers.on_host()[row], self.of_entries.shifts()) {
            (ABSENT, None) => Steps::Stored,
            (ABSENT, Some(shifts)) => Steps::Shifts(&shifts.on_host()[start..]),
            (number, _) => Steps::Slots(self.of_entries.border.orders.row(number as usize)),
        }
    }
}

/// The order of one row's single entries.
#[derive(Clone, Copy)]
pub(super) enum Steps<'a> {
    Stored,
    Shifts(&'a [i16]),
    Slots(&'a [LocalOrdinal]),
}

impl Steps<'_> {
    /// The slot of the block that the row takes in a step, if its blocks have this `width`.
    #[inline(always)]
    pub fn slot(self, step: usize, width: usize) -> usize {
        match self {
            Self::Stored => step,
            Self::Shifts(shifts) => {
                step.wrapping_add_signed(isize::from(shifts[step * width]) / width as isize)
            }
            Self::Slots(slots) => slots[step * width] as usize / width,
        }
    }
}
