//! The product of two sets of compressed rows, whose entries may be dense blocks.
//!
//! The *middle* rows are the right factor's, and each has a *place* in the order of summation. An
//! entry of the product starts from zero and takes its terms by place, and within a block by
//! column, with every multiplication and addition rounded by itself. So neither the device nor the
//! size of the blocks changes a bit.

mod cuda;
mod host;

use std::ops::Range;
use std::sync::Arc;

use crate::device::{Buffer, Device, back_ends};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::rows::reorder::{Reordered, Selection, Values, reorder};
use crate::scalar::Scalar;

/// Blocks of `[m, k]` times blocks of `[k, n]` are `[m, k, n]`.
pub(crate) type Shape = [usize; 3];

/// The shapes that both back ends multiply, the best first: those of elasticity in space and in
/// the plane, with rigid motions on the coarse level or without.
pub(crate) const SHAPES: [Shape; 7] =
    [[6, 3, 6], [3, 3, 6], [3, 3, 3], [3, 2, 3], [2, 2, 3], [2, 2, 2], [1, 1, 1]];

/// The patterns of two factors, with an entry for each block. Columns need not ascend, but for the
/// left factor's if they are places.
pub(crate) struct Factors {
    pub shape: Shape,
    /// A transposed one may have lost its columns, for which `listed` stands.
    left: Arc<Pattern>,
    left_entries: usize,
    is_transposed: bool,
    /// The places of each row's terms, unless they are `left`'s columns.
    pub listed: Option<Reordered>,
    /// The middle row in each place, unless they are in order.
    pub middles: Option<Buffer<LocalOrdinal>>,
    /// In place of both, on the host, each middle row's place. Few rows are out of order, and it
    /// sorts those as it meets them.
    places: Option<Vec<LocalOrdinal>>,
    pub right: Arc<Pattern>,
}

impl Factors {
    /// `left` times `right`.
    pub fn plain(
        device: &Device,
        shape: Shape,
        [left, right]: [Arc<Pattern>; 2],
        middles: Option<Vec<LocalOrdinal>>,
    ) -> Result<Self> {
        let places = middles.as_ref().map(|middles| {
            let mut places = vec![0; middles.len()];
            middles.iter().zip(0..).for_each(|(&middle, place)| places[middle as usize] = place);
            places
        });
        let left_entries = left.entries();
        let mut this = Self {
            shape,
            left,
            left_entries,
            is_transposed: false,
            listed: None,
            middles: None,
            places,
            right,
        };
        if let Some(middles) = middles.filter(|_| device.is_cuda()) {
            let places = Buffer::from_vec(this.places.take().expect("there are middles"), device)?;
            let selection = Selection { columns: Some(&places), ..Selection::of(&this.left) };
            this.listed = Some(reorder(device, selection)?);
            this.middles = Some(Buffer::from_vec(middles, device)?);
        }
        Ok(this)
    }

    /// The first `rows` rows of `left`'s transpose, times `right`.
    pub fn transposed(
        device: &Device,
        shape: Shape,
        [mut left, right]: [Arc<Pattern>; 2],
        middles: Option<Vec<LocalOrdinal>>,
        rows: usize,
    ) -> Result<Self> {
        let middles = middles.map(|middles| Buffer::from_vec(middles, device)).transpose()?;
        let (width, rows) = (rows, middles.as_ref());
        let selection = Selection { rows, width, is_transposed: true, ..Selection::of(&left) };
        let (listed, left_entries) = (Some(reorder(device, selection)?), left.entries());
        if let Some(unshared) = Arc::get_mut(&mut left) {
            unshared.columns = Buffer::zeros(0, device)?;
        }
        Ok(Self {
            shape,
            left,
            left_entries,
            is_transposed: true,
            listed,
            middles,
            places: None,
            right,
        })
    }

    /// For each row of the product, the places of its terms.
    fn terms(&self) -> &Pattern {
        self.listed.as_ref().map_or(&*self.left, |listed| &listed.pattern)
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

/// The values of [`Factors`], and which part of their product to compute.
pub(crate) struct Refill<'a, S> {
    pub left: Values<'a, S>,
    pub conjugates_left: bool,
    pub right: Values<'a, S>,
    /// If the right factor's own values are only those of this stretch of places, just its terms
    /// are taken. Any stretch but the first adds to what is there.
    pub window: Option<Stretch<'a>>,
    /// The rows to compute. Those past the product's last are passed over.
    pub rows: Stretch<'a>,
}

impl<S> Refill<'_, S> {
    /// The right factor's blocks that were not received. Panics unless the buffers fit.
    fn own_blocks(&self, factors: &Factors, values: &Buffer<S>) -> usize {
        let ([m, k, n], Self { left, right, .. }) = (factors.shape, self);
        let own = factors.right.entries() - right.received.len() / (k * n);
        let held = self.window.as_ref().map_or(own, |window| window.blocks.len());
        assert_eq!(left.own.len() + left.received.len(), factors.left_entries * m * k);
        assert!(right.own.len() >= held * k * n && values.len() >= self.rows.blocks.len() * m * n);
        own
    }

    fn resumes(&self) -> bool {
        self.window.as_ref().is_some_and(|window| window.positions.start > 0)
    }
}

back_ends! {
    /// The product's pattern: in each row, the union of the right rows that it names.
    fn unite(device, factors: &Factors) -> Result<Pattern>;

    /// Computes `values`. Their `pattern` must come from [`unite`], but may have more rows.
    fn multiply<S: Scalar>(
        device, factors: &Factors, pattern: &Pattern, refill: &Refill<'_, S>, values: &mut Buffer<S>,
    ) -> Result<()>;

    /// Copies the listed values to `picked`.
    fn pick<S: Scalar>(device, values: &Buffer<S>, entries: &Buffer<Offset>, picked: &mut Buffer<S>) -> Result<()>;
}
