//! Sums of two sets of compressed rows that have different entries.

mod cuda;
mod host;

use crate::device::{Buffer, back_ends};
use crate::error::Result;
use crate::ordinal::Offset;
use crate::rows::edit::Rows;
use crate::scalar::Scalar;

/// A multiple of a matrix.
#[derive(Clone, Copy)]
pub(crate) struct Addend<'a, S> {
    pub factor: S,
    pub rows: Rows<'a>,
    pub values: &'a Buffer<S>,
}

back_ends! {
    /// How many entries of `part` are among those of `whole`, which has as many rows.
    fn count_shared(device, whole: Rows<'_>, part: Rows<'_>) -> Result<Offset>;

    /// Overwrites `values` with the sum, in which an addend has zero where it has no entry.
    fn add<S: Scalar>(device, rows: Rows<'_>, values: &mut Buffer<S>, addends: [Addend<'_, S>; 2]) -> Result<()>;
}
