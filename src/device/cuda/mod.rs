//! The CUDA driver and NVRTC, both loaded at run time.

mod argument;
mod driver;
mod event;
mod functions;
mod gpu;
mod kernel;
mod memory;
mod nvrtc;
mod program;

pub use argument::KernelArg;
pub(crate) use argument::{Packed, check_arguments};
pub(crate) use event::Event;
pub(crate) use gpu::Gpu;
pub(crate) use kernel::WARP;
pub use kernel::{Grid, Kernel};
pub(crate) use memory::{GpuMemory, Pinned};
pub use program::{HEADER, Program, UserSource};
pub(crate) use program::{kernel_file, kernel_source};
