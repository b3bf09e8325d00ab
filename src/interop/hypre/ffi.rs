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

    // These swap two items of hypre's integer, global index and value. Their positions are passed
    // in 64 bits, which an integer of either width can read.
    fn hypre_swap(items: *mut c_void, i: i64, j: i64);
    fn hypre_BigSwap(items: *mut c_void, i: i64, j: i64);
    fn hypre_swap_c(items: *mut c_void, i: i64, j: i64);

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

// hypre renamed `HYPRE_Init`, and a release has only one of the two names. Weak references let the
// linker find that one, in a static or a shared library, and leave the other null. Stable Rust has
// no attribute for them.
std::arch::global_asm!(
    ".weak HYPRE_Initialize, HYPRE_Init",
    ".pushsection .data.rel.ro.sparsemble_hypre_initializers, \"aw\"",
    ".balign 8",
    ".globl sparsemble_hypre_initializers",
    ".hidden sparsemble_hypre_initializers",
    "sparsemble_hypre_initializers: .dc.a HYPRE_Initialize, HYPRE_Init",
    ".popsection",
);

unsafe extern "C" {
    #[link_name = "sparsemble_hypre_initializers"]
    safe static INITIALIZERS: [Option<unsafe extern "C" fn() -> Int>; 2];
}

/// The size of the items that `swap` exchanges. hypre has no call that tells how it was built.
fn bits_of(swap: unsafe extern "C" fn(*mut c_void, i64, i64)) -> usize {
    /// Room for two complex numbers in quadruple precision.
    #[repr(align(16))]
    struct Items([u8; 64]);
    let mut items = Items(std::array::from_fn(|k| k as u8));
    // SAFETY: there is room for two items of any of hypre's types, and `swap` touches nothing else.
    unsafe { swap(items.0.as_mut_ptr().cast(), 0, 1) };
    // The first byte is now the one that began the second item.
    8 * usize::from(items.0[0])
}

fn start() -> Result<()> {
    let [integer, index, value] = [hypre_swap, hypre_BigSwap, hypre_swap_c].map(bits_of);
    ensure!(
        [integer, index, value] == [32, 32, 64],
        "BoomerAmg: the linked hypre has {integer}-bit integers, {index}-bit global indices and \
         {value}-bit values, but they must have 32, 32 and 64 bits; link its default build, such as \
         Debian's libhypre-dev"
    );
    let initialize = INITIALIZERS.into_iter().flatten().next().ok_or_else(|| {
        error!(InvalidInput, "BoomerAmg: the linked hypre has no HYPRE_Init; link a newer release")
    })?;
    // SAFETY: no other thread has entered, and `check` is given the status of hypre's own call.
    unsafe {
        HYPRE_ClearAllErrors();
        check("start", initialize())
    }
}

/// Starts hypre, once, and forgets any error that other users of it left. It has global state and
/// no locks, so only the first thread to get here may use it.
pub fn enter() -> Result<()> {
    static USER: OnceLock<Result<ThreadId>> = OnceLock::new();
    let user = USER.get_or_init(|| start().map(|()| thread::current().id())).clone()?;
    ensure!(user == thread::current().id(), "BoomerAmg: another thread is using hypre");
    // SAFETY: this is hypre's one thread.
    unsafe { HYPRE_ClearAllErrors() };
    Ok(())
}

/// Turns a status into an error. hypre keeps its error flags until they are cleared, so checking
/// the last of several calls covers them all.
///
/// # Safety
/// This thread must be in [`enter`], or have passed it.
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
