//! The refill on a GPU: a warp owns some rows, and sums their members in order of cell id.

mod computed;
mod stored;
mod tiling;

pub(in crate::assembly) use computed::CompiledFor;
pub(super) use computed::Computed;

use crate::assembly::gpu_shape::for_cells;
use crate::assembly::pair::Pair;
use crate::assembly::plan::cuda::Plan;
use crate::device::Buffer;
use crate::device::cuda::{Grid, kernel_file};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::scalar::Scalar;

/// As in `adjoint.cu`.
const LANES_PER_READ_ROW: usize = 8;

/// The address of a buffer that a kernel may be given or not.
pub(super) fn address_or_null<S>(buffer: Option<&Buffer<S>>) -> u64 {
    buffer.map_or(0, |buffer| buffer.address(0))
}

impl Plan {
    /// Reads cell values back. Each part is the values of the matrix or vector, and then those of
    /// the cells.
    pub(super) fn read<S: Scalar>(
        &self,
        graph: &CrsGraph,
        parts: Pair<(&Buffer<S>, &mut Buffer<S>)>,
    ) -> Result<()> {
        assert!(parts.as_ref().map(|(_, into)| into.len()).fits(self.order.shape.lens()));
        let program = kernel_file!("assembly/refill/adjoint.cu").scalar::<S>();
        let program = for_cells(program, self.shape.uniform_size(), self.block);
        let kernels =
            Pair::both(("read_matrices", LANES_PER_READ_ROW), ("read_vectors", self.block));
        for ((from, into), (kernel, lanes)) in parts.zip(kernels).each() {
            if self.by_row.members.len() < self.shape.row_count() {
                into.set_zero()?;
            }
            let grid = Grid::covering(self.by_row.len() * lanes);
            // SAFETY: the plan is valid for the graph, and both lengths have been checked.
            unsafe {
                program.launch(graph.device(), kernel, grid, &[&self.view(graph), from, into])
            }?;
        }
        Ok(())
    }
}
