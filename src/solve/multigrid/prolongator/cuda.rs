use bytemuck::{Pod, Zeroable};

use super::Smoothing;
use crate::device::cuda::{Grid, KernelArg, WARP, kernel_file};
use crate::local::counts_to_starts;
use crate::rows::{Pattern, PatternView};
use crate::{Buffer, Device, Offset, Result, Scalar};

/// `Neighbourhood` in `prolongator.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct NeighbourhoodView {
    nodes: PatternView,
    grades: u64,
    is_flat: u64,
    aggregates: u64,
}
const _: () = assert!(size_of::<NeighbourhoodView>() == 48);

/// Launches a kernel that takes the neighbourhood and `more`.
///
/// # Safety
/// `more` must fit the kernel.
unsafe fn launch<S: Scalar>(
    Smoothing { fine, couplings, tentative, .. }: &Smoothing<'_, S>,
    entry: &str,
    more: &[&dyn KernelArg],
) -> Result<()> {
    let (nodes, lanes) = (fine.nodes.pattern(), if fine.shape.vectors == 1 { 8 } else { WARP });
    let around = NeighbourhoodView {
        nodes: nodes.view(),
        grades: couplings.grades.of_blocks.of_len(nodes.entries()).address(0),
        is_flat: couplings.grades.is_flat.of_len(nodes.rows()).address(0),
        aggregates: tentative.aggregates.of_len(nodes.width).address(0),
    };
    let program = fine.shape.program::<S>(kernel_file!("solve/multigrid/prolongator.cu"));
    let (grid, arguments) =
        (Grid::covering(nodes.rows() * lanes), [&[&around as _], more].concat());
    // SAFETY: the pattern is valid, and the rest is the caller's promise.
    unsafe { program.launch(fine.nodes.device(), entry, grid, &arguments) }
}

pub fn smooth<S: Scalar>(
    device: &Device,
    smoothing: &Smoothing<'_, S>,
) -> Result<(Pattern, Buffer<S>)> {
    let Smoothing { fine, tentative, inverses, damping, .. } = smoothing;
    let mut starts = Buffer::<Offset>::zeros(fine.nodes.count() + 1, device)?;
    // SAFETY: there is a count for each node.
    unsafe { launch(smoothing, "count_blocks", &[&starts]) }?;
    counts_to_starts(device, &mut starts)?;
    let entries = starts.get(fine.nodes.count())? as usize * fine.shape.block_len();
    let pattern = Pattern {
        offsets: Buffer::zeros(fine.diagonal.len() + 1, device)?,
        columns: Buffer::for_overwrite(entries, device)?,
        width: tentative.columns.column_map().len(),
    };
    let values = Buffer::for_overwrite(entries, device)?;
    let arguments: [&dyn KernelArg; _] = [
        &fine.a.values,
        fine.row_sizes,
        *inverses,
        &tentative.basis,
        fine.null_space,
        damping,
        &pattern.view(),
        &values,
    ];
    // SAFETY: the pattern has room for the blocks that were counted, and the arrays are the level's.
    unsafe {
        launch(smoothing, "list_columns", &[&starts, &pattern.offsets, &pattern.columns])?;
        launch(smoothing, "smooth", &arguments)?;
    }
    Ok((pattern, values))
}
