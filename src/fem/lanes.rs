//! Four numbers that are computed alike, which the compiler keeps in one vector register.
//!
//! `pulp`'s portable vectors are as wide as the processor's, so arrays of them cannot be sized by an
//! element's number of nodes.

use std::ops::{Mul, Sub};

pub(super) const WIDTH: usize = 4;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(super) struct Lanes(pub [f64; WIDTH]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; WIDTH]);

    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; WIDTH])
    }

    /// The numbers `WIDTH * group..` of a list, with zeros past its end.
    #[inline(always)]
    pub fn load(list: &[f64], group: usize) -> Self {
        let at = |lane: usize| list.get(WIDTH * group + lane).copied().unwrap_or(0.0);
        Self([at(0), at(1), at(2), at(3)])
    }

    /// `self * factor + sum`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, sum: Self) -> Self {
        let (a, b, c) = (self.0, factor.0, sum.0);
        Self([
            a[0].mul_add(b[0], c[0]),
            a[1].mul_add(b[1], c[1]),
            a[2].mul_add(b[2], c[2]),
            a[3].mul_add(b[3], c[3]),
        ])
    }

    /// The dot products of vectors that are stored by axis.
    #[inline(always)]
    pub fn dot(a: &[Self; 3], b: &[Self; 3]) -> Self {
        a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
    }
}

impl Sub for Lanes {
    type Output = Self;

    #[inline(always)]
    fn sub(self, Self(b): Self) -> Self {
        let a = self.0;
        Self([a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]])
    }
}

impl Mul for Lanes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, Self(b): Self) -> Self {
        let a = self.0;
        Self([a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]])
    }
}
