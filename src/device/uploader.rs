//! Filling one buffer on the host while another crosses the bus.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::cuda::{Gpu, Pinned};
use super::{Buffer, Device};
use crate::error::Result;

/// Two page-locked buffers. The first is idle, and the second may be on its way to the GPU.
pub(crate) struct Uploader<T> {
    gpu: Arc<Gpu>,
    buffers: [Pinned<T>; 2],
}

impl<T: Pod> Uploader<T> {
    pub fn new(len: usize, device: &Device) -> Result<Self> {
        let gpu = device.gpu().expect("only a GPU is uploaded to");
        Ok(Self { gpu: gpu.clone(), buffers: [Pinned::zeros(gpu, len)?, Pinned::zeros(gpu, len)?] })
    }

    /// The buffer to fill next.
    pub fn buffer(&mut self) -> &mut [T] {
        self.buffers[0].items()
    }

    /// Starts to copy that buffer, from its start on, to one of the `places` after the other.
    /// It waits for earlier work, but not for this copy.
    pub fn send(
        &mut self,
        to: &mut Buffer<T>,
        places: impl Iterator<Item = Range<usize>>,
    ) -> Result<()> {
        assert!(to.gpu().is_some_and(|gpu| Arc::ptr_eq(gpu, &self.gpu)));
        self.gpu.synchronize()?;
        self.buffers.swap(0, 1);
        let mut rest = &*self.buffers[1].items();
        for place in places {
            let items = rest.split_off(..place.len()).expect("the buffer holds all places");
            assert!(place.end <= to.len());
            // SAFETY: the place is in bounds, and the items are untouched until the next wait.
            unsafe { self.gpu.start_upload(to.address(place.start), bytemuck::cast_slice(items)) }?;
        }
        Ok(())
    }
}
