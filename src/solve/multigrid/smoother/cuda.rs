use super::Step;
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::solve::multigrid::common::negligible;
use crate::{Buffer, CrsMatrix, Device, Result, Scalar};

fn program<S: Scalar>(node_size: usize) -> Program<'static> {
    kernel_file!("solve/multigrid/smoother.cu").scalar::<S>().define("NODE_SIZE", node_size)
}

pub fn invert_blocks<S: Scalar>(
    device: &Device,
    a: &CrsMatrix<S>,
    size: usize,
    inverses: &mut Buffer<S>,
    rough: &mut Buffer<S>,
) -> Result<()> {
    let (graph, rows) = (a.graph(), a.graph().row_map().len());
    let arguments: [&dyn KernelArg; _] = [
        &graph.pattern().view(),
        graph.diagonal_offsets()?,
        &a.values,
        &graph.row_map().id_list().view(device)?,
        &negligible::<S>(),
        inverses.of_len(rows * size),
        rough.of_len(rows),
    ];
    let grid = Grid::covering(rows / size);
    // SAFETY: the matrix is valid, and consists of full blocks.
    unsafe { program::<S>(size).launch(device, "invert_blocks", grid, &arguments) }
}

pub fn take_step<S: Scalar>(device: &Device, step: Step<'_, S>) -> Result<()> {
    let Step { inverses, size, b, product, of_residual, of_step, steps, x } = step;
    assert!(product.is_none() || x.is_some());
    let rows = b.len();
    let address = |vector: Option<&Buffer<S>>| vector.map_or(0, |v| v.of_len(rows).address(0));
    let arguments: [&dyn KernelArg; _] = [
        inverses.of_len(rows * size),
        b,
        &address(product),
        &rows,
        &of_residual,
        &of_step,
        steps.of_len(rows),
        &address(x.as_deref()),
    ];
    // SAFETY: the lengths are checked.
    unsafe { program::<S>(size).launch(device, "take_step", Grid::covering(rows), &arguments) }
}
