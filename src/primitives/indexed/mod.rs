//! Reading and writing an array at listed positions.
//!
//! The array may hold `width` columns, one after the other. The packed side then holds the
//! `width` values of each position together, which is how they travel between ranks.

mod cuda;
mod host;

use std::ops::Range;

use crate::local::Item;

use crate::device::back_ends;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// How an arriving value is combined with the stored one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CombineMode {
    /// Their sum.
    Add,
    /// The arriving value; of several, the highest rank's.
    Replace,
    /// The greater of their absolute values.
    AbsMax,
}

/// Which local ordinals to look for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Absent,
    /// Those whose mark is set.
    Marked(&'a Buffer<u8>),
}

back_ends! {
    /// Copies the items at `positions` to the start of `packed`; zeros for a marker such as `LOCAL_SKIP`.
    fn pack<T: Item>(device, from: &Buffer<T>, width: usize, positions: &Buffer<LocalOrdinal>, packed: &mut Buffer<T>) -> Result<()>;

    /// Combines a part of `packed` into the items at its `positions`, which must not repeat there.
    fn unpack<S: Scalar>(
        device, packed: &Buffer<S>, part: Range<usize>, mode: CombineMode,
        into: &mut Buffer<S>, width: usize, positions: &Buffer<LocalOrdinal>,
    ) -> Result<()>;

    /// Stores `items` at `positions`, which must not repeat.
    fn put<T: Item>(device, into: &mut Buffer<T>, positions: &[LocalOrdinal], items: &[T]) -> Result<()>;

    /// A mark on the host for each of `0..count` that says whether it is among the `positions`, and
    /// a last one for all that are greater.
    fn mark_named(device, positions: &Buffer<LocalOrdinal>, count: usize) -> Result<Vec<u8>>;

    /// The positions of the wanted ordinals, in ascending order.
    fn find_all(device, ordinals: &Buffer<LocalOrdinal>, wanted: Wanted<'_>) -> Result<Vec<LocalOrdinal>>;
}

/// The items at `positions`.
pub(crate) fn gathered<T: Item>(
    device: &Device,
    from: &Buffer<T>,
    positions: &Buffer<LocalOrdinal>,
) -> Result<Buffer<T>> {
    let mut packed = Buffer::for_overwrite(positions.len(), device)?;
    pack(device, from, 1, positions, &mut packed)?;
    Ok(packed)
}

/// The items at `positions`, on the host.
pub(crate) fn take<T: Item>(
    device: &Device,
    from: &Buffer<T>,
    positions: &[LocalOrdinal],
) -> Result<Vec<T>> {
    gathered(device, from, &Buffer::from_slice(positions, device)?)?.into_vec()
}
