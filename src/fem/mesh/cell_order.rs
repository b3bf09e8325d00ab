//! Picks the cells from the given elements, and puts them in curve order.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::builder::{MeshBuilder, Origin};
use super::curve::Curve;
use super::list::vertex_key;
use crate::LocalOrdinal;
use crate::fem::geometry::Bounds;

/// The key of elements that are not cells. Those on the curve have 63 bits.
const OFF_CURVE: u64 = u64::MAX;

/// An element's place along the curve, and in the input.
pub(super) type Keyed = (u64, Origin);

/// The bounds of the nodes that the elements of this dimension use, and the number of other nodes.
pub(super) fn survey_nodes(input: &MeshBuilder, dimension: usize) -> (Bounds, usize) {
    let used: Vec<_> = input.coordinates.iter().map(|_| AtomicBool::new(false)).collect();
    input.batches.par_iter().map(|batch| &batch.list).for_each(|list| {
        let indices = (0..list.len()).into_par_iter();
        indices.filter(|&index| list.elements[index].dimension() == dimension).for_each(|cell| {
            // Looking first keeps the threads from taking cache lines from each other.
            let flags = list.nodes(cell).iter().map(|&node| &used[node as usize]);
            flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
        })
    });
    let unused = used.iter().filter(|flag| !flag.load(Relaxed)).count();
    let points = input.coordinates.iter().zip(used);
    (Bounds::of(points.filter_map(|(&point, used)| used.into_inner().then_some(point))), unused)
}

/// The elements of this dimension in curve order, and then the others. A repeated cell appears
/// once, and is put in the groups of all its copies.
pub(super) fn along_curve(
    input: &mut MeshBuilder,
    dimension: usize,
    bounds: &Bounds,
) -> (Vec<Keyed>, Vec<Keyed>) {
    let mut cells = keys(input, dimension, &Curve::through(bounds));
    cells.par_sort_unstable_by_key(|&(key, _)| key);
    let mut others = cells.split_off(cells.partition_point(|&(key, _)| key != OFF_CURVE));
    others.par_sort_unstable();

    let mut has_copies = false;
    for ties in cells.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| ties.len() > 1) {
        has_copies |= merge_copies(input, ties);
    }
    if has_copies {
        cells.retain(|&(key, _)| key != OFF_CURVE);
    }
    (cells, others)
}

/// A cell's place along the curve, from its snapped vertices. Integer sums do not depend on their
/// order, so copies of a cell get the same key.
#[inline]
pub(super) fn cell_key(curve: &Curve, snapped: impl ExactSizeIterator<Item = [u32; 3]>) -> u64 {
    let count = snapped.len() as u32;
    let add = |sum: [u32; 3], vertex: [u32; 3]| [0, 1, 2].map(|axis| sum[axis] + vertex[axis]);
    curve.key(snapped.fold([0; 3], add).map(|sum| sum / count))
}

fn keys(input: &MeshBuilder, dimension: usize, curve: &Curve) -> Vec<Keyed> {
    let snapped: Vec<[u32; 3]> =
        input.coordinates.par_iter().map(|&point| curve.snap(point)).collect();
    let key =
        |vertices: &[LocalOrdinal]| cell_key(curve, vertices.iter().map(|&v| snapped[v as usize]));
    let mut keyed = vec![(0, [0; 2]); input.element_count];
    let mut rest = &mut keyed[..];
    let parts: Vec<_> = (input.batches.iter())
        .map(|batch| {
            (&batch.list, rest.split_off_mut(..batch.list.len()).expect("all are counted"))
        })
        .collect();
    parts.into_par_iter().enumerate().for_each(|(batch, (list, part))| {
        part.par_iter_mut().enumerate().for_each(|(index, keyed)| {
            let is_cell = list.elements[index].dimension() == dimension;
            let key = if is_cell { key(list.vertices(index)) } else { OFF_CURVE };
            *keyed = (key, [batch as LocalOrdinal, index as LocalOrdinal]);
        })
    });
    keyed
}

/// Orders cells with the same key, and takes the later copies of each off the curve. Returns
/// whether there were any.
fn merge_copies(input: &mut MeshBuilder, ties: &mut [Keyed]) -> bool {
    let identity = |&(_, origin): &Keyed| {
        let (list, index) = input.element(origin);
        (vertex_key::<8>(list.vertices(index).iter().copied()), origin, list.marks[index])
    };
    let mut cells: Vec<_> = ties.iter().map(identity).collect();
    cells.sort_unstable();
    let (key, mut kept) = (ties[0].0, 0);
    for copies in cells.chunk_by(|a, b| a.0 == b.0) {
        let (_, origin @ [batch, index], _) = copies[0];
        let mark = input.groups.union(copies.iter().map(|&(.., mark)| mark));
        input.batches[batch as usize].list.marks[index as usize] = mark;
        ties[kept] = (key, origin);
        kept += 1;
    }
    ties[kept..].iter_mut().for_each(|copy| copy.0 = OFF_CURVE);
    kept < ties.len()
}
