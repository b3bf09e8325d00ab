//! Choosing among lists that lie one after the other, such as groups or compressed rows.

mod cuda;
mod host;

use crate::device::{Buffer, back_ends};
use crate::error::Result;
use crate::local::Index;
use crate::ordinal::LocalOrdinal;

back_ends! {
    /// The starts of the `chosen` lists, if they lay in that order. A list may be chosen again.
    /// `Start` is a local ordinal or an offset, and must be able to count their items.
    fn starts_of<Start: Index>(device, starts: &Buffer<Start>, chosen: &Buffer<LocalOrdinal>) -> Result<Buffer<Start>>;

    /// The same with their items.
    fn select<Start: Index>(
        device, starts: &Buffer<Start>, items: &Buffer<LocalOrdinal>, chosen: &Buffer<LocalOrdinal>,
    ) -> Result<(Buffer<Start>, Buffer<LocalOrdinal>)>;
}
