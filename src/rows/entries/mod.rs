//! Passes over one rank's entries that treat each row by itself.

mod cuda;
mod host;

use crate::device::Buffer;
use crate::device::back_ends;
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::ids::IdList;
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// In place of a diagonal entry's position in its row, says that the row has none.
pub const NO_DIAGONAL: LocalOrdinal = crate::ordinal::ABSENT;

/// Factors by row, or by local column: first the owned ones, then the ghosts.
#[derive(Clone, Copy)]
pub(crate) enum Factors<'a, S> {
    Rows(&'a Buffer<S>),
    Columns(&'a Buffer<S>, &'a Buffer<S>),
}

/// Marks on the rows and columns to clear. With `diagonal`, marked rows keep that entry.
#[derive(Clone, Copy)]
pub(crate) struct Constraints<'a> {
    pub rows: &'a Buffer<u8>,
    pub columns: &'a Buffer<u8>,
    pub diagonal: Option<&'a Buffer<LocalOrdinal>>,
}

back_ends! {
    /// For each row, the position in it of the column with the same id, or [`NO_DIAGONAL`].
    fn find_diagonal(device, pattern: &Pattern, row_ids: &IdList, column_ids: &IdList) -> Result<Buffer<LocalOrdinal>>;

    /// The rows that have a column of `first_column` or more.
    fn rows_reaching(device, pattern: &Pattern, first_column: usize) -> Result<Vec<LocalOrdinal>>;

    /// Zero where there is no entry.
    fn copy_diagonal<S: Scalar>(device, pattern: &Pattern, positions: &Buffer<LocalOrdinal>, values: &Buffer<S>) -> Result<Buffer<S>>;

    /// Passes over rows that have no entry.
    fn replace_diagonal<S: Scalar>(
        device, pattern: &Pattern, positions: &Buffer<LocalOrdinal>, values: &mut Buffer<S>, diagonal: &Buffer<S>,
    ) -> Result<()>;

    fn scale<S: Scalar>(device, pattern: &Pattern, values: &mut Buffer<S>, factors: Factors<'_, S>) -> Result<()>;

    /// How many entries [`eliminate`] takes from each row, and a spare item.
    fn count_eliminated(device, pattern: &Pattern, constraints: Constraints<'_>) -> Result<Buffer<Offset>>;

    /// Zeroes the marked rows and columns. What unmarked rows had in marked columns goes to
    /// `taken`, as does minus each kept diagonal entry, which becomes one if it was zero.
    fn eliminate<S: Scalar>(
        device, pattern: &Pattern, values: &mut Buffer<S>, constraints: Constraints<'_>,
        taken: &mut Pattern, taken_values: &mut Buffer<S>,
    ) -> Result<()>;
}
