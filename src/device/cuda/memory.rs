//! GPU memory, page-locked host memory, and copies.

use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::{self, CUresult};

use super::{Gpu, check, driver};
use crate::error::{Result, error};

/// The pool keeps freed memory until it holds this fraction of the GPU, what is in use included,
/// since mapping memory anew takes longer than most kernels that use it.
const KEPT_FRACTION: usize = 8;

/// # Safety
/// The device's context must be current.
pub(super) unsafe fn create_pool(device: sys::CUdevice) -> Result<sys::CUmemoryPool> {
    let (mut pool, mut total) = (null_mut(), 0);
    let mut properties = std::mem::MaybeUninit::<sys::CUmemPoolProps>::zeroed();
    // SAFETY: the driver wants zeros in the fields that are not set here.
    unsafe {
        let fields = properties.as_mut_ptr();
        (*fields).allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        (*fields).location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        (*fields).location.id = device;
        driver!(cuDeviceTotalMem_v2(&mut total, device))?;
        driver!(cuMemPoolCreate(&mut pool, fields))?;
        let mut kept = (total / KEPT_FRACTION) as u64;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        driver!(cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()))?;
    }
    Ok(pool)
}

/// An allocation, freed in stream order, or memory borrowed from the calling program.
pub(crate) struct GpuMemory {
    gpu: Arc<Gpu>,
    address: u64,
    is_owned: bool,
}

impl GpuMemory {
    pub fn borrowed(gpu: &Arc<Gpu>, address: u64) -> Self {
        Self { gpu: gpu.clone(), address, is_owned: false }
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
        if self.is_owned && self.gpu.bind().is_ok() {
            // SAFETY: the allocation is ours, and the stream frees it after all queued uses.
            unsafe { sys::cuMemFreeAsync(self.address, self.gpu.stream) };
        }
    }
}

impl Gpu {
    pub(in crate::device) fn allocate(self: &Arc<Self>, bytes: usize) -> Result<GpuMemory> {
        let mut address = 0;
        if bytes > 0 {
            self.bind()?;
            // The driver rounds sizes up, and does not say what becomes of one that wraps around.
            let status = match isize::try_from(bytes) {
                // SAFETY: the pool and the stream outlive `self`.
                Ok(_) => unsafe {
                    sys::cuMemAllocFromPoolAsync(&mut address, bytes, self.pool, self.stream)
                },
                Err(_) => CUresult::CUDA_ERROR_OUT_OF_MEMORY,
            };
            if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
                let (free, total) = cudarc::driver::result::mem_get_info().unwrap_or_default();
                return Err(error!(
                    OutOfMemory,
                    "cannot allocate {bytes} bytes on {}, which has {free} of {total} bytes free",
                    self.name()
                ));
            }
            check("cuMemAllocFromPoolAsync", status)?;
        }
        Ok(GpuMemory { gpu: self.clone(), address, is_owned: bytes > 0 })
    }

    /// The bytes in use, and the most since the last call.
    pub(in crate::device) fn take_memory_use(&self) -> Result<[u64; 2]> {
        use sys::CUmemPool_attribute::{
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT as NOW, CU_MEMPOOL_ATTR_USED_MEM_HIGH as HIGH,
        };
        self.synchronize()?;
        let (mut now, mut peak, mut reset) = (0u64, 0u64, 0u64);
        // SAFETY: the pool outlives `self`, and both attributes have 64 bits.
        unsafe {
            driver!(cuMemPoolGetAttribute(self.pool, NOW, (&raw mut now).cast()))?;
            driver!(cuMemPoolGetAttribute(self.pool, HIGH, (&raw mut peak).cast()))?;
            driver!(cuMemPoolSetAttribute(self.pool, HIGH, (&raw mut reset).cast()))?;
        }
        Ok([now, peak.max(now)])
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

    /// Waits, since the driver reads page-locked memory only when the stream gets there.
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
    /// As for [`zero`](Self::zero).
    pub(in crate::device) unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the caller's promise; `to` outlives the wait.
        self.unless_empty(to.len(), || unsafe {
            driver!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.stream))?;
            driver!(cuStreamSynchronize(self.stream))
        })
    }

    fn unless_empty(&self, bytes: usize, call: impl FnOnce() -> Result<()>) -> Result<()> {
        if bytes == 0 { Ok(()) } else { self.bind().and_then(|()| call()) }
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
            gpu.bind()?;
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

    pub fn items(&mut self) -> &mut [T] {
        // SAFETY: `len` initialized items, which no copy is using: all of ours wait.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        if self.len > 0 && self.gpu.bind().is_ok() {
            // SAFETY: the allocation is ours and idle.
            unsafe { sys::cuMemFreeHost(self.start.as_ptr().cast()) };
        }
    }
}
