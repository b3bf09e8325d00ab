//! Fixed values at nodes.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix6, Vector6};
use rustc_hash::FxHashMap;

use super::geometry::{cross, difference, dot};
use super::{Place, Point, Space};
use crate::error::{ensure, error};
use crate::{CrsMatrix, Dirichlet, Result, Vector};

/// Values to hold a space's unknowns at. Where two calls fix the same unknown, the later one
/// counts, and a call that fails fixes nothing.
///
/// All ranks must make the same calls; those that are not marked collective do not communicate.
#[derive(Clone)]
pub struct Constraints {
    space: Space,
    calls: u64,
    fixed: Vec<Fixed>,
}

#[derive(Clone, Copy)]
struct Fixed {
    node: usize,
    component: usize,
    call: u64,
    value: f64,
}

/// In place of a component: the point only shows that its body exists.
const NOT_FIXED: usize = 3;

/// A fixed component at a point of a body.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Support {
    body: u64,
    component: u64,
    point: Point,
}

impl Constraints {
    /// Nothing fixed yet.
    pub fn new(space: &Space) -> Self {
        Self { space: space.clone(), calls: 0, fixed: Vec::new() }
    }

    /// Holds one component at the nodes of a place, at a value that may depend on the position.
    /// Collective.
    pub fn fix<'a>(
        &mut self,
        place: impl Into<Place<'a>>,
        component: usize,
        value: impl Fn(Point) -> f64,
    ) -> Result<()> {
        let mesh = self.space.mesh().clone();
        let (nodes, before) = (mesh.nodes_in(place), self.fixed.len());
        let outcome = nodes.and_then(|nodes| self.fix_nodes(nodes, component, value));
        mesh.comm().agree(outcome).inspect_err(|_| self.fixed.truncate(before))
    }

    /// The same at some of this rank's nodes, given by their positions in
    /// [`Mesh::coordinates`](super::Mesh).
    pub fn fix_nodes(
        &mut self,
        nodes: impl IntoIterator<Item = usize>,
        component: usize,
        value: impl Fn(Point) -> f64,
    ) -> Result<()> {
        let (components, coordinates) = (self.space.components(), self.space.mesh().coordinates());
        ensure!(
            component < components,
            "cannot fix component {component}: the unknown has {components}, from 0"
        );
        self.calls += 1;
        let (call, count) = (self.calls, coordinates.len());
        let fix = |node: usize| {
            ensure!(node < count, "cannot fix node {node}: this rank has {count}");
            let (point, value) = (coordinates[node], value(coordinates[node]));
            ensure!(value.is_finite(), "cannot fix the node at {point:?} to {value}");
            Ok(Fixed { node, component, call, value })
        };
        self.fixed.extend(nodes.into_iter().map(fix).collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// Checks that no connected part of the mesh is free to shift by a constant or to move rigidly,
    /// either of which makes a diffusion or an elasticity matrix singular. Collective.
    pub fn check_holds_every_body(&self) -> Result<()> {
        let mesh = self.space.mesh();
        let support = |node: usize, component: usize| Support {
            body: mesh.bodies()[node] as _,
            component: component as u64,
            point: mesh.coordinates()[node],
        };
        let mut one_node_each = BTreeMap::new();
        for (node, body) in mesh.bodies().iter().enumerate() {
            one_node_each.entry(body).or_insert(node);
        }
        let fixed = self.fixed.iter().map(|fixed| support(fixed.node, fixed.component));
        let mine =
            fixed.chain(one_node_each.into_values().map(|node| support(node, NOT_FIXED))).collect();
        let mut all: Vec<Support> =
            mesh.comm().exchange(vec![(0, mine)]).into_iter().flat_map(|from| from.1).collect();
        all.sort_by_key(|support| (support.body, support.component));
        let bodies: Vec<&[Support]> = all.chunk_by(|a, b| a.body == b.body).collect();
        let check =
            |supports: &&[Support]| check_held(supports, self.space.components(), bodies.len());
        mesh.comm().agree(bodies.iter().try_for_each(check))
    }

    /// Eliminates the fixed unknowns from `a` and `b`, keeping symmetry. Returns a vector with the
    /// fixed values and zeros elsewhere, to start an iteration from. Collective.
    pub fn apply(&self, a: &mut CrsMatrix<f64>, b: &mut Vector<f64>) -> Result<Vector<f64>> {
        let (map, device) = (self.space.map(), self.space.device());
        let owned = self.owned_values()?;
        let ids: Vec<u64> = owned.keys().copied().collect();
        let values =
            Vector::from_fn(map, device, |id| owned.get(&id).map_or(0.0, |&(_, value)| value));
        let values = map.comm().agree(values)?;
        Dirichlet::new(map, &ids, device)?.eliminate(a)?.apply(&values, b)?;
        Ok(values)
    }

    /// For each fixed unknown that this rank owns, the last call that fixed it on any rank, and the
    /// value.
    fn owned_values(&self) -> Result<FxHashMap<u64, (u64, f64)>> {
        let map = self.space.map();
        let id = |fixed: &Fixed| self.space.unknowns_at(fixed.node).start + fixed.component as u64;
        let ids: Vec<u64> = self.fixed.iter().map(id).collect();
        let mut by_owner: BTreeMap<usize, Vec<[u64; 3]>> = BTreeMap::new();
        for ((fixed, &id), owner) in self.fixed.iter().zip(&ids).zip(map.owners(&ids)) {
            let owner = owner.expect("every node is on a cell");
            by_owner.entry(owner).or_default().push([id, fixed.call, fixed.value.to_bits()]);
        }
        let mut owned = FxHashMap::default();
        for [id, call, bits] in
            map.comm().exchange(by_owner.into_iter().collect()).into_iter().flat_map(|from| from.1)
        {
            let last = owned.entry(id).or_insert((0, 0.0));
            if call > last.0 {
                *last = (call, f64::from_bits(bits));
            }
        }
        Ok(owned)
    }
}

/// `supports` are those of one of the mesh's `bodies`, the fixed ones first.
fn check_held(supports: &[Support], components: usize, bodies: usize) -> Result<()> {
    let fixed =
        &supports[..supports.partition_point(|support| support.component < NOT_FIXED as u64)];
    let free = free_motions(fixed, components);
    let body = match bodies {
        1 => String::new(),
        _ => format!(
            " on the part of the mesh at {:?}, one of {bodies} that do not touch",
            supports[0].point
        ),
    };
    let cause = match free {
        0 => return Ok(()),
        _ if fixed.is_empty() => "nothing is fixed".to_owned(),
        _ => format!("the fixed values leave {free} rigid motion(s) free"),
    };
    Err(error!(Breakdown, "the problem is singular: {cause}{body}; fix a group to hold it"))
}

/// The number of independent rigid motions that vanish at all supports: the nullity of their Gram
/// matrix.
fn free_motions(fixed: &[Support], components: usize) -> usize {
    const NEGLIGIBLE: f64 = 1e-12;
    let arm = |support: &Support| difference(support.point, fixed[0].point);
    let reach = fixed
        .iter()
        .map(|support| dot(arm(support), arm(support)))
        .fold(f64::MIN_POSITIVE, f64::max)
        .sqrt();
    let mut gram = Matrix6::<f64>::zeros();
    for support in fixed {
        let direction: Point = [0, 1, 2].map(|axis| f64::from(axis == support.component));
        let moment = if components == 1 {
            [0.0; 3]
        } else {
            cross(arm(support), direction).map(|x| x / reach)
        };
        let motions = Vector6::from_iterator(direction.into_iter().chain(moment));
        gram += motions * motions.transpose();
    }
    let held = gram
        .symmetric_eigenvalues()
        .iter()
        .filter(|&&value| value > NEGLIGIBLE * gram.trace())
        .count();
    (components * (components + 1) / 2).saturating_sub(held)
}
