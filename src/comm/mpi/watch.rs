//! Passing journals round the ring of ranks, so that a job that cannot finish is aborted.
//!
//! A rank sends its journal to the next when it has waited for long, and when it returns. Since
//! that is its last message, none is left unreceived when MPI ends.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi;

use super::Duplicate;
use crate::comm::journal::Journal;

/// The largest tag that every MPI must accept. Steps have those below it.
pub(super) const JOURNAL_TAG: c_int = 32767;

pub(super) struct Watch {
    /// The latest journal of the previous rank.
    previous: Option<Journal>,
    /// The latest of ours that was sent, and its request until the next rank has it.
    sent: Vec<u8>,
    request: ffi::MPI_Request,
}

// SAFETY: the request is only used with a `Duplicate` that is usable on the calling thread.
unsafe impl Send for Watch {}

impl Watch {
    pub fn new() -> Self {
        // SAFETY: a constant of the library.
        Self { previous: None, sent: Vec::new(), request: unsafe { ffi::RSMPI_REQUEST_NULL } }
    }

    /// Aborts the job if the previous rank's journal conflicts with `own`. Returns whether that
    /// rank has left.
    ///
    /// # Safety
    /// `comm` must be usable.
    pub unsafe fn check(&mut self, comm: &Duplicate, own: &Journal) -> bool {
        let from = ((comm.rank + comm.size - 1) % comm.size) as c_int;
        let (handle, mut arrived, mut status) = (comm.handle(), 0, MaybeUninit::uninit());
        // SAFETY: the handle is live, and the message that was probed gets the room it needs.
        unsafe {
            ffi::MPI_Iprobe(from, JOURNAL_TAG, handle, &mut arrived, status.as_mut_ptr());
            if arrived != 0 {
                let (byte, mut len) = (ffi::RSMPI_UINT8_T, 0);
                ffi::MPI_Get_count(status.as_ptr(), byte, &mut len);
                let mut bytes = vec![0u8; len as usize];
                let (into, ignore) = (bytes.as_mut_ptr().cast(), ffi::RSMPI_STATUS_IGNORE);
                ffi::MPI_Recv(into, len, byte, from, JOURNAL_TAG, handle, ignore);
                self.previous = Some(Journal::from_bytes(&bytes));
            }
        }
        let Some(previous) = &self.previous else { return false };
        own.conflict(previous).map_or(previous.has_left(), |reason| comm.abort(&reason))
    }

    /// Sends `own` to the next rank, once that has taken the journal before it. Returns whether
    /// it has this one.
    ///
    /// # Safety
    /// `comm` must be usable. The watch may only be dropped after this has returned true.
    pub unsafe fn tell(&mut self, comm: &Duplicate, own: &Journal) -> bool {
        let mut is_idle = 0;
        // SAFETY: the request is live or null.
        unsafe { ffi::MPI_Test(&mut self.request, &mut is_idle, ffi::RSMPI_STATUS_IGNORE) };
        let bytes = own.to_bytes();
        if is_idle == 0 || bytes == self.sent {
            return is_idle != 0;
        }
        self.sent = bytes;
        let (from, len) = (self.sent.as_ptr().cast(), self.sent.len().try_into());
        let (to, len) = (((comm.rank + 1) % comm.size) as c_int, len.unwrap_or(c_int::MAX));
        // SAFETY: the bytes stay as they are until the request is complete.
        unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            ffi::MPI_Issend(from, len, byte, to, JOURNAL_TAG, comm.handle(), &mut self.request);
        }
        false
    }
}
