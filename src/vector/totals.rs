//! Totals over all ranks' arrays, for vectors and for matrices.

use crate::comm::Comm;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::primitives::dense::{self, Total};
use crate::scalar::Scalar;

/// The real and imaginary parts of `total`, unless that is an error on some rank. Collective.
pub(crate) fn total_over_ranks<S: Scalar>(
    comm: &Comm,
    device: &Device,
    x: &Buffer<S>,
    total: Result<Total<'_, S>>,
) -> Result<[f64; 2]> {
    let kind = total.clone().unwrap_or(Total::Sum);
    let own = total.and_then(|total| Ok(vec![dense::total(device, x, total)?]));
    Ok(reduce_or_agree(comm, own, 1, kind)?[0])
}

/// Reduces `count` totals over the ranks. A failure is sent with them, so success needs no second
/// round of messages. Collective.
pub(super) fn reduce_or_agree<S>(
    comm: &Comm,
    own: Result<Vec<[f64; 2]>>,
    count: usize,
    kind: Total<'_, S>,
) -> Result<Vec<[f64; 2]>> {
    let mut totals = own.clone().unwrap_or_else(|_| vec![[0.0; 2]; count]);
    totals.push([f64::from(own.is_err()); 2]);
    comm.all_reduce_each(&mut totals, |a, b| kind.join(a, b));
    if totals.pop() == Some([0.0; 2]) { Ok(totals) } else { comm.agree(own) }
}

/// The root of a sum of squares, without overflow or underflow on the way.
pub(crate) fn euclidean_norm<'a, S: 'a>(
    total: impl Fn(Total<'a, S>) -> Result<[f64; 2]>,
) -> Result<f64> {
    // Powers of two, so that scaling is exact: about 1e-271 and 1e180.
    const SMALLEST_SAFE_SUM: f64 = f64::from_bits((1023 - 900) << 52);
    const RESCALE: f64 = f64::from_bits((1023 + 600) << 52);
    let squares = |scale| total(Total::Squares(scale)).map(|[sum, _]| sum);
    let scale = match squares(1.0)? {
        f64::INFINITY => 1.0 / RESCALE,
        sum if sum < SMALLEST_SAFE_SUM => RESCALE,
        sum => return Ok(sum.sqrt()),
    };
    Ok(squares(scale)?.sqrt() / scale)
}
