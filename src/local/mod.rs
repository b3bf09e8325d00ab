//! Coordinate lists, scans and reductions on one rank.
//!
//! They run on host threads and on the GPU, and count in 64 bits whatever their index types:
//!
//! - [`Coo`]: a coordinate list, its conversion to [`Csr`], and products straight on it;
//!   [`csr_to_coo`] is the way back.
//! - [`scan()`], [`reduce`] and [`reduce_segments`]: for any associative operator, over stored or
//!   [`Generated`] terms.

mod coo;
mod number;
mod offsets;
mod overflow;
mod scan;

pub use coo::{Coo, Csr, Keep, Last, OffsetWidth, Repeats, Strategy};
pub(crate) use number::Item;
pub use number::{Flag, Index, Number, Ordered};
pub use offsets::csr_to_coo;
pub(crate) use scan::counts_to_starts;
pub use scan::{
    Custom, Generated, Max, Min, Monoid, Place, Prefix, Segments, Sum, Terms, reduce,
    reduce_segments, scan, scan_in_place,
};
