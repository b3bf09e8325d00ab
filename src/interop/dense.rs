//! nalgebra's matrices: as cell matrices, and as whole copies of small distributed objects.
//!
//! A whole copy is the same on every rank, with rows and columns in ascending order of id.

use bytemuck::Pod;
use nalgebra::{DMatrix, DMatrixViewMut, Dim, Dyn, Matrix, RawStorage};

use crate::error::{ensure, error};
use crate::{
    Buffer, Comm, CrsMatrix, CrsMatrixBuilder, Device, GlobalOrdinal, Map, Result, Scalar, Vector,
};

/// A cell's row-major `values` as an nalgebra matrix of `rows` rows, to write to in place.
///
/// ```
/// let mut ke = [0.0; 6];
/// sparsemble::interop::cell_matrix(&mut ke, 2).copy_from(&nalgebra::Matrix2x3::new(
///     1.0, 2.0, 3.0, //
///     4.0, 5.0, 6.0,
/// ));
/// assert_eq!(ke, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
/// ```
///
/// # Panics
/// If the values do not make whole rows.
#[inline]
pub fn cell_matrix<S: Scalar>(values: &mut [S], rows: usize) -> DMatrixViewMut<'_, S, Dyn, Dyn> {
    let (len, columns) = (values.len(), values.len().checked_div(rows).unwrap_or(0));
    assert!(rows * columns == len, "cell_matrix: {len} values do not make {rows} whole rows");
    DMatrixViewMut::from_slice_with_strides_mut(values, rows, columns, columns.max(1), 1)
}

impl<S: Scalar> Vector<S> {
    /// The whole vector, with all its columns, on every rank. Its rows are in ascending order of
    /// id. Collective.
    pub fn to_nalgebra(&self) -> Result<DMatrix<S>> {
        let (map, comm) = (self.map(), self.map().comm());
        let (order, values) = (Order::of(map), comm.agree(self.values().host())?);
        let mut whole = comm.agree(zeros(order.len(), self.columns()))?;
        let rows = concatenate(comm, map.ids().map(|id| order.position(id)).collect());
        for (k, mut column) in whole.column_iter_mut().enumerate() {
            let values = concatenate(comm, values[k * map.len()..][..map.len()].to_vec());
            rows.iter().zip(values).for_each(|(&row, value)| column[row] = value);
        }
        Ok(whole)
    }

    /// This rank's part of an nalgebra vector or matrix, which every rank has whole, with a row
    /// for each id in ascending order. Collective.
    pub fn from_nalgebra<R: Dim, C: Dim>(
        map: &Map,
        whole: &Matrix<S, R, C, impl RawStorage<S, R, C>>,
        device: &Device,
    ) -> Result<Self> {
        let order = Order::of(map);
        let take = || {
            order.check_len("Vector::from_nalgebra", "rows", whole.nrows())?;
            let rows: Vec<_> = map.ids().map(|id| order.position(id)).collect();
            let column = |k| rows.iter().map(move |&row| whole[(row, k)]);
            let values: Vec<_> = (0..whole.ncols()).flat_map(column).collect();
            Self::from_buffer(map, whole.ncols(), Buffer::from_slice(&values, device)?, device)
        };
        map.comm().agree(take())
    }
}

impl<S: Scalar> CrsMatrix<S> {
    /// The whole matrix as a dense one, on every rank. Its rows and columns are in ascending order
    /// of id. Collective.
    pub fn to_nalgebra(&self) -> Result<DMatrix<S>> {
        let (graph, comm) = (self.graph(), self.graph().row_map().comm());
        let (rows, columns) = (Order::of(graph.range_map()), Order::of(graph.domain_map()));
        let mut whole = comm.agree(zeros(rows.len(), columns.len()))?;
        let (places, values) = (comm.agree(self.host_rows())?.entries())
            .map(|(row, column, value)| ([rows.position(row), columns.position(column)], value))
            .unzip();
        let entries = concatenate(comm, places).into_iter().zip(concatenate(comm, values));
        entries.for_each(|([row, column], value)| whole[(row, column)] = value);
        Ok(whole)
    }

    /// The entries that are not zero of a dense matrix, which every rank has whole, with rows and
    /// columns in ascending order of id. Collective.
    pub fn from_nalgebra<R: Dim, C: Dim>(
        row_map: &Map,
        domain_map: &Map,
        whole: &Matrix<S, R, C, impl RawStorage<S, R, C>>,
        device: &Device,
    ) -> Result<Self> {
        const OPERATION: &str = "CrsMatrix::from_nalgebra";
        let (rows, columns) = (Order::of(row_map), Order::of(domain_map));
        let mut open = CrsMatrixBuilder::rectangular(row_map, domain_map);
        let mut fill = || {
            rows.check_len(OPERATION, "rows", whole.nrows())?;
            columns.check_len(OPERATION, "columns", whole.ncols())?;
            row_map.ids().try_for_each(|id| {
                let row = rows.position(id);
                let entries = columns.0.iter().enumerate().map(|(k, &id)| (id, whole[(row, k)]));
                let (ids, values): (Vec<_>, Vec<_>) =
                    entries.filter(|(_, value)| !value.is_zero()).unzip();
                open.insert_global_values(id, &ids, &values)
            })
        };
        row_map.comm().agree(fill())?;
        Ok(open.fill_complete(device)?)
    }
}

/// All ranks' ids, ascending.
struct Order(Vec<GlobalOrdinal>);

impl Order {
    fn of(map: &Map) -> Self {
        let mut ids = concatenate(map.comm(), map.ids().collect());
        ids.sort_unstable();
        ids.dedup();
        Self(ids)
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn position(&self, id: GlobalOrdinal) -> usize {
        self.0.partition_point(|&other| other < id)
    }

    fn check_len(&self, operation: &str, what: &str, given: usize) -> Result<()> {
        ensure!(
            given == self.len(),
            "{operation}: {given} {what} for {} ids; give every rank the whole",
            self.len()
        );
        Ok(())
    }
}

/// Every rank's items, in rank order.
fn concatenate<T: Pod>(comm: &Comm, own: Vec<T>) -> Vec<T> {
    let from = |root| comm.broadcast(root, if root == comm.rank() { own.clone() } else { vec![] });
    (0..comm.size()).flat_map(from).collect()
}

fn zeros<S: Scalar>(rows: usize, columns: usize) -> Result<DMatrix<S>> {
    let values = bytemuck::try_zeroed_vec(rows.saturating_mul(columns)).map_err(|()| {
        error!(
            OutOfMemory,
            "to_nalgebra: a dense matrix of {rows} by {columns} does not fit in memory"
        )
    })?;
    Ok(DMatrix::from_vec(rows, columns, values))
}
