//! Hands the elements' tables and the mesh to `kernels/fem/forms.cuh`.

use std::sync::Arc;

use super::{Integrand, Parameters};
use crate::cuda::{Grid, KernelArg, Program};
use crate::fem::table::Table;
use crate::fem::{Block, Point};
use crate::{Buffer, CellFunction, Device, LocalOrdinal, Result};

const GEOMETRY: &str = include_str!("../../../kernels/fem/geometry.cuh");
const FORMS: &str = include_str!("../../../kernels/fem/forms.cuh");
const PAD: &str = include_str!("../../../kernels/fem/pad.cu");

/// The cell function of an integrand on blocks with these tables.
pub(super) fn form_function(
    integrand: Integrand,
    tables: &[Table],
    components: usize,
) -> CellFunction {
    let name = format!("{integrand:?}").to_lowercase();
    let text = format!("#define INTEGRAND {name}\n#line 1\n{FORMS}");
    cell_function("forms.cuh", &text, tables, components)
}

/// The cell function in a file's `text`, with the elements and their geometry before it.
pub(in crate::fem) fn cell_function(
    file: &str,
    text: &str,
    tables: &[Table],
    components: usize,
) -> CellFunction {
    let elements = elements_source(tables, components);
    CellFunction::new(file, format!("{elements}\n#line 1 {file:?}\n{text}"))
}

/// An `Element` for each table, and their geometry.
pub(in crate::fem) fn elements_source(tables: &[Table], components: usize) -> String {
    let blocks = tables.len();
    let elements: String =
        tables.iter().enumerate().map(|(block, table)| element(block, table)).collect();
    format!(
        "constexpr int COMPONENTS = {components}, BLOCKS = {blocks};
template <int BLOCK> struct Element;
{elements}
#line 1 \"forms_geometry.cuh\"
{GEOMETRY}"
    )
}

/// An element as CUDA source. The numbers are written with enough digits to read back exactly.
fn element(block: usize, table: &Table) -> String {
    let (dimension, nodes, affine) =
        (table.element.dimension(), table.element.node_count(), table.affine);
    let points = table.samples(nodes).len();
    let records =
        table.records.iter().map(|number| format!("{number:?}")).collect::<Vec<_>>().join(",");
    format!(
        "__device__ const double table_{block}[] = {{{records}}};
template <> struct Element<{block}> {{
    static constexpr int DIMENSION = {dimension}, NODES = {nodes}, POINTS = {points};
    static constexpr bool AFFINE = {affine};
    __device__ static const double* table() {{ return table_{block}; }}
}};
"
    )
}

/// A rank's elements of one dimension, on its GPU.
#[derive(Clone)]
pub(in crate::fem) struct Elements {
    device: Device,
    coordinates: Arc<Buffer<[f64; 4]>>,
    blocks: Vec<BlockOnGpu>,
}

#[derive(Clone)]
struct BlockOnGpu {
    nodes: Arc<Buffer<LocalOrdinal>>,
    marks: Arc<Buffer<u32>>,
    count: usize,
}

impl Elements {
    pub fn upload(coordinates: &[Point], blocks: &[Block], device: &Device) -> Result<Self> {
        let (count, points) = (coordinates.len(), Buffer::from_slice(coordinates, device)?);
        let padded = Buffer::zeros(count, device)?;
        let pad = Program::new("pad.cu", PAD).kernel("pad", device)?;
        // SAFETY: both arrays have `count` points.
        unsafe { pad.launch(Grid::covering(4 * count), &[&points, &count, &padded]) }?;
        drop(points);
        Self { device: device.clone(), coordinates: Arc::new(padded), blocks: Vec::new() }
            .with_blocks(blocks)
    }

    /// Other elements on the same nodes.
    pub fn with_blocks(&self, blocks: &[Block]) -> Result<Self> {
        let device = &self.device;
        let upload = |block: &Block| {
            Ok(BlockOnGpu {
                nodes: Arc::new(Buffer::from_slice(block.nodes(), device)?),
                marks: Arc::new(Buffer::from_slice(block.marks(), device)?),
                count: block.marks().len(),
            })
        };
        let blocks = blocks.iter().map(upload).collect::<Result<_>>()?;
        Ok(Self { device: device.clone(), coordinates: self.coordinates.clone(), blocks })
    }

    pub fn coordinates(&self) -> &Buffer<[f64; 4]> {
        &self.coordinates
    }

    pub fn nodes(&self, block: usize) -> &Arc<Buffer<LocalOrdinal>> {
        &self.blocks[block].nodes
    }

    pub fn upload_parameters(&self, parameters: &[Parameters]) -> Result<Buffer<Parameters>> {
        Buffer::from_slice(parameters, &self.device)
    }

    /// Calls `launch` with the fields of the source's `Arguments`.
    pub fn with_arguments<R>(
        &self,
        parameters: &Buffer<Parameters>,
        launch: impl FnOnce(&[&dyn KernelArg]) -> R,
    ) -> R {
        let parameter_count = parameters.len();
        let mut arguments: Vec<&dyn KernelArg> =
            vec![&*self.coordinates, parameters, &parameter_count];
        for BlockOnGpu { nodes, marks, count } in &self.blocks {
            arguments.extend([&**nodes as &dyn KernelArg, &**marks, count]);
        }
        launch(&arguments)
    }
}
