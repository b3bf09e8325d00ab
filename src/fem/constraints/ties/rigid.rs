//! A group of nodes that moves rigidly with a point.
//!
//! A space has no unknowns for rotations. So up to six unknowns of the group, far apart, stand for
//! the point's motion, and the others follow them.

use nalgebra::{DMatrix, Vector6};

use super::{Kind, Tie};
use crate::error::ensure;
use crate::fem::geometry::{Bounds, cross, difference, mean};
use crate::fem::mesh::GatheredNode;
use crate::fem::{Constraints, Place, Point, Space};
use crate::{GlobalOrdinal, Result, Vector};

/// The point of [`Constraints::tie_rigidly`]. It has a shift, and a small rotation in radians.
///
/// In two dimensions it turns about z alone. For a scalar, its shift along x is the group's value.
#[derive(Clone, Debug)]
pub struct ReferencePoint {
    space: Space,
    /// Tells it from the other points of its constraints.
    number: u64,
    position: Point,
    masters: Vec<GlobalOrdinal>,
    /// The shift and the rotation for a unit of each master.
    motions: Vec<[f64; 6]>,
}

impl Constraints {
    /// Makes the nodes of a place move as one rigid body with a point, which may lie anywhere. The
    /// point is free until it is fixed. A scalar takes one value on the whole place. Collective.
    pub fn tie_rigidly<'a>(
        &mut self,
        place: impl Into<Place<'a>>,
        position: Point,
    ) -> Result<ReferencePoint> {
        const OPERATION: &str = "Constraints::tie_rigidly";
        let (space, place) = (self.space.clone(), place.into());
        let (mesh, comm) = (space.mesh(), space.mesh().comm());
        mesh.check_same(OPERATION, "the point", position.map(|x| (x + 0.0).to_bits()))?;
        let nodes = mesh.gather_place(OPERATION, place)?;
        let group = comm.agree(RigidGroup::new(&nodes, space.components(), place, position))?;
        self.add_ties(group.ties);
        let (masters, motions) =
            (comm.broadcast(0, group.masters), comm.broadcast(0, group.motions));
        Ok(ReferencePoint { space, number: self.calls, position, masters, motions })
    }

    /// Fixes a point's shift along an axis.
    pub fn fix_shift(&mut self, point: &ReferencePoint, axis: usize, value: f64) -> Result<()> {
        let components = self.space.components();
        ensure!(
            axis < components,
            "cannot fix a shift along axis {axis}: there are {components}, from 0"
        );
        self.drive(point, axis, value)
    }

    /// Fixes a point's rotation about an axis, which in two dimensions is 2.
    pub fn fix_rotation(&mut self, point: &ReferencePoint, axis: usize, angle: f64) -> Result<()> {
        let components = self.space.components();
        ensure!(
            (components == 3 && axis < 3) || (components == 2 && axis == 2),
            "cannot fix a rotation about axis {axis} of an unknown with {components} component(s)"
        );
        self.drive(point, 3 + axis, angle)
    }

    fn drive(&mut self, point: &ReferencePoint, motion: usize, value: f64) -> Result<()> {
        ensure!(value.is_finite(), "cannot fix the point at {:?} to {value}", point.position);
        ensure!(
            point.space.map().is_same_as(self.space.map()),
            "the point at {:?} belongs to another space",
            point.position
        );
        let kind = Kind::Driven { point: point.number, motion };
        self.ties.retain(|tie| tie.kind != kind);
        let is_first = self.space.mesh().comm().rank() == 0;
        let tie = is_first.then(|| Tie::new(kind, point.position, point.terms(motion), value));
        self.add_ties(tie.into_iter().collect());
        Ok(())
    }
}

impl ReferencePoint {
    /// Adds a force and a moment at the point to a right-hand side. Collective.
    pub fn add_load(&self, b: &mut Vector<f64>, force: Point, moment: Point) -> Result<()> {
        let load = Vector6::from_iterator(force.into_iter().chain(moment));
        let mesh = self.space.mesh();
        mesh.check_same(
            "ReferencePoint::add_load",
            "the load",
            load.map(|x| (x + 0.0).to_bits()).as_slice(),
        )?;
        let on_masters = self.vector(|motion| load.dot(&Vector6::from(*motion)))?;
        mesh.comm().agree(b.axpy(1.0, &on_masters))
    }

