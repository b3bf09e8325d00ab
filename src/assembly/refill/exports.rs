//! The cell rows that a refill sends to the border, values only.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::cuda::address_or_null;
use crate::assembly::cell_order::CellOrder;
use crate::assembly::gpu_shape::for_cells;
use crate::assembly::pair::Pair;
use crate::assembly::shape::{Shape, with_constant_size};
use crate::device::cuda::{Grid, KernelArg, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::find_rel_offset;
use crate::scalar::Scalar;

/// As in `exports.cu`.
const LANES_PER_EXPORT: usize = 8;

/// One cell row that leaves a GPU, in scalars. `plan.cuh` has its twin.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Export {
    cell: usize,
    row: usize,
    width: usize,
    /// Where it lies among stored cell matrices, and among stored cell vectors.
    first_value: usize,
    load: usize,
    /// Where its matrix values lie in the message.
    destination: usize,
}
const _: () = assert!(size_of::<Export>() == 48);

/// A *border cell* is one that has an export. A closure evaluates those first, and their values
/// are kept, since it must not run again when their other rows are assembled.
pub(in crate::assembly) struct Exports {
    /// Among the cell rows of all cells, and among those of the border cells.
    of_stored: Selection,
    of_border: Selection,
    /// Empty on the host.
    pub(super) on_gpu: Buffer<Export>,
    /// Their positions in order of id, ascending.
    pub(super) border_cells: Vec<LocalOrdinal>,
}

impl Exports {
    pub fn new(cell_rows: Vec<LocalOrdinal>, order: &CellOrder, device: &Device) -> Result<Self> {
        let located: Vec<_> = cell_rows.iter().map(|&k| order.shape.locate(k as usize)).collect();
        let positions = || located.iter().map(|at| order.position(at.cell) as LocalOrdinal);
        let mut border_cells: Vec<_> = positions().collect();
        // This sort is quick for the few ascending runs that they usually are.
        border_cells.sort();
        border_cells.dedup();

        let (border_shape, mut found) = (order.sorted_shape.select(&border_cells), 0);
        let among_border = positions().zip(&located).map(|(position, at)| {
            if border_cells[found] != position {
                found = find_rel_offset(&border_cells, position, found + 1, true);
            }
            (border_shape.extent(found).row + at.row) as LocalOrdinal
        });
        let of_border = Selection::new(among_border.collect(), border_shape);

        let exports = located.iter().zip(&cell_rows).filter(|_| device.is_cuda());
        let exports = exports.scan(0, |end, (at, &cell_row)| {
            *end += at.width;
            Some(Export {
                cell: at.cell,
                row: at.row,
                width: at.width,
                first_value: at.first_value,
                load: cell_row as usize,
                destination: *end - at.width,
            })
        });
        let on_gpu = Buffer::from_vec(exports.collect(), device)?;
        Ok(Self {
            of_stored: Selection::new(cell_rows, order.shape.clone()),
            of_border,
            on_gpu,
            border_cells,
        })
    }

    pub(super) fn border_shape(&self) -> &Shape {
        &self.of_border.shape
    }

    /// Packs from the border cells' values, on the host.
    pub(super) fn pack_border<S: Scalar>(&self, values: Pair<&[S]>, packed: Pair<&mut [S]>) {
        self.of_border.pack(values, packed);
    }

    /// Packs from all cells' values, which are on the device.
    pub(super) fn pack_stored<S: Scalar>(
        &self,
        device: &Device,
        stored: Pair<&Buffer<S>>,
        packed: Pair<&mut Buffer<S>>,
    ) -> Result<()> {
        if device.is_cuda() {
            return self.copy_on_gpu(device, stored, packed.map(|packed| &*packed), true);
        }
        self.of_stored.pack(stored.map(Buffer::on_host), packed.map(Buffer::on_host_mut));
        Ok(())
    }

