//! Hands the elements' tables and the mesh to `kernels/fem/forms.cuh`.

use std::sync::Arc;

use super::{Integrand, Parameters};
use crate::cuda::KernelArg;
use crate::fem::table::Table;
use crate::fem::{Block, Point};
use crate::{Buffer, CellFunction, Device, LocalOrdinal, Result};

const GEOMETRY: &str = include_str!("../../../kernels/fem/geometry.cuh");
const FORMS: &str = include_str!("../../../kernels/fem/forms.cuh");

/// The cell function of an integrand on blocks with these tables.
pub(super) fn cell_function(
    integrand: Integrand,
    tables: &[Table],
    components: usize,
) -> CellFunction {
    let name = format!("{integrand:?}").to_lowercase();
    let blocks = tables.len();
    let elements: String =
        tables.iter().enumerate().map(|(block, table)| element(block, table)).collect();
    let source = format!(
        "#define INTEGRAND {name}
constexpr int COMPONENTS = {components}, BLOCKS = {blocks};
template <int BLOCK> struct Element;
{elements}
#line 1 \"forms_geometry.cuh\"
{GEOMETRY}
#line 1 \"forms.cuh\"
{FORMS}"
    );
    CellFunction::new("forms.cuh", source)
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
pub(super) struct Elements {
    device: Device,
    coordinates: Arc<Buffer<[f64; 4]>>,
    blocks: Vec<(Buffer<LocalOrdinal>, Buffer<u32>, usize)>,
}

impl Elements {
    pub fn upload(coordinates: &[Point], blocks: &[Block], device: &Device) -> Result<Self> {
        let padded: Vec<[f64; 4]> = coordinates.iter().map(|&[x, y, z]| [x, y, z, 0.0]).collect();
        let coordinates = Arc::new(Buffer::from_slice(&padded, device)?);
        Self { device: device.clone(), coordinates, blocks: Vec::new() }.with_blocks(blocks)
    }

    /// Other elements on the same nodes.
    pub fn with_blocks(&self, blocks: &[Block]) -> Result<Self> {
        let device = &self.device;
        let upload = |block: &Block| {
            let marks = block.marks();
            Ok((
                Buffer::from_slice(block.nodes(), device)?,
                Buffer::from_slice(marks, device)?,
                marks.len(),
            ))
        };
        let blocks = blocks.iter().map(upload).collect::<Result<_>>()?;
        Ok(Self { device: device.clone(), coordinates: self.coordinates.clone(), blocks })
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
        for (nodes, marks, count) in &self.blocks {
            arguments.extend([nodes as &dyn KernelArg, marks, count]);
        }
        launch(&arguments)
    }
}
