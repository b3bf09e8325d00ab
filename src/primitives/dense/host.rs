use super::{CgStep, Update};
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

pub fn cg_step<S: Scalar>(device: &Device, step: CgStep<'_, S>) -> Result<()> {
    let CgStep { alpha, beta, az, vectors, diagonal } = step;
    let (threads, mut vectors) = (device.pool(), vectors.map(Buffer::on_host_mut));
    let shares = threads.split(az.len()).into_iter().map(|share| {
        let own = vectors.each_mut().map(|v| v.split_off_mut(..share.len()).expect("one length"));
        (share, own)
    });
    threads.each(shares, |(share, [p, ap, x, r, z])| {
        let (az, diagonal) = (&az.on_host()[share.clone()], diagonal.map(|d| &d.on_host()[share]));
        vectorized(
            #[inline(always)]
            || step_share([alpha, beta], (az, diagonal), p, ap, x, r, z),
        );
    });
    Ok(())
}

/// The arrays that change are separate arguments, which tells the compiler that none overlap.
#[inline(always)]
fn step_share<S: Scalar>(
    [alpha, beta]: [S; 2],
    (az, diagonal): (&[S], Option<&[S]>),
    p: &mut [S],
    ap: &mut [S],
    x: &mut [S],
    r: &mut [S],
    z: &mut [S],
) {
    let advance = |z: S, az: S, p: &mut S, ap: &mut S, x: &mut S, r: &mut S| {
        (*p, *ap) = (z + beta * *p, az + beta * *ap);
        (*x, *r) = (*x + alpha * *p, *r - alpha * *ap);
    };
    let rows = z.iter_mut().zip(az).zip(p.iter_mut().zip(ap)).zip(x.iter_mut().zip(r));
    match diagonal {
        None => rows.for_each(|(((z, &az), (p, ap)), (x, r))| advance(*z, az, p, ap, x, r)),
        Some(diagonal) => {
            for ((((z, &az), (p, ap)), (x, r)), &factor) in rows.zip(diagonal) {
                advance(factor * *r, az, p, ap, x, r);
                *z = factor * *r;
            }
        }
    }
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
