//! The rigid motions and the first-order part, from the mesh that a space keeps on its GPU.

use super::FirstOrder;
use crate::cuda::{Grid, Kernel, KernelArg, Program};
use crate::fem::Space;
use crate::fem::forms::cuda::Elements;
use crate::local::{Prefix, Sum, scan_in_place};
use crate::{Buffer, CrsMatrix, Device, GlobalOrdinal, LocalOrdinal, Map, Offset, Result, Vector};

fn kernel(entry: &str, device: &Device) -> Result<Kernel> {
    let source = include_str!("../../../kernels/fem/multigrid.cu");
    Program::new("multigrid.cu", source).kernel(entry, device)
}

/// `motions` must be zero. Without `first_rows`, the nodes' rows follow each other.
pub(super) fn fill_motions(
    elements: &Elements,
    components: usize,
    first_rows: Option<&Buffer<LocalOrdinal>>,
    motions: &mut Vector<f64>,
) -> Result<()> {
    let (points, rows) = (elements.coordinates(), motions.map().len());
    let first_rows = first_rows.and_then(Buffer::device_pointer).unwrap_or(0);
    let arguments: [&dyn KernelArg; _] =
        [points, &first_rows, &points.len(), &components, &rows, motions.values()];
    let kernel = kernel("rigid_motions", motions.device())?;
    // SAFETY: there is a first row for each point, and the rows are the vector's.
    unsafe { kernel.launch(Grid::covering(points.len()), &arguments) }
}

/// For a space on one rank, whose rows are in the order of its nodes. It is what the host would find.
pub(super) fn first_order(space: &Space, elements: &Elements) -> Result<FirstOrder> {
    let (mesh, device, components) = (space.mesh(), space.device(), space.components());
    let node_count = mesh.node_ids().len();
    let origins = Buffer::<u64>::zeros(node_count, device)?;
    let on_cells = |entry, more: &[&dyn KernelArg]| {
        mesh.cells().iter().enumerate().try_for_each(|(number, block)| {
            let (element, nodes) = (block.element(), &**elements.nodes(number));
            let sets =
                element.midpoints().iter().map(|ends| ends.iter().map(|end| 1u8 << end).sum());
            let sets = Buffer::<u8>::from_slice(&Vec::from_iter(sets), device)?;
            let counts =
                [nodes.len(), element.node_count(), element.vertex_count(), number, components];
            let first: [&dyn KernelArg; _] = [nodes, &sets, &counts, &origins];
            // SAFETY: the nodes are the mesh's, and the arrays below have room for them and their rows.
            unsafe {
                kernel(entry, device)?.launch(Grid::covering(nodes.len()), &[&first, more].concat())
            }
        })
    };
    on_cells("find_origins", &[])?;
    let mut numbers = Buffer::<LocalOrdinal>::zeros(node_count + 1, device)?;
    let mut offsets = Buffer::<Offset>::zeros(node_count * components + 1, device)?;
    on_cells("count_parents", &[&numbers, &offsets])?;
    scan_in_place(&mut numbers, &Sum, Prefix::Exclusive, device)?;
    scan_in_place(&mut offsets, &Sum, Prefix::Exclusive, device)?;

    let (mut vertices, mut entries) = ([0], [0]);
    numbers.read(node_count, &mut vertices)?;
    offsets.read(node_count * components, &mut entries)?;
    let columns = Buffer::<GlobalOrdinal>::zeros(entries[0] as usize, device)?;
    let (values, first_rows) =
        (Buffer::zeros(columns.len(), device)?, Buffer::zeros(node_count, device)?);
    on_cells("list_parents", &[&numbers, &offsets, &columns, &values, &first_rows])?;
    let coarse = Map::contiguous(mesh.comm(), vertices[0] as usize * components)?;
    let prolongator =
        CrsMatrix::from_csr_buffers(space.map(), &coarse, offsets, &columns, values, device)?;
    Ok(FirstOrder { prolongator, first_rows })
}
