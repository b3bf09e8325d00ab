//! The suite's allocator, which counts what is in use and can refuse an allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

#[global_allocator]
static ALLOCATOR: Watched = Watched;

static BYTES_IN_USE: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static REFUSAL: Cell<Option<Refusal>> = const { Cell::new(None) };
}

/// The one allocation to refuse: of those with `least_bytes` or more, the one `after` so many.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub least_bytes: usize,
    pub after: usize,
}

impl Refusal {
    /// Applies to the calling thread during `work`. Also returns whether it came to that.
    pub fn during<T>(self, work: impl FnOnce() -> T) -> (T, bool) {
        REFUSAL.set(Some(self));
        (work(), REFUSAL.take().is_none())
    }
}

/// What the calling thread has asked for so far.
pub fn bytes_allocated() -> usize {
    ALLOCATED.get()
}

/// What Rust code holds, in the whole process.
pub fn bytes_in_use() -> isize {
    BYTES_IN_USE.load(Relaxed)
}

struct Watched;

fn grow(bytes: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if let Some(refusal) = REFUSAL.get().filter(|refusal| bytes >= refusal.least_bytes) {
        REFUSAL.set(refusal.after.checked_sub(1).map(|after| Refusal { after, ..refusal }));
        if refusal.after == 0 {
            return null_mut();
        }
    }
    ALLOCATED.set(ALLOCATED.get().wrapping_add(bytes));
    let memory = allocate();
    BYTES_IN_USE.fetch_add(if memory.is_null() { 0 } else { bytes as isize }, Relaxed);
    memory
}

// SAFETY: each call goes to the system's allocator as it is, or fails.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        grow(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        grow(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        BYTES_IN_USE.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
