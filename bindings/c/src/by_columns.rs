//! Cell matrices that lie column after column. They are turned a cell at a time on the host, and
//! read through a CUDA function on a GPU, so that no second copy of them all is made.

use std::sync::{Arc, OnceLock};

use sparsemble::{Buffer, CellFunction, Device, Result};

/// Where the lists of consecutive cells start.
#[derive(Clone)]
pub(crate) enum Extents {
    Uniform(usize),
    Ragged(Arc<[u64]>),
}

impl Extents {
    #[inline]
    fn start(&self, cell: usize) -> usize {
        match self {
            Self::Uniform(len) => cell * len,
            Self::Ragged(starts) => starts[cell] as usize,
        }
    }

    #[inline]
    fn len(&self, cell: usize) -> usize {
        self.start(cell + 1) - self.start(cell)
    }
}

/// The sizes of an assembler's cells. Clones share them.
#[derive(Clone)]
pub(crate) struct Sizes {
    pub cells: usize,
    rows: Extents,
    values: Extents,
    /// For cells of several sizes: each one's first row and first value, in turn.
    starts_on_gpu: Arc<OnceLock<Buffer<u64>>>,
}

impl Sizes {
    pub fn new(cells: usize, rows: Extents, columns: Extents) -> Self {
        let values = match (&rows, &columns) {
            (Extents::Uniform(height), Extents::Uniform(width)) => Extents::Uniform(height * width),
            _ => {
                let ends = (0..cells).scan(0, |end, cell| {
                    *end += (rows.len(cell) * columns.len(cell)) as u64;
                    Some(*end)
                });
                Extents::Ragged([0].into_iter().chain(ends).collect())
            }
        };
        Self { cells, rows, values, starts_on_gpu: Arc::default() }
    }

    pub fn matrix_start(&self, cell: usize) -> usize {
        self.values.start(cell)
    }

    pub fn matrix_values(&self) -> usize {
        self.matrix_start(self.cells)
    }

    pub fn vector_values(&self) -> usize {
        self.rows.start(self.cells)
    }

    /// A cell's first value among all matrices, its first among all vectors, and its height.
    #[inline]
    pub fn locate(&self, cell: usize) -> [usize; 3] {
        [self.values.start(cell), self.rows.start(cell), self.rows.len(cell)]
    }

    /// The function that reads such cells, and the address of its `starts`.
    pub fn on_gpu(&self, device: &Device) -> Result<(CellFunction, u64)> {
        let (height, area) = match (&self.rows, &self.values) {
            (Extents::Uniform(height), Extents::Uniform(area)) => (*height, *area),
            _ => (0, 0),
        };
        if height == 0 && self.starts_on_gpu.get().is_none() {
            let both = |cell| [self.rows.start(cell) as u64, self.values.start(cell) as u64];
            let starts: Vec<_> = (0..=self.cells).flat_map(both).collect();
            let starts = Buffer::from_slice(&starts, device)?;
            self.starts_on_gpu.get_or_init(|| starts);
        }
        let source = include_str!("../kernels/by_columns.cu");
        let source = format!("#define HEIGHT {height}ull\n#define AREA {area}ull\n{source}");
        let starts = self.starts_on_gpu.get().and_then(Buffer::device_pointer);
        Ok((CellFunction::new("by_columns.cu", source), starts.unwrap_or(0)))
    }
}

/// From columns of `height` values to rows.
#[inline]
pub(crate) fn transpose<S: Copy>(columns: &[S], height: usize, rows: &mut [S]) {
    match (height, rows.len()) {
        (_, 0) => {}
        (3, 9) => transpose_square::<S, 3>(columns, rows),
        (4, 16) => transpose_square::<S, 4>(columns, rows),
        (8, 64) => transpose_square::<S, 8>(columns, rows),
        (_, area) => {
            for (i, row) in rows.chunks_exact_mut(area / height).enumerate() {
                for (value, column) in row.iter_mut().zip(columns.chunks_exact(height)) {
                    *value = column[i];
                }
            }
        }
    }
}

/// With a known size the loops unroll into vector shuffles.
#[inline(never)]
fn transpose_square<S: Copy, const SIZE: usize>(columns: &[S], rows: &mut [S]) {
    let columns = &columns.as_chunks::<SIZE>().0[..SIZE];
    for (i, row) in rows.as_chunks_mut::<SIZE>().0[..SIZE].iter_mut().enumerate() {
        *row = std::array::from_fn(|j| columns[j][i]);
    }
}
