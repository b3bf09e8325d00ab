//! Finding each contribution's slot, row by row.

use std::ops::Range;

use super::mark;
use crate::assembly::plan::{Incomplete, LONGEST_NARROW_ROW, NARROW_SKIP};
use crate::assembly::setup::incidence::Incidence;
use crate::assembly::shape::with_constant_size;
use crate::device::Disjoint;
use crate::device::simd::addresses_first;
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::{ABSENT, LOCAL_SKIP, LocalOrdinal};
use crate::rows::{Pattern, find_rel_offset};

/// Each is less than the number of blocks in its row, or marks a skipped column.
pub(super) struct Slots {
    /// Laid out as the cell matrices are.
    pub narrow: Vec<u8>,
    pub wide: Vec<LocalOrdinal>,
    /// Where each cell row's wide slots start. Empty if no row is wide.
    pub wide_starts: Vec<usize>,
}

impl Slots {
    /// Sets all marks but `DEFERRED` too.
    pub fn find(
        set: &Incidence,
        graph: &CrsGraph,
        marks: &mut [u8],
    ) -> Result<Result<Self, Incomplete>> {
        let (threads, pattern, shape) = (graph.device().pool(), graph.pattern(), &set.shape.shape);
        let mut narrow = threads.zeros(shape.value_count())?;
        let search =
            Search { set, pattern, slots: Disjoint::new(&mut narrow), marks: Disjoint::new(marks) };
        let shares = threads
            .split_by(set.by_row.len(), |row| row + set.by_row.starts.on_host()[row] as usize);
        let found = threads.each(shares, |rows| {
            let (mut places, mut wide_rows) =
                (vec![NARROW_SKIP; pattern.width / set.block + 1], Vec::new());
            let all_found = with_constant_size!(shape.uniform(), |size| search.narrow_rows(
                size,
                rows,
                &mut places,
                &mut wide_rows
            ));
            (wide_rows, all_found)
        });

        let mut slots = Self { narrow, wide: Vec::new(), wide_starts: Vec::new() };
        for (wide_rows, narrow_found) in found {
            let wide_found =
                wide_rows.into_iter().try_for_each(|row| slots.add_wide_row(set, pattern, row));
            if let Err(incomplete) = wide_found.and(narrow_found) {
                return Ok(Err(incomplete));
            }
        }
        Ok(Ok(slots))
    }

    fn add_wide_row(
        &mut self,
        set: &Incidence,
        pattern: &Pattern,
        row: usize,
    ) -> Result<(), Incomplete> {
        let (present, block, mut hint) = (pattern.row(row * set.block), set.block, 0);
        self.wide_starts.resize(set.rows.len(), 0);
        for &cell_row in set.by_row.of(row) {
            self.wide_starts[cell_row as usize] = self.wide.len();
            let at = set.shape.locate(set.shape.shape.uniform(), cell_row as usize);
            for &column in &set.columns.on_host()[at.first_column..][..at.width] {
                let position = match column {
                    LOCAL_SKIP => {
                        self.wide.push(LOCAL_SKIP);
                        continue;
                    }
                    ABSENT => present.len(),
                    node => find_rel_offset(present, node * block as LocalOrdinal, hint, true),
                };
                if position == present.len() {
                    return Err(Incomplete(row));
                }
                self.wide.push((position / block) as LocalOrdinal);
                hint = position + block;
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.narrow.len() + size_of_val(&self.wide[..]) + size_of_val(&self.wide_starts[..])
    }
}

struct Search<'a> {
    set: &'a Incidence,
    pattern: &'a Pattern,
    slots: Disjoint<'a, u8>,
    marks: Disjoint<'a, u8>,
}

impl Search<'_> {
    /// Fills in the narrow ones of `rows`, and lists the wide ones. `places` has `NARROW_SKIP`
    /// for each column and for the markers, and holds the current row's slots meanwhile, so that
    /// no search is needed at all.
    #[inline(always)]
    fn narrow_rows(
        &self,
        size: Option<(usize, usize)>,
        rows: Range<usize>,
        places: &mut [u8],
        wide_rows: &mut Vec<usize>,
    ) -> Result<(), Incomplete> {
        let (set, block) = (self.set, self.set.block);
        let (all_columns, spare) = (
            set.columns.on_host(),
            places.len().checked_sub(1).expect("there is a place for markers"),
        );
        let (all_slots, all_marks) = (self.slots, self.marks);
        for row in rows {
            let (members, present) = (set.by_row.of(row), self.pattern.row(row * block));
            let is_wide = present.len() > LONGEST_NARROW_ROW * block && !members.is_empty();
            let present = if is_wide || members.is_empty() { &[] } else { present };
            set_places(places, present, block, |slot| slot as u8);

            let mut marks = mark::FIRST;
            for &cell_row in members {
                let (cell_row, at) = (cell_row as usize, set.shape.locate(size, cell_row as usize));
                // SAFETY: a member is a cell row of the set, whose shape the three arrays have. It belongs to
                // one row, and a row to one thread.
                let (columns, slots, stored_marks) = unsafe {
                    (
                        all_columns.get_unchecked(at.first_column..at.first_column + at.width),
                        all_slots.slice_unchecked(at.first_value..at.first_value + at.width),
                        all_marks.slice_unchecked(cell_row..cell_row + 1),
                    )
                };
                let mut highest = 0;
                for (slot, &column) in slots.iter_mut().zip(columns) {
                    *slot = places[(column as usize).min(spare)];
                    highest = highest.max(*slot);
                }
                if highest == NARROW_SKIP {
                    let is_lacking = |(&slot, &column)| slot == NARROW_SKIP && column != LOCAL_SKIP;
                    if !is_wide && slots.iter().zip(columns).any(is_lacking) {
                        return Err(Incomplete(row));
                    }
                    marks |= if is_wide { mark::WIDE } else { mark::PARTIAL };
                }
                stored_marks[0] = std::mem::replace(&mut marks, 0) | mark::USED;
            }
            set_places(places, present, block, |_| NARROW_SKIP);
            wide_rows.extend(is_wide.then_some(row));
        }
        Ok(())
    }
}

/// Sets the place of each node of a row, given its slot.
#[inline(always)]
fn set_places(places: &mut [u8], row: &[LocalOrdinal], block: usize, place: impl Fn(usize) -> u8) {
    if block == 1 {
        addresses_first::<8, _, _>(
            row,
            |column| column as usize,
            |slot, column| places[column] = place(slot),
        );
    } else {
        (0..row.len() / block)
            .for_each(|slot| places[row[slot * block] as usize / block] = place(slot));
    }
}
