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
    /// What the thread has allocated and not freed, and the most of that.
    static HELD: Cell<[isize; 2]> = const { Cell::new([0; 2]) };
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

/// The most bytes that `work` holds at once on the calling thread.
pub fn peak_during<T>(work: impl FnOnce() -> T) -> (T, usize) {
    HELD.set([0; 2]);
    (work(), HELD.get()[1] as usize)
}

fn count(change: isize) {
    BYTES_IN_USE.fetch_add(change, Relaxed);
    let [now, most] = HELD.get();
    HELD.set([now + change, most.max(now + change)]);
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
    count(if memory.is_null() { 0 } else { bytes as isize });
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
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
