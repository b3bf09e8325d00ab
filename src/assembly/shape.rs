//! Where each cell's part lies in the arrays of rows, columns and values.
//!
//! A mesh has few sizes of cell, and cells of one size mostly come together. So a shape is stored
//! as *runs* of cells of one size. Uniform cells are one run, and an odd cell adds two.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::pair::Pair;
use crate::ordinal::LocalOrdinal;

/// A cell's height and width.
pub(super) type Size = (usize, usize);

/// A cell's size, and where its rows, columns and values start. `cells.cuh` has its twin.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extent {
    pub cell: usize,
    pub row: usize,
    pub column: usize,
    pub value: usize,
    pub height: usize,
    pub width: usize,
}
const _: () = assert!(size_of::<Extent>() == 48);

/// One row of one cell, and where its columns and values lie.
#[derive(Clone, Copy)]
pub(super) struct CellRow {
    pub cell: usize,
    /// Counted within the cell.
    pub row: usize,
    pub width: usize,
    pub first_column: usize,
    pub first_value: usize,
}

impl Extent {
    #[inline(always)]
    pub fn size(&self) -> Size {
        (self.height, self.width)
    }

    #[inline(always)]
    pub fn rows(&self) -> Range<usize> {
        self.row..self.row + self.height
    }

    #[inline(always)]
    pub fn columns(&self) -> Range<usize> {
        self.column..self.column + self.width
    }

    #[inline(always)]
    pub fn values(&self) -> Range<usize> {
        self.value..self.value + self.height * self.width
    }

    /// The cell `count` further on in the same run.
    #[inline(always)]
    pub fn after(&self, count: usize) -> Self {
        Self {
            cell: self.cell + count,
            row: self.row + count * self.height,
            column: self.column + count * self.width,
            value: self.value + count * self.height * self.width,
            ..*self
        }
    }

    /// A cell row of the run that starts here. The size is this cell's, perhaps as a constant.
    #[inline(always)]
    fn locate(&self, (height, width): Size, cell_row: usize) -> CellRow {
        let rows_before = cell_row - self.row;
        let cells_before = rows_before / height;
        CellRow {
            cell: self.cell + cells_before,
            row: rows_before % height,
            width,
            first_column: self.column + cells_before * width,
            first_value: self.value + rows_before * width,
        }
    }
}

/// The sizes of a set of cells. A *cell row* is one row of one cell, numbered by its place in the
/// array of rows.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    /// The first cell of each run, and then one that marks the end. There is at least one run.
    runs: Arc<Vec<Extent>>,
    by_cell: RunIndex,
    by_row: RunIndex,
    /// The size that loops and kernels are compiled for; see [`usual_size`]. Zeros if none.
    pub usual: Size,
    is_uniform: bool,
    /// The greatest height and the greatest width.
    pub largest: Size,
    /// The most values, of matrix and vector together, that a cell has.
    pub most_values: usize,
}

/// The run that holds every `2^shift`th cell, or cell row. It leaves little to search.
#[derive(Clone, Debug)]
pub(super) struct RunIndex {
    pub runs: Arc<[LocalOrdinal]>,
    pub shift: u32,
}

impl RunIndex {
    fn new(runs: &[Extent], start: impl Fn(&Extent) -> usize) -> Self {
        /// With this many, few lookups on a mesh of few runs have anything to search.
        const FEWEST_SAMPLES: usize = 1024;
        let total = runs.last().map_or(0, &start);
        let samples = if runs.len() == 2 { 1 } else { FEWEST_SAMPLES.max(2 * runs.len()) };
        let (shift, mut run) = ((total / samples).next_power_of_two().ilog2(), 0);
        let sampled = (0..(total >> shift) + 2).map(|sample| {
            while runs.get(run + 1).is_some_and(|next| start(next) <= sample << shift) {
                run += 1;
            }
            run as LocalOrdinal
        });
        Self { runs: sampled.collect(), shift }
    }

    /// The last run whose `start` is at most `item`.
    #[inline]
    fn find(&self, runs: &[Extent], start: impl Fn(&Extent) -> usize, item: usize) -> usize {
        let [low, high] = [0, 1].map(|k| self.runs[(item >> self.shift) + k] as usize);
        low + runs[low + 1..high + 1].partition_point(|run| start(run) <= item)
    }
}

impl Shape {
    pub fn uniform(cells: usize, size: Size) -> Self {
        Self::of_runs([(cells, size)])
    }

