//! The integer types of ids, local indices and offsets.

use crate::error::{Result, error};

/// The id of a row or column, the same on every rank. Ids may have gaps.
pub type GlobalOrdinal = u64;

/// The position of a row or column on one rank.
#[cfg(not(feature = "local-ordinal-64"))]
pub type LocalOrdinal = u32;

/// The position of a row or column on one rank.
#[cfg(feature = "local-ordinal-64")]
pub type LocalOrdinal = u64;

/// The position of an entry among all of a rank's entries.
pub type Offset = u64;

/// In place of a row or column id, leaves that row or column out. It is -1 from C.
pub const SKIP: GlobalOrdinal = GlobalOrdinal::MAX;

/// [`SKIP`] in local ordinals.
pub const LOCAL_SKIP: LocalOrdinal = LocalOrdinal::MAX;

/// The local ordinal of an id that a map does not hold.
pub(crate) const ABSENT: LocalOrdinal = LocalOrdinal::MAX - 1;

/// Checks that `count` things can be numbered by local ordinals, with the two markers left free.
pub(crate) fn check_local_count(count: usize, things: &str, rank: usize) -> Result<()> {
    if count < ABSENT as usize {
        return Ok(());
    }
    Err(error!(
        Overflow,
        "rank {rank} has {count} {things}, too many for {}-bit local ordinals; \
         use more ranks, or build with the feature `local-ordinal-64`",
        LocalOrdinal::BITS
    ))
}
