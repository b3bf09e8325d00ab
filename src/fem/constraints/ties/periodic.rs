//! Ties between periodic sides.

use std::cmp::Reverse;

use nalgebra::{Matrix3, Vector3};
use rustc_hash::FxHashMap;

use super::{Kind, Tie};
use crate::error::{ensure, error};
use crate::fem::geometry::{difference, mean};
use crate::fem::mesh::{DisjointSets, GatheredNode};
use crate::fem::{Constraints, Mesh, Place, Point};
use crate::{LocalOrdinal, Result};

/// An image may miss its node by this share of the mesh's size.
const TOLERANCE: f64 = 1e-6;

/// A node and its master.
type Pair = [GatheredNode; 2];

impl Constraints {
    /// Ties each node of the mesh's [periodic sides](Mesh::periodic_links) to its master.
    /// Displacements turn with the side. A node and its partner that are both fixed keep their
    /// values, and get no tie. Collective.
    pub fn tie_periodic_sides(&mut self) -> Result<()> {
        let (mesh, components) = (self.space.mesh(), self.space.components());
        let links = mesh.periodic_links();
        if mesh.comm().all(links.is_empty()) {
            return Ok(());
        }
        let nodes =
            mesh.gather_nodes(links.iter().flat_map(|link| link.pairs.as_flattened()).copied());
        let link_ties = || {
            let (mut turned, mut others) = (Vec::new(), Vec::new());
            for link in links {
                let pairs: Vec<Pair> =
                    link.pairs.iter().map(|pair| pair.map(|id| nodes[&id])).collect();
                let given = link.transform.map(|t| Matrix3::from_fn(|i, j| t[4 * i + j]));
                match given.filter(|turn| fits(mesh, turn, &pairs)) {
                    Some(turn) => turned.push((pairs, turn)),
                    None if components == 1 => turned.push((pairs, Matrix3::identity())),
                    None => others.push(pairs),
                }
            }
            add_inferred(mesh, others, &mut turned)?;
            let kind = Kind::Periodic { is_from_file: true };
            Ok(turned
                .iter()
                .flat_map(|(pairs, turn)| ties(kind, pairs, turn, components))
                .collect())
        };
        let ties = mesh.comm().agree(link_ties())?;
        self.add_ties(ties);
        Ok(())
    }

    /// Ties each node of `side` to the node of `master` that the affine map `to_side` takes there.
    /// Displacements turn with the map. Collective.
    ///
    /// # Errors
    /// If a node of either place has no partner. If partners are fixed to values that differ,
    /// [`close`](Self::close) fails.
    pub fn tie_sides<'a>(
        &mut self,
        side: impl Into<Place<'a>>,
        master: impl Into<Place<'a>>,
        to_side: impl Fn(Point) -> Point,
    ) -> Result<()> {
        const OPERATION: &str = "Constraints::tie_sides";
        let (mesh, side, master) = (self.space.mesh(), side.into(), master.into());
        let (nodes, masters) =
            (mesh.gather_place(OPERATION, side)?, mesh.gather_place(OPERATION, master)?);
        let side_ties = || {
            let Some(origin) = masters.first().map(|node| node.point) else {
                return Ok(Vec::new());
            };
            let points: Vec<Point> = nodes.iter().map(|node| node.point).collect();
            let images: Vec<Point> = masters.iter().map(|node| to_side(node.point)).collect();
            let unmatched = |node: &GatheredNode, own: Place, other: Place| {
                error!(
                    InvalidInput,
                    "the node at {:?} of {own} has no single partner in {other}; check the \
                     transformation, and mesh both sides alike (in Gmsh, with Periodic)",
                    node.point
                )
            };
            let mut pairs = Vec::new();
            for (node, partner) in nodes.iter().zip(partners(mesh, &points, &images)) {
                pairs.push([*node, masters[partner.ok_or_else(|| unmatched(node, side, master))?]]);
            }
            for (node, partner) in masters.iter().zip(partners(mesh, &images, &points)) {
                partner.ok_or_else(|| unmatched(node, master, side))?;
            }
            let turn = Matrix3::from_fn(|i, j| {
                let mut stepped = origin;
                stepped[j] += mesh.size();
                (to_side(stepped)[i] - images[0][i]) / (stepped[j] - origin[j])
            });
            let components = self.space.components();
            ensure!(
                components == 1 || fits(mesh, &turn, &pairs),
                "the map from {master} to {side} is not affine, so it cannot turn displacements"
            );
            Ok(ties(Kind::Periodic { is_from_file: false }, &pairs, &turn, components).collect())
        };
        let ties = mesh.comm().agree(side_ties())?;
        self.add_ties(ties);
        Ok(())
    }
}

