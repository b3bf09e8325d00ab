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

pub(crate) struct Stamp<S> {
    /// A record of `constraints`, whose types this module cannot name.
    pub record: Arc<dyn Any + Send + Sync>,
    rows: Arc<Buffer<LocalOrdinal>>,
    values: Buffer<S>,
}

impl<S: Scalar> Vector<S> {
    /// Attaches `record`, for as long as these rows keep their values.
    pub(crate) fn set_stamp(
        &mut self,
        record: Arc<dyn Any + Send + Sync>,
        rows: Arc<Buffer<LocalOrdinal>>,
    ) -> Result<()> {
        self.stamp = Some(Arc::new(Stamp { record, values: self.pack(&rows)?, rows }));
        Ok(())
    }

    /// The stamp, if it holds on this rank. Waits for the GPU if there is one to check.
    pub(crate) fn valid_stamp(&self) -> Result<Option<Arc<Stamp<S>>>> {
        let Some(stamp) = &self.stamp else { return Ok(None) };
        Ok(self.has_values(&stamp.rows, &stamp.values)?.then(|| stamp.clone()))
    }

    /// Keeps a stamp that was valid before loads were added.
    pub(crate) fn renew_stamp(&mut self, stamp: Option<Arc<Stamp<S>>>) -> Result<()> {
        self.stamp = None;
        stamp.map_or(Ok(()), |old| self.set_stamp(old.record.clone(), old.rows.clone()))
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
