//! Finite-element sparse assembly on threads, under MPI and on CUDA GPUs.

#![warn(missing_docs)]

mod comm;
pub mod cuda;
mod device;
mod error;
mod ordinal;
mod scalar;

pub use comm::{Comm, Traffic, run, run_in_process};
pub use device::{Buffer, Device};
pub use error::{Error, ErrorKind, Result};
pub use num_complex::Complex;
pub use ordinal::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, Offset, SKIP};
pub use scalar::Scalar;
