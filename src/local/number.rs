//! The types that the building blocks can add, compare and index with.

use std::fmt::{Debug, Display};

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

mod sealed {
    pub trait Sealed {}
}

/// A plain type that threads and kernels may copy.
pub(crate) trait Item: Pod + Send + Sync {}
impl<T: Pod + Send + Sync> Item for T {}

/// A type that can be summed on both devices: an integer, a float, a [`Complex`] or a [`Flag`].
pub trait Number: Pod + Send + Sync + sealed::Sealed {
    /// The type's name in `numbers.cuh`.
    #[doc(hidden)]
    const CUDA_TYPE: &'static str;

    /// Whether a sum may not fit the type.
    #[doc(hidden)]
    const IS_INTEGER: bool;

    /// The sum. Integers wrap around, and flags are or-ed.
    fn plus(self, other: Self) -> Self;

    /// Whether the sum wraps around.
    #[doc(hidden)]
    fn overflows(self, other: Self) -> bool;
}

/// An integer or a float.
pub trait Ordered: Number + PartialOrd {
    /// No value is less.
    const LEAST: Self;
    /// No value is greater.
    const GREATEST: Self;
}

/// An integer of 8 to 64 bits, signed or not, as a row, a column or an offset.
pub trait Index: Ordered + Ord + Debug + Display {
    /// The largest index or count that the type holds.
    const MOST: usize;

    /// `index` must not exceed [`MOST`](Self::MOST).
    #[doc(hidden)]
    fn from_usize(index: usize) -> Self;

    /// A negative index becomes too large for any array.
    #[doc(hidden)]
    fn to_usize(self) -> usize;
}

/// A `bool` that a [`Buffer`](crate::Buffer) can hold: one byte, where all but zero mean true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Flag(u8);

impl From<bool> for Flag {
    fn from(is_set: bool) -> Self {
        Self(is_set.into())
    }
}

impl From<Flag> for bool {
    fn from(flag: Flag) -> Self {
        flag.0 != 0
    }
}

macro_rules! impl_number {
    ($type:ty, $cuda:expr, $plus:expr) => {
        impl_number!($type, $cuda, $plus, false, |_, _| false);
    };
    ($type:ty, $cuda:expr, $plus:expr, $is_integer:literal, $overflows:expr) => {
        impl sealed::Sealed for $type {}

        impl Number for $type {
            const CUDA_TYPE: &'static str = $cuda;
            const IS_INTEGER: bool = $is_integer;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn overflows(self, other: Self) -> bool {
                $overflows(self, other)
            }
        }
    };
}

macro_rules! impl_integers {
    ($($type:ident),*) => {$(
        impl_number!($type, stringify!($type), $type::wrapping_add, true, |a: $type, b| {
            a.checked_add(b).is_none()
        });

        impl Ordered for $type {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;
        }

        impl Index for $type {
            const MOST: usize = Self::MAX as usize;

            #[inline(always)]
            fn from_usize(index: usize) -> Self {
                debug_assert!(index <= Self::MOST);
                index as Self
            }

            #[inline(always)]
            fn to_usize(self) -> usize {
                self as usize
            }
        }
    )*};
}

macro_rules! impl_floats {
    ($($type:ident),*) => {$(
        impl_number!($type, stringify!($type), std::ops::Add::add);
        impl_number!(Complex<$type>, concat!("Complex<", stringify!($type), ">"), std::ops::Add::add);

        impl Ordered for $type {
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;
        }
    )*};
}

impl_integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64);
impl_floats!(f32, f64);
impl_number!(Flag, "Flag", |a: Flag, b: Flag| Flag(a.0 | b.0));
