//! For your own CUDA code: compiling, launching, and the views that `sparsemble.cuh` describes.

pub use crate::device::cuda::{Grid, HEADER, Kernel, KernelArg, Program};
pub use crate::matrix::MatrixView;
pub use crate::vector::VectorView;
