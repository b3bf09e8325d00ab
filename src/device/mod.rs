//! Where objects live and work runs: this rank's threads, and perhaps a GPU.

mod back_ends;
mod buffer;
mod channel;
pub(crate) mod cuda;
mod host_memory;
mod node;
pub(crate) mod simd;
mod spares;
mod threads;
mod uploader;

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

pub use buffer::Buffer;

pub(crate) use back_ends::back_ends;
pub(crate) use channel::{Channel, Link, Transfer};
use cuda::Gpu;
pub(crate) use host_memory::{append, reserved_vec, zeroed_vec};
use node::NodeShare;
pub(crate) use spares::{Lease, Spares};
pub(crate) use threads::{Disjoint, Threads};
pub(crate) use uploader::Uploader;

use crate::comm::Comm;
use crate::error::{Result, ensure, error};

const DEFAULT_SCRATCH_BUDGET: usize = 128 << 20;
/// Each host thread buffers the rows that it shares with others, so the default budget grows with
/// the number of threads.
const SCRATCH_PER_HOST_THREAD: usize = 32 << 20;

/// No program gains from more threads than this many a core, and thousands take long to start.
const MOST_THREADS_PER_CORE: usize = 8;
/// This many threads are allowed on any machine, so that scripts and tests can move between them.
const THREADS_ALWAYS_ALLOWED: usize = 256;

/// The host or one GPU, with the host threads that this rank may use.
///
/// An object lives on the device it was made with. Calls on a GPU are queued on one stream, and
/// return before they have run unless they give the host a result. Every call leaves the thread's
/// current CUDA context as it found it. Clones are cheap, and share the threads and the stream.
///
/// ```
/// use sparsemble::{Comm, Device, Map, Vector};
///
/// let comm = Comm::serial();
/// let device = Device::auto(&comm)?.with_threads(2)?; // a GPU if there is one
/// let x = Vector::from_fn(&Map::uniform(&comm, 4)?, &device, |id| id as f64)?;
/// assert_eq!(x.sum()?, 6.0);
///
/// let on_host = x.to_device(&device.to_host())?;
/// assert!(!on_host.device().is_cuda());
/// # Ok::<(), sparsemble::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    threads: Threads,
    gpu: Option<Arc<Gpu>>,
    scratch_budget: Option<usize>,
    spares: Spares,
}

/// Bytes of GPU memory, from [`Device::take_memory_use`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// Those in use.
    pub now: u64,
    /// The most that were in use since the call before.
    pub peak: u64,
}

impl Device {
    /// The host. Ranks that may run on the same cores divide them. Collective.
    pub fn host(comm: &Comm) -> Result<Self> {
        let share = NodeShare::find(comm);
        comm.agree(Self::new(share.threads, None))
    }

    /// A GPU. The ranks of a node get its GPUs round-robin. Collective.
    ///
    /// # Errors
    /// If any rank lacks a GPU, its driver or NVRTC.
    pub fn cuda(comm: &Comm) -> Result<Self> {
        Self::open_gpu(comm, None)
    }

    /// The GPU with this CUDA device number, which may differ between ranks. It uses the primary
    /// context, as the CUDA runtime, CuPy and PyTorch do. Collective.
    pub fn cuda_at(comm: &Comm, ordinal: usize) -> Result<Self> {
        Self::open_gpu(comm, Some(ordinal))
    }

    fn open_gpu(comm: &Comm, ordinal: Option<usize>) -> Result<Self> {
        let share = NodeShare::find(comm);
        let open = || {
            let count = Gpu::count().map_err(|why| error!(Device, "no CUDA GPU: {why}"))?;
            let ordinal = ordinal.unwrap_or_else(|| share.gpu(count));
            ensure!(
                ordinal < count,
                "Device::cuda_at: there is no GPU {ordinal}; this rank sees {count}, numbered from 0"
            );
            Self::new(share.threads, Some(Gpu::open(ordinal)?))
        };
        comm.agree(open())
    }

    /// A GPU if every rank has one, else the host. Collective.
    ///
    /// # Errors
    /// A GPU without NVRTC is an error, not a reason to use the host.
    pub fn auto(comm: &Comm) -> Result<Self> {
        if comm.all(Gpu::count().is_ok()) { Self::cuda(comm) } else { Self::host(comm) }
    }

    /// The GPU of a program that uses CUDA itself. All work is queued on its `stream`, and
    /// neither that nor its `context` is ever destroyed. Collective.
    ///
    /// # Safety
    /// `context` must be a `CUcontext` and `stream` null or one of its `CUstream`s. Both must
    /// outlive the device, all that is made with it, and the maps that those use, which keep a copy
    /// of their ids there.
    pub unsafe fn from_cuda(
        comm: &Comm,
        context: *mut c_void,
        stream: *mut c_void,
    ) -> Result<Self> {
        let share = NodeShare::find(comm);
        // SAFETY: the caller's promise.
        let gpu = unsafe { Gpu::adopt(context, stream) };
        comm.agree(gpu.and_then(|gpu| Self::new(share.threads, Some(Arc::new(gpu)))))
    }

