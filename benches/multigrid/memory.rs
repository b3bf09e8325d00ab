//! The bytes in use on either device.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sparsemble::{Comm, Device, Result};

static IN_USE: AtomicU64 = AtomicU64::new(0);
static PEAK: AtomicU64 = AtomicU64::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(added: usize, freed: usize) {
    let change = (added as u64).wrapping_sub(freed as u64);
    PEAK.fetch_max(IN_USE.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that the first rank's process uses on `device`, and the most since the last call. Ranks
/// may share a process, so the others wait. Collective.
pub fn take_use(comm: &Comm, device: &Device) -> Result<[u64; 2]> {
    comm.agree(device.synchronize())?;
    let take = || {
        Ok(match device.take_memory_use()? {
            Some(on_gpu) => [on_gpu.now, on_gpu.peak],
            None => [IN_USE.load(Relaxed), PEAK.swap(IN_USE.load(Relaxed), Relaxed)],
        })
    };
    comm.agree(if comm.rank() == 0 { take() } else { Ok([0; 2]) })
}
