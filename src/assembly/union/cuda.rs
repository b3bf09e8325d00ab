use crate::assembly::incidence::Incidence;
use crate::device::cuda::{Grid, KernelArg, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::{Pattern, counts_to_starts};
use crate::ordinal::{LocalOrdinal, Offset};

/// The sizes of a row's hash table. Rows with more columns are sorted in global memory.
const SMALLEST_TABLE: usize = 64;
const LARGEST_TABLE: usize = 512;

/// Blocks that share the long rows, if the budget allows.
const SORTING_BLOCKS: usize = 512;

pub fn unite(device: &Device, sets: &[Incidence], width: usize) -> Result<Pattern> {
    let rows = sets[0].by_row.len();
    let contributions: usize = sets.iter().map(|set| set.shape.shape.value_count()).sum();
    let table =
        (contributions / rows.max(1)).next_power_of_two().clamp(SMALLEST_TABLE, LARGEST_TABLE);
    let lanes = (table / 16).clamp(8, WARP);
    let program = sets[0]
        .shape
        .specialize(kernel_file!("union.cu"), 1)
        .define("TABLE", table)
        .define("LANES", lanes);

    let views = Buffer::from_vec(sets.iter().map(Incidence::view).collect(), device)?;
    let all_sets = [views.address(0), sets.len() as u64, rows as u64];
    let mut offsets = Buffer::<Offset>::zeros(rows + 1, device)?;
    let long_rows = Buffer::<LocalOrdinal>::for_overwrite(rows.min(contributions / table), device)?;
    // The number of long rows, and the most contributions that one has.
    let long_sizes = Buffer::<usize>::zeros(2, device)?;
    let (first, short_grid) = (sets[0].view(), Grid::covering(rows * lanes));

    // SAFETY: the sets are valid. A long row has more than `table` contributions, so the list has
    // room, and each block has scratch for the longest. Writing finds what counting found.
    unsafe {
        program.launch(
            device,
            "count_short",
            short_grid,
            &[&first, &all_sets, &offsets, &long_rows, &long_sizes],
        )?;
        let [long_count, longest] = long_sizes.to_vec()?[..] else { unreachable!() };
        let affordable = device.scratch_budget() / size_of::<LocalOrdinal>() / longest.max(1);
        let blocks = affordable.clamp(1, SORTING_BLOCKS).min(long_count);
        let scratch = Buffer::<LocalOrdinal>::for_overwrite(blocks * longest, device)?;
        let unite_long = |offsets: &Buffer<Offset>, columns: u64| {
            let arguments: [&dyn KernelArg; _] =
                [&all_sets, &long_rows, &long_count, &scratch, &longest, offsets, &columns];
            program.launch(device, "unite_long", Grid::new(blocks, 256), &arguments)
        };
        unite_long(&offsets, 0)?;

        counts_to_starts(device, &mut offsets)?;
        let columns = Buffer::for_overwrite(offsets.get(rows)? as usize, device)?;
        program.launch(
            device,
            "write_short",
            short_grid,
            &[&first, &all_sets, &offsets, &columns],
        )?;
        unite_long(&offsets, columns.address(0))?;
        Ok(Pattern { offsets, columns, width })
    }
}
