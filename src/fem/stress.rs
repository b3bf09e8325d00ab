//! Stresses at the nodes, averaged within each material.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::element::MAX_NODES;
use super::field::{Interfaces, for_each_cell};
use super::forms::Parameters;
use super::geometry::{Frame, add_scaled, vectorized};
use super::mesh::VANISHING_JACOBIAN;
use super::table::{Sample, Table};
use super::{Coefficient, Field, Form, Material, Point, Space};
use crate::error::{ensure, error};
use crate::{LocalOrdinal, Result, Vector};

/// xx, yy, zz, xy, yz and xz, which is ParaView's order.
type Stress = [f64; 6];

const STRESS_AXES: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2)];

impl Field {
    /// The von Mises stress of a [`stress`](Space::stress).
    pub fn von_mises(&self) -> Result<Self> {
        ensure!(self.components() == 6, "a stress has 6 components, not {}", self.components());
        Ok(self.map(von_mises))
    }
}

impl Space {
    /// The stress of a displacement as xx, yy, zz, xy, yz and xz. Collective.
    ///
    /// At a node it is the mean of the stresses that the cells of one material have there. Where
    /// materials meet, the stress jumps, and each keeps its own: [`Field::at`] gives the one with the
    /// largest von Mises stress, and [`write_vtu`](crate::io::write_vtu) writes all of them.
    pub fn stress(&self, materials: &Coefficient<Material>, u: &Vector<f64>) -> Result<Field> {
        let mesh = self.mesh();
        let form = Form::Elasticity(materials.clone());
        let (_, mut lame) = self.resolve("Space::stress", &form)?;
        lame.resize(mesh.mark_count(), lame[0]);
        let (u, material_of_mark) = (self.field(u)?, number_materials(&lame));
        let mut sums = Sums::new(mesh.coordinates().len());
        let mut stresses = [([0.0; 6], 0.0); MAX_NODES];
        for_each_cell(mesh, Table::at_nodes, |table, nodes, mark, offsets| {
            let stresses = &mut stresses[..nodes.len()];
            stresses_in_cell(table, nodes, offsets, &u, lame[mark], stresses);
            let material = material_of_mark[mark].into();
            for (&node, &(stress, weight)) in nodes.iter().zip(&*stresses) {
                sums.add(
                    node as usize,
                    Sum { material, weight, stress: stress.map(|x| weight * x) },
                );
            }
        });
        sums.add_up_over_ranks(self);
        mesh.comm().agree(sums.into_means(material_of_mark))
    }
}

/// For each mark, the number of its material. Groups with equal parameters are one material.
fn number_materials(by_mark: &[Parameters]) -> Vec<u32> {
    let mut numbers = FxHashMap::default();
    let number = |parameters: &Parameters| {
        let next = numbers.len() as u32;
        *numbers.entry(parameters.map(f64::to_bits)).or_insert(next)
    };
    by_mark.iter().map(number).collect()
}

/// The stress at each node of a cell, and its weight in the node's mean.
///
/// There is no gradient where the Jacobian vanishes, as at a collapsed corner or beside a
/// quarter-point node. The mean of the cell's other nodes stands in there, with so small a weight
/// that it counts only if no other cell has a better value.
fn stresses_in_cell(
    table: &Table,
    nodes: &[LocalOrdinal],
    offsets: &[Point],
    u: &Field,
    lame: Parameters,
    stresses: &mut [(Stress, f64)],
) {
    vectorized(
        #[inline(always)]
        || {
            for (sample, slot) in table.samples(nodes.len()).zip(&mut *stresses) {
                let frame = Frame::at(table.element.dimension(), table.affine, sample, offsets);
                let stress = hooke(gradient(u, nodes, sample, &frame), lame, u.components());
                *slot = (stress, if frame.is_singular() { 0.0 } else { frame.measure });
            }
        },
    );
    let measures = stresses.iter().map(|&(_, measure)| measure);
    let least = VANISHING_JACOBIAN * measures.sum::<f64>() / nodes.len() as f64;
    let regular = stresses.iter().filter(|&&(_, measure)| measure > least);
    let count = regular.clone().count();
    let mut mean = [0.0; 6];
    for (stress, _) in regular.filter(|_| count < nodes.len()) {
        (0..6).for_each(|k| mean[k] += stress[k] / count as f64);
    }
    for slot in stresses {
        *slot = if slot.1 > least { (slot.0, 1.0) } else { (mean, f64::EPSILON) };
    }
}

/// The gradient of each component of `u`, at a sample of the cell with these nodes.
#[inline(always)]
fn gradient(u: &Field, nodes: &[LocalOrdinal], sample: Sample, frame: &Frame) -> [Point; 3] {
    let (mut gradient, unscale) = ([[0.0; 3]; 3], frame.scale.recip());
    for (local, &node) in nodes.iter().enumerate() {
        let basis = frame.gradient(sample, local).map(|x| x * unscale);
        for (row, &value) in gradient.iter_mut().zip(u.at(node as usize)) {
            *row = add_scaled(*row, value, basis);
        }
    }
    gradient
}

