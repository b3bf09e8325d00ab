//! `==` and approx's comparisons, value by value.
//!
//! approx's traits require `==`. All are collective, so that all ranks take the same branch.
//! The two sides may be on different devices. Tolerances are `f64`, and apply to the modulus of a
//! complex difference.

use std::collections::BTreeMap;

use approx::{AbsDiffEq, RelativeEq};

use crate::{Comm, CrsMatrix, LocalOrdinal, Result, Scalar, Vector};

/// Whether two values count as equal.
#[derive(Clone, Copy)]
struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    fn admits<S: Scalar>(self, a: S, b: S) -> bool {
        let (difference, size) = ((a - b).modulus(), a.modulus().max(b.modulus()));
        a == b || difference.is_finite() && difference <= self.absolute.max(self.relative * size)
    }

    fn admits_vectors<S: Scalar>(self, a: &Vector<S>, b: &Vector<S>) -> bool {
        let compare = || {
            let (of_a, of_b) = (a.values().host()?, b.values().host()?);
            Ok(a.columns() == b.columns()
                && of_a.iter().zip(&*of_b).all(|(&a, &b)| self.admits(a, b)))
        };
        on_all_ranks(a.map().comm(), a.map().is_same_as(b.map()), compare)
    }

    fn admits_matrices<S: Scalar>(self, a: &CrsMatrix<S>, b: &CrsMatrix<S>) -> bool {
        let (graphs, row_map) = ([a.graph(), b.graph()], a.graph().row_map());
        let compare = || {
            let sides = [a.host_rows()?, b.host_rows()?];
            Ok((0..row_map.len() as LocalOrdinal).all(|row| {
                let mut pairs = BTreeMap::new();
                for side in 0..2 {
                    let (columns, values) = sides[side].local_row(row);
                    for (&column, &value) in columns.iter().zip(values) {
                        let id = graphs[side].column_map().local_to_global(column);
                        pairs.entry(id).or_insert([S::zero(); 2])[side] = value;
                    }
                }
                pairs.into_values().all(|[a, b]| self.admits(a, b))
            }))
        };
        let have_same_maps = row_map.is_same_as(graphs[1].row_map())
            && graphs[0].domain_map().is_same_as(graphs[1].domain_map());
        on_all_ranks(row_map.comm(), have_same_maps, compare)
    }
}

fn on_all_ranks(comm: &Comm, have_same_maps: bool, compare: impl Fn() -> Result<bool>) -> bool {
    let holds = have_same_maps && compare().expect("a comparison could not read its operands");
    comm.all_reduce(u8::from(holds), u8::min) == 1
}

macro_rules! impl_comparisons {
    ($(#[$documentation:meta])* $type:ident, $admits:ident) => {
        $(#[$documentation])*
        ///
        /// Collective, as approx's comparisons are; panics if a GPU cannot be read.
        impl<S: Scalar> PartialEq for $type<S> {
            fn eq(&self, other: &Self) -> bool {
                self.abs_diff_eq(other, 0.0)
            }
        }

        impl<S: Scalar> AbsDiffEq for $type<S> {
            type Epsilon = f64;

            fn default_epsilon() -> f64 {
                S::EPSILON
            }

            fn abs_diff_eq(&self, other: &Self, epsilon: f64) -> bool {
                self.relative_eq(other, epsilon, 0.0)
            }
        }

        impl<S: Scalar> RelativeEq for $type<S> {
            fn default_max_relative() -> f64 {
                S::EPSILON
            }

            fn relative_eq(&self, other: &Self, absolute: f64, relative: f64) -> bool {
                Tolerance { absolute, relative }.$admits(self, other)
            }
        }
    };
}

impl_comparisons!(
    /// Equal vectors have the same map and the same values on all ranks.
    Vector,
    admits_vectors
);
impl_comparisons!(
    /// Equal matrices have the same row and domain maps and the same values on all ranks, where an
    /// entry that only one of them stores must be zero.
    CrsMatrix,
    admits_matrices
);
