//! The record of a rank's collective calls, which shows when ranks have made different ones.
//!
//! Messages are matched by a hash of all calls so far. Ranks that differ in a call therefore
//! never read each other's messages, but wait; and a rank that has waited for a while compares
//! its journal with another's.

use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxBuildHasher;

use crate::error::Error;

/// How long a rank waits for a message before it compares journals. Waiting longer is no error.
pub(super) const LONG_WAIT: Duration = Duration::from_millis(100);

/// Ranks that are this many steps apart cannot be compared.
const KEPT_STEPS: usize = 256;

/// One collective operation of a communicator.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// A hash of what it is, and of all before it.
    pub signature: u64,
}

#[derive(Clone)]
pub(crate) struct Journal {
    record: Record,
    /// The error that the rank is sharing or has returned, which may be why its calls differ.
    error: Option<String>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    rank: usize,
    steps: usize,
    has_left: usize,
    /// The signature after `n` steps is at `n % KEPT_STEPS`.
    signatures: [u64; KEPT_STEPS],
}

impl Journal {
    pub fn new(rank: usize) -> Self {
        Self { record: Record { rank, ..Record::zeroed() }, error: None }
    }

    /// Records a step. `call` must hash alike on all ranks that make the same call.
    pub fn take_step(&mut self, call: impl Hash) -> Step {
        let signature = FxBuildHasher.hash_one((self.signature_after(self.record.steps), call));
        self.record.steps += 1;
        self.record.signatures[self.record.steps % KEPT_STEPS] = signature;
        Step { signature }
    }

    pub fn note(&mut self, error: Option<&Error>) {
        self.error = error.map(Error::to_string);
    }

    /// Records that the rank will make no more calls, perhaps because of an error. Only the first
    /// time counts.
    pub fn leave(&mut self, error: Option<&Error>) {
        if !self.has_left() {
            self.record.has_left = 1;
            self.note(error);
        }
    }

    pub fn has_left(&self) -> bool {
        self.record.has_left != 0
    }

    /// Why these two ranks can never finish together, if their journals show it.
    pub fn conflict(&self, other: &Self) -> Option<String> {
        let [behind, ahead] =
            if self.record.steps <= other.record.steps { [self, other] } else { [other, self] };
        let (common, lead) = (behind.record.steps, ahead.record.steps - behind.record.steps);
        let differ = behind.signature_after(common) != ahead.signature_after(common);
        let mut reason = if lead < KEPT_STEPS && differ {
            different_calls(self.record.rank, other.record.rank)
        } else if lead > 0 && behind.has_left() {
            left_early(behind.record.rank)
        } else {
            return None;
        };
        for Self { record, error } in [behind, ahead] {
            reason.extend(
                error.iter().map(|error| format!("\nrank {} failed: {error}", record.rank)),
            );
        }
        Some(reason)
    }

    fn signature_after(&self, steps: usize) -> u64 {
        self.record.signatures[steps % KEPT_STEPS]
    }
}

#[cfg(feature = "mpi")]
impl Journal {
    pub fn steps(&self) -> usize {
        self.record.steps
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [bytemuck::bytes_of(&self.record), self.error.as_deref().unwrap_or("").as_bytes()].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (record, error) = bytes.split_at(size_of::<Record>());
        Self {
            record: bytemuck::pod_read_unaligned(record),
            error: (!error.is_empty()).then(|| String::from_utf8_lossy(error).into_owned()),
        }
    }
}

fn left_early(rank: usize) -> String {
    format!(
        "rank {rank} returned while other ranks were still communicating; \
         every rank must make the same collective calls before it ends or closes its communicator"
    )
}

pub(super) fn different_calls(one: usize, another: usize) -> String {
    format!(
        "ranks {} and {} made different collective calls, or gave them different objects, \
         different options or arguments of different sizes",
        one.min(another),
        one.max(another)
    )
}
