//! The building blocks of `sparsemble::local`, against plain serial code.

mod coo;
mod product;
mod scan;

use bytemuck::Pod;
use sparsemble::{Buffer, Device};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    scan::register(suite);
    coo::register(suite);
    product::register(suite);
}

fn on<T: Pod>(device: &Device, items: &[T]) -> Buffer<T> {
    Buffer::from_slice(items, device).unwrap()
}

/// The device with one thread and with three. A GPU has no use for them.
fn with_each_thread_count(device: &Device) -> Vec<Device> {
    let counts: &[usize] = if device.is_cuda() { &[1] } else { &[1, 3] };
    counts.iter().map(|&threads| device.with_threads(threads).unwrap()).collect()
}
