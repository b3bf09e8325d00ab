//! From the type of values that C names at run time to Rust's.

use sparsemble::{Complex, Scalar};

use crate::array::{COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, Item, Type};

/// A factor or a result, whatever the type of the values. Real types ignore `imaginary`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Number {
    real: f64,
    imaginary: f64,
}

impl Number {
    pub(crate) const ZERO: Self = Self { real: 0.0, imaginary: 0.0 };
    pub(crate) const ONE: Self = Self { real: 1.0, imaginary: 0.0 };

    pub(crate) fn of(value: impl Scalar) -> Self {
        let [real, imaginary] = value.parts();
        Self { real, imaginary }
    }

    pub(crate) fn rounded<S: Scalar>(self) -> S {
        S::from_parts(self.real, self.imaginary)
    }
}

pub(crate) trait Value: Scalar + Item {}
impl<S: Scalar + Item> Value for S {}

macro_rules! items {
    ($($item:ty => $type:ident),*) => {$(
        impl Item for $item {
            const TYPE: Type = $type;
        }
    )*};
}
items!(f32 => FLOAT32, f64 => FLOAT64, Complex<f32> => COMPLEX64, Complex<f64> => COMPLEX128);

/// Evaluates `$body` with `$S` as the scalar that `$type` names. Any other type counts as `f64`,
/// so that the body goes on to check its arguments, together with the other ranks.
macro_rules! with_scalar {
    ($type:expr, |$S:ident| $body:expr) => {
        match $type {
            $crate::array::FLOAT32 => {
                type $S = f32;
                $body
            }
            $crate::array::COMPLEX64 => {
                type $S = sparsemble::Complex<f32>;
                $body
            }
            $crate::array::COMPLEX128 => {
                type $S = sparsemble::Complex<f64>;
                $body
            }
            _ => {
                type $S = f64;
                $body
            }
        }
    };
}
pub(crate) use with_scalar;

/// Checks that `scalar` is the type that `with_scalar` chose for it.
pub(crate) fn check_is<S: Value>(scalar: Type) -> sparsemble::Result<()> {
    crate::status::ensure!(
        scalar == S::TYPE,
        "`scalar` is {}, but must be float32, float64, complex64 or complex128",
        crate::array::name_of(scalar)
    );
    Ok(())
}
