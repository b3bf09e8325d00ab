//! From the sums at the nodes' owners to a field on all of a rank's nodes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::{SUM, Stress, von_mises};
use crate::error::error;
use crate::fem::field::Interfaces;
use crate::fem::{Field, Mesh};
use crate::{CrsGraph, CrsMatrix, LocalOrdinal, Offset, Result};

/// The mean stress of one material at one node.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    /// Its position on the rank that wants it.
    node: usize,
    material: u64,
    stress: Stress,
}

/// The matrix of sums, on the host.
struct Sums<'a> {
    graph: &'a CrsGraph,
    offsets: Cow<'a, [Offset]>,
    columns: Cow<'a, [LocalOrdinal]>,
    values: Cow<'a, [f64]>,
}

impl<'a> Sums<'a> {
    fn of(matrix: &'a CrsMatrix<f64>) -> Result<Self> {
        let graph = matrix.graph();
        let (offsets, columns) = (graph.offsets().host()?, graph.columns().host()?);
        Ok(Self { graph, offsets, columns, values: matrix.values().host()? })
    }

    /// One for each material at the node with this id, if this rank owns it. Else there is none.
    #[inline]
    fn sides(&self, id: u64, node: usize) -> impl ExactSizeIterator<Item = Side> {
        let row = self.graph.row_map().global_to_local(id);
        let offset = |step: usize| row.map_or(0, |row| self.offsets[row as usize + step] as usize);
        (offset(0)..offset(1)).step_by(SUM).map(move |start| {
            let [stress @ .., weight]: [f64; SUM] =
                *self.values[start..].first_chunk().expect("a material has all its columns");
            let column = self.graph.column_map().local_to_global(self.columns[start]);
            Side { node, material: column / SUM as u64, stress: stress.map(|x| x / weight) }
        })
    }

    /// The sides of some of this rank's nodes, whoever owns them. Those of a node come together.
    /// Collective.
    fn fetch(&self, mesh: &Mesh, nodes: &[usize]) -> Vec<Side> {
        let ids: Vec<_> = nodes.iter().map(|&node| mesh.node_ids()[node]).collect();
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for ((&id, &node), owner) in ids.iter().zip(nodes).zip(self.graph.row_map().owners(&ids)) {
            let owner = owner.expect("every node is on a cell");
            by_owner.entry(owner).or_default().push([id, node as u64]);
        }
        let answer = |(rank, asked): (usize, Vec<[u64; 2]>)| {
            (rank, asked.into_iter().flat_map(|[id, node]| self.sides(id, node as usize)).collect())
        };
        let asked = mesh.comm().exchange(by_owner.into_iter().collect());
        let answers = mesh.comm().exchange(asked.into_iter().map(answer).collect());
        answers.into_iter().flat_map(|(_, sides)| sides).collect()
    }
}

/// Collective.
pub(super) fn field_of_means(
    mesh: &Mesh,
    sums: &CrsMatrix<f64>,
    material_of_mark: Vec<u32>,
) -> Result<Field> {
    let (device, sums) = (sums.graph().device(), mesh.comm().agree(Sums::of(sums))?);
    let ids = mesh.node_ids();
    let sides = |node: usize| sums.sides(ids[node], node);
    let nodes = || (0..ids.len()).into_par_iter();
    // Most nodes are this rank's own, and have one material.
    let (mut values, others): (Vec<Stress>, Vec<usize>) = device.install(|| {
        let first = |node| sides(node).next().map_or([0.0; 6], |side| side.stress);
        (nodes().map(first).collect(), nodes().filter(|&node| sides(node).len() != 1).collect())
    });
    let mut interfaces = Interfaces { material_of_mark, sides: BTreeMap::new() };
    for sides in sums.fetch(mesh, &others).chunk_by(|a, b| a.node == b.node) {
        let by_size = |a: &&Side, b: &&Side| {
            let sizes = von_mises(&a.stress).total_cmp(&von_mises(&b.stress));
            sizes.then(b.material.cmp(&a.material))
        };
        let largest = sides.iter().max_by(by_size).expect("a chunk is not empty");
        values[largest.node] = largest.stress;
        if sides.len() > 1 {
            let entry = |side: &Side| ((side.node, side.material as u32), side.stress.into());
            interfaces.sides.extend(sides.iter().map(entry));
        }
    }
    let is_finite = |stress: &[f64]| stress.iter().all(|x| x.is_finite());
    let all_are_finite = device.install(|| values.par_iter().all(|stress| is_finite(stress)))
        && interfaces.sides.values().all(|stress| is_finite(stress));
    mesh.comm().agree(match all_are_finite {
        true => Ok(Field::with_interfaces(6, values.into_flattened(), interfaces)),
        false => Err(error!(
            Overflow,
            "the stress is not finite; check the displacement, or use other units"
        )),
    })
}
