//! Waiting for a part of the queued work.

use std::ptr::null_mut;
use std::sync::Arc;

use super::Gpu;
use super::driver::{EVENT_WITHOUT_TIMING, Handle, driver};
use crate::error::Result;

/// A place in a GPU's stream. The host can wait for it while the GPU goes on with later work.
pub(crate) struct Event {
    gpu: Arc<Gpu>,
    handle: Handle,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Event {}

impl Event {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let (_context, mut handle) = (gpu.enter()?, null_mut());
        // SAFETY: the driver only writes the handle.
        unsafe { driver!(cuEventCreate(&mut handle, EVENT_WITHOUT_TIMING)) }?;
        Ok(Self { gpu: gpu.clone(), handle })
    }

    /// Moves the event to the end of the work that is queued so far.
    pub fn record(&mut self) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the event and the stream are live, and belong to this context.
        unsafe { driver!(cuEventRecord(self.handle, self.gpu.stream)) }
    }

    pub fn wait(&self) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the event is live.
        unsafe { driver!(cuEventSynchronize(self.handle)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(_context) = self.gpu.enter() {
            // SAFETY: the event is ours. The driver keeps it until it has happened.
            let _ = unsafe { driver!(cuEventDestroy_v2(self.handle)) };
        }
    }
}
