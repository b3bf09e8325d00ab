//! Moving vectors along an [`Import`].

use super::Vector;
use crate::device::Transfer;
use crate::error::Result;
use crate::map::{Direction, Import};
use crate::primitives::indexed::CombineMode;
use crate::scalar::Scalar;

/// An import or export that has begun. The vector it came from may already be changed.
#[must_use = "the values arrive only with `end`"]
pub struct PendingImport<'a, S: Scalar> {
    import: &'a Import,
    direction: Direction,
    columns: usize,
    transfer: Transfer<S>,
}

impl Import {
    /// Combines `source`'s values into `target`. Collective.
    pub fn forward<S: Scalar>(
        &self,
        source: &Vector<S>,
        target: &mut Vector<S>,
        mode: CombineMode,
    ) -> Result<()> {
        source.map.comm().assert_same(mode as u8);
        self.begin_forward(source)?.end(target, mode)
    }

    /// Combines `target`'s values into their owners' in `source`. Collective.
    pub fn reverse<S: Scalar>(
        &self,
        target: &Vector<S>,
        source: &mut Vector<S>,
        mode: CombineMode,
    ) -> Result<()> {
        target.map.comm().assert_same(mode as u8);
        self.begin_reverse(target)?.end(source, mode)
    }

    /// The first half of [`forward`](Self::forward). Collective.
    pub fn begin_forward<S: Scalar>(&self, source: &Vector<S>) -> Result<PendingImport<'_, S>> {
        self.begin(Direction::Forward, source)
    }

    /// The first half of [`reverse`](Self::reverse). Collective.
    pub fn begin_reverse<S: Scalar>(&self, target: &Vector<S>) -> Result<PendingImport<'_, S>> {
        self.begin(Direction::Reverse, target)
    }

    fn begin<S: Scalar>(
        &self,
        direction: Direction,
        from: &Vector<S>,
    ) -> Result<PendingImport<'_, S>> {
        let (map, columns) = (&self.sides(direction).0.map, from.columns);
        from.check_fits(
            "Import",
            "the vector to send",
            ("the map it leaves", map),
            columns,
            &self.device,
        )?;
        Ok(PendingImport {
            import: self,
            direction,
            columns,
            transfer: self.send(direction, &from.values, columns)?,
        })
    }
}

impl<S: Scalar> PendingImport<'_, S> {
    /// Keeps long messages moving. Call it now and then during other work.
    pub fn poll(&mut self) {
        self.transfer.poll();
    }

    /// Waits for the values and combines them into `into`.
    pub fn end(self, into: &mut Vector<S>, mode: CombineMode) -> Result<()> {
        let Self { import, direction, columns, transfer } = self;
        let (channel, map) = (transfer.finish()?, &import.sides(direction).1.map);
        into.check_fits(
            "Import",
            "the vector to receive",
            ("the map it arrives at", map),
            columns,
            &import.device,
        )?;
        import.combine(direction, &channel, mode, &mut into.values, columns)
    }
}

impl<S: Scalar> std::fmt::Debug for PendingImport<'_, S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Pending{:?}", self.import)
    }
}
