//! An MPI communicator of our own.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use mpi::{Threading, environment, ffi};

use crate::error::{Result, error};

/// A live intracommunicator on which MPI's errors are fatal.
pub(in crate::comm) struct Duplicate {
    handle: ffi::MPI_Comm,
    /// The one thread that may call MPI, unless all may.
    thread: Option<ThreadId>,
    is_freed: AtomicBool,
    pub rank: usize,
    pub size: usize,
}

// SAFETY: the handle is only used where `is_usable` allows it.
unsafe impl Send for Duplicate {}
// SAFETY: as for `Send`.
unsafe impl Sync for Duplicate {}

impl Duplicate {
    /// Collective.
    ///
    /// # Safety
    /// While MPI runs, `original` must be a live communicator or the null one.
    pub unsafe fn of(original: ffi::MPI_Comm) -> Result<Self> {
        let thread = calling_thread()?;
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
        let is_freed = AtomicBool::new(false);
        Ok(Self { handle, thread, is_freed, rank: rank as usize, size: size as usize })
    }

    pub fn is_usable(&self) -> bool {
        !self.is_freed.load(Relaxed) && self.may_call_mpi()
    }

    fn may_call_mpi(&self) -> bool {
        self.thread.is_none_or(|only| only == thread::current().id())
            && !environment::is_finalized()
    }

    /// Does nothing if the communicator is not usable.
    pub fn free(&self) {
        if self.may_call_mpi() && !self.is_freed.swap(true, Relaxed) {
            // SAFETY: the handle is live and ours. The standard calls this collective, but expects
            // it to be local, as it is in Open MPI and MPICH.
            unsafe { ffi::MPI_Comm_free(&mut self.handle()) };
        }
    }

    pub fn handle(&self) -> ffi::MPI_Comm {
        self.handle
    }

    /// Ends the whole job with a message.
    pub fn abort(&self, reason: &str) -> ! {
        // One write, so that the lines of several ranks do not mix.
        let line = format!("error: {reason}\n");
        eprint!("{line}");
        #[cfg(unix)]
        let_the_launcher_read();
        if self.may_call_mpi() {
            // SAFETY: MPI is running, and this thread may call it.
            unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, 1) };
        }
        std::process::abort()
    }
}

impl Drop for Duplicate {
    fn drop(&mut self) {
        self.free();
    }
}

/// Waits for the pipe of standard error to empty, since MPICH's launcher drops what is still in
/// it when the abort arrives.
#[cfg(unix)]
fn let_the_launcher_read() {
    const MOST_MILLISECONDS: usize = 2000;
    for _ in 0..MOST_MILLISECONDS {
        let mut unread: libc::c_int = 0;
        // SAFETY: this request writes one `int`, or fails.
        unsafe { libc::ioctl(libc::STDERR_FILENO, libc::FIONREAD, &mut unread) };
        if unread == 0 {
            return;
        }
        thread::sleep(std::time::Duration::from_millis(1));
    }
}

/// Checks that this thread may call MPI, and returns it if no other may. `MPI_THREAD_SERIALIZED`
/// counts as funneled, since nothing would keep two threads from calling at once.
fn calling_thread() -> Result<Option<ThreadId>> {
    if !environment::is_initialized() || environment::is_finalized() {
        return Err(error!(Comm, "Comm::from_mpi: MPI is not running"));
    }
    let (level, mut is_main) = (environment::threading_support(), 0);
    // SAFETY: MPI is running, and any thread may ask this.
    unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
    if level < Threading::Multiple && is_main == 0 {
        return Err(error!(
            Comm,
            "Comm::from_mpi: MPI runs at thread level {level:?}; call from its main thread, or \
             start it with MPI_THREAD_MULTIPLE"
        ));
    }
    Ok((level < Threading::Multiple).then(|| thread::current().id()))
}
