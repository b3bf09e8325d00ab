//! Which entries of one rank's rows exist.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::device::{Buffer, Device, Threads};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};

/// Compressed rows. The columns of a row ascend strictly and are less than `width`.
pub(crate) struct Pattern {
    pub offsets: Buffer<Offset>,
    pub columns: Buffer<LocalOrdinal>,
    pub width: usize,
}

/// `Pattern` in `common.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PatternView {
    offsets: u64,
    columns: u64,
    rows: usize,
}

const _: () = assert!(size_of::<PatternView>() == 24);

impl Pattern {
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// Rounded up.
    pub fn mean_length(&self) -> usize {
        self.entries().div_ceil(self.rows().max(1))
    }

    /// The entries of a row of a pattern on the host.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        let offsets = self.offsets.on_host();
        offsets[row] as usize..offsets[row + 1] as usize
    }

    /// The columns of a row of a pattern on the host.
    #[inline]
    pub fn row(&self, row: usize) -> &[LocalOrdinal] {
        &self.columns.on_host()[self.span(row)]
    }

    /// Cuts the rows of a pattern on the host into ranges of equal work.
    pub fn split(&self, threads: &Threads) -> Vec<Range<usize>> {
        threads.split_by(self.rows(), |row| row + self.offsets.on_host()[row] as usize)
    }

    /// Runs `work` on every row of a pattern on the host, with the row's part of `values`.
    pub fn each_row<T: Send>(
        &self,
        threads: &Threads,
        values: &mut [T],
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let start = |row: usize| self.offsets.on_host()[row] as usize;
        threads.each_piece(self.split(threads), values, start, |rows, values| {
            let first = start(rows.start);
            rows.for_each(|row| work(row, &mut values[start(row) - first..start(row + 1) - first]));
        });
    }

    /// The kernel argument for a pattern on a GPU.
    pub fn view(&self) -> PatternView {
        self.view_of(0..self.rows())
    }

    /// The same for some rows, which then count from zero.
    pub fn view_of(&self, rows: Range<usize>) -> PatternView {
        assert!(rows.end <= self.rows());
        PatternView {
            offsets: self.offsets.address(rows.start),
            columns: self.columns.address(0),
            rows: rows.len(),
        }
    }

    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let (offsets, columns) = (self.offsets.to_device(device)?, self.columns.to_device(device)?);
        Ok(Self { offsets, columns, width: self.width })
    }
}
