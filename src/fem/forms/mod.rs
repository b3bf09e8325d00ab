//! The stock forms, and their integration over a mesh's elements on either device.

mod coefficient;
mod cuda;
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
    on_gpu: Option<cuda::Elements>,
    /// By integrand, made at first use.
    tables: [OnceLock<Vec<Table>>; 5],
    functions: [OnceLock<CellFunction>; 5],
}

impl Integrator {
    /// Over the cells, on a new graph. Collective.
    pub fn over_cells(mesh: &Mesh, components: usize, device: &Device) -> Result<Self> {
        let (comm, blocks) = (mesh.comm(), mesh.cells());
        let assembler =
            Assembler::new(comm, &comm.agree(unknowns(mesh, blocks, components))?, device)?;
        let upload = || cuda::Elements::upload(mesh.coordinates(), blocks, device);
        let on_gpu = comm.agree(device.is_cuda().then(upload).transpose())?;
        Ok(Self::new(mesh.dimension(), components, assembler, on_gpu))
    }

    /// Over the elements of this dimension, on a graph that has their entries. Collective.
    pub fn on(&self, mesh: &Mesh, dimension: usize, graph: &CrsGraph) -> Result<Self> {
        let elements =
            mesh.comm().agree(unknowns(mesh, mesh.blocks(dimension), self.components))?;
        self.with_assembler(mesh, dimension, Assembler::on(graph, &elements)?)
    }

    /// Over the cells, on a new graph that has the entries of `others` too. Returns their
    /// assembler as well. Collective.
    pub fn with_cells(&self, mesh: &Mesh, others: &Cells) -> Result<(Self, Assembler)> {
        let cells = mesh.comm().agree(unknowns(mesh, mesh.cells(), self.components))?;
        let (map, device) = (self.assembler.graph().row_map(), self.assembler.graph().device());
        let assemblers = Assembler::on_maps(map, map, &[&cells, others], device)?;
        let [own, others] = assemblers.try_into().expect("one for each set");
        Ok((self.with_assembler(mesh, self.dimension, own)?, others))
    }

    /// Collective.
    fn with_assembler(&self, mesh: &Mesh, dimension: usize, assembler: Assembler) -> Result<Self> {
        let on_gpu = self.on_gpu.as_ref().map(|cells| cells.with_blocks(mesh.blocks(dimension)));
        Ok(Self::new(dimension, self.components, assembler, mesh.comm().agree(on_gpu.transpose())?))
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
            || cuda::cell_function(integrand, self.tables(mesh, integrand), self.components);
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

/// The unknowns of the blocks' elements, with a node's components side by side.
fn unknowns(mesh: &Mesh, blocks: &[Block], components: usize) -> Result<Cells> {
    let (node_ids, per_node) = (mesh.node_ids(), components as u64);
    let mut unknowns = Vec::with_capacity(
        components * blocks.iter().map(|block| block.nodes().len()).sum::<usize>(),
    );
    for nodes in
        blocks.iter().map(|block| block.nodes().iter().map(|&node| node_ids[node as usize]))
    {
        match components {
            1 => unknowns.extend(nodes),
            _ => nodes.for_each(|id| unknowns.extend(per_node * id..per_node * (id + 1))),
        }
    }
    let size = |block: &Block| components * block.element().node_count();
    if let [block] = blocks {
        // Ranks hold the elements in the order of their ids, which is the assembler's default.
        return Cells::uniform(size(block), unknowns);
    }
    let mut offsets = vec![0];
    for block in blocks {
        let start = offsets[offsets.len() - 1];
        offsets.extend((1..=block.ids().len()).map(|count| start + (count * size(block)) as u64));
    }
    Cells::ragged(offsets, unknowns)?
        .with_ids(blocks.iter().flat_map(Block::ids).copied().collect())
}
