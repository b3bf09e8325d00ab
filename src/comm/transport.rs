//! The byte-level interface that MPI and in-process ranks both provide.

use std::sync::{Mutex, MutexGuard};

use super::journal::{Journal, Step};

/// Bytes on their way to or from another rank.
pub(crate) struct Message {
    pub peer: usize,
    pub bytes: *mut [u8],
}

/// Point-to-point messages of known length. Those of one step between two ranks keep their order.
pub(crate) trait Transport: Send + Sync {
    /// This rank's record of its steps.
    fn journal(&self) -> MutexGuard<'_, Journal>;

    /// Records that this rank will make no more calls, and frees what it holds. It may wait for other ranks.
    fn close(&self);

    /// Starts sending and receiving.
    ///
    /// # Safety
    /// Until the result has been waited for, all bytes must stay allocated, those sent unchanged
    /// and those received untouched.
    unsafe fn post(
        &self,
        step: Step,
        sends: &[Message],
        receives: Vec<Message>,
    ) -> Box<dyn Pending>;

    /// The communicator that the messages travel on, if they travel by MPI.
    #[cfg(feature = "mpi")]
    fn mpi_handle(&self) -> Option<mpi::ffi::MPI_Comm> {
        None
    }
}

/// Messages under way. Dropping this abandons them and communicates nothing.
pub(crate) trait Pending {
    /// Lets the messages advance, without blocking.
    fn poll(&mut self);

    /// Blocks until all have been sent and received, or ends the job if they never will be.
    fn wait(&mut self);
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no rank panics while it holds a transport's lock")
}
