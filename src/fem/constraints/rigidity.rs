//! Whether the fixed values keep every body from moving without strain.

use std::collections::{BTreeMap, BTreeSet};

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix6, Vector6};

use crate::error::error;
use crate::fem::geometry::{Bounds, cross, difference};
use crate::fem::mesh::Hinges;
use crate::fem::{Mesh, Point};
use crate::{LocalOrdinal, Result};

/// An eigenvalue of a Gram matrix counts as zero below this share of the trace.
const NEGLIGIBLE: f64 = 1e-12;

/// In place of a component: the node only shows that its body exists.
const NOT_FIXED: usize = 3;

/// A fixed component at a node.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Support {
    body: u64,
    component: u64,
    node: u64,
    point: Point,
}

/// Fails if a body or a hinged part of one is free. `fixed` lists this rank's nodes, each with a
/// component. Collective.
pub(super) fn check(
    mesh: &Mesh,
    components: usize,
    fixed: impl Iterator<Item = (usize, usize)>,
) -> Result<()> {
    let support = |(node, component): (usize, usize)| Support {
        body: mesh.bodies()[node] as _,
        component: component as u64,
        node: mesh.node_ids()[node],
        point: mesh.coordinates()[node],
    };
    let mut one_node_each = BTreeMap::new();
    for (node, body) in mesh.bodies().iter().enumerate() {
        one_node_each.entry(body).or_insert((node, NOT_FIXED));
    }
    let mut all = mesh.gather(fixed.chain(one_node_each.into_values()).map(support).collect());
    all.sort_by_key(|support| (support.body, support.component, support.node));
    let bodies: Vec<&[Support]> = all.chunk_by(|a, b| a.body == b.body).collect();
    let check_all = || {
        bodies.iter().try_for_each(|supports| check_body(supports, components, bodies.len()))?;
        // One shared node carries a scalar from part to part, but no moment.
        if components > 1 { check_hinges(mesh.hinges(), &all, components) } else { Ok(()) }
    };
    mesh.comm().agree(check_all())
}

/// `supports` are those of one of the mesh's `bodies`, the fixed ones first.
fn check_body(supports: &[Support], components: usize, bodies: usize) -> Result<()> {
    let fixed = &supports[..supports.partition_point(|s| s.component < NOT_FIXED as u64)];
    let mut body = RigidPart::new(Bounds::of(fixed.iter().map(|s| s.point)), components);
    fixed.iter().for_each(|support| body.hold(support.point, support.component as usize));
    let cause = match body.free_motions() {
        0 => return Ok(()),
        _ if fixed.is_empty() => "nothing is fixed".to_owned(),
        free => format!("the fixed values leave {free} rigid motion(s) free"),
    };
    let place = match bodies {
        1 => String::new(),
        _ => format!(
            " on the part of the mesh at {:?}, one of {bodies} that do not touch",
            supports[0].point
        ),
    };
    Err(error!(Breakdown, "the problem is singular: {cause}{place}; fix a group to hold it"))
}

fn check_hinges(hinges: &Hinges, supports: &[Support], components: usize) -> Result<()> {
    if hinges.joints.is_empty() {
        return Ok(());
    }
    let Some(place) = Linkage::new(hinges, supports, components).loose_joint() else {
        return Ok(());
    };
    Err(error!(
        Breakdown,
        "the problem is singular: a part of the mesh can turn about the hinge at {place:?}, where \
         cells share only a node or an edge; join them through a facet, or fix that part too"
    ))
}

/// A body that can only shift and turn, and what holds it.
///
/// Its motion is six numbers: a shift and a rotation. Each support demands that one combination of
/// them vanish, so the motions left free are the null space of the combinations' Gram matrix.
struct RigidPart {
    /// Around the points where it is held. They set the scale of the rotation.
    bounds: Bounds,
    components: usize,
    gram: Matrix6<f64>,
    /// The trace that `gram` had before any neighbour was eliminated.
    scale: f64,
}

impl RigidPart {
    fn new(bounds: Bounds, components: usize) -> Self {
        Self { bounds, components, gram: Matrix6::zeros(), scale: 0.0 }
    }

    /// How one component of a point's displacement depends on the motion.
    fn displacement(&self, point: Point, component: usize) -> Vector6<f64> {
        let direction = [0, 1, 2].map(|axis| f64::from(axis == component));
        let (arm, reach) = (difference(point, self.bounds.low), self.bounds.size());
        let turns = self.components > 1 && reach > 0.0;
        let moment = cross(arm, direction).map(|x| if turns { x / reach } else { 0.0 });
        Vector6::from_iterator(direction.into_iter().chain(moment))
    }

    fn hold(&mut self, point: Point, component: usize) {
        let displacement = self.displacement(point, component);
        self.gram += displacement * displacement.transpose();
        self.scale += displacement.norm_squared();
    }

