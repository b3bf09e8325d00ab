//! Deadlock detection: ranks pass their journals round a ring, and abort if two conflict.
//!
//! A rank sends its journal to the next rank when it has waited for long, and once more when it
//! leaves. The next rank receives up to that last one, so no message outlives the communicator.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi;

use super::Duplicate;
use crate::comm::journal::Journal;

/// The largest tag that every MPI must accept. Steps use the tags below it.
pub(super) const JOURNAL_TAG: c_int = 32767;

#[derive(Default)]
pub(super) struct Watchdog {
    /// The latest journal of the previous rank.
    previous: Option<Journal>,
    /// Our journals that the next rank has not yet received.
    in_flight: Vec<(ffi::MPI_Request, Vec<u8>)>,
    /// The number of steps in the journal that was sent last, and whether we had left.
    sent: Option<(usize, bool)>,
}

// SAFETY: the requests are only used with a `Duplicate` that is usable on the calling thread.
unsafe impl Send for Watchdog {}

impl Watchdog {
    /// Aborts the job if the previous rank's journal conflicts with `own`. Returns whether that
    /// rank has left.
    ///
    /// # Safety
    /// `comm` must be usable.
    pub unsafe fn check(&mut self, comm: &Duplicate, own: &Journal) -> bool {
        let from = ((comm.rank + comm.size - 1) % comm.size) as c_int;
        let (handle, mut arrived, mut status) = (comm.handle(), 1, MaybeUninit::uninit());
        while arrived != 0 {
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
        }
        let Some(previous) = &self.previous else { return false };
        own.conflict(previous).map_or(previous.has_left(), |reason| comm.abort(&reason))
    }

    /// Sends `own` to the next rank, unless that has been done. Returns whether that rank has it.
    ///
    /// # Safety
    /// `comm` must be usable. The watchdog may only be dropped after this has returned true.
    pub unsafe fn report(&mut self, comm: &Duplicate, own: &Journal) -> bool {
        self.in_flight.retain_mut(|(request, _)| {
            let mut is_done = 0;
            // SAFETY: the request is live.
            unsafe { ffi::MPI_Test(request, &mut is_done, ffi::RSMPI_STATUS_IGNORE) };
            is_done == 0
        });
        let state = Some((own.steps(), own.has_left()));
        if self.sent == state {
            return self.in_flight.is_empty();
        }
        // Send one journal at a time, so that they do not pile up at a busy neighbour. The final
        // one goes at once, since there may be no later call to send it.
        if self.in_flight.is_empty() || own.has_left() {
            let (bytes, to) = (own.to_bytes(), ((comm.rank + 1) % comm.size) as c_int);
            let (from, len) = (bytes.as_ptr().cast(), bytes.len().try_into().unwrap_or(c_int::MAX));
            // SAFETY: the bytes stay as they are until the request is complete.
            unsafe {
                let (byte, mut request) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_REQUEST_NULL);
                ffi::MPI_Issend(from, len, byte, to, JOURNAL_TAG, comm.handle(), &mut request);
                self.in_flight.push((request, bytes));
            }
            self.sent = state;
        }
        false
    }
}
