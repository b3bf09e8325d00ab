use std::array;

use super::{Recurrence, Step};
use crate::device::simd::vectorized;
use crate::device::{Buffer, Device};
use crate::primitives::sums::{BinnedSum, add_real_products};
use crate::scalar::Scalar;

/// This many items of each vector stay in the first-level cache until they are summed.
const PIECE: usize = 512;

type Dots = [BinnedSum; 3];

fn join(a: Dots, b: Dots) -> Dots {
    array::from_fn(|k| a[k].join(b[k]))
}

pub fn dots<S: Scalar>(
    device: &Device,
    vectors: [&Buffer<S>; 3],
    has_summed_r: bool,
    dots: &mut Dots,
) {
    let (threads, vectors) = (device.pool(), vectors.map(Buffer::on_host));
    let of_shares = threads.each(threads.split(vectors[0].len()), |share| {
        let [mut r_r, mut r_z, mut z_az] = Dots::default();
        for start in share.clone().step_by(PIECE) {
            let [r, z, az] = vectors.map(|vector| &vector[start..share.end.min(start + PIECE)]);
            if !has_summed_r {
                add_real_products(&mut r_r, r, r);
                add_real_products(&mut r_z, r, z);
            }
            add_real_products(&mut z_az, z, az);
        }
        [r_r, r_z, z_az]
    });
    *dots = of_shares.into_iter().fold(if has_summed_r { *dots } else { Dots::default() }, join);
}

/// Returns as much of the next dot products as it has summed.
pub fn step<S: Scalar>(device: &Device, step: Step<'_, S>, scalars: Recurrence) -> Dots {
    let Step { az, vectors, diagonal } = step;
    let scalars = [scalars.alpha, scalars.last_alpha, scalars.beta].map(S::from_real);
    let (threads, mut vectors) = (device.pool(), vectors.map(Buffer::on_host_mut));
    let shares = threads.split(az.len()).into_iter().map(|share| {
        let own = vectors.each_mut().map(|v| v.split_off_mut(..share.len()).expect("one length"));
        (share, own)
    });
    let of_shares = threads.each(shares, |(share, mut own)| {
        let [mut r_r, mut r_z, z_az] = Dots::default();
        for start in share.clone().step_by(PIECE) {
            let piece = start..share.end.min(start + PIECE);
            let [p, ap, x, r, z] =
                own.each_mut().map(|v| v.split_off_mut(..piece.len()).expect("one length"));
            let given = (&az.on_host()[piece.clone()], diagonal.map(|d| &d.on_host()[piece]));
            vectorized(
                #[inline(always)]
                || step_piece(scalars, given, p, ap, x, r, z),
            );
            if diagonal.is_some() {
                add_real_products(&mut r_r, r, r);
                add_real_products(&mut r_z, r, z);
            }
        }
        [r_r, r_z, z_az]
    });
    of_shares.into_iter().fold(Dots::default(), join)
}

/// The arrays that change are separate arguments, which tells the compiler that none overlap.
#[inline(always)]
fn step_piece<S: Scalar>(
    [alpha, last_alpha, beta]: [S; 3],
    (az, diagonal): (&[S], Option<&[S]>),
    p: &mut [S],
    ap: &mut [S],
    x: &mut [S],
    r: &mut [S],
    z: &mut [S],
) {
    let advance = |z: S, az: S, p: &mut S, ap: &mut S, x: &mut S, r: &mut S| {
        *x += last_alpha * *p;
        (*p, *ap) = (z + beta * *p, az + beta * *ap);
        *r -= alpha * *ap;
    };
    let rows = z.iter_mut().zip(az).zip(p.iter_mut().zip(ap)).zip(x.iter_mut().zip(r));
    match diagonal {
        None => {
            for (((z, &az), (p, ap)), (x, r)) in rows {
                advance(*z, az, p, ap, x, r);
            }
        }
        Some(diagonal) => {
            for ((((z, &az), (p, ap)), (x, r)), &factor) in rows.zip(diagonal) {
                advance(factor * *r, az, p, ap, x, r);
                *z = factor * *r;
            }
        }
    }
}
