//! Where each cell's part lies in the arrays of rows, columns and values.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::device::cuda::Program;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;

/// The places of lists that lie one after the other.
#[derive(Clone, Debug)]
pub(super) enum Extents {
    Uniform(usize),
    /// Where each list starts, and where the last ends.
    Ragged(Arc<[usize]>),
}

impl Extents {
    pub fn of_lengths(lengths: impl Iterator<Item = usize>) -> Self {
        let ends = lengths.scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        Self::Ragged([0].into_iter().chain(ends).collect())
    }

    #[inline(always)]
    pub fn start(&self, list: usize) -> usize {
        match self {
            Self::Uniform(length) => list * length,
            Self::Ragged(starts) => starts[list],
        }
    }

    /// The items of consecutive lists.
    #[inline(always)]
    pub fn span_of(&self, lists: Range<usize>) -> Range<usize> {
        self.start(lists.start)..self.start(lists.end)
    }

    #[inline(always)]
    pub fn span(&self, list: usize) -> Range<usize> {
        self.span_of(list..list + 1)
    }

    #[inline(always)]
    pub fn length(&self, list: usize) -> usize {
        match self {
            Self::Uniform(length) => *length,
            Self::Ragged(starts) => starts[list + 1] - starts[list],
        }
    }

    /// The list that an item is in.
    pub fn list_of(&self, item: usize) -> usize {
        match self {
            Self::Uniform(length) => item / length,
            Self::Ragged(starts) => starts.partition_point(|&start| start <= item) - 1,
        }
    }

    pub fn longest(&self) -> usize {
        match self {
            Self::Uniform(length) => *length,
            Self::Ragged(starts) => {
                starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
            }
        }
    }

    fn divided(&self, divisor: usize) -> Option<Self> {
        match self {
            Self::Uniform(length) => {
                (length % divisor == 0).then(|| Self::Uniform(length / divisor))
            }
            Self::Ragged(starts) => (starts.iter().all(|start| start % divisor == 0))
                .then(|| Self::Ragged(starts.iter().map(|start| start / divisor).collect())),
        }
    }
}

/// The sizes of a set of cells. Its extents are all uniform or all ragged.
///
/// A *cell row* is one row of one cell, numbered by its place in the array of rows.
#[derive(Clone)]
pub(super) struct Shape {
    pub cells: usize,
    pub rows: Extents,
    pub columns: Extents,
    pub values: Extents,
}

impl Shape {
    pub fn new(cells: usize, rows: &Extents, columns: &Extents) -> Self {
        match (rows, columns) {
            (Extents::Uniform(height), Extents::Uniform(width)) => Self {
                cells,
                rows: rows.clone(),
                columns: columns.clone(),
                values: Extents::Uniform(height * width),
            },
            _ => Self::ragged((0..cells).map(|cell| (rows.length(cell), columns.length(cell)))),
        }
    }

    /// From the height and width of each cell.
    pub fn ragged(sizes: impl ExactSizeIterator<Item = (usize, usize)> + Clone) -> Self {
        Self {
            cells: sizes.len(),
            rows: Extents::of_lengths(sizes.clone().map(|size| size.0)),
            columns: Extents::of_lengths(sizes.clone().map(|size| size.1)),
            values: Extents::of_lengths(sizes.map(|(height, width)| height * width)),
        }
    }

    /// The height and width of every cell, if they are the same.
    #[inline]
    pub fn uniform(&self) -> Option<(usize, usize)> {
        match (&self.rows, &self.columns) {
            (Extents::Uniform(height), Extents::Uniform(width)) => Some((*height, *width)),
            _ => None,
        }
    }

    pub fn row_count(&self) -> usize {
        self.rows.start(self.cells)
    }

    pub fn value_count(&self) -> usize {
        self.values.start(self.cells)
    }

    /// The shape of these cells alone, in this order.
    pub fn select(&self, cells: &[LocalOrdinal]) -> Self {
        match self.uniform() {
            Some(_) => Self { cells: cells.len(), ..self.clone() },
            None => Self::ragged(cells.iter().map(|&cell| {
                (self.rows.length(cell as usize), self.columns.length(cell as usize))
            })),
        }
    }

    /// The shape in blocks of `block` rows by `block` columns, if every cell divides into them.
    pub fn in_blocks(&self, block: usize) -> Option<Self> {
        let (rows, columns) = (self.rows.divided(block)?, self.columns.divided(block)?);
        Some(Self { cells: self.cells, rows, columns, values: self.values.divided(block * block)? })
    }

