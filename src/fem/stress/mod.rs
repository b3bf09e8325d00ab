//! Stresses at the nodes, averaged within each material.
//!
//! The sums are assembled as a matrix with a row for each node and [`SUM`] columns for each
//! material. Its graph says which materials meet at a node, and its values have the assembler's
//! same bits on any ranks and on both devices.

mod cell;
mod means;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::element::MAX_NODES;
use super::forms::{Parameters, cuda, locate};
use super::geometry::gather_offsets;
use super::mesh::VANISHING_JACOBIAN;
use super::table::Table;
use super::{Block, Coefficient, Field, Form, Material, Space};
use crate::cuda::KernelArg;
use crate::error::ensure;
use crate::{
    Assembler, Buffer, CellFunction, Cells, CrsMatrix, Fill, LocalOrdinal, Result, Vector,
};

/// xx, yy, zz, xy, yz and xz, which is ParaView's order.
type Stress = [f64; 6];

/// The numbers in a sum: those of a weighted stress, and then the weight.
const SUM: usize = 7;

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
        let (comm, device) = (mesh.comm(), self.device());
        let assembler = Assembler::new(comm, &self.cells_by_material(&material_of_mark)?, device)?;
        let mut sums = comm.agree(CrsMatrix::zeros(assembler.graph()))?;
        if let Some(elements) = &self.over_cells().on_gpu {
            let lame = comm.agree(elements.upload_parameters(&lame))?;
            let (u, function) =
                (comm.agree(Buffer::from_slice(u.values(), device))?, self.stress_function());
            elements.with_arguments(&lame, |of_mesh| {
                let arguments = [of_mesh, &[&u as &dyn KernelArg, &VANISHING_JACOBIAN]].concat();
                // SAFETY: these are the fields of `Arguments` in `stress.cuh`, for the assembler's
                // cells, with parameters for each mark and a displacement for each node.
                unsafe {
                    assembler.assemble_cuda(&mut sums, Fill::Overwrite, &function, &arguments)
                }
            })?;
        } else {
            let (blocks, coordinates, tables) =
                (mesh.cells(), mesh.coordinates(), self.tables_at_nodes());
            assembler.assemble(&mut sums, |cell, terms: &mut [f64]| {
                let (block, index) = locate(blocks, cell);
                let (nodes, mark) = blocks[block].get(index);
                let offsets = &mut [[0.0; 3]; MAX_NODES][..nodes.len()];
                gather_offsets(coordinates, nodes, offsets);
                let terms = terms.as_chunks_mut().0;
                cell::weighted_stresses(&tables[block], nodes, offsets, &u, lame[mark], terms);
            })?;
        }
        drop(assembler);
        means::field_of_means(mesh, &sums, material_of_mark)
    }

    /// The cells with their nodes as rows, and the columns of their materials. Collective.
    fn cells_by_material(&self, material_of_mark: &[u32]) -> Result<Cells> {
        let mesh = self.mesh();
        let materials_in = |block: &Block| {
            let material = |&mark: &u32| LocalOrdinal::from(material_of_mark[mark as usize]);
            (1, Arc::new(block.marks().iter().map(material).collect::<Vec<_>>().into()))
        };
        let lists: Vec<_> = mesh.cells().iter().map(materials_in).collect();
        let ids: Vec<u64> = (0..material_of_mark.len() as u64).collect();
        let (rows, columns) =
            (self.over_cells().unknowns(mesh, 1)?, Cells::on_nodes(&lists, &ids, SUM));
        mesh.comm().agree(columns.and_then(|columns| rows.with_columns(columns)))
    }

    /// One for each block of cells.
    fn tables_at_nodes(&self) -> Vec<Table> {
        let table = |block: &Block| Table::at_nodes(block.element(), self.mesh().is_curved());
        self.mesh().cells().iter().map(table).collect()
    }

    fn stress_function(&self) -> CellFunction {
        let text = include_str!("../../../kernels/fem/stress.cuh");
        cuda::cell_function("stress.cuh", text, &self.tables_at_nodes(), self.components())
    }

    /// Collective.
    pub(super) fn check_stress_kernel(&self) -> Result<()> {
        self.mesh().comm().agree(self.stress_function().check::<f64>(SUM))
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

fn von_mises(stress: &[f64]) -> f64 {
    // Scaling keeps the squares in range.
    let scale = stress.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    let [xx, yy, zz, xy, yz, xz] = std::array::from_fn(|k| stress[k] / scale);
    let normal = (xx - yy).powi(2) + (yy - zz).powi(2) + (zz - xx).powi(2);
    scale * (0.5 * normal + 3.0 * (xy * xy + yz * yz + xz * xz)).sqrt()
}
