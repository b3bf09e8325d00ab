//! The values of a distributed vector, cell by cell.

use std::borrow::Cow;
use std::sync::Arc;

use super::Cells;
use super::shape::Shape;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::map::{Import, Map};
use crate::ordinal::{LocalOrdinal, check_local_count};
use crate::primitives::indexed::{self, CombineMode};
use crate::scalar::Scalar;
use crate::vector::Vector;

/// A vector's values at each cell's columns, whoever owns them, as a nonlinear form needs them.
/// A skipped column gets zero.
pub struct CellValues<S> {
    import: Import,
    overlapping: Vector<S>,
    shape: Shape,
    positions: Arc<Buffer<LocalOrdinal>>,
    values: Buffer<S>,
}

/// [`CellValues`] on the host, indexed by [`Cell::index`](crate::Cell::index).
#[derive(Debug)]
pub struct HostCellValues<'a, S: Scalar> {
    shape: &'a Shape,
    values: Cow<'a, [S]>,
}

impl<S: Scalar> CellValues<S> {
    /// Plans the gathering from vectors on the one-to-one `map`. Collective.
    pub fn new(cells: &Cells, map: &Map, device: &Device) -> Result<Self> {
        let comm = map.comm();
        let number = || {
            let ids = cells.columns.shared_on(device)?;
            let named = ids.distinct(device)?;
            check_local_count(named.len(), "unknowns in its cells", comm.rank())?;
            Ok((ids.localize(&named, device)?, named))
        };
        let (positions, named) = comm.agree(number())?;
        let target = Map::new(comm, named, false);
        let import = Import::new(map, &target, device)?;
        let allocate = || {
            let (overlapping, values) =
                (Vector::zeros(&target, device)?, Buffer::zeros(positions.len(), device)?);
            Ok(Self { import, overlapping, shape: cells.shape.clone(), positions, values })
        };
        comm.agree(allocate())
    }

    /// Takes the values of `x`. Collective.
    pub fn gather(&mut self, x: &Vector<S>) -> Result<()> {
        self.import.forward(x, &mut self.overlapping, CombineMode::Replace)?;
        indexed::pack(
            &self.import.device,
            self.overlapping.values(),
            1,
            &self.positions,
            &mut self.values,
        )
    }

    /// The values on the device, laid out as the cells' lists of columns are.
    pub fn values(&self) -> &Buffer<S> {
        &self.values
    }

    /// The values for a closure: borrowed on the host, copied from a GPU.
    pub fn host(&self) -> Result<HostCellValues<'_, S>> {
        Ok(HostCellValues { shape: &self.shape, values: self.values.host()? })
    }
}

impl<S: Scalar> std::ops::Index<usize> for HostCellValues<'_, S> {
    type Output = [S];

    #[inline]
    fn index(&self, cell: usize) -> &[S] {
        assert!(cell < self.shape.cells(), "there is no cell {cell} on this rank");
        &self.values[self.shape.extent(cell).columns()]
    }
}

impl<S> std::fmt::Debug for CellValues<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CellValues({:?})", self.values)
    }
}
