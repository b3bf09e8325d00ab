//! The public calls that pass MPI communicators in and out.
//!
//! docs.rs has no MPI to build with. Since rustdoc resolves signatures but not bodies, it can
//! document this file with stand-ins for the three names below.

use std::fmt;

#[cfg(feature = "mpi")]
use mpi::{ffi::MPI_Comm, topology::Communicator};

use super::Comm;
#[cfg(feature = "mpi")]
use super::mpi::Duplicate;
use crate::error::{Result, error};
#[cfg(not(feature = "mpi"))]
use stand_ins::{Communicator, Duplicate, MPI_Comm};

#[cfg(not(feature = "mpi"))]
mod stand_ins {
    pub trait Communicator {}
    pub struct Duplicate(*mut ());
    #[expect(non_camel_case_types)]
    pub struct MPI_Comm;

    // SAFETY: it is never made, and only has to show the same traits as the real one.
    unsafe impl Send for Duplicate {}
    // SAFETY: as for `Send`.
    unsafe impl Sync for Duplicate {}
}

/// These calls need the feature `mpi`.
impl Comm {
    /// The ranks of a communicator of the `mpi` crate, in a program that runs MPI itself.
    /// Collective.
    ///
    /// The communicator is duplicated, so messages cannot mix, and MPI is never finalized. The
    /// duplicate is freed by [`close`](Self::close), or some time after the last object that uses it
    /// is dropped. Ranks that make different calls on it abort the job with a message, and so do
    /// ranks that wait for one that has closed it, dropped it or called `MPI_Finalize`.
    ///
    /// Every thread level will do. At `MPI_THREAD_SINGLE`, devices default to one host thread.
    ///
    /// ```no_run
    /// # #[cfg(feature = "mpi")] {
    /// let universe = mpi::initialize().unwrap();
    /// let comm = sparsemble::Comm::from_mpi(&universe.world())?;
    /// assert_eq!(comm.all_reduce(1, |a, b| a + b), comm.size());
    /// comm.close();
    /// # }
    /// # Ok::<(), sparsemble::Error>(())
    /// ```
    ///
    /// # Errors
    /// If MPI runs below `MPI_THREAD_MULTIPLE` and this is not its main thread, or if the
    /// communicator is an intercommunicator.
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
        Ok(super::mpi::open(unsafe { Duplicate::of(handle) }?))
    }

    /// A new MPI communicator of the same ranks, for another library, whose messages then cannot
    /// mix with ours. Collective.
    ///
    /// # Errors
    /// If the ranks are not MPI processes.
    pub fn duplicate_mpi(&self) -> Result<MpiComm> {
        // MPI's own collective would hang if some rank were making another call.
        self.next_step("duplicate_mpi");
        let handle = self.agree(self.0.transport.mpi_handle().ok_or_else(|| {
            error!(
                Comm,
                "Comm::duplicate_mpi: serial and in-process ranks have no MPI communicator; \
                 use `run` or `Comm::from_mpi`"
            )
        }))?;
        // SAFETY: the transport keeps its handle live until it is closed, which `agree` checks.
        unsafe { Duplicate::of(handle) }.map(MpiComm)
    }
}

/// C's `MPI_Comm`. Needs the feature `mpi`.
pub type MpiHandle = MPI_Comm;

/// A communicator from [`Comm::duplicate_mpi`], which is freed when this is dropped. Needs the
/// feature `mpi`.
pub struct MpiComm(Duplicate);

impl MpiComm {
    /// The handle, which this object still owns.
    ///
    /// # Errors
    /// If MPI has ended, or this thread may not call it.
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
