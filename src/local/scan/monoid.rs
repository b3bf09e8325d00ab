//! The operators of scans and reductions.

use bytemuck::Pod;

use crate::device::cuda::UserSource;
use crate::local::{Number, Ordered};

/// An associative operator with its identity: [`Sum`], [`Min`], [`Max`] or a [`Custom`] one.
pub trait Monoid<T>: sealed::Combines<T> {}

impl<T, M: sealed::Combines<T>> Monoid<T> for M {}

pub(super) mod sealed {
    pub trait Combines<T>: Sync {
        const MAY_OVERFLOW: bool = false;

        fn overflows(_: T, _: T) -> bool {
            false
        }

        fn identity(&self) -> T;
        fn combine(&self, a: T, b: T) -> T;
        fn cuda(&self) -> Option<CudaMonoid<'_>>;
    }

    pub enum CudaMonoid<'a> {
        /// A type and a function of `numbers.cuh`.
        Stock(&'static str, &'static str),
        Source(&'a crate::device::cuda::UserSource),
    }
}
use sealed::{Combines, CudaMonoid};

/// Adds, as [`Number::plus`] does. A sum of integers that leaves their range is an `Overflow` error.
/// In a scan that is a running total; in a reduction it may be the sum of any adjacent terms. To
/// learn of it, a call on integers waits for the GPU.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// Adds counts whose total is known to fit.
pub(super) struct Total;

/// Takes the least value, or a NaN if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// Takes the greatest value, or a NaN if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Max;

macro_rules! impl_stock {
    ($monoid:ident for $bound:ident, $cuda:literal, $identity:expr, |$a:ident, $b:ident| $combined:expr $(, $more:item)*) => {
        impl<T: $bound> Combines<T> for $monoid {
            $($more)*

            fn identity(&self) -> T {
                $identity
            }

            #[inline(always)]
            fn combine(&self, $a: T, $b: T) -> T {
                $combined
            }

            fn cuda(&self) -> Option<CudaMonoid<'_>> {
                Some(CudaMonoid::Stock(T::CUDA_TYPE, $cuda))
            }
        }
    };
}

impl_stock!(Sum for Number, "plus", T::zeroed(), |a, b| a.plus(b),
    const MAY_OVERFLOW: bool = T::IS_INTEGER;,
    #[inline(always)]
    fn overflows(a: T, b: T) -> bool {
        a.overflows(b)
    }
);
impl_stock!(Total for Number, "plus", T::zeroed(), |a, b| a.plus(b));
impl_stock!(Min for Ordered, "minimum", T::GREATEST, |a, b| if b < a || is_nan(b) { b } else { a });
impl_stock!(Max for Ordered, "maximum", T::LEAST, |a, b| if a < b || is_nan(b) { b } else { a });

#[inline(always)]
fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// Your own operator. It must be associative, and need not commute.
#[derive(Clone, Debug)]
pub struct Custom<T, F> {
    identity: T,
    combine: F,
    cuda: Option<UserSource>,
}

impl<T: Pod + Sync, F: Fn(T, T) -> T + Sync> Custom<T, F> {
    /// An operator for the host. `combine` gets the earlier item first.
    pub fn new(identity: T, combine: F) -> Self {
        Self { identity, combine, cuda: None }
    }

    /// Adds the same operator for the GPU. `file_name` is what compile errors show. The source
    /// sees `sparsemble.cuh`, and defines an `Item` that is laid out as `T`, of 128 bytes at most:
    ///
    /// ```cuda
    /// struct Item { double scale, shift; };
    /// __device__ Item combine(Item a, Item b) { return {a.scale * b.scale, a.shift * b.scale + b.shift}; }
    /// ```
    ///
    /// # Safety
    /// This is code that Rust cannot check. It must touch no memory but its own.
    pub unsafe fn with_cuda(self, file_name: &str, source: &str) -> Self {
        Self { cuda: Some(UserSource::new(file_name, source)), ..self }
    }
}

impl<T: Pod + Sync, F: Fn(T, T) -> T + Sync> Combines<T> for Custom<T, F> {
    fn identity(&self) -> T {
        self.identity
    }

    #[inline(always)]
    fn combine(&self, a: T, b: T) -> T {
        (self.combine)(a, b)
    }

    fn cuda(&self) -> Option<CudaMonoid<'_>> {
        self.cuda.as_ref().map(CudaMonoid::Source)
    }
}