    /// Cuts `cells` into runs of at most `size` matrix and vector values, or else of one cell.
    pub fn runs(&self, mut cells: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
        let before = |cell: usize| self.values.start(cell) + self.rows.start(cell);
        std::iter::from_fn(move || {
            let start = cells.next()?;
            cells.start = match self.uniform() {
                Some(_) => cells.end.min(start + (size / before(1)).max(1)),
                None => (cells.start..cells.end)
                    .find(|&end| before(end + 1) - before(start) > size)
                    .unwrap_or(cells.end),
            };
            Some(start..cells.start)
        })
    }
}

/// A shape that can find the cell of a cell row at once, on a device.
pub(super) struct IndexedShape {
    pub shape: Shape,
    /// For a ragged shape: the cell of each cell row.
    cell_of_row: Buffer<LocalOrdinal>,
    /// For a ragged shape on a GPU: the starts of the rows, columns and values.
    starts: Vec<Buffer<usize>>,
}

/// Where a cell row's columns and values lie.
#[derive(Clone, Copy)]
pub(super) struct CellRow {
    pub cell: usize,
    pub width: usize,
    pub first_column: usize,
    pub first_value: usize,
}

/// `Shape` in `cells.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ShapeView {
    height: usize,
    width: usize,
    starts: [u64; 3],
    cell_of_row: u64,
}

impl IndexedShape {
    pub fn new(shape: Shape, device: &Device) -> Result<Self> {
        let (mut cell_of_row, mut starts) = (Vec::new(), Vec::new());
        for extents in [&shape.rows, &shape.columns, &shape.values] {
            if let (Extents::Ragged(on_host), true) = (extents, device.is_cuda()) {
                starts.push(Buffer::from_slice(on_host, device)?);
            }
        }
        if shape.uniform().is_none() {
            cell_of_row.extend(
                (0..shape.cells)
                    .flat_map(|cell| shape.rows.span(cell).map(move |_| cell as LocalOrdinal)),
            );
        }
        Ok(Self { shape, cell_of_row: Buffer::from_vec(cell_of_row, device)?, starts })
    }

    /// For a shape on the host. `uniform` is the shape's own; see [`with_constant_size`].
    #[inline(always)]
    pub fn locate(&self, uniform: Option<(usize, usize)>, cell_row: usize) -> CellRow {
        if let Some((height, width)) = uniform {
            let cell = cell_row / height;
            return CellRow {
                cell,
                width,
                first_column: cell * width,
                first_value: cell_row * width,
            };
        }
        let (shape, cell) = (&self.shape, self.cell_of_row.on_host()[cell_row] as usize);
        let (row, width) = (cell_row - shape.rows.start(cell), shape.columns.length(cell));
        CellRow {
            cell,
            width,
            first_column: shape.columns.start(cell),
            first_value: shape.values.start(cell) + row * width,
        }
    }

    /// For a shape on a GPU.
    pub fn view(&self) -> ShapeView {
        let (height, width) = self.shape.uniform().unwrap_or_default();
        let starts = [0, 1, 2].map(|k| self.starts.get(k).map_or(0, |starts| starts.address(0)));
        ShapeView { height, width, starts, cell_of_row: self.cell_of_row.address(0) }
    }

    /// Compiles a program that includes `cells.cuh` for this shape, in blocks of `block`.
    pub fn specialize<'a>(&self, program: Program<'a>, block: usize) -> Program<'a> {
        specialize(program, self.shape.uniform(), block)
    }

    pub fn bytes(&self) -> usize {
        self.cell_of_row.bytes() + self.starts.iter().map(Buffer::bytes).sum::<usize>()
    }
}

pub(super) fn specialize(
    program: Program<'_>,
    uniform: Option<(usize, usize)>,
    block: usize,
) -> Program<'_> {
    let (height, width) = uniform.unwrap_or_default();
    program.define("PLAN_HEIGHT", height).define("PLAN_WIDTH", width).define("PLAN_BLOCK", block)
}

/// Evaluates `$body` with `$size` bound to `$uniform`, a shape's uniform size, in a copy of its
/// own for each of the commonest, where loops unroll and divisions become shifts.
macro_rules! with_constant_size {
    ($uniform:expr, |$size:ident| $body:expr) => {
        match $uniform {
            Some((3, 3)) => {
                let $size = Some((3, 3));
                $body
            }
            Some((4, 4)) => {
                let $size = Some((4, 4));
                $body
            }
            Some((8, 8)) => {
                let $size = Some((8, 8));
                $body
            }
            $size => $body,
        }
    };
}
pub(super) use with_constant_size;
