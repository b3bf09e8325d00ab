//! The cell rows that a refill sends to the border, values only.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::assembly::plan::Pair;
use crate::assembly::sequence::Sequence;
use crate::assembly::shape::{Shape, specialize, with_constant_size};
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::rows::find_rel_offset;
use crate::scalar::Scalar;

/// As in `exports.cu`.
const LANES_PER_EXPORT: usize = 8;

/// One cell row that leaves a GPU, in scalars. `cells.cuh` has its twin.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::assembly) struct Export {
    cell: usize,
    row: usize,
    width: usize,
    /// Where it lies among stored cell matrices, and among stored cell vectors.
    first_value: usize,
    load: usize,
    /// Where its matrix values lie in the message.
    destination: usize,
}

/// A closure evaluates the cells that have an export first, and *keeps* their values, since it may
/// not run again when their other rows are assembled.
pub(in crate::assembly) struct Exports {
    /// Among the cell rows of all cells, and among those of the kept ones.
    of_stored: Selection,
    of_kept: Selection,
    /// Empty on the host.
    pub on_gpu: Buffer<Export>,
    /// In ascending order.
    pub kept_turns: Vec<LocalOrdinal>,
}

impl Exports {
    pub fn new(cell_rows: Vec<LocalOrdinal>, sequence: &Sequence, device: &Device) -> Result<Self> {
        let shape = &sequence.shape;
        let cells: Vec<_> =
            cell_rows.iter().map(|&k| shape.rows.list_of(k as usize) as LocalOrdinal).collect();
        // Each cell row as its cell and its row in that.
        let located = || {
            cells
                .iter()
                .zip(&cell_rows)
                .map(|(&cell, &k)| (cell as usize, k as usize - shape.rows.start(cell as usize)))
        };

        let mut kept_turns: Vec<_> =
            cells.iter().map(|&cell| sequence.turn(cell as usize) as LocalOrdinal).collect();
        // This sort is quick for the few ascending runs that they usually are.
        kept_turns.sort();
        kept_turns.dedup();
        let mut kept = 0;
        let among_kept = located().map(|(cell, row)| {
            let turn = sequence.turn(cell) as LocalOrdinal;
            if kept_turns[kept] != turn {
                kept = find_rel_offset(&kept_turns, turn, kept + 1, true);
            }
            (kept, row)
        });
        let of_kept = Selection::new(sequence.shape_by_turn.select(&kept_turns), among_kept);
        let of_stored = Selection::new(shape.clone(), located());

        let exports = located().filter(|_| device.is_cuda()).scan(0, |end, (cell, row)| {
            let width = shape.columns.length(cell);
            *end += width;
            Some(Export {
                cell,
                row,
                width,
                first_value: shape.values.start(cell) + row * width,
                load: shape.rows.start(cell) + row,
                destination: *end - width,
            })
        });
        let on_gpu = Buffer::from_vec(exports.collect(), device)?;
        Ok(Self { of_stored, of_kept, on_gpu, kept_turns })
    }

    pub fn kept_shape(&self) -> &Shape {
        &self.of_kept.shape
    }

    /// Packs from all cells' values, which are on the device.
    pub fn pack_stored<S: Scalar>(
        &self,
        device: &Device,
        stored: Pair<&Buffer<S>>,
        packed: Pair<&mut Buffer<S>>,
    ) -> Result<()> {
        if !device.is_cuda() {
            self.of_stored.pack(stored.map(Buffer::on_host), packed.map(Buffer::on_host_mut));
            return Ok(());
        }
        let Selection { shape, cell_rows, value_count, .. } = &self.of_stored;
        assert!(stored.map(Buffer::len).fits(shape.value_count(), shape.row_count()));
        assert!(packed.as_ref().map(|packed| packed.len()).fits(*value_count, cell_rows.len()));
        let address = |buffer: Option<&Buffer<S>>| buffer.map_or(0, |buffer| buffer.address(0));
        let from = [stored.matrix, stored.vector].map(address);
        let to = [packed.matrix.as_deref(), packed.vector.as_deref()].map(address);
        let (program, count) = (
            specialize(kernel_file!("assembly/refill/exports.cu").scalar::<S>(), None, 1),
            self.on_gpu.len(),
        );
        let grid = Grid::covering(count * LANES_PER_EXPORT);
        // SAFETY: the exports are valid for arrays of the lengths just checked.
        unsafe {
            program.launch(
                device,
                "pack_exports",
                grid,
                &[&self.on_gpu, &count, &from[0], &from[1], &to[0], &to[1]],
            )
        }
    }

    /// Packs from the kept cells' values, on the host.
    pub fn pack_kept<S: Scalar>(&self, kept: Pair<&[S]>, packed: Pair<&mut [S]>) {
        self.of_kept.pack(kept, packed);
    }

    pub fn bytes(&self) -> usize {
        self.of_stored.bytes()
            + self.of_kept.bytes()
            + self.on_gpu.bytes()
            + size_of_val(&self.kept_turns[..])
    }
}

/// Some cell rows of cells of this shape, for the host to pack.
struct Selection {
    shape: Shape,
    cell_rows: Vec<LocalOrdinal>,
    /// Where the matrix values of each lie. Empty if the shape is uniform.
    spans: Vec<Range<usize>>,
    value_count: usize,
}

impl Selection {
    /// From each one's cell, and its row in that.
    fn new(shape: Shape, rows: impl ExactSizeIterator<Item = (usize, usize)>) -> Self {
        let (mut cell_rows, mut spans, mut value_count) =
            (Vec::with_capacity(rows.len()), Vec::new(), 0);
        for (cell, row) in rows {
            let width = shape.columns.length(cell);
            let start = shape.values.start(cell) + row * width;
            cell_rows.push((shape.rows.start(cell) + row) as LocalOrdinal);
            spans.extend(shape.uniform().is_none().then_some(start..start + width));
            value_count += width;
        }
        Self { shape, cell_rows, spans, value_count }
    }

    fn pack<S: Scalar>(&self, from: Pair<&[S]>, packed: Pair<&mut [S]>) {
        if let Some((from, packed)) = from.matrix.zip(packed.matrix) {
            with_constant_size!(self.shape.uniform(), |size| self
                .pack_matrices(size, from, packed));
        }
        if let Some((from, packed)) = from.vector.zip(packed.vector) {
            packed.iter_mut().zip(&self.cell_rows).for_each(|(load, &k)| *load = from[k as usize]);
        }
    }

    #[inline(always)]
    fn pack_matrices<S: Scalar>(
        &self,
        size: Option<(usize, usize)>,
        from: &[S],
        mut packed: &mut [S],
    ) {
        let mut append = |values: &[S]| {
            packed
                .split_off_mut(..values.len())
                .expect("the message has room")
                .copy_from_slice(values);
        };
        match size {
            Some((_, width)) => {
                for &k in &self.cell_rows {
                    append(&from[k as usize * width..][..width]);
                }
            }
            None => self.spans.iter().for_each(|span| append(&from[span.clone()])),
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.cell_rows[..]) + size_of_val(&self.spans[..])
    }
}
