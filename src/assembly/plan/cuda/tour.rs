//! The order in which a GPU takes the rows of a mesh that is numbered without locality.
//!
//! Memory is read by the cache line, and a line holds several rows of a small cell matrix. It is
//! read only once if the rows that it goes to are assembled at about the same time. A *tour* visits
//! the rows cluster by cluster; a row's *stop* is its place in the tour. No value depends on it.

use std::ops::RangeInclusive;

use crate::assembly::setup::incidence::Incidence;
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::local::counts_to_starts;
use crate::ordinal::LocalOrdinal;
use crate::primitives::group::{Groups, group};
use crate::rows::Pattern;

/// As in `tour.cu`.
const LANES_PER_ROW: usize = 8;

/// Wider cell rows lose more by a tour's scattered writes than they gain, and triplets share nothing.
const TOURED_WIDTHS: RangeInclusive<usize> = 2..=4;

/// With this much [`locality`], most cache lines are read once without a tour.
const ENOUGH_LOCALITY: f64 = 0.5;

/// Clusters are large, so that few cells straddle two, but their cells fit the second-level cache.
const ROWS_PER_CLUSTER: usize = 1024;
/// In three dimensions, this many reach nearly every row.
const LAYERS: u32 = 10;

/// The share of pairs of adjacent cell rows whose rows are assembled at about the same time when
/// taken in order, from a sample.
pub(super) fn locality(set: &Incidence) -> Result<f64> {
    const SAMPLED_PAIRS: usize = 2048;
    const NEARBY_ROWS: LocalOrdinal = 1024;
    let pairs = set.rows.len() / 2;
    let mut sample = vec![[0; 2]; pairs.min(SAMPLED_PAIRS)];
    set.rows.read((pairs - sample.len()) / 2 * 2, sample.as_flattened_mut())?;
    let far = sample.iter().filter(|[a, b]| LocalOrdinal::abs_diff(*a, *b) >= NEARBY_ROWS);
    Ok(1.0 - far.count() as f64 / sample.len().max(1) as f64)
}

/// The row at each stop, if a tour would pay. The set's cell rows are then regrouped by stop.
pub(super) fn plan(
    set: &mut Incidence,
    graph: &CrsGraph,
    locality: f64,
) -> Result<Option<Buffer<LocalOrdinal>>> {
    let is_small =
        set.shape.shape.uniform().is_some_and(|(_, width)| TOURED_WIDTHS.contains(&width));
    // Clusters grow from a row to its columns, which must therefore be rows.
    let is_square = graph.row_map().is_same_as(graph.domain_map());
    if !(locality < ENOUGH_LOCALITY && set.block == 1 && is_small && is_square) {
        return Ok(None);
    }
    let tour = by_cluster(graph.device(), graph.pattern())?;
    set.by_row = regrouped(graph.device(), &set.by_row, &tour)?;
    Ok(Some(tour))
}

fn by_cluster(device: &Device, pattern: &Pattern) -> Result<Buffer<LocalOrdinal>> {
    let (program, rows) = (kernel_file!("assembly/plan/tour.cu"), pattern.rows());
    let of_row = Buffer::<LocalOrdinal>::for_overwrite(rows, device)?;
    let layers = Buffer::<u8>::for_overwrite(rows, device)?;
    let (clusters, grid) = ([of_row.address(0), layers.address(0)], Grid::covering(rows));
    // SAFETY: the pattern is valid, and both arrays have an item for each of its rows.
    unsafe {
        program.launch(device, "sow", grid, &[&clusters, &rows, &ROWS_PER_CLUSTER])?;
        for layer in 0..LAYERS {
            program.launch(device, "grow", grid, &[&clusters, &pattern.view(), &layer])?;
        }
    }
    Ok(group(device, &of_row, rows.div_ceil(ROWS_PER_CLUSTER))?.members)
}

fn regrouped(device: &Device, by_row: &Groups, tour: &Buffer<LocalOrdinal>) -> Result<Groups> {
    let (program, stops) = (kernel_file!("assembly/plan/tour.cu"), tour.len());
    let mut starts = Buffer::zeros(stops + 1, device)?;
    let members = Buffer::for_overwrite(by_row.members.len(), device)?;
    // SAFETY: the tour has each of the groups once, so the counts add up to all members.
    unsafe {
        let grid = Grid::covering(stops);
        program.launch(device, "count_members", grid, &[tour, &stops, &by_row.starts, &starts])?;
        counts_to_starts(device, &mut starts)?;
        program.launch(
            device,
            "copy_members",
            Grid::covering(stops * LANES_PER_ROW),
            &[tour, &stops, &by_row.starts, &by_row.members, &starts, &members],
        )?;
    }
    Ok(Groups { starts, members })
}
