//! Factors for rows and columns that take the units out of a matrix, so that pivots are comparable.

use super::Pattern;
use crate::Scalar;

/// Each pass halves the exponents' spread, so these cover the whole range of `f64`.
const MOST_PASSES: usize = 12;

/// Powers of two, which cause no rounding.
#[derive(Default)]
pub(super) struct Scaling {
    pub rows: Vec<f64>,
    pub columns: Vec<f64>,
}

impl Scaling {
    /// The scaling that brings the diagonal near one, if that is positive and the matrix is
    /// Hermitian to within `tolerance` of it.
    pub fn of_hermitian<T: Scalar>(
        pattern: &Pattern,
        values: &[T],
        tolerance: f64,
    ) -> Option<Self> {
        let at = |row, column| pattern.find(row, column).map_or(T::zero(), |entry| values[entry]);
        let root = |row| Some(at(row, row).parts()[0].sqrt()).filter(|&root| root > 0.0);
        let roots: Vec<f64> = (0..pattern.len()).map(root).collect::<Option<_>>()?;
        let is_hermitian = pattern.entries().zip(values).all(|((i, j), &value)| {
            (value - at(j, i).conjugate()).modulus() <= tolerance * roots[i] * roots[j]
        });
        let rows: Vec<_> = roots.into_iter().map(reciprocal_power).collect();
        is_hermitian.then(|| Self { columns: rows.clone(), rows })
    }

    /// Ruiz's scaling, which brings the largest entry of each row and column near one.
    pub fn of_any<T: Scalar>(pattern: &Pattern, values: &[T]) -> Self {
        let len = pattern.len();
        let (mut rows, mut columns) = (vec![1.0; len], vec![1.0; len]);
        for _ in 0..MOST_PASSES {
            let (mut in_rows, mut in_columns) = (vec![0.0; len], vec![0.0; len]);
            for ((i, j), value) in pattern.entries().zip(values) {
                let size: f64 = value.modulus() * rows[i] * columns[j];
                (in_rows[i], in_columns[j]) = (size.max(in_rows[i]), size.max(in_columns[j]));
            }
            let mut is_settled = true;
            let lines = rows.iter_mut().zip(in_rows).chain(columns.iter_mut().zip(in_columns));
            for (factor, largest) in lines.filter(|&(_, largest)| largest > 0.0) {
                let step = reciprocal_power(largest.sqrt());
                *factor *= step;
                is_settled &= step == 1.0;
            }
            if is_settled {
                break;
            }
        }
        Self { rows, columns }
    }

    pub fn apply<T: Scalar>(&self, pattern: &Pattern, values: &mut [T]) {
        for ((i, j), value) in pattern.entries().zip(values) {
            *value = *value * T::from_real(self.rows[i]) * T::from_real(self.columns[j]);
        }
    }
}

/// The reciprocal of the greatest power of two that is at most `value`, which must be normal.
fn reciprocal_power(value: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    1.0 / f64::from_bits(value.to_bits() & EXPONENT)
}
