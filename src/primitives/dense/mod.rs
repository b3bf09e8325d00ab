//! Arithmetic on whole arrays of values, which all have the same length.

mod cuda;
mod host;

use crate::device::Buffer;
use crate::device::back_ends;
use crate::error::Result;
use crate::scalar::Scalar;

/// What to store in each `y`.
pub(crate) enum Update<'a, S> {
    Fill(S),
    Scale(S),
    Reciprocal,
    /// The reciprocal, except that a zero stays.
    ReciprocalOfNonzeros,
    Copy(&'a Buffer<S>),
    /// `alpha * x + beta * y`. With a `beta` of zero, `y` is not read.
    Axpby(S, &'a Buffer<S>, S),
    Product(&'a Buffer<S>, &'a Buffer<S>),
    /// Zero where the modulus of `y` is at most the factor times the bound; elsewhere `y` stays.
    ZeroWithin(f64, &'a Buffer<f64>),
}

/// A reduction over all values `x`, in double precision.
#[derive(Clone, Copy)]
pub(crate) enum Total<'a, S> {
    Sum,
    /// The conjugate of `x` times this.
    Dot(&'a Buffer<S>),
    Moduli,
    /// The squared modulus of `x` times this.
    Squares(f64),
    /// The greatest modulus; NaN if there is one.
    Largest,
}

impl<S> Total<'_, S> {
    /// Joins the real and imaginary parts of two totals.
    #[inline]
    pub fn join(&self, a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
        match self {
            Total::Largest if a[0] >= b[0] || a[0].is_nan() => a,
            Total::Largest => b,
            _ => [a[0] + b[0], a[1] + b[1]],
        }
    }
}

/// Adds up partial dot products. `parts` has one for each pair, for each piece of the arrays in turn.
fn sum_by_pair(pairs: usize, parts: impl IntoIterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
    let mut sums = vec![[0.0; 2]; pairs];
    for (pair, [real, imaginary]) in (0..pairs).cycle().zip(parts) {
        sums[pair] = [sums[pair][0] + real, sums[pair][1] + imaginary];
    }
    sums
}

back_ends! {
    fn update<S: Scalar>(device, y: &mut Buffer<S>, update: Update<'_, S>) -> Result<()>;

    fn moduli<S: Scalar>(device, x: &Buffer<S>, moduli: &mut Buffer<f64>) -> Result<()>;

    /// The order of the terms depends on the length and the kind of device alone.
    fn total<S: Scalar>(device, x: &Buffer<S>, total: Total<'_, S>) -> Result<[f64; 2]>;

    /// [`Total::Dot`] of each pair, with one wait for them all.
    fn dots<S: Scalar>(device, pairs: &[[&Buffer<S>; 2]]) -> Result<Vec<[f64; 2]>>;
}
