//! The life of a communicator, from its duplication until its neighbours have left it too.
//!
//! MPI reuses the context of a freed communicator, so one may be freed only when no journal is on
//! its way. A drop cannot wait for that: ranks may drop their objects in any order. A dropped session
//! therefore stays on a list. Later calls free those that are ready, and `MPI_Finalize` the rest.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::thread;

use mpi::ffi;

use super::Duplicate;
use super::watchdog::Watchdog;
use crate::comm::journal::Journal;
use crate::comm::transport::lock;
use crate::error::Error;

/// The sessions whose communicator has not been freed.
static OPEN: Mutex<Vec<Arc<Session>>> = Mutex::new(Vec::new());

pub(super) struct Session {
    pub comm: Duplicate,
    journal: Mutex<Journal>,
    watchdog: Mutex<Watchdog>,
}

impl Session {
    pub fn open(comm: Duplicate) -> Arc<Self> {
        static HOOKED: Once = Once::new();
        // SAFETY: `comm` was just made, so MPI is running and this thread may call it.
        HOOKED.call_once(|| unsafe { close_all_in_finalize() });
        Self::free_finished();
        let journal = Mutex::new(Journal::new(comm.rank));
        let session = Arc::new(Self { comm, journal, watchdog: Mutex::default() });
        lock(&OPEN).push(session.clone());
        session
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }

    pub fn assert_usable(&self) {
        assert!(self.comm.is_usable(), "a communicator was used after it, or MPI, had ended");
    }

    /// For a rank that waits: aborts if the previous rank's journal shows a deadlock, and if the
    /// wait is long sends ours to the next rank.
    pub fn check_for_deadlock(&self, is_long_wait: bool) {
        self.assert_usable();
        let (mut watchdog, own) = (lock(&self.watchdog), self.journal());
        if self.comm.size > 1 {
            // SAFETY: the communicator is usable, and `OPEN` keeps the watchdog until it is done.
            unsafe {
                watchdog.check(&self.comm, &own);
                if is_long_wait {
                    watchdog.report(&self.comm, &own);
                }
            }
        }
    }

    /// Ends this rank's part, without waiting for any other.
    pub fn leave(&self) {
        self.journal().leave(None);
        Self::free_finished();
    }

    /// Leaves, and waits until both neighbours have left after the same calls.
    pub fn close(&self) {
        self.leave();
        while self.comm.is_usable() {
            thread::yield_now();
            Self::free_finished();
        }
    }

    /// Closes every session, because MPI is about to end. `error` is what the rank has returned.
    pub fn close_all(error: Option<&Error>) {
        let sessions = lock(&OPEN).clone();
        // A neighbour may wait in any of them, so all are left before the first is waited for.
        sessions.iter().for_each(|session| session.journal().leave(error));
        sessions.iter().for_each(|session| session.close());
    }

    fn free_finished() {
        lock(&OPEN).retain(|session| !session.try_to_free());
    }

    fn try_to_free(&self) -> bool {
        let (mut watchdog, own) = (lock(&self.watchdog), self.journal());
        let Self { comm, .. } = self;
        if !own.has_left() || !comm.is_usable() {
            return false;
        }
        // SAFETY: the communicator is usable, and `OPEN` keeps the watchdog until it is done.
        let is_finished =
            comm.size == 1 || unsafe { watchdog.report(comm, &own) & watchdog.check(comm, &own) };
        if is_finished {
            comm.free();
        }
        is_finished
    }
}

/// `MPI_Finalize` first deletes the attributes of `MPI_COMM_SELF`, while all of MPI still works.
///
/// # Safety
/// MPI must be running, and this thread allowed to call it.
unsafe fn close_all_in_finalize() {
    extern "C" fn on_delete(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        Session::close_all(None);
        0
    }
    unsafe extern "C" fn on_copy(
        _: ffi::MPI_Comm,
        _: c_int,
        _: *mut c_void,
        _: *mut c_void,
        _: *mut c_void,
        is_copied: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI gives a place for the answer.
        unsafe { *is_copied = 0 };
        0
    }
    let mut key = 0;
    // SAFETY: the caller's promise; the attribute's value is never read.
    unsafe {
        ffi::MPI_Comm_create_keyval(Some(on_copy), Some(on_delete), &mut key, null_mut());
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut());
    }
}
