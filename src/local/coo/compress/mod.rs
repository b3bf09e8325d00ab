//! From a coordinate list to compressed rows.
//!
//! The matrix is divided into *buckets*, which are counted, and the buckets into *bands* that fit
//! the scratch budget. Band by band, the entries' keys are dealt into their buckets, each bucket
//! is sorted, and the entries are written. A list that is sorted already is only written.

mod bands;
mod buckets;
mod cuda;
mod host;
mod repeats;
mod strategy;

use std::any::type_name;

use buckets::Bucketing;
use bytemuck::Pod;
pub use repeats::{Keep, Last, Repeats};
pub use strategy::Strategy;

use super::Coo;
use crate::device::Buffer;
use crate::device::back_ends;
use crate::error::{Result, error};
use crate::local::overflow::Overflow;
use crate::local::{Index, Item, Max, Prefix, scan_in_place};

/// The most entries that get 32-bit offsets. Unit tests cross the limit cheaply.
const MOST_NARROW_ENTRIES: usize = if cfg!(test) { 100 } else { u32::MOST };

/// Compressed rows, with columns of type `I`, offsets of type `O` and values of type `V`.
#[derive(Debug)]
pub struct Csr<I, O, V> {
    /// Row `r` has the entries `offsets[r]..offsets[r + 1]`.
    pub offsets: Buffer<O>,
    /// They ascend within each row.
    pub columns: Buffer<I>,
    /// One for each column.
    pub values: Buffer<V>,
}

/// A result in the narrowest offsets that hold the number of entries given.
#[derive(Debug)]
pub enum OffsetWidth<Narrow, Wide> {
    /// With `u32` offsets.
    Narrow(Narrow),
    /// With `u64` offsets.
    Wide(Wide),
}

/// Where the values of the result come from.
#[derive(Clone, Copy)]
pub(crate) enum Payload<'a, V> {
    Stored(&'a Buffer<V>),
    /// Each entry's position in the list, in the offset type.
    Positions(fn(usize) -> V),
}

// An alias would hide the widths of the results, which the caller needs to see.
#[allow(clippy::type_complexity)]
impl<I: Index> Coo<'_, I> {
    /// Compressed rows with offsets of type `O`, on the same device. Waits for the GPU.
    ///
    /// `values` may be of any plain type. The sort is stable, and `repeats` is [`Keep`], [`Last`]
    /// or [`Sum`](crate::local::Sum), which adds them one by one in the order given. The result
    /// is thus the same on both devices, for any threads, budget and [`Strategy`].
    ///
    /// # Errors
    /// `Overflow` if a sum of integers leaves the range of `V`; and before anything is allocated, if
    /// `O` cannot hold the number of entries given.
    pub fn to_csr<O: Index, V: Pod + Send + Sync>(
        &self,
        values: &Buffer<V>,
        repeats: impl Repeats<V>,
    ) -> Result<Csr<I, O, V>> {
        const { assert!(size_of::<V>() > 0, "without values, use `Coo::to_permutation`") };
        self.check_operand("Coo::to_csr", "`values`", values, self.len())?;
        self.compress("Coo::to_csr", Payload::Stored(values), repeats)
    }

    /// As [`to_csr`](Self::to_csr) with repeats kept, but each value is the position that its
    /// entry has in this list.
    pub fn to_permutation<O: Index>(&self) -> Result<Csr<I, O, O>> {
        self.compress("Coo::to_permutation", Payload::Positions(O::from_usize), Keep)
    }

    /// [`to_csr`](Self::to_csr) with 32-bit offsets if they are enough, else with 64-bit ones.
    pub fn to_csr_auto<V: Pod + Send + Sync>(
        &self,
        values: &Buffer<V>,
        repeats: impl Repeats<V>,
    ) -> Result<OffsetWidth<Csr<I, u32, V>, Csr<I, u64, V>>> {
        if self.len() <= MOST_NARROW_ENTRIES {
            self.to_csr(values, repeats).map(OffsetWidth::Narrow)
        } else {
            self.to_csr(values, repeats).map(OffsetWidth::Wide)
        }
    }

    /// [`to_permutation`](Self::to_permutation) in 32 bits if they are enough, else in 64.
    pub fn to_permutation_auto(&self) -> Result<OffsetWidth<Csr<I, u32, u32>, Csr<I, u64, u64>>> {
        if self.len() <= MOST_NARROW_ENTRIES {
            self.to_permutation().map(OffsetWidth::Narrow)
        } else {
            self.to_permutation().map(OffsetWidth::Wide)
        }
    }

    fn compress<O: Index, V: Item, R: Repeats<V>>(
        &self,
        operation: &str,
        payload: Payload<'_, V>,
        repeats: R,
    ) -> Result<Csr<I, O, V>> {
        if self.len() > O::MOST {
            return Err(error!(
                Overflow,
                "{operation}: {} entries are too many for offsets of type {}, which end at {}; \
                 name a wider type, or call `{operation}_auto`",
                self.len(),
                type_name::<O>(),
                O::MOST
            ));
        }
        let (bucketing, overflow) =
            (Bucketing::of(self), Overflow::new(R::MAY_OVERFLOW, &self.device)?);
        let mut csr = write_rows(&self.device, self, bucketing, payload, repeats, &overflow)?;
        overflow.check::<V>(operation)?;
        scan_in_place(&mut csr.offsets, &Max, Prefix::Inclusive, &self.device)?;
        Ok(csr)
    }
}

back_ends! {
    /// `bucketing` is `None` if the list is sorted already. The end of an empty row is left at zero.
    fn write_rows<I: Index, O: Index, V: Item>(
        device, coo: &Coo<'_, I>, bucketing: Option<Bucketing>, payload: Payload<'_, V>, repeats: impl Repeats<V>,
        overflow: &Overflow,
    ) -> Result<Csr<I, O, V>>;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, run_in_process};

    #[test]
    fn offsets_widen_just_past_the_limit() {
        let widths = run_in_process(1, |comm| {
            let is_wide = |count: usize| -> Result<_> {
                let zeros = Buffer::from(vec![0u8; count]);
                let coo = Coo::new([1, 1], &zeros, &zeros, &Device::host(comm)?)?;
                let (csr, permutation) =
                    (coo.to_csr_auto(&zeros, Keep)?, coo.to_permutation_auto()?);
                Ok([
                    matches!(csr, OffsetWidth::Wide(_)),
                    matches!(permutation, OffsetWidth::Wide(_)),
                ])
            };
            Ok([is_wide(MOST_NARROW_ENTRIES)?, is_wide(MOST_NARROW_ENTRIES + 1)?])
        });
        assert_eq!(widths.unwrap(), [[[false; 2], [true; 2]]]);
    }
}