    /// From numbers of consecutive cells, each with their size.
    pub fn of_runs(counts: impl IntoIterator<Item = (usize, Size)>) -> Self {
        let (mut runs, mut end) = (Vec::<Extent>::new(), Extent::default());
        let mut values_by_size = FxHashMap::<Size, usize>::default();
        for (count, (height, width)) in counts {
            end = Extent { height, width, ..end };
            if runs.last().is_none_or(|last| last.size() != end.size()) {
                runs.push(end);
            }
            *values_by_size.entry(end.size()).or_default() += count * height * width;
            end = end.after(count);
        }
        runs.extend(runs.is_empty().then_some(end));
        runs.push(Extent { height: 0, width: 0, ..end });

        let most =
            |of: fn(Size) -> usize| values_by_size.keys().copied().map(of).max().unwrap_or(0);
        let usual = usual_size(&values_by_size);
        Self {
            by_cell: RunIndex::new(&runs, |run| run.cell),
            by_row: RunIndex::new(&runs, |run| run.row),
            is_uniform: runs.len() == 2 && usual != (0, 0),
            runs: Arc::new(runs),
            usual,
            largest: (most(|size| size.0), most(|size| size.1)),
            most_values: most(|(height, width)| height * (width + 1)),
        }
    }

    /// The same shape, not taken as uniform even if its sizes happen to agree.
    pub fn ragged(self) -> Self {
        Self { is_uniform: false, ..self }
    }

    /// The shape with the heights of this and the widths of `other`, which has as many cells.
    pub fn with_widths_of(&self, other: &Self) -> Self {
        if let Some(((height, _), (_, width))) = self.uniform_size().zip(other.uniform_size()) {
            return Self::uniform(self.cells(), (height, width));
        }
        Self::of_runs(self.runs_in(0..self.cells()).flat_map(|(cells, (height, _))| {
            other.runs_in(cells).map(move |(cells, (_, width))| (cells.len(), (height, width)))
        }))
    }

    /// The shape of these cells alone, in this order.
    pub fn select(&self, cells: &[LocalOrdinal]) -> Self {
        match self.uniform_size() {
            Some(size) => Self::uniform(cells.len(), size),
            None => Self::of_runs(cells.iter().map(|&cell| (1, self.extent(cell as usize).size()))),
        }
    }

    /// The shape in blocks of `block` rows by `block` columns, if every cell divides into them.
    pub fn in_blocks(&self, block: usize) -> Option<Self> {
        if block == 1 {
            return Some(self.clone());
        }
        let divided = |(height, width): Size| (height / block, width / block);
        self.runs.iter().all(|run| run.height % block == 0 && run.width % block == 0).then(|| {
            let counts =
                self.runs.windows(2).map(|run| (run[1].cell - run[0].cell, divided(run[0].size())));
            Self { is_uniform: self.is_uniform, ..Self::of_runs(counts) }
        })
    }

    /// The size of every cell, if they are the same.
    #[inline]
    pub fn uniform_size(&self) -> Option<Size> {
        self.is_uniform.then_some(self.usual)
    }

    fn end(&self) -> &Extent {
        self.runs.last().expect("the end is marked")
    }

    pub fn cells(&self) -> usize {
        self.end().cell
    }

    /// The mean number of cells in a run.
    pub fn mean_run(&self) -> usize {
        self.cells() / (self.runs.len() - 1)
    }

    /// The width of every cell, if they are the same.
    pub fn uniform_width(&self) -> Option<usize> {
        (self.value_count() == self.row_count() * self.largest.1).then_some(self.largest.1)
    }

    pub fn row_count(&self) -> usize {
        self.end().row
    }

    pub fn value_count(&self) -> usize {
        self.end().value
    }

    /// The values of all cell matrices, and of all cell vectors.
    pub fn lens(&self) -> Pair<usize> {
        Pair::both(self.value_count(), self.row_count())
    }

    /// The runs and their two indices, by cell and by cell row.
    pub fn tables(&self) -> (&[Extent], [&RunIndex; 2]) {
        (&self.runs, [&self.by_cell, &self.by_row])
    }

    #[inline]
    fn run_of_cell(&self, cell: usize) -> usize {
        if self.runs.len() == 2 { 0 } else { self.by_cell.find(&self.runs, |run| run.cell, cell) }
    }

    /// The cell after the last may be asked for its starts too.
    #[inline]
    pub fn extent(&self, cell: usize) -> Extent {
        let run = &self.runs[self.run_of_cell(cell)];
        run.after(cell - run.cell)
    }

    /// Where the matrices and the vectors of consecutive cells lie.
    #[inline]
    pub fn spans(&self, cells: Range<usize>) -> Pair<Range<usize>> {
        let (first, end) = (self.extent(cells.start), self.extent(cells.end));
        Pair::both(first.value..end.value, first.row..end.row)
    }

    #[inline]
    pub fn locate(&self, cell_row: usize) -> CellRow {
        let run = &self.runs[self.by_row.find(&self.runs, |run| run.row, cell_row)];
        run.locate(run.size(), cell_row)
    }

    /// The cell that a place in the array of columns belongs to.
    pub fn cell_of_column(&self, place: usize) -> usize {
        let run = &self.runs[self.runs.partition_point(|run| run.column <= place) - 1];
        run.cell + (place - run.column) / run.width
    }

