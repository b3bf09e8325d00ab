//! One rank's arrays, and the work on them that needs no other rank.
//!
//! The public building blocks run on host threads and on the GPU, and count in 64 bits whatever
//! their index types:
//!
//! - [`Coo`]: a coordinate list, its conversion to [`Csr`], and products straight on it;
//!   [`csr_to_coo`] is the way back.
//! - [`scan()`], [`reduce`] and [`reduce_segments`]: for any associative operator, over stored or
//!   [`Generated`] terms.

// The CUDA back ends trust the indices in the crate's own types, which are checked when those are
// made. That is what each launch's safety comment means by "valid".

mod coo;
pub(crate) mod dense;
pub(crate) mod edit;
pub(crate) mod entries;
pub(crate) mod group;
pub(crate) mod ids;
pub(crate) mod indexed;
mod number;
mod offsets;
mod pattern;
mod scan;
mod search;
pub(crate) mod simd;
pub(crate) mod spmv;

pub use coo::{Coo, Csr, Keep, Last, OffsetWidth, Repeats, Strategy};
pub(crate) use number::Item;
pub use number::{Flag, Index, Number, Ordered};
pub use offsets::csr_to_coo;
pub(crate) use pattern::{Pattern, Transposed};
pub(crate) use scan::counts_to_starts;
pub use scan::{
    Custom, Generated, Max, Min, Monoid, Place, Prefix, Segments, Sum, Terms, reduce,
    reduce_segments, scan, scan_in_place,
};
pub use search::find_rel_offset;

/// Declares operations that the modules `host` and `cuda` beside the caller both implement.
macro_rules! back_ends {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident $(<$($generic:ident: $bound:path),+>)? (device, $($argument:ident: $type:ty),* $(,)?) -> $result:ty;
    )*) => {$(
        $(#[$attribute])*
        pub(crate) fn $name $(<$($generic: $bound),+>)? (device: &$crate::Device, $($argument: $type),*) -> $result {
            match device.gpu() {
                None => host::$name(device, $($argument),*),
                Some(_) => cuda::$name(device, $($argument),*),
            }
        }
    )*};
}
pub(crate) use back_ends;
