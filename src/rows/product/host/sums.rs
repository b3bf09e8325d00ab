//! The sums of one row of a product, for single entries and for blocks.

use super::batch::{Batch, Room};
use crate::device::simd::{CACHE_LINE, prefetch};
use crate::device::zeroed_vec;
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::product::{Factors, SHAPES};
use crate::scalar::Scalar;

/// A left block, and the right row that it multiplies. The slices go on past their parts.
#[derive(Clone, Copy)]
pub struct Term<'a, S> {
    pub left: &'a [S],
    /// The distances in `left` between rows and between columns.
    pub strides: [usize; 2],
    pub conjugates: bool,
    pub columns: &'a [LocalOrdinal],
    pub right: &'a [S],
    /// The right row's blocks.
    pub length: usize,
}

impl<S: Scalar> Term<'_, S> {
    /// Asks for the first of what the term will read.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(self.left.as_ptr());
        prefetch(self.columns.as_ptr());
        prefetch(self.right.as_ptr());
        prefetch(self.right.as_ptr().wrapping_byte_add(CACHE_LINE));
    }

    #[inline(always)]
    fn left(&self, i: usize, k: usize) -> S {
        let value = self.left[i * self.strides[0] + k * self.strides[1]];
        if S::IS_COMPLEX && self.conjugates { value.conjugate() } else { value }
    }

    /// Appends the products of a term of single entries, unless they do not fit.
    #[inline(always)]
    fn push_to(&self, batch: &mut Batch<'_, S>) -> bool {
        let a = self.left(0, 0);
        batch.push(self.columns, self.right, self.length, |b| a * b)
    }
}

pub trait RowSums<S>: Sized {
    /// The rows and columns of a right block.
    const BLOCK: [usize; 2];

    fn new(factors: &Factors) -> Result<Self>;

    /// Adds `count` terms to the `values` of a row with these `columns`.
    fn add<'a>(
        &mut self,
        columns: &[LocalOrdinal],
        values: &mut [S],
        count: usize,
        term: impl Fn(usize) -> Term<'a, S>,
    ) where
        S: 'a;
}

pub struct Singles<S> {
    /// For each column.
    sums: Vec<S>,
    room: Room<S>,
}

impl<S: Scalar> RowSums<S> for Singles<S> {
    const BLOCK: [usize; 2] = [1, 1];

    fn new(factors: &Factors) -> Result<Self> {
        Ok(Self { sums: zeroed_vec(factors.right.width)?, room: Room::new(&factors.right) })
    }

    #[inline(always)]
    fn add<'a>(
        &mut self,
        columns: &[LocalOrdinal],
        values: &mut [S],
        count: usize,
        term: impl Fn(usize) -> Term<'a, S>,
    ) {
        let (sums, mut batch) = (&mut self.sums[..], self.room.batch());
        columns.iter().zip(&*values).for_each(|(&column, &value)| sums[column as usize] = value);
        let mut k = 0;
        while k < count {
            // This loop does nothing else, so that all it needs stays in registers.
            while k < count && term(k).push_to(&mut batch) {
                k += 1;
            }
            let (columns, products) = batch.take();
            columns.iter().zip(products).for_each(|(&column, &ab)| sums[column as usize] += ab);
            if k < count {
                let term = term(k);
                let (a, row) = (term.left(0, 0), term.columns[..term.length].iter());
                row.zip(term.right).for_each(|(&column, &b)| sums[column as usize] += a * b);
                k += 1;
            }
        }
        columns.iter().zip(values).for_each(|(&column, value)| *value = sums[column as usize]);
    }
}

/// For right blocks of `K` by `N`.
pub struct Blocks<const K: usize, const N: usize> {
    /// For each column of the row, its place there.
    slots: Vec<LocalOrdinal>,
    height: usize,
}

impl<S: Scalar, const K: usize, const N: usize> RowSums<S> for Blocks<K, N> {
    const BLOCK: [usize; 2] = [K, N];

    fn new(factors: &Factors) -> Result<Self> {
        Ok(Self { slots: zeroed_vec(factors.right.width)?, height: factors.shape[0] })
    }

    #[inline(always)]
    fn add<'a>(
        &mut self,
        columns: &[LocalOrdinal],
        values: &mut [S],
        count: usize,
        term: impl Fn(usize) -> Term<'a, S>,
    ) {
        let (sums, slots, length) =
            (values.as_chunks_mut::<N>().0, &mut self.slots[..], columns.len());
        columns.iter().zip(0..).for_each(|(&column, slot)| slots[column as usize] = slot);
        let mut left = [[S::zero(); K]; SHAPES[0][0]];
        let left = &mut left[..self.height];
        for k in 0..count {
            let term = term(k);
            for (i, row) in left.iter_mut().enumerate() {
                row.iter_mut().enumerate().for_each(|(k, value)| *value = term.left(i, k));
            }
            let right = &term.right.as_chunks::<N>().0[..K * term.length];
            for (j, &column) in term.columns[..term.length].iter().enumerate() {
                let mut block = [[S::zero(); N]; K];
                block.iter_mut().enumerate().for_each(|(k, row)| *row = right[k * term.length + j]);
                let slot = slots[column as usize] as usize;
                for (i, left) in left.iter().enumerate() {
                    let mut sum = sums[i * length + slot];
                    for k in 0..K {
                        for n in 0..N {
                            sum[n] += left[k] * block[k][n];
                        }
                    }
                    sums[i * length + slot] = sum;
                }
            }
        }
    }
}
