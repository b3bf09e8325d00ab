//! Ranks as threads of one process.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};

use super::Comm;
use super::journal::{Journal, LONG_WAIT, Step};
use super::transport::{Message, Pending, Transport, lock};
use crate::error::{Error, ErrorKind};

/// What the ranks of one job share.
pub(super) struct World {
    mailboxes: Vec<Mailbox>,
    /// Why the job ended early.
    failure: OnceLock<Error>,
}

struct Mailbox {
    inbox: Mutex<VecDeque<Envelope>>,
    changed: Condvar,
    journal: Mutex<Journal>,
}

struct Envelope {
    from: usize,
    signature: u64,
    bytes: Vec<u8>,
}

/// Unwinds a rank that waits for a message that will never come.
pub(super) struct PeerFailed;

impl World {
    pub fn new(size: usize) -> Arc<Self> {
        let mailbox = |rank| Mailbox {
            inbox: Mutex::default(),
            changed: Condvar::new(),
            journal: Mutex::new(Journal::new(rank)),
        };
        Arc::new(Self { mailboxes: (0..size).map(mailbox).collect(), failure: OnceLock::new() })
    }

    /// The communicator of `rank`, for the calling thread.
    pub fn join(self: &Arc<Self>, rank: usize) -> Comm {
        Comm::new(rank, self.mailboxes.len(), self.transport(rank))
    }

    pub fn transport(self: &Arc<Self>, rank: usize) -> Box<dyn Transport> {
        Box::new(InProcess { world: self.clone(), rank })
    }

    pub fn leave(&self, rank: usize, error: Option<&Error>) {
        self.journal(rank).leave(error);
        self.wake_all();
    }

    pub fn abort(&self, error: Error) {
        self.failure.get_or_init(|| error);
        self.wake_all();
    }

    /// Why the job has failed, if it was aborted or the journal of `rank` conflicts with another.
    pub fn failure(&self, rank: usize) -> Option<Error> {
        self.failure.get().cloned().or_else(|| {
            let (own, mut ranks) = (self.journal(rank).clone(), 0..self.mailboxes.len());
            let reason = ranks.find_map(|other| own.conflict(&self.journal(other)))?;
            Some(Error::new(ErrorKind::Comm, reason))
        })
    }

    fn journal(&self, rank: usize) -> MutexGuard<'_, Journal> {
        lock(&self.mailboxes[rank].journal)
    }

    fn wake_all(&self) {
        for mailbox in &self.mailboxes {
            // Without the lock, a rank could miss the signal between its check and its sleep.
            let _inbox = lock(&mailbox.inbox);
            mailbox.changed.notify_all();
        }
    }

    fn receive(&self, rank: usize, from: usize, step: Step) -> Vec<u8> {
        let mailbox = &self.mailboxes[rank];
        let (mut inbox, mut is_stalled) = (lock(&mailbox.inbox), false);
        loop {
            let is_wanted = |e: &Envelope| e.from == from && e.signature == step.signature;
            let found = inbox.iter().position(is_wanted);
            if let Some(envelope) = found.and_then(|position| inbox.remove(position)) {
                return envelope.bytes;
            }
            let may_never_come =
                is_stalled || self.failure.get().is_some() || self.journal(from).has_left();
            if may_never_come && let Some(error) = self.failure(rank) {
                drop(inbox);
                self.abort(error);
                resume_unwind(Box::new(PeerFailed));
            }
            let woken = mailbox.changed.wait_timeout(inbox, LONG_WAIT).expect("as in `lock`");
            (inbox, is_stalled) = (woken.0, woken.1.timed_out());
        }
    }
}

#[derive(Clone)]
struct InProcess {
    world: Arc<World>,
    rank: usize,
}

impl Transport for InProcess {
    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.world.journal(self.rank)
    }

    fn close(&self) {
        self.world.leave(self.rank, None);
    }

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
            let envelope = Envelope { from: self.rank, signature: step.signature, bytes };
            lock(&mailbox.inbox).push_back(envelope);
            mailbox.changed.notify_all();
        }
        Box::new(Receives { receiver: self.clone(), step, receives })
    }
}

struct Receives {
    receiver: InProcess,
    step: Step,
    receives: Vec<Message>,
}

impl Pending for Receives {
    fn poll(&mut self) {}

    fn wait(&mut self) {
        for message in self.receives.drain(..) {
            let bytes = self.receiver.world.receive(self.receiver.rank, message.peer, self.step);
            // SAFETY: the caller of `post` keeps the bytes alive and leaves them to us.
            unsafe { &mut *message.bytes }.copy_from_slice(&bytes);
        }
    }
}
