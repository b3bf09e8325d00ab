//! The refill from a user's CUDA function.

use super::tiling::{computing_lanes, with_tiles};
use super::{Plan, address_or_null};
use crate::assembly::plan::Pair;
use crate::assembly::refill::exports::Export;
use crate::assembly::shape::specialize;
use crate::assembly::{CellFunction, Fill};
use crate::device::cuda::{Grid, KernelArg, Packed, Program, check_arguments, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// A thread holds a whole cell row.
const WIDEST_CELL: usize = 4096;

/// What `compute.cu` needs to know of a plan.
pub(in crate::assembly) struct CompiledFor<'a> {
    uniform: Option<(usize, usize)>,
    block: usize,
    widest_cell: usize,
    is_regular: bool,
    is_toured: bool,
    all_tiles_fit: bool,
    turns: Option<&'a Buffer<LocalOrdinal>>,
}

impl CompiledFor<'_> {
    /// A typical plan for square cells of this size.
    pub fn square(size: usize) -> Self {
        Self {
            uniform: Some((size, size)),
            block: 1,
            widest_cell: size,
            is_regular: true,
            is_toured: false,
            all_tiles_fit: true,
            turns: None,
        }
    }

    /// Without `argument_bytes`, `Arguments` may have any size.
    pub fn program<'f, S: Scalar>(
        &self,
        function: &'f CellFunction,
        parts: Pair<()>,
        argument_bytes: Option<usize>,
    ) -> Result<Program<'f>> {
        let widest = self.widest_cell;
        ensure!(
            widest <= WIDEST_CELL,
            "a CUDA cell function takes cells of up to {WIDEST_CELL} columns, but one has {widest}; store the cell matrices instead"
        );
        let program = kernel_file!("assembly/refill/compute.cu")
            .scalar::<S>()
            .header("cell_function.cuh", function.text());
        Ok(specialize(with_tiles(program, self.all_tiles_fit), self.uniform, self.block)
            .define("PLAN_IS_REGULAR", self.is_regular)
            .define("PLAN_LANES", computing_lanes(self.is_toured))
            .define("PLAN_WIDEST_CELL", widest.max(1))
            .define("PLAN_IS_TOURED", self.is_toured)
            .define("PLAN_HAS_MATRIX", parts.matrix.is_some())
            .define("PLAN_HAS_VECTOR", parts.vector.is_some())
            .define(
                "PLAN_ARGUMENT_BYTES",
                argument_bytes
                    .map_or("sizeof(user::Arguments)".to_owned(), |bytes| bytes.to_string()),
            ))
    }
}

/// A cell function with its arguments, during one refill.
pub(in crate::assembly) struct Computed<'a> {
    program: Program<'a>,
    arguments: Packed,
    first_failure: Buffer<u64>,
    /// `Failures` in `compute.cu`.
    failures: [u64; 2],
}

impl<'a> Computed<'a> {
    /// Compiles the function, also on a rank that has no cell.
    ///
    /// # Safety
    /// The function must be sound for these arguments and for every cell of the plan.
    pub unsafe fn new<S: Scalar>(
        function: &'a CellFunction,
        arguments: &[&dyn KernelArg],
        plan: &CompiledFor<'_>,
        parts: Pair<()>,
        device: &Device,
    ) -> Result<Self> {
        check_arguments(arguments, device)?;
        let arguments = Packed::new(arguments);
        let program = plan.program::<S>(function, parts, Some(arguments.parameter().len()))?;
        program.kernel("compute_rows", device)?;
        let first_failure = Buffer::zeros(1, device)?;
        Ok(Self {
            program,
            arguments,
            failures: [first_failure.address(0), address_or_null(plan.turns)],
            first_failure,
        })
    }

    /// Computes the cell rows that go to the border.
    pub fn pack<S>(
        &self,
        device: &Device,
        exports: &Buffer<Export>,
        packed: Pair<&mut Buffer<S>>,
    ) -> Result<()> {
        let [values, loads] =
            [packed.matrix, packed.vector].map(|buffer| address_or_null(buffer.as_deref()));
        let arguments: [&dyn KernelArg; _] =
            [exports, &exports.len(), &self.arguments, &self.failures, &values, &loads];
        // SAFETY: the exports are valid for the packed arrays; the function is sound by `new`.
        unsafe {
            self.program.launch(
                device,
                "compute_exports",
                Grid::covering(exports.len()),
                &arguments,
            )
        }
    }

    /// The turn and the status of the first cell that failed. Waits for the GPU.
    pub fn first_failure(&self) -> Result<Option<(usize, i32)>> {
        let code = self.first_failure.get(0)?;
        Ok((code != 0).then_some(((!code >> 32) as usize, code as i32)))
    }
}

impl Plan {
    pub fn compiled_for<S>(&self) -> CompiledFor<'_> {
        CompiledFor {
            uniform: self.layout.shape.shape.uniform(),
            block: self.layout.block,
            widest_cell: self.sequence.shape.columns.longest(),
            is_regular: self.layout.is_regular(),
            is_toured: self.layout.is_toured(),
            all_tiles_fit: self.tiling.computed.all_fit::<S>(),
            turns: Some(&self.turns),
        }
    }

    pub(super) fn compute<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        function: &Computed<'_>,
    ) -> Result<()> {
        let ((grid, room), plan, adds) = (
            self.tiling.computed.launch_shape::<S>(),
            self.layout.view(graph),
            u32::from(fill == Fill::Add),
        );
        let [values, loads] =
            [into.matrix, into.vector].map(|buffer| address_or_null(buffer.as_deref()));
        let arguments: [&dyn KernelArg; _] =
            [&plan, &function.arguments, &function.failures, &values, &loads, &room, &adds];
        // SAFETY: the plan is valid for the graph and the targets; the function is sound by `Computed::new`.
        unsafe { function.program.launch(graph.device(), "compute_rows", grid, &arguments) }
    }
}