/// `u(node) = turn u(master)`. A scalar does not turn.
fn ties(
    kind: Kind,
    pairs: &[Pair],
    turn: &Matrix3<f64>,
    components: usize,
) -> impl Iterator<Item = Tie> {
    let turn = if components == 1 { Matrix3::identity() } else { *turn };
    let unknown = move |node: GatheredNode, axis: usize| components as u64 * node.id + axis as u64;
    pairs.iter().flat_map(move |&[node, master]| {
        (0..components).map(move |i| {
            let masters = (0..components).map(|j| (unknown(master, j), -turn[(i, j)]));
            Tie::new(kind, node.point, [(unknown(node, i), 1.0)].into_iter().chain(masters), 0.0)
        })
    })
}

/// The vectors from the middle of each side to its nodes.
fn arms(pairs: &[Pair]) -> impl Iterator<Item = [Vector3<f64>; 2]> {
    let middles = [0, 1].map(|k| mean(pairs.iter().map(|pair| pair[k].point)));
    pairs.iter().map(move |pair| [0, 1].map(|k| difference(pair[k].point, middles[k]).into()))
}

/// Whether `turn` and a shift take the masters to their nodes.
fn fits(mesh: &Mesh, turn: &Matrix3<f64>, pairs: &[Pair]) -> bool {
    arms(pairs).all(|[node, master]| (turn * master - node).norm() <= TOLERANCE * mesh.size())
}

/// Adds the links that came without a transformation. A corner or an edge does not show how it is
/// turned, so the large links go first, and one that they imply is left out.
fn add_inferred(
    mesh: &Mesh,
    mut links: Vec<Vec<Pair>>,
    turned: &mut Vec<(Vec<Pair>, Matrix3<f64>)>,
) -> Result<()> {
    if links.is_empty() {
        return Ok(());
    }
    links.sort_by_key(|pairs| Reverse(pairs.len()));
    let mut tied = DisjointSets::new(mesh.global_nodes() as usize);
    let ordinals = |pair: &Pair| pair.map(|node| node.id as LocalOrdinal);
    turned.iter().flat_map(|link| &link.0).for_each(|pair| tied.join(ordinals(pair).into_iter()));
    for pairs in links {
        if pairs.iter().map(ordinals).all(|[a, b]| tied.root(a) == tied.root(b)) {
            continue;
        }
        pairs.iter().for_each(|pair| tied.join(ordinals(pair).into_iter()));
        let mut candidates =
            [Matrix3::identity(), best_rotation(&pairs, mesh.dimension())].into_iter();
        let turn = candidates.find(|turn| fits(mesh, turn, &pairs)).ok_or_else(|| {
            error!(
                InvalidInput,
                "the periodic side at {:?} is not a shifted or turned copy of its master, so its \
                 displacements cannot follow; give the link its transformation",
                pairs[0][0].point
            )
        })?;
        turned.push((pairs, turn));
    }
    Ok(())
}

/// The rotation that best takes the masters to their nodes, by Kabsch's method.
fn best_rotation(pairs: &[Pair], dimension: usize) -> Matrix3<f64> {
    let mut covariance: Matrix3<f64> =
        arms(pairs).map(|[node, master]| node * master.transpose()).sum();
    if dimension == 2 {
        covariance[(2, 2)] = covariance.norm();
    }
    let svd = covariance.svd(true, true);
    let (mut left, right) = svd.u.zip(svd.v_t).expect("both were asked for");
    if (left * right).determinant() < 0.0 {
        left.column_mut(2).neg_mut();
    }
    left * right
}

/// For each point, the position of the candidate that lies there. The two sides of an open crack
/// cannot be told apart, so a point there has none.
fn partners(mesh: &Mesh, points: &[Point], candidates: &[Point]) -> Vec<Option<usize>> {
    let tolerance = TOLERANCE * mesh.size();
    let bin = |point: Point, shift: Point| {
        [0, 1, 2].map(|axis| ((point[axis] + shift[axis]) / (2.0 * tolerance)).floor() as i64)
    };
    let mut bins: FxHashMap<[i64; 3], Vec<usize>> = FxHashMap::default();
    for (k, &candidate) in candidates.iter().enumerate() {
        bins.entry(bin(candidate, [0.0; 3])).or_default().push(k);
    }
    let partner = |&point: &Point| {
        let corner = |k: u8| [1, 2, 4].map(|bit| if k & bit == 0 { -tolerance } else { tolerance });
        let around = (0..8).filter_map(|k| bins.get(&bin(point, corner(k)))).flatten();
        let distance = |k: usize| Vector3::from(difference(candidates[k], point)).norm();
        let mut near: Vec<_> =
            around.map(|&k| (distance(k), k)).filter(|near| near.0 <= tolerance).collect();
        near.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        near.dedup();
        let is_ambiguous = mesh.has_open_seam() && near.len() > 1;
        near.first().filter(|_| !is_ambiguous).map(|near| near.1)
    };
    points.iter().map(partner).collect()
}
