//! Values at the nodes: solutions, their stresses and their errors.

use super::element::MAX_NODES;
use super::geometry::{Frame, add_scaled, gather_offsets, vectorized};
use super::table::{Sample, Table};
use super::{Coefficient, Element, Form, Material, Mesh, Point, Space};
use crate::error::ensure;
use crate::{Buffer, CombineMode, Device, Import, LocalOrdinal, Map, Result, Vector};

/// The axes of each component of a stress, in ParaView's order.
const STRESS_AXES: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2)];

/// The same number of values at each of a rank's nodes, on the host.
#[derive(Clone, Debug)]
pub struct Field {
    components: usize,
    values: Vec<f64>,
}

impl Field {
    /// The field of a function of the node's position in [`Mesh::coordinates`].
    pub fn from_fn<const N: usize>(mesh: &Mesh, at: impl Fn(usize) -> [f64; N]) -> Self {
        Self { components: N, values: (0..mesh.coordinates().len()).flat_map(at).collect() }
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

    /// The von Mises stress of a [`stress`](Space::stress).
    pub fn von_mises(&self) -> Result<Self> {
        ensure!(self.components == 6, "a stress has 6 components, not {}", self.components);
        let equivalent = |&[xx, yy, zz, xy, yz, xz]: &[f64; 6]| {
            let normal = (xx - yy).powi(2) + (yy - zz).powi(2) + (zz - xx).powi(2);
            (0.5 * normal + 3.0 * (xy * xy + yz * yz + xz * xz)).sqrt()
        };
        Ok(Self {
            components: 1,
            values: self.values.as_chunks().0.iter().map(equivalent).collect(),
        })
    }
}

impl Space {
    /// A vector's values at all of this rank's nodes, whoever owns them. Collective.
    pub fn field(&self, u: &Vector<f64>) -> Result<Field> {
        let (mesh, components) = (self.mesh(), self.components());
        mesh.comm().agree(self.check_holds(u))?;
        let at_nodes = node_map(mesh, components)?;
        let mut values = mesh.comm().agree(Vector::zeros(&at_nodes, self.device()))?;
        Import::new(self.map(), &at_nodes, self.device())?.forward(
            u,
            &mut values,
            CombineMode::Replace,
        )?;
        Ok(Field { components, values: mesh.comm().agree(values.to_vec())? })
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

    /// The L2 norm of the difference between `u` and a function that fills in its components.
    /// Collective.
    pub fn l2_error(&self, u: &Vector<f64>, exact: impl Fn(Point, &mut [f64])) -> Result<f64> {
        let (mesh, u) = (self.mesh(), self.field(u)?);
        let mut sum = 0.0;
        for_each_cell(mesh, Table::for_functions, |table, nodes, _, offsets| {
            for (sample, frame) in Frame::over(table, offsets) {
                let error = &mut [0.0; 3][..u.components];
                exact(sample.position(mesh.coordinates()[nodes[0] as usize], offsets), error);
                for (&node, value) in nodes.iter().zip(sample.values) {
                    error
                        .iter_mut()
                        .zip(u.at(node as usize))
                        .for_each(|(error, u)| *error -= value * u);
                }
                sum += sample.weight * frame.measure * error.iter().map(|e| e * e).sum::<f64>();
            }
        });
        Ok(mesh.comm().all_reduce(sum, |a, b| a + b).sqrt())
    }

    /// The stress of a displacement as xx, yy, zz, xy, yz and xz. At a node it is the mean of the
    /// stresses that the cells around it have there. Collective.
    pub fn stress(&self, materials: &Coefficient<Material>, u: &Vector<f64>) -> Result<Field> {
        let mesh = self.mesh();
        let (_, lame) = mesh
            .comm()
            .agree(Form::Elasticity(materials.clone()).resolve(mesh, self.components()))?;
        let u = self.field(u)?;
        // Six sums, and the number of their terms.
        let mut sums = vec![[0.0; 7]; mesh.coordinates().len()];
        for_each_cell(mesh, Table::at_nodes, |table, nodes, mark, offsets| {
            vectorized(
                #[inline(always)]
                || {
                    let lame = lame[if lame.len() == 1 { 0 } else { mark }];
                    // A collapsed cell has no gradient at its collapsed corners.
                    for ((sample, frame), &node) in Frame::over(table, offsets).zip(nodes) {
                        if !frame.is_singular() {
                            let stress =
                                stress_of(gradient(&u, nodes, sample, &frame), lame, u.components);
                            let sums = sums[node as usize].iter_mut();
                            sums.zip(stress.into_iter().chain([1.0]))
                                .for_each(|(sum, term)| *sum += term);
                        }
                    }
                },
            );
        });
        let sums = sum_over_ranks(mesh, sums, &self.device().to_host())?;
        Ok(Field::from_fn(mesh, |node| {
            std::array::from_fn::<_, 6, _>(|k| sums[node][k] / sums[node][6].max(1.0))
        }))
    }
}

/// Visits each of this rank's cells with its table, nodes, mark and offsets.
fn for_each_cell(
    mesh: &Mesh,
    table: fn(Element, bool) -> Table,
    mut visit: impl FnMut(&Table, &[LocalOrdinal], usize, &[Point]),
) {
    for block in mesh.cells() {
        let table = table(block.element(), mesh.is_curved());
        let offsets = &mut [[0.0; 3]; MAX_NODES][..block.element().node_count()];
        for (nodes, mark) in block.iter() {
            gather_offsets(mesh.coordinates(), nodes, offsets);
            visit(&table, nodes, mark, offsets);
        }
    }
}

/// The gradient of each component of `u`, at a sample of the cell with these nodes.
#[inline(always)]
fn gradient(u: &Field, nodes: &[LocalOrdinal], sample: Sample, frame: &Frame) -> [Point; 3] {
    let (mut gradient, unscale) = ([[0.0; 3]; 3], frame.scale.recip());
    for (local, &node) in nodes.iter().enumerate() {
        let basis = frame.gradient(sample, local);
        for (row, value) in gradient.iter_mut().zip(u.at(node as usize)) {
            *row = add_scaled(*row, value * unscale, basis);
        }
    }
    gradient
}

/// Hooke's law, with the parameters of [`Material::lame`].
fn stress_of(
    gradient: [Point; 3],
    [lambda, mu, lambda_outside]: [f64; 3],
    dimension: usize,
) -> [f64; 6] {
    let dilation = gradient[0][0] + gradient[1][1] + gradient[2][2];
    STRESS_AXES.map(|(a, b)| match a == b {
        true if a >= dimension => lambda_outside * dilation,
        true => lambda * dilation + 2.0 * mu * gradient[a][a],
        false => mu * (gradient[a][b] + gradient[b][a]),
    })
}

/// The overlapping map of `width` values at each of this rank's nodes. Collective.
fn node_map(mesh: &Mesh, width: usize) -> Result<Map> {
    let width = width as u64;
    Map::from_ids(
        mesh.comm(),
        mesh.node_ids().iter().flat_map(|&id| width * id..width * (id + 1)).collect(),
    )
}

/// For each of this rank's nodes, the sums of the values that all ranks have for it. Collective.
fn sum_over_ranks<const N: usize>(
    mesh: &Mesh,
    values: Vec<[f64; N]>,
    host: &Device,
) -> Result<Vec<[f64; N]>> {
    if mesh.comm().size() == 1 {
        return Ok(values);
    }
    let at_nodes = node_map(mesh, N)?;
    let owned = at_nodes.one_to_one();
    let import = Import::new(&owned, &at_nodes, host)?;
    let mut shared = Vector::from_buffer(&at_nodes, 1, values.into_flattened().into(), host)?;
    let mut sums = mesh.comm().agree(Vector::zeros(&owned, host))?;
    import.reverse(&shared, &mut sums, CombineMode::Add)?;
    import.forward(&sums, &mut shared, CombineMode::Replace)?;
    Ok(shared.values().host()?.as_chunks().0.to_vec())
}
