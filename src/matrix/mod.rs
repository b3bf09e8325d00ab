//! Distributed sparse matrices.

mod apply;
mod arithmetic;
mod builder;
mod compressed;
mod edit;
mod edit_on_device;
mod history;
mod host_rows;
mod product;
mod restructure;
mod sum;
mod triplets;

use std::fmt;

pub use apply::Op;
pub use builder::CrsMatrixBuilder;
pub use edit::{RowEdit, RowEditor};
pub use edit_on_device::MatrixView;
pub(crate) use history::{Change, Changes, History};
pub use host_rows::HostRows;
pub use product::{GalerkinProduct, MatrixProduct};

use crate::comm::Comm;
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::graph::CrsGraph;
use crate::scalar::Scalar;

/// A value for each entry of a [`CrsGraph`], on the graph's device.
///
/// ```
/// use sparsemble::{CrsMatrixBuilder, Device, Map, RowEdit, Vector};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let (map, device) = (Map::uniform(comm, 2)?, Device::auto(comm)?);
/// let mut open = CrsMatrixBuilder::new(&map);
/// open.insert_global_values(0, &[0, 1], &[2.0, -1.0])?; // 2 -1
/// open.insert_global_values(1, &[1], &[3.0])?;          // .  3
/// let mut a = open.fill_complete(&device)?;
/// a.edit(|rows| rows.sum_into_global_values(1, &[1], &[1.0]))?;
///
/// let (x, mut y) = (Vector::from_fn(&map, &device, |_| 1.0)?, Vector::zeros(&map, &device)?);
/// a.apply(&x, &mut y)?;
/// assert_eq!(y.to_vec()?, [1.0, 4.0]);
/// # Ok(()) }).unwrap();
/// ```
pub struct CrsMatrix<S> {
    graph: CrsGraph,
    pub(crate) values: Buffer<S>,
    pub(crate) history: History,
}

impl<S: Scalar> CrsMatrix<S> {
    /// A matrix of zeros that shares `graph`.
    pub fn zeros(graph: &CrsGraph) -> Result<Self> {
        Self::from_buffer(graph, Buffer::zeros(graph.columns().len(), graph.device())?)
    }

    /// Takes over this rank's `values`, which must be on the graph's device, without a copy.
    pub fn from_buffer(graph: &CrsGraph, values: Buffer<S>) -> Result<Self> {
        graph.device().check_holds("CrsMatrix::from_buffer", "the buffer", &values)?;
        ensure!(
            values.len() == graph.columns().len(),
            "CrsMatrix::from_buffer: {} values for {} entries on rank {}; give one for each",
            values.len(),
            graph.columns().len(),
            graph.row_map().comm().rank()
        );
        Ok(Self { graph: graph.clone(), values, history: History::default() })
    }

    /// The entries, the maps and the device.
    pub fn graph(&self) -> &CrsGraph {
        &self.graph
    }

    /// This rank's values, in the order of [`CrsGraph::columns`].
    pub fn values(&self) -> &Buffer<S> {
        &self.values
    }

    /// A copy on the same graph.
    pub fn try_clone(&self) -> Result<Self> {
        let copy = Self::from_buffer(&self.graph, self.values.to_device(self.device())?)?;
        Ok(Self { history: self.history.clone(), ..copy })
    }

    /// A copy on `device`. The graph is copied too, unless it is there already.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let mut copy =
            Self::from_buffer(&self.graph.to_device(device)?, self.values.to_device(device)?)?;
        copy.history = self.history.clone();
        if !self.values.is_on(device) {
            copy.history.note(Change::Moved);
        }
        Ok(copy)
    }

    /// Where the values live.
    pub fn device(&self) -> &Device {
        self.graph.device()
    }

    fn comm(&self) -> &Comm {
        self.graph.row_map().comm()
    }
}

impl<S> fmt::Debug for CrsMatrix<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CrsMatrix on {:?}", self.graph)
    }
}