    fn free_motions(&self) -> usize {
        let eigenvalues = self.gram.symmetric_eigenvalues();
        let held = eigenvalues.iter().filter(|&&value| value > NEGLIGIBLE * self.scale).count();
        (self.components * (self.components + 1) / 2).saturating_sub(held)
    }

    /// The inverse of the Gram matrix, on the motions that are held.
    fn inverse(&self) -> Matrix6<f64> {
        let mut eigen = self.gram.symmetric_eigen();
        eigen
            .eigenvalues
            .apply(|x| *x = if *x > NEGLIGIBLE * self.scale { x.recip() } else { 0.0 });
        eigen.recompose()
    }
}

/// Rigid parts that are pinned to each other.
struct Linkage {
    parts: Vec<RigidPart>,
    /// For each part, the other part and the place of each of its joints.
    joints: Vec<Vec<(usize, Point)>>,
}

impl Linkage {
    fn new(hinges: &Hinges, supports: &[Support], components: usize) -> Self {
        let names: BTreeSet<_> = hinges.joints.iter().flat_map(|joint| joint.0).collect();
        let index_of: BTreeMap<LocalOrdinal, usize> = names.into_iter().zip(0..).collect();
        let (mut joints, mut fixed) =
            (vec![Vec::new(); index_of.len()], vec![Vec::new(); index_of.len()]);
        for &(pair, point) in &hinges.joints {
            let [a, b] = pair.map(|name| index_of[&name]);
            joints[a].push((b, point));
            joints[b].push((a, point));
        }
        for support in supports.iter().filter(|support| support.component < NOT_FIXED as u64) {
            if let Some(&part) = index_of.get(&hinges.part_of[support.node as usize]) {
                fixed[part].push((support.component as usize, support.point));
            }
        }
        let part = |(joints, fixed): (&Vec<_>, &Vec<(usize, Point)>)| {
            let bounds = Bounds::of(joints.iter().chain(fixed).map(|&(_, point)| point));
            let mut part = RigidPart::new(bounds, components);
            fixed.iter().for_each(|&(component, point)| part.hold(point, component));
            part
        };
        Self { parts: joints.iter().zip(&fixed).map(part).collect(), joints }
    }

    /// The place of a joint of a part that can move, if there is one.
    fn loose_joint(mut self) -> Option<Point> {
        let is_held = self.hold_one_by_one();
        // Parts may also hold only each other, as in a truss. Then the Gram matrix of all of them
        // together decides. It is eliminated part by part, those with the fewest neighbours first,
        // and is singular exactly if a pivot is.
        let mut couplings = self.couple(&is_held);
        let rest = (0..self.parts.len()).filter(|&part| !is_held[part]);
        let mut queue: BTreeSet<_> = rest.map(|part| (couplings[part].len(), part)).collect();
        while let Some((_, pivot)) = queue.pop_first() {
            if self.parts[pivot].free_motions() > 0 {
                return Some(self.joints[pivot][0].1);
            }
            let (inverse, row) =
                (self.parts[pivot].inverse(), std::mem::take(&mut couplings[pivot]));
            for (&a, to_a) in &row {
                queue.remove(&(couplings[a].len(), a));
                couplings[a].remove(&pivot);
                let factor = to_a.transpose() * inverse;
                self.parts[a].gram -= factor * to_a;
                for (&b, to_b) in row.iter().filter(|&(&b, _)| b != a) {
                    *couplings[a].entry(b).or_default() -= factor * to_b;
                }
                queue.insert((couplings[a].len(), a));
            }
        }
        None
    }

    /// Finds the parts that are held by their supports and by their joints to held parts.
    fn hold_one_by_one(&mut self) -> Vec<bool> {
        let mut is_held = vec![false; self.parts.len()];
        let mut candidates: Vec<usize> = (0..self.parts.len()).collect();
        while let Some(part) = candidates.pop() {
            if is_held[part] || self.parts[part].free_motions() > 0 {
                continue;
            }
            is_held[part] = true;
            for &(other, point) in &self.joints[part] {
                let neighbour = &mut self.parts[other];
                (0..neighbour.components).for_each(|axis| neighbour.hold(point, axis));
                candidates.push(other);
            }
        }
        is_held
    }

    /// Adds the joints between parts that are not held. Returns the blocks off the diagonal.
    fn couple(&mut self, is_held: &[bool]) -> Vec<BTreeMap<usize, Matrix6<f64>>> {
        let mut couplings = vec![BTreeMap::new(); self.parts.len()];
        for a in (0..self.parts.len()).filter(|&a| !is_held[a]) {
            for &(b, point) in self.joints[a].iter().filter(|&&(b, _)| !is_held[b]) {
                for axis in 0..self.parts[a].components {
                    self.parts[a].hold(point, axis);
                    let [of_a, of_b] =
                        [a, b].map(|part| self.parts[part].displacement(point, axis));
                    *couplings[a].entry(b).or_default() -= of_a * of_b.transpose();
                }
            }
        }
        couplings
    }
}
