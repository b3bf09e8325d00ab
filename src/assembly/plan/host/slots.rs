//! Finding each contribution's slot, row by row.

use std::ops::Range;

use super::mark;
use crate::assembly::plan::{Incomplete, LONGEST_NARROW_ROW, NARROW_SKIP};
use crate::assembly::setup::incidence::Incidence;
use crate::assembly::shape::{CellRow, Size, with_constant_size};
use crate::device::Disjoint;
use crate::device::simd::addresses_first;
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::{ABSENT, LOCAL_SKIP, LocalOrdinal};
use crate::rows::{Pattern, find_rel_offset};

/// Each is less than the number of blocks in its row, or marks a skipped column.
pub(in crate::assembly) struct Slots {
    /// Laid out as the cell matrices are.
    pub narrow: Vec<u8>,
    wide: Vec<LocalOrdinal>,
    /// Where each cell row's wide slots start. Empty if no row is wide.
    wide_starts: Vec<usize>,
}

impl Slots {
    /// Sets all marks but `DEFERRED` too.
    pub(super) fn find(
        set: &Incidence,
        graph: &CrsGraph,
        marks: &mut [u8],
    ) -> Result<Result<Self, Incomplete>> {
        let (threads, pattern) = (graph.device().pool(), graph.pattern());
        let mut narrow = threads.zeros(set.shape.value_count())?;
        let search =
            Search { set, pattern, slots: Disjoint::new(&mut narrow), marks: Disjoint::new(marks) };
        let shares = threads
            .split_by(set.by_row.len(), |row| row + set.by_row.starts.on_host()[row] as usize);
        let found = threads.each(shares, |rows| {
            let (mut places, mut wide_rows) =
                (vec![NARROW_SKIP; pattern.width / set.block + 1], Vec::new());
            let narrow_found = with_constant_size!(set.shape.usual, |size| {
                match set.shape.uniform_size() {
                    Some(_) => search.narrow_rows::<true>(size, rows, &mut places, &mut wide_rows),
                    None => search.narrow_rows::<false>(size, rows, &mut places, &mut wide_rows),
                }
            });
            // The wide rows come before any narrow one that is incomplete, so theirs is the first error.
            let wide = find_wide(set, pattern, &wide_rows)?;
            narrow_found.map(|()| wide)
        });
        let pieces = match found.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(pieces) => pieces,
            Err(incomplete) => return Ok(Err(incomplete)),
        };

        let has_wide = pieces.iter().any(|piece| !piece.starts.is_empty());
        let mut wide_starts = threads.zeros(if has_wide { set.rows.len() } else { 0 })?;
        let mut wide = threads.zeros(pieces.iter().map(|piece| piece.slots.len()).sum())?;
        let (all_starts, mut rest, mut done) = (Disjoint::new(&mut wide_starts), &mut wide[..], 0);
        let places = pieces.into_iter().filter(|_| has_wide).map(|piece| {
            done += piece.slots.len();
            (
                done - piece.slots.len(),
                rest.split_off_mut(..piece.slots.len()).expect("they add up"),
                piece,
            )
        });
        threads.each(places, |(first, place, piece)| {
            place.copy_from_slice(&piece.slots);
            for (cell_row, start) in piece.starts {
                // SAFETY: a cell row belongs to one row, and a row to one piece.
                unsafe { all_starts.slice(cell_row..cell_row + 1)[0] = first + start };
            }
        });
        Ok(Ok(Self { narrow, wide, wide_starts }))
    }

    /// The slots of any cell row, which has these marks. A skipped column has none.
    #[inline]
    pub fn of(
        &self,
        cell_row: usize,
        at: CellRow,
        marks: u8,
    ) -> impl Iterator<Item = Option<usize>> {
        let (narrow, wide) = match marks & mark::WIDE {
            0 => (&self.narrow[at.first_value..][..at.width], &[][..]),
            _ => (&[][..], &self.wide[self.wide_starts[cell_row]..][..at.width]),
        };
        let narrow = narrow.iter().map(|&slot| (slot != NARROW_SKIP).then_some(slot as usize));
        narrow.chain(wide.iter().map(|&slot| (slot != LOCAL_SKIP).then_some(slot as usize)))
    }

    pub(super) fn bytes(&self) -> usize {
        self.narrow.len() + size_of_val(&self.wide[..]) + size_of_val(&self.wide_starts[..])
    }
}

/// The slots of one thread's wide rows, and where each of their cell rows starts among them.
#[derive(Default)]
struct WideSlots {
    slots: Vec<LocalOrdinal>,
    starts: Vec<(usize, usize)>,
}

