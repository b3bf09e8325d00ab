//! The stock forms, and their integration over a mesh's elements on either device.

mod coefficient;
pub(super) mod cuda;
mod host;

use std::sync::OnceLock;

pub use coefficient::{Coefficient, Material};
pub(super) use host::add_force;

use super::table::Table;
use super::{Block, Mesh};
use crate::error::ensure;
use crate::{
    Assembler, Cell, CellFunction, Cells, CrsGraph, CrsMatrix, Device, Fill, Result, Vector,
};

/// A bilinear form.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Form<'a> {
    /// k ∇u · ∇v, for each component. On a curved surface or a curve, the gradient is the
    /// tangential one.
    Diffusion(Coefficient<'a, f64>),
    /// ρ u · v.
    Mass(Coefficient<'a, f64>),
    /// σ(u) : ε(v) for an isotropic material, on a [displacement
    /// space](super::Space::displacement).
    Elasticity(Coefficient<'a, Material>),
}

/// What is integrated: three kinds of matrices and two kinds of vectors.
#[derive(Clone, Copy, Debug)]
pub(super) enum Integrand {
    Diffusion,
    Mass,
    Elasticity,
    Load,
    Pressure,
}

/// An integrand's constants on one element: a coefficient, the two Lamé parameters, or a force.
pub(super) type Parameters = [f64; 3];

/// Where the integrals go.
pub(super) enum Target<'a> {
    Overwrite(&'a mut CrsMatrix<f64>),
    AddTo(&'a mut Vector<f64>),
}

impl Form<'_> {
    /// The integrand, and its parameters by mark or for all marks.
    pub(super) fn resolve(
        &self,
        mesh: &Mesh,
        components: usize,
    ) -> Result<(Integrand, Vec<Parameters>)> {
        let scalar = |&value: &f64| {
            ensure!(value.is_finite(), "a coefficient is {value}; it must be finite");
            Ok([value, 0.0, 0.0])
        };
        Ok(match self {
            Self::Diffusion(conductivity) => {
                (Integrand::Diffusion, conductivity.by_mark(mesh, scalar)?)
            }
            Self::Mass(density) => (Integrand::Mass, density.by_mark(mesh, scalar)?),
            Self::Elasticity(materials) => {
                ensure!(
                    components == mesh.dimension() && components == mesh.space_dimension(),
                    "elasticity needs a space made by `Space::displacement`"
                );
                (
                    Integrand::Elasticity,
                    materials.by_mark(mesh, |material| Ok(material.lame(components)))?,
                )
            }
        })
    }
}

/// Assembles integrals over a mesh's elements of one dimension, which it numbers block after block.
///
/// Its methods must be given the mesh that it was made for.
pub(super) struct Integrator {
    dimension: usize,
    components: usize,
    pub assembler: Assembler,
    pub on_gpu: Option<cuda::Elements>,
    /// By integrand, made at first use.
    tables: [OnceLock<Vec<Table>>; 5],
    functions: [OnceLock<CellFunction>; 5],
}

impl Integrator {
    /// Over the cells, on a new graph. Collective.
    pub fn over_cells(mesh: &Mesh, components: usize, device: &Device) -> Result<Self> {
        let (comm, dimension) = (mesh.comm(), mesh.dimension());
        let upload = || cuda::Elements::upload(mesh.coordinates(), mesh.cells(), device);
        let on_gpu = comm.agree(device.is_cuda().then(upload).transpose())?;
        let cells = unknowns(mesh, dimension, on_gpu.as_ref(), components)?;
        Ok(Self::new(dimension, components, Assembler::new(comm, &cells, device)?, on_gpu))
    }

    /// Over the elements of this dimension, on a graph that has their entries. Collective.
    pub fn on(&self, mesh: &Mesh, dimension: usize, graph: &CrsGraph) -> Result<Self> {
        let upload = |own: &cuda::Elements| match dimension == self.dimension {
            true => Ok(own.clone()),
            false => own.with_blocks(mesh.blocks(dimension)),
        };
        let on_gpu = mesh.comm().agree(self.on_gpu.as_ref().map(upload).transpose())?;
        let elements = unknowns(mesh, dimension, on_gpu.as_ref(), self.components)?;
        Ok(Self::new(dimension, self.components, Assembler::on(graph, &elements)?, on_gpu))
    }

    /// Over the cells, on a new graph that has the entries of `others` too. Returns their
    /// assembler as well. Collective.
    pub fn with_cells(&self, mesh: &Mesh, others: &Cells) -> Result<(Self, Assembler)> {
        let cells = self.unknowns(mesh, self.components)?;
        let (map, device) = (self.assembler.graph().row_map(), self.assembler.graph().device());
        let assemblers = Assembler::on_maps(map, map, &[&cells, others], device)?;
        let [own, others] = assemblers.try_into().expect("one for each set");
        Ok((Self::new(self.dimension, self.components, own, self.on_gpu.clone()), others))
    }

    /// Its elements with this many unknowns at each node. Collective.
    pub fn unknowns(&self, mesh: &Mesh, components: usize) -> Result<Cells> {
        unknowns(mesh, self.dimension, self.on_gpu.as_ref(), components)
    }

    fn new(
        dimension: usize,
        components: usize,
        assembler: Assembler,
        on_gpu: Option<cuda::Elements>,
    ) -> Self {
        let (tables, functions) = Default::default();
        Self { dimension, components, assembler, on_gpu, tables, functions }
    }

    /// Collective. `parameters` go by mark, or are one set for all.
    pub fn integrate(
        &self,
        mesh: &Mesh,
        integrand: Integrand,
        parameters: &[Parameters],
        target: Target,
    ) -> Result<()> {
        let Some(elements) = &self.on_gpu else {
            return self.integrate_on_host(mesh, integrand, parameters, target);
        };
        let function = self.cell_function(mesh, integrand);
        let parameters = mesh.comm().agree(elements.upload_parameters(parameters))?;
        elements.with_arguments(&parameters, |arguments| {
            // SAFETY: the arguments are the fields of `Arguments` in `forms.cuh`, and hold the
            // nodes and marks of the elements that the assembler and the function were made for.
            unsafe {
                match target {
                    Target::Overwrite(a) => {
                        self.assembler.assemble_cuda(a, Fill::Overwrite, function, arguments)
                    }
                    Target::AddTo(b) => {
                        self.assembler.assemble_cuda(b, Fill::Add, function, arguments)
                    }
                }
            }
        })
    }

    fn integrate_on_host(
        &self,
        mesh: &Mesh,
        integrand: Integrand,
        parameters: &[Parameters],
        target: Target,
    ) -> Result<()> {
        let (blocks, coordinates) = (mesh.blocks(self.dimension), mesh.coordinates());
        let evaluator = |(block, table)| {
            host::Evaluator::new(integrand, table, self.components, block, coordinates, parameters)
        };
        let evaluators: Vec<_> =
            blocks.iter().zip(self.tables(mesh, integrand)).map(evaluator).collect();
        let evaluate = |cell: Cell, local: &mut [f64]| {
            let (block, index) = locate(blocks, cell);
            evaluators[block].evaluate(index, local);
        };
        match target {
            Target::Overwrite(a) => self.assembler.assemble(a, evaluate),
            Target::AddTo(b) => self.assembler.assemble_add(b, evaluate),
        }
    }

    pub fn cell_function(&self, mesh: &Mesh, integrand: Integrand) -> &CellFunction {
        let generate =
            || cuda::form_function(integrand, self.tables(mesh, integrand), self.components);
        self.functions[integrand as usize].get_or_init(generate)
    }

    /// One for each block.
    fn tables(&self, mesh: &Mesh, integrand: Integrand) -> &[Table] {
        let table = match integrand {
            Integrand::Diffusion | Integrand::Elasticity => Table::for_gradients,
            Integrand::Mass | Integrand::Load | Integrand::Pressure => Table::for_values,
        };
        let of_block = |block: &Block| table(block.element(), mesh.is_curved());
        self.tables[integrand as usize]
            .get_or_init(|| mesh.blocks(self.dimension).iter().map(of_block).collect())
    }
}

/// The block of one of an integrator's elements, and its position there.
#[inline]
pub(super) fn locate(blocks: &[Block], cell: Cell) -> (usize, usize) {
    let (mut block, mut index) = (0, cell.index());
    while index >= blocks[block].ids().len() {
        index -= blocks[block].ids().len();
        block += 1;
    }
    (block, index)
}

/// The unknowns of the elements of one dimension, with a node's components side by side. They
/// share the nodes that the forms read. Collective.
fn unknowns(
    mesh: &Mesh,
    dimension: usize,
    on_gpu: Option<&cuda::Elements>,
    components: usize,
) -> Result<Cells> {
    let blocks = mesh.blocks(dimension);
    let list = |(k, block): (usize, &Block)| {
        let nodes = on_gpu.map_or(block.shared_nodes(), |elements| elements.nodes(k));
        (block.element().node_count(), nodes.clone())
    };
    let lists: Vec<_> = blocks.iter().enumerate().map(list).collect();
    let cells = Cells::on_nodes(&lists, mesh.node_ids(), components);
    mesh.comm().agree(cells.and_then(|cells| match blocks {
        // Ranks hold the elements in the order of their ids, which is the assembler's default.
        [_] => Ok(cells),
        _ => cells.with_ids(blocks.iter().map(Block::ids).collect::<Vec<_>>().concat()),
    }))
}
