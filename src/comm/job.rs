//! Starting and ending a job.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use super::Comm;
use super::in_process::{PeerFailed, World};
use super::launcher;
use crate::error::{Result, ensure, error};

/// Runs `job` as this process's rank: under MPI with the feature `mpi`, else as the only rank.
///
/// MPI is started before and ended after, so call this once. An error that every rank has is
/// returned. If one of several ranks panics, returns an error of its own, returns while the others
/// still communicate, or makes other collective calls than they do, the job is aborted with a
/// message.
///
/// With `SPARSEMBLE_INDEPENDENT=1` in the environment, MPI is not started and the process is a job
/// of its own, whatever launched it.
///
/// # Errors
/// Besides those of `job`: if it is started as one of several ranks, but was built without `mpi`
/// or with another MPI than the launcher's.
pub fn run<T>(job: impl FnOnce(&Comm) -> Result<T>) -> Result<T> {
    if launcher::is_task_farm() {
        return job(&Comm::serial());
    }
    #[cfg(feature = "mpi")]
    return super::mpi::run(job);
    #[cfg(not(feature = "mpi"))]
    {
        launcher::refuse_unrelated_copies(
            "build with `--features mpi`, or start it without mpirun",
        )?;
        job(&Comm::serial())
    }
}

/// Runs `job` on `ranks` threads of this process, each a rank, and returns their results in rank
/// order. It needs no MPI, which suits tests of distributed code.
///
/// The job ends as under [`run`], except that the error is returned, or the panic resumed, in
/// place of an abort.
pub fn run_in_process<T: Send>(
    ranks: usize,
    job: impl Fn(&Comm) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    ensure!(ranks > 0, "run_in_process: a job needs at least one rank");
    let world = World::new(ranks);
    let run_rank = |rank| {
        let comm = world.join(rank);
        let outcome = catch_unwind(AssertUnwindSafe(|| job(&comm)));
        match &outcome {
            Ok(Err(error)) if !error.is_shared() => world.abort(error.clone()),
            Ok(result) => world.leave(rank, result.as_ref().err()),
            Err(_) => world.abort(error!(Comm, "rank {rank} panicked")),
        }
        outcome
    };
    let outcomes: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..ranks).map(|rank| scope.spawn(move || run_rank(rank))).collect();
        threads.into_iter().map(|thread| thread.join().flatten()).collect()
    });

    let mut results = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(result) => results.push(result),
            Err(panic) if panic.is::<PeerFailed>() => {}
            Err(panic) => resume_unwind(panic),
        }
    }
    world.failure(0).map_or_else(|| results.into_iter().collect(), Err)
}
