//! The C interface. `header/` makes `include/sparsemble.h` from these files, so the comments on
//! public items speak to a C programmer.
//!
//! An entry point runs inside [`status::guard`]. It first turns its arguments into Rust values. If
//! it is collective it does that inside [`handle::Handle::agree`], so that one rank's bad argument
//! is every rank's error. Then it makes one call of the library's public API.
//!
//! A `Handle` or an `Array` can only come from the caller, who vouches for its pointer. Their
//! methods are safe on that ground.

// The header has the functions in the order of these modules.
mod status;

mod array;

mod comm;

mod device;

mod buffer;

mod map;

mod cells;

mod assembler;

mod refill;

mod gather;

mod matrix;

mod row_by_row;

mod product;

mod vector;

mod views;

mod dirichlet;

mod constraints;

mod solver;

mod modes;

mod by_columns;

/// cbindgen:ignore
mod handle;
mod integers;
mod preconditioner;
mod scalar;
