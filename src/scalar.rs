//! The four types of values.

use std::fmt::{Debug, Display};
use std::iter::Sum;
use std::ops::Neg;

use bytemuck::Pod;
use num_complex::Complex;
use num_traits::NumAssign;

mod sealed {
    pub trait Sealed {}
}

/// `f32`, `f64`, `Complex<f32>` or `Complex<f64>`. Magnitudes are `f64` for all four.
pub trait Scalar:
    Pod + NumAssign + Neg<Output = Self> + Sum + Debug + Display + Send + Sync + sealed::Sealed
{
    /// The type's name in CUDA source that includes `sparsemble.cuh`.
    const CUDA_NAME: &'static str;
    /// Whether there is an imaginary part.
    const IS_COMPLEX: bool;
    /// The distance from one to the next larger real number.
    const EPSILON: f64;

    /// Rounds to this type. A real type has no use for `imaginary`.
    fn from_parts(real: f64, imaginary: f64) -> Self;

    /// The real and imaginary parts, exactly.
    fn parts(self) -> [f64; 2];

    /// The complex conjugate.
    fn conjugate(self) -> Self;

    /// Rounds a real number to this type.
    #[inline]
    fn from_real(real: f64) -> Self {
        Self::from_parts(real, 0.0)
    }

    /// The absolute value.
    #[inline]
    fn modulus(self) -> f64 {
        let [real, imaginary] = self.parts();
        if Self::IS_COMPLEX { hypot(real, imaginary) } else { real.abs() }
    }
}

/// `f64::hypot` in operations that every system and the GPU round alike.
#[inline]
pub(crate) fn hypot(a: f64, b: f64) -> f64 {
    let scale = match a.abs() + b.abs() {
        rough if rough > power_of_two(400) => power_of_two(-600),
        rough if rough < power_of_two(-400) => power_of_two(600),
        _ => 1.0,
    };
    let (a, b) = (a * scale, b * scale);
    (a * a + b * b).sqrt() / scale
}

/// For exponents from -1023 to 1023.
#[inline]
pub(crate) const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(if exponent == -1023 { 1 << 51 } else { ((exponent + 1023) as u64) << 52 })
}

macro_rules! impl_scalars {
    ($real:ty, $cuda:literal) => {
        impl sealed::Sealed for $real {}
        impl sealed::Sealed for Complex<$real> {}

        impl Scalar for $real {
            const CUDA_NAME: &'static str = $cuda;
            const IS_COMPLEX: bool = false;
            const EPSILON: f64 = <$real>::EPSILON as f64;

            #[inline]
            fn from_parts(real: f64, _: f64) -> Self {
                real as $real
            }

            #[inline]
            fn parts(self) -> [f64; 2] {
                [self.into(), 0.0]
            }

            #[inline]
            fn conjugate(self) -> Self {
                self
            }
        }

        impl Scalar for Complex<$real> {
            const CUDA_NAME: &'static str = concat!("sparsemble::Complex<", $cuda, ">");
            const IS_COMPLEX: bool = true;
            const EPSILON: f64 = <$real>::EPSILON as f64;

            #[inline]
            fn from_parts(real: f64, imaginary: f64) -> Self {
                Self::new(real as $real, imaginary as $real)
            }

            #[inline]
            fn parts(self) -> [f64; 2] {
                [self.re.into(), self.im.into()]
            }

            #[inline]
            fn conjugate(self) -> Self {
                self.conj()
            }
        }
    };
}

impl_scalars!(f32, "float");
impl_scalars!(f64, "double");
