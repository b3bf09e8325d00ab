//! Passes over one rank's entries that treat each row by itself.

mod cuda;
mod host;

use bytemuck::{Pod, Zeroable};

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

/// Which rows and local columns are marked. With `diagonal`, the positions of the rows' diagonal
/// entries, those of marked rows get special treatment.
#[derive(Clone, Copy)]
pub(crate) struct Marks<'a> {
    pub rows: &'a Buffer<u8>,
    pub columns: &'a Buffer<u8>,
    pub diagonal: Option<&'a Buffer<LocalOrdinal>>,
}

/// Set in the position of a marked row's diagonal entry. As in `entries.cu`.
const ON_DIAGONAL: Offset = 1 << 63;

/// What [`take`] leaves in the diagonal entry of a marked row.
#[derive(Clone, Copy)]
pub(crate) enum Diagonal<S> {
    /// Its value, or one if that is zero.
    Keep,
    Set(S),
}

/// Some rows of a matrix, each of which has a diagonal entry.
#[derive(Clone, Copy)]
pub(crate) struct ScaledRows<'a, S> {
    pub rows: &'a Buffer<LocalOrdinal>,
    /// The position of the diagonal entry in every row of the matrix.
    pub diagonal: &'a Buffer<LocalOrdinal>,
    pub values: &'a Buffer<S>,
}

/// How the entries that [`take`] has listed compare with what it took and left.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Census {
    /// The entries off the diagonal that were not zero, and those that are not zero now.
    pub taken: u64,
    pub present: u64,
    /// The diagonal entries that are not what [`Diagonal::Keep`] left.
    pub other_diagonals: u64,
}

impl Census {
    pub fn plus(self, other: Self) -> Self {
        Self {
            taken: self.taken + other.taken,
            present: self.present + other.present,
            other_diagonals: self.other_diagonals + other.other_diagonals,
        }
    }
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

    /// How many entries of each row lie in a marked row or column, and a spare item.
    fn count_marked(device, pattern: &Pattern, marks: Marks<'_>) -> Result<Buffer<Offset>>;

    /// Writes the columns of those entries to `marked`, whose offsets come from their counts.
    /// Returns their positions in `pattern`, for [`take`].
    fn list_marked(device, pattern: &Pattern, marks: Marks<'_>, marked: &mut Pattern) -> Result<Buffer<Offset>>;

    /// Copies the listed entries to `taken`, and zeroes them but for the `diagonal`.
    fn take<S: Scalar>(
        device, positions: &Buffer<Offset>, diagonal: Diagonal<S>, values: &mut Buffer<S>, taken: &mut Buffer<S>,
    ) -> Result<()>;

    /// Waits for the GPU.
    fn census<S: Scalar>(device, positions: &Buffer<Offset>, values: &Buffer<S>, taken: &Buffer<S>) -> Result<Census>;

    /// `y = d x` in the listed rows of each column, where `d` is what [`Diagonal::Keep`] leaves.
    fn scale_by_diagonal<S: Scalar>(
        device, pattern: &Pattern, rows: ScaledRows<'_, S>, x: &Buffer<S>, y: &mut Buffer<S>,
    ) -> Result<()>;
}
