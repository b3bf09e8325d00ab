//! One rank's arrays, and the work on them that needs no other rank.

// The CUDA back ends trust the indices in the crate's own types, which are checked when those are
// made. That is what each launch's safety comment means by "valid".

pub(crate) mod dense;
pub(crate) mod edit;
pub(crate) mod entries;
pub(crate) mod group;
pub(crate) mod ids;
pub(crate) mod indexed;
mod pattern;
mod search;
pub(crate) mod simd;
pub(crate) mod spmv;
mod starts;

pub(crate) use pattern::{Pattern, Transposed};
pub use search::find_rel_offset;
pub(crate) use starts::counts_to_starts;

/// Declares operations that the modules `host` and `cuda` beside the caller both implement.
macro_rules! back_ends {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident $(<$generic:ident: $bound:path>)? (device, $($argument:ident: $type:ty),* $(,)?) -> $result:ty;
    )*) => {$(
        $(#[$attribute])*
        pub(crate) fn $name $(<$generic: $bound>)? (device: &$crate::Device, $($argument: $type),*) -> $result {
            match device.gpu() {
                None => host::$name(device, $($argument),*),
                Some(_) => cuda::$name(device, $($argument),*),
            }
        }
    )*};
}
pub(crate) use back_ends;
