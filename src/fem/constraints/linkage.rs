//! Rigid parts that hold each other, and whether one of them can move.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{Matrix6, Vector6};

use crate::LocalOrdinal;
use crate::fem::Point;
use crate::fem::geometry::{Bounds, cross, difference};

/// An eigenvalue of a Gram matrix counts as zero below this share of the trace.
const NEGLIGIBLE: f64 = 1e-12;

/// A multiple of one component of the displacement at a point of a part.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub part: LocalOrdinal,
    pub point: Point,
    pub component: usize,
    pub weight: f64,
}

/// Parts, and conditions on them. Each condition says that a sum of terms vanishes.
pub(super) struct Linkage {
    names: Vec<LocalOrdinal>,
    parts: Vec<RigidPart>,
    /// The conditions on several parts: how each depends on the motion of each of its parts.
    links: Vec<Vec<(usize, Vector6<f64>)>>,
    links_of: Vec<Vec<usize>>,
}

impl Linkage {
    /// `names` has every part that a term names.
    pub fn new<'a>(
        names: BTreeSet<LocalOrdinal>,
        conditions: impl Iterator<Item = &'a [Term]> + Clone,
        components: usize,
    ) -> Self {
        let names: Vec<_> = names.into_iter().collect();
        let index = |term: &Term| names.binary_search(&term.part).expect("every part is named");
        let mut parts: Vec<_> = names.iter().map(|_| RigidPart::new(components)).collect();
        for term in conditions.clone().flatten() {
            let bounds = &mut parts[index(term)].bounds;
            *bounds = bounds.union(Bounds::of([term.point]));
        }
        let (mut links, mut links_of) = (Vec::new(), vec![Vec::new(); parts.len()]);
        let mut link: Vec<(usize, Vector6<f64>)> = Vec::new();
        for terms in conditions {
            link.clear();
            for term in terms {
                let part = index(term);
                let share = parts[part].displacement(term.point, term.component) * term.weight;
                parts[part].scale += share.norm_squared();
                match link.iter_mut().find(|known| known.0 == part) {
                    Some(known) => known.1 += share,
                    None => link.push((part, share)),
                }
            }
            if let [(part, row)] = &link[..] {
                parts[*part].hold(row);
            } else {
                link.iter().for_each(|&(part, _)| links_of[part].push(links.len()));
                links.push(link.clone());
            }
        }
        Self { names, parts, links, links_of }
    }

    /// A part that can move, if there is one, and in how many ways at least.
    pub fn loose_part(mut self) -> Option<(LocalOrdinal, usize)> {
        let is_held = self.hold_one_by_one();
        // Parts may also hold only each other, as in a truss. Then the Gram matrix of all of them
        // together decides. It is eliminated part by part, those with the fewest neighbours first,
        // and is singular exactly if a pivot is.
        let mut couplings = self.couple();
        let rest = (0..self.parts.len()).filter(|&part| !is_held[part]);
        let mut queue: BTreeSet<_> = rest.map(|part| (couplings[part].len(), part)).collect();
        while let Some((_, pivot)) = queue.pop_first() {
            if let free @ 1.. = self.parts[pivot].free_motions() {
                return Some((self.names[pivot], free));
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

    /// Finds the parts that are held by their supports and by their links to held parts, and takes
    /// them out of the links.
    fn hold_one_by_one(&mut self) -> Vec<bool> {
        let mut is_held = vec![false; self.parts.len()];
        let mut candidates: BTreeSet<usize> = (0..self.parts.len()).collect();
        while let Some(part) = candidates.pop_last() {
            if is_held[part] || self.parts[part].free_motions() > 0 {
                continue;
            }
            is_held[part] = true;
            for &link in &self.links_of[part] {
                let link = &mut self.links[link];
                link.retain(|share| share.0 != part);
                if let [(other, row)] = link[..] {
                    self.parts[other].hold(&row);
                    candidates.insert(other);
                    link.clear();
                }
            }
        }
        is_held
    }

    /// Adds the links that are left. Returns the blocks off the diagonal.
    fn couple(&mut self) -> Vec<BTreeMap<usize, Matrix6<f64>>> {
        let mut couplings = vec![BTreeMap::new(); self.parts.len()];
        for link in &self.links {
            for (a, of_a) in link {
                self.parts[*a].hold(of_a);
                for (b, of_b) in link.iter().filter(|other| other.0 != *a) {
                    *couplings[*a].entry(*b).or_default() += of_a * of_b.transpose();
                }
            }
        }
        couplings
    }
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
    /// The trace that `gram` would have if none of its terms cancelled.
    scale: f64,
}

impl RigidPart {
    fn new(components: usize) -> Self {
        Self { bounds: Bounds::EMPTY, components, gram: Matrix6::zeros(), scale: 0.0 }
    }

    /// How one component of a point's displacement depends on the motion.
    fn displacement(&self, point: Point, component: usize) -> Vector6<f64> {
        let direction = [0, 1, 2].map(|axis| f64::from(axis == component));
        let (arm, reach) = (difference(point, self.bounds.low), self.bounds.size());
        let turns = self.components > 1 && reach > 0.0;
        let moment = cross(arm, direction).map(|x| if turns { x / reach } else { 0.0 });
        Vector6::from_iterator(direction.into_iter().chain(moment))
    }

    fn hold(&mut self, combination: &Vector6<f64>) {
        self.gram += combination * combination.transpose();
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
