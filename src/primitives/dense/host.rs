use std::array;

use super::{Total, Update, sum_by_pair};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::scalar::Scalar;

/// Totals are taken over pieces of this length, whatever the number of threads.
const PIECE: usize = 4096;

/// Independent sums within a piece, for the vector unit.
const LANES: usize = 8;

pub fn update<S: Scalar>(device: &Device, y: &mut Buffer<S>, update: Update<'_, S>) -> Result<()> {
    device.pool().each_mut(y.on_host_mut(), |range, y| {
        let part = |x| &Buffer::<S>::on_host(x)[range.clone()];
        match update {
            Update::Fill(value) => y.fill(value),
            Update::Scale(alpha) => y.iter_mut().for_each(|y| *y *= alpha),
            Update::Reciprocal => y.iter_mut().for_each(|y| *y = reciprocal(*y)),
            Update::ReciprocalOfNonzeros => {
                y.iter_mut().filter(|y| !y.is_zero()).for_each(|y| *y = reciprocal(*y));
            }
            Update::ZeroWithin(factor, bounds) => {
                for (y, bound) in y.iter_mut().zip(&bounds.on_host()[range.clone()]) {
                    if y.modulus() <= factor * bound {
                        *y = S::zero();
                    }
                }
            }
            Update::Copy(x) => y.copy_from_slice(part(x)),
            Update::Axpby(alpha, x, beta) if beta.is_zero() => {
                y.iter_mut().zip(part(x)).for_each(|(y, &x)| *y = alpha * x);
            }
            Update::Axpby(alpha, x, beta) => {
                y.iter_mut().zip(part(x)).for_each(|(y, &x)| *y = alpha * x + beta * *y);
            }
            Update::Product(a, b) => {
                y.iter_mut().zip(part(a).iter().zip(part(b))).for_each(|(y, (&a, &b))| *y = a * b);
            }
        }
    });
    Ok(())
}

pub fn moduli<S: Scalar>(device: &Device, x: &Buffer<S>, moduli: &mut Buffer<f64>) -> Result<()> {
    device.pool().each_mut(moduli.on_host_mut(), |range, moduli| {
        moduli.iter_mut().zip(&x.on_host()[range]).for_each(|(modulus, x)| *modulus = x.modulus());
    });
    Ok(())
}

/// Dividing twice by the modulus avoids the overflow of its square.
fn reciprocal<S: Scalar>(value: S) -> S {
    if !S::IS_COMPLEX {
        return S::one() / value;
    }
    let ([real, imaginary], modulus) = (value.parts(), value.modulus());
    S::from_parts(real / modulus / modulus, -imaginary / modulus / modulus)
}

pub fn total<S: Scalar>(device: &Device, x: &Buffer<S>, total: Total<'_, S>) -> Result<[f64; 2]> {
    let (threads, x) = (device.pool(), x.on_host());
    let y = if let Total::Dot(y) = total { y.on_host() } else { x };
    let of_piece = |piece: usize| {
        let range = piece * PIECE..x.len().min((piece + 1) * PIECE);
        let (x, y) = (&x[range.clone()], &y[range]);
        match total {
            Total::Sum => sum(x, y, |x, _| x.parts()),
            Total::Dot(_) => sum(x, y, conjugate_product),
            Total::Moduli => sum(x, y, |x, _| [x.modulus(), 0.0]),
            Total::Squares(scale) => sum(x, y, |x, _| {
                let [real, imaginary] = x.parts().map(|part| (scale * part) * (scale * part));
                [if S::IS_COMPLEX { real + imaginary } else { real }, 0.0]
            }),
            Total::Largest => x.iter().fold([0.0; 2], |a, x| total.join(a, [x.modulus(), 0.0])),
        }
    };
    let shares = threads.split_by(x.len().div_ceil(PIECE), |piece| piece * PIECE);
    let totals = threads.each(shares, |pieces| pieces.map(of_piece).collect::<Vec<_>>());
    Ok(totals.into_iter().flatten().fold([0.0; 2], |a, b| total.join(a, b)))
}

/// A piece stays in the cache for all the pairs that it is part of.
pub fn dots<S: Scalar>(device: &Device, pairs: &[[&Buffer<S>; 2]]) -> Result<Vec<[f64; 2]>> {
    let (threads, len) = (device.pool(), pairs.first().map_or(0, |[x, _]| x.len()));
    let of_piece = |piece: usize| {
        let part = move |x| &Buffer::<S>::on_host(x)[piece * PIECE..len.min((piece + 1) * PIECE)];
        pairs.iter().map(move |&[x, y]| sum(part(x), part(y), conjugate_product))
    };
    let shares = threads.split_by(len.div_ceil(PIECE), |piece| piece * PIECE * pairs.len());
    let totals = threads.each(shares, |pieces| pieces.flat_map(of_piece).collect::<Vec<_>>());
    Ok(sum_by_pair(pairs.len(), totals.into_iter().flatten()))
}

#[inline]
fn conjugate_product<S: Scalar>(x: S, y: S) -> [f64; 2] {
    let ([a, b], [c, d]) = (x.parts(), y.parts());
    if S::IS_COMPLEX { [a * c + b * d, a * d - b * c] } else { [a * c, 0.0] }
}

#[inline]
fn sum<S: Scalar>(x: &[S], y: &[S], term: impl Fn(S, S) -> [f64; 2]) -> [f64; 2] {
    let mut sums = [[0.0; LANES]; 2];
    let mut add = |x: &[S], y: &[S]| {
        for (lane, (&x, &y)) in x.iter().zip(y).enumerate() {
            let [real, imaginary] = term(x, y);
            sums[0][lane] += real;
            if S::IS_COMPLEX {
                sums[1][lane] += imaginary;
            }
        }
    };
    let ((x, x_tail), (y, y_tail)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    x.iter().zip(y).for_each(|(x, y)| add(x, y));
    add(x_tail, y_tail);
    array::from_fn(|part| sums[part].iter().sum())
}
