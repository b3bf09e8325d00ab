//! Finite-element sparse assembly on threads, under MPI and on CUDA GPUs.

#![warn(missing_docs)]

mod error;
mod ordinal;
mod scalar;

pub use error::{Error, ErrorKind, Result};
pub use num_complex::Complex;
pub use ordinal::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, Offset, SKIP};
pub use scalar::Scalar;