fn find_wide(set: &Incidence, pattern: &Pattern, rows: &[usize]) -> Result<WideSlots, Incomplete> {
    let (WideSlots { mut slots, mut starts }, block) = (WideSlots::default(), set.block);
    for (k, &row) in rows.iter().enumerate() {
        let (members, present, mut hint) = (set.by_row.of(row), pattern.row(row * block), 0);
        if k > 0 && set.continues_node(row) {
            starts.extend_from_within(starts.len() - members.len()..);
            starts.iter_mut().rev().take(members.len()).for_each(|(cell_row, _)| *cell_row += 1);
            continue;
        }
        for &cell_row in members {
            starts.push((cell_row as usize, slots.len()));
            let at = set.shape.locate(cell_row as usize);
            for &column in &set.columns.on_host()[at.first_column..][..at.width] {
                let position = match column {
                    LOCAL_SKIP => {
                        slots.push(LOCAL_SKIP);
                        continue;
                    }
                    ABSENT => present.len(),
                    _ => find_rel_offset(present, column * block as LocalOrdinal, hint, true),
                };
                if position == present.len() {
                    return Err(Incomplete(row));
                }
                slots.push((position / block) as LocalOrdinal);
                hint = position + block;
            }
        }
    }
    Ok(WideSlots { slots, starts })
}

struct Search<'a> {
    set: &'a Incidence,
    pattern: &'a Pattern,
    slots: Disjoint<'a, u8>,
    marks: Disjoint<'a, u8>,
}

impl Search<'_> {
    /// Fills in the narrow ones of `rows`, and lists the wide ones. `places` has `NARROW_SKIP`
    /// for each column and for the markers. It holds the current row's slots meanwhile, so that
    /// no search is needed at all.
    #[inline(always)]
    fn narrow_rows<const IS_UNIFORM: bool>(
        &self,
        usual: Size,
        rows: Range<usize>,
        places: &mut [u8],
        wide_rows: &mut Vec<usize>,
    ) -> Result<(), Incomplete> {
        let (set, block, mut cursor) = (self.set, self.set.block, self.set.shape.cursor());
        let (all_columns, all_slots, all_marks) = (set.columns.on_host(), self.slots, self.marks);
        let spare = places.len().checked_sub(1).expect("there is a place for markers");
        for row in rows.clone() {
            let (members, present) = (set.by_row.of(row), self.pattern.row(row * block));
            let is_wide = present.len() > LONGEST_NARROW_ROW * block && !members.is_empty();
            wide_rows.extend(is_wide.then_some(row));
            if row > rows.start && set.continues_node(row) {
                self.copy_from_row_before(members);
                continue;
            }
            let present = if is_wide || members.is_empty() { &[] } else { present };
            set_places(places, present, block, |slot| slot as u8);

            let mut marks = mark::FIRST;
            for cell_row in members.iter().map(|&cell_row| cell_row as usize) {
                cursor.visit::<IS_UNIFORM, _>(
                    usual,
                    cell_row,
                    #[inline(always)]
                    |at| {
                        // SAFETY: a member is a cell row of the set, whose shape the three arrays have.
                        // It belongs to one row, and a row to one thread.
                        let (columns, slots, stored_marks) = unsafe {
                            (
                                all_columns
                                    .get_unchecked(at.first_column..at.first_column + at.width),
                                all_slots
                                    .slice_unchecked(at.first_value..at.first_value + at.width),
                                all_marks.slice_unchecked(cell_row..cell_row + 1),
                            )
                        };
                        let mut highest = 0;
                        addresses_first::<4, _, _>(
                            columns,
                            // SAFETY: `spare` is the last place.
                            |column| unsafe { *places.get_unchecked((column as usize).min(spare)) },
                            |j, slot| (slots[j], highest) = (slot, highest.max(slot)),
                        );
                        if highest == NARROW_SKIP {
                            let is_lacking =
                                |(&slot, &column)| slot == NARROW_SKIP && column != LOCAL_SKIP;
                            if !is_wide && slots.iter().zip(columns).any(is_lacking) {
                                return Err(Incomplete(row));
                            }
                            marks |= if is_wide { mark::WIDE } else { mark::PARTIAL };
                        }
                        stored_marks[0] = std::mem::replace(&mut marks, 0) | mark::USED;
                        Ok(())
                    },
                )?;
            }
            set_places(places, present, block, |_| NARROW_SKIP);
        }
        Ok(())
    }

    /// Gives each of a row's members the slots and marks of the cell row before it. The same thread
    /// must have done those, as members of the row before.
    fn copy_from_row_before(&self, members: &[LocalOrdinal]) {
        for cell_row in members.iter().map(|&cell_row| cell_row as usize) {
            let at = self.set.shape.locate(cell_row);
            // SAFETY: both cell rows belong to rows of this thread.
            let (slots, marks) = unsafe {
                let slots = self.slots.slice(at.first_value - at.width..at.first_value + at.width);
                (slots, self.marks.slice(cell_row - 1..cell_row + 1))
            };
            slots.copy_within(..at.width, at.width);
            marks[1] = marks[0];
        }
    }
}

/// Sets the place of each block column of a row, given its slot.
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
