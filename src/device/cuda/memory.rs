//! GPU memory, page-locked host memory, and copies.

use std::env;
use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;

use super::Gpu;
use super::driver::{self, Handle, PoolProperties, driver};
use crate::error::{ErrorKind, Result, error};

/// The pool keeps freed memory until it holds this fraction of the GPU, what is in use included,
/// since mapping memory anew takes longer than most kernels that use it.
const KEPT_FRACTION: usize = 8;

/// Where a GPU's buffers come from, and how many bytes they take.
pub(super) struct Allocator {
    /// Virtual GPUs have no memory pools. Without one, freeing waits for the stream.
    pool: Option<Handle>,
    in_use: AtomicU64,
    peak: AtomicU64,
}

impl Allocator {
    /// # Safety
    /// The device's context must be current.
    pub unsafe fn new(device: c_int) -> Result<Self> {
        let is_wanted = env::var_os("SPARSEMBLE_MEMORY_POOL").is_none_or(|value| value != "0");
        let has_pools = driver::attribute(device, driver::MEMORY_POOLS_SUPPORTED) == Ok(1);
        let (mut pool, mut total, properties) = (null_mut(), 0, PoolProperties::on(device));
        // SAFETY: the driver only writes to the given places, and the threshold has 64 bits.
        let pool = unsafe {
            if is_wanted && has_pools && driver!(cuMemPoolCreate(&mut pool, &properties)).is_ok() {
                driver!(cuDeviceTotalMem_v2(&mut total, device))?;
                let mut threshold = (total / KEPT_FRACTION) as u64;
                let threshold = (&raw mut threshold).cast();
                driver!(cuMemPoolSetAttribute(pool, driver::RELEASE_THRESHOLD, threshold))?;
                Some(pool)
            } else {
                None
            }
        };
        Ok(Self { pool, in_use: AtomicU64::new(0), peak: AtomicU64::new(0) })
    }

    /// # Safety
    /// The context must be current, and no allocation may be left or follow.
    pub unsafe fn destroy(&self) {
        // SAFETY: the caller's promise.
        let _ = self.pool.map(|pool| unsafe { driver!(cuMemPoolDestroy(pool)) });
    }
}

/// An allocation, freed in stream order, or memory borrowed from the calling program.
pub(crate) struct GpuMemory {
    gpu: Arc<Gpu>,
    address: u64,
    /// Zero if there is nothing to free.
    owned_bytes: usize,
}

impl GpuMemory {
    pub fn borrowed(gpu: &Arc<Gpu>, address: u64) -> Self {
        Self { gpu: gpu.clone(), address, owned_bytes: 0 }
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    pub fn address(&self) -> &u64 {
        &self.address
    }
}

impl Drop for GpuMemory {
    fn drop(&mut self) {
        let Self { gpu, address, owned_bytes } = self;
        gpu.allocator.in_use.fetch_sub(*owned_bytes as u64, Relaxed);
        // SAFETY: the allocation is ours, and is freed after all queued uses.
        let _ = gpu.unless_empty(*owned_bytes, || unsafe {
            if gpu.allocator.pool.is_some() {
                return driver!(cuMemFreeAsync(*address, gpu.stream));
            }
            driver!(cuStreamSynchronize(gpu.stream))?;
            driver!(cuMemFree_v2(*address))
        });
    }
}

impl Gpu {
    pub(in crate::device) fn allocate(self: &Arc<Self>, bytes: usize) -> Result<GpuMemory> {
        let (mut address, Allocator { pool, in_use, peak }) = (0, &self.allocator);
        self.unless_empty(bytes, || {
            // The driver rounds sizes up, which could overflow for a huge one, so those are refused
            // here.
            let outcome = match (isize::try_from(bytes), *pool) {
                (Err(_), _) => Err(error!(OutOfMemory, "too many bytes")),
                // SAFETY: the pool and the stream outlive `self`.
                (_, Some(pool)) => unsafe {
                    driver!(cuMemAllocFromPoolAsync(&mut address, bytes, pool, self.stream))
                },
                // SAFETY: the driver only writes the address.
                (_, None) => unsafe { driver!(cuMemAlloc_v2(&mut address, bytes)) },
            };
            outcome.map_err(|cause| {
                if cause.kind() != ErrorKind::OutOfMemory {
                    return cause;
                }
                let (mut free, mut total) = (0, 0);
                // SAFETY: the driver only writes the two counts.
                let _ = unsafe { driver!(cuMemGetInfo_v2(&mut free, &mut total)) };
                error!(
                    OutOfMemory,
                    "cannot allocate {bytes} bytes on {}, which has {free} of {total} bytes free",
                    self.name()
                )
            })
        })?;
        peak.fetch_max(in_use.fetch_add(bytes as u64, Relaxed) + bytes as u64, Relaxed);
        Ok(GpuMemory { gpu: self.clone(), address, owned_bytes: bytes })
    }

