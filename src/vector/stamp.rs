//! How a right-hand side that constraints have changed is known again.
//!
//! Programs write to vectors through pointers, unseen. So a stamp keeps a copy of the values that
//! matter, and holds only while the vector still has them.

use std::any::Any;
use std::sync::Arc;

use super::Vector;
use crate::device::Buffer;
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::primitives::indexed;
use crate::scalar::Scalar;

/// A vector that is updated more often is no longer a right-hand side, but an iteration's residual.
const MOST_UPDATES: usize = 16;

#[derive(Clone)]
pub(crate) struct Stamp<S> {
    /// A record of `constraints`, whose types this module cannot name.
    pub record: Arc<dyn Any + Send + Sync>,
    /// Whether an update has multiplied the values, and not only added to them.
    pub is_scaled: bool,
    rows: Arc<Buffer<LocalOrdinal>>,
    /// What the library last left in those rows.
    values: Arc<Buffer<S>>,
    /// What each update should have found there, and what it found. They are compared only when
    /// the stamp is read, so that an update does not wait for the GPU.
    updates: Vec<[Arc<Buffer<S>>; 2]>,
}

impl<S> Stamp<S> {
    pub fn is_updated(&self) -> bool {
        !self.updates.is_empty()
    }
}

impl<S: Scalar> Vector<S> {
    /// Attaches `record`, for as long as these rows keep their values.
    pub(crate) fn set_stamp(
        &mut self,
        record: Arc<dyn Any + Send + Sync>,
        rows: Arc<Buffer<LocalOrdinal>>,
    ) -> Result<()> {
        let values = Arc::new(self.pack(&rows)?);
        self.stamp =
            Some(Box::new(Stamp { record, is_scaled: false, rows, values, updates: Vec::new() }));
        Ok(())
    }

    /// The stamp, if it holds on this rank. Waits for the GPU if there is one to check.
    pub(crate) fn valid_stamp(&self) -> Result<Option<&Stamp<S>>> {
        let Some(stamp) = &self.stamp else { return Ok(None) };
        for [expected, found] in &stamp.updates {
            if expected.host()? != found.host()? {
                return Ok(None);
            }
        }
        Ok(self.has_values(&stamp.rows, &stamp.values)?.then_some(stamp))
    }

    /// Takes off the stamp before the values are multiplied by `factor` and added to.
    pub(crate) fn take_stamp(&mut self, factor: S) -> Result<Option<Box<Stamp<S>>>> {
        let stamp =
            self.stamp.take().filter(|old| !factor.is_zero() && old.updates.len() < MOST_UPDATES);
        let Some(mut stamp) = stamp else { return Ok(None) };
        stamp.is_scaled |= factor != S::one();
        stamp.updates.push([stamp.values.clone(), Arc::new(self.pack(&stamp.rows)?)]);
        Ok(Some(stamp))
    }

    /// Puts it back on the new values.
    pub(crate) fn renew_stamp(&mut self, stamp: Option<Box<Stamp<S>>>) -> Result<()> {
        let Some(mut stamp) = stamp else { return Ok(()) };
        stamp.values = Arc::new(self.pack(&stamp.rows)?);
        self.stamp = Some(stamp);
        Ok(())
    }

    /// The values in some rows, by row and then by column.
    pub(crate) fn pack(&self, rows: &Buffer<LocalOrdinal>) -> Result<Buffer<S>> {
        let mut packed = Buffer::for_overwrite(rows.len() * self.columns, &self.device)?;
        indexed::pack(&self.device, &self.values, self.columns, rows, &mut packed)?;
        Ok(packed)
    }

    /// Whether `pack` would give these values. Waits for the GPU.
    pub(crate) fn has_values(
        &self,
        rows: &Buffer<LocalOrdinal>,
        packed: &Buffer<S>,
    ) -> Result<bool> {
        Ok(self.pack(rows)?.host()? == packed.host()?)
    }
}
