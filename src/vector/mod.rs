//! Distributed vectors.

mod arithmetic;
mod edit;
mod stamp;
mod totals;
mod transfer;

use std::fmt;

pub use edit::VectorView;
pub(crate) use stamp::Stamp;
pub(crate) use totals::{euclidean_norm, join_over_ranks, largest_over_ranks};
pub use transfer::PendingImport;

use crate::device::{Buffer, Device, reserved_vec};
use crate::error::{Result, ensure};
use crate::map::Map;
use crate::ordinal::GlobalOrdinal;
use crate::scalar::Scalar;

/// A value for each id of a map, in one or more columns.
///
/// A rank stores its columns one after the other, each in the order of the map. Sums, dot products
/// and norms treat all columns as one long vector; [`column_dots`](Self::column_dots) does not.
///
/// ```
/// use sparsemble::{Device, Map, Vector};
///
/// # sparsemble::run_in_process(2, |comm| {
/// let (map, device) = (Map::uniform(comm, 3)?, Device::auto(comm)?);
/// let x = Vector::from_fn(&map, &device, |id| id as f64)?; // 0 1 2
/// let mut y = Vector::zeros(&map, &device)?;
/// y.fill(1.0)?;
/// y.axpy(2.0, &x)?; // 1 3 5
/// assert_eq!(x.dot(&y)?, 13.0);
/// # Ok(()) }).unwrap();
/// ```
pub struct Vector<S> {
    map: Map,
    device: Device,
    columns: usize,
    pub(crate) values: Buffer<S>,
    /// A call that overwrites the values removes it, which saves checking it.
    pub(crate) stamp: Option<Box<Stamp<S>>>,
}

impl<S: Scalar> Vector<S> {
    /// One column of zeros.
    pub fn zeros(map: &Map, device: &Device) -> Result<Self> {
        Self::with_columns(map, 1, device)
    }

    /// Several columns of zeros, as Tpetra's `MultiVector`.
    pub fn with_columns(map: &Map, columns: usize, device: &Device) -> Result<Self> {
        Self::from_buffer(
            map,
            columns,
            Buffer::zeros(map.len().saturating_mul(columns), device)?,
            device,
        )
    }

    /// One column, with the value of each id.
    pub fn from_fn(
        map: &Map,
        device: &Device,
        value: impl FnMut(GlobalOrdinal) -> S,
    ) -> Result<Self> {
        let mut values = reserved_vec(map.len())?;
        values.extend(map.ids().map(value));
        Self::from_buffer(map, 1, Buffer::from_vec(values, device)?, device)
    }

    /// Takes over this rank's `values`, which must be on `device`, without a copy.
    pub fn from_buffer(
        map: &Map,
        columns: usize,
        values: Buffer<S>,
        device: &Device,
    ) -> Result<Self> {
        device.check_holds("Vector::from_buffer", "the buffer", &values)?;
        ensure!(columns > 0, "a vector needs at least one column");
        ensure!(
            Some(values.len()) == map.len().checked_mul(columns),
            "Vector::from_buffer: {} values for {columns} columns of {} ids on rank {}; give one for each",
            values.len(),
            map.len(),
            map.comm().rank()
        );
        Ok(Self { map: map.clone(), device: device.clone(), columns, values, stamp: None })
    }

    /// The ids.
    pub fn map(&self) -> &Map {
        &self.map
    }

    /// Where the values live.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// This rank's values.
    pub fn values(&self) -> &Buffer<S> {
        &self.values
    }

    /// This rank's values for changing, if they are on the host.
    pub fn as_mut_slice(&mut self) -> Option<&mut [S]> {
        (!self.device.is_cuda()).then(|| self.values.on_host_mut())
    }

    /// A copy of this rank's values on the host. Waits for the GPU.
    pub fn to_vec(&self) -> Result<Vec<S>> {
        self.values.to_vec()
    }

    /// A copy of one column.
    pub fn column(&self, column: usize) -> Result<Self> {
        ensure!(
            column < self.columns,
            "Vector::column: there is no column {column} among {}",
            self.columns
        );
        let (mut copy, len) = (Self::zeros(&self.map, &self.device)?, self.map.len());
        copy.values.copy_from(0, &self.values, column * len..(column + 1) * len)?;
        Ok(copy)
    }

    /// Overwrites one column with the one-column vector `x`.
    pub fn set_column(&mut self, column: usize, x: &Self) -> Result<()> {
        ensure!(
            column < self.columns,
            "Vector::set_column: there is no column {column} among {}",
            self.columns
        );
        x.check_fits("Vector::set_column", "x", ("this vector's map", &self.map), 1, &self.device)?;
        self.values.copy_from(column * self.map.len(), &x.values, 0..self.map.len())
    }

    /// A copy.
    pub fn try_clone(&self) -> Result<Self> {
        self.to_device(&self.device)
    }

    /// A copy on `device`.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let copy =
            Self::from_buffer(&self.map, self.columns, self.values.to_device(device)?, device)?;
        Ok(Self { stamp: self.stamp.clone().filter(|_| self.values.is_on(device)), ..copy })
    }

    /// Checks this vector's map, columns and device. `name` is the vector's name in the message.
    pub(crate) fn check_fits(
        &self,
        operation: &str,
        name: &str,
        (role, map): (&str, &Map),
        columns: usize,
        device: &Device,
    ) -> Result<()> {
        map.check_is(operation, role, name, &self.map)?;
        ensure!(
            self.columns == columns,
            "{operation}: {name} has {} columns, but must have {columns}",
            self.columns
        );
        device.check_holds(operation, name, &self.values)
    }
}

impl<S> fmt::Debug for Vector<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vector({} columns on {:?}, {})", self.columns, self.map, self.device)
    }
}
