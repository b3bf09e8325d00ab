//! The cell rows that a refill sends to the border, values only.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::plan::Pair;
use super::sequence::Sequence;
use super::shape::{Shape, specialize};
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// As in `exports.cu`.
const LANES_PER_EXPORT: usize = 8;

/// One cell row that leaves, in scalars. `cells.cuh` has its twin.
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
    /// Its cell's place among those that are kept.
    kept: usize,
}

/// A closure evaluates the cells that have an export first, and *keeps* their values, since it may
/// not run again when their other rows are assembled.
pub(super) struct Exports {
    on_host: Arc<Buffer<Export>>,
    pub on_device: Arc<Buffer<Export>>,
    /// In ascending order.
    pub kept_turns: Vec<LocalOrdinal>,
    pub kept_shape: Shape,
    /// The values of all cells' matrices, and of their vectors.
    stored_lens: [usize; 2],
}

impl Exports {
    pub fn new(
        cell_rows: impl Iterator<Item = usize> + Clone,
        sequence: &Sequence,
        device: &Device,
    ) -> Result<Self> {
        let shape = &sequence.shape;
        let turn_of = |cell_row: usize| sequence.turn(shape.rows.list_of(cell_row)) as LocalOrdinal;
        let mut kept_turns: Vec<_> = cell_rows.clone().map(turn_of).collect();
        kept_turns.sort_unstable();
        kept_turns.dedup();

        let exports = cell_rows.scan(0, |end, load| {
            let cell = shape.rows.list_of(load);
            let (row, width) = (load - shape.rows.start(cell), shape.columns.length(cell));
            let kept =
                kept_turns.partition_point(|&turn| turn < sequence.turn(cell) as LocalOrdinal);
            *end += width;
            Some(Export {
                cell,
                row,
                width,
                first_value: shape.values.start(cell) + row * width,
                load,
                destination: *end - width,
                kept,
            })
        });
        let on_host = Arc::new(Buffer::from(exports.collect::<Vec<_>>()));
        let kept_shape = sequence.shape_by_turn.select(&kept_turns);
        let (on_device, stored_lens) =
            (on_host.shared_on(device)?, [shape.value_count(), shape.row_count()]);
        Ok(Self { on_device, on_host, kept_turns, kept_shape, stored_lens })
    }

    /// Packs from all cells' values, which are on the device.
    pub fn pack_stored<S: Scalar>(
        &self,
        device: &Device,
        stored: Pair<&Buffer<S>>,
        packed: Pair<&mut Buffer<S>>,
    ) -> Result<()> {
        if !device.is_cuda() {
            self.pack(
                |export| [export.first_value, export.load],
                stored.map(Buffer::on_host),
                packed.map(Buffer::on_host_mut),
            );
            return Ok(());
        }
        let (exports, [values, rows]) = (self.on_host.on_host(), self.stored_lens);
        let packed_values = exports.last().map_or(0, |last| last.destination + last.width);
        assert!(stored.map(Buffer::len).fits(values, rows));
        assert!(packed.as_ref().map(|packed| packed.len()).fits(packed_values, exports.len()));
        let address = |buffer: Option<&Buffer<S>>| buffer.map_or(0, |buffer| buffer.address(0));
        let from = [stored.matrix, stored.vector].map(address);
        let to = [packed.matrix.as_deref(), packed.vector.as_deref()].map(address);
        let (program, count) =
            (specialize(kernel_file!("exports.cu").scalar::<S>(), None, 1), self.on_device.len());
        let grid = Grid::covering(count * LANES_PER_EXPORT);
        // SAFETY: the exports are valid for arrays of the lengths just checked.
        unsafe {
            program.launch(
                device,
                "pack_exports",
                grid,
                &[&*self.on_device, &count, &from[0], &from[1], &to[0], &to[1]],
            )
        }
    }

    /// Packs from the kept cells' values, on the host.
    pub fn pack_kept<S: Scalar>(&self, kept: Pair<&[S]>, packed: Pair<&mut [S]>) {
        let Shape { rows, values, .. } = &self.kept_shape;
        self.pack(
            |export| {
                [
                    values.start(export.kept) + export.row * export.width,
                    rows.start(export.kept) + export.row,
                ]
            },
            kept,
            packed,
        );
    }

    fn pack<S: Scalar>(
        &self,
        places: impl Fn(&Export) -> [usize; 2],
        from: Pair<&[S]>,
        packed: Pair<&mut [S]>,
    ) {
        let exports = self.on_host.on_host();
        if let Some((from, packed)) = from.matrix.zip(packed.matrix) {
            for export in exports {
                packed[export.destination..][..export.width]
                    .copy_from_slice(&from[places(export)[0]..][..export.width]);
            }
        }
        if let Some((from, packed)) = from.vector.zip(packed.vector) {
            packed
                .iter_mut()
                .zip(exports)
                .for_each(|(load, export)| *load = from[places(export)[1]]);
        }
    }

    pub fn bytes(&self) -> usize {
        self.on_device.bytes() + size_of_val(&self.kept_turns[..])
    }
}
