//! One rank's cells, as the user gives them.

use std::sync::Arc;

use super::shape::{Extents, Shape};
use crate::device::Buffer;
use crate::error::{Result, ensure};
use crate::ordinal::{GlobalOrdinal, Offset};

/// This rank's cells: for each, the ids of its matrix's rows and columns.
///
/// A list may name any rank's ids, name one twice, and hold [`SKIP`](crate::SKIP). The ids may be
/// a `Vec`, or a [`Buffer`] that is already on the GPU. Clones share them.
///
/// Several unknowns per node need no declaring. Where each node's unknowns are adjacent, in the
/// cells and in the maps, the assembler finds that out and plans once per node.
#[derive(Clone, Debug)]
pub struct Cells {
    len: usize,
    pub(super) rows: Lists,
    pub(super) columns: Lists,
    pub(super) ids: Option<Arc<Vec<u64>>>,
}

#[derive(Clone, Debug)]
pub(super) struct Lists {
    pub extents: Extents,
    pub ids: Arc<Buffer<GlobalOrdinal>>,
}

impl Cells {
    /// Cells of `size` unknowns each, one after the other in `unknowns`.
    pub fn uniform(size: usize, unknowns: impl Into<Buffer<GlobalOrdinal>>) -> Result<Self> {
        let unknowns = unknowns.into();
        ensure!(
            size > 0 && unknowns.len() % size == 0,
            "Cells::uniform: {} unknowns do not make whole cells of {size}; for mixed sizes use `Cells::ragged`",
            unknowns.len()
        );
        ensure!(
            size <= u32::MAX as usize,
            "Cells::uniform: the matrix of a cell of {size} unknowns is too large to count"
        );
        Ok(Self::square(unknowns.len() / size, Extents::Uniform(size), unknowns))
    }

    /// Cells of any sizes: cell `c` has `unknowns[offsets[c]..offsets[c + 1]]`.
    pub fn ragged(
        offsets: Vec<Offset>,
        unknowns: impl Into<Buffer<GlobalOrdinal>>,
    ) -> Result<Self> {
        let unknowns = unknowns.into();
        ensure!(
            offsets.first() == Some(&0)
                && offsets.is_sorted()
                && offsets.last() == Some(&(unknowns.len() as Offset)),
            "Cells::ragged: the offsets must ascend from 0 to the {} unknowns, with one more than there are cells",
            unknowns.len()
        );
        let mut sizes = offsets.windows(2).map(|pair| (pair[1] - pair[0]) as usize);
        let extents = match sizes.clone().next() {
            Some(size) if size > 0 && sizes.all(|other| other == size) => Extents::Uniform(size),
            _ => Extents::Ragged(offsets.iter().map(|&offset| offset as usize).collect()),
        };
        Ok(Self::square(offsets.len() - 1, extents, unknowns))
    }

    /// Makes the cells rectangular: they keep their rows, and take the columns of `columns`.
    pub fn with_columns(self, columns: Cells) -> Result<Self> {
        ensure!(
            self.len == columns.len,
            "Cells::with_columns: {} lists of rows but {} of columns; give one of each for each cell",
            self.len,
            columns.len
        );
        Ok(Self { columns: columns.columns, ..self })
    }

    /// Sets the ids that order the contributions to an entry. They may have gaps, and must differ
    /// between cells that share a row. Ids that do not depend on the partition give values that
    /// do not either. By default cells are numbered in rank order.
    pub fn with_ids(self, ids: Vec<u64>) -> Result<Self> {
        ensure!(
            ids.len() == self.len,
            "Cells::with_ids: {} ids for {} cells; give one for each",
            ids.len(),
            self.len
        );
        Ok(Self { ids: Some(Arc::new(ids)), ..self })
    }

    /// The number of cells on this rank.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether this rank has no cell.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn square(len: usize, extents: Extents, unknowns: Buffer<GlobalOrdinal>) -> Self {
        let lists = Lists { extents, ids: Arc::new(unknowns) };
        Self { len, rows: lists.clone(), columns: lists, ids: None }
    }

    /// Cells of the given shape, which stays as it is even if their sizes happen to agree.
    pub(super) fn from_parts(
        shape: Shape,
        rows: Vec<GlobalOrdinal>,
        columns: Vec<GlobalOrdinal>,
        ids: Vec<u64>,
    ) -> Self {
        let lists = |extents, ids: Vec<_>| Lists { extents, ids: Arc::new(ids.into()) };
        Self {
            len: shape.cells,
            rows: lists(shape.rows, rows),
            columns: lists(shape.columns, columns),
            ids: Some(Arc::new(ids)),
        }
    }

    pub(super) fn shape(&self) -> Shape {
        Shape::new(self.len, &self.rows.extents, &self.columns.extents)
    }

    /// Whether each cell's columns are its rows.
    pub(super) fn is_square(&self) -> bool {
        Arc::ptr_eq(&self.rows.ids, &self.columns.ids)
    }

    /// The same cells with their lists on `device`.
    pub(super) fn on(&self, device: &crate::Device) -> Result<Self> {
        let mut cells = self.clone();
        cells.rows.ids = self.rows.ids.shared_on(device)?;
        cells.columns.ids = if self.is_square() {
            cells.rows.ids.clone()
        } else {
            self.columns.ids.shared_on(device)?
        };
        Ok(cells)
    }
}
