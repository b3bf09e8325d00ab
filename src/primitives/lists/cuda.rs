use bytemuck::{Pod, Zeroable};

use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::{Index, counts_to_starts};
use crate::ordinal::{LocalOrdinal, Offset};

/// `Starts` in `lists.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StartsView {
    items: u64,
    is_offset: u64,
}
const _: () = assert!(size_of::<StartsView>() == 16);

fn view<Start>(starts: &Buffer<Start>) -> StartsView {
    assert!([size_of::<LocalOrdinal>(), size_of::<Offset>()].contains(&size_of::<Start>()));
    let is_offset = (size_of::<Start>() == size_of::<Offset>()).into();
    StartsView { items: starts.address(0), is_offset }
}

fn program() -> Program<'static> {
    kernel_file!("primitives/lists.cu")
}

pub fn starts_of<Start: Index>(
    device: &Device,
    starts: &Buffer<Start>,
    chosen: &Buffer<LocalOrdinal>,
) -> Result<Buffer<Start>> {
    let (count, mut new_starts) = (chosen.len(), Buffer::zeros(chosen.len() + 1, device)?);
    let arguments: [&dyn KernelArg; _] = [chosen, &count, &view(starts), &view(&new_starts)];
    // SAFETY: the lists are valid and the chosen ones exist, and there is a length for each.
    unsafe { program().launch(device, "count_items", Grid::covering(count), &arguments) }?;
    counts_to_starts(device, &mut new_starts)?;
    Ok(new_starts)
}

pub fn select<Start: Index>(
    device: &Device,
    starts: &Buffer<Start>,
    items: &Buffer<LocalOrdinal>,
    chosen: &Buffer<LocalOrdinal>,
) -> Result<(Buffer<Start>, Buffer<LocalOrdinal>)> {
    let (count, new_starts) = (chosen.len(), starts_of(device, starts, chosen)?);
    let (old, new) = (view(starts), view(&new_starts));
    let new_items = Buffer::for_overwrite(new_starts.get(count)?.to_usize(), device)?;
    // A lane copies about four items.
    let lane_bits = (new_items.len() / count.max(1) / 4).next_power_of_two().min(WARP).ilog2();
    let arguments: [&dyn KernelArg; _] =
        [chosen, &count, &old, items, &new, &new_items, &lane_bits];
    // SAFETY: as above, and the lengths add up to the new items.
    unsafe {
        program().launch(device, "copy_items", Grid::covering(count << lane_bits), &arguments)
    }?;
    Ok((new_starts, new_items))
}
