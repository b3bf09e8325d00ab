//! Products of one rank's rows with a vector.

mod cuda;
mod host;

use std::ops::Range;

use super::{Pattern, back_ends};
use crate::device::Buffer;
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::scalar::Scalar;

/// A pattern with its values, which lie at `entries` if it is the transpose of theirs.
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
}
