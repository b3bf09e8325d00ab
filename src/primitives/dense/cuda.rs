use bytemuck::{Pod, Zeroable};

use super::{Total, Update, sum_by_pair};
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::scalar::Scalar;

/// Enough blocks to fill any GPU, and few enough for the host to join their totals.
const MOST_BLOCKS: usize = 1024;
const BLOCK_SIZE: usize = 256;
/// As `pairs_at_once` in `dense.cu`.
const PAIRS_AT_ONCE: usize = 4;

/// `Pairs` in `dense.cu`: the addresses of the two arrays of each dot product.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pairs {
    arrays: [[u64; 2]; PAIRS_AT_ONCE],
}

const _: () = assert!(size_of::<Pairs>() == 16 * PAIRS_AT_ONCE);

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("primitives/dense.cu").scalar::<S>()
}

pub fn update<S: Scalar>(device: &Device, y: &mut Buffer<S>, update: Update<'_, S>) -> Result<()> {
    let len = y.len();
    let (entry, operands): (_, &[&dyn KernelArg]) = match &update {
        Update::Fill(value) => ("fill", &[value]),
        Update::Scale(alpha) => ("scale", &[alpha]),
        Update::Reciprocal => ("reciprocal", &[]),
        Update::ReciprocalOfNonzeros => ("reciprocal_of_nonzeros", &[]),
        Update::ZeroWithin(factor, bounds) => ("zero_within", &[factor, bounds.of_len(len)]),
        Update::Copy(x) => ("copy", &[x.of_len(len)]),
        Update::Axpby(alpha, x, beta) => ("axpby", &[alpha, x.of_len(len), beta]),
        Update::Product(a, b) => ("product", &[a.of_len(len), b.of_len(len)]),
    };
    let arguments = [&[y as &dyn KernelArg, &len], operands].concat();
    // SAFETY: all operands have `len` items.
    unsafe { program::<S>().launch(device, entry, Grid::covering(len), &arguments) }
}

pub fn moduli<S: Scalar>(device: &Device, x: &Buffer<S>, moduli: &mut Buffer<f64>) -> Result<()> {
    let len = moduli.len();
    let arguments: [&dyn KernelArg; _] = [moduli, &len, x.of_len(len)];
    // SAFETY: both operands have `len` items.
    unsafe { program::<S>().launch(device, "moduli", Grid::covering(len), &arguments) }
}

pub fn total<S: Scalar>(device: &Device, x: &Buffer<S>, total: Total<'_, S>) -> Result<[f64; 2]> {
    let (entry, operands): (_, &[&dyn KernelArg]) = match &total {
        Total::Sum => ("total_sum", &[]),
        Total::Dot(y) => ("total_dot", &[y.of_len(x.len())]),
        Total::Moduli => ("total_moduli", &[]),
        Total::Squares(scale) => ("total_squares", &[scale]),
        Total::Largest => ("total_largest", &[]),
    };
    let (len, blocks) = (x.len(), x.len().div_ceil(BLOCK_SIZE).min(MOST_BLOCKS));
    let totals = Buffer::<[f64; 2]>::for_overwrite(blocks, device)?;
    let arguments = [&[x as &dyn KernelArg, &len, &totals], operands].concat();
    // SAFETY: all operands have `len` items, and there is a total for each block.
    unsafe { program::<S>().launch(device, entry, Grid::new(blocks, BLOCK_SIZE), &arguments) }?;
    Ok(totals.to_vec()?.into_iter().fold([0.0; 2], |a, b| total.join(a, b)))
}

pub fn dots<S: Scalar>(device: &Device, pairs: &[[&Buffer<S>; 2]]) -> Result<Vec<[f64; 2]>> {
    let (count, len) = (pairs.len(), pairs.first().map_or(0, |[x, _]| x.len()));
    let blocks = len.div_ceil(BLOCK_SIZE).min(MOST_BLOCKS);
    let totals = Buffer::<[f64; 2]>::for_overwrite(blocks * count, device)?;
    for (first, group) in (0..count).step_by(PAIRS_AT_ONCE).zip(pairs.chunks(PAIRS_AT_ONCE)) {
        let mut addresses = Pairs::zeroed();
        for (addresses, pair) in addresses.arrays.iter_mut().zip(group) {
            *addresses = pair.map(|buffer| buffer.of_len(len).address(0));
        }
        let arguments: [&dyn KernelArg; _] = [&addresses, &len, &totals, &first, &count];
        // SAFETY: all operands have `len` items, and each block has a total for each pair.
        unsafe {
            program::<S>().launch(device, "dots", Grid::new(blocks, BLOCK_SIZE), &arguments)
        }?;
    }
    Ok(sum_by_pair(count, totals.to_vec()?))
}
