use bytemuck::{Pod, Zeroable};

use super::{Factor, Factors};
use crate::device::cuda::{Grid, KernelArg, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::Offset;
use crate::rows::Pattern;
use crate::rows::pattern::PatternView;
use crate::scalar::Scalar;

/// `Factor` in `product.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FactorView {
    pattern: PatternView,
    own: u64,
    own_count: usize,
    received: u64,
}
const _: () = assert!(size_of::<FactorView>() == 48);

fn view<S>(factor: Factor<'_, S>) -> FactorView {
    FactorView {
        pattern: factor.pattern.view(),
        own: factor.own.address(0),
        own_count: factor.own.len(),
        received: factor.received.address(0),
    }
}

pub fn multiply<S: Scalar>(
    device: &Device,
    factors: &Factors<'_, S>,
    pattern: &Pattern,
    values: &mut Buffer<S>,
) -> Result<()> {
    let right = factors.right.pattern;
    let lane_bits = (right.entries() / right.rows().max(1)).next_power_of_two().min(WARP).ilog2();
    let arguments: [&dyn KernelArg; _] = [
        &view(factors.left),
        &factors.entries.map_or(0, |entries| entries.address(0)),
        &u32::from(factors.conjugates_left),
        &view(factors.right),
        &pattern.view(),
        values.of_len(pattern.entries()),
        &lane_bits,
    ];
    let (program, grid) = (
        kernel_file!("rows/product.cu").scalar::<S>(),
        Grid::covering(pattern.rows() << lane_bits),
    );
    // SAFETY: the factors are valid, and the pattern has an entry for each of their terms.
    unsafe { program.launch(device, "multiply_rows", grid, &arguments) }
}

pub fn pick<S: Scalar>(
    device: &Device,
    values: &Buffer<S>,
    entries: &Buffer<Offset>,
    picked: &mut Buffer<S>,
) -> Result<()> {
    let (program, count) = (kernel_file!("rows/product.cu").scalar::<S>(), entries.len());
    let arguments: [&dyn KernelArg; _] = [values, entries, &count, picked.of_len(count)];
    // SAFETY: the entries are valid, and there is room for each.
    unsafe { program.launch(device, "pick", Grid::covering(count), &arguments) }
}
