//! Ranks as MPI processes.
//!
//! A rank that returns from `run` tells the next in the ring how many steps it took. That one
//! aborts the job if it finds itself waiting in a later step, or returns after another number.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

use mpi::raw::AsRaw;
use mpi::topology::Communicator;
use mpi::{Threading, environment, ffi};

use super::Comm;
use super::transport::{Message, Pending, Step, Transport, different_calls, left_early};
use crate::error::{Result, error};

/// The largest tag that every MPI must accept. Steps take turns at those below it.
const FAREWELL_TAG: c_int = 32767;

/// Polls of a waiting rank between looks for a farewell, each of which also yields the core.
const POLLS_PER_LOOK: usize = 64;

pub(super) fn run<T>(job: impl FnOnce(&Comm) -> Result<T>) -> Result<T> {
    let Some((universe, _)) = mpi::initialize_with_threading(Threading::Funneled) else {
        return Err(error!(
            Comm,
            "run: MPI was already started in this process; call `run` once, \
             or wrap the program's own communicator with `Comm::from_mpi`"
        ));
    };
    // SAFETY: the world communicator is live while `universe` is.
    let link = unsafe { Link::duplicate(universe.world().as_raw()) }?;
    let comm = link.comm();
    let result = match catch_unwind(AssertUnwindSafe(|| job(&comm))) {
        Ok(Err(error)) if !error.is_shared() && link.size > 1 => {
            link.abort(&format!("rank {} failed: {error}", link.rank))
        }
        Ok(result) => result,
        Err(_) => link.abort(&format!("rank {} panicked", link.rank)),
    };
    link.leave(comm.steps_taken());
    drop((comm, link));
    drop(universe);
    result
}

impl Comm {
    /// The ranks of a communicator of a program that runs MPI itself. Collective.
    ///
    /// The communicator is duplicated, so messages cannot mix, and MPI is never finalized.
    /// Ending the job when one rank fails alone is then the program's own task.
    ///
    /// # Errors
    /// If MPI runs below `MPI_THREAD_FUNNELED`, or at that level and this is not its main
    /// thread; or if the communicator is an intercommunicator.
    pub fn from_mpi(communicator: &impl Communicator) -> Result<Self> {
        // SAFETY: a `Communicator` holds a live handle.
        unsafe { Self::from_raw_mpi(communicator.as_raw()) }
    }

    /// [`from_mpi`](Self::from_mpi) for a handle from C.
    ///
    /// # Safety
    /// `handle` must be a live communicator of the MPI that this crate was built with.
    pub unsafe fn from_raw_mpi(handle: ffi::MPI_Comm) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Link::duplicate(handle) }?.comm())
    }

    /// A new MPI communicator of the same ranks, for another library, whose messages then cannot
    /// mix with ours. Collective.
    ///
    /// # Errors
    /// If the ranks are in-process ones.
    pub fn duplicate_mpi(&self) -> Result<MpiComm> {
        let handle = self.agree(self.0.transport.mpi_handle().ok_or_else(|| {
            error!(
                Comm,
                "Comm::duplicate_mpi: in-process ranks have no MPI communicator; use `run`"
            )
        }))?;
        // SAFETY: the transport's handle has just carried a collective.
        unsafe { Link::duplicate(handle) }.map(MpiComm)
    }
}

/// C's `MPI_Comm`.
pub type MpiHandle = ffi::MPI_Comm;

/// A communicator from [`Comm::duplicate_mpi`], which is freed when this is dropped.
pub struct MpiComm(Link);

impl MpiComm {
    /// The handle, which stays this object's own.
    ///
    /// # Errors
    /// If MPI has ended, or this is not the thread that may call it.
    pub fn handle(&self) -> Result<MpiHandle> {
        self.0.is_usable().then_some(self.0.handle).ok_or_else(|| {
            error!(Comm, "an MPI communicator was used on another thread, or after MPI had ended")
        })
    }
}

