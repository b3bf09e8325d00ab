//! Coordinate lists: to compressed rows, and products straight on them.

mod compress;
mod product;
mod survey;

use std::fmt;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub use compress::{Csr, Keep, Last, OffsetWidth, Repeats, Strategy};
use survey::{Order, Survey};

use super::Index;
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};

/// The list is cut into *stretches* of this many entries, here and in `coo.cuh`. The survey records
/// the range of rows in each, so that work on some rows can skip the stretches that lack them.
const STRETCH: usize = 8192;

/// A coordinate list: the row and the column of each entry of a matrix on one rank.
///
/// The entries may come in any order and may repeat. There may be more of them than the index type
/// `I` can count. The indices are checked once, so keep the `Coo` while only the values change.
///
/// ```
/// use sparsemble::Buffer;
/// use sparsemble::local::{Coo, Csr, Sum};
///
/// # sparsemble::run_in_process(1, |comm| {
/// # let device = sparsemble::Device::auto(comm)?;
/// // [ . 5 . ]
/// // [ 4 . 3 ]
/// let rows = Buffer::from_slice(&[1u32, 0, 1, 1], &device)?;
/// let columns = Buffer::from_slice(&[2u32, 1, 0, 2], &device)?;
/// let values = Buffer::from_slice(&[1.0, 5.0, 4.0, 2.0], &device)?;
/// let coo = Coo::new([2, 3], &rows, &columns, &device)?;
/// let csr: Csr<u32, u64, f64> = coo.to_csr(&values, Sum)?;
/// assert_eq!(csr.offsets.to_vec()?, [0, 1, 3]);
/// assert_eq!(csr.columns.to_vec()?, [1, 0, 2]);
/// assert_eq!(csr.values.to_vec()?, [5.0, 4.0, 3.0]);
/// # Ok(()) }).unwrap();
/// ```
pub struct Coo<'a, I> {
    device: Device,
    height: usize,
    width: usize,
    rows: &'a Buffer<I>,
    columns: &'a Buffer<I>,
    survey: Survey,
    chosen_strategy: Option<Strategy>,
}

impl<'a, I: Index> Coo<'a, I> {
    /// The entries of a matrix with this number of rows and of columns. Waits for the GPU.
    ///
    /// # Errors
    /// If an index is negative or lies outside the shape.
    pub fn new(
        [height, width]: [usize; 2],
        rows: &'a Buffer<I>,
        columns: &'a Buffer<I>,
        device: &Device,
    ) -> Result<Self> {
        const OPERATION: &str = "Coo::new";
        device.check_holds(OPERATION, "the buffer of rows", rows)?;
        device.check_holds(OPERATION, "the buffer of columns", columns)?;
        ensure!(
            rows.len() == columns.len(),
            "{OPERATION}: {} rows but {} columns; give one of each for each entry",
            rows.len(),
            columns.len()
        );
        ensure!(
            height.max(width) <= isize::MAX as usize,
            "{OPERATION}: the shape {height} by {width} must be less than 2^63 each way"
        );
        let survey = Survey::new(OPERATION, device, [height, width], rows, columns)?;
        Ok(Self {
            device: device.clone(),
            height,
            width,
            rows,
            columns,
            survey,
            chosen_strategy: None,
        })
    }

    /// The number of entries, repeats included.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.height, self.width]
    }

    /// The positions, rows and columns of some entries on the host.
    #[inline(always)]
    fn entries(&self, span: Range<usize>) -> impl Iterator<Item = (usize, usize, usize)> {
        let indices =
            self.rows.on_host()[span.clone()].iter().zip(&self.columns.on_host()[span.clone()]);
        span.zip(indices)
            .map(|(position, (row, column))| (position, row.to_usize(), column.to_usize()))
    }

    fn view(&self) -> EntriesView {
        EntriesView::new(self.rows, self.columns)
    }

    fn check_operand<T>(
        &self,
        operation: &str,
        name: &str,
        operand: &Buffer<T>,
        needed: usize,
    ) -> Result<()> {
        let given = operand.len();
        ensure!(given == needed, "{operation}: {name} has {given} items, but must have {needed}");
        self.device.check_holds(operation, name, operand)
    }
}

/// A list on a GPU, as kernels take it: `Entries` in `coo.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct EntriesView {
    rows: u64,
    columns: u64,
    count: usize,
}

const _: () = assert!(size_of::<EntriesView>() == 24);

impl EntriesView {
    fn new<I: Index>(rows: &Buffer<I>, columns: &Buffer<I>) -> Self {
        Self { rows: rows.address(0), columns: columns.address(0), count: rows.len() }
    }
}

/// The positions of a stretch's entries, in a list of this many.
fn stretch_span(stretch: usize, entries: usize) -> Range<usize> {
    stretch * STRETCH..entries.min((stretch + 1) * STRETCH)
}

impl<I: Index> fmt::Debug for Coo<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Coo({} by {}, {} entries, {})", self.height, self.width, self.len(), self.device)
    }
}
