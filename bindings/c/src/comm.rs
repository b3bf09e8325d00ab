//! Communicators.

use std::ffi::{c_char, c_int};

use sparsemble::Comm;

use crate::handle::{CommHandle, Content, Handle};
use crate::status::{OK, Status, error_of, give, guard, text};

/// The ranks themselves are in every object.
struct Ranks;

impl Content for Ranks {
    const KIND: &'static str = "a communicator";
}

/// A communicator of one rank. It needs no MPI, and its objects may be used on any thread.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_comm_serial(comm: Option<&mut CommHandle>) -> Status {
    guard(|| {
        *Handle::clear("comm", comm)? = Handle::new(&Comm::serial(), Ranks);
        Ok(())
    })
}

/// A duplicate of the MPI communicator with this Fortran handle, which is what MPI_Comm_c2f and
/// mpi4py's py2f give. Collective.
///
/// Any thread level will do. Collective calls must then come from the thread that made this one.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_comm_from_fortran(
    mpi_comm: c_int,
    comm: Option<&mut CommHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("comm", comm);
        let ranks = linked::duplicate(mpi_comm)?;
        *ranks.agree(place)? = Handle::new(&ranks, Ranks);
        Ok(())
    })
}

/// This rank's number, from zero, and the number of ranks.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_comm_rank(
    comm: CommHandle,
    rank: Option<&mut c_int>,
    size: Option<&mut c_int>,
) -> Status {
    guard(|| {
        let comm = comm.comm("comm")?;
        give(rank, comm.rank() as c_int);
        give(size, comm.size() as c_int);
        Ok(())
    })
}

/// Makes one rank's failure that of all: each gets the status and message of the lowest rank
/// whose `status` is not SPARSEMBLE_OK. A status that is not one of ours becomes
/// SPARSEMBLE_INVALID_INPUT. Collective.
///
/// A rank that has failed may also call this in place of the collective call that the others are
/// making on objects of `comm`. Their call then does nothing, and returns this failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_comm_agree(
    comm: CommHandle,
    status: Status,
    message: *const c_char,
) -> Status {
    guard(|| {
        // SAFETY: the caller gives null or a string.
        let message = unsafe { text("message", message) }.unwrap_or("failed");
        comm.agree("comm", || if status == OK { Ok(()) } else { Err(error_of(status, message)) })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_comm_destroy(comm: CommHandle) {
    comm.destroy();
}

/// What MPI_Get_library_version says in the MPI that the library is linked to, or null if it was
/// built without MPI. It may be called before MPI_Init.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_mpi_library() -> *const c_char {
    linked::library()
}

#[cfg(feature = "mpi")]
mod linked {
    use std::ffi::{CString, c_char, c_int};
    use std::sync::LazyLock;

    use mpi::{environment, ffi};
    use sparsemble::{Comm, Error, ErrorKind, Result};

    pub fn duplicate(fortran: c_int) -> Result<Comm> {
        if !environment::is_initialized() || environment::is_finalized() {
            return Err(Error::new(ErrorKind::Comm, "MPI is not running; call MPI_Init first"));
        }
        // SAFETY: MPI is running. A handle is a pointer or an integer, so zero is a value of it.
        let (handle, unknown) = unsafe { (ffi::RSMPI_Comm_f2c(fortran), std::mem::zeroed()) };
        if handle == unknown {
            let message = format!("{fortran} is not the Fortran handle of an MPI communicator");
            return Err(Error::new(ErrorKind::Comm, message));
        }
        // SAFETY: the caller vouches for the communicator.
        unsafe { Comm::from_raw_mpi(handle) }
    }

    pub fn library() -> *const c_char {
        static VERSION: LazyLock<CString> = LazyLock::new(|| {
            let version = environment::library_version().unwrap_or_default();
            CString::new(version.replace('\0', "")).unwrap_or_default()
        });
        VERSION.as_ptr()
    }
}

#[cfg(not(feature = "mpi"))]
mod linked {
    use std::ffi::{c_char, c_int};

    use sparsemble::{Comm, Error, ErrorKind, Result};

    pub fn duplicate(_: c_int) -> Result<Comm> {
        let message = "this library was built without MPI; build it with `--features mpi`";
        Err(Error::new(ErrorKind::Comm, message))
    }

    pub fn library() -> *const c_char {
        std::ptr::null()
    }
}