impl std::fmt::Debug for MpiComm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "MpiComm(rank {} of {})", self.0.rank, self.0.size)
    }
}

/// A communicator of our own, on which MPI's errors are fatal.
struct Duplicate {
    handle: ffi::MPI_Comm,
    rank: usize,
    size: usize,
    thread: ThreadId,
    /// The steps that the previous rank took, once it has returned.
    previous_left_after: OnceLock<Step>,
}

// SAFETY: the handle is only used on `thread`, which `Comm::next_step` and `drop` check.
unsafe impl Send for Duplicate {}
// SAFETY: as for `Send`.
unsafe impl Sync for Duplicate {}

impl Duplicate {
    fn is_usable(&self) -> bool {
        thread::current().id() == self.thread && !environment::is_finalized()
    }
}

impl Drop for Duplicate {
    fn drop(&mut self) {
        if self.is_usable() {
            // SAFETY: the handle is live and ours. Freeing marks it and does not wait.
            unsafe { ffi::MPI_Comm_free(&mut self.handle) };
        }
    }
}

#[derive(Clone)]
struct Link(Arc<Duplicate>);

impl std::ops::Deref for Link {
    type Target = Duplicate;

    fn deref(&self) -> &Duplicate {
        &self.0
    }
}

impl Link {
    /// # Safety
    /// `original` must be a live communicator.
    unsafe fn duplicate(original: ffi::MPI_Comm) -> Result<Self> {
        check_thread_level()?;
        let (mut handle, mut is_inter, mut rank, mut size) = (original, 0, 0, 0);
        // SAFETY: MPI is running, this thread may call it, and `original` is live.
        unsafe {
            if original != ffi::RSMPI_COMM_NULL {
                ffi::MPI_Comm_test_inter(original, &mut is_inter);
            }
            if original == ffi::RSMPI_COMM_NULL || is_inter != 0 {
                return Err(error!(Comm, "Comm::from_mpi: expected an intracommunicator"));
            }
            if ffi::MPI_Comm_dup(original, &mut handle) != 0 {
                return Err(error!(Comm, "Comm::from_mpi: MPI_Comm_dup failed"));
            }
            ffi::MPI_Comm_set_errhandler(handle, ffi::RSMPI_ERRORS_ARE_FATAL);
            ffi::MPI_Comm_rank(handle, &mut rank);
            ffi::MPI_Comm_size(handle, &mut size);
        }
        Ok(Self(Arc::new(Duplicate {
            handle,
            rank: rank as usize,
            size: size as usize,
            thread: thread::current().id(),
            previous_left_after: OnceLock::new(),
        })))
    }

    fn comm(&self) -> Comm {
        Comm::new(self.rank, self.size, Arc::new(self.clone()))
    }

    fn previous(&self) -> usize {
        (self.rank + self.size - 1) % self.size
    }

    fn abort(&self, reason: &str) -> ! {
        // One write, so that the lines of several ranks do not mix.
        let line = format!("error: {reason}\n");
        eprint!("{line}");
        // SAFETY: the handle is live.
        unsafe { ffi::MPI_Abort(self.handle, 1) };
        std::process::abort()
    }

    /// The steps that the previous rank took, if it has said farewell.
    fn farewell(&self) -> Option<Step> {
        let (from, mut arrived, mut steps) = (self.previous() as c_int, 0, 0 as Step);
        // SAFETY: the handle is live, and a farewell is one `Step`.
        unsafe {
            let ignore = ffi::RSMPI_STATUS_IGNORE;
            ffi::MPI_Iprobe(from, FAREWELL_TAG, self.handle, &mut arrived, ignore);
            if arrived != 0 {
                let into = (&raw mut steps).cast();
                ffi::MPI_Recv(
                    into,
                    1,
                    ffi::RSMPI_UINT64_T,
                    from,
                    FAREWELL_TAG,
                    self.handle,
                    ignore,
                );
                self.previous_left_after.get_or_init(|| steps);
            }
        }
        self.previous_left_after.get().copied()
    }

