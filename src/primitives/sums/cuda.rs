use bytemuck::{Pod, Zeroable};

use super::{BinnedSum, Terms};
use crate::device::cuda::{Grid, KernelArg, Pinned, Program, kernel_file};
use crate::device::{Buffer, Device, Lease};
use crate::error::Result;
use crate::scalar::Scalar;

/// Enough blocks to fill any GPU, and few enough for the host to join their results.
const MOST_BLOCKS: usize = 512;
/// With many lists, each still gets this many blocks.
const LEAST_BLOCKS_OF_LIST: usize = 128;
/// What a block loads at once: `block_size * items_at_once` in `binned.cuh`.
const ITEMS_PER_STEP: usize = 1024;
/// As `lists_at_once` in `sums.cu`.
const LISTS_AT_ONCE: usize = 16;

/// `List` in `sums.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct List {
    kind: u64,
    x: u64,
    other: u64,
    factor: f64,
}

const _: () = assert!(size_of::<List>() == 32);

impl List {
    fn new<S>(terms: &Terms<'_, S>, len: usize) -> Self {
        let (kind, other, factor) = match *terms {
            Terms::RealParts(_) => (0, 0, 1.0),
            Terms::ImaginaryParts(_) => (1, 0, 1.0),
            Terms::RealProducts(_, y) => (2, y.of_len(len).address(0), 1.0),
            Terms::ImaginaryProducts(_, y) => (3, y.of_len(len).address(0), 1.0),
            Terms::Moduli(_) => (4, 0, 1.0),
            Terms::Squares(_, factor) => (5, 0, factor),
            Terms::WeightedSquares(_, weights, factor) => {
                (6, weights.of_len(len).address(0), factor)
            }
        };
        Self { kind, x: terms.x().of_len(len).address(0), other, factor }
    }
}

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("primitives/sums.cu").scalar::<S>()
}

/// The blocks that share each of some `lists` of `len` terms.
pub fn blocks_for(len: usize, lists: usize) -> usize {
    (MOST_BLOCKS / lists)
        .max(LEAST_BLOCKS_OF_LIST)
        .min(len.div_ceil(ITEMS_PER_STEP))
        .max(len.div_ceil(BinnedSum::MOST_TERMS_AT_ONCE))
}

/// Host memory for the blocks to write their results to, which spares an allocation and a copy.
fn room_for_results(device: &Device, count: usize) -> Result<Lease<Pinned<[i64; 4]>>> {
    let gpu = device.gpu().expect("a CUDA back end was given the host");
    let make = || Pinned::zeros(gpu, count.next_power_of_two().max(8 * MOST_BLOCKS));
    device.spares().lease(|room: &Pinned<_>| room.len() >= count, make)
}

pub fn sums<S: Scalar>(device: &Device, lists: &[Terms<'_, S>]) -> Result<Vec<BinnedSum>> {
    let len = lists.first().map_or(0, |terms| terms.x().len());
    if len == 0 {
        return Ok(vec![BinnedSum::default(); lists.len()]);
    }
    let blocks = blocks_for(len, lists.len());
    let mut results = room_for_results(device, blocks * lists.len())?;
    let launch = |(number, group): (usize, &[Terms<'_, S>])| {
        let mut views = [List::zeroed(); LISTS_AT_ONCE];
        views.iter_mut().zip(group).for_each(|(view, terms)| *view = List::new(terms, len));
        let (count, place) = (group.len(), results.address(number * LISTS_AT_ONCE * blocks));
        let arguments: [&dyn KernelArg; _] = [&views, &count, &len, &place];
        // SAFETY: all arrays have `len` items, and each list has a result for each of its blocks.
        unsafe { program::<S>().launch(device, "sums", Grid::blocks(blocks * count), &arguments) }
    };
    let launched = lists.chunks(LISTS_AT_ONCE).enumerate().try_for_each(launch);
    device.synchronize().and(launched)?;

    let join = |sum: BinnedSum, &[top, bins @ ..]: &[i64; 4]| sum.join(BinnedSum::new(top, bins));
    let of_lists = results.items().chunks(blocks).take(lists.len());
    Ok(of_lists.map(|of_blocks| of_blocks.iter().fold(BinnedSum::default(), join)).collect())
}

pub fn largest<S: Scalar>(device: &Device, x: &Buffer<S>) -> Result<u64> {
    let blocks = x.len().div_ceil(ITEMS_PER_STEP).min(MOST_BLOCKS);
    let mut results = room_for_results(device, blocks)?;
    let arguments: [&dyn KernelArg; _] = [x, &x.len(), &results.address(0)];
    // SAFETY: there is a result for each block.
    unsafe { program::<S>().launch(device, "largest", Grid::blocks(blocks), &arguments) }?;
    device.synchronize()?;
    let of_blocks = &results.items().as_flattened()[..blocks];
    Ok(of_blocks.iter().copied().fold(0, i64::max) as u64)
}
