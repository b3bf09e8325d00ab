//! A [`Shape`] as the kernels see it.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::shape::{Extent, Shape, Size};
use crate::device::cuda::Program;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;

/// `Shape` in `cells.cuh`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ShapeView {
    height: usize,
    width: usize,
    runs: u64,
    by_cell: RunIndexView,
    by_row: RunIndexView,
}
const _: () = assert!(size_of::<ShapeView>() == 56);

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct RunIndexView {
    runs: u64,
    shift: u64,
}

/// The view of a shape, with the tables that it points to. Uniform cells and the host need none.
#[derive(Clone, Default)]
pub(super) struct GpuShape {
    pub view: ShapeView,
    tables: Option<Arc<Tables>>,
}

struct Tables {
    runs: Buffer<Extent>,
    indices: [Buffer<LocalOrdinal>; 2],
}

impl GpuShape {
    pub fn new(shape: &Shape, device: &Device) -> Result<Self> {
        if !device.is_cuda() || shape.uniform_size().is_some() {
            let (height, width) = shape.uniform_size().unwrap_or_default();
            return Ok(Self {
                view: ShapeView { height, width, ..Default::default() },
                tables: None,
            });
        }
        let (runs, indices) = shape.tables();
        let [by_cell, by_row] = indices.map(|index| Buffer::from_slice(&index.runs, device));
        let tables =
            Tables { runs: Buffer::from_slice(runs, device)?, indices: [by_cell?, by_row?] };
        let [by_cell, by_row] = [0, 1].map(|k| RunIndexView {
            runs: tables.indices[k].address(0),
            shift: indices[k].shift.into(),
        });
        let view = ShapeView { height: 0, width: 0, runs: tables.runs.address(0), by_cell, by_row };
        Ok(Self { view, tables: Some(Arc::new(tables)) })
    }

    pub fn bytes(&self) -> usize {
        let of_tables = |Tables { runs, indices }: &Tables| {
            runs.bytes() + indices[0].bytes() + indices[1].bytes()
        };
        self.tables.as_deref().map_or(0, of_tables)
    }
}

/// Compiles a program that includes `cells.cuh` for cells of one size in blocks of `block`, or for
/// cells of any sizes.
pub(super) fn for_cells(program: Program<'_>, size: Option<Size>, block: usize) -> Program<'_> {
    let (height, width) = size.unwrap_or_default();
    program.define("PLAN_HEIGHT", height).define("PLAN_WIDTH", width).define("PLAN_BLOCK", block)
}
