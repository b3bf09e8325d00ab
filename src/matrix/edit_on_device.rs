//! Lending a matrix to a user's own kernels.

use std::marker::PhantomData;

use super::edit::report_misses;
use super::{Change, CrsMatrix};
use crate::device::Buffer;
use crate::device::cuda::KernelArg;
use crate::error::{Result, ensure};
use crate::rows::edit::{Batch, MissLog, RawMatrixView};
use crate::scalar::Scalar;

/// A kernel argument that is `sparsemble::MatrixView<S>` in `sparsemble.cuh`.
pub struct MatrixView<'a, S> {
    raw: RawMatrixView,
    borrow: PhantomData<&'a mut CrsMatrix<S>>,
}

impl<S> KernelArg for MatrixView<'_, S> {
    fn parameter(&self) -> &[u8] {
        bytemuck::bytes_of(&self.raw)
    }
}

impl<S: Scalar> CrsMatrix<S> {
    /// Lends a GPU matrix to the kernels that `launch` queues on the device's stream. What they do
    /// to shared rows then goes to the owners, who apply it after their own, in rank order.
    /// Collective; waits for the GPU.
    ///
    /// While the view exists, the host cannot touch the matrix:
    ///
    /// ```compile_fail,E0502
    /// # fn touch(a: &mut sparsemble::CrsMatrix<f64>) -> sparsemble::Result<Vec<f64>> {
    /// a.edit_on_device(|_view| a.values().to_vec())
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for [`edit`](Self::edit).
    pub fn edit_on_device<T>(
        &mut self,
        launch: impl FnOnce(&MatrixView<'_, S>) -> Result<T>,
    ) -> Result<T> {
        const OPERATION: &str = "CrsMatrix::edit_on_device";
        let (graph, device) = (&self.graph, self.graph.device());
        let (shared, mut foreign) = (graph.shared_rows()?, Batch::default());
        let edit_own = || {
            ensure!(
                device.is_cuda(),
                "{OPERATION}: the matrix is on the host; move it with `to_device`"
            );
            let (values, edits) = (
                Buffer::<S>::zeros(shared.entries(), device)?,
                Buffer::zeros(shared.entries(), device)?,
            );
            let mut log = MissLog::new(device)?;
            let mut raw = RawMatrixView::new(device, graph.rows(), &self.values, &log)?;
            raw.shared = shared.view(graph, &values, &edits)?;
            let result = launch(&MatrixView { raw, borrow: PhantomData });
            foreign = shared.calls(&values.to_vec()?, &edits.to_vec()?);
            let all_found =
                report_misses(OPERATION, graph, graph.row_map().comm().rank(), log.take()?);
            result.and_then(|value| all_found.map(|()| value))
        };
        let own = edit_own();
        self.history.note(Change::Edited);
        self.finish_edit(OPERATION, own, foreign)
    }
}
