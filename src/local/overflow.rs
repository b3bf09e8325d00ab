//! Noticing that a sum of integers has left the range of its type.

use std::any::type_name;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::device::{Buffer, Device};
use crate::error::{Result, error};

/// A flag that any thread of the host or the GPU may raise.
pub(crate) struct Overflow {
    on_host: AtomicBool,
    on_gpu: Option<Buffer<u32>>,
}

impl Overflow {
    /// Where no overflow is possible, nothing is allocated and nothing waits for the GPU.
    pub fn new(is_possible: bool, device: &Device) -> Result<Self> {
        let on_gpu = (is_possible && device.is_cuda()).then(|| Buffer::zeros(1, device));
        Ok(Self { on_host: AtomicBool::new(false), on_gpu: on_gpu.transpose()? })
    }

    #[cold]
    pub fn raise(&self) {
        self.on_host.store(true, Ordering::Relaxed);
    }

    /// Where a kernel raises the flag; null if no overflow is possible.
    pub fn address(&self) -> u64 {
        self.on_gpu.as_ref().map_or(0, |flag| flag.address(0))
    }

    /// Fails if the flag was raised in a sum of `T`.
    pub fn check<T>(self, operation: &str) -> Result<()> {
        let on_gpu = self.on_gpu.map_or(Ok(0), |flag| flag.get(0))?;
        if on_gpu == 0 && !self.on_host.into_inner() {
            return Ok(());
        }
        Err(error!(
            Overflow,
            "{operation}: a sum does not fit the type {}; give the values a wider one",
            type_name::<T>()
        ))
    }
}