    /// The reverse of [`pack_stored`](Self::pack_stored).
    pub(super) fn unpack_stored<S: Scalar>(
        &self,
        device: &Device,
        packed: Pair<&Buffer<S>>,
        stored: Pair<&mut Buffer<S>>,
    ) -> Result<()> {
        if device.is_cuda() {
            return self.copy_on_gpu(device, stored.map(|stored| &*stored), packed, false);
        }
        self.of_stored.unpack(packed.map(Buffer::on_host), stored.map(Buffer::on_host_mut));
        Ok(())
    }

    /// The callers hold the side that is written exclusively.
    fn copy_on_gpu<S: Scalar>(
        &self,
        device: &Device,
        stored: Pair<&Buffer<S>>,
        packed: Pair<&Buffer<S>>,
        packs: bool,
    ) -> Result<()> {
        let Selection { shape, cell_rows, value_count, .. } = &self.of_stored;
        assert!(stored.map(Buffer::len).fits(shape.lens()));
        assert_eq!(
            packed.map(Buffer::len),
            Pair::both(*value_count, cell_rows.len()).only(stored.parts())
        );
        let [matrices, vectors, values, loads] =
            [stored.matrix, stored.vector, packed.matrix, packed.vector].map(address_or_null);
        let (program, count) = (
            for_cells(kernel_file!("assembly/refill/exports.cu").scalar::<S>(), None, 1),
            self.on_gpu.len(),
        );
        let arguments: [&dyn KernelArg; _] =
            [&self.on_gpu, &count, &matrices, &vectors, &values, &loads, &u32::from(packs)];
        // SAFETY: the exports are valid for arrays of the lengths just checked.
        unsafe {
            program.launch(
                device,
                "copy_exports",
                Grid::covering(count * LANES_PER_EXPORT),
                &arguments,
            )
        }
    }

    pub fn bytes(&self) -> usize {
        self.of_stored.bytes()
            + self.of_border.bytes()
            + self.on_gpu.bytes()
            + size_of_val(&self.border_cells[..])
    }
}

/// Some cell rows of cells of this shape, for the host to pack.
struct Selection {
    shape: Shape,
    cell_rows: Vec<LocalOrdinal>,
    value_count: usize,
}

impl Selection {
    fn new(cell_rows: Vec<LocalOrdinal>, shape: Shape) -> Self {
        let mut selection = Self { shape, cell_rows, value_count: 0 };
        let mut value_count = 0;
        selection.for_matrix_rows(|stored, _| value_count += stored.len());
        selection.value_count = value_count;
        selection
    }

    /// Calls `visit` with where each cell row's matrix values are stored, and where they are packed.
    #[inline(always)]
    fn for_matrix_rows(&self, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
        let (mut cursor, mut packed) = (self.shape.cursor(), 0);
        with_constant_size!(self.shape.usual, |size| for &cell_row in &self.cell_rows {
            cursor.visit::<false, _>(
                size,
                cell_row as usize,
                #[inline(always)]
                |at| {
                    visit(at.first_value..at.first_value + at.width, packed..packed + at.width);
                    packed += at.width;
                },
            );
        })
    }

    fn pack<S: Scalar>(&self, from: Pair<&[S]>, packed: Pair<&mut [S]>) {
        if let Some((from, to)) = from.matrix.zip(packed.matrix) {
            self.for_matrix_rows(
                #[inline(always)]
                |stored, packed| to[packed].copy_from_slice(&from[stored]),
            );
        }
        if let Some((from, to)) = from.vector.zip(packed.vector) {
            to.iter_mut().zip(&self.cell_rows).for_each(|(load, &k)| *load = from[k as usize]);
        }
    }

    fn unpack<S: Scalar>(&self, packed: Pair<&[S]>, into: Pair<&mut [S]>) {
        if let Some((from, to)) = packed.matrix.zip(into.matrix) {
            self.for_matrix_rows(|stored, packed| to[stored].copy_from_slice(&from[packed]));
        }
        if let Some((from, to)) = packed.vector.zip(into.vector) {
            from.iter().zip(&self.cell_rows).for_each(|(&load, &k)| to[k as usize] = load);
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.cell_rows[..])
    }
}
