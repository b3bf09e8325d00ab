//! Short rows, strung together.
//!
//! A loop over each of many short rows mispredicts its end nearly every time, which costs more than
//! its work. So rows are copied in whole vectors, each over the surplus of the one before, and one
//! long loop then takes them all.

use bytemuck::{Zeroable, zeroed_box};

use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

/// The entries that are copied at once.
pub const RUN: usize = 8;
/// Longer rows do not gain from a copy.
const LONGEST_ROW: usize = 4 * RUN;
/// It stays in the first-level cache.
const CAPACITY: usize = 512;

/// The memory of a [`Batch`].
pub struct Room<T> {
    columns: Box<[LocalOrdinal; CAPACITY]>,
    items: Box<[T; CAPACITY]>,
    least: usize,
}

impl<T: Zeroable> Room<T> {
    /// For rows of `pattern`.
    pub fn new(pattern: &Pattern) -> Self {
        let least = if pattern.mean_length() <= RUN * 3 / 4 { RUN } else { 2 * RUN };
        Self { columns: zeroed_box(), items: zeroed_box(), least }
    }

    #[inline(always)]
    pub fn batch(&mut self) -> Batch<'_, T> {
        Batch { columns: &mut self.columns, items: &mut self.items, len: 0, least: self.least }
    }
}

/// Columns, each with an item. It is a local variable, so that its fields stay in registers.
pub struct Batch<'a, T> {
    columns: &'a mut [LocalOrdinal; CAPACITY],
    items: &'a mut [T; CAPACITY],
    len: usize,
    /// So many entries are copied of any row, so that most rows take the same number of runs.
    least: usize,
}

impl<T: Copy> Batch<'_, T> {
    /// Appends the first `len` of `columns`, unless they do not fit. `run` gives the items from a
    /// position on, and is not asked for any past the `available` ones.
    #[inline(always)]
    pub fn push(
        &mut self,
        columns: &[LocalOrdinal],
        len: usize,
        available: usize,
        run: impl Fn(usize) -> [T; RUN],
    ) -> bool {
        let (copied, start) = (len.max(self.least), self.len);
        if copied > LONGEST_ROW
            || start > CAPACITY - LONGEST_ROW
            || columns.len() < LONGEST_ROW
            || available < LONGEST_ROW
        {
            return false;
        }
        let mut done = 0;
        while done < copied {
            // SAFETY: the run lies within the longest row, for which all three arrays have room.
            unsafe {
                let from = columns.as_ptr().add(done).cast::<[LocalOrdinal; RUN]>();
                self.columns
                    .as_mut_ptr()
                    .add(start + done)
                    .cast::<[LocalOrdinal; RUN]>()
                    .write(*from);
                self.items.as_mut_ptr().add(start + done).cast::<[T; RUN]>().write(run(done));
            }
            done += RUN;
        }
        self.len = start + len;
        true
    }

    /// Empties the batch.
    #[inline(always)]
    pub fn take(&mut self) -> (&[LocalOrdinal], &[T]) {
        let len = std::mem::take(&mut self.len);
        (&self.columns[..len], &self.items[..len])
    }
}
