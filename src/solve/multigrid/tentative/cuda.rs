use super::DEPENDENT;
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::primitives::group::Groups;
use crate::solve::multigrid::common::Shape;
use crate::{Buffer, Device, Result, Scalar};

fn program<S: Scalar>(shape: Shape) -> Program<'static> {
    shape.program::<S>(kernel_file!("solve/multigrid/tentative.cu"))
}

pub fn interleave<S: Scalar>(
    device: &Device,
    shape: Shape,
    given: Option<&Buffer<S>>,
    diagonal: &Buffer<S>,
    row_sizes: &Buffer<f64>,
    space: &mut Buffer<S>,
) -> Result<()> {
    let (rows, len) = (diagonal.len(), diagonal.len() * shape.vectors);
    let given = given.map_or(0, |given| given.of_len(len).address(0));
    let arguments: [&dyn KernelArg; _] =
        [&given, diagonal, row_sizes.of_len(rows), &rows, space.of_len(len)];
    // SAFETY: the lengths are checked.
    unsafe { program::<S>(shape).launch(device, "interleave", Grid::covering(len), &arguments) }
}

pub fn orthonormalize<S: Scalar>(
    device: &Device,
    shape: Shape,
    members: &Groups,
    basis: &mut Buffer<S>,
    coarse: &mut Buffer<S>,
) -> Result<()> {
    let count = members.len() / shape.vectors;
    let arguments: [&dyn KernelArg; _] = [
        &members.starts,
        &members.members,
        &count,
        &(DEPENDENT * S::EPSILON),
        basis,
        coarse.of_len(members.len() * shape.vectors),
    ];
    let grid = Grid::covering(count * WARP);
    // SAFETY: each member has a block in `basis`, and is in one aggregate.
    unsafe { program::<S>(shape).launch(device, "orthonormalize", grid, &arguments) }
}
