//! Large arrays on the host, whose allocation may fail.

use bytemuck::Pod;

use crate::error::{Error, Result, error};

/// A vector of zeros, whose pages cost nothing until they are touched.
pub(crate) fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    let items = bytemuck::try_zeroed_vec(len).map_err(|()| out_of_host_memory::<T>(len))?;
    ask_for_huge_pages(&items);
    Ok(items)
}

/// An empty vector with room for `capacity` items.
pub(crate) fn reserved_vec<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| out_of_host_memory::<T>(capacity))?;
    ask_for_huge_pages(&items);
    Ok(items)
}

/// Appends to a vector that may grow large.
pub(crate) fn append<T: Copy>(items: &mut Vec<T>, more: &[T]) -> Result<()> {
    items.try_reserve(more.len()).map_err(|_| out_of_host_memory::<T>(items.len() + more.len()))?;
    items.extend_from_slice(more);
    Ok(())
}

fn out_of_host_memory<T>(len: usize) -> Error {
    error!(
        OutOfMemory,
        "cannot allocate {} bytes on the host",
        len as u128 * size_of::<T>() as u128
    )
}

/// Faulting in small pages can take longer than filling them.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(items: &Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, bytes) = (items.as_ptr().cast::<u8>(), items.capacity() * size_of::<T>());
    if bytes >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        let whole_pages = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies inside the allocation, and the advice changes no contents.
        unsafe { libc::madvise(start.add(skipped) as *mut _, whole_pages, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_: &Vec<T>) {}
