//! Arithmetic on whole arrays of values, which all have the same length.
//!
//! No multiplication is fused with an addition, so the host and the GPU round alike.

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

back_ends! {
    fn update<S: Scalar>(device, y: &mut Buffer<S>, update: Update<'_, S>) -> Result<()>;

    fn moduli<S: Scalar>(device, x: &Buffer<S>, moduli: &mut Buffer<f64>) -> Result<()>;

    /// Adds each array times its weight to `y`, in order, in one pass.
    fn add_multiples<S: Scalar>(device, y: &mut Buffer<S>, multiples: &[(S, &Buffer<S>)]) -> Result<()>;
}
