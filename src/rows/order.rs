//! The order in which a product takes each row's entries: that of their global columns.
//!
//! Rows are stored by local column. That is the same order, unless a row has ghosts or the owned
//! ids do not ascend.

use std::ops::Range;

use super::Pattern;
use super::nodes::NodeColumns;
use crate::device::{Buffer, Device, reserved_vec, zeroed_vec};
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};
use crate::primitives::ids::IdList;

/// How a product walks the *interior* rows, which need no ghost.
pub(crate) enum Interior {
    /// As they are stored.
    Ascending,
    /// The same, with one column for each node.
    Nodes(NodeColumns),
    /// Out of order: step `k` of the product takes the entry at `k + shifts[k]`.
    Shifted(Buffer<i16>),
}

impl Interior {
    /// Longer rows are not interior ones, whatever their columns.
    pub fn longest_row(&self) -> usize {
        if matches!(self, Self::Shifted(_)) { LONGEST_SHIFTED_ROW } else { usize::MAX }
    }
}

const LONGEST_SHIFTED_ROW: usize = 1 << 15;

/// Some rows of a result, each with a list of its terms.
pub(crate) struct ListedRows {
    /// In ascending order.
    pub rows: Buffer<LocalOrdinal>,
    /// The terms' columns, which need not ascend here.
    pub pattern: Pattern,
    /// The position of each term's value, or [`RECEIVED`].
    pub entries: Buffer<Offset>,
}

/// Marks a term that another rank has multiplied already, and so has no value here.
pub(crate) const RECEIVED: Offset = Offset::MAX;

/// A term of [`ListedRows`], after the id that gives its place in the row.
pub(crate) type Term = (GlobalOrdinal, LocalOrdinal, Offset);

/// [`ListedRows`] in the making.
pub(crate) struct RowLister {
    rows: Vec<LocalOrdinal>,
    offsets: Vec<Offset>,
    columns: Vec<LocalOrdinal>,
    entries: Vec<Offset>,
    terms: Vec<Term>,
}

impl RowLister {
    /// With room for rows of these lengths.
    pub fn new(lengths: impl Iterator<Item = usize>) -> Result<Self> {
        let (rows, terms) = lengths.fold((0, 0), |(rows, terms), len| (rows + 1, terms + len));
        let mut offsets = reserved_vec(rows + 1)?;
        offsets.push(0);
        let (columns, entries) = (reserved_vec(terms)?, reserved_vec(terms)?);
        Ok(Self { rows: reserved_vec(rows)?, offsets, columns, entries, terms: Vec::new() })
    }

    /// Takes the next row, with its terms in any order.
    pub fn push(&mut self, row: usize, terms: impl IntoIterator<Item = Term>) {
        self.terms.clear();
        self.terms.extend(terms);
        self.terms.sort_unstable_by_key(|term| term.0);
        self.columns.extend(self.terms.iter().map(|term| term.1));
        self.entries.extend(self.terms.iter().map(|term| term.2));
        self.rows.push(row as LocalOrdinal);
        self.offsets.push(self.columns.len() as Offset);
    }

    /// All columns must be less than `width`.
    pub fn finish(self, width: usize, device: &Device) -> Result<ListedRows> {
        let (offsets, columns) =
            (Buffer::from_vec(self.offsets, device)?, Buffer::from_vec(self.columns, device)?);
        Ok(ListedRows {
            rows: Buffer::from_vec(self.rows, device)?,
            pattern: Pattern { offsets, columns, width },
            entries: Buffer::from_vec(self.entries, device)?,
        })
    }
}

/// All that a product needs beside the pattern.
pub(crate) struct RowOrder {
    pub interior: Interior,
    /// The rows that are not interior ones.
    pub border: ListedRows,
}

impl RowOrder {
    /// `column_ids` has `owned` ids and then the ghosts, and `ghost_rows` are the rows with one.
    pub fn new(
        device: &Device,
        pattern: &Pattern,
        (column_ids, owned): (&IdList, usize),
        ghost_rows: &Buffer<LocalOrdinal>,
    ) -> Result<Self> {
        let ascends = column_ids.ascends(owned);
        let mut border = ghost_rows.to_vec()?;
        let offsets = if ascends && border.is_empty() {
            Default::default()
        } else {
            pattern.offsets.host()?
        };
        let span = |row: &LocalOrdinal| {
            offsets[*row as usize] as usize..offsets[*row as usize + 1] as usize
        };
        let interior = if ascends {
            NodeColumns::find(device, pattern)?.map_or(Interior::Ascending, Interior::Nodes)
        } else {
            let rows = 0..pattern.rows() as LocalOrdinal;
            border.extend(rows.filter(|row| span(row).len() > LONGEST_SHIFTED_ROW));
            border.sort_unstable();
            border.dedup();
            let shifts = shifts(device, &offsets, &pattern.columns.host()?, column_ids)?;
            Interior::Shifted(Buffer::from_vec(shifts, device)?)
        };

        let mut lister = RowLister::new(border.iter().map(|row| span(row).len()))?;
        let mut window = Window { columns: &pattern.columns, start: 0, copy: Vec::new() };
        for row in &border {
            let terms = window.get(span(row))?.iter().zip(span(row).start as Offset..);
            let term = |(&column, entry)| (column_ids.id(column as usize), column, entry);
            lister.push(*row as usize, terms.map(term));
        }
        Ok(Self { interior, border: lister.finish(pattern.width, device)? })
    }
}

/// See [`Interior::Shifted`].
fn shifts(
    device: &Device,
    offsets: &[Offset],
    columns: &[LocalOrdinal],
    column_ids: &IdList,
) -> Result<Vec<i16>> {
    let (threads, mut shifts) = (device.pool(), zeroed_vec(columns.len())?);
    let start = |row: usize| offsets[row] as usize;
    let shares = threads.split_by(offsets.len() - 1, start);
    threads.each_piece(shares, &mut shifts, start, |rows, shifts| {
        let (first, mut by_id) = (start(rows.start), Vec::new());
        let spans = rows.map(|row| start(row)..start(row + 1));
        for span in spans.filter(|span| span.len() <= LONGEST_SHIFTED_ROW) {
            by_id.clear();
            by_id.extend(span.clone().map(|entry| (column_ids.id(columns[entry] as usize), entry)));
            by_id.sort_unstable_by_key(|term| term.0);
            for (place, &(_, entry)) in span.zip(&by_id) {
                shifts[place - first] = entry.wrapping_sub(place) as i16;
            }
        }
    });
    Ok(shifts)
}

/// Reads scattered rows in ascending order. From a GPU it copies neither all columns nor each row
/// on its own.
struct Window<'a> {
    columns: &'a Buffer<LocalOrdinal>,
    start: usize,
    copy: Vec<LocalOrdinal>,
}

impl Window<'_> {
    fn get(&mut self, span: Range<usize>) -> Result<&[LocalOrdinal]> {
        /// Copying this many takes about as long as starting a copy.
        const LEAST_COPIED: usize = 1 << 15;
        if let Some(columns) = self.columns.as_slice() {
            return Ok(&columns[span]);
        }
        if span.end > self.start + self.copy.len() {
            self.start = span.start;
            self.copy.resize(span.len().max(LEAST_COPIED).min(self.columns.len() - span.start), 0);
            self.columns.read(span.start, &mut self.copy)?;
        }
        Ok(&self.copy[span.start - self.start..span.end - self.start])
    }
}
