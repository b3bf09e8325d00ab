//! Sums and maxima over all ranks' arrays, for vectors and for matrices.

use crate::comm::Comm;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::primitives::sums::{self, BinnedSum, Terms};
use crate::scalar::{Scalar, power_of_two};

/// The sums of `count` lists of terms, unless the lists are an error on some rank. Collective.
pub(crate) fn sums_over_ranks<S: Scalar>(
    comm: &Comm,
    device: &Device,
    count: usize,
    lists: Result<Vec<Terms<'_, S>>>,
) -> Result<Vec<f64>> {
    join_over_ranks(comm, count, lists.and_then(|lists| sums::sums(device, &lists)))
}

/// Joins each of `count` sums with those of the other ranks. A failure is sent with the sums, so
/// success needs no second round of messages. Collective.
pub(crate) fn join_over_ranks(
    comm: &Comm,
    count: usize,
    own: Result<Vec<BinnedSum>>,
) -> Result<Vec<f64>> {
    let mut sums = own.clone().unwrap_or_else(|_| vec![BinnedSum::default(); count]);
    sums.push(BinnedSum::new(0, [own.is_err().into(), 0, 0]));
    comm.all_reduce_each(&mut sums, BinnedSum::join);
    if sums.pop().map(BinnedSum::value) != Some(0.0) {
        comm.agree(own)?;
    }
    Ok(sums.into_iter().map(BinnedSum::value).collect())
}

/// The greatest modulus, or NaN if there is one. Collective.
pub(crate) fn largest_over_ranks<S: Scalar>(
    comm: &Comm,
    device: &Device,
    x: &Buffer<S>,
) -> Result<f64> {
    const FAILED: u64 = u64::MAX;
    let own = sums::largest(device, x);
    match comm.all_reduce(own.clone().unwrap_or(FAILED), u64::max) {
        FAILED => comm.agree(own),
        bits => Ok(bits),
    }
    .map(f64::from_bits)
}

/// The root of a sum of squares, without overflow or underflow on the way. `squares` gives the
/// terms for a factor. Collective.
pub(crate) fn euclidean_norm<'a, S: Scalar>(
    comm: &Comm,
    device: &Device,
    squares: impl Fn(f64) -> Result<Terms<'a, S>>,
) -> Result<f64> {
    const SMALLEST_SAFE_SUM: f64 = power_of_two(-900);
    const RESCALE: f64 = power_of_two(600);
    let sum = |factor| -> Result<f64> {
        Ok(sums_over_ranks(comm, device, 1, squares(factor).map(|terms| vec![terms]))?[0])
    };
    let factor = match sum(1.0)? {
        f64::INFINITY => 1.0 / RESCALE,
        sum if sum < SMALLEST_SAFE_SUM => RESCALE,
        sum => return Ok(sum.sqrt()),
    };
    Ok(sum(factor)?.sqrt() / factor)
}