/// Hooke's law, with the parameters of [`Material::lame`].
#[inline(always)]
fn hooke(
    gradient: [Point; 3],
    [lambda, mu, lambda_outside]: Parameters,
    dimension: usize,
) -> Stress {
    let dilation = gradient[0][0] + gradient[1][1] + gradient[2][2];
    STRESS_AXES.map(|(a, b)| match a == b {
        true if a >= dimension => lambda_outside * dilation,
        true => lambda * dilation + 2.0 * mu * gradient[a][a],
        false => mu * (gradient[a][b] + gradient[b][a]),
    })
}

fn von_mises(stress: &[f64]) -> f64 {
    // Scaling keeps the squares in range.
    let scale = stress.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    let [xx, yy, zz, xy, yz, xz] = std::array::from_fn(|k| stress[k] / scale);
    let normal = (xx - yy).powi(2) + (yy - zz).powi(2) + (zz - xx).powi(2);
    scale * (0.5 * normal + 3.0 * (xy * xy + yz * yz + xz * xz)).sqrt()
}

/// A weighted sum of the stresses of one material at one node.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sum {
    material: u64,
    /// Zero while there is no term.
    weight: f64,
    stress: Stress,
}

impl Sum {
    fn mean(&self) -> Stress {
        self.stress.map(|x| if self.weight > 0.0 { x / self.weight } else { 0.0 })
    }
}

/// A sum between ranks.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SumAtNode {
    id: u64,
    sum: Sum,
}

/// The sums at a rank's nodes. Most nodes have one material.
struct Sums {
    first: Vec<Sum>,
    further: FxHashMap<usize, Vec<Sum>>,
}

impl Sums {
    fn new(nodes: usize) -> Self {
        Self { first: vec![Sum::zeroed(); nodes], further: FxHashMap::default() }
    }

    fn at(&self, node: usize) -> impl Iterator<Item = Sum> {
        let further = self.further.get(&node).into_iter().flatten();
        std::iter::once(self.first[node]).chain(further.copied())
    }

    fn add(&mut self, node: usize, term: Sum) {
        let mut sum = &mut self.first[node];
        if sum.weight == 0.0 {
            sum.material = term.material;
        } else if sum.material != term.material && term.weight > 0.0 {
            let further = self.further.entry(node).or_default();
            match further.iter_mut().find(|sum| sum.material == term.material) {
                Some(known) => sum = known,
                None => return further.push(term),
            }
        }
        sum.weight += term.weight;
        (0..6).for_each(|k| sum.stress[k] += term.stress[k]);
    }

    /// Each node's owner adds up all ranks' sums, and sends the totals back. Collective.
    fn add_up_over_ranks(&mut self, space: &Space) {
        let (comm, ids) = (space.mesh().comm(), space.mesh().node_ids());
        if comm.size() == 1 {
            return;
        }
        let first_unknown = |node| space.unknowns_at(node).start;
        let is_foreign = |&node: &usize| space.map().global_to_local(first_unknown(node)).is_none();
        let foreign: Vec<usize> = (0..ids.len()).filter(is_foreign).collect();
        let unknowns: Vec<_> = foreign.iter().map(|&node| first_unknown(node)).collect();
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for (node, owner) in foreign.into_iter().zip(space.map().owners(&unknowns)) {
            let sums = self.at(node).map(|sum| SumAtNode { id: ids[node], sum });
            by_owner.entry(owner.expect("every node is on a cell")).or_default().extend(sums);
            self.first[node] = Sum::zeroed();
            self.further.remove(&node);
        }
        let node_with_id: FxHashMap<u64, usize> = ids.iter().copied().zip(0..).collect();
        let received = comm.exchange(by_owner.into_iter().collect());
        for term in received.iter().flat_map(|(_, terms)| terms) {
            self.add(node_with_id[&term.id], term.sum);
        }
        let totals_for = |(rank, mut terms): (usize, Vec<SumAtNode>)| {
            terms.dedup_by_key(|term| term.id);
            let at = |id: u64| self.at(node_with_id[&id]).map(move |sum| SumAtNode { id, sum });
            (rank, terms.iter().flat_map(|term| at(term.id)).collect::<Vec<_>>())
        };
        let totals = comm.exchange(received.into_iter().map(totals_for).collect());
        for total in totals.into_iter().flat_map(|(_, totals)| totals) {
            self.add(node_with_id[&total.id], total.sum);
        }
    }

    fn into_means(self, material_of_mark: Vec<u32>) -> Result<Field> {
        let mut values: Vec<Stress> = self.first.iter().map(Sum::mean).collect();
        let mut interfaces = Interfaces { material_of_mark, sides: BTreeMap::new() };
        for &node in self.further.keys() {
            let mut sides: Vec<_> = self.at(node).map(|sum| (sum.material, sum.mean())).collect();
            sides.sort_by(|a, b| von_mises(&b.1).total_cmp(&von_mises(&a.1)).then(a.0.cmp(&b.0)));
            values[node] = sides[0].1;
            let side = |(material, stress): (u64, Stress)| ((node, material as u32), stress.into());
            interfaces.sides.extend(sides.into_iter().map(side));
        }
        let values = values.into_flattened();
        if !values.iter().chain(interfaces.sides.values().flatten()).all(|x| x.is_finite()) {
            return Err(error!(
                Overflow,
                "the stress is not finite; check the displacement, or use other units"
            ));
        }
        Ok(Field::with_interfaces(6, values, interfaces))
    }
}