    /// Returns once every rank has left after the same number of steps.
    fn leave(&self, steps: Step) {
        let next = ((self.rank + 1) % self.size) as c_int;
        // SAFETY: the handle is live, and `steps` outlives the wait for its request.
        unsafe {
            let (from, mut request) = ((&raw const steps).cast(), ffi::RSMPI_REQUEST_NULL);
            let step_type = ffi::RSMPI_UINT64_T;
            ffi::MPI_Isend(from, 1, step_type, next, FAREWELL_TAG, self.handle, &mut request);
            while self.farewell().is_none() {
                thread::yield_now();
            }
            if self.farewell() < Some(steps) {
                self.abort(&left_early(self.previous()));
            }
            ffi::MPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE);
            // An abort must find the other ranks here, not inside `MPI_Finalize`.
            ffi::MPI_Barrier(self.handle);
        }
    }
}

fn check_thread_level() -> Result<()> {
    if !environment::is_initialized() || environment::is_finalized() {
        return Err(error!(Comm, "Comm::from_mpi: MPI is not running"));
    }
    let (level, mut is_main) = (environment::threading_support(), 0);
    // SAFETY: MPI is running, and any thread may ask this.
    unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
    if level < Threading::Funneled || (level == Threading::Funneled && is_main == 0) {
        return Err(error!(
            Comm,
            "MPI runs at thread level {level:?}, but this library uses threads; start MPI with \
             MPI_Init_thread and MPI_THREAD_FUNNELED or more, and call from its main thread"
        ));
    }
    Ok(())
}

impl Transport for Link {
    fn mpi_handle(&self) -> Option<MpiHandle> {
        Some(self.handle)
    }

    unsafe fn post(
        &self,
        step: Step,
        sends: &[Message],
        receives: Vec<Message>,
    ) -> Box<dyn Pending> {
        assert!(!environment::is_finalized(), "a communicator was used after MPI had ended");
        let tag = (step % FAREWELL_TAG as Step) as c_int;
        let parts = |m: &Message| (m.bytes.cast(), m.bytes.len() as c_int, m.peer as c_int);
        // SAFETY: the caller keeps the bytes alive, and `Comm::post` keeps their count in range.
        let requests = unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            let mut requests = vec![ffi::RSMPI_REQUEST_NULL; receives.len() + sends.len()];
            let (incoming, outgoing) = requests.split_at_mut(receives.len());
            for ((bytes, len, peer), request) in receives.iter().map(parts).zip(incoming) {
                ffi::MPI_Irecv(bytes, len, byte, peer, tag, self.handle, request);
            }
            for ((bytes, len, peer), request) in sends.iter().map(parts).zip(outgoing) {
                ffi::MPI_Isend(bytes, len, byte, peer, tag, self.handle, request);
            }
            requests
        };
        let statuses = requests.iter().map(|_| MaybeUninit::uninit()).collect();
        Box::new(Requests { link: self.clone(), step, requests, statuses, receives })
    }
}

struct Requests {
    link: Link,
    step: Step,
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
        let (count, mut done) = (self.requests.len() as c_int, 0);
        // SAFETY: the requests are live or null, and their buffers are still allocated.
        unsafe {
            ffi::MPI_Testall(
                count,
                self.requests.as_mut_ptr(),
                &mut done,
                self.statuses.as_mut_ptr().cast(),
            )
        };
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
                self.link.abort(&different_calls(message.peer, self.link.rank));
            }
        }
    }

    fn wait(&mut self) {
        loop {
            (0..POLLS_PER_LOOK).for_each(|_| self.poll());
            if self.requests.is_empty() {
                return;
            }
            if self.link.farewell().is_some_and(|steps| steps < self.step) {
                self.link.abort(&left_early(self.link.previous()));
            }
            thread::yield_now();
        }
    }
}
