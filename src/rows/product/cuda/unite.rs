//! The pattern of a product, on a GPU.
//!
//! Most rows are united once, into scratch that has room for any of them, and then copied to their
//! places. The few that overflow their tables are united twice: to count, and to store.

use std::ops::Range;

use super::{FEWEST_LANES, THREADS, TermsView, address};
use crate::device::cuda::{Grid, KernelArg, Program, WARP, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::counts_to_starts;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::product::Factors;

/// A lane looks at about this many columns while a row is united, a few of them from each term.
const COLUMNS_OF_LANE: usize = 16;
const COLUMNS_OF_TERM: usize = 8;
/// Rows with fewer terms are given the lanes of this many, so that their tables hold a few right rows.
const FEWEST_TERMS: usize = 8;
/// The slots of a row's hash table: at first for each of its lanes, and then for rows that overflow.
const SLOTS_OF_LANE: usize = 8;
const SLOTS_OF_LONG_ROW: usize = 2048;
/// Blocks that share the rows that overflow both, if the budget allows.
const MARKING_BLOCKS: usize = 512;

/// As in `unite.cu`.
const LANES_PER_COPIED_ROW: usize = 8;

/// The scratch is no larger than the factors' columns, unless they are smaller than this.
const LEAST_SCRATCH: usize = 4 << 20;

/// The columns' room grows to what the rows so far promise, and one part in this many more.
const MARGIN: usize = 16;

fn program() -> Program<'static> {
    kernel_file!("rows/product/unite.cu")
}

pub fn unite(device: &Device, factors: &Factors) -> Result<Pattern> {
    let (terms, right) = (&factors.terms, &factors.right);
    let lanes = (right.mean_length() * terms.mean_length().max(FEWEST_TERMS) / COLUMNS_OF_LANE)
        .next_power_of_two()
        .clamp(FEWEST_LANES, WARP);
    let (table, rows) = (Table { lanes, slots: lanes * SLOTS_OF_LANE }, terms.rows());
    let bytes = device
        .scratch_budget()
        .min((terms.columns.bytes() + right.columns.bytes()).max(LEAST_SCRATCH));
    let at_once = (bytes / size_of::<LocalOrdinal>() / table.limit()).clamp(1, rows.max(1));
    let staged = Buffer::for_overwrite(at_once * table.limit(), device)?;

    let offsets = Buffer::zeros(rows + 1, device)?;
    let (mut columns, mut entries) = (Buffer::for_overwrite(0, device)?, 0);
    for first in (0..rows).step_by(at_once) {
        let end = rows.min(first + at_once);
        let counted = Counted::new(device, factors, first..end, table, &staged)?;
        let needed = entries + counted.offsets.get(end - first)? as usize;
        if needed > columns.len() {
            let expected = ((needed as f64 / end as f64).min(table.limit() as f64)
                * (rows - end) as f64) as usize;
            columns = resized(device, &columns, entries, needed + expected + expected / MARGIN)?;
        }
        counted.store(&offsets, &columns, entries)?;
        entries = needed;
    }
    if columns.len() - entries > 2 * entries / MARGIN {
        columns = resized(device, &columns, entries, entries)?;
    }
    columns.truncate(entries);
    Ok(Pattern { offsets, columns, width: right.width })
}

fn resized(
    device: &Device,
    old: &Buffer<LocalOrdinal>,
    kept: usize,
    len: usize,
) -> Result<Buffer<LocalOrdinal>> {
    let mut new = Buffer::for_overwrite(len, device)?;
    new.copy_from(0, old, 0..kept).map(|()| new)
}

/// A row's hash table, and the lanes that fill it.
#[derive(Clone, Copy)]
struct Table {
    lanes: usize,
    slots: usize,
}

impl Table {
    const OF_LONG_ROW: Self = Self { lanes: WARP, slots: SLOTS_OF_LONG_ROW };

    /// The most columns that it takes, as in `unite.cu`.
    fn limit(self) -> usize {
        self.slots / 4 * 3
    }
}

/// Some rows, by their numbers; or the first `count`.
struct List {
    rows: Option<Buffer<LocalOrdinal>>,
    count: usize,
}

