//! The product of two sets of compressed rows, whose entries may be dense blocks.
//!
//! The *middle* rows are the right factor's, and each has a *place* in the order of summation. An
//! entry of the product starts from zero and takes its terms by place, and within a block by
//! column, with every multiplication and addition rounded by itself. So neither the device nor the
//! size of the blocks changes a bit.

mod cuda;
mod host;
mod order;

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use order::Order;

use crate::device::{Buffer, Device, back_ends};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::indexed;
use crate::rows::Pattern;
use crate::rows::order::RowOrder;
use crate::rows::reorder::{Reordered, Selection, Values, reorder};
use crate::scalar::Scalar;

/// Blocks of `[m, k]` times blocks of `[k, n]` are `[m, k, n]`.
pub(crate) type Shape = [usize; 3];

/// The shapes that both back ends multiply, the best first: those of elasticity in space and in
/// the plane, with rigid motions on the coarse level or without.
pub(crate) const SHAPES: [Shape; 7] =
    [[6, 3, 6], [3, 3, 6], [3, 3, 3], [3, 2, 3], [2, 2, 3], [2, 2, 2], [1, 1, 1]];

/// The patterns of two factors, with an entry for each block. The right one's columns need not
/// ascend.
pub(crate) struct Factors {
    pub shape: Shape,
    /// For each row of the product, the middle rows of its terms.
    terms: Arc<Pattern>,
    order: Option<Order>,
    transposed: Option<Transposed>,
    pub right: Arc<Pattern>,
}

/// Where the terms of a transposed left factor have their values.
struct Transposed {
    /// It may have lost its columns.
    stored: Arc<Pattern>,
    entries: usize,
    /// Each term's slot in its stored row.
    slots: Buffer<LocalOrdinal>,
}

impl Factors {
    /// `left` times `right`. `order` is that of the left factor's single entries.
    pub fn plain(
        device: &Device,
        shape: Shape,
        [left, right]: [Arc<Pattern>; 2],
        order: &Arc<RowOrder>,
    ) -> Result<Self> {
        let order = Order::new(device, order, [left.rows(), shape[0]])?;
        Ok(Self { shape, terms: left, order, transposed: None, right })
    }

    /// The same for the first `rows` rows of `left`'s transpose. `middles` has the middle row in each
    /// place, unless they are in order.
    pub fn transposed(
        device: &Device,
        shape: Shape,
        [mut left, right]: [Arc<Pattern>; 2],
        middles: Option<&[LocalOrdinal]>,
        rows: usize,
    ) -> Result<Self> {
        let middles = middles.map(|middles| Buffer::from_slice(middles, device)).transpose()?;
        let (width, rows, entries) = (rows, middles.as_ref(), left.entries());
        let selection = Selection { rows, width, is_transposed: true, ..Selection::of(&left) };
        let Reordered { pattern: mut terms, slots } = reorder(device, selection)?;
        if let Some(unshared) = Arc::get_mut(&mut left) {
            unshared.columns = Buffer::zeros(0, device)?;
        }
        if let Some(middles) = rows {
            terms.columns = indexed::gathered(device, middles, &terms.columns)?;
        }
        let transposed = Some(Transposed { stored: left, entries, slots });
        Ok(Self { shape, terms: terms.into(), order: None, transposed, right })
    }

    /// Where each stored row of the left factor starts.
    fn left_offsets(&self) -> &Buffer<Offset> {
        &self.transposed.as_ref().map_or(&self.terms, |left| &left.stored).offsets
    }
}

/// A stretch of a list of rows, whose values lie one after the other in a buffer.
#[derive(Clone)]
pub(crate) struct Stretch<'a> {
    pub positions: Range<usize>,
    /// The list, unless it has all rows in order.
    pub rows: Option<&'a Buffer<LocalOrdinal>>,
    /// The blocks in the list before each position.
    pub starts: &'a Buffer<Offset>,
    /// The same at the two ends of the stretch.
    pub blocks: Range<usize>,
}

impl<'a> Stretch<'a> {
    pub fn whole(pattern: &'a Pattern) -> Self {
        let (positions, blocks) = (0..pattern.rows(), 0..pattern.entries());
        Self { positions, rows: None, starts: &pattern.offsets, blocks }
    }
}

/// The middle rows in a stretch of places.
pub(crate) struct Window<'a> {
    pub stretch: Stretch<'a>,
    /// The place after the last whose terms it takes. That of a received row may be past the stretch.
    pub end: usize,
    pub places: &'a Places,
}

/// The place of each middle row. Received rows may share one with others.
pub(crate) struct Places {
    /// The rows before this one are in their own places, and the rest in the `listed` ones.
    pub first_listed: usize,
    pub listed: Buffer<LocalOrdinal>,
}

/// `partition_point` for the numbers below `len`.
#[inline(always)]
pub(crate) fn count_while(mut len: usize, holds: impl Fn(usize) -> bool) -> usize {
    if len == 0 || !holds(0) {
        return 0;
    } else if holds(len - 1) {
        return len;
    }
    let mut last = 0;
    while len > 1 {
        last = select_unpredictable(holds(last + len / 2), last + len / 2, last);
        len -= len / 2;
    }
    last + 1
}

/// The values of [`Factors`], and which part of their product to compute.
pub(crate) struct Refill<'a, S> {
    pub left: Values<'a, S>,
    pub conjugates_left: bool,
    pub right: Values<'a, S>,
    /// If the right factor's own values are only those of this window, just its terms are taken.
    /// Any window but the first adds to what is there.
    pub window: Option<Window<'a>>,
    /// The rows to compute.
    pub rows: Stretch<'a>,
}

impl<S> Refill<'_, S> {
    /// The right factor's blocks that were not received. Panics unless the buffers fit.
    fn own_blocks(&self, factors: &Factors, values: &Buffer<S>) -> usize {
        let ([m, k, n], Self { left, right, .. }) = (factors.shape, self);
        let own = factors.right.entries() - right.received.len() / (k * n);
        let held = self.window.as_ref().map_or(own, |window| window.stretch.blocks.len());
        let entries = factors.transposed.as_ref().map_or(factors.terms.entries(), |t| t.entries);
        assert_eq!(left.own.len() + left.received.len(), entries * m * k);
        assert!(right.own.len() >= held * k * n && values.len() >= self.rows.blocks.len() * m * n);
        own
    }

    fn resumes(&self) -> bool {
        self.window.as_ref().is_some_and(|window| window.stretch.positions.start > 0)
    }
}

back_ends! {
    /// The product's pattern: in each row, the union of the right rows that it names.
    fn unite(device, factors: &Factors) -> Result<Pattern>;

    /// Computes `values`. Their `pattern` must come from [`unite`], but may have more rows.
    fn multiply<S: Scalar>(
        device, factors: &Factors, pattern: &Pattern, refill: &Refill<'_, S>, values: &mut Buffer<S>,
    ) -> Result<()>;

    /// Fills `picked` with runs of `values`. Each comes from one of the `origins`, and goes to one of
    /// the `starts`, which end with the length of all.
    fn pick<S: Scalar>(
        device, values: &Buffer<S>, origins: &Buffer<Offset>, starts: &Buffer<Offset>, picked: &mut Buffer<S>,
    ) -> Result<()>;
}
