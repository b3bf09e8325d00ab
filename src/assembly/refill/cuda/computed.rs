//! The refill from a user's CUDA function.

use bytemuck::{Pod, Zeroable};

use super::address_or_null;
use super::tiling::{Rows, computed_batch_bytes};
use crate::assembly::gpu_shape::for_cells;
use crate::assembly::pair::Pair;
use crate::assembly::plan::cuda::Plan;
use crate::assembly::refill::exports::Export;
use crate::assembly::shape::Size;
use crate::assembly::{CellFunction, Fill};
use crate::device::cuda::{Grid, KernelArg, Packed, Program, check_arguments, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::graph::CrsGraph;
use crate::scalar::Scalar;

/// A thread holds a whole cell row.
const WIDEST_CELL: usize = 4096;

/// What `computed.cu` is compiled for.
pub(in crate::assembly) struct CompiledFor {
    /// In blocks, if all cells have one size.
    size: Option<Size>,
    block: usize,
    /// In scalars.
    widest_cell: usize,
}

impl CompiledFor {
    pub fn square(size: usize) -> Self {
        Self { size: Some((size, size)), block: 1, widest_cell: size }
    }

    fn plan(plan: &Plan) -> Self {
        Self {
            size: plan.shape.uniform_size(),
            block: plan.block,
            widest_cell: plan.order.shape.largest.1,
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
        let program = kernel_file!("assembly/refill/computed.cu")
            .scalar::<S>()
            .user_header("cell_function.cuh", function.source());
        let batch_bytes = computed_batch_bytes(self.size, self.block, size_of::<S>());
        Ok(for_cells(program, self.size, self.block)
            .define("PLAN_BATCH_BYTES", if parts.matrix.is_some() { batch_bytes } else { 0 })
            .define("PLAN_WIDEST_CELL", widest.max(1))
            .define("PLAN_HAS_MATRIX", parts.matrix.is_some())
            .define("PLAN_HAS_VECTOR", parts.vector.is_some())
            .define(
                "PLAN_ARGUMENT_BYTES",
                argument_bytes
                    .map_or("sizeof(user::Arguments)".to_owned(), |bytes| bytes.to_string()),
            ))
    }
}

/// `Failures` in `computed.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Failures {
    first: u64,
    positions: u64,
}
const _: () = assert!(size_of::<Failures>() == 16);

/// A cell function with its arguments, during one refill.
pub(in crate::assembly::refill) struct Computed<'a> {
    program: Program<'a>,
    arguments: Packed,
    first_failure: Buffer<u64>,
    failures: Failures,
}

impl<'a> Computed<'a> {
    /// Compiles the function, also on a rank that has no cell.
    ///
    /// # Safety
    /// The function must be sound for these arguments and for every cell of the plan.
    pub unsafe fn new<S: Scalar>(
        function: &'a CellFunction,
        arguments: &[&dyn KernelArg],
        plan: &Plan,
        parts: Pair<()>,
        device: &Device,
    ) -> Result<Self> {
        check_arguments(arguments, device)?;
        let arguments = Packed::new(arguments);
        let program = CompiledFor::plan(plan).program::<S>(
            function,
            parts,
            Some(arguments.parameter().len()),
        )?;
        program.kernel("compute_exports", device)?;
        let first_failure = Buffer::zeros(1, device)?;
        Ok(Self {
            program,
            arguments,
            failures: Failures {
                first: first_failure.address(0),
                positions: plan.positions.address(0),
            },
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

    /// The position and the status of the first cell that failed. Waits for the GPU.
    pub fn first_failure(&self) -> Result<Option<(usize, i32)>> {
        let code = self.first_failure.get(0)?;
        Ok((code != 0).then_some(((!code >> 32) as usize, code as i32)))
    }
}

impl Plan {
    pub(in crate::assembly::refill) fn compute<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        function: &Computed<'_>,
    ) -> Result<()> {
        let (kernel, grid, tiling) = Rows::new::<S>(self, graph).computed(into.matrix.is_some());
        let (plan, adds) = (self.view(graph), u32::from(fill == Fill::Add));
        let [values, loads] =
            [into.matrix, into.vector].map(|buffer| address_or_null(buffer.as_deref()));
        let arguments: [&dyn KernelArg; _] =
            [&plan, &function.arguments, &function.failures, &values, &loads, &tiling, &adds];
        // SAFETY: the plan is valid for the graph and the targets; the function is sound by `Computed::new`.
        unsafe { function.program.launch(graph.device(), kernel, grid, &arguments) }
    }
}
