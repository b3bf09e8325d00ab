//! One rank's cells, as the user gives them.

use std::sync::Arc;

use super::shape::{Shape, Size};
use super::unknowns::Unknowns;
use crate::device::Buffer;
use crate::device::simd::prefetch_successors;
use crate::error::{Result, ensure};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};

/// This rank's cells: for each, the ids of its matrix's rows and columns.
///
/// A list may name any rank's ids, name one twice, and hold [`SKIP`](crate::SKIP). The ids may be
/// a `Vec`, or a [`Buffer`] that is already on the GPU. Clones share them.
///
/// List a node's unknowns next to each other, and set-up is several times faster. You need declare
/// nothing. Cells of several sizes are fastest when those of one size come together.
///
/// ```
/// use sparsemble::Cells;
///
/// // 2 - 3 - 5
/// // |   | /
/// // 0 - 1
/// let square_and_triangle = Cells::ragged(vec![0, 4, 7], vec![0, 1, 3, 2, 1, 5, 3])?;
/// // Ids that are the same on any partition make the matrix the same too.
/// assert_eq!(square_and_triangle.with_ids(vec![40, 41])?.len(), 2);
/// # Ok::<(), sparsemble::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cells {
    pub(super) shape: Shape,
    pub(super) rows: Arc<Unknowns>,
    pub(super) columns: Arc<Unknowns>,
    pub(super) ids: Option<Arc<Vec<u64>>>,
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
        Ok(Self::square(
            Shape::uniform(unknowns.len() / size, (size, size)),
            Unknowns::Listed(unknowns),
        ))
    }

    /// Cells of any sizes: cell `c` has `unknowns[offsets[c]..offsets[c + 1]]`.
    pub fn ragged(
        offsets: Vec<Offset>,
        unknowns: impl Into<Buffer<GlobalOrdinal>>,
    ) -> Result<Self> {
        let unknowns = unknowns.into();
        let mut rest = &offsets[..];
        let shape = Shape::of_runs(std::iter::from_fn(|| take_run(&mut rest, unknowns.len())));
        ensure!(
            offsets.first() == Some(&0) && rest == [unknowns.len() as Offset],
            "Cells::ragged: the offsets must ascend from 0 to the {} unknowns, with one more than there are cells",
            unknowns.len()
        );
        Ok(Self::square(shape, Unknowns::Listed(unknowns)))
    }

    /// Cells as a mesh stores them. Each block is a number of nodes, and the nodes of its cells in
    /// turn, as positions in `node_ids`. The node with id `n` has the `components` unknowns from
    /// `components * n` on. The blocks may be on either device, and are shared, not copied.
    ///
    /// This spares the list of all cells' unknowns, and its upload. A position outside `node_ids`
    /// is an error of the call that uses the cells.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use sparsemble::{Assembler, Cells, Comm, Device};
    ///
    /// let bars = Arc::new(vec![0, 1, 1, 2].into());
    /// let cells = Cells::on_nodes(&[(2, bars)], &[10, 11, 20], 2)?;
    /// let comm = Comm::serial();
    /// let assembler = Assembler::new(&comm, &cells, &Device::auto(&comm)?)?;
    /// assert!(assembler.graph().row_map().ids().eq([20, 21, 22, 23, 40, 41]));
    /// # Ok::<(), sparsemble::Error>(())
    /// ```
    pub fn on_nodes(
        blocks: &[(usize, Arc<Buffer<LocalOrdinal>>)],
        node_ids: &[GlobalOrdinal],
        components: usize,
    ) -> Result<Self> {
        ensure!(components > 0, "Cells::on_nodes: a node needs at least one component");
        let run = |(count, nodes): &(usize, Arc<Buffer<LocalOrdinal>>)| {
            ensure!(
                *count > 0 && nodes.len() % count == 0,
                "Cells::on_nodes: {} nodes do not make whole cells of {count}; give a block for each size",
                nodes.len()
            );
            let size = count.saturating_mul(components);
            ensure!(
                size <= u32::MAX as usize,
                "Cells::on_nodes: the matrix of a cell of {size} unknowns is too large to count"
            );
            Ok((nodes.len() / count, (size, size)))
        };
        let mut runs = blocks.iter().map(run).collect::<Result<Vec<_>>>()?;
        if runs.len() > 1 {
            runs.retain(|&(cells, _)| cells > 0);
        }
        let pieces = blocks.iter().map(|(_, nodes)| nodes.clone()).collect();
        Ok(Self::square(Shape::of_runs(runs), Unknowns::at_nodes(pieces, node_ids, components)?))
    }

    /// Makes the cells rectangular: they keep their rows, and take the columns of `columns`.
    pub fn with_columns(self, columns: Cells) -> Result<Self> {
        ensure!(
            self.len() == columns.len(),
            "Cells::with_columns: {} lists of rows but {} of columns; give one of each for each cell",
            self.len(),
            columns.len()
        );
        Ok(Self {
            shape: self.shape.with_widths_of(&columns.shape),
            columns: columns.columns,
            ..self
        })
    }

    /// Sets the ids that order the contributions to an entry. They may have gaps, and must differ
    /// between cells that share a row. Ids that do not depend on the partition give values that
    /// do not either. By default cells are numbered in rank order.
    pub fn with_ids(self, ids: Vec<u64>) -> Result<Self> {
        ensure!(
            ids.len() == self.len(),
            "Cells::with_ids: {} ids for {} cells; give one for each",
            ids.len(),
            self.len()
        );
        Ok(Self { ids: Some(Arc::new(ids)), ..self })
    }

    /// The number of cells on this rank.
    pub fn len(&self) -> usize {
        self.shape.cells()
    }

    /// Whether this rank has no cell.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn square(shape: Shape, unknowns: Unknowns) -> Self {
        let unknowns = Arc::new(unknowns);
        Self { shape, rows: unknowns.clone(), columns: unknowns, ids: None }
    }

    /// Whether each cell's columns are its rows.
    pub(super) fn is_square(&self) -> bool {
        Arc::ptr_eq(&self.rows, &self.columns)
    }

    /// The same cells with their lists on `device`.
    pub(super) fn on(&self, device: &crate::Device) -> Result<Self> {
        let rows = self.rows.shared_on(device)?;
        let columns =
            if self.is_square() { rows.clone() } else { self.columns.shared_on(device)? };
        Ok(Self { rows, columns, ..self.clone() })
    }
}

/// Takes square cells of one size off the front of `offsets`, and leaves the end of the last.
/// `None` if no cell is left, or if the next one's offsets descend or pass `limit`.
fn take_run(offsets: &mut &[Offset], limit: usize) -> Option<(usize, Size)> {
    /// Compared at once, by vector instructions.
    const STRIDE: usize = 64;
    let &[start, end] = offsets.first_chunk()?;
    if end < start || end > limit as Offset {
        return None;
    }
    let (size, mut count) = (end - start, 1);
    let has_size = |k: usize| offsets[k + 1].wrapping_sub(offsets[k]) == size;
    while count + 1 < offsets.len() && has_size(count) && offsets[count + 1] <= limit as Offset {
        count += 1;
        while count % STRIDE == 0
            && let Some(next) = offsets[count..].first_chunk::<{ STRIDE + 1 }>()
            && next[STRIDE] <= limit as Offset
            && (0..STRIDE).fold(0, |odd, k| odd | (next[k + 1].wrapping_sub(next[k]) ^ size)) == 0
        {
            prefetch_successors(next);
            count += STRIDE;
        }
    }
    *offsets = &offsets[count..];
    Some((count, (size as usize, size as usize)))
}
