use super::Update;
use crate::device::simd::vectorized;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::scalar::Scalar;

/// This many items of `y` stay in the cache while several arrays are added to them.
const PIECE: usize = 1024;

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

pub fn add_multiples<S: Scalar>(
    device: &Device,
    y: &mut Buffer<S>,
    multiples: &[(S, &Buffer<S>)],
) -> Result<()> {
    device.pool().each_mut(y.on_host_mut(), |share, y| {
        for (start, y) in share.step_by(PIECE).zip(y.chunks_mut(PIECE)) {
            for &(weight, x) in multiples {
                let pairs = y.iter_mut().zip(&x.on_host()[start..]);
                vectorized(
                    #[inline(always)]
                    || pairs.for_each(|(y, &x)| *y += weight * x),
                );
            }
        }
    });
    Ok(())
}
