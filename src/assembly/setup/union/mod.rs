//! The pattern of some sets of cells: in each row, the union of its cells' columns.

mod cuda;
mod host;

use super::incidence::Incidence;
use crate::device::back_ends;
use crate::error::Result;
use crate::rows::Pattern;

back_ends! {
    /// The sets, of which there is at least one, have columns less than `width`.
    fn unite(device, sets: &[Incidence], width: usize) -> Result<Pattern>;
}
