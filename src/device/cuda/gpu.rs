//! One CUDA context with the stream that all our work is queued on.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::driver::{self, Handle, driver};
use super::functions::Functions;
use super::memory::Allocator;
use super::nvrtc::Nvrtc;
use crate::error::{Result, error};

pub(crate) struct Gpu {
    pub(in crate::device) context: Handle,
    pub(in crate::device) stream: Handle,
    pub(in crate::device) ordinal: usize,
    pub(super) allocator: Allocator,
    pub(super) functions: Functions,
    /// Such as 90 for `sm_90`.
    pub(super) architecture: usize,
    name: String,
}

// SAFETY: the driver's handles may be used from any thread, and `enter` comes before each use.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// The number of GPUs, or the reason why there is none.
    pub fn count() -> Result<usize> {
        let mut count = 0;
        // SAFETY: these calls need no context, and only write the count.
        unsafe {
            driver!(cuInit(0))?;
            driver!(cuDeviceGetCount(&mut count))?;
        }
        if count > 0 { Ok(count as usize) } else { Err(error!(Device, "the driver lists none")) }
    }

    /// The GPU's primary context. It is opened once per process, so that objects made with
    /// different `Device`s of one GPU work together and share their kernels.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        // A stream of this kind is ordered with other code's work on the legacy default stream.
        const BLOCKING: u32 = 0;
        static OPENED: Mutex<BTreeMap<usize, Arc<Gpu>>> = Mutex::new(BTreeMap::new());
        let mut opened = OPENED.lock().expect("opening a GPU does not panic");
        if let Some(gpu) = opened.get(&ordinal) {
            return Ok(gpu.clone());
        }
        let (mut device, mut context, mut stream) = (0, null_mut(), null_mut());
        // SAFETY: `count` started the driver. The context and stream are never released.
        let gpu = unsafe {
            driver!(cuDeviceGet(&mut device, ordinal as c_int))?;
            // Check for a compiler first, so that a failure does not leak the stream.
            Nvrtc::get(architecture(device)?)?;
            driver!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            let _context = ContextGuard::enter(context)?;
            driver!(cuStreamCreate(&mut stream, BLOCKING))?;
            Self::adopt(context, stream)?
        };
        Ok(opened.entry(ordinal).or_insert(Arc::new(gpu)).clone())
    }

    /// # Safety
    /// `stream` must belong to `context`, and both must outlive the result.
    pub unsafe fn adopt(context: Handle, stream: Handle) -> Result<Self> {
        Self::count()?;
        if context.is_null() {
            return Err(error!(Device, "Device::from_cuda: the context is null"));
        }
        let (mut device, mut name) = (0, [0u8; 256]);
        // SAFETY: the context is live, and the driver only writes to the given places.
        unsafe {
            let _context = ContextGuard::enter(context)?;
            driver!(cuCtxGetDevice(&mut device))?;
            driver!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            let architecture = architecture(device)?;
            Nvrtc::get(architecture)?;
            Ok(Self {
                context,
                stream,
                ordinal: device as usize,
                functions: Functions::default(),
                architecture,
                name: CStr::from_bytes_until_nul(&name)
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                allocator: Allocator::new(device)?,
            })
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Makes the context current on the calling thread, until the result is dropped.
    pub(super) fn enter(&self) -> Result<ContextGuard> {
        // SAFETY: the context outlives `self`.
        unsafe { ContextGuard::enter(self.context) }
    }

    /// Makes the later work of `second` wait for what `first` has queued so far.
    ///
    /// # Safety
    /// Both must be streams of this context.
    pub unsafe fn order(&self, first: Handle, second: Handle) -> Result<()> {
        if first == second {
            return Ok(());
        }
        let (_context, mut event) = (self.enter()?, null_mut());
        // SAFETY: the caller's promise. The driver keeps a destroyed event until it has happened.
        unsafe {
            driver!(cuEventCreate(&mut event, driver::EVENT_WITHOUT_TIMING))?;
            let ordered = driver!(cuEventRecord(event, first))
                .and_then(|()| driver!(cuStreamWaitEvent(second, event, 0)));
            ordered.and(driver!(cuEventDestroy_v2(event)))
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        let _context = self.enter()?;
        // SAFETY: the stream outlives `self`.
        unsafe { driver!(cuStreamSynchronize(self.stream)) }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if let Ok(_context) = self.enter()
            && self.synchronize().is_ok()
        {
            // SAFETY: every buffer and kernel holds the `Gpu`, so none is left.
            unsafe {
                self.functions.unload();
                self.allocator.destroy();
            }
        }
    }
}

fn architecture(device: c_int) -> Result<usize> {
    Ok(10 * driver::attribute(device, driver::COMPUTE_CAPABILITY_MAJOR)?
        + driver::attribute(device, driver::COMPUTE_CAPABILITY_MINOR)?)
}

/// Gives the thread its former context back when dropped. If ours was current already, which is
/// usual inside a CUDA program, the whole cost is one query.
#[must_use]
pub(super) struct ContextGuard {
    was_pushed: bool,
    stays_on_its_thread: PhantomData<Handle>,
}

impl ContextGuard {
    /// # Safety
    /// `context` must be live.
    unsafe fn enter(context: Handle) -> Result<Self> {
        let mut current = null_mut();
        // SAFETY: the caller's promise.
        unsafe {
            driver!(cuCtxGetCurrent(&mut current))?;
            if current != context {
                driver!(cuCtxPushCurrent_v2(context))?;
            }
        }
        Ok(Self { was_pushed: current != context, stays_on_its_thread: PhantomData })
    }
}

impl Drop for ContextGuard {
    fn drop(&mut self) {
        if self.was_pushed {
            let mut ours = null_mut();
            // SAFETY: this undoes our own push, on the same thread.
            let _ = unsafe { driver!(cuCtxPopCurrent_v2(&mut ours)) };
        }
    }
}
