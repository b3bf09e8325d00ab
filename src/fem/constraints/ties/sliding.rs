//! Nodes that slide along a wall.

use bytemuck::{Pod, Zeroable};
use nalgebra::Vector3;

use super::{Kind, Tie};
use crate::error::ensure;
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
        let at_nodes = normals.chunk_by(|a, b| a.node == b.node).flat_map(|at_node| {
            let FacetNormal { node, point, .. } = at_node[0];
            wall_normals(at_node)
                .into_iter()
                .map(move |normal| tie(node, point, &normal.as_slice()[..components]))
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
            Ok(tie(node.id, node.point, normal))
        });
        let ties = mesh.comm().agree(ties.collect())?;
        self.add_ties(ties);
        Ok(())
    }
}

/// `normal · u = 0`. The component that is most nearly normal follows the others.
fn tie(node: GlobalOrdinal, point: Point, normal: &[f64]) -> Tie {
    let mut terms: Vec<_> = (normal.len() as u64 * node..).zip(normal.iter().copied()).collect();
    terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    Tie::new(Kind::Sliding, point, terms, 0.0)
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
fn wall_normals(at_node: &[FacetNormal]) -> Vec<Vector3<f64>> {
    let mut sums: Vec<Vector3<f64>> = Vec::new();
    let normals = || at_node.iter().map(|facet| Vector3::from(facet.normal));
    // A collapsed facet has no normal at its tip.
    let least =
        super::resolve::ROUNDING * normals().map(|normal| normal.norm()).fold(0.0, f64::max);
    for normal in normals().filter(|normal| normal.norm() > least) {
        // Facets inside the mesh may face either way.
        let cosine = |sum: &Vector3<f64>| sum.normalize().dot(&normal.normalize());
        match sums.iter_mut().find(|sum| cosine(sum).abs() > CORNER) {
            Some(sum) => *sum += normal * cosine(sum).signum(),
            None => sums.push(normal),
        }
    }
    sums
}
