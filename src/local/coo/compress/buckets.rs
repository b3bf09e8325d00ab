//! Which bucket an entry belongs to, and its key there.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Strategy;
use crate::local::Index;
use crate::local::coo::Coo;

/// Groups of rows are halved up to this often if that lets the keys fit 64 bits.
const MOST_HALVINGS: u32 = 3;

/// How the matrix is divided into buckets, here and in `sort.cu`.
///
/// The high bits of an entry's row and column give its bucket, and the low bits its *place* in the
/// bucket. Its sort key is that place, then its position in the list, then one spare bit. No two
/// keys are equal, so any sort of them is stable.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bucketing {
    row_shift: u32,
    column_shift: u32,
    /// Each row is split into `1 << part_bits` buckets.
    part_bits: u32,
    /// Where the place begins in a key of 64 bits.
    pub place_shift: u32,
}

const _: () = assert!(size_of::<Bucketing>() == 16);

/// The bits needed for the numbers below `count`.
fn bits(count: usize) -> u32 {
    count.next_power_of_two().ilog2()
}

impl Bucketing {
    /// `None` if the list needs no sorting.
    pub fn of<I: Index>(coo: &Coo<'_, I>) -> Option<Self> {
        let (row_bits, column_bits) = (bits(coo.height), bits(coo.width));
        let place_shift = bits(coo.len()) + 1;
        let (row_shift, part_bits) = match coo.strategy() {
            _ if coo.is_empty() => return None,
            Strategy::Sorted => return None,
            Strategy::Whole => (row_bits, 0),
            Strategy::GroupRows(rows) => {
                let wanted = rows.ilog2().min(row_bits);
                let narrow = u64::BITS.checked_sub(column_bits + place_shift);
                let near = narrow.filter(|narrow| narrow + MOST_HALVINGS >= wanted);
                (near.map_or(wanted, |narrow| narrow.min(wanted)), 0)
            }
            Strategy::SplitRows(parts) => {
                (0, parts.min(coo.len().div_ceil(coo.height)).ilog2().min(column_bits))
            }
        };
        let column_shift = column_bits - part_bits;
        Some(Self {
            row_shift: row_shift.min(u64::BITS - column_shift),
            column_shift,
            part_bits,
            place_shift,
        })
    }

    /// Whether keys take 128 bits, with the place in the upper half.
    pub fn is_wide(&self) -> bool {
        self.place_bits() + self.place_shift > u64::BITS
    }

    pub fn place_bits(&self) -> u32 {
        self.row_shift + self.column_shift
    }

    /// The buckets of the rows from the first to the last.
    pub fn buckets_of(&self, [first, last]: [usize; 2]) -> Range<usize> {
        self.bucket(first, 0)..self.bucket(last, 0) + (1 << self.part_bits)
    }

    /// The number of buckets of a matrix, which has at least one row.
    pub fn buckets(&self, height: usize) -> usize {
        self.buckets_of([0, height - 1]).end
    }

    #[inline(always)]
    pub fn bucket(&self, row: usize, column: usize) -> usize {
        row >> self.row_shift << self.part_bits | column >> self.column_shift
    }

    /// The row and the column at a place of a bucket.
    #[inline(always)]
    pub fn indices(&self, bucket: usize, place: u64) -> [usize; 2] {
        let low = |index: usize, bits: u32| index & ((1 << bits) - 1);
        [
            bucket >> self.part_bits << self.row_shift | (place >> self.column_shift) as usize,
            low(bucket, self.part_bits) << self.column_shift
                | low(place as usize, self.column_shift),
        ]
    }

    #[inline(always)]
    pub fn place(&self, row: usize, column: usize) -> u64 {
        let low = |index: usize, bits: u32| index as u64 & ((1 << bits) - 1);
        low(row, self.row_shift) << self.column_shift | low(column, self.column_shift)
    }
}
