//! Rows whose terms lie anywhere among a matrix's values, as those of its transpose do.

use super::Pattern;
use crate::device::{Buffer, Device, reserved_vec};
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};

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
