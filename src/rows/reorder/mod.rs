//! A pattern's entries in a new order: some rows, with their columns renumbered, perhaps transposed.

mod cuda;
mod host;

use crate::device::{Buffer, back_ends};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::blocks::Block;
use crate::scalar::Scalar;

/// Which entries of a pattern to take. Its columns need not ascend.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub source: &'a Pattern,
    /// The rows in their new order, unless all stay as they are.
    pub rows: Option<&'a Buffer<LocalOrdinal>>,
    /// The new number of each column, unless all keep theirs.
    pub columns: Option<&'a Buffer<LocalOrdinal>>,
    /// Columns whose new number is this or more are left out.
    pub width: usize,
    pub is_transposed: bool,
}

impl<'a> Selection<'a> {
    /// All entries, as they are.
    pub fn of(source: &'a Pattern) -> Self {
        Self { source, rows: None, columns: None, width: source.width, is_transposed: false }
    }

    fn height(&self) -> usize {
        self.rows.map_or(self.source.rows(), Buffer::len)
    }

    /// The result's rows and columns.
    fn sizes(&self) -> [usize; 2] {
        if self.is_transposed { [self.width, self.height()] } else { [self.height(), self.width] }
    }
}

/// The result of a [`Selection`].
pub(crate) struct Reordered {
    pub pattern: Pattern,
    /// The place that each entry had within its row.
    pub slots: Buffer<LocalOrdinal>,
}

/// The values of some rows of this rank, and then of rows that other ranks have sent.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a, S> {
    pub own: &'a Buffer<S>,
    pub received: &'a Buffer<S>,
}

impl<'a, S> Values<'a, S> {
    /// Those on the host from a position to the end of its kind.
    #[inline]
    pub fn starting_at(&self, position: usize) -> &'a [S] {
        let own = self.own.on_host();
        match position.checked_sub(own.len()) {
            None => &own[position..],
            Some(position) => &self.received.on_host()[position..],
        }
    }
}

back_ends! {
    /// Whether a pattern from outside is what [`Pattern`] promises. It need only have an offset.
    fn is_valid(device, pattern: &Pattern) -> Result<bool>;

    fn reorder(device, selection: Selection<'_>) -> Result<Reordered>;

    /// The position in the source of each entry of the result.
    fn positions(device, selection: Selection<'_>, result: &Reordered) -> Result<Buffer<Offset>>;

    /// The result's values, if each entry of the source stands for a `block` of `values`.
    fn gather<S: Scalar>(
        device, selection: Selection<'_>, result: &Reordered, block: Block, values: Values<'_, S>,
    ) -> Result<Buffer<S>>;
}
