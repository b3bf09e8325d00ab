//! General operations on one rank's arrays, on the host and the GPU.

pub(crate) mod cg;
pub(crate) mod dense;
pub(crate) mod group;
pub(crate) mod ids;
pub(crate) mod indexed;
pub(crate) mod lists;
pub(crate) mod sums;
