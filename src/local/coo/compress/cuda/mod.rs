//! Writing sorted entries as compressed rows.
//!
//! Unlike host memory, GPU memory is in use as soon as it is allocated. So the merged entries are
//! counted first, and the result gets exactly their room. The price is that all bands but one are
//! sorted twice.

mod sort;

use bytemuck::{Pod, Zeroable};
use sort::Sorter;

use super::repeats::sealed::Rule;
use super::{Bucketing, Csr, Payload, Repeats};
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::coo::{Coo, EntriesView};
use crate::local::overflow::Overflow;
use crate::local::{Index, Item, counts_to_starts};

/// As in `compress.cu`.
const ENTRIES_PER_TILE: usize = 256 * 4;

/// A band of sorted entries: `Band` in `compress.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sorted {
    entries: EntriesView,
    /// Null if the list was sorted already.
    keys: u64,
    length: usize,
    place_shift: u64,
}

/// The arrays of the result: `Compressed` in `compress.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CsrView {
    offsets: u64,
    columns: u64,
    values: u64,
}

const _: () = assert!(size_of::<Sorted>() == 48);
const _: () = assert!(size_of::<CsrView>() == 24);

impl Sorted {
    fn tiles(&self) -> usize {
        self.length.div_ceil(ENTRIES_PER_TILE)
    }
}

fn program<I: Index, O: Index, V>(
    bucketing: Option<Bucketing>,
    payload: Payload<'_, V>,
    rule: Rule,
) -> Program<'static> {
    let program = kernel_file!("local/coo/compress.cu")
        .define("INDEX", I::CUDA_TYPE)
        .define("OFFSET", O::CUDA_TYPE)
        .define("KEYS_ARE_WIDE", bucketing.is_some_and(|bucketing| bucketing.is_wide()))
        .define("IS_PERMUTATION", matches!(payload, Payload::Positions(_)));
    let word = align_of::<V>().min(8);
    match (payload, rule) {
        (Payload::Positions(_), _) => program.define("RULE", "keep").define("VALUE", O::CUDA_TYPE),
        (_, Rule::Sum(number)) => program.define("RULE", "sum").define("VALUE", number),
        _ => program
            .define("RULE", if rule == Rule::Keep { "keep" } else { "last" })
            .define("VALUE", format_args!("u{}", 8 * word))
            .define("VALUE_WORDS", size_of::<V>() / word),
    }
}

pub fn write_rows<I: Index, O: Index, V: Item, R: Repeats<V>>(
    device: &Device,
    coo: &Coo<'_, I>,
    bucketing: Option<Bucketing>,
    payload: Payload<'_, V>,
    _: R,
    overflow: &Overflow,
) -> Result<Csr<I, O, V>> {
    let program =
        program::<I, O, V>(bucketing, payload, R::RULE).define("MAY_OVERFLOW", R::MAY_OVERFLOW);
    let merges = R::RULE != Rule::Keep;
    let offsets = Buffer::zeros(coo.height + 1, device)?;
    let mut sorter = bucketing.map(|bucketing| Sorter::new(coo, bucketing)).transpose()?;
    let bands = sorter.as_ref().map_or(1, Sorter::bands);
    let as_given = Sorted { entries: coo.view(), keys: 0, length: coo.len(), place_shift: 0 };
    let mut sorted = |band| sorter.as_mut().map_or(Ok(as_given), |sorter| sorter.sort(band));

    // Counting runs backwards, so that it leaves the first band sorted.
    let (mut lengths, mut first_starts) = (vec![0; bands], None);
    for band in (0..bands).rev().filter(|_| merges) {
        let starts = first_starts.insert(tile_starts(device, &program, sorted(band)?)?);
        lengths[band] = starts.get(starts.len() - 1)?;
    }
    let count = if merges { lengths.iter().sum() } else { coo.len() };
    let (columns, values) =
        (Buffer::for_overwrite(count, device)?, Buffer::for_overwrite(count, device)?);
    let csr = CsrView {
        offsets: offsets.address(0),
        columns: columns.address(0),
        values: values.address(0),
    };
    let given = if let Payload::Stored(given) = payload { given.address(0) } else { 0 };

    let mut written = 0;
    for (band, length) in lengths.into_iter().enumerate() {
        let band = sorted(band)?;
        let count_again = || merges.then(|| tile_starts(device, &program, band));
        let starts = first_starts.take().map(Ok).or_else(count_again).transpose()?;
        let tile_starts = starts.as_ref().map_or(0, |starts| starts.address(0));
        let arguments: [&dyn KernelArg; _] =
            [&band, &given, &tile_starts, &written, &csr, &overflow.address()];
        // SAFETY: the band is valid for the values and the offsets, and the result has room for it.
        unsafe { program.launch(device, "write_entries", Grid::blocks(band.tiles()), &arguments) }?;
        written += if merges { length } else { band.length };
    }
    Ok(Csr { offsets, columns, values })
}

/// The number of merged entries before each tile of a band, and then in all.
fn tile_starts(device: &Device, program: &Program<'_>, band: Sorted) -> Result<Buffer<usize>> {
    let mut starts = Buffer::zeros(band.tiles() + 1, device)?;
    // SAFETY: the band is valid, and there is a count for each tile.
    unsafe {
        program.launch(device, "count_heads", Grid::blocks(band.tiles()), &[&band, &starts])
    }?;
    counts_to_starts(device, &mut starts)?;
    Ok(starts)
}
