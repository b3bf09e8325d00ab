//! The facets of cells that have no twin.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::list::{ElementList, vertex_key};
use crate::{LOCAL_SKIP, LocalOrdinal};

#[derive(Clone, Copy)]
struct Facet {
    /// Its [`vertex_key`].
    key: [LocalOrdinal; 4],
    cell: LocalOrdinal,
    number: u8,
}

/// An empty slot, as is any whose key starts with `LOCAL_SKIP`.
const NO_FACET: Facet = Facet { key: [LOCAL_SKIP; 4], cell: 0, number: 0 };

/// For each facet that an odd number of cells have: one of those cells, and which of its facets it
/// is. Ascending.
pub(super) fn unpaired_facets(cells: &ElementList) -> Vec<(usize, usize)> {
    const FEWEST_CELLS: usize = 1 << 14;
    let step = cells.len().div_ceil(rayon::current_num_threads()).max(FEWEST_CELLS);
    let stretches = (0..cells.len()).into_par_iter().step_by(step);
    let cancel = |start: usize| cancel_near_twins(cells, start..cells.len().min(start + step));
    let left: Vec<_> = stretches.map(cancel).collect();
    let mut left = left.concat();
    left.par_sort_unstable_by(|a, b| a.key.cmp(&b.key));
    let odd = left.chunk_by(|a, b| a.key == b.key).filter(|copies| copies.len() % 2 == 1);
    let mut unpaired: Vec<_> =
        odd.map(|copies| (copies[0].cell as usize, copies[0].number.into())).collect();
    unpaired.par_sort_unstable();
    unpaired
}

/// The facets of these cells, less most pairs of twins.
///
/// A facet waits in a table that fits the cache until its twin arrives, which along the curve is
/// soon, or until another facet needs its slot.
fn cancel_near_twins(cells: &ElementList, stretch: Range<usize>) -> Vec<Facet> {
    const MOST_SLOTS: usize = 1 << 15;
    let slots = stretch.len().next_power_of_two().min(MOST_SLOTS);
    let (mut waiting, mut left) = (vec![NO_FACET; slots], Vec::new());
    for cell in stretch {
        let (shape, vertices) = (cells.elements[cell].shape(), cells.vertices(cell));
        for (corners, number) in shape.facets().iter().zip(0..) {
            let key = match **corners {
                [a, b, c] => vertex_key([vertices[a], vertices[b], vertices[c]]),
                _ => vertex_key(corners.iter().map(|&corner| vertices[corner])),
            };
            // A collapsed cell has facets that have shrunk to an edge or a point.
            if key[shape.dimension() - 1] == LOCAL_SKIP {
                continue;
            }
            let [a, b, c, _] = key;
            let slot = &mut waiting[FxBuildHasher.hash_one((a, b, c)) as usize & (slots - 1)];
            // Half of all facets find their twin, so a branch on that would be mispredicted.
            let is_twin = (0..4).fold(true, |same, k| same & (slot.key[k] == key[k]));
            if select_unpredictable(is_twin, LOCAL_SKIP, slot.key[0]) != LOCAL_SKIP {
                left.push(*slot);
            }
            *slot = Facet { key, cell: cell as LocalOrdinal, number };
            slot.key[0] = select_unpredictable(is_twin, LOCAL_SKIP, a);
        }
    }
    left.extend(waiting.into_iter().filter(|facet| facet.key[0] != LOCAL_SKIP));
    left
}
