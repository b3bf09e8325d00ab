//! Ranks and messages. Only this module names `mpi`.

mod collective;
mod in_process;
mod journal;
mod launch;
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

#[cfg(feature = "mpi")]
pub use self::mpi::{MpiComm, MpiHandle};
use journal::Step;
pub use launch::{run, run_in_process};
pub(crate) use route::Route;
pub(crate) use transport::Pending;
use transport::{Message, Transport};

/// MPI counts in `int`, so longer messages travel in pieces. Unit tests cross the limit cheaply.
const MAX_MESSAGE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 30 };

/// One rank's handle on a group of ranks.
///
/// A *collective* call must be made by every rank, in the same order. It must also be made on
/// the thread that got the communicator, and panics on any other.
#[derive(Clone)]
pub struct Comm(Arc<Endpoint>);

struct Endpoint {
    rank: usize,
    size: usize,
    transport: Box<dyn Transport>,
    thread: ThreadId,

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
    fn new(rank: usize, size: usize, transport: Box<dyn Transport>) -> Self {
        Self(Arc::new(Endpoint {
            rank,
            size,
            transport,
            thread: thread::current().id(),

            messages_sent: AtomicU64::new(0),
            bytes_sent: AtomicU64::new(0),
        }))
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

    pub(crate) fn is_same_as(&self, other: &Comm) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Opens a collective operation. `call` tells it from others, by what all ranks give alike.
    fn next_step(&self, call: impl Hash) -> Step {
        assert!(
            thread::current().id() == self.0.thread,
            "a collective call was made on another thread than the communicator's own"
        );
        self.0.transport.journal().take_step(call)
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

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Comm(rank {} of {})", self.rank(), self.size())
    }
}
