use super::Groups;
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::LocalOrdinal;

/// As in `group.cu`.
const KEYS_PER_THREAD: usize = 4;
const MOST_MEMBERS_PER_LANE: usize = 16;

/// Up to this mean size, half as many lanes still hold nearly every group in their registers.
const MEAN_MEMBERS_OF_SMALL_GROUPS: usize = 12;

/// Blocks that share the sorting of the long groups.
const SORTING_BLOCKS: usize = 512;

pub fn group(device: &Device, keys: &Buffer<LocalOrdinal>, groups: usize) -> Result<Groups> {
    let len = keys.len();
    let are_small = len <= MEAN_MEMBERS_OF_SMALL_GROUPS * groups;
    let (lanes, sort_short) =
        if are_small { (4, "sort_by_4_lanes") } else { (8, "sort_by_8_lanes") };
    let program = kernel_file!("primitives/group.cu");
    let over_keys = Grid::covering(len.div_ceil(KEYS_PER_THREAD));
    let mut starts = Buffer::<LocalOrdinal>::zeros(groups + 1, device)?;
    let tickets = Buffer::<LocalOrdinal>::for_overwrite(len, device)?;
    let most_long = len / (MOST_MEMBERS_PER_LANE * lanes);
    let long_groups = Buffer::<LocalOrdinal>::for_overwrite(most_long, device)?;
    let long_count = Buffer::<LocalOrdinal>::zeros(1, device)?;

    // SAFETY: the kernels leave out keys past `groups`, and the arrays have room for all others.
    unsafe {
        program.launch(
            device,
            "draw_tickets",
            over_keys,
            &[keys, &len, &groups, &starts, &tickets],
        )?;
        counts_to_starts(device, &mut starts)?;
        // Usually no key is left out. Allocating for that now overlaps with the kernels.
        let mut members = Buffer::for_overwrite(len, device)?;
        let count = starts.get(groups)? as usize;
        if count < len {
            drop(members);
            members = Buffer::for_overwrite(count, device)?;
        }
        program.launch(
            device,
            "place",
            over_keys,
            &[keys, &len, &groups, &starts, &tickets, &members],
        )?;
        let grid = Grid::covering(groups * lanes);
        program.launch(
            device,
            sort_short,
            grid,
            &[&starts, &groups, &members, &long_groups, &long_count],
        )?;
        let grid = Grid::new(most_long.min(SORTING_BLOCKS), 1024);
        program.launch(
            device,
            "sort_long",
            grid,
            &[&starts, &members, &long_groups, &long_count],
        )?;
        Ok(Groups { starts, members })
    }
}
