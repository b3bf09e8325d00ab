//! The bytes in use on either device.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sparsemble::{Comm, CrsMatrix, Device, LocalOrdinal, Offset, Result};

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

/// Counts the bytes in use beside a matrix, in multiples of it.
pub struct Gauge<'a> {
    pub comm: &'a Comm,
    pub device: &'a Device,
    /// Of the ranks that share a process, only the first reads its counts.
    reads: bool,
    base_bytes: u64,
    matrix_bytes: usize,
}

impl<'a> Gauge<'a> {
    /// Counts from now on. Collective.
    pub fn new(a: &'a CrsMatrix<f64>, is_one_process: bool) -> Result<Self> {
        let (graph, comm) = (a.graph(), a.graph().row_map().comm());
        let (rows, entries) = match is_one_process {
            true => (graph.row_map().global_len() as usize, graph.global_entries() as usize),
            false => (graph.row_map().len(), graph.columns().len()),
        };
        let matrix_bytes = rows * size_of::<Offset>() + entries * (8 + size_of::<LocalOrdinal>());
        let reads = !is_one_process || comm.rank() == 0;
        let gauge = Self { comm, device: a.device(), reads, base_bytes: 0, matrix_bytes };
        Ok(Self { base_bytes: gauge.take_bytes()?[0], ..gauge })
    }

    /// The use now, and the most since the last call, each in the process with the most. Collective.
    pub fn take(&self) -> Result<[f64; 2]> {
        let in_matrices =
            |bytes: u64| bytes.saturating_sub(self.base_bytes) as f64 / self.matrix_bytes as f64;
        Ok(self.take_bytes()?.map(|bytes| self.comm.all_reduce(in_matrices(bytes), f64::max)))
    }

    /// Collective.
    fn take_bytes(&self) -> Result<[u64; 2]> {
        self.comm.agree(self.device.synchronize())?;
        let take = || {
            Ok(match self.device.take_memory_use()? {
                Some(on_gpu) => [on_gpu.now, on_gpu.peak],
                None => [IN_USE.load(Relaxed), PEAK.swap(IN_USE.load(Relaxed), Relaxed)],
            })
        };
        self.comm.agree(if self.reads { take() } else { Ok([0; 2]) })
    }
}
