//! The part of hypre's C interface that is used, for its default build: `int` and `double`.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use std::thread::{self, ThreadId};

use crate::error::{ensure, error};
use crate::{MpiHandle, Result};

pub type Int = c_int;
/// Any of hypre's objects.
pub type Handle = *mut c_void;

pub const PARCSR: Int = 5555;

#[link(name = "HYPRE")]
unsafe extern "C" {
    fn HYPRE_DescribeError(status: Int, text: *mut c_char);
    fn HYPRE_ClearAllErrors() -> Int;

    pub fn HYPRE_IJMatrixCreate(
        comm: MpiHandle,
        first_row: Int,
        last_row: Int,
        first_column: Int,
        last_column: Int,
        matrix: *mut Handle,
    ) -> Int;
    pub fn HYPRE_IJMatrixSetObjectType(matrix: Handle, kind: Int) -> Int;
    pub fn HYPRE_IJMatrixSetDiagOffdSizes(
        matrix: Handle,
        diagonal: *const Int,
        off_diagonal: *const Int,
    ) -> Int;
    pub fn HYPRE_IJMatrixInitialize(matrix: Handle) -> Int;
    pub fn HYPRE_IJMatrixSetValues(
        matrix: Handle,
        row_count: Int,
        lengths: *mut Int,
        rows: *const Int,
        columns: *const Int,
        values: *const f64,
    ) -> Int;
    pub fn HYPRE_IJMatrixAssemble(matrix: Handle) -> Int;
    pub fn HYPRE_IJMatrixGetObject(matrix: Handle, object: *mut Handle) -> Int;
    pub fn HYPRE_IJMatrixDestroy(matrix: Handle) -> Int;

    pub fn HYPRE_IJVectorCreate(comm: MpiHandle, first: Int, last: Int, vector: *mut Handle)
    -> Int;
    pub fn HYPRE_IJVectorSetObjectType(vector: Handle, kind: Int) -> Int;
    pub fn HYPRE_IJVectorInitialize(vector: Handle) -> Int;
    pub fn HYPRE_IJVectorSetValues(
        vector: Handle,
        count: Int,
        rows: *const Int,
        values: *const f64,
    ) -> Int;
    pub fn HYPRE_IJVectorGetValues(
        vector: Handle,
        count: Int,
        rows: *const Int,
        values: *mut f64,
    ) -> Int;
    pub fn HYPRE_IJVectorAssemble(vector: Handle) -> Int;
    pub fn HYPRE_IJVectorGetObject(vector: Handle, object: *mut Handle) -> Int;
    pub fn HYPRE_IJVectorDestroy(vector: Handle) -> Int;
    pub fn HYPRE_ParVectorSetConstantValues(vector: Handle, value: f64) -> Int;

    pub fn HYPRE_BoomerAMGCreate(solver: *mut Handle) -> Int;
    pub fn HYPRE_BoomerAMGSetMaxIter(solver: Handle, cycles: Int) -> Int;
    pub fn HYPRE_BoomerAMGSetTol(solver: Handle, tolerance: f64) -> Int;
    pub fn HYPRE_BoomerAMGSetNumFunctions(solver: Handle, count: Int) -> Int;
    pub fn HYPRE_BoomerAMGSetMinCoarseSize(solver: Handle, rows: Int) -> Int;
    pub fn HYPRE_BoomerAMGSetRelaxType(solver: Handle, smoother: Int) -> Int;
    pub fn HYPRE_BoomerAMGSetCycleRelaxType(solver: Handle, smoother: Int, part: Int) -> Int;
    pub fn HYPRE_BoomerAMGSetCycleNumSweeps(solver: Handle, sweeps: Int, part: Int) -> Int;
    pub fn HYPRE_BoomerAMGSetup(solver: Handle, a: Handle, b: Handle, x: Handle) -> Int;
    pub fn HYPRE_BoomerAMGSolve(solver: Handle, a: Handle, b: Handle, x: Handle) -> Int;
    pub fn HYPRE_BoomerAMGDestroy(solver: Handle) -> Int;
}

/// Starts hypre, once, and forgets any error that other users of it left. It has global state and
/// no locks, so only the first thread to get here may use it.
pub fn enter() -> Result<()> {
    static USER: OnceLock<ThreadId> = OnceLock::new();
    let user = USER.get_or_init(|| {
        // SAFETY: both names are C strings, and both functions take nothing and return a status.
        unsafe {
            // Releases differ in which of the two they export.
            let found = [c"HYPRE_Initialize", c"HYPRE_Init"]
                .map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
            if let Some(start) = found.into_iter().find(|address| !address.is_null()) {
                std::mem::transmute::<*mut c_void, extern "C" fn() -> Int>(start)();
            }
        }
        thread::current().id()
    });
    ensure!(*user == thread::current().id(), "BoomerAmg: another thread is using hypre");
    // SAFETY: this is hypre's one thread.
    unsafe { HYPRE_ClearAllErrors() };
    Ok(())
}

/// Turns a status into an error. hypre's status is sticky, so that of a run's last call will do.
///
/// # Safety
/// This thread must have passed [`enter`].
pub unsafe fn check(task: &str, status: Int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    let mut text = [0; 256];
    // SAFETY: hypre writes one short, terminated phrase, and this is its one thread.
    let cause = unsafe {
        HYPRE_DescribeError(status, text.as_mut_ptr());
        HYPRE_ClearAllErrors();
        std::ffi::CStr::from_ptr(text.as_ptr()).to_string_lossy()
    };
    Err(error!(Breakdown, "BoomerAmg: hypre failed to {task}: {}", cause.trim()))
}
