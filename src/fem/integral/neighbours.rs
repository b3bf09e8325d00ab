//! Finds the two cells of each interior facet, on whichever ranks they are.
//!
//! A rank pairs what it can. The other facets meet their twins on a rank that their vertices pick,
//! and each pair then goes to the rank of the cell with the lower id.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::region::{
    CellRef, Facet, Item, Key, Kind, Region, Side, Variant, key_of, marked_facets,
};
use crate::error::ensure;
use crate::fem::element::MAX_NODES;
use crate::fem::{Mesh, Point};
use crate::{GlobalOrdinal, LocalOrdinal, Result, SKIP};

/// One cell's copy of a facet.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FacetCopy {
    key: Key,
    id: u64,
    /// The cell's place in its block, on its own rank.
    cell: u64,
    block: u32,
    number: u32,
}

/// The same with all that another rank needs to know of the cell.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SentCell {
    facet: FacetCopy,
    rank: u64,
    pub id: u64,
    pub mark: u64,
    pub node_ids: [GlobalOrdinal; MAX_NODES],
    pub points: [Point; MAX_NODES],
}

/// Collective.
pub(super) fn find(mesh: &Mesh) -> Result<Region> {
    let (comm, copies) = (mesh.comm(), facets_of_cells(mesh));
    comm.agree(mesh.check_seams().and_then(|()| {
        ensure!(!mesh.is_glued(), "a glued seam has no facets between cells; merge its nodes");
        Ok(())
    }))?;
    // Curves and surfaces can branch, so there a pair on one rank may have a third on another.
    let may_branch = mesh.dimension() < mesh.space_dimension();
    let (mut pairs, mut outgoing) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for alike in copies.chunk_by(|a, b| a.key == b.key) {
        match alike {
            &[first, second] if !may_branch => pairs.push((first, second, None)),
            _ => {
                let rank = (alike[0].key[0] % comm.size() as u64) as usize;
                outgoing.entry(rank).or_default().extend(alike.iter().map(|&c| to_send(mesh, c)));
            }
        }
    }
    let met = comm.exchange(outgoing.into_iter().collect());
    let paired = comm.agree(pair_up(met.into_iter().flat_map(|from| from.1).collect()))?;

    let mut region = Region::empty(mesh, Kind::BetweenCells);
    for [first, second] in comm.exchange(paired).into_iter().flat_map(|from| from.1) {
        pairs.push((first.facet, second.facet, Some(region.ghosts.len())));
        region.ghosts.push(second);
    }
    // Facets of one size come together, which the assembler likes.
    pairs.sort_unstable_by_key(|(first, second, _)| {
        (first.block, second.block, first.id, first.number)
    });
    comm.agree(list(&mut region, &pairs))?;
    Ok(region)
}

/// Sorted by key, and then by the cell's id.
fn facets_of_cells(mesh: &Mesh) -> Vec<FacetCopy> {
    let mut copies = Vec::new();
    for (block, cells) in (0..).zip(mesh.cells()) {
        for (cell, ((nodes, _), &id)) in (0..).zip(cells.iter().zip(cells.ids())) {
            for (number, corners) in (0..).zip(cells.element().shape().facets()) {
                let key = key_of(corners.iter().map(|&k| mesh.node_ids()[nodes[k] as usize]));
                // A collapsed cell has facets that have shrunk to an edge or a point.
                if key[mesh.dimension() - 1] != SKIP {
                    copies.push(FacetCopy { key, id, cell, block, number });
                }
            }
        }
    }
    copies.sort_unstable_by_key(|copy| (copy.key, copy.id));
    copies
}

fn to_send(mesh: &Mesh, facet: FacetCopy) -> SentCell {
    let cell = CellRef::own(mesh, facet.block as usize, facet.cell as usize);
    let (rank, mark) = (mesh.comm().rank() as u64, cell.mark() as u64);
    let mut sent = SentCell { facet, rank, id: facet.id, mark, ..Zeroable::zeroed() };
    for node in 0..mesh.cells()[facet.block as usize].element().node_count() {
        (sent.node_ids[node], sent.points[node]) = (cell.node_id(node), cell.point(node));
    }
    sent
}

/// The pairs, by the rank of their first cell.
fn pair_up(mut met: Vec<SentCell>) -> Result<Vec<(usize, Vec<[SentCell; 2]>)>> {
    met.sort_by_cached_key(|sent| (sent.facet.key, sent.id));
    let mut by_rank = BTreeMap::<_, Vec<_>>::new();
    for alike in met.chunk_by(|a, b| a.facet.key == b.facet.key) {
        ensure!(
            alike.len() <= 2,
            "{} cells share a facet of cell {} at {:?}, which therefore has no two sides; \
             integrals between cells need a mesh that does not branch",
            alike.len(),
            alike[0].id,
            alike[0].points[0]
        );
        if let &[first, second] = alike {
            by_rank.entry(first.rank as usize).or_default().push([first, second]);
        }
    }
    Ok(by_rank.into_iter().collect())
}

/// Makes the items from pairs of copies, each with its second cell's place among the ghosts.
fn list(region: &mut Region, pairs: &[(FacetCopy, FacetCopy, Option<usize>)]) -> Result<()> {
    let (mesh, mut numbers) = (&region.mesh, FxHashMap::default());
    let marked = marked_facets(mesh, |_| true);
    for &(first, second, ghost) in pairs {
        let mut lay = |copy: FacetCopy, ghost: Option<usize>| {
            let (block, index) = (copy.block as usize, ghost.unwrap_or(copy.cell as usize));
            let cell = match ghost {
                Some(_) => CellRef::Ghost(&region.ghosts[index]),
                None => CellRef::own(mesh, block, index),
            };
            let outward = mesh.cells()[block].element().shape().facets()[copy.number as usize];
            let (ids, facet) = in_lowest_order(copy.number as usize, outward, cell);
            let variant = *numbers.entry(Variant { block, facet: Some(facet) }).or_insert_with_key(
                |&variant| {
                    region.variants.push(variant);
                    region.variants.len() as u16 - 1
                },
            );
            (ids, Side { cell: index as LocalOrdinal, variant, is_ghost: ghost.is_some() })
        };
        let (near, far) = (lay(first, None), lay(second, ghost));
        ensure!(
            near.0 == far.0,
            "cells {} and {} lay different elements on their common facet, as a collapsed cell \
             may; integrals between cells need a wedge, pyramid or tetrahedron in its place",
            first.id,
            second.id
        );
        let mark = marked.get(&first.key).map(|&(mark, _)| mark);
        region.items.push(Item { sides: [near.1, far.1], mark, is_reversed: false });
    }
    Ok(())
}

/// The order of a facet's corners whose ids compare lowest. Both cells find the same, so their
/// quadrature points coincide.
fn in_lowest_order(number: usize, outward: &[usize], cell: CellRef) -> (Key, Facet) {
    let orders = (0..2 * outward.len()).map(|k| {
        let (facet, mut ids) = (Facet { number, start: k / 2, is_mirrored: k % 2 == 1 }, [SKIP; 4]);
        ids.iter_mut().zip(facet.corners(outward)).for_each(|(id, k)| *id = cell.node_id(k));
        (ids, facet)
    });
    orders.min_by_key(|&(ids, _)| ids).expect("a facet has corners")
}
