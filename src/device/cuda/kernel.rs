//! Loading and launching kernels.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::driver::{self, driver};
use super::{Gpu, KernelArg, Program, check_arguments};
use crate::device::Device;
use crate::error::{ErrorKind, Result, error};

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

/// A module or a function of the driver.
#[derive(Clone, Copy)]
struct Handle(*mut c_void);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

type Loading = Arc<OnceLock<Result<Handle>>>;

/// The programs loaded on one GPU, by fingerprint. Threads compile different ones at once.
#[derive(Default)]
pub(super) struct Modules(Mutex<FxHashMap<u128, Loading>>);

impl Modules {
    fn lock(&self) -> std::sync::MutexGuard<'_, FxHashMap<u128, Loading>> {
        self.0.lock().expect("nothing panics while the modules are locked")
    }

    fn get(&self, program: &Program<'_>, architecture: usize) -> Result<Handle> {
        let fingerprint = program.fingerprint();
        let loading = self.lock().entry(fingerprint).or_default().clone();
        let module = loading.get_or_init(|| {
            let (cubin, mut module) = (program.cubin(architecture)?, null_mut());
            // SAFETY: NVRTC made the image, and the context is current.
            unsafe { driver!(cuModuleLoadData(&mut module, cubin.as_ptr().cast())) }?;
            Ok(Handle(module))
        });
        // A failure for want of memory need not happen again.
        module.clone().inspect_err(|_| drop(self.lock().remove(&fingerprint)))
    }

    /// # Safety
    /// The context must be current, and none of the kernels in use.
    pub unsafe fn unload(&self) {
        for module in self.lock().values().filter_map(|loading| loading.get()?.as_ref().ok()) {
            // SAFETY: the caller's promise.
            let _ = unsafe { driver!(cuModuleUnload(module.0)) };
        }
    }
}

impl Kernel {
    pub(super) fn load(device: &Device, program: &Program<'_>, entry: &str) -> Result<Self> {
        let gpu = device.gpu().ok_or_else(|| {
            error!(InvalidInput, "kernel `{entry}` needs a GPU, but the device is the host")
        })?;
        let _context = gpu.enter()?;
        let module = gpu.modules.get(program, gpu.architecture)?;
        let (name, mut function) = (CString::new(entry).unwrap_or_default(), null_mut());
        // SAFETY: the module lives as long as the `Gpu`.
        unsafe { driver!(cuModuleGetFunction(&mut function, module.0, name.as_ptr())) }.map_err(
            |cause| {
                // The driver may load the code only now.
                if cause.kind() == ErrorKind::OutOfMemory {
                    return cause;
                }
                error!(
                    Compile,
                    "no kernel `{entry}`; is it declared `extern \"C\" __global__`? {cause}"
                )
            },
        )?;
        Ok(Self { device: device.clone(), gpu: gpu.clone(), function: Handle(function) })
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
