//! Products of one rank's rows with a vector.

mod cuda;
mod host;

use std::ops::Range;

use crate::rows::Pattern;

use crate::device::Buffer;
use crate::device::back_ends;
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::scalar::Scalar;

/// A pattern and its values. For a transposed pattern, `entries` has the position of each value.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a, S> {
    pub pattern: &'a Pattern,
    pub values: &'a Buffer<S>,
    pub entries: Option<&'a Buffer<Offset>>,
    pub conjugate: bool,
}

/// `y = alpha * A * x + beta * y` for a part of `A`. With a `beta` of zero, `y` is not read.
pub(crate) struct Product<'a, S> {
    pub matrix: Operand<'a, S>,
    pub rows: Rows<'a>,
    /// Other columns are left out, and `x` counts from the first of these.
    pub columns: Range<usize>,
    pub alpha: S,
    pub beta: S,
}

impl<S> Product<'_, S> {
    /// Panics unless the operands cover this part of the matrix.
    fn check(&self, x: &Strided<&Buffer<S>>, y: &Strided<&mut Buffer<S>>) {
        let pattern = self.matrix.pattern;
        let rows = match &self.rows {
            Rows::Range(rows) => rows.clone(),
            Rows::Listed(_) => 0..pattern.rows(),
        };
        let fits =
            |count: usize, start, stride, len| count == 0 || start + (count - 1) * stride < len;
        assert!(rows.end <= pattern.rows() && self.matrix.values.len() == pattern.entries());
        assert!(fits(self.columns.len(), x.start, x.stride, x.buffer.len()));
        assert!(fits(rows.len(), y.start, y.stride, y.buffer.len()));
    }
}

pub(crate) enum Rows<'a> {
    /// `y` counts from the first of these.
    Range(Range<usize>),
    Listed(&'a Buffer<LocalOrdinal>),
}

/// One column of a multi-column array.
#[derive(Clone, Copy)]
pub(crate) struct Strided<B> {
    pub buffer: B,
    pub start: usize,
    pub stride: usize,
}

back_ends! {
    fn multiply<S: Scalar>(device, product: &Product<'_, S>, x: Strided<&Buffer<S>>, y: Strided<&mut Buffer<S>>) -> Result<()>;

    /// The sum of the moduli in each of `rows`.
    fn sum_moduli<S: Scalar>(device, matrix: Operand<'_, S>, rows: Range<usize>, sums: &mut Buffer<f64>) -> Result<()>;

    /// `Σ |a|` for each row, to about nine digits. The terms are added as integers, so the order of
    /// a row's columns, which depends on the partition, changes no bit.
    fn row_sizes<S: Scalar>(device, matrix: Operand<'_, S>, sizes: &mut Buffer<f64>) -> Result<()>;

    /// `(1 + √n) Σ |a| |x|` for each row of `n` entries, added as in [`row_sizes`]. This is how many
    /// epsilons of error the row's product may have. `x` has the owned columns, then the ghosts.
    fn rounding_errors<S: Scalar>(device, matrix: Operand<'_, S>, x: [&Buffer<S>; 2], errors: &mut Buffer<f64>) -> Result<()>;
}
