//! Keeping a host core busy: vector instructions, prefetching, and the order of loads.

use bytemuck::Pod;

pub(crate) const CACHE_LINE: usize = 64;

/// Runs `work` compiled for AVX2 if the processor has it. Only what is inlined into it gains.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// The same with AVX-512, for work that is bound by arithmetic. Processors from before VBMI2 slow
/// their clocks for it, and so keep to AVX2.
#[inline(always)]
pub(crate) fn widely_vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vbmi2") {
        #[target_feature(enable = "avx512f")]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has the feature.
        return unsafe { run(work) };
    }
    vectorized(work)
}

/// Prefetches as many bytes as `items` has, from some distance after them. In a loop that walks
/// several arrays in short steps, this draws more bandwidth than the processor's own prefetching
/// does.
#[inline(always)]
pub(crate) fn prefetch_successors<T>(items: &[T]) {
    const BYTES_AHEAD: usize = 2048;

    for line in 0..size_of_val(items).div_ceil(CACHE_LINE) {
        prefetch(items.as_ptr().wrapping_byte_add(BYTES_AHEAD + line * CACHE_LINE));
    }
}

/// Asks for the cache line at any address.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Copies to memory without leaving it in any cache. Call [`finish_copies`] before another thread
/// or a device reads it.
#[inline]
pub(crate) fn copy_past_caches<T: Pod>(to: &mut [T], from: &[T]) {
    let (to, from): (&mut [u8], &[u8]) = (bytemuck::cast_slice_mut(to), bytemuck::cast_slice(from));
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_stream_si128};
        let (head, middle, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
        let (from_head, rest) = from.split_at(head.len());
        let (from_middle, from_tail) = rest.split_at(size_of_val(middle));
        head.copy_from_slice(from_head);
        for (to, from) in middle.iter_mut().zip(from_middle.as_chunks::<16>().0) {
            // SAFETY: the place is aligned, and ours to write.
            unsafe { _mm_stream_si128(to, bytemuck::cast(*from)) };
        }
        tail.copy_from_slice(from_tail);
    }
    #[cfg(not(target_arch = "x86_64"))]
    to.copy_from_slice(from);
}

/// Orders this thread's [`copy_past_caches`] before its later stores.
#[inline]
pub(crate) fn finish_copies() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a fence touches no memory.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}

/// Calls `work(position, first(item))` for all items in order, but makes `N` calls of `first`
/// before any of `work`.
///
/// The compiler may not move a load past a store that could alias it. Finding several addresses
/// first frees it to unroll and interleave a loop that stores through the indices it loads.
#[inline(always)]
pub(crate) fn addresses_first<const N: usize, T: Copy, A: Copy + Default>(
    items: &[T],
    mut first: impl FnMut(T) -> A,
    mut work: impl FnMut(usize, A),
) {
    let (runs, rest) = items.as_chunks::<N>();
    for (run, items) in runs.iter().enumerate() {
        let mut addresses = [A::default(); N];
        for (address, &item) in addresses.iter_mut().zip(items) {
            *address = first(item);
        }
        for (k, &address) in addresses.iter().enumerate() {
            work(run * N + k, address);
        }
    }
    for (k, &item) in rest.iter().enumerate() {
        work(runs.len() * N + k, first(item));
    }
}

/// Calls `work(k, fetch(k))` for `k` up to `count`, but calls `fetch(k + 1)` before `work(k, ..)`,
/// so that its loads need not wait for that work's stores.
#[inline(always)]
pub(crate) fn one_ahead<A>(
    count: usize,
    fetch: impl Fn(usize) -> A,
    mut work: impl FnMut(usize, A),
) {
    let Some(last) = count.checked_sub(1) else { return };
    let mut next = fetch(0);
    for k in 0..last {
        work(k, std::mem::replace(&mut next, fetch(k + 1)));
    }
    work(last, next);
}
