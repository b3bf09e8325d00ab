//! The byte-level interface that MPI and in-process ranks both provide.

/// Counts a communicator's collective operations. All ranks make them in the same order, so it
/// labels their messages and shows when one rank has left early.
pub(crate) type Step = u64;

/// Bytes on their way to or from another rank.
pub(crate) struct Message {
    pub peer: usize,
    pub bytes: *mut [u8],
}

/// Point-to-point messages of known length. Those of one step between two ranks keep their order.
pub(crate) trait Transport: Send + Sync {
    /// Starts sending and receiving.
    ///
    /// # Safety
    /// Until the result has been waited for, all bytes must stay allocated, those sent unchanged
    /// and those received untouched.
    unsafe fn post(
        &self,
        step: Step,
        sends: &[Message],
        receives: Vec<Message>,
    ) -> Box<dyn Pending>;

    /// The communicator that the messages travel on, if they travel by MPI.
    #[cfg(feature = "mpi")]
    fn mpi_handle(&self) -> Option<super::MpiHandle> {
        None
    }
}

/// Messages under way. Dropping this abandons them and communicates nothing.
pub(crate) trait Pending {
    /// Lets the messages advance, without blocking.
    fn poll(&mut self);

    /// Blocks until all have been sent and received, or ends the job if they never will be.
    fn wait(&mut self);
}

pub(super) fn left_early(rank: usize) -> String {
    format!(
        "rank {rank} returned while other ranks were still communicating; \
         every rank must make the same collective calls"
    )
}

pub(super) fn different_calls(sender: usize, receiver: usize) -> String {
    format!(
        "ranks {sender} and {receiver} made different collective calls, or gave them arguments of different sizes"
    )
}
