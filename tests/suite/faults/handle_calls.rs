//! The collective calls that open, check and close communicators and devices.

use sparsemble::Device;

use super::{Call, call};

pub fn all() -> Vec<Call> {
    vec![
        call("Comm::assert_same", |s| {
            s.comm.assert_same(s.role.pick("this", "that"));
            s.comm.agree(Ok(()))
        })
        .aborts("different options"),
        #[cfg(feature = "mpi")]
        call("Comm::close", |s| {
            // SAFETY: the duplicate is live.
            unsafe { sparsemble::Comm::from_raw_mpi(s.comm.duplicate_mpi()?.handle()?) }?.close();
            Ok(())
        }),
        call("Device::cuda_at", |s| Device::cuda_at(s.comm, s.role.pick(0, 999)))
            .needs_gpu()
            .rejects("no GPU 999"),
    ]
}
