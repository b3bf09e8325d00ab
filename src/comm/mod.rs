//! Ranks and messages. Only this module names `mpi`.

mod collective;
#[cfg(any(feature = "mpi", docsrs))]
mod embedding;
mod in_process;
mod job;
mod journal;
mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
mod route;
mod transport;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use bytemuck::Pod;

#[cfg(any(feature = "mpi", docsrs))]
pub use embedding::{MpiComm, MpiHandle};
use in_process::World;
pub use job::{run, run_in_process};
use journal::Step;
pub(crate) use launcher::Launch;
pub(crate) use route::Route;
pub(crate) use transport::Pending;
use transport::{Message, Transport};

/// MPI counts in `int`, so longer messages travel in pieces. Unit tests cross the limit cheaply.
const MAX_MESSAGE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 30 };

/// One rank's handle on a group of ranks, like an MPI communicator. Clones share it.
///
/// Get one from [`run`], [`run_in_process`], [`Comm::serial`], or with the feature `mpi` from
/// `Comm::from_mpi`.
///
/// A *collective* call must be made by every rank, in the same order. Unless the communicator is
/// serial, it must also be made on the thread that got the communicator, and panics on any other.
///
/// ```
/// // Three ranks, here as threads, number their 10, 11 and 12 cells one after another.
/// let first_cells = sparsemble::run_in_process(3, |comm| {
///     let cells = 10 + comm.rank();
///     assert_eq!(comm.all_reduce(cells, |a, b| a + b), 33);
///     Ok(comm.all_gather(cells)[..comm.rank()].iter().sum::<usize>())
/// })?;
/// assert_eq!(first_cells, [0, 10, 21]);
/// # Ok::<(), sparsemble::Error>(())
/// ```
#[derive(Clone)]
pub struct Comm(Arc<Endpoint>);

struct Endpoint {
    rank: usize,
    size: usize,
    transport: Box<dyn Transport>,
    /// The only thread that may make collective calls, if there is such a limit.
    thread: Option<ThreadId>,
    messages_sent: AtomicU64,
    bytes_sent: AtomicU64,
}

/// What a rank has sent to other ranks so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The number of messages.
    pub messages: u64,
    /// Their total length.
    pub bytes: u64,
}

impl Comm {
    /// A communicator of one rank, like `MPI_COMM_SELF`. It needs no MPI and no [`run`], and may be
    /// kept for any time and used on any thread.
    pub fn serial() -> Self {
        Self::for_thread(None, 0, 1, World::new(1).transport(0))
    }

    fn new(rank: usize, size: usize, transport: Box<dyn Transport>) -> Self {
        Self::for_thread(Some(thread::current().id()), rank, size, transport)
    }

    fn for_thread(
        thread: Option<ThreadId>,
        rank: usize,
        size: usize,
        transport: Box<dyn Transport>,
    ) -> Self {
        let (messages_sent, bytes_sent) = Default::default();
        Self(Arc::new(Endpoint { rank, size, transport, thread, messages_sent, bytes_sent }))
    }

    /// This rank's number, from zero.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// What this rank has sent through this communicator.
    pub fn traffic(&self) -> Traffic {
        Traffic {
            messages: self.0.messages_sent.load(Relaxed),
            bytes: self.0.bytes_sent.load(Relaxed),
        }
    }

    /// States that every rank has the same `value` here, such as the options of a collective call.
    /// Collective.
    ///
    /// It sends nothing, but mixes the value into the hash that matches later messages. If the ranks
    /// differ, the job ends with a message at their next exchange, as it does for different calls.
    pub fn assert_same(&self, value: impl Hash) {
        self.next_step(("assert_same", value));
    }

    /// Ends the use of this communicator and its clones, and frees its MPI communicator, if any.
    /// Collective.
    ///
    /// It checks that the ranks have made the same calls. Objects made with the communicator can
    /// still be read and dropped, but a collective call on them panics. Closing twice is harmless,
    /// and so is never closing.
    pub fn close(&self) {
        self.assert_own_thread();
        self.0.transport.close();
    }

    pub(crate) fn is_same_as(&self, other: &Comm) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Opens a collective operation. `call` identifies it, and must be equal on all ranks.
    fn next_step(&self, call: impl Hash) -> Step {
        self.assert_own_thread();
        let mut journal = self.0.transport.journal();
        let step = (!journal.has_left()).then(|| journal.take_step(call));
        drop(journal);
        step.expect("a communicator was used after it was closed, or after MPI had ended")
    }

    fn assert_own_thread(&self) {
        assert!(
            self.0.thread.is_none_or(|own| own == thread::current().id()),
            "a collective call was made on another thread than the communicator's own"
        );
    }

    /// Starts messages of any length. Empty ones are not sent.
    ///
    /// # Safety
    /// As for [`Transport::post`].
    unsafe fn post<'a, T: Pod>(
        &self,
        step: Step,
        sends: impl IntoIterator<Item = (usize, &'a [T])>,
        receives: impl IntoIterator<Item = (usize, &'a mut [T])>,
    ) -> Box<dyn Pending> {
        let mut outgoing = Vec::new();
        for (peer, items) in sends {
            for piece in bytemuck::cast_slice::<T, u8>(items).chunks(MAX_MESSAGE_BYTES) {
                outgoing.push(Message { peer, bytes: std::ptr::from_ref(piece).cast_mut() });
                if peer != self.rank() {
                    self.0.messages_sent.fetch_add(1, Relaxed);
                    self.0.bytes_sent.fetch_add(piece.len() as u64, Relaxed);
                }
            }
        }
        let mut incoming = Vec::new();
        for (peer, items) in receives {
            let pieces = bytemuck::cast_slice_mut::<T, u8>(items).chunks_mut(MAX_MESSAGE_BYTES);
            incoming.extend(pieces.map(|piece| Message { peer, bytes: piece }));
        }
        // SAFETY: the caller's promise.
        unsafe { self.0.transport.post(step, &outgoing, incoming) }
    }

    /// Sends, receives and waits.
    fn transfer<'a, T: Pod>(
        &self,
        step: Step,
        sends: impl IntoIterator<Item = (usize, &'a [T])>,
        receives: impl IntoIterator<Item = (usize, &'a mut [T])>,
    ) {
        // SAFETY: the borrows last until the wait is over.
        unsafe { self.post(step, sends, receives) }.wait();
    }
}

/// Whether the program has promised MPI that it runs one thread.
pub(crate) fn is_single_threaded() -> bool {
    #[cfg(feature = "mpi")]
    return mpi::is_single_threaded();
    #[cfg(not(feature = "mpi"))]
    false
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Comm(rank {} of {})", self.rank(), self.size())
    }
}
