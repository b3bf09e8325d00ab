//! Products of one rank's rows with a vector.
//!
//! Every row is summed in one way. Its terms, in order of global column, are added round-robin to
//! four sums `a`, `b`, `c` and `d` that start at zero, and the result is `(a + c) + (b + d)`. No
//! multiplication is fused with an addition. Rotating the four sums changes no bit, and neither do
//! terms of zero, which both back ends make use of.

mod cuda;
mod host;
mod row_sums;

use crate::device::{Buffer, back_ends};
use crate::error::Result;
use crate::ordinal::Offset;
use crate::rows::Pattern;
use crate::rows::listed::ListedRows;
use crate::rows::order::{Border, Interior};
use crate::scalar::Scalar;

/// Which rows to take, and how.
#[derive(Clone, Copy)]
pub(crate) enum Rows<'a> {
    /// A product leaves out the rows that are not interior ones. A sum of moduli takes all.
    Stored(&'a Pattern, &'a Interior),
    /// Those that a product of the stored rows leaves out. They have no sum of moduli.
    Border(&'a Pattern, &'a Border),
    Listed(&'a ListedRows),
}

impl<'a> Rows<'a> {
    fn pattern(self) -> &'a Pattern {
        match self {
            Self::Stored(pattern, _) | Self::Border(pattern, _) => pattern,
            Self::Listed(listed) => &listed.pattern,
        }
    }

    /// The entries of the rows to take before each of them, and the number of all.
    fn starts(self) -> (&'a Buffer<Offset>, usize) {
        match self {
            Self::Border(_, border) => (&border.starts, border.entries),
            _ => (&self.pattern().offsets, self.pattern().entries()),
        }
    }
}

/// The `width` columns of `x`.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a, S> {
    /// One column after the other.
    pub owned: &'a Buffer<S>,
    /// The values past the owned ones, with the columns interleaved as in a message.
    pub ghosts: Option<&'a Buffer<S>>,
    pub width: usize,
}

impl<S> Input<'_, S> {
    fn first_ghost(&self) -> usize {
        self.owned.len() / self.width
    }

    fn covers(&self, pattern: &Pattern) -> bool {
        pattern.width <= self.first_ghost() + self.ghosts.map_or(0, Buffer::len) / self.width
    }
}

/// `y = alpha * A * x + beta * y` for some rows of `A`. With a `beta` of zero, `y` is not read.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a, S> {
    pub rows: Rows<'a>,
    pub values: &'a Buffer<S>,
    /// Only listed rows can be conjugated.
    pub conjugate: bool,
    pub alpha: S,
    pub x: Input<'a, S>,
    pub beta: S,
    /// Whether the columns of `y` are interleaved, as in a message.
    pub is_packed: bool,
}

impl<S> Product<'_, S> {
    /// The distances in `y` between rows and between columns. Panics unless the operands cover the
    /// rows; listed ones are valid for the matrix and the vectors that they were made for.
    fn strides(&self, y: &Buffer<S>) -> [usize; 2] {
        let (pattern, width) = (self.rows.pattern(), self.x.width);
        assert!(pattern.rows() <= y.len() / width);
        let is_stored = self.values.len() == pattern.entries() && !self.conjugate;
        assert!(match self.rows {
            Rows::Stored(..) => is_stored,
            Rows::Border(..) => is_stored && self.x.covers(pattern),
            Rows::Listed(_) => self.x.covers(pattern),
        });
        if self.is_packed { [width, 1] } else { [1, y.len() / width] }
    }
}

/// What to compute from the moduli of a row's terms. `x` has one column.
#[derive(Clone, Copy)]
pub(crate) enum Moduli<'a, S> {
    /// `Σ |a|`, for stored rows.
    OfValues,
    /// `Σ |a| |x|`
    OfTerms(Input<'a, S>),
    /// `(1 + √n) Σ |a| |x|` for a row of `n` entries: the epsilons of error its product may have.
    RoundingErrors(Input<'a, S>),
}

impl<'a, S: Copy> Moduli<'a, S> {
    /// Panics unless it covers the rows.
    fn x(self, rows: Rows<'_>) -> Option<Input<'a, S>> {
        let (Self::OfTerms(x) | Self::RoundingErrors(x)) = self else {
            assert!(matches!(rows, Rows::Stored(..)));
            return None;
        };
        assert!(x.width == 1 && x.covers(rows.pattern()) && !matches!(rows, Rows::Border(..)));
        Some(x)
    }
}

back_ends! {
    fn multiply<S: Scalar>(device, product: &Product<'_, S>, y: &mut Buffer<S>) -> Result<()>;

    /// A sum for each row. The terms are added as integers, so their order changes no bit.
    fn sum_moduli<S: Scalar>(device, rows: Rows<'_>, values: &Buffer<S>, moduli: Moduli<'_, S>, sums: &mut Buffer<f64>) -> Result<()>;
}
