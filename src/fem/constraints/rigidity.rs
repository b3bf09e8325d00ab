//! Whether the fixed values and the ties keep every body from moving without strain.

use std::collections::{BTreeMap, BTreeSet};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::linkage::{Linkage, Term};
use super::ties::{Kind, Tie};
use crate::error::error;
use crate::fem::Mesh;
use crate::fem::mesh::{DisjointSets, GatheredNode, Hinge};
use crate::{GlobalOrdinal, LocalOrdinal, Result};

/// In place of a component: the node only shows that its body exists.
const NOT_FIXED: usize = 3;

/// A fixed component at a node.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Support {
    node: GatheredNode,
    component: u64,
}

/// All that holds a mesh, on rank 0.
struct Conditions<'a> {
    components: usize,
    supports: Vec<Support>,
    ties: &'a [Tie],
    tied_nodes: FxHashMap<GlobalOrdinal, GatheredNode>,
}

/// Fails if a body or a hinged part of one is free. `fixed` lists this rank's nodes, each with a
/// component. `ties` is `None` on all ranks or on none. Collective.
pub(super) fn check(
    mesh: &Mesh,
    components: usize,
    fixed: impl Iterator<Item = (usize, usize)>,
    ties: Option<&[Tie]>,
) -> Result<()> {
    let support = |(node, component): (usize, usize)| Support {
        node: mesh.gathered_node(node),
        component: component as u64,
    };
    let (mut one_node_each, mut node) = (BTreeMap::new(), 0);
    for run in mesh.bodies().chunk_by(|a, b| a == b) {
        one_node_each.entry(run[0]).or_insert((node, NOT_FIXED));
        node += run.len();
    }
    // A scalar can only shift, and any one fixed node of a body prevents that.
    let mut last_body = None;
    let fixed = fixed.filter(|&(node, _)| {
        let body = Some(mesh.bodies()[node]);
        components > 1 || std::mem::replace(&mut last_body, body) != body
    });
    let mut supports = mesh.gather(fixed.chain(one_node_each.into_values()).map(support).collect());
    supports.sort_by_key(|support| (support.node.body, support.component, support.node.id));
    let tied_nodes = ties.map_or_else(FxHashMap::default, |ties| {
        let terms = ties.iter().flat_map(|tie| &tie.terms);
        mesh.gather_nodes(terms.map(|term| term.0 / components as u64))
    });
    let conditions =
        Conditions { components, supports, ties: ties.unwrap_or_default(), tied_nodes };
    mesh.comm().agree(conditions.check_bodies().and_then(|()| conditions.check_hinges(mesh)))
}

impl Conditions<'_> {
    /// Bodies that are glued count as one.
    fn check_bodies(&self) -> Result<()> {
        let mut bodies: Vec<u64> = self.supports.iter().map(|support| support.node.body).collect();
        bodies.dedup();
        let index = |body| bodies.partition_point(|&other| other < body) as LocalOrdinal;
        let mut glued = DisjointSets::new(bodies.len());
        for tie in self.ties.iter().filter(|tie| tie.kind == Kind::Glued) {
            glued.join(tie.terms.iter().map(|term| index(self.node_of(term.0).body)));
        }
        let lowest = glued.into_lowest();
        let part_of = |node: &GatheredNode| lowest[index(node.body) as usize];
        let names: BTreeSet<_> = lowest.iter().copied().collect();
        let count = names.len();
        let others = self.ties.iter().filter(|tie| tie.kind != Kind::Glued);
        let ties: Vec<_> = others.map(|tie| self.terms_of(tie, part_of)).collect();
        let fixed = self.fixed(part_of);
        let Some((part, free)) = self.loose_part(names, &fixed, &ties) else { return Ok(()) };

        let is_tied = ties.iter().flatten().any(|term| term.part == part);
        let cause = match (fixed.iter().any(|term| term.part == part), is_tied) {
            (false, false) => "nothing is fixed".to_owned(),
            (true, false) => format!("the fixed values leave {free} rigid motion(s) free"),
            (_, true) => format!("the fixed values and ties leave {free} rigid motion(s) free"),
        };
        let first =
            self.supports.partition_point(|support| support.node.body < bodies[part as usize]);
        let place = match count {
            1 => String::new(),
            _ => format!(
                " on the part of the mesh at {:?}, one of {count} that do not touch",
                self.supports[first].node.point
            ),
        };
        Err(error!(Breakdown, "the problem is singular: {cause}{place}; fix a group to hold it"))
    }

    fn check_hinges(&self, mesh: &Mesh) -> Result<()> {
        let hinges = mesh.hinges();
        // One shared node carries a scalar from part to part, but no moment.
        if self.components == 1 || hinges.is_empty() {
            return Ok(());
        }
        let part_of = |node: &GatheredNode| node.part as LocalOrdinal;
        let mut links: Vec<_> = self.ties.iter().map(|tie| self.terms_of(tie, part_of)).collect();
        for &Hinge { parts: [a, b], point, .. } in hinges {
            links.extend((0..self.components).map(|component| {
                [(a, 1.0), (b, -1.0)]
                    .map(|(part, weight)| Term { part, point, component, weight })
                    .to_vec()
            }));
        }
        let fixed = self.fixed(part_of);
        let names = links.iter().flatten().chain(&fixed).map(|term| term.part).collect();
        let Some((part, _)) = self.loose_part(names, &fixed, &links) else { return Ok(()) };
        let hinge = hinges.iter().find(|hinge| hinge.parts.contains(&part));
        Err(error!(
            Breakdown,
            "the problem is singular: a part of the mesh can turn about the hinge at {:?}, where \
             cells share only a node or an edge; join them through a facet, or fix that part too",
            hinge.unwrap_or(&hinges[0]).point
        ))
    }

    fn loose_part(
        &self,
        names: BTreeSet<LocalOrdinal>,
        fixed: &[Term],
        links: &[Vec<Term>],
    ) -> Option<(LocalOrdinal, usize)> {
        let conditions = fixed.chunks(1).chain(links.iter().map(Vec::as_slice));
        Linkage::new(names, conditions, self.components).loose_part()
    }

    fn fixed(&self, part_of: impl Fn(&GatheredNode) -> LocalOrdinal) -> Vec<Term> {
        let fixed = self.supports.iter().filter(|support| support.component < NOT_FIXED as u64);
        let term = |&Support { node, component }| Term {
            part: part_of(&node),
            point: node.point,
            component: component as usize,
            weight: 1.0,
        };
        fixed.map(term).collect()
    }

    fn terms_of(&self, tie: &Tie, part_of: impl Fn(&GatheredNode) -> LocalOrdinal) -> Vec<Term> {
        let term = |&(unknown, weight): &(GlobalOrdinal, f64)| {
            let node = self.node_of(unknown);
            // The gap of a curved seam must not pass for a lever.
            let point = if tie.kind == Kind::Glued { tie.place } else { node.point };
            let component = (unknown % self.components as u64) as usize;
            Term { part: part_of(node), point, component, weight }
        };
        tie.terms.iter().map(term).collect()
    }

    fn node_of(&self, unknown: GlobalOrdinal) -> &GatheredNode {
        &self.tied_nodes[&(unknown / self.components as u64)]
    }
}