    /// The point's shift and rotation in a distributed solution. Collective.
    pub fn motion(&self, u: &Vector<f64>) -> Result<[Point; 2]> {
        let mut both = [[0.0; 3]; 2];
        for (k, value) in both.as_flattened_mut().iter_mut().enumerate() {
            *value = self.vector(|motion| motion[k])?.dot(u)?;
        }
        Ok(both)
    }

    fn terms(&self, motion: usize) -> impl Iterator<Item = (GlobalOrdinal, f64)> {
        self.masters.iter().zip(&self.motions).map(move |(&id, motions)| (id, motions[motion]))
    }

    /// The vector with a value at each master. Collective.
    fn vector(&self, value: impl Fn(&[f64; 6]) -> f64 + Sync) -> Result<Vector<f64>> {
        let at = |id| {
            self.masters.iter().position(|&m| m == id).map_or(0.0, |k| value(&self.motions[k]))
        };
        self.space.mesh().comm().agree(Vector::from_fn(self.space.map(), self.space.device(), at))
    }
}

#[derive(Default)]
struct RigidGroup {
    masters: Vec<GlobalOrdinal>,
    motions: Vec<[f64; 6]>,
    ties: Vec<Tie>,
}

impl RigidGroup {
    fn new(
        nodes: &[GatheredNode],
        components: usize,
        place: Place,
        position: Point,
    ) -> Result<Self> {
        ensure!(position.iter().all(|x| x.is_finite()), "cannot tie {place} to {position:?}");
        if nodes.is_empty() {
            return Ok(Self::default());
        }
        // Each unknown depends on the shift of the middle, and on the rotation times `reach`.
        let points = || nodes.iter().map(|node| node.point);
        let (middle, reach) = (mean(points()), Bounds::of(points()).size().max(f64::MIN_POSITIVE));
        let dependence = |point: Point, component: usize| {
            let direction = [0, 1, 2].map(|axis| f64::from(axis == component));
            let mut arm = difference(point, middle).map(|x| x / reach);
            arm[if components == 1 { 0 } else { components }..].fill(0.0);
            Vector6::from_iterator(direction.into_iter().chain(cross(arm, direction)))
        };
        let unknowns: Vec<_> =
            nodes.iter().flat_map(|node| (0..components).map(move |c| (node, c))).collect();
        let rows: Vec<_> = unknowns.iter().map(|&(node, c)| dependence(node.point, c)).collect();
        let count = components * (components + 1) / 2;
        let chosen = independent_rows(rows.clone());
        ensure!(
            chosen.len() == count,
            "the nodes of {place} lie at one point or on one line, so they cannot carry every \
             moment; tie a larger group"
        );

        let basis = DMatrix::from_fn(count, 6, |k, motion| rows[chosen[k]][motion]);
        let inverse =
            basis.pseudo_inverse(super::resolve::ROUNDING).expect("the bound is positive");
        let per_master: Vec<_> =
            inverse.column_iter().map(|c| Vector6::from_iterator(c.iter().copied())).collect();
        let id = |k: usize| components as u64 * unknowns[k].0.id + unknowns[k].1 as u64;
        let masters: Vec<_> = chosen.iter().map(|&k| id(k)).collect();
        let tie = |k: usize| {
            let terms =
                masters.iter().zip(&per_master).map(|(&id, motion)| (id, -rows[k].dot(motion)));
            Tie::new(Kind::Rigid, unknowns[k].0.point, [(id(k), 1.0)].into_iter().chain(terms), 0.0)
        };
        let ties = (0..rows.len()).filter(|k| !chosen.contains(k)).map(tie).collect();
        let of_point = |motion: &Vector6<f64>| {
            std::array::from_fn(|k| match k {
                _ if k < components => dependence(position, k).dot(motion),
                3.. if components > 1 => motion[k] / reach,
                _ => 0.0,
            })
        };
        Ok(Self { motions: per_master.iter().map(of_point).collect(), masters, ties })
    }
}

/// A well-conditioned basis among the rows, by Gram-Schmidt with pivoting.
fn independent_rows(mut rows: Vec<Vector6<f64>>) -> Vec<usize> {
    const DEPENDENT: f64 = 1e-6;
    let mut chosen = Vec::new();
    loop {
        let longest = (0..rows.len())
            .max_by(|&a, &b| rows[a].norm_squared().total_cmp(&rows[b].norm_squared()));
        let Some(next) = longest.filter(|&k| rows[k].norm() > DEPENDENT) else { return chosen };
        let unit = rows[next].normalize();
        rows.iter_mut().for_each(|row| *row -= unit * unit.dot(row));
        chosen.push(next);
    }
}
