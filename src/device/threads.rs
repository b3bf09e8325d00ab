//! A rank's host threads.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{reserved_vec, zeroed_vec};
use crate::error::{Result, error};

/// Less work than this, counted in array elements, does not repay waking a thread.
const GRAIN: usize = 1 << 14;

/// Up to this size, glibc may reuse memory and must clear it; above, it maps fresh zero pages.
const MOST_REUSED_BYTES: usize = 64 << 20;

/// The calling thread and a pool. The caller always takes the first part of the work, so that it
/// can keep messages moving, and so that one thread means no hand-over at all.
#[derive(Clone)]
pub(crate) struct Threads {
    count: usize,
    pool: Arc<OnceLock<ThreadPool>>,
}

impl Threads {
    pub fn new(count: usize) -> Result<Self> {
        let pool = if count > 1 { OnceLock::from(start_pool(count)?) } else { OnceLock::new() };
        Ok(Self { count, pool: Arc::new(pool) })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool().install(work)
    }

    fn pool(&self) -> &ThreadPool {
        self.pool.get_or_init(|| start_pool(self.count).expect("one thread can be started"))
    }

    /// Runs `work` on every part at once, and returns the results in order.
    pub fn each<P: Send, R: Send>(
        &self,
        parts: impl IntoIterator<Item = P>,
        work: impl Fn(P) -> R + Sync,
    ) -> Vec<R> {
        self.each_beside(parts.into_iter().collect(), &mut &work, &work)
    }

    /// As [`each`](Self::each), but the first part goes to `own`, on the calling thread.
    ///
    /// A part is long beside an indirect call, and `dyn` compiles each caller's work only once.
    pub fn each_beside<P: Send, R: Send>(
        &self,
        parts: Vec<P>,
        own: &mut dyn FnMut(P) -> R,
        others: &(dyn Fn(P) -> R + Sync),
    ) -> Vec<R> {
        let mut jobs: Vec<_> = parts.into_iter().map(|part| (Some(part), None)).collect();
        let (count, shared) = (jobs.len(), Disjoint::new(&mut jobs));
        let run = |k: usize, work: &mut dyn FnMut(P) -> R| {
            // SAFETY: `fork` gives out each number once.
            let (part, result) = unsafe { &mut shared.slice(k..k + 1)[0] };
            *result = part.take().map(work);
        };
        self.fork(count, &mut || run(0, own), &|k| run(k, &mut &others));
        jobs.into_iter().map(|job| job.1.expect("every job has run")).collect()
    }

    /// Runs `count` jobs: the first on the calling thread, and the others by their numbers.
    fn fork(&self, count: usize, first: &mut dyn FnMut(), other: &(dyn Fn(usize) + Sync)) {
        if count > 1 && self.count > 1 {
            self.pool().in_place_scope(|scope| {
                (1..count).for_each(|k| scope.spawn(move |_| other(k)));
                first();
            });
        } else if count > 0 {
            first();
            (1..count).for_each(other);
        }
    }

    /// Cuts `0..len` into equal ranges, one for each thread that is worth waking.
    pub fn split(&self, len: usize) -> Vec<Range<usize>> {
        self.split_by(len, |index| index)
    }

    /// Cuts `0..len` into ranges of equal work, given the work that lies before each index.
    pub fn split_by(&self, len: usize, work_before: impl Fn(usize) -> usize) -> Vec<Range<usize>> {
        let total = work_before(len);
        let parts = (total / GRAIN).clamp(1, self.count);
        let cut = |part: usize| {
            let (mut low, mut high) = (if part == parts { len } else { 0 }, len);
            while low < high {
                let middle = low.midpoint(high);
                if work_before(middle) < total / parts * part {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            low
        };
        (0..parts).map(|part| cut(part)..cut(part + 1)).collect()
    }

    /// Runs `work` on each of the adjoining `ranges` with its piece of `items`. The piece of a
    /// range `a..b` is `start(a)..start(b)`.
    pub fn each_piece<T: Send, R: Send>(
        &self,
        ranges: Vec<Range<usize>>,
        mut items: &mut [T],
        start: impl Fn(usize) -> usize,
        work: impl Fn(Range<usize>, &mut [T]) -> R + Sync,
    ) -> Vec<R> {
        let pieces = ranges.into_iter().map(|range| {
            let len = start(range.end) - start(range.start);
            (range, items.split_off_mut(..len).expect("the pieces lie within the items"))
        });
        self.each(pieces, |(range, piece)| work(range, piece))
    }

    /// A vector of zeros, cleared by all threads. The allocator would clear it on one thread and in
    /// small pages, which can take longer than the work that follows.
    pub fn zeros<T: Pod + Send>(&self, len: usize) -> Result<Vec<T>> {
        if len.saturating_mul(size_of::<T>()) > MOST_REUSED_BYTES {
            return zeroed_vec(len);
        }
        let mut items = reserved_vec(len)?;
        let room = &mut items.spare_capacity_mut()[..len];
        self.each_mut(room, |_, piece| piece.fill(MaybeUninit::new(T::zeroed())));
        // SAFETY: that many items have just been written.
        unsafe { items.set_len(len) };
        Ok(items)
    }

    /// Runs `work` on equal pieces of `items`, each with its range.
    pub fn each_mut<T: Send, R: Send>(
        &self,
        items: &mut [T],
        work: impl Fn(Range<usize>, &mut [T]) -> R + Sync,
    ) -> Vec<R> {
        self.each_piece(self.split(items.len()), items, |index| index, work)
    }
}

fn start_pool(count: usize) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(count).build();
    pool.map_err(|cause| error!(Device, "cannot start {count} threads: {cause}"))
}

/// A slice that several threads write at scattered places, which a plan keeps apart.
#[derive(Clone, Copy)]
pub(crate) struct Disjoint<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a `&mut [T]` of which each thread uses its own part.
unsafe impl<T: Send> Send for Disjoint<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub fn new(items: &'a mut [T]) -> Self {
        Self { start: items.as_mut_ptr(), len: items.len(), borrow: PhantomData }
    }

    /// For prefetching.
    pub fn address(&self, index: usize) -> *const T {
        self.start.wrapping_add(index)
    }

    /// # Safety
    /// Nothing else may use these items while the result lives.
    #[inline(always)]
    pub unsafe fn slice(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: in bounds by the assertion, and unshared by the caller's promise.
        unsafe { self.slice_unchecked(range) }
    }

    /// # Safety
    /// As for [`slice`](Self::slice), and the range must be in bounds.
    #[inline(always)]
    pub unsafe fn slice_unchecked(&self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe {
            std::slice::from_raw_parts_mut(self.start.add(range.start), range.end - range.start)
        }
    }
}