    fn new(threads: usize, gpu: Option<Arc<Gpu>>) -> Result<Self> {
        Ok(Self {
            threads: Threads::new(threads)?,
            gpu,
            scratch_budget: None,
            spares: Spares::default(),
        })
    }

    /// The same device with another number of host threads.
    ///
    /// # Errors
    /// If that is zero, or more than both 256 and eight for each core that this process may use.
    pub fn with_threads(&self, threads: usize) -> Result<Self> {
        ensure!(threads > 0, "Device::with_threads: the number of threads must be at least 1");
        let cores = node::cores();
        let most = THREADS_ALWAYS_ALLOWED.max(MOST_THREADS_PER_CORE * cores);
        ensure!(
            threads <= most,
            "Device::with_threads: {threads} threads are too many for the {cores} cores that this \
             process may use; ask for at most {most}"
        );
        Ok(Self { threads: Threads::new(threads)?, ..self.clone() })
    }

    /// The same device with another limit on the scratch memory of one operation; the default is
    /// 128 MiB, or on the host 32 MiB a thread if that is more. Work that needs more is done in
    /// pieces, and gives the same bits.
    pub fn with_scratch_budget(&self, bytes: usize) -> Self {
        Self { scratch_budget: Some(bytes), ..self.clone() }
    }

    /// The host, with this device's threads and budget.
    pub fn to_host(&self) -> Self {
        Self { gpu: None, ..self.clone() }
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.gpu.is_some()
    }

    /// The `CUstream` that all work is queued on; `None` on the host. Work that you queue there is
    /// ordered with the library's.
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        self.gpu().map(|gpu| gpu.stream)
    }

    /// The `CUcontext` of the stream and of all buffers; `None` on the host.
    pub fn cuda_context(&self) -> Option<*mut c_void> {
        self.gpu().map(|gpu| gpu.context)
    }

    /// The GPU's number, as `cudaSetDevice` and DLPack want it; `None` on the host.
    pub fn cuda_ordinal(&self) -> Option<usize> {
        self.gpu().map(|gpu| gpu.ordinal)
    }

    /// The number of host threads.
    pub fn threads(&self) -> usize {
        self.threads.count()
    }

    /// The limit on the scratch memory of one operation, in bytes.
    pub fn scratch_budget(&self) -> usize {
        let threads = if self.is_cuda() { 1 } else { self.threads() };
        self.scratch_budget.unwrap_or(DEFAULT_SCRATCH_BUDGET.max(threads * SCRATCH_PER_HOST_THREAD))
    }

    /// Waits for all queued work.
    pub fn synchronize(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), |gpu| gpu.synchronize())
    }

    /// Makes this device's later work wait for what `stream` has queued so far. The host does not
    /// wait, and a host device does nothing.
    ///
    /// # Safety
    /// `stream` must be null or a `CUstream` of the device's context.
    pub unsafe fn follow(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller's promise.
        self.gpu().map_or(Ok(()), |gpu| unsafe { gpu.order(stream, gpu.stream) })
    }

    /// The reverse of [`follow`](Self::follow): the later work of `stream` waits for this device's.
    ///
    /// # Safety
    /// As for `follow`.
    pub unsafe fn precede(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller's promise.
        self.gpu().map_or(Ok(()), |gpu| unsafe { gpu.order(gpu.stream, stream) })
    }

    /// The GPU memory that this process's buffers use; `None` on the host. Each call resets the
    /// peak. Waits for the GPU.
    pub fn take_memory_use(&self) -> Result<Option<MemoryUse>> {
        let bytes = self.gpu().map(|gpu| gpu.take_memory_use()).transpose()?;
        Ok(bytes.map(|[now, peak]| MemoryUse { now, peak }))
    }

    /// Runs rayon code on this rank's threads. It must make no collective call.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }

    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.gpu.as_ref()
    }

    pub(crate) fn spares(&self) -> &Spares {
        &self.spares
    }

    pub(crate) fn pool(&self) -> &Threads {
        &self.threads
    }

    /// Checks that an operand lives here.
    pub(crate) fn check_holds<T>(
        &self,
        operation: &str,
        operand: &str,
        buffer: &Buffer<T>,
    ) -> Result<()> {
        let place = |is_gpu| if is_gpu { "a GPU" } else { "the host" };
        ensure!(
            buffer.is_on(self),
            "{operation}: {operand} is on another device ({}) than the operation ({}); \
             move it with `to_device`",
            place(buffer.gpu().is_some()),
            place(self.is_cuda())
        );
        Ok(())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.gpu {
            Some(gpu) => write!(f, "cuda ({})", gpu.name()),
            None => f.write_str("host"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self}, {} threads)", self.threads())
    }
}
