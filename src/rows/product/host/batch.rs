//! Short rows, strung together.
//!
//! A loop over each of many short rows mispredicts its end nearly every time, which costs more than
//! its work. So rows are copied in whole vectors, each over the surplus of the one before, and one
//! long loop then takes them all.

use bytemuck::{Zeroable, zeroed_box};

use crate::ordinal::LocalOrdinal;
use crate::rows::Pattern;

/// The entries that are copied at once.
const RUN: usize = 8;
/// Longer rows do not gain from a copy.
const LONGEST_ROW: usize = 4 * RUN;
/// It stays in the first-level cache.
const CAPACITY: usize = 512;

/// The memory of a [`Batch`].
pub struct Room<T> {
    columns: Box<[LocalOrdinal; CAPACITY]>,
    items: Box<[T; CAPACITY]>,
    longest_in_one: usize,
}

impl<T: Zeroable> Room<T> {
    /// For rows of `pattern`.
    pub fn new(pattern: &Pattern) -> Self {
        let longest_in_one = if pattern.mean_length() <= RUN * 3 / 4 { RUN } else { 0 };
        Self { columns: zeroed_box(), items: zeroed_box(), longest_in_one }
    }

    #[inline(always)]
    pub fn batch(&mut self) -> Batch<'_, T> {
        Batch {
            columns: &mut self.columns,
            items: &mut self.items,
            len: 0,
            longest_in_one: self.longest_in_one,
        }
    }
}

/// Columns, each with an item. It is a local variable, so that its fields stay in registers.
pub struct Batch<'a, T> {
    columns: &'a mut [LocalOrdinal; CAPACITY],
    items: &'a mut [T; CAPACITY],
    len: usize,
    /// Longer rows take two runs or more. It is chosen so that most rows take the same number.
    longest_in_one: usize,
}

impl<T: Copy> Batch<'_, T> {
    /// Appends the first `len` of `columns`, with what `change` makes of their `items`, unless they
    /// do not fit.
    #[inline(always)]
    pub fn push(
        &mut self,
        columns: &[LocalOrdinal],
        items: &[T],
        len: usize,
        change: impl Fn(T) -> T,
    ) -> bool {
        let start = self.len;
        if start > CAPACITY - LONGEST_ROW || columns.len().min(items.len()) < LONGEST_ROW {
            return false;
        }
        // SAFETY: each run below lies within the longest row, for which all four arrays have room.
        let mut copy_run = |first: usize| unsafe {
            let run = *columns.as_ptr().add(first).cast::<[LocalOrdinal; RUN]>();
            self.columns.as_mut_ptr().add(start + first).cast::<[_; RUN]>().write(run);
            let mut run = *items.as_ptr().add(first).cast::<[T; RUN]>();
            run.iter_mut().for_each(|item| *item = change(*item));
            self.items.as_mut_ptr().add(start + first).cast::<[_; RUN]>().write(run);
        };
        copy_run(0);
        if len > self.longest_in_one {
            if len > LONGEST_ROW {
                return false;
            }
            copy_run(RUN);
            (2..len.div_ceil(RUN)).for_each(|run| copy_run(run * RUN));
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
