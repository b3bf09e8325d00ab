//! The order of the rows that wait for ghosts.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::device::{Buffer, Device, append, reserved_vec};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::ids::IdList;
use crate::rows::Pattern;

/// The rows that are not interior ones, each with the order of its entries.
pub(crate) struct Border {
    /// In ascending order.
    pub rows: Buffer<LocalOrdinal>,
    /// The entries of these rows before each of them, and then all.
    pub starts: Buffer<Offset>,
    /// Which of the `orders` each row has.
    pub numbers: Buffer<LocalOrdinal>,
    /// Lists of a row's slots by global column. Along a border the same few recur, and each is
    /// stored once.
    pub orders: Pattern,
    pub entries: usize,
}

impl Border {
    /// `offsets` are the pattern's, and may be empty if `rows` is.
    pub(super) fn new(
        device: &Device,
        (pattern, offsets): (&Pattern, &[Offset]),
        column_ids: &IdList,
        rows: Vec<LocalOrdinal>,
    ) -> Result<Self> {
        let (mut starts, mut numbers) = (reserved_vec(rows.len() + 1)?, reserved_vec(rows.len())?);
        let mut window = Window { columns: &pattern.columns, start: 0, copy: Vec::new() };
        let (mut orders, mut entries) = (Orders::new(), 0);
        let (mut by_id, mut slots) = (Vec::new(), Vec::new());
        for &row in &rows {
            let span = offsets[row as usize] as usize..offsets[row as usize + 1] as usize;
            let columns = window.get(span)?;
            let id = |slot: LocalOrdinal| column_ids.id(columns[slot as usize] as usize);
            // The row before often has the same order, and then nothing is sorted.
            let number = match numbers.last() {
                Some(&last)
                    if slots.len() == columns.len()
                        && slots.iter().is_sorted_by_key(|&k| id(k)) =>
                {
                    last
                }
                _ => {
                    by_id.clear();
                    by_id.extend((0..columns.len() as LocalOrdinal).map(|slot| (id(slot), slot)));
                    by_id.sort_by_key(|term| term.0);
                    slots.clear();
                    slots.extend(by_id.iter().map(|term| term.1));
                    orders.number_of(&slots)?
                }
            };
            numbers.push(number);
            starts.push(entries as Offset);
            entries += columns.len();
        }
        starts.push(entries as Offset);
        let Orders { offsets, mut slots, .. } = orders;
        slots.shrink_to_fit();
        let orders = Pattern {
            offsets: Buffer::from_slice(&offsets, device)?,
            columns: Buffer::from_vec(slots, device)?,
            width: pattern.width,
        };
        Ok(Self {
            rows: Buffer::from_vec(rows, device)?,
            starts: Buffer::from_vec(starts, device)?,
            numbers: Buffer::from_vec(numbers, device)?,
            orders,
            entries,
        })
    }
}

/// [`Border::orders`] in the making.
struct Orders {
    offsets: Vec<Offset>,
    slots: Vec<LocalOrdinal>,
    by_hash: FxHashMap<u64, LocalOrdinal>,
}

impl Orders {
    fn new() -> Self {
        Self { offsets: vec![0], slots: Vec::new(), by_hash: FxHashMap::default() }
    }

    fn number_of(&mut self, slots: &[LocalOrdinal]) -> Result<LocalOrdinal> {
        let next = self.offsets.len() as LocalOrdinal - 1;
        let known = *self.by_hash.entry(FxBuildHasher.hash_one(slots)).or_insert(next);
        if let [start, end, ..] = self.offsets[known as usize..]
            && self.slots[start as usize..end as usize] == *slots
        {
            return Ok(known);
        }
        append(&mut self.slots, slots)?;
        self.offsets.push(self.slots.len() as Offset);
        Ok(next)
    }
}

/// Reads scattered rows in ascending order. From a GPU it copies neither all columns nor each row
/// on its own.
struct Window<'a> {
    columns: &'a Buffer<LocalOrdinal>,
    start: usize,
    copy: Vec<LocalOrdinal>,
}

impl Window<'_> {
    fn get(&mut self, span: Range<usize>) -> Result<&[LocalOrdinal]> {
        /// Copying this many takes about as long as starting a copy.
        const LEAST_COPIED: usize = 1 << 15;
        if let Some(columns) = self.columns.as_slice() {
            return Ok(&columns[span]);
        }
        if span.end > self.start + self.copy.len() {
            self.start = span.start;
            self.copy.resize(span.len().max(LEAST_COPIED).min(self.columns.len() - span.start), 0);
            self.columns.read(span.start, &mut self.copy)?;
        }
        Ok(&self.copy[span.start - self.start..span.end - self.start])
    }
}
