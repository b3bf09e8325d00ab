//! Nodes that slide along a wall.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;

use super::{Echelon, Kind, Tie};
use crate::error::ensure;
use crate::fem::constraints::FixedValues;
use crate::fem::element::MAX_NODES;
use crate::fem::geometry::{Frame, gather_offsets};
use crate::fem::mesh::Selection;
use crate::fem::table::Table;
use crate::fem::{Constraints, Mesh, Place, Point};
use crate::{GlobalOrdinal, Result};

/// Facets whose normals are more than 40 degrees apart meet at a corner. This is its cosine.
const CORNER: f64 = 0.766;

/// A facet's normal at one of its nodes, times its measure.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FacetNormal {
    node: GlobalOrdinal,
    facet: u64,
    point: Point,
    normal: Point,
}

impl Constraints {
    /// Lets the nodes of some facets move along them, and not across. Collective.
    ///
    /// A node's normal is the mean of its facets', by area. Where facets meet at more than 40
    /// degrees, the node keeps to each of them.
    pub fn slide<'a>(&mut self, wall: impl Into<Place<'a>>) -> Result<()> {
        let (mesh, wall, components) = (self.space.mesh(), wall.into(), self.space.components());
        let select = || {
            let selection = mesh.select(wall)?;
            ensure!(
                components > 1 && selection.dimension + 1 == components,
                "sliding needs displacements in two or three dimensions, and facets for a wall; \
                 there are {components} component(s), and {wall} has dimension {}",
                selection.dimension
            );
            Ok(selection)
        };
        let selection = mesh.comm().agree(select())?;
        mesh.check_same("Constraints::slide", "the place", &selection)?;
        let mut normals = mesh.gather(facet_normals(mesh, &selection));
        normals.sort_by_key(|normal| (normal.node, normal.facet));
        let kind = Kind::Sliding { wall: self.calls };
        let at_nodes = normals.chunk_by(|a, b| a.node == b.node).flat_map(|at_node| {
            let FacetNormal { node, point, .. } = at_node[0];
            let normals = smooth_pieces(at_node.iter().map(|facet| facet.normal.into()));
            normals
                .into_iter()
                .map(move |normal| tie(kind, node, point, &normal.as_slice()[..components]))
        });
        self.add_ties(at_nodes.collect());
        Ok(())
    }

    /// Keeps the nodes of a place from moving along a direction that depends on the position, such
    /// as the exact normal of a wall. Its length does not matter. Collective.
    pub fn slide_with_normal<'a>(
        &mut self,
        place: impl Into<Place<'a>>,
        normal: impl Fn(Point) -> Point,
    ) -> Result<()> {
        let (mesh, components) = (self.space.mesh(), self.space.components());
        let nodes = mesh.gather_place("Constraints::slide_with_normal", place.into())?;
        let ties = nodes.iter().map(|node| {
            let normal = &normal(node.point)[..components];
            ensure!(
                normal.iter().all(|x| x.is_finite()) && normal.iter().any(|&x| x != 0.0),
                "the normal at {:?} is {normal:?}; it must be finite and not zero",
                node.point
            );
            Ok(tie(Kind::Sliding { wall: self.calls }, node.id, node.point, normal))
        });
        let ties = mesh.comm().agree(ties.collect())?;
        self.add_ties(ties);
        Ok(())
    }
}

/// The ties, with one normal where a smooth wall crosses a seam or a periodic side.
///
/// The nodes on the two sides have seen different facets, and to keep to both normals would stop
/// them. For the same reason, a hanging node just follows its masters.
pub(in crate::fem::constraints) fn with_walls_joined(
    ties: &[Tie],
    components: usize,
) -> Result<Cow<'_, [Tie]>> {
    let is_sliding = |tie: &&Tie| matches!(tie.kind, Kind::Sliding { .. });
    let joints = ties.iter().filter(|tie| matches!(tie.kind, Kind::Glued | Kind::Periodic { .. }));
    if !ties.iter().any(|tie| is_sliding(&tie)) || joints.clone().next().is_none() {
        return Ok(ties.into());
    }
    let (joints, width) = (Echelon::new(joints, &FixedValues::default())?, components as u64);
    let (mut at_nodes, mut hanging) = (BTreeMap::new(), Vec::new());
    for tie in ties {
        let Kind::Sliding { wall } = tie.kind else { continue };
        let terms = joints.reduce(tie).terms;
        let nodes: BTreeSet<_> = terms.keys().map(|id| (wall, id / width)).collect();
        if let (1, Some(&node)) = (nodes.len(), nodes.first()) {
            let mut normal = Vector3::zeros();
            terms.iter().for_each(|(id, &weight)| normal[(id % width) as usize] = weight);
            if normal.norm() > super::NEGLIGIBLE {
                at_nodes.entry(node).or_insert((tie.place, Vec::new())).1.push(normal.normalize());
            }
        } else {
            hanging.push((tie, nodes));
        }
    }
    hanging.retain(|(_, masters)| !masters.iter().all(|master| at_nodes.contains_key(master)));
    let others =
        ties.iter().filter(|tie| !is_sliding(tie)).chain(hanging.iter().map(|pair| pair.0));
    let mut joined: Vec<_> = others.cloned().collect();
    for ((wall, node), (place, normals)) in at_nodes {
        let along = |normal: Vector3<f64>| {
            tie(Kind::Sliding { wall }, node, place, &normal.as_slice()[..components])
        };
        joined.extend(smooth_pieces(normals.into_iter()).into_iter().map(along));
    }
    Ok(joined.into())
}

/// `normal · u = 0`. The component that is most nearly normal follows the others.
fn tie(kind: Kind, node: GlobalOrdinal, point: Point, normal: &[f64]) -> Tie {
    let mut terms: Vec<_> = (normal.len() as u64 * node..).zip(normal.iter().copied()).collect();
    terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    Tie::new(kind, point, terms, 0.0)
}

fn facet_normals(mesh: &Mesh, wall: &Selection) -> Vec<FacetNormal> {
    let mut normals = Vec::new();
    for block in mesh.blocks(wall.dimension) {
        let table = Table::at_nodes(block.element(), mesh.is_curved());
        for ((nodes, _), &facet) in
            block.iter().zip(block.ids()).filter(|((_, mark), _)| wall.marks[*mark])
        {
            let offsets = &mut [[0.0; 3]; MAX_NODES][..nodes.len()];
            gather_offsets(mesh.coordinates(), nodes, offsets);
            normals.extend(nodes.iter().zip(Frame::over(&table, offsets)).map(
                |(&node, (_, frame))| {
                    let (node, point) =
                        (mesh.node_ids()[node as usize], mesh.coordinates()[node as usize]);
                    FacetNormal { node, facet, point, normal: frame.normal() }
                },
            ));
        }
    }
    normals
}

/// One normal for each smooth piece of the wall at a node.
fn smooth_pieces(normals: impl Iterator<Item = Vector3<f64>> + Clone) -> Vec<Vector3<f64>> {
    let mut sums: Vec<Vector3<f64>> = Vec::new();
    // A collapsed facet has no normal at its tip.
    let least =
        super::resolve::ROUNDING * normals.clone().map(|normal| normal.norm()).fold(0.0, f64::max);
    for normal in normals.filter(|normal| normal.norm() > least) {
        // Facets inside the mesh may face either way.
        let cosine = |sum: &Vector3<f64>| sum.normalize().dot(&normal.normalize());
        match sums.iter_mut().find(|sum| cosine(sum).abs() > CORNER) {
            Some(sum) => *sum += normal * cosine(sum).signum(),
            None => sums.push(normal),
        }
    }
    sums
}
