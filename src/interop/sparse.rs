//! One rank's rows as a sprs matrix, and back.

use sprs::{CsMatViewI, SpIndex};

use crate::error::{ensure, error};
use crate::{
    CrsGraph, CrsMatrix, CrsMatrixBuilder, Device, GlobalOrdinal, LocalOrdinal, Map, Offset,
    Result, Scalar,
};

impl<S: Scalar> CrsMatrix<S> {
    /// This rank's rows, without a copy. Rows and columns are the local ordinals of the row and
    /// column maps; on one rank whose ids are `0..n`, that is the whole matrix as it is.
    ///
    /// # Errors
    /// If the matrix is on a GPU.
    pub fn as_sprs(&self) -> Result<CsMatViewI<'_, S, LocalOrdinal, Offset>> {
        let graph = self.graph();
        let (Some(offsets), Some(columns), Some(values)) =
            (graph.offsets().as_slice(), graph.columns().as_slice(), self.values().as_slice())
        else {
            return Err(error!(
                InvalidInput,
                "CrsMatrix::as_sprs: the matrix is on {}; copy it with `to_device(&device.to_host())`",
                graph.device()
            ));
        };
        let shape = (graph.row_map().len(), graph.column_map().len());
        Ok(CsMatViewI::new(shape, offsets, columns, values))
    }

    /// A matrix from this rank's rows, in the order of `row_map`, whose columns are global ids.
    /// They may be stored by rows or by columns. Collective.
    pub fn from_sprs<I: SpIndex, Iptr: SpIndex>(
        row_map: &Map,
        domain_map: &Map,
        rows: CsMatViewI<'_, S, I, Iptr>,
        device: &Device,
    ) -> Result<Self> {
        let mut open = CrsMatrixBuilder::rectangular(row_map, domain_map);
        let as_id = |column| column as GlobalOrdinal;
        row_map.comm().agree(insert("CrsMatrix::from_sprs", &mut open, row_map, rows, as_id))?;
        Ok(open.fill_complete(device)?)
    }

    /// The way back from [`as_sprs`](Self::as_sprs): a matrix with the maps and device of `like`,
    /// from rows in that graph's local ordinals. Their pattern may differ. Collective.
    pub fn from_local_sprs<I: SpIndex, Iptr: SpIndex>(
        like: &CrsGraph,
        rows: CsMatViewI<'_, S, I, Iptr>,
    ) -> Result<Self> {
        const OPERATION: &str = "CrsMatrix::from_local_sprs";
        let (row_map, column_map) = (like.row_map(), like.column_map());
        let mut open = CrsMatrixBuilder::rectangular(row_map, like.domain_map())
            .with_range_map(like.range_map());
        let mut fill = || {
            ensure!(
                rows.cols() == column_map.len(),
                "{OPERATION}: {} columns for the {} of the column map; if they are global ids, use `from_sprs`",
                rows.cols(),
                column_map.len()
            );
            let to_id = |column| column_map.local_to_global(column as LocalOrdinal);
            insert(OPERATION, &mut open, row_map, rows, to_id)
        };
        row_map.comm().agree(fill())?;
        Ok(open.fill_complete(like.device())?)
    }
}

fn insert<S: Scalar, I: SpIndex, Iptr: SpIndex>(
    operation: &str,
    open: &mut CrsMatrixBuilder<S>,
    row_map: &Map,
    rows: CsMatViewI<'_, S, I, Iptr>,
    column_to_id: impl Fn(usize) -> GlobalOrdinal,
) -> Result<()> {
    ensure!(
        rows.rows() == row_map.len(),
        "{operation}: {} rows for the {} of the row map; give each rank its own rows only",
        rows.rows(),
        row_map.len()
    );
    rows.iter().try_for_each(|(&value, (row, column))| {
        let row = row_map.local_to_global(row.index() as LocalOrdinal);
        open.insert_global_values(row, &[column_to_id(column.index())], &[value])
    })
}
