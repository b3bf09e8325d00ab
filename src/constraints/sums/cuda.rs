use bytemuck::{Pod, Zeroable};

use super::{Level, Operands};
use crate::device::cuda::{Grid, KernelArg, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::scalar::Scalar;

/// `Level` in `sums.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LevelView {
    starts: u64,
    terms: u64,
    targets: u64,
    finishing_runs: usize,
    runs: usize,
}

const _: () = assert!(size_of::<LevelView>() == 40);

pub fn add_runs<S: Scalar>(
    device: &Device,
    level: &Level,
    Operands { weights, own, received }: Operands<'_, S>,
    into: &mut Buffer<S>,
    partial_sums: &mut Buffer<S>,
) -> Result<()> {
    let view = LevelView {
        starts: level.starts.address(0),
        terms: level.terms.address(0),
        targets: level.targets.address(0),
        finishing_runs: level.targets.len(),
        runs: level.runs(),
    };
    let partial_sums = partial_sums.of_len(level.partial_sums());
    let arguments: [&dyn KernelArg; _] =
        [&view, weights, own, &own.len(), received, into, partial_sums];
    let program = kernel_file!("constraints/sums.cu").scalar::<S>();
    // SAFETY: the level is valid, and was planned for these sources and targets.
    unsafe { program.launch(device, "add_runs", Grid::covering(level.runs()), &arguments) }
}
