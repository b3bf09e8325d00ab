//! Picking the host's or the GPU's code for an operation.
//!
//! The CUDA back ends trust the indices in the crate's own types, which are checked when those are
//! made. That is what each launch's safety comment means by "valid".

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
