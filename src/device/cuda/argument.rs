//! The arguments of kernels, as bytes.

use bytemuck::Pod;

use super::GpuMemory;
use crate::device::{Buffer, Device};
use crate::error::{Result, error};

/// What can be passed to a kernel: plain values by value, a GPU [`Buffer`] as a pointer, and
/// views as their structs in `sparsemble.cuh`. A `usize` is a `sparsemble::Offset`.
pub trait KernelArg {
    /// The parameter's bytes.
    fn parameter(&self) -> &[u8];

    /// The parameter's alignment.
    fn alignment(&self) -> usize {
        align_of::<u64>()
    }

    /// Whether the parameter can be passed to a kernel on `device`.
    fn is_usable_on(&self, _device: &Device) -> bool {
        true
    }
}

impl<T: Pod> KernelArg for T {
    fn parameter(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    fn alignment(&self) -> usize {
        align_of::<T>()
    }
}

impl<T> KernelArg for Buffer<T> {
    fn parameter(&self) -> &[u8] {
        bytemuck::bytes_of(self.memory().map_or(&0, GpuMemory::address))
    }

    fn is_usable_on(&self, device: &Device) -> bool {
        self.is_on(device)
    }
}

pub(crate) fn check_arguments(arguments: &[&dyn KernelArg], device: &Device) -> Result<()> {
    match arguments.iter().position(|argument| !argument.is_usable_on(device)) {
        None => Ok(()),
        Some(position) => Err(error!(
            InvalidInput,
            "kernel argument {position} is a buffer on another device than {device}; move it with `to_device`"
        )),
    }
}

/// Values laid out as the fields of a C struct.
pub(crate) struct Packed(Vec<u8>);

impl Packed {
    pub fn new(fields: &[&dyn KernelArg]) -> Self {
        let mut bytes = Vec::new();
        for field in fields {
            bytes.resize(bytes.len().next_multiple_of(field.alignment()), 0);
            bytes.extend(field.parameter());
        }
        let alignment = fields.iter().map(|field| field.alignment()).max().unwrap_or(1);
        bytes.resize(bytes.len().max(1).next_multiple_of(alignment), 0);
        Self(bytes)
    }
}

impl KernelArg for Packed {
    fn parameter(&self) -> &[u8] {
        &self.0
    }
}
