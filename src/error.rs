//! The one error type, which can travel between ranks.

use std::fmt;

use bytemuck::{CheckedBitPattern, NoUninit};

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that recover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u64)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Arguments or file contents that break the call's contract.
    InvalidInput,
    /// A value was aimed at an entry outside the graph; see [`Error::entry`].
    MissingEntry,
    /// An id that no rank owns, or that this rank must own and does not.
    Unowned,
    /// A cell's closure or CUDA function failed; see [`Error::cell_id`].
    CellFailed,
    /// A count or an index does not fit its integer type.
    Overflow,
    /// An allocation failed.
    OutOfMemory,
    /// The GPU, its driver or NVRTC is absent or failed.
    Device,
    /// CUDA source did not compile.
    Compile,
    /// The job was started wrongly, or one of its ranks left early.
    Comm,
    /// A file could not be read or written.
    Io,
    /// An iterative method ran out of iterations.
    NotConverged,
    /// An iterative method met a singular or indefinite operator, or a NaN.
    Breakdown,
}

/// A failure, with a message that gives the operation, the indices and the usual cure.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(Details, String)>);

/// Marks a detail that an error does not have.
const UNKNOWN: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(C)]
struct Details {
    kind: ErrorKind,
    entry: [u64; 2],
    cell_id: u64,
    /// The rank that raised the error, once every rank has it.
    shared_by: u64,
}

impl Error {
    /// An error known to this rank alone, until [`Comm::agree`](crate::Comm::agree) shares it.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let details = Details { kind, entry: [UNKNOWN; 2], cell_id: UNKNOWN, shared_by: UNKNOWN };
        Self(Box::new((details, message.into())))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0.kind
    }

    /// The global row and column of a [`ErrorKind::MissingEntry`].
    pub fn entry(&self) -> Option<(u64, u64)> {
        let [row, column] = self.0.0.entry;
        (row != UNKNOWN).then_some((row, column))
    }

    /// The id of the cell of a [`ErrorKind::CellFailed`].
    pub fn cell_id(&self) -> Option<u64> {
        (self.kind() == ErrorKind::CellFailed).then_some(self.0.0.cell_id)
    }

    /// Whether every rank has this error, so that all can recover together.
    pub fn is_shared(&self) -> bool {
        self.0.0.shared_by != UNKNOWN
    }

    pub(crate) fn at_entry(mut self, row: u64, column: u64) -> Self {
        self.0.0.entry = [row, column];
        self
    }

    pub(crate) fn in_cell(mut self, id: u64) -> Self {
        self.0.0.cell_id = id;
        self
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        [bytemuck::bytes_of(&self.0.0), self.0.1.as_bytes()].concat()
    }

    /// The error that `rank` sent to every rank.
    pub(crate) fn from_bytes(bytes: &[u8], rank: usize) -> Self {
        let (details, message) = bytes.split_at(size_of::<Details>());
        let details =
            Details { shared_by: rank as u64, ..bytemuck::checked::pod_read_unaligned(details) };
        Self(Box::new((details, String::from_utf8_lossy(message).into_owned())))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

/// The message too, since this is what `main` prints when it returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{:?}]", self.0.1, self.kind())
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] of the named kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`ErrorKind::InvalidInput`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!(InvalidInput, $($message)+));
        }
    };
}

pub(crate) use {ensure, error};
