//! Launching kernels.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use super::driver::{self, driver};
use super::functions::Handle;
use super::{Gpu, KernelArg, Program, check_arguments};
use crate::device::Device;
use crate::error::{Result, error};

pub(crate) const WARP: usize = 32;

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    blocks: usize,
    threads: usize,
    shared_bytes: usize,
    shared_percent: Option<i32>,
}

impl Grid {
    /// The block size of kernels that do not care.
    pub(crate) const DEFAULT_THREADS: usize = 256;

    /// `blocks` blocks of `threads` threads each.
    pub fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks, threads, shared_bytes: 0, shared_percent: None }
    }

    /// At least `threads` threads in all, in blocks of 256. `sparsemble::thread_index()` numbers them.
    pub fn covering(threads: usize) -> Self {
        Self::new(threads.div_ceil(Self::DEFAULT_THREADS), Self::DEFAULT_THREADS)
    }

    /// `blocks` blocks of the size that [`covering`](Self::covering) uses.
    pub(crate) fn blocks(blocks: usize) -> Self {
        Self::new(blocks, Self::DEFAULT_THREADS)
    }

    /// Gives each block dynamic shared memory.
    pub fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Asks that no more than this share of a multiprocessor's fast memory be shared memory. The
    /// rest is its first-level cache.
    pub(crate) fn with_shared_percent(self, percent: i32) -> Self {
        Self { shared_percent: Some(percent), ..self }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks == 0
    }
}

/// A compiled CUDA function, from [`Program::kernel`].
#[derive(Clone)]
pub struct Kernel {
    device: Device,
    gpu: Arc<Gpu>,
    function: Handle,
}

impl Kernel {
    pub(super) fn load(device: &Device, program: &Program<'_>, entry: &str) -> Result<Self> {
        let gpu = device.gpu().ok_or_else(|| {
            error!(InvalidInput, "kernel `{entry}` needs a GPU, but the device is the host")
        })?;
        let function = gpu.functions.get(gpu, program, entry)?;
        Ok(Self { device: device.clone(), gpu: gpu.clone(), function })
    }

    /// Queues the kernel on the device's stream. An empty grid does nothing.
    ///
    /// # Safety
    /// This runs code that Rust cannot check. The arguments must match the kernel's parameters,
    /// and the kernel must stay inside the memory it is given. It must not write to arrays whose
    /// indices the library has checked and now trusts: those of a graph, of `Cells` and of a `Coo`.
    pub unsafe fn launch(&self, grid: Grid, arguments: &[&dyn KernelArg]) -> Result<()> {
        if grid.is_empty() {
            return Ok(());
        }
        check_arguments(arguments, &self.device)?;
        let narrow = |count: usize| {
            let fits = i32::try_from(count).map(i32::cast_unsigned);
            fits.map_err(|_| error!(Overflow, "Kernel::launch: {grid:?} is too large for CUDA"))
        };
        let (blocks, threads) = (narrow(grid.blocks)?, narrow(grid.threads)?);
        let shared = narrow(grid.shared_bytes)?;
        let mut parameters: Vec<*mut c_void> =
            arguments.iter().map(|argument| argument.parameter().as_ptr() as _).collect();
        let (function, stream) = (self.function.0, self.gpu.stream);
        let _context = self.gpu.enter()?;
        // SAFETY: the driver copies the parameters before it returns; the rest is the caller's promise.
        unsafe {
            if shared > 0 {
                // What a kernel may have without asking depends on its static shared memory.
                use driver::MAX_DYNAMIC_SHARED_SIZE_BYTES as LIMIT;
                let mut allowed = 0;
                driver!(cuFuncGetAttribute(&mut allowed, LIMIT, function))?;
                if shared.cast_signed() > allowed {
                    driver!(cuFuncSetAttribute(function, LIMIT, shared.cast_signed()))?;
                }
            }
            if let Some(percent) = grid.shared_percent {
                let share = driver::PREFERRED_SHARED_MEMORY_CARVEOUT;
                driver!(cuFuncSetAttribute(function, share, percent))?;
            }
            let (list, extra) = (parameters.as_mut_ptr(), null_mut());
            driver!(cuLaunchKernel(
                function, blocks, 1, 1, threads, 1, 1, shared, stream, list, extra
            ))
        }
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Kernel(on {})", self.gpu.name())
    }
}
