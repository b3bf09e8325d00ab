//! The CUDA driver and NVRTC, both loaded at run time.

mod argument;
mod gpu;
mod kernel;
mod memory;
mod nvrtc;
mod program;

pub use argument::KernelArg;
pub(crate) use argument::{Packed, check_arguments};
pub(crate) use gpu::Gpu;
pub(crate) use kernel::WARP;
pub use kernel::{Grid, Kernel};
pub(crate) use memory::{GpuMemory, Pinned};
pub use program::{HEADER, Program};
pub(crate) use program::{kernel_file, kernel_source, named_source};

use cudarc::driver::sys::CUresult;

use crate::error::{Error, ErrorKind, Result};

/// Turns the status of a driver call into an error that names the call.
fn check(call: &str, status: CUresult) -> Result<()> {
    status.result().map_err(|cause| {
        let meaning = cause.error_string().unwrap_or_default().to_string_lossy();
        let is_full = status == CUresult::CUDA_ERROR_OUT_OF_MEMORY;
        let kind = if is_full { ErrorKind::OutOfMemory } else { ErrorKind::Device };
        Error::new(kind, format!("CUDA: {call} failed: {meaning} ({status:?})"))
    })
}

/// Calls the driver and checks the status. Needs an `unsafe` block.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::device::cuda::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
use driver;
