//! Sums and maxima over whole arrays, in double precision. No order of the items changes a bit.

mod binned;
mod cuda;
mod host;

pub(crate) use binned::BinnedSum;
pub(super) use cuda::blocks_for;
pub(super) use host::add_real_products;

use crate::device::{Buffer, back_ends};
use crate::error::Result;
use crate::scalar::Scalar;

/// One real term for each item of an array `x`.
#[derive(Clone, Copy)]
pub(crate) enum Terms<'a, S> {
    RealParts(&'a Buffer<S>),
    ImaginaryParts(&'a Buffer<S>),
    /// The real parts of `conj(x) y`.
    RealProducts(&'a Buffer<S>, &'a Buffer<S>),
    ImaginaryProducts(&'a Buffer<S>, &'a Buffer<S>),
    Moduli(&'a Buffer<S>),
    /// The squared moduli of `x` times a factor.
    Squares(&'a Buffer<S>, f64),
    /// The squared moduli of `x` times a weight each, times a factor.
    WeightedSquares(&'a Buffer<S>, &'a Buffer<f64>, f64),
}

impl<'a, S> Terms<'a, S> {
    fn x(&self) -> &'a Buffer<S> {
        match *self {
            Self::RealParts(x)
            | Self::ImaginaryParts(x)
            | Self::RealProducts(x, _)
            | Self::ImaginaryProducts(x, _)
            | Self::Moduli(x)
            | Self::Squares(x, _)
            | Self::WeightedSquares(x, ..) => x,
        }
    }
}

back_ends! {
    /// The sum of each list of terms, with one wait for them all. All arrays have one length.
    fn sums<S: Scalar>(device, lists: &[Terms<'_, S>]) -> Result<Vec<BinnedSum>>;

    /// The bits of the greatest modulus. They compare as the moduli do, and a NaN's are greatest.
    fn largest<S: Scalar>(device, x: &Buffer<S>) -> Result<u64>;
}
