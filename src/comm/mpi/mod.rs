//! Ranks as MPI processes.

mod duplicate;
mod transport;
mod watch;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use duplicate::Duplicate;
use mpi::raw::AsRaw;
use mpi::topology::Communicator;
use mpi::{Threading, ffi};
use transport::OverMpi;

use super::Comm;
use super::launch::refuse_unrelated_copies;
use crate::error::{Result, error};

pub(super) fn run<T>(job: impl FnOnce(&Comm) -> Result<T>) -> Result<T> {
    static CALLED: AtomicBool = AtomicBool::new(false);
    let is_first = !CALLED.swap(true, Relaxed);
    let started = is_first.then(|| mpi::initialize_with_threading(Threading::Funneled)).flatten();
    let Some((universe, _)) = started else {
        return Err(error!(
            Comm,
            "run: MPI was already started in this process; call `run` once, \
             or wrap the program's own communicator with `Comm::from_mpi`"
        ));
    };
    // SAFETY: the world communicator is live while `universe` is.
    let world = unsafe { Duplicate::of(universe.world().as_raw()) }?;
    let (rank, is_alone) = (world.rank, world.size == 1);
    if is_alone {
        refuse_unrelated_copies("use the mpirun of the MPI that it was built with")?;
    }
    let transport = OverMpi::watched(world);
    let outcome = catch_unwind(AssertUnwindSafe(|| job(&transport.comm())));
    let error = outcome.as_ref().ok().and_then(|result| result.as_ref().err());
    match error {
        _ if is_alone => {}
        Some(error) if !error.is_shared() => {
            transport.abort(&format!("rank {rank} failed: {error}"))
        }
        None if outcome.is_err() => transport.abort(&format!("rank {rank} panicked")),
        _ => transport.leave(error),
    }
    drop(transport);
    drop(universe);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

impl Comm {
    /// The ranks of a communicator of a program that runs MPI itself. Collective.
    ///
    /// The communicator is duplicated, so messages cannot mix, and MPI is never finalized.
    /// Ending the job when one rank fails alone is then the program's own task.
    ///
    /// # Errors
    /// If MPI runs below `MPI_THREAD_FUNNELED`, or below `MPI_THREAD_MULTIPLE` and this is not its
    /// main thread; or if the communicator is an intercommunicator.
    pub fn from_mpi(communicator: &impl Communicator) -> Result<Self> {
        // SAFETY: a `Communicator` holds a live handle.
        unsafe { Self::from_raw_mpi(communicator.as_raw()) }
    }

    /// [`from_mpi`](Self::from_mpi) for a handle from C.
    ///
    /// # Safety
    /// `handle` must be a live communicator of the MPI that this crate was built with.
    pub unsafe fn from_raw_mpi(handle: MpiHandle) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(OverMpi::unwatched(unsafe { Duplicate::of(handle) }?).comm())
    }

    /// A new MPI communicator of the same ranks, for another library, whose messages then cannot
    /// mix with ours. Collective.
    ///
    /// # Errors
    /// If the ranks are in-process ones.
    pub fn duplicate_mpi(&self) -> Result<MpiComm> {
        // MPI's own collective would wait for ever for a rank that is elsewhere.
        self.next_step("duplicate_mpi");
        let handle = self.agree(self.0.transport.mpi_handle().ok_or_else(|| {
            error!(
                Comm,
                "Comm::duplicate_mpi: in-process ranks have no MPI communicator; use `run`"
            )
        }))?;
        // SAFETY: the transport keeps its handle live for as long as MPI runs.
        unsafe { Duplicate::of(handle) }.map(MpiComm)
    }
}

/// C's `MPI_Comm`.
pub type MpiHandle = ffi::MPI_Comm;

/// A communicator from [`Comm::duplicate_mpi`], which is freed when this is dropped.
pub struct MpiComm(Duplicate);

impl MpiComm {
    /// The handle, which stays this object's own.
    ///
    /// # Errors
    /// If MPI has ended, or this is not the thread that may call it.
    pub fn handle(&self) -> Result<MpiHandle> {
        self.0.is_usable().then(|| self.0.handle()).ok_or_else(|| {
            error!(Comm, "an MPI communicator was used on another thread, or after MPI had ended")
        })
    }
}

impl fmt::Debug for MpiComm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MpiComm(rank {} of {})", self.0.rank, self.0.size)
    }
}
