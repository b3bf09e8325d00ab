//! Further points for the nodes where a field jumps between materials.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::fem::{Block, Field, Mesh};
use crate::io::gather;

/// A *side* is a node at an interface, as the cells of one region around it have it. A region is
/// where no field changes material. A node's first side takes its labelled point, and each other
/// side a point after all labelled ones.
pub(super) struct InterfacePoints<'a> {
    mesh: &'a Mesh,
    /// For each mark, the lowest mark of its region.
    region_of_mark: Vec<usize>,
    /// The point of each of this rank's sides, by node and region.
    own: BTreeMap<(usize, usize), u64>,
    /// On rank 0: the points of all ranks' sides, rank after rank.
    all: Vec<u64>,
}

impl<'a> InterfacePoints<'a> {
    /// Collective.
    pub fn find(mesh: &'a Mesh, fields: &[(&str, &Field)]) -> Self {
        let (comm, interfaces) = (mesh.comm(), fields.iter().map(|(_, field)| field.interfaces()));
        let mut regions = FxHashMap::default();
        let region_of = |mark: usize| {
            let materials = interfaces.clone().map(|field| field.material_of_mark.get(mark));
            *regions.entry(materials.collect::<Vec<_>>()).or_insert(mark)
        };
        let region_of_mark: Vec<_> = (0..mesh.mark_count()).map(region_of).collect();

        let mut jumps = vec![false; mesh.coordinates().len()];
        interfaces.flat_map(|field| field.sides.keys()).for_each(|&(node, _)| jumps[node] = true);
        let mut sides = BTreeSet::new();
        if jumps.contains(&true) {
            for (nodes, mark) in mesh.cells().iter().flat_map(Block::iter) {
                let nodes = nodes.iter().map(|&node| node as usize).filter(|&node| jumps[node]);
                sides.extend(nodes.map(|node| (node, region_of_mark[mark])));
            }
        }

        let name = |&(node, region): &(usize, usize)| [mesh.node_labels()[node], region as u64];
        let asked = comm.exchange(vec![(0, sides.iter().map(name).collect())]);
        let point_of = number(asked.iter().flat_map(|from| &from.1), mesh.global_nodes());
        let answer = |(rank, names): (usize, Vec<[u64; 2]>)| {
            (rank, names.iter().map(|name| point_of[name]).collect::<Vec<_>>())
        };
        let answers: Vec<_> = asked.into_iter().map(answer).collect();
        let all = answers.iter().flat_map(|to| &to.1).copied().collect();
        let own = sides.into_iter().zip(comm.exchange(answers).into_iter().flat_map(|from| from.1));
        Self { mesh, region_of_mark, own: own.collect(), all }
    }

    /// The function from a cell's mark and one of its nodes to the point that it uses.
    pub fn numbering(&self) -> impl Fn(usize, usize) -> u64 + Sync {
        const AT_INTERFACE: u64 = u64::MAX;
        let (regions, own) = (&self.region_of_mark, &self.own);
        let mut labels = self.mesh.node_labels().to_vec();
        own.keys().for_each(|&(node, _)| labels[node] = AT_INTERFACE);
        move |mark, node| match labels[node] {
            AT_INTERFACE => own[&(node, regions[mark])],
            label => label,
        }
    }

    /// Puts the sides' values into rank 0's `by_label`, which has `width` of them for each point.
    /// `values` takes a mark and a node. Collective.
    pub fn add_values<'v>(
        &self,
        by_label: &mut Vec<f64>,
        width: usize,
        values: impl Fn(usize, usize) -> &'v [f64],
    ) {
        let own = self.own.keys().flat_map(|&(node, region)| values(region, node)).copied();
        let all = gather(self.mesh.comm(), own.collect());
        for (&point, values) in self.all.iter().zip(all.chunks(width)) {
            let start = point as usize * width;
            by_label.resize(by_label.len().max(start + width), 0.0);
            by_label[start..][..width].copy_from_slice(values);
        }
    }
}

/// The point of each side, which is named by its node's label and its region.
fn number<'a>(sides: impl Iterator<Item = &'a [u64; 2]>, labelled: u64) -> BTreeMap<[u64; 2], u64> {
    let mut points: BTreeMap<_, _> = sides.map(|&side| (side, 0)).collect();
    let (mut next, mut last_label) = (labelled, None);
    for (&[label, _], point) in &mut points {
        let is_first = last_label.replace(label) != Some(label);
        *point = if is_first { label } else { next };
        next += u64::from(!is_first);
    }
    points
}
