//! One rank's compressed rows, and the operations on them that need no other rank.

pub(crate) mod blocks;
pub(crate) mod edit;
pub(crate) mod entries;
pub(crate) mod listed;
mod nodes;
pub(crate) mod order;
mod pattern;
pub(crate) mod product;
pub(crate) mod reorder;
mod search;
pub(crate) mod spmv;
pub(crate) mod sum;
pub(crate) mod union;

pub(crate) use pattern::{Pattern, PatternView};
pub use search::find_rel_offset;
