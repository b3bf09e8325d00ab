//! Ranks as threads of one process.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};

use super::Comm;
use super::transport::{Message, Pending, Step, Transport, different_calls, left_early};
use crate::error::{Error, ErrorKind};

/// What the ranks of one job share.
pub(super) struct World {
    mailboxes: Vec<Mailbox>,
    /// Why the job ended early.
    failure: OnceLock<Error>,
}

#[derive(Default)]
struct Mailbox {
    letters: Mutex<VecDeque<Letter>>,
    changed: Condvar,
    /// How many steps the rank took, once it has returned.
    left_after: OnceLock<Step>,
}

struct Letter {
    from: usize,
    step: Step,
    bytes: Vec<u8>,
}

/// Unwinds a rank that waits for a message that will never come.
pub(super) struct Stranded;

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, VecDeque<Letter>> {
        self.letters.lock().expect("no rank panics while it holds a mailbox")
    }
}

impl World {
    pub fn new(size: usize) -> Arc<Self> {
        let mailboxes = (0..size).map(|_| Mailbox::default()).collect();
        Arc::new(Self { mailboxes, failure: OnceLock::new() })
    }

    /// The communicator of `rank`, for the calling thread.
    pub fn join(self: &Arc<Self>, rank: usize) -> Comm {
        Comm::new(rank, self.mailboxes.len(), Arc::new(InProcess { world: self.clone(), rank }))
    }

    pub fn leave(&self, comm: &Comm) {
        self.mailboxes[comm.rank()].left_after.get_or_init(|| comm.steps_taken());
        self.wake_all();
    }

    pub fn abort(&self, error: Error) {
        self.failure.get_or_init(|| error);
        self.wake_all();
    }

    /// Why the job failed, to be asked when all ranks have ended.
    pub fn failure(&self) -> Option<Error> {
        let steps = || self.mailboxes.iter().map(|mailbox| mailbox.left_after.get());
        let early = steps().position(|taken| taken < steps().max().flatten());
        let left_early = || early.map(|rank| Error::new(ErrorKind::Comm, left_early(rank)));
        self.failure.get().cloned().or_else(left_early)
    }

    fn wake_all(&self) {
        for mailbox in &self.mailboxes {
            // Taking the lock keeps the news from falling between a rank's check and its sleep.
            let _letters = mailbox.lock();
            mailbox.changed.notify_all();
        }
    }

    fn receive(&self, rank: usize, from: usize, step: Step) -> Vec<u8> {
        let mailbox = &self.mailboxes[rank];
        let mut letters = mailbox.lock();
        loop {
            let found = letters.iter().position(|l| l.from == from && l.step == step);
            if let Some(letter) = found.and_then(|position| letters.remove(position)) {
                return letter.bytes;
            }
            if self.failure.get().is_some() || self.mailboxes[from].left_after.get().is_some() {
                drop(letters);
                self.abort(Error::new(ErrorKind::Comm, left_early(from)));
                resume_unwind(Box::new(Stranded));
            }
            letters = mailbox.changed.wait(letters).expect("as in `Mailbox::lock`");
        }
    }
}

#[derive(Clone)]
struct InProcess {
    world: Arc<World>,
    rank: usize,
}

impl Transport for InProcess {
    unsafe fn post(
        &self,
        step: Step,
        sends: &[Message],
        receives: Vec<Message>,
    ) -> Box<dyn Pending> {
        for message in sends {
            // SAFETY: the caller keeps the bytes alive and unchanged.
            let bytes = unsafe { &*message.bytes }.to_vec();
            let mailbox = &self.world.mailboxes[message.peer];
            mailbox.lock().push_back(Letter { from: self.rank, step, bytes });
            mailbox.changed.notify_all();
        }
        Box::new(Expected { by: self.clone(), step, receives })
    }
}

struct Expected {
    by: InProcess,
    step: Step,
    receives: Vec<Message>,
}

impl Pending for Expected {
    fn poll(&mut self) {}

    fn wait(&mut self) {
        for message in self.receives.drain(..) {
            let bytes = self.by.world.receive(self.by.rank, message.peer, self.step);
            assert!(
                bytes.len() == message.bytes.len(),
                "{}",
                different_calls(message.peer, self.by.rank)
            );
            // SAFETY: the caller of `post` keeps the bytes alive and leaves them to us.
            unsafe { &mut *message.bytes }.copy_from_slice(&bytes);
        }
    }
}
