//! Messages over MPI.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::{Arc, MutexGuard};
use std::thread;
use std::time::Instant;

use mpi::{environment, ffi};

use super::session::Session;
use super::watchdog::JOURNAL_TAG;
use crate::comm::Comm;
use crate::comm::journal::{Journal, LONG_WAIT, Step, different_calls};
use crate::comm::transport::{Message, Pending, Transport};

/// A waiting rank polls this often between checks for a deadlock, each of which yields the core.
const POLLS_PER_CHECK: usize = 64;

pub(super) struct OverMpi(Arc<Session>);

impl OverMpi {
    pub fn comm(session: &Arc<Session>) -> Comm {
        Comm::new(session.comm.rank, session.comm.size, Box::new(Self(session.clone())))
    }
}

impl Drop for OverMpi {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl Transport for OverMpi {
    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.0.journal()
    }

    fn close(&self) {
        self.0.close();
    }

    fn mpi_handle(&self) -> Option<ffi::MPI_Comm> {
        Some(self.0.comm.handle())
    }

    unsafe fn post(
        &self,
        step: Step,
        sends: &[Message],
        receives: Vec<Message>,
    ) -> Box<dyn Pending> {
        self.0.assert_usable();
        let (tag, handle) = ((step.signature % JOURNAL_TAG as u64) as c_int, self.0.comm.handle());
        let parts = |m: &Message| (m.bytes.cast(), m.bytes.len() as c_int, m.peer as c_int);
        // SAFETY: the caller keeps the bytes alive, and `Comm::post` keeps their count in range.
        let requests = unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            let mut requests = vec![ffi::RSMPI_REQUEST_NULL; receives.len() + sends.len()];
            let (incoming, outgoing) = requests.split_at_mut(receives.len());
            for ((bytes, len, peer), request) in receives.iter().map(parts).zip(incoming) {
                ffi::MPI_Irecv(bytes, len, byte, peer, tag, handle, request);
            }
            for ((bytes, len, peer), request) in sends.iter().map(parts).zip(outgoing) {
                ffi::MPI_Isend(bytes, len, byte, peer, tag, handle, request);
            }
            requests
        };
        let statuses = requests.iter().map(|_| MaybeUninit::uninit()).collect();
        Box::new(Requests { session: self.0.clone(), requests, statuses, receives })
    }
}

/// As a `dyn Pending`, it cannot leave the thread that posted it.
struct Requests {
    session: Arc<Session>,
    /// Empty once all are complete.
    requests: Vec<ffi::MPI_Request>,
    statuses: Vec<MaybeUninit<ffi::MPI_Status>>,
    /// The receives, which are the first of the requests.
    receives: Vec<Message>,
}

impl Pending for Requests {
    fn poll(&mut self) {
        if self.requests.is_empty() {
            return;
        }
        assert!(!environment::is_finalized(), "an import was under way when MPI ended");
        let (count, mut done) = (self.requests.len() as c_int, 0);
        let (requests, statuses) = (self.requests.as_mut_ptr(), self.statuses.as_mut_ptr().cast());
        // SAFETY: MPI is running, the requests are live, and their buffers still allocated.
        if unsafe { ffi::MPI_Testall(count, requests, &mut done, statuses) } != 0 {
            // Some MPIs give this call's errors to the world's handler, which may return.
            self.session
                .comm
                .abort("a message failed; do all ranks make the same collective calls?");
        }
        if done == 0 {
            return;
        }
        self.requests.clear();
        // MPI refuses a message that is too long, but accepts one that is too short.
        for (message, status) in self.receives.iter().zip(&self.statuses) {
            let mut len = 0;
            // SAFETY: the request is complete, so its status is set.
            unsafe { ffi::MPI_Get_count(status.as_ptr(), ffi::RSMPI_UINT8_T, &mut len) };
            if len as usize != message.bytes.len() {
                self.session.comm.abort(&different_calls(message.peer, self.session.comm.rank));
            }
        }
    }

    fn wait(&mut self) {
        let mut since = None;
        loop {
            (0..POLLS_PER_CHECK).for_each(|_| self.poll());
            if self.requests.is_empty() {
                return;
            }
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            self.session.check_for_deadlock(waited > LONG_WAIT);
            thread::yield_now();
        }
    }
}
