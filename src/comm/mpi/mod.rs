//! Ranks as MPI processes.

mod duplicate;
mod session;
mod transport;
mod watchdog;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) use duplicate::Duplicate;
use mpi::raw::AsRaw;
use mpi::traits::CommunicatorCollectives;
use mpi::{Threading, environment};
use session::Session;
use transport::OverMpi;

use super::Comm;
use super::launcher::refuse_unrelated_copies;
use crate::error::{Result, error};

/// Starts MPI, runs `job` on the world's ranks, and ends MPI.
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
    let world = Session::open(unsafe { Duplicate::of(universe.world().as_raw()) }?);
    let (comm, rank) = (OverMpi::comm(&world), world.comm.rank);
    let is_alone = comm.size() == 1;
    if is_alone {
        refuse_unrelated_copies("use the mpirun of the MPI that it was built with")?;
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| job(&comm)));
    let error = outcome.as_ref().ok().and_then(|result| result.as_ref().err());
    match error {
        _ if is_alone => {}
        Some(error) if !error.is_shared() => {
            world.comm.abort(&format!("rank {rank} failed: {error}"))
        }
        None if outcome.is_err() => world.comm.abort(&format!("rank {rank} panicked")),
        _ => {}
    }
    Session::close_all(error);
    // An abort must find the other ranks here, not inside `MPI_Finalize`.
    universe.world().barrier();
    drop(universe);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// The ranks of `duplicate`.
pub(super) fn open(duplicate: Duplicate) -> Comm {
    OverMpi::comm(&Session::open(duplicate))
}

/// Whether the program has promised MPI that it runs one thread.
pub(super) fn is_single_threaded() -> bool {
    environment::is_initialized()
        && !environment::is_finalized()
        && environment::threading_support() == Threading::Single
}
