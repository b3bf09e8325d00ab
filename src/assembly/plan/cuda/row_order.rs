//! The order in which a GPU takes the rows of a mesh that is numbered without locality.
//!
//! Memory is read by the cache line, and a line holds several rows of a small cell matrix. It is
//! read only once if the rows that it goes to are assembled at about the same time. So the plan
//! takes the rows cluster by cluster. No value depends on this order.

use std::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable};

use crate::assembly::setup::incidence::Incidence;
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;
use crate::primitives::group::group;
use crate::rows::Pattern;

/// Wider cell rows lose more by scattered writes than they gain, and triplets share nothing.
const REORDERED_WIDTHS: RangeInclusive<usize> = 2..=4;

/// With this much locality, most cache lines are read once in the matrix's own order.
const ENOUGH_LOCALITY: f64 = 0.5;

/// Clusters are large, so that few cells straddle two, but their cells fit the second-level cache.
const ROWS_PER_CLUSTER: usize = 1024;
/// In three dimensions, this many reach nearly every row.
const LAYERS: u32 = 10;

/// `Clusters` in `row_order.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Clusters {
    of_row: u64,
    layers: u64,
}
const _: () = assert!(size_of::<Clusters>() == 16);

/// Reorders the set's rows if that would pay, and returns the matrix's row for each. Else the
/// result is empty.
pub(super) fn reorder(
    set: &mut Incidence,
    graph: &CrsGraph,
    locality: f64,
) -> Result<Buffer<LocalOrdinal>> {
    let is_small =
        set.block == 1 && set.nodes.is_none() && REORDERED_WIDTHS.contains(&set.shape.usual.1);
    // Clusters grow from a row to its columns, which must therefore be rows.
    let is_square = graph.row_map().is_same_as(graph.domain_map());
    if !(locality < ENOUGH_LOCALITY && is_small && is_square) {
        return Buffer::zeros(0, graph.device());
    }
    let matrix_rows = by_cluster(graph.device(), graph.pattern())?;
    *set = set.select_rows(&matrix_rows, graph.device())?;
    Ok(matrix_rows)
}

fn by_cluster(device: &Device, pattern: &Pattern) -> Result<Buffer<LocalOrdinal>> {
    let (program, rows) = (kernel_file!("assembly/plan/row_order.cu"), pattern.rows());
    let of_row = Buffer::<LocalOrdinal>::for_overwrite(rows, device)?;
    let layers = Buffer::<u8>::for_overwrite(rows, device)?;
    let clusters = Clusters { of_row: of_row.address(0), layers: layers.address(0) };
    let grid = Grid::covering(rows);
    // SAFETY: the pattern is valid, and both arrays have an item for each of its rows.
    unsafe {
        program.launch(device, "place_seeds", grid, &[&clusters, &rows, &ROWS_PER_CLUSTER])?;
        for layer in 0..LAYERS {
            program.launch(device, "grow", grid, &[&clusters, &pattern.view(), &layer])?;
        }
    }
    Ok(group(device, &of_row, rows.div_ceil(ROWS_PER_CLUSTER))?.members)
}
