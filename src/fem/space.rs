//! Unknowns at a mesh's nodes, and the matrices and vectors on them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::element::MAX_NODES;
use super::forms::{Integrand, Integrator, Parameters, Target, add_force, locate};
use super::geometry::{Frame, gather_offsets};
use super::mesh::Selection;
use super::table::Table;
use super::{Form, Mesh, Place, Point};
use crate::error::{ensure, error};
use crate::{Assembler, Cells, CrsGraph, CrsMatrix, Device, GlobalOrdinal, Map, Result, Vector};

/// The Lagrange space of a mesh's own elements, with the graph and the plan to assemble on it.
///
/// Component `c` of the node with id `n` is the unknown `components * n + c`. On a GPU, matrices
/// and constant loads are computed there from the coordinates, to the same bits as on the host.
///
/// A space keeps its mesh alive. A clone is cheap: it shares the graph and the plan.
#[derive(Clone)]
pub struct Space {
    mesh: Mesh,
    device: Device,
    components: usize,
    integrators: Arc<Integrators>,
}

struct Integrators {
    cells: Integrator,
    /// By dimension, made at first use.
    sides: [OnceLock<Integrator>; 3],
}

impl Space {
    /// One unknown at each node. Collective.
    pub fn scalar(mesh: &Mesh, device: &Device) -> Result<Self> {
        Self::new(mesh, 1, device)
    }

    /// One unknown for each axis of a solid, of a mesh in the xy plane, or of a bar along x.
    /// Collective.
    pub fn displacement(mesh: &Mesh, device: &Device) -> Result<Self> {
        let check = || {
            ensure!(
                mesh.dimension() == mesh.space_dimension(),
                "elasticity needs a solid, a mesh in a plane of constant z, or a bar along x; \
                 these cells have dimension {} in a space of dimension {}, and there are \
                 no shell or beam elements",
                mesh.dimension(),
                mesh.space_dimension()
            );
            Ok(())
        };
        mesh.comm().agree(check())?;
        Self::new(mesh, mesh.dimension(), device)
    }

    fn new(mesh: &Mesh, components: usize, device: &Device) -> Result<Self> {
        let cells = Integrator::over_cells(mesh, components, device)?;
        let integrators = Arc::new(Integrators { cells, sides: Default::default() });
        let (mesh, device) = (mesh.clone(), device.clone());
        Ok(Self { mesh, device, components, integrators })
    }

    /// The same space, whose matrices are on a larger graph with the same maps, such as that of a
    /// [`Condenser`](crate::Condenser). Vectors fit both spaces. Collective.
    pub fn on(&self, graph: &CrsGraph) -> Result<Self> {
        self.mesh.comm().agree(check_graph_fits("Space::on", graph, self.assembler().graph()))?;
        let cells = self.integrators.cells.on(&self.mesh, self.mesh.dimension(), graph)?;
        Ok(self.with_integrator(cells))
    }

    /// The same space on a new graph, with the entries of the mesh's cells and of `others`, such as
    /// this step's contact pairs. Returns their assembler too. Vectors fit both spaces. Collective.
    pub fn with_cells(&self, others: &Cells) -> Result<(Self, Assembler)> {
        let (cells, others) = self.integrators.cells.with_cells(&self.mesh, others)?;
        Ok((self.with_integrator(cells), others))
    }

    fn with_integrator(&self, cells: Integrator) -> Self {
        let integrators = Arc::new(Integrators { cells, sides: Default::default() });
        Self { integrators, ..self.clone() }
    }

    /// The mesh.
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// Where its matrices and vectors live.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of unknowns at each node.
    pub fn components(&self) -> usize {
        self.components
    }

    /// Who owns which unknown.
    pub fn map(&self) -> &Map {
        self.assembler().graph().row_map()
    }

    /// The assembler, for forms of your own. Its cells are those of [`Mesh::cells`], block after
    /// block.
    pub fn assembler(&self) -> &Assembler {
        &self.integrators.cells.assembler
    }

    /// The unknowns of one of this rank's nodes.
    pub fn unknowns_at(&self, node: usize) -> Range<GlobalOrdinal> {
        let (id, components) = (self.mesh.node_ids()[node], self.components as u64);
        components * id..components * (id + 1)
    }

    /// A vector of zeros. Collective.
    pub fn vector(&self) -> Result<Vector<f64>> {
        self.mesh.comm().agree(Vector::zeros(self.map(), &self.device))
    }

