//! The choices on a Matrix Market file's first line.

use std::fmt;
use std::ops::Range;

use crate::{Complex, Scalar};

/// How a file stores its matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format {
    /// Which entries it lists.
    pub layout: Layout,
    /// What it gives for each.
    pub values: Values,
    /// Which it leaves out.
    pub symmetry: Symmetry,
}

/// Which entries a file lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Some, each with its row and column.
    #[default]
    Coordinate,
    /// All, column by column.
    Array,
}

/// What a file gives for each entry: the format's "field".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Values {
    /// A real number.
    #[default]
    Real,
    /// A whole number.
    Integer,
    /// A real and an imaginary part.
    Complex,
    /// Nothing; the entries are read as ones.
    Pattern,
}

/// How the upper triangle follows from the lower.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Symmetry {
    /// It does not.
    #[default]
    General,
    /// As its transpose.
    Symmetric,
    /// As its negative transpose. The diagonal is zero, and is not stored.
    SkewSymmetric,
    /// As its conjugate transpose.
    Hermitian,
}

pub(super) const LAYOUTS: [(&str, Layout); 2] =
    [("coordinate", Layout::Coordinate), ("array", Layout::Array)];

pub(super) const VALUES: [(&str, Values); 6] = [
    ("real", Values::Real),
    ("double", Values::Real),
    ("integer", Values::Integer),
    ("unsigned-integer", Values::Integer),
    ("complex", Values::Complex),
    ("pattern", Values::Pattern),
];

pub(super) const SYMMETRIES: [(&str, Symmetry); 4] = [
    ("general", Symmetry::General),
    ("symmetric", Symmetry::Symmetric),
    ("skew-symmetric", Symmetry::SkewSymmetric),
    ("hermitian", Symmetry::Hermitian),
];

impl Format {
    /// The general format of this layout that holds any values of type `S`.
    pub fn of<S: Scalar>(layout: Layout) -> Self {
        Self {
            layout,
            values: if S::IS_COMPLEX { Values::Complex } else { Values::Real },
            symmetry: Symmetry::General,
        }
    }

    /// Why a matrix of this shape cannot have this format.
    pub(super) fn objection(self, [rows, columns]: [u64; 2]) -> Option<String> {
        if (self.layout, self.values) == (Layout::Array, Values::Pattern) {
            return Some("an array cannot be a pattern".to_owned());
        }
        (self.symmetry != Symmetry::General && rows != columns).then(|| {
            format!("a {rows} by {columns} matrix cannot be {}", name(&SYMMETRIES, self.symmetry))
        })
    }
}

impl Symmetry {
    /// The entry across the diagonal from one with this value.
    pub(super) fn mirror(self, value: Complex<f64>) -> Complex<f64> {
        match self {
            Self::General | Self::Symmetric => value,
            Self::SkewSymmetric => -value,
            Self::Hermitian => value.conj(),
        }
    }

    /// Which of a column's `rows` a file stores.
    pub(super) fn stored_rows(self, column: u64, rows: u64) -> Range<u64> {
        match self {
            Self::General => 0..rows,
            Self::Symmetric | Self::Hermitian => column..rows,
            Self::SkewSymmetric => column + 1..rows,
        }
    }

    /// The rows and columns of an array's values, in the file's order.
    pub(super) fn array_positions(
        self,
        [rows, columns]: [u64; 2],
    ) -> impl Iterator<Item = (u64, u64)> {
        let columns = if rows == 0 { 0 } else { columns };
        (0..columns)
            .flat_map(move |column| self.stored_rows(column, rows).map(move |row| (row, column)))
    }
}

fn name<T: PartialEq>(names: &[(&'static str, T)], choice: T) -> &'static str {
    names.iter().find(|(_, named)| *named == choice).expect("every choice has a name").0
}

/// As on the first line, such as `coordinate real general`.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {}",
            name(&LAYOUTS, self.layout),
            name(&VALUES, self.values),
            name(&SYMMETRIES, self.symmetry)
        )
    }
}
