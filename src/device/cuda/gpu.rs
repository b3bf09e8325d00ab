//! One CUDA context with the stream that all our work is queued on.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::kernel::Modules;
use super::memory::create_pool;
use super::{driver, nvrtc};
use crate::error::{Result, error};

pub(crate) struct Gpu {
    context: sys::CUcontext,
    pub(super) stream: sys::CUstream,
    pub(super) pool: sys::CUmemoryPool,
    pub(super) modules: Modules,
    /// Such as 90 for `sm_90`.
    pub(super) architecture: usize,
    name: String,
}

// SAFETY: the driver's handles may be used from any thread, and `bind` comes before each use.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// The number of GPUs, or the reason why there is none.
    pub fn count() -> Result<usize> {
        let mut count = 0;
        // SAFETY: the driver is only called once it is known to be there.
        unsafe {
            if !sys::is_culib_present() {
                return Err(error!(Device, "the NVIDIA driver (libcuda) is not installed"));
            }
            driver!(cuInit(0))?;
            driver!(cuDeviceGetCount(&mut count))?;
        }
        if count == 0 { Err(error!(Device, "the driver lists none")) } else { Ok(count as usize) }
    }

    /// The GPU's primary context. It is opened once per process, so that objects made with
    /// different `Device`s of one GPU work together and share their kernels.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        static OPENED: Mutex<BTreeMap<usize, Arc<Gpu>>> = Mutex::new(BTreeMap::new());
        let mut opened = OPENED.lock().expect("opening a GPU does not panic");
        if let Some(gpu) = opened.get(&ordinal) {
            return Ok(gpu.clone());
        }
        // A failure after this would leak a stream for each attempt.
        nvrtc::Nvrtc::get()?;
        let (mut device, mut context, mut stream) = (0, null_mut(), null_mut());
        // SAFETY: `count` started the driver. The context and stream are never released.
        let gpu = unsafe {
            driver!(cuDeviceGet(&mut device, ordinal as i32))?;
            driver!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            driver!(cuCtxSetCurrent(context))?;
            // A blocking stream is ordered with other code's work on the legacy default stream.
            driver!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_DEFAULT as u32))?;
            Self::adopt(context, stream)?
        };
        Ok(opened.entry(ordinal).or_insert(Arc::new(gpu)).clone())
    }

    /// # Safety
    /// `stream` must belong to `context`, and both must outlive the result.
    pub unsafe fn adopt(context: sys::CUcontext, stream: sys::CUstream) -> Result<Self> {
        Self::count()?;
        nvrtc::Nvrtc::get()?;
        let mut device = 0;
        // SAFETY: the context is live, and the driver only writes to the given places.
        unsafe {
            driver!(cuCtxSetCurrent(context))?;
            driver!(cuCtxGetDevice(&mut device))?;
            let attribute = |which| {
                let mut value = 0;
                driver!(cuDeviceGetAttribute(&mut value, which, device)).map(|()| value as usize)
            };
            Ok(Self {
                context,
                stream,
                modules: Modules::default(),
                architecture: 10
                    * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                    + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
                name: cudarc::driver::result::device::get_name(device).unwrap_or_default(),
                pool: create_pool(device)?,
            })
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Makes the context the calling thread's.
    pub(super) fn bind(&self) -> Result<()> {
        // SAFETY: the context outlives `self`.
        unsafe { driver!(cuCtxSetCurrent(self.context)) }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: the stream outlives `self`.
        unsafe { driver!(cuStreamSynchronize(self.stream)) }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.synchronize().is_ok() {
            // SAFETY: every buffer and kernel holds the `Gpu`, so none is left.
            unsafe {
                self.modules.unload();
                sys::cuMemPoolDestroy(self.pool);
            }
        }
    }
}
