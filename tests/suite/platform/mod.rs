//! The library among other software: CUDA drivers, MPI programs, launchers, and callers' memory.

mod drivers;
#[cfg(feature = "mpi")]
mod foreign_mpi;
mod handles;
mod launchers;
mod modes;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    drivers::register(suite);
    #[cfg(feature = "mpi")]
    foreign_mpi::register(suite);
    handles::register(suite);
    launchers::register(suite);
    modes::register(suite);
}
