use std::ops::Range;

use super::{BinnedSum, Terms};
use crate::device::simd::{vectorized, widely_vectorized};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::scalar::Scalar;

/// This many items stay in the cache for all the sums that they are part of.
const PIECE: usize = 1024;

pub fn sums<S: Scalar>(device: &Device, lists: &[Terms<'_, S>]) -> Result<Vec<BinnedSum>> {
    let (threads, len) = (device.pool(), lists.first().map_or(0, |terms| terms.x().len()));
    let of_shares = threads.each(threads.split_by(len, |k| k * lists.len()), |share| {
        let mut sums = vec![BinnedSum::default(); lists.len()];
        for start in share.clone().step_by(PIECE) {
            for (sum, &terms) in sums.iter_mut().zip(lists) {
                add(sum, terms, start..share.end.min(start + PIECE));
            }
        }
        sums
    });
    let join = |k: usize| of_shares.iter().map(|sums| sums[k]).reduce(BinnedSum::join);
    Ok((0..lists.len()).map(|k| join(k).unwrap_or_default()).collect())
}

fn add<S: Scalar>(sum: &mut BinnedSum, terms: Terms<'_, S>, piece: Range<usize>) {
    let x = terms.x().on_host()[piece.clone()].iter();
    let beside = |y| x.clone().zip(&Buffer::<S>::on_host(y)[piece.clone()]);
    match terms {
        Terms::RealParts(_) => add_all(sum, x.map(|x| x.parts()[0])),
        Terms::ImaginaryParts(_) => add_all(sum, x.map(|x| x.parts()[1])),
        Terms::RealProducts(_, y) => add_real_products(sum, x.as_slice(), &y.on_host()[piece]),
        Terms::ImaginaryProducts(_, y) => {
            let product = |[a, b]: [f64; 2], [c, d]: [f64; 2]| a * d - b * c;
            add_all(sum, beside(y).map(|(x, y)| product(x.parts(), y.parts())));
        }
        Terms::Moduli(_) => add_all(sum, x.map(|x| x.modulus())),
        Terms::Squares(_, factor) => add_all(sum, x.map(move |&x| square(x, 1.0, factor))),
        Terms::WeightedSquares(_, weights, factor) => {
            let weighted = x.zip(&weights.on_host()[piece]);
            add_all(sum, weighted.map(move |(&x, &weight)| square(x, weight, factor)));
        }
    }
}

/// Adds the real parts of `conj(x) y`.
pub fn add_real_products<S: Scalar>(sum: &mut BinnedSum, x: &[S], y: &[S]) {
    add_all(sum, x.iter().zip(y).map(|(x, y)| real_product::<S>(x.parts(), y.parts())));
}

fn add_all(sum: &mut BinnedSum, terms: impl ExactSizeIterator<Item = f64> + Clone) {
    widely_vectorized(
        #[inline(always)]
        || sum.add(terms),
    );
}

#[inline(always)]
fn real_product<S: Scalar>([a, b]: [f64; 2], [c, d]: [f64; 2]) -> f64 {
    if S::IS_COMPLEX { a * c + b * d } else { a * c }
}

#[inline(always)]
fn square<S: Scalar>(x: S, weight: f64, factor: f64) -> f64 {
    let [real, imaginary] = x.parts();
    let scaled = [real * weight * factor, imaginary * weight * factor];
    real_product::<S>(scaled, scaled)
}

pub fn largest<S: Scalar>(device: &Device, x: &Buffer<S>) -> Result<u64> {
    let (threads, x) = (device.pool(), x.on_host());
    let of_shares = threads.each(threads.split(x.len()), |share| {
        let bits = x[share].iter().map(|x| x.modulus().abs().to_bits() as i64);
        vectorized(
            #[inline(always)]
            || bits.fold(0, i64::max),
        )
    });
    Ok(of_shares.into_iter().fold(0, i64::max) as u64)
}