/// Consecutive rows whose lengths are known.
struct Counted<'a> {
    device: &'a Device,
    factors: &'a Factors,
    rows: Range<usize>,
    terms: TermsView,
    table: Table,
    staged: &'a Buffer<LocalOrdinal>,
    /// The lengths at first.
    offsets: Buffer<Offset>,
    /// The rows that overflow `table`, and those of them that overflow the next.
    long: [List; 2],
}

impl<'a> Counted<'a> {
    fn new(
        device: &'a Device,
        factors: &'a Factors,
        rows: Range<usize>,
        table: Table,
        staged: &'a Buffer<LocalOrdinal>,
    ) -> Result<Self> {
        assert!(rows.len() * table.limit() <= staged.len());
        let (all, terms) = (List { rows: None, count: rows.len() }, factors.view(rows.clone()));
        let (offsets, long) =
            (Buffer::zeros(all.count + 1, device)?, [0; 2].map(|count| List { rows: None, count }));
        let mut this = Self { device, factors, rows, terms, table, staged, offsets, long };
        this.long[0] = this.count(table, &all, staged.address(0))?;
        if this.long[0].count > 0 {
            this.long[1] = this.count(Table::OF_LONG_ROW, &this.long[0], 0)?;
            this.mark(0)?;
        }
        counts_to_starts(device, &mut this.offsets).map(|()| this)
    }

    /// Returns the rows that overflow.
    fn count(&self, table: Table, list: &List, staged: u64) -> Result<List> {
        let (rows, count) = (
            Buffer::for_overwrite(list.count, self.device)?,
            Buffer::<Offset>::zeros(1, self.device)?,
        );
        self.hash(table, list, [staged, 0, rows.address(0), count.address(0)])?;
        Ok(List { rows: Some(rows), count: count.get(0)? as usize })
    }

    /// Fills the rows' part of the whole pattern, which has so many entries `before` them.
    fn store(
        &self,
        offsets: &Buffer<Offset>,
        columns: &Buffer<LocalOrdinal>,
        before: usize,
    ) -> Result<()> {
        let (ends, columns) = (offsets.address(self.rows.start + 1), columns.address(before));
        let arguments: [&dyn KernelArg; _] = [
            self.staged,
            &self.table.limit(),
            &self.offsets,
            &self.rows.len(),
            &before,
            &ends,
            &columns,
        ];
        let grid = Grid::covering(self.rows.len() * LANES_PER_COPIED_ROW);
        // SAFETY: the pattern has room for the rows, and those within the limit are staged.
        unsafe { program().launch(self.device, "copy_staged", grid, &arguments) }?;
        self.hash(Table::OF_LONG_ROW, &self.long[0], [0, columns, 0, 0])?;
        self.mark(columns)
    }

    /// `output` is `Output` in `unite.cu`.
    fn hash(&self, table: Table, list: &List, output: [u64; 4]) -> Result<()> {
        let sharing = (self.factors.right.mean_length() / COLUMNS_OF_TERM).next_power_of_two();
        let bits = [table.lanes, sharing.min(table.lanes), table.slots].map(usize::ilog2);
        let arguments: [&dyn KernelArg; _] =
            [&self.terms, &address(list.rows.as_ref()), &list.count, &bits, &self.offsets, &output];
        let grid = Grid::new((list.count * table.lanes).div_ceil(THREADS), THREADS)
            .with_shared_bytes(THREADS / table.lanes * table.slots * size_of::<LocalOrdinal>());
        // SAFETY: the factors are valid, any row may overflow, and storing finds what counting found.
        unsafe { program().launch(self.device, "unite_hashed", grid, &arguments) }
    }

    fn mark(&self, columns: u64) -> Result<()> {
        let (List { rows, count }, words) =
            (&self.long[1], self.factors.right.width.div_ceil(u32::BITS as usize));
        let affordable = self.device.scratch_budget() / size_of::<u32>() / words.max(1);
        let blocks = affordable.clamp(1, MARKING_BLOCKS).min(*count);
        let marks = Buffer::<u32>::for_overwrite(blocks * words, self.device)?;
        let arguments: [&dyn KernelArg; _] =
            [&self.terms, &address(rows.as_ref()), count, &marks, &words, &self.offsets, &columns];
        // SAFETY: as in `hash`, and each block has a bit for every column.
        unsafe { program().launch(self.device, "unite_marked", Grid::blocks(blocks), &arguments) }
    }
}
