//! Compiling side by side the kernels that a first run would else wait for one by one.
//!
//! These lists only save time. A program that is missing here is compiled when it is first launched.
//! They include what only some meshes need, so that a later mesh of the same elements compiles nothing.

use super::incidence::Incidence;
use super::union;
use crate::assembly::gpu_shape::for_cells;
use crate::device::Device;
use crate::device::cuda::{Program, kernel_file};
use crate::local::Number;
use crate::ordinal::{LocalOrdinal, Offset};

/// What any set-up needs.
pub(in crate::assembly) fn compile_common(device: &Device) {
    let scan =
        |item| kernel_file!("local/scan/scan.cu").define("ITEM", item).define("COMBINE", "plus");
    Program::load_together(device, || {
        vec![
            kernel_file!("primitives/ids.cu"),
            kernel_file!("primitives/indexed.cu"),
            kernel_file!("primitives/group.cu"),
            kernel_file!("primitives/lists.cu"),
            scan(LocalOrdinal::CUDA_TYPE),
            scan(Offset::CUDA_TYPE),
            kernel_file!("assembly/plan/row_order.cu"),
            for_cells(kernel_file!("assembly/setup/nodes.cu"), None, 1),
            for_cells(kernel_file!("assembly/setup/union_long.cu"), None, 1),
        ]
    });
}

/// What depends on the size of the cells, and what nearly every program goes on to use on `f64` values.
pub(super) fn compile_for(sets: &[Incidence], device: &Device) {
    let slots = |set: &Incidence| {
        for_cells(kernel_file!("assembly/plan/slots.cu"), set.shape.uniform_size(), set.block)
    };
    Program::load_together(device, || {
        let mut programs = vec![
            kernel_file!("primitives/dense.cu").scalar::<f64>(),
            kernel_file!("primitives/sums.cu").scalar::<f64>(),
            kernel_file!("primitives/combine.cu").scalar::<f64>(),
            kernel_file!("rows/entries.cu").scalar::<f64>(),
            kernel_file!("rows/spmv.cu").scalar::<f64>(),
            kernel_file!("primitives/cg.cu").scalar::<f64>(),
            kernel_file!("rows/nodes.cu"),
        ];
        programs.extend(union::programs(&sets[0]).into_iter().chain(sets.iter().map(slots)));
        programs
    });
}
