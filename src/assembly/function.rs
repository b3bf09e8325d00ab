//! Cell matrices from CUDA source.

use super::pair::Pair;
use super::refill::cuda::CompiledFor;
use crate::device::cuda::UserSource;
use crate::error::Result;
use crate::scalar::Scalar;

/// CUDA source that computes cell matrices and vectors a row at a time, for
/// [`Assembler::assemble_cuda`](crate::Assembler::assemble_cuda).
///
/// It sees `sparsemble.cuh` and the target's `Scalar`, and defines these two:
///
/// ```cuda
/// struct Arguments { const double* lengths; double conductivity; };
///
/// // Row `row` of the cell with index `cell`. `values` and `load` start as zeros.
/// // A status other than zero makes the cell fail.
/// __device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int row, Scalar* values, Scalar& load) {
///     const double length = args.lengths[cell];
///     if (length <= 0) return 1;
///     for (int j = 0; j < 2; ++j) values[j] = (j == row ? 1 : -1) * args.conductivity / length;
///     load = length / 2;
///     return 0;
/// }
/// ```
///
/// Threads call it at once, in any order, so it must not change anything else. The compiler drops
/// whichever of `values` and `load` is not being assembled. A skipped row is not asked for, and
/// `values` has room for the cell's own columns only.
#[derive(Clone, Debug)]
pub struct CellFunction(UserSource);

impl CellFunction {
    /// `file_name` is what compile errors show, with the line numbers of `source`.
    pub fn new(file_name: &str, source: impl AsRef<str>) -> Self {
        Self(UserSource::new(file_name, source.as_ref()))
    }

    /// Compiles the function for square cells of `size` unknowns, and discards the result. This
    /// needs NVRTC but no GPU.
    pub fn check<S: Scalar>(&self, size: usize) -> Result<()> {
        CompiledFor::square(size).program::<S>(self, Pair::both((), ()), None)?.check()
    }

    pub(super) fn source(&self) -> &UserSource {
        &self.0
    }
}