    /// A new matrix of a form. Collective.
    pub fn matrix(&self, form: &Form) -> Result<CrsMatrix<f64>> {
        let mut a = self.mesh.comm().agree(CrsMatrix::zeros(self.assembler().graph()))?;
        self.assemble(&mut a, form)?;
        Ok(a)
    }

    /// Overwrites a matrix on this space's graph with that of a form. Collective.
    pub fn assemble(&self, a: &mut CrsMatrix<f64>, form: &Form) -> Result<()> {
        const OPERATION: &str = "Space::assemble";
        let (integrand, parameters) = self.resolve(OPERATION, form)?;
        self.integrators.cells.integrate(
            &self.mesh,
            integrand,
            &parameters,
            Target::Overwrite(a),
        )?;
        self.check_integrals("the matrix", &parameters, || a.norm_frobenius())
    }

    /// A form's integrand and parameters, once all ranks are seen to have the same. Collective.
    pub(super) fn resolve(
        &self,
        operation: &str,
        form: &Form,
    ) -> Result<(Integrand, Vec<Parameters>)> {
        let (integrand, parameters) =
            self.mesh.comm().agree(form.resolve(&self.mesh, self.components))?;
        self.mesh.check_same(operation, "the form", (integrand as u8, bits(&parameters)))?;
        Ok((integrand, parameters))
    }