    /// Cuts `cells` where their size changes.
    pub fn runs_in(&self, cells: Range<usize>) -> impl Iterator<Item = (Range<usize>, Size)> {
        let cut = move |run: &[Extent]| {
            (run[0].cell.max(cells.start)..run[1].cell.min(cells.end), run[0].size())
        };
        self.runs[self.run_of_cell(cells.start)..]
            .windows(2)
            .map(cut)
            .take_while(|run| !run.0.is_empty())
    }

    /// Cuts `cells` into batches of at most `room` matrix and vector values, or else of one cell.
    pub fn batches(
        &self,
        mut cells: Range<usize>,
        room: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let (start, mut end, mut room) = (cells.start, cells.start, room);
            for (run, (height, width)) in self.runs_in(cells.clone()) {
                let each = height * (width + 1);
                let taken = run.len().min(room.checked_div(each).unwrap_or(usize::MAX));
                (end, room) = (end + taken, room - taken * each);
                if taken < run.len() {
                    break;
                }
            }
            cells.start = end.max(start + 1);
            (start < cells.end).then_some(start..cells.start)
        })
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { shape: self, run: Extent::default(), next: 0, cells: 0, rows: 0, usual_rows: 0 }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.runs[..])
            + size_of_val(&*self.by_cell.runs)
            + size_of_val(&*self.by_row.runs)
    }
}

/// The size that has the most values, or a wider one that is common too, since a GPU can pad a cell
/// to twice its width but cannot cut one. Zeros if there are no values in any size.
fn usual_size(values_by_size: &FxHashMap<Size, usize>) -> Size {
    const LEAST_SHARE: usize = 8;
    let sizes = || values_by_size.iter().filter(|((height, width), _)| height * width > 0);
    let Some((&commonest, &most)) = sizes().max_by_key(|&(size, values)| (values, size)) else {
        return (0, 0);
    };
    let wider = sizes()
        .filter(|&(size, &values)| size.1 <= 2 * commonest.1 && values >= most / LEAST_SHARE);
    wider
        .max_by_key(|&(size, values)| (size.1, values, size.0))
        .map_or(commonest, |(&size, _)| size)
}

/// For hot loops: it remembers the last run that it met, which is nearly always the next one's too.
pub(super) struct Cursor<'a> {
    shape: &'a Shape,
    run: Extent,
    /// The number of the run after it.
    next: usize,
    cells: usize,
    rows: usize,
    /// `rows` if the run has the usual size, and else zero.
    usual_rows: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn seek(&mut self, run: usize) {
        self.next = run + 1;
        let (run, next) = (self.shape.runs[run], &self.shape.runs[run + 1]);
        (self.run, self.cells, self.rows) = (run, next.cell - run.cell, next.row - run.row);
        self.usual_rows = if run.size() == self.shape.usual { self.rows } else { 0 };
    }

    /// The extent of a cell. A `size` that the caller knows may be a constant.
    #[inline(always)]
    pub fn extent(&mut self, cell: usize, size: Option<Size>) -> Extent {
        if cell.wrapping_sub(self.run.cell) >= self.cells {
            self.seek(match &self.shape.runs[self.next..] {
                [next, after, ..] if (next.cell..after.cell).contains(&cell) => self.next,
                _ => self.shape.run_of_cell(cell),
            });
        }
        let (height, width) = size.unwrap_or(self.run.size());
        Extent { height, width, ..self.run }.after(cell - self.run.cell)
    }

    /// Calls `visit` for a cell row. `usual` is the shape's usual size, perhaps as a constant; see
    /// [`with_constant_size`]. Cells of that size get a copy of `visit` of their own.
    /// Knowing that all cells have it frees the registers that hold the run.
    #[inline(always)]
    pub fn visit<const IS_UNIFORM: bool, R>(
        &mut self,
        usual: Size,
        cell_row: usize,
        mut visit: impl FnMut(CellRow) -> R,
    ) -> R {
        if IS_UNIFORM {
            return visit(Extent::default().locate(usual, cell_row));
        }
        if cell_row.wrapping_sub(self.run.row) < self.usual_rows {
            return visit(self.run.locate(usual, cell_row));
        }
        if cell_row.wrapping_sub(self.run.row) >= self.rows {
            self.seek(self.shape.by_row.find(&self.shape.runs, |run| run.row, cell_row));
        }
        visit(self.run.locate(self.run.size(), cell_row))
    }
}

/// Evaluates `$body` with `$size` bound to `$usual`, in a copy of its own for each of the commonest
/// sizes, where loops unroll and divisions become shifts.
macro_rules! with_constant_size {
    ($usual:expr, |$size:ident| $body:expr) => {
        match $usual {
            (3, 3) => {
                let $size = (3, 3);
                $body
            }
            (4, 4) => {
                let $size = (4, 4);
                $body
            }
            (8, 8) => {
                let $size = (8, 8);
                $body
            }
            $size => $body,
        }
    };
}
pub(super) use with_constant_size;
