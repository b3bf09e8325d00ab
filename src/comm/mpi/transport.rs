//! Messages over MPI.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Instant;

use mpi::{environment, ffi};

use super::watch::{JOURNAL_TAG, Watch};
use super::{Duplicate, MpiHandle};
use crate::comm::Comm;
use crate::comm::journal::{Journal, PATIENCE, Step, different_calls};
use crate::comm::transport::{Message, Pending, Transport, lock};
use crate::error::Error;

/// Polls of a waiting rank between looks at its watch, each of which also yields the core.
const POLLS_PER_LOOK: usize = 64;

#[derive(Clone)]
pub(super) struct OverMpi(Arc<State>);

struct State {
    comm: Duplicate,
    journal: Mutex<Journal>,
    watch: Option<Mutex<Watch>>,
}

impl OverMpi {
    /// For a job of our own, which must end in [`leave`](Self::leave) or [`abort`](Self::abort).
    pub fn watched(comm: Duplicate) -> Self {
        let watch = (comm.size > 1).then(Watch::new);
        Self::new(comm, watch)
    }

    /// For another program's ranks, which give us no last word in which to collect the journals.
    pub fn unwatched(comm: Duplicate) -> Self {
        Self::new(comm, None)
    }

    fn new(comm: Duplicate, watch: Option<Watch>) -> Self {
        let journal = Mutex::new(Journal::new(comm.rank));
        Self(Arc::new(State { comm, journal, watch: watch.map(Mutex::new) }))
    }

    pub fn comm(&self) -> Comm {
        Comm::new(self.0.comm.rank, self.0.comm.size, Box::new(self.clone()))
    }

    pub fn abort(&self, reason: &str) -> ! {
        self.0.comm.abort(reason)
    }

    /// Returns once every rank has left after the same calls.
    pub fn leave(&self, error: Option<&Error>) {
        self.journal().leave(error);
        while !self.look(true) {
            thread::yield_now();
        }
        // An abort must find the other ranks here, not inside `MPI_Finalize`.
        // SAFETY: `look` has just used the handle.
        unsafe { ffi::MPI_Barrier(self.0.comm.handle()) };
    }

    /// Compares journals with the previous rank, and if `tells` offers ours to the next. Returns
    /// whether the one has left and the other has our latest.
    fn look(&self, tells: bool) -> bool {
        let State { comm, watch, .. } = &*self.0;
        self.assert_usable();
        let Some(mut watch) = watch.as_ref().map(lock) else { return true };
        let own = self.journal();
        // SAFETY: the communicator is usable, and a watched transport ends in `leave` or an abort.
        unsafe { watch.check(comm, &own) & (tells && watch.tell(comm, &own)) }
    }

    fn assert_usable(&self) {
        assert!(self.0.comm.is_usable(), "a communicator was used after MPI had ended");
    }

    /// Without a watch, ranks in different calls had better meet in a message of the wrong size
    /// than wait for ever.
    fn tag(&self, step: Step) -> c_int {
        let label = if self.0.watch.is_some() { step.signature } else { step.number as u64 };
        (label % JOURNAL_TAG as u64) as c_int
    }
}

impl Transport for OverMpi {
    fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.0.journal)
    }

    fn mpi_handle(&self) -> Option<MpiHandle> {
        Some(self.0.comm.handle())
    }

    unsafe fn post(
        &self,
        step: Step,
        sends: &[Message],
        receives: Vec<Message>,
    ) -> Box<dyn Pending> {
        self.assert_usable();
        let (tag, handle) = (self.tag(step), self.0.comm.handle());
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
        Box::new(Requests { transport: self.clone(), requests, statuses, receives })
    }
}

/// As a `dyn Pending`, it cannot leave the thread that posted it.
struct Requests {
    transport: OverMpi,
    /// Empty once all are complete.
    requests: Vec<ffi::MPI_Request>,
    statuses: Vec<MaybeUninit<ffi::MPI_Status>>,
    /// Those of the first requests.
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
            self.transport.abort("a message failed; do all ranks make the same collective calls?");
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
                self.transport.abort(&different_calls(message.peer, self.transport.0.comm.rank));
            }
        }
    }

    fn wait(&mut self) {
        let mut since = None;
        loop {
            (0..POLLS_PER_LOOK).for_each(|_| self.poll());
            if self.requests.is_empty() {
                return;
            }
            self.transport.look(since.get_or_insert_with(Instant::now).elapsed() > PATIENCE);
            thread::yield_now();
        }
    }
}