    /// Adds ∫ f · v over a place, for a constant `f` with one value for each component. Collective.
    ///
    /// On cells it is a source or a body force; on facets, an inward flux or a traction; on edges,
    /// a load for each unit of length; and on points, a load on each.
    pub fn add_load<'a>(
        &self,
        b: &mut Vector<f64>,
        place: impl Into<Place<'a>>,
        f: &[f64],
    ) -> Result<()> {
        let place = place.into();
        let select = || {
            let count = self.components;
            ensure!(
                f.len() == count,
                "the load on {place} has {} components; the space has {count}",
                f.len()
            );
            self.mesh.select(place)
        };
        let selection = self.mesh.comm().agree(select())?;
        let force = [0, 1, 2].map(|c| f.get(c).copied().unwrap_or(0.0));
        self.add_constant("Space::add_load", Integrand::Load, &selection, force, b)
    }

    /// Adds a pressure on facets. It pushes into the body; on an interior facet, against the
    /// facet's own normal. Collective.
    pub fn add_pressure<'a>(
        &self,
        b: &mut Vector<f64>,
        place: impl Into<Place<'a>>,
        pressure: f64,
    ) -> Result<()> {
        let place = place.into();
        let select = || {
            let selection = self.mesh.select(place)?;
            ensure!(
                self.components > 1,
                "a pressure needs displacements in two or three dimensions"
            );
            ensure!(
                selection.dimension + 1 == self.components,
                "a pressure needs facets, of dimension {}; {place} has dimension {}",
                self.components - 1,
                selection.dimension
            );
            Ok(selection)
        };
        let (selection, value) = (self.mesh.comm().agree(select())?, [pressure, 0.0, 0.0]);
        self.add_constant("Space::add_pressure", Integrand::Pressure, &selection, value, b)
    }

    /// Like [`add_load`](Self::add_load), for an `f` that fills in its components at a position. It
    /// runs on the host. Collective.
    pub fn add_varying_load<'a>(
        &self,
        b: &mut Vector<f64>,
        place: impl Into<Place<'a>>,
        f: impl Fn(Point, &mut [f64]) + Sync,
    ) -> Result<()> {
        let selection = self.mesh.comm().agree(self.mesh.select(place.into()))?;
        self.mesh.check_same("Space::add_varying_load", "the place", &selection)?;
        let (integrator, blocks) =
            (self.integrator(selection.dimension)?, self.mesh.blocks(selection.dimension));
        let tables: Vec<Table> = blocks
            .iter()
            .map(|block| Table::for_functions(block.element(), self.mesh.is_curved()))
            .collect();
        let (coordinates, components) = (self.mesh.coordinates(), self.components);
        integrator.assembler.assemble_add(&mut *b, |cell, fe: &mut [f64]| {
            let (block, index) = locate(blocks, cell);
            let (nodes, mark) = blocks[block].get(index);
            if selection.marks[mark] {
                let offsets = &mut [[0.0; 3]; MAX_NODES][..nodes.len()];
                gather_offsets(coordinates, nodes, offsets);
                for (sample, frame) in Frame::over(&tables[block], offsets) {
                    let force = &mut [0.0; 3][..components];
                    f(sample.position(coordinates[nodes[0] as usize], offsets), force);
                    add_force(sample, sample.weight * frame.measure, force, fe);
                }
            }
        })?;
        self.check_in_range("the load vector", b.norm_2()?, true)
    }

    /// Compiles all stock forms, loads and stresses on this space for CUDA, and discards the results. This
    /// needs NVRTC but no GPU. Collective.
    pub fn check_kernels(&self) -> Result<()> {
        let dimension = self.mesh.dimension();
        let mut uses = vec![(Integrand::Diffusion, dimension), (Integrand::Mass, dimension)];
        uses.extend([(Integrand::Load, dimension), (Integrand::Load, dimension - 1)]);
        uses.extend((self.components == dimension).then_some((Integrand::Elasticity, dimension)));
        uses.extend((self.components > 1).then_some((Integrand::Pressure, dimension - 1)));
        for (integrand, dimension) in uses {
            let nodes =
                self.mesh.blocks(dimension).iter().map(|block| block.element().node_count());
            let Some(nodes) = nodes.max() else { continue };
            let function = self.integrator(dimension)?.cell_function(&self.mesh, integrand);
            self.mesh.comm().agree(function.check::<f64>(self.components * nodes))?;
        }
        if self.components == dimension { self.check_stress_kernel() } else { Ok(()) }
    }

    fn add_constant(
        &self,
        operation: &str,
        integrand: Integrand,
        on: &Selection,
        value: Parameters,
        b: &mut Vector<f64>,
    ) -> Result<()> {
        let arguments = (integrand as u8, on, bits(&[value]));
        self.mesh.check_same(operation, "the place or the load", arguments)?;
        // A closed surface has no boundary to load.
        if self.mesh.blocks(on.dimension).is_empty() {
            return Ok(());
        }
        let by_mark: Vec<Parameters> =
            on.marks.iter().map(|&inside| if inside { value } else { [0.0; 3] }).collect();
        self.integrator(on.dimension)?.integrate(
            &self.mesh,
            integrand,
            &by_mark,
            Target::AddTo(b),
        )?;
        self.check_integrals("the load vector", &[value], || b.norm_2())
    }

    /// Fails if integrals with these parameters have overflowed or underflowed. That takes a pass
    /// for their `norm`, which a mesh and parameters of ordinary sizes are spared. Collective.
    fn check_integrals(
        &self,
        what: &str,
        parameters: &[Parameters],
        norm: impl FnOnce() -> Result<f64>,
    ) -> Result<()> {
        let numbers = parameters.as_flattened();
        let is_ordinary = |&x: &f64| x == 0.0 || (1e-30..1e30).contains(&x.abs());
        if numbers.iter().chain([&self.mesh.size()]).all(is_ordinary) {
            return Ok(());
        }
        self.check_in_range(what, norm()?, numbers.iter().all(|&x| x == 0.0))
    }

    /// Collective.
    fn check_in_range(&self, what: &str, norm: f64, may_vanish: bool) -> Result<()> {
        if norm.is_normal() || (may_vanish && norm == 0.0) {
            return Ok(());
        }
        self.mesh.comm().agree(Err(error!(
            Overflow,
            "{what} is out of the range of f64: its norm is {norm:e}; check the values given, or \
             use other units"
        )))
    }

    pub(super) fn over_cells(&self) -> &Integrator {
        &self.integrators.cells
    }

    /// Collective, the first time that a dimension is asked for.
    fn integrator(&self, dimension: usize) -> Result<&Integrator> {
        if dimension == self.mesh.dimension() {
            return Ok(&self.integrators.cells);
        }
        if let Some(made) = self.integrators.sides[dimension].get() {
            return Ok(made);
        }
        let integrator =
            self.integrators.cells.on(&self.mesh, dimension, self.assembler().graph())?;
        Ok(self.integrators.sides[dimension].get_or_init(|| integrator))
    }
}

/// Fails unless a space on its `own` graph can move to another.
pub(super) fn check_graph_fits(operation: &str, graph: &CrsGraph, own: &CrsGraph) -> Result<()> {
    ensure!(
        [graph.row_map(), graph.domain_map()].iter().all(|map| map.is_same_as(own.row_map()))
            && graph.offsets().is_on(own.device()),
        "{operation}: the graph is not on the space's map and device; build it on those"
    );
    Ok(())
}

fn bits(parameters: &[Parameters]) -> Vec<u64> {
    // Adding zero turns -0.0 into 0.0.
    parameters.as_flattened().iter().map(|x| (x + 0.0).to_bits()).collect()
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Space({:?}, {} components, {})", self.mesh, self.components, self.device)
    }
}
