//! Patterns that consist of dense blocks, and the smaller patterns with one entry for each block.
//!
//! The values stay in compressed rows. Those of a row of `n` blocks of `[height, width]` are
//! `height` rows of `n * width` values.

mod cuda;
mod host;

use crate::device::back_ends;
use crate::error::Result;
use crate::rows::Pattern;

/// A block's rows and columns.
pub(crate) type Block = [usize; 2];

/// Every block that is looked for divides this one.
pub(crate) const LARGEST_BLOCK: Block = [6, 6];

/// The primes in the sides of [`LARGEST_BLOCK`]. A pattern that has blocks of both has those of
/// their product.
pub(crate) const PRIMES: [usize; 2] = [2, 3];

back_ends! {
    /// The largest block that divides `most` and that `pattern` consists of. Blocks start at
    /// multiples of their size, and `most` must divide the pattern's rows and width.
    fn largest(device, pattern: &Pattern, most: Block) -> Result<Block>;

    /// One entry for each block of a pattern that consists of them.
    fn contract(device, pattern: &Pattern, block: Block) -> Result<Pattern>;

    /// A block for each entry.
    fn expand(device, pattern: &Pattern, block: Block) -> Result<Pattern>;
}