    /// The bytes in use, and the most since the last call.
    pub(in crate::device) fn take_memory_use(&self) -> Result<[u64; 2]> {
        self.synchronize()?;
        let now = self.allocator.in_use.load(Relaxed);
        Ok([now, self.allocator.peak.swap(now, Relaxed).max(now)])
    }

    /// # Safety
    /// The bytes must lie in a `GpuMemory` of this GPU.
    pub(in crate::device) unsafe fn zero(&self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.unless_empty(bytes, || unsafe { driver!(cuMemsetD8Async(to, 0, bytes, self.stream)) })
    }

    /// # Safety
    /// As for [`zero`](Self::zero).
    pub(in crate::device) unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.unless_empty(bytes, || unsafe {
            driver!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream))
        })
    }

    /// Waits for the copy, because the driver may read `from` as late as the stream runs it.
    ///
    /// # Safety
    /// As for [`zero`](Self::zero).
    pub(in crate::device) unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise; `from` outlives the wait.
        self.unless_empty(from.len(), || unsafe {
            driver!(cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.stream))?;
            driver!(cuStreamSynchronize(self.stream))
        })
    }

    /// # Safety
    /// As for [`zero`](Self::zero), and `from` must stay untouched until the stream is waited for.
    pub(in crate::device) unsafe fn start_upload(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.unless_empty(from.len(), || unsafe {
            driver!(cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.stream))
        })
    }

    /// # Safety
    /// As for [`zero`](Self::zero).
    pub(in crate::device) unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller's promise; `to` outlives the wait.
        self.unless_empty(to.len(), || unsafe {
            driver!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.stream))?;
            driver!(cuStreamSynchronize(self.stream))
        })
    }

    /// # Safety
    /// As for [`zero`](Self::zero), and `to` must stay untouched until the copy is waited for.
    pub(in crate::device) unsafe fn start_download(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        self.unless_empty(to.len(), || unsafe {
            driver!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.stream))
        })
    }

    fn unless_empty(&self, bytes: usize, call: impl FnOnce() -> Result<()>) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let _context = self.enter()?;
        call()
    }
}

/// Page-locked host memory, which the GPU copies to and from at the speed of the bus.
pub(crate) struct Pinned<T> {
    gpu: Arc<Gpu>,
    start: NonNull<T>,
    len: usize,
}

// SAFETY: it owns its items, as a `Vec` does.
unsafe impl<T: Send> Send for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    pub fn zeros(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let mut start = NonNull::dangling();
        if len > 0 {
            let _context = gpu.enter()?;
            let (mut memory, bytes) = (null_mut(), len.saturating_mul(size_of::<T>()));
            // SAFETY: the driver only writes the address.
            unsafe { driver!(cuMemHostAlloc(&mut memory, bytes, 0)) }.map_err(|cause| {
                error!(OutOfMemory, "cannot page-lock {bytes} bytes on the host: {cause}")
            })?;
            start = NonNull::new(memory.cast()).expect("the allocation succeeded");
            // SAFETY: the allocation holds `len` items.
            unsafe { start.write_bytes(0, len) };
        }
        Ok(Self { gpu: gpu.clone(), start, len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The address of an item, which is the same for kernels as for the host.
    pub fn address(&self, index: usize) -> u64 {
        assert!(index <= self.len);
        self.start.as_ptr().wrapping_add(index) as u64
    }

    pub fn items(&mut self) -> &mut [T] {
        // SAFETY: `len` initialized items. Whoever lets the GPU use them waits for it first.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and idle after the wait.
        let free = || unsafe {
            driver!(cuStreamSynchronize(self.gpu.stream))?;
            driver!(cuMemFreeHost(self.start.as_ptr().cast()))
        };
        let _ = self.gpu.unless_empty(self.len, free);
    }
}
