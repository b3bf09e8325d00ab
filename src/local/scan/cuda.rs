use bytemuck::{Pod, Zeroable};

use super::monoid::sealed::CudaMonoid;
use super::terms::sealed::Supplies;
use super::{Chunks, Monoid, Prefix, Segments, Terms};
use crate::device::cuda::{Grid, KernelArg, Packed, Program, UserSource, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure, error};
use crate::local::Item;
use crate::local::overflow::Overflow;
use crate::ordinal::Offset;

/// A block's shared memory holds an item for each thread.
const LARGEST_ITEM: usize = 128;

/// What each chunk of a reduction passes on, to complete the segments that span several chunks.
pub(crate) struct Carries<T> {
    /// The fold of the terms after the last segment that ends in the chunk.
    tails: Buffer<T>,
    /// One more than the first segment that ends in the chunk, or zero if none does.
    first_ended: Buffer<Offset>,
}

/// `Carries` in `fold.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CarriesView {
    tails: u64,
    first_ended: u64,
}

/// `Segments` in `reduce.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SegmentsView {
    /// Null if all segments have the same `length`.
    offsets: u64,
    count: usize,
    length: usize,
}

const _: () = assert!(size_of::<CarriesView>() == 16);
const _: () = assert!(size_of::<SegmentsView>() == 24);

impl<T: Item> Carries<T> {
    pub fn new(chunks: Chunks, device: &Device) -> Result<Self> {
        Ok(Self {
            tails: Buffer::for_overwrite(chunks.count, device)?,
            first_ended: Buffer::for_overwrite(chunks.count, device)?,
        })
    }

    pub fn view(&self) -> CarriesView {
        CarriesView { tails: self.tails.address(0), first_ended: self.first_ended.address(0) }
    }
}

/// Defines what `terms.cuh` needs to know of the operator and the terms, and packs its `Arguments`.
fn with_terms<'a, T, M: Monoid<T>>(
    program: Program<'a>,
    monoid: &'a M,
    (generator, fields): (Option<&'a UserSource>, Vec<&dyn KernelArg>),
) -> Result<(Program<'a>, Packed)> {
    let bytes = size_of::<T>();
    ensure!(
        bytes <= LARGEST_ITEM,
        "a scan or reduction on a GPU takes items of up to {LARGEST_ITEM} bytes, but these have {bytes}"
    );
    let no_source =
        || error!(InvalidInput, "a closure cannot combine items on a GPU; add `Custom::with_cuda`");
    let program = match monoid.cuda().ok_or_else(no_source)? {
        CudaMonoid::Stock(item, combine) => program.define("ITEM", item).define("COMBINE", combine),
        CudaMonoid::Source(source) => program
            .user_header("user_monoid.cuh", source)
            .define("HAS_USER_MONOID", 1)
            .define("ITEM_BYTES", bytes)
            .define("ITEM_ALIGNMENT", align_of::<T>()),
    };
    let program = if M::MAY_OVERFLOW { program.define("MAY_OVERFLOW", 1) } else { program };
    let input = Packed::new(&fields);
    let program = match generator {
        None => program,
        Some(source) => program
            .user_header("user_terms.cuh", source)
            .define("HAS_USER_TERMS", 1)
            .define("ARGUMENT_BYTES", input.parameter().len()),
    };
    Ok((program, input))
}

pub fn scan_into<T: Item>(
    device: &Device,
    terms: Option<&impl Terms<T>>,
    monoid: &impl Monoid<T>,
    prefix: Prefix,
    results: &mut Buffer<T>,
    overflow: &Overflow,
) -> Result<()> {
    let terms = terms.map_or_else(|| results.for_cuda(), |terms| terms.for_cuda());
    let program = kernel_file!("local/scan/scan.cu");
    let ((program, input), chunks) =
        (with_terms(program, monoid, terms)?, Chunks::of(results.len()));
    let (identity, is_inclusive) = (monoid.identity(), u32::from(prefix == Prefix::Inclusive));
    let totals = Buffer::<T>::for_overwrite(chunks.count, device)?;
    let (grid, one_block) = (Grid::blocks(chunks.count), Grid::blocks(1));
    let flag = overflow.address();
    // SAFETY: there is a result for each term and a total for each chunk. The user vouches for
    // any source of their own.
    unsafe {
        if chunks.count > 1 {
            program.launch(device, "total_chunks", grid, &[&chunks, &input, &identity, &totals])?;
            program.launch(device, "scan_totals", one_block, &[&chunks, &identity, &totals])?;
        }
        let arguments: [&dyn KernelArg; _] =
            [&chunks, &input, &identity, &totals, results, &is_inclusive, &flag];
        program.launch(device, "scan_chunks", grid, &arguments)
    }
}

pub fn reduce_into<T: Item>(
    device: &Device,
    terms: &impl Terms<T>,
    monoid: &impl Monoid<T>,
    segments: Segments<'_>,
    results: &mut Buffer<T>,
    overflow: &Overflow,
) -> Result<()> {
    let (chunks, count, identity) = (Chunks::of(terms.count()), results.len(), monoid.identity());
    let program = kernel_file!("local/scan/reduce.cu");
    let (program, input) = with_terms(program, monoid, terms.for_cuda())?;
    let carries = Carries::<T>::new(chunks, device)?;
    let (segments, maybe_empty) = match segments {
        Segments::Uniform(length) => (SegmentsView { offsets: 0, count, length }, 0),
        Segments::Offsets(offsets) => {
            (SegmentsView { offsets: offsets.address(0), count, length: 0 }, count)
        }
    };
    let flag = overflow.address();
    // SAFETY: the segments are valid for the terms, and each has a result. The user vouches for
    // any source of their own.
    unsafe {
        program.launch(
            device,
            "fill",
            Grid::covering(maybe_empty),
            &[results, &count, &identity],
        )?;
        let arguments: [&dyn KernelArg; _] =
            [&chunks, &input, &identity, &segments, results, &carries.view(), &flag];
        program.launch(device, "reduce_chunks", Grid::blocks(chunks.count), &arguments)?;
        let arguments: [&dyn KernelArg; _] = [&chunks, &identity, results, &carries.view(), &flag];
        program.launch(device, "join_reduced", Grid::blocks(1), &arguments)
    }
}
