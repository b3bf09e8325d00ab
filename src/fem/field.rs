//! Values at the nodes: solutions and their errors.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Integral, Mesh, Place, Point, QuadraturePoint, Space};
use crate::error::ensure;
use crate::{Buffer, CombineMode, Device, Import, LocalOrdinal, Map, Result, Vector};

/// The same number of values at each of a rank's nodes, on the host.
#[derive(Clone, Debug)]
pub struct Field {
    components: usize,
    values: Vec<f64>,
    interfaces: Interfaces,
}

/// The values of a field at the nodes where it jumps between materials.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interfaces {
    /// The same on every rank. Empty for a field that knows no materials.
    pub material_of_mark: Vec<u32>,
    /// By node and material. It includes the materials that only other ranks have at the node.
    pub sides: BTreeMap<(usize, u32), Vec<f64>>,
}

impl Field {
    /// The field of a function of the node's position in [`Mesh::coordinates`].
    pub fn from_fn<const N: usize>(mesh: &Mesh, at: impl Fn(usize) -> [f64; N]) -> Self {
        let values = (0..mesh.coordinates().len()).flat_map(at).collect();
        Self::with_interfaces(N, values, Interfaces::default())
    }

    pub(super) fn with_interfaces(
        components: usize,
        values: Vec<f64>,
        interfaces: Interfaces,
    ) -> Self {
        Self { components, values, interfaces }
    }

    /// The number of values at each node.
    pub fn components(&self) -> usize {
        self.components
    }

    /// The values at one node.
    pub fn at(&self, node: usize) -> &[f64] {
        &self.values[node * self.components..][..self.components]
    }

    /// The values at each node in turn.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub(crate) fn interfaces(&self) -> &Interfaces {
        &self.interfaces
    }

    /// The values at a node, as the cells with this mark have them.
    pub(crate) fn seen_from(&self, mark: usize, node: usize) -> &[f64] {
        let Interfaces { material_of_mark, sides } = &self.interfaces;
        let side = material_of_mark.get(mark).and_then(|&material| sides.get(&(node, material)));
        side.map_or(self.at(node), Vec::as_slice)
    }

    /// The scalar field of a function of the values.
    pub(super) fn map(&self, f: impl Fn(&[f64]) -> f64) -> Self {
        let mut interfaces = self.interfaces.clone();
        interfaces.sides.values_mut().for_each(|side| *side = vec![f(side)]);
        Self::with_interfaces(1, self.values.chunks(self.components).map(f).collect(), interfaces)
    }
}

impl Space {
    /// A vector's values at all of this rank's nodes, whoever owns them. Collective.
    pub fn field(&self, u: &Vector<f64>) -> Result<Field> {
        let (mesh, components) = (self.mesh(), self.components());
        mesh.comm().agree(self.check_holds(u))?;
        let (map, ids, device) = (self.map(), mesh.node_ids(), self.device());
        let first_at = |node: usize| map.global_to_local(components as u64 * ids[node]);
        let nodes = || (0..ids.len()).into_par_iter();
        let mut values = mesh.comm().agree(u.to_vec())?;
        let mut ghosts = Vec::new();
        device.install(|| {
            // On one rank, the vector is in the order of the nodes already.
            let is_in_place = |node| first_at(node) == Some((components * node) as LocalOrdinal);
            if !nodes().all(is_in_place) {
                ghosts = nodes().filter(|&node| first_at(node).is_none()).collect();
                let owned = std::mem::replace(&mut values, vec![0.0; components * ids.len()]);
                values.par_chunks_exact_mut(components).enumerate().for_each(|(node, at_node)| {
                    if let Some(first) = first_at(node) {
                        at_node.copy_from_slice(&owned[first as usize..][..components]);
                    }
                });
            }
        });
        for (&node, at_node) in ghosts.iter().zip(self.import(u, &ghosts)?.chunks_exact(components))
        {
            values[components * node..][..components].copy_from_slice(at_node);
        }
        Ok(Field::with_interfaces(components, values, Interfaces::default()))
    }

    /// The values of `u` at some of this rank's nodes. Collective.
    fn import(&self, u: &Vector<f64>, nodes: &[usize]) -> Result<Vec<f64>> {
        let (comm, device) = (self.mesh().comm(), self.device());
        let map =
            Map::from_ids(comm, nodes.iter().flat_map(|&node| self.unknowns_at(node)).collect())?;
        let mut values = comm.agree(Vector::zeros(&map, device))?;
        Import::new(self.map(), &map, device)?.forward(u, &mut values, CombineMode::Replace)?;
        comm.agree(values.to_vec())
    }

    fn check_holds(&self, u: &Vector<f64>) -> Result<()> {
        ensure!(
            u.map().is_same_as(self.map()) && u.columns() == 1 && u.values().is_on(self.device()),
            "u is {u:?}, which does not belong to {self:?}; make it with `Space::vector`"
        );
        Ok(())
    }

    /// The vector of a function that fills in its components at each node's position. Collective.
    pub fn interpolate(&self, f: impl Fn(Point, &mut [f64])) -> Result<Vector<f64>> {
        self.vector_by_node(self.device(), |node, values| {
            f(self.mesh().coordinates()[node], values)
        })
    }

    /// The vector of a function of the node. A rank has the nodes of all unknowns that it owns.
    pub(crate) fn vector_by_node(
        &self,
        device: &Device,
        f: impl Fn(usize, &mut [f64]),
    ) -> Result<Vector<f64>> {
        let mut owned = vec![0.0; self.map().len()];
        for node in 0..self.mesh().coordinates().len() {
            if let Some(first) = self.map().global_to_local(self.unknowns_at(node).start) {
                f(node, &mut owned[first as usize..][..self.components()]);
            }
        }
        let values = Buffer::from_slice(&owned, device);
        self.mesh()
            .comm()
            .agree(values.and_then(|values| Vector::from_buffer(self.map(), 1, values, device)))
    }

    /// The L2 norm of the difference between `u` and a function that fills in its components. It
    /// runs on the host, and its bits do not depend on the ranks. Collective.
    pub fn l2_error(&self, u: &Vector<f64>, exact: impl Fn(Point, &mut [f64])) -> Result<f64> {
        self.mesh().comm().agree(self.check_holds(u))?;
        let degree = 2 * self.mesh().order() as usize + 2;
        let inside = Integral::over(self, Place::Domain)?.with_degree(degree)?;
        let u = inside.solution(self, u)?;
        // Adding by `hypot` keeps the squares in range.
        let add_point = |norm: f64, p: QuadraturePoint| {
            let values = &mut [0.0; 3][..self.components()];
            exact(p.x(), values);
            let errors = values.iter().enumerate().map(|(c, value)| value - u.value(p, c));
            norm.hypot(p.weight().sqrt() * errors.fold(0.0, f64::hypot))
        };
        inside.by_cell(&|cell| cell.points().fold(0.0, add_point))?.norm_2()
    }
}
