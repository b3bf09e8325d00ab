//! The `hex` workload as triplets and as cells, made on the device, and its rows by definition.
//! The tests of large sizes use it too.

use std::collections::BTreeMap;

use bytemuck::Pod;
use rayon::prelude::*;
use sparsemble::cuda::{Grid, Program};
use sparsemble::local::{Csr, Index};
use sparsemble::{Assembler, Buffer, CellFunction, Cells, CrsMatrix, Device, Fill, Result, Scalar};

const CELL_FUNCTION: &str = "
struct Arguments {};
__device__ int cell_row(const Arguments&, sparsemble::Offset cell, int row, Scalar* values, Scalar&) {
    for (int j = 0; j < 8; ++j) values[j] = Scalar(1 + (64 * cell + 8 * row + j) % 7);
    return 0;
}";

/// A cube of this many hexahedra a side. The triplets come cell by cell, and row by row in each.
#[derive(Clone, Copy)]
pub struct Hex(pub usize);

impl Hex {
    pub fn nodes(self) -> usize {
        (self.0 + 1).pow(3)
    }

    pub fn triplet_count(self) -> usize {
        64 * self.0.pow(3)
    }

    pub fn entries(self) -> usize {
        (3 * self.0 + 1).pow(3)
    }

    fn node(self, cell: usize, corner: usize) -> usize {
        let side = self.0;
        let (x, y, z) = (
            cell % side + corner % 2,
            cell / side % side + corner / 2 % 2,
            cell / side / side + corner / 4,
        );
        x + (side + 1) * (y + (side + 1) * z)
    }

    /// A small whole number, so that sums are exact.
    pub fn value(position: usize) -> f64 {
        (1 + position % 7) as f64
    }

    /// The rows, the columns and the values.
    pub fn triplets<S: Scalar>(
        self,
        device: &Device,
    ) -> Result<(Buffer<u32>, Buffer<u32>, Buffer<S>)> {
        let count = self.triplet_count();
        if !device.is_cuda() {
            let nodes =
                |cell| std::array::from_fn::<_, 8, _>(|corner| self.node(cell, corner) as u32);
            return Ok((
                self.by_cell(device, |cell| nodes(cell).map(|node| [node; 8])),
                self.by_cell(device, |cell| [nodes(cell); 8]),
                self.by_cell(device, |cell| {
                    std::array::from_fn::<_, 64, _>(|k| S::from_real(Self::value(64 * cell + k)))
                }),
            ));
        }
        let (rows, columns, values) = (
            Buffer::zeros(count, device)?,
            Buffer::zeros(count, device)?,
            Buffer::zeros(count, device)?,
        );
        let kernel = program().scalar::<S>().kernel("triplets", device)?;
        // SAFETY: each array has an item for each triplet.
        unsafe { kernel.launch(Grid::covering(count), &[&self.0, &rows, &columns, &values]) }?;
        Ok((rows, columns, values))
    }

    pub fn cells(self, device: &Device) -> Result<Cells> {
        if !device.is_cuda() {
            let nodes =
                |cell| std::array::from_fn::<_, 8, _>(|corner| self.node(cell, corner) as u64);
            return Cells::uniform(8, self.by_cell::<u64, _>(device, nodes));
        }
        let nodes = Buffer::zeros(8 * self.0.pow(3), device)?;
        // SAFETY: there is an item for each corner of each cell.
        unsafe {
            program()
                .kernel("cells", device)?
                .launch(Grid::covering(nodes.len()), &[&self.0, &nodes])
        }?;
        Cells::uniform(8, nodes)
    }

    /// Fills `a` with the sums of the triplets, through an assembler of these [`cells`](Self::cells).
    pub fn assemble(assembler: &Assembler, a: &mut CrsMatrix<f64>) -> Result<()> {
        if assembler.graph().device().is_cuda() {
            // SAFETY: the function has no arguments, and writes one row of a hexahedron.
            return unsafe {
                assembler.assemble_cuda(
                    a,
                    Fill::Overwrite,
                    &CellFunction::new("hex.cu", CELL_FUNCTION),
                    &[],
                )
            };
        }
        assembler.assemble(a, |cell, ke: &mut [f64]| {
            ke.iter_mut()
                .zip(64 * cell.index()..)
                .for_each(|(value, position)| *value = Self::value(position));
        })
    }

    fn by_cell<T: Pod, Items: Pod + Send>(
        self,
        device: &Device,
        items: impl Fn(usize) -> Items + Sync,
    ) -> Buffer<T> {
        let all: Vec<_> =
            device.install(|| (0..self.0.pow(3)).into_par_iter().map(&items).collect());
        bytemuck::cast_vec(all).into()
    }

    /// The columns of a row, each with the positions of its triplets, all in ascending order.
    pub fn row(self, row: usize) -> BTreeMap<usize, Vec<usize>> {
        let side = self.0;
        let around = |at: usize| at.saturating_sub(1)..side.min(at + 1);
        let (x, y, z) = (row % (side + 1), row / (side + 1) % (side + 1), row / (side + 1).pow(2));
        let cells = around(z).flat_map(|z| {
            around(y).flat_map(move |y| around(x).map(move |x| x + side * (y + side * z)))
        });
        let mut columns = BTreeMap::<_, Vec<_>>::new();
        for k in cells
            .flat_map(|cell| 64 * cell..64 * (cell + 1))
            .filter(|k| self.node(k / 64, k / 8 % 8) == row)
        {
            columns.entry(self.node(k / 64, k % 8)).or_default().push(k);
        }
        columns
    }

    /// The columns of a row, and their sums.
    pub fn summed_row(self, row: usize) -> Vec<(usize, f64)> {
        self.row(row)
            .into_iter()
            .map(|(column, positions)| (column, positions.into_iter().map(Self::value).sum()))
            .collect()
    }

    /// About 2,000 rows from the first to the last.
    pub fn sampled_rows(self) -> impl Iterator<Item = usize> {
        (0..self.nodes()).step_by(self.nodes() / 2000 + 1).chain([self.nodes() - 1])
    }

    pub fn check_summed<O: Index, S: Scalar>(self, csr: &Csr<u32, O, S>) -> Result<()> {
        assert_eq!(csr.columns.len(), self.entries());
        for row in self.sampled_rows() {
            let found = read_row(&csr.offsets, &csr.columns, &csr.values, row)?;
            let found: Vec<_> =
                found.into_iter().map(|(column, value)| (column, value.parts()[0])).collect();
            assert_eq!(found, self.summed_row(row), "row {row}");
        }
        Ok(())
    }
}

fn program() -> Program<'static> {
    Program::new("hex.cu", include_str!("hex.cu"))
}

/// The columns and values of one of some compressed rows.
pub fn read_row<O: Index, I: Index, V: Pod>(
    offsets: &Buffer<O>,
    columns: &Buffer<I>,
    values: &Buffer<V>,
    row: usize,
) -> Result<Vec<(usize, V)>> {
    let mut ends = [O::zeroed(); 2];
    offsets.read(row, &mut ends)?;
    let [start, end] = ends.map(O::to_usize);
    let (mut some_columns, mut some_values) =
        (vec![I::zeroed(); end - start], vec![V::zeroed(); end - start]);
    columns.read(start, &mut some_columns)?;
    values.read(start, &mut some_values)?;
    Ok(some_columns.into_iter().map(I::to_usize).zip(some_values).collect())
}
