//! Statuses, the last error, and the guard that keeps panics from crossing into C.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use sparsemble::{Error, ErrorKind, Result};

/// What a call returns: SPARSEMBLE_OK, or the kind of its failure.
pub type Status = i32;

pub const OK: Status = 0;
/// Arguments that break the call's contract, such as a null handle or a wrong length.
pub const INVALID_INPUT: Status = 1;
/// A value was aimed at an entry outside the matrix's pattern.
pub const MISSING_ENTRY: Status = 2;
/// An id that no rank owns, or that this rank must own and does not.
pub const UNOWNED: Status = 3;
/// A cell's callback or CUDA function failed.
pub const CELL_FAILED: Status = 4;
/// A count or an index does not fit its integer type.
pub const OVERFLOW: Status = 5;
pub const OUT_OF_MEMORY: Status = 6;
/// The GPU, its driver or NVRTC is absent or failed.
pub const DEVICE_FAILED: Status = 7;
/// CUDA source did not compile.
pub const COMPILE_FAILED: Status = 8;
/// MPI is absent or not running, or the communicator is of no use.
pub const COMM_FAILED: Status = 9;
pub const IO_FAILED: Status = 10;
/// A solver ran out of iterations, or stalled.
pub const NOT_CONVERGED: Status = 11;
/// A solver met a singular or indefinite matrix, or a NaN.
pub const BREAKDOWN: Status = 12;
/// A check inside the library failed. The objects of the call can only be destroyed.
pub const PANIC: Status = 13;

const KINDS: [(Status, ErrorKind); 12] = [
    (INVALID_INPUT, ErrorKind::InvalidInput),
    (MISSING_ENTRY, ErrorKind::MissingEntry),
    (UNOWNED, ErrorKind::Unowned),
    (CELL_FAILED, ErrorKind::CellFailed),
    (OVERFLOW, ErrorKind::Overflow),
    (OUT_OF_MEMORY, ErrorKind::OutOfMemory),
    (DEVICE_FAILED, ErrorKind::Device),
    (COMPILE_FAILED, ErrorKind::Compile),
    (COMM_FAILED, ErrorKind::Comm),
    (IO_FAILED, ErrorKind::Io),
    (NOT_CONVERGED, ErrorKind::NotConverged),
    (BREAKDOWN, ErrorKind::Breakdown),
];

/// A failure. What it does not have is -1.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Failure {
    status: Status,
    /// Whether every rank has this failure, so that all can recover together.
    is_shared: i32,
    /// The ids of a missing entry.
    row: i64,
    column: i64,
    /// The id of a cell that failed.
    cell: i64,
}

const NO_FAILURE: Failure = Failure { status: OK, is_shared: 0, row: -1, column: -1, cell: -1 };

thread_local! {
    static LAST: RefCell<(Failure, CString)> = RefCell::new((NO_FAILURE, CString::default()));
}

/// The message of this thread's last failure, or "". It is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_last_message() -> *const c_char {
    LAST.try_with(|last| last.borrow().1.as_ptr()).unwrap_or(c"".as_ptr())
}

/// This thread's last failure.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_last_failure() -> Failure {
    LAST.try_with(|last| last.borrow().0).unwrap_or(NO_FAILURE)
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Runs the body of an entry point. `body` must be a closure written there, since the message of
/// a failure takes the entry point's name from its type.
#[inline]
pub(crate) fn guard<F: FnOnce() -> Result<()>>(body: F) -> Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => OK,
        Ok(Err(error)) => record_error(type_name::<F>(), &error),
        Err(panic) => record_panic(type_name::<F>(), &*panic),
    }
}

#[cold]
fn record_error(closure: &str, error: &Error) -> Status {
    let known = KINDS.iter().find(|(_, kind)| *kind == error.kind());
    let (row, column) = error.entry().map_or((-1, -1), |(row, column)| (row as i64, column as i64));
    let failure = Failure {
        status: known.map_or(INVALID_INPUT, |(status, _)| *status),
        is_shared: error.is_shared().into(),
        row,
        column,
        cell: error.cell_id().map_or(-1, |id| id as i64),
    };
    // The library opens a message with its own name for the operation, which C does not have.
    let message = error.to_string();
    let opening = message.split_once(": ");
    let named = opening.filter(|(name, _)| name.contains("::") && !name.contains(' '));
    record(closure, failure, named.map_or(&message, |(_, rest)| rest))
}

#[cold]
fn record_panic(closure: &str, panic: &(dyn Any + Send)) -> Status {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    record(closure, Failure { status: PANIC, ..NO_FAILURE }, message.unwrap_or("panicked"))
}

fn record(closure: &str, failure: Failure, message: &str) -> Status {
    let entry_point = closure.rsplit("::").nth(1).unwrap_or(closure);
    let message = CString::new(format!("{entry_point}: {message}").replace('\0', " "));
    // A destructor that runs as the thread ends finds no storage left, and gets only the status.
    let _ = LAST.try_with(|last| last.replace((failure, message.unwrap_or_default())));
    failure.status
}

/// An error of the caller's own.
pub(crate) fn error_of(status: Status, message: &str) -> Error {
    let known = KINDS.iter().find(|(known, _)| *known == status);
    Error::new(known.map_or(ErrorKind::InvalidInput, |(_, kind)| *kind), message)
}

/// Builds an `InvalidInput` from a format string.
macro_rules! invalid {
    ($($message:tt)+) => {
        sparsemble::Error::new(sparsemble::ErrorKind::InvalidInput, format!($($message)+))
    };
}

/// Returns an `InvalidInput` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::status::invalid!($($message)+));
        }
    };
}

pub(crate) use {ensure, invalid};

/// An argument that must not be null.
pub(crate) fn required<T>(name: &str, argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| invalid!("`{name}` is null"))
}

/// An argument that must not be negative.
pub(crate) fn count(name: &str, value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| invalid!("`{name}` is {value}, but must not be negative"))
}

/// Writes a result that the caller may not want.
pub(crate) fn give<T>(place: Option<&mut T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}

/// # Safety
/// `pointer` must be null, or a C string that outlives the result.
pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    ensure!(!pointer.is_null(), "`{name}` is null");
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| invalid!("`{name}` is not UTF-8"))
}
