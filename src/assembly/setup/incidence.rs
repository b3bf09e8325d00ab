//! The cell rows that contribute to each row, from which both the graph and the plan are made.

use std::sync::Arc;

use super::blocks;
use super::local_cells::LocalCells;
use crate::assembly::sequence::Sequence;
use crate::assembly::shape::IndexedShape;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::primitives::group::{Groups, group};
use crate::primitives::indexed::gathered;

/// The most unknowns per node that are looked for.
const LARGEST_BLOCK: usize = 8;

/// A set of cells with all its rows, columns and values counted in blocks.
pub(in crate::assembly) struct Incidence {
    /// The unknowns per node.
    pub block: usize,
    pub sequence: Arc<Sequence>,
    pub shape: IndexedShape,
    pub rows: Arc<Buffer<LocalOrdinal>>,
    pub columns: Arc<Buffer<LocalOrdinal>>,
    /// The cell rows of each row, in order of cell id and then of position.
    pub by_row: Groups,
}

impl Incidence {
    /// One for each set, in the largest blocks that are whole in all of them and that `allows`.
    /// `size` is the rank's number of rows and of columns.
    pub fn of_sets(
        sets: &[&LocalCells],
        size: [usize; 2],
        allows: impl Fn(usize) -> Result<bool>,
        device: &Device,
    ) -> Result<Vec<Self>> {
        let is_empty = sets.iter().all(|set| set.sequence.shape.value_count() == 0);
        for block in (2..=LARGEST_BLOCK)
            .rev()
            .filter(|block| !is_empty && size.iter().all(|len| len % block == 0))
        {
            let lists = sets.iter().map(|set| lists_in_blocks(set, block, device).transpose());
            if let Some(lists) = lists.collect::<Option<Result<Vec<_>>>>().transpose()?
                && allows(block)?
            {
                return sets
                    .iter()
                    .zip(lists)
                    .map(|(set, lists)| Self::new(set, block, lists, size[0] / block, device))
                    .collect();
            }
        }
        let scalar_lists =
            |set: &LocalCells| [set.rows.ordinals.clone(), set.columns.ordinals.clone()];
        sets.iter().map(|set| Self::new(set, 1, scalar_lists(set), size[0], device)).collect()
    }

    fn new(
        set: &LocalCells,
        block: usize,
        [rows, columns]: Lists,
        row_count: usize,
        device: &Device,
    ) -> Result<Self> {
        let sequence = set.sequence.clone();
        let shape = sequence.shape.in_blocks(block).expect("the lists were found to divide");
        let by_row = if sequence.turns().is_none() {
            group(device, &rows, row_count)?
        } else {
            let in_order =
                (0..sequence.len()).flat_map(|turn| shape.rows.span(sequence.cell(turn)));
            let in_order = Buffer::from_vec(
                in_order.map(|cell_row| cell_row as LocalOrdinal).collect(),
                device,
            )?;
            let Groups { starts, members } =
                group(device, &gathered(device, &rows, &in_order)?, row_count)?;
            Groups { starts, members: gathered(device, &in_order, &members)? }
        };
        Ok(Self {
            block,
            sequence,
            shape: IndexedShape::new(shape, device)?,
            rows,
            columns,
            by_row,
        })
    }

    /// `CellSet` in `cells.cuh`, for a set on a GPU.
    pub fn view(&self) -> [u64; 9] {
        let shape: [u64; 6] = bytemuck::cast(self.shape.view());
        let lists = [
            self.by_row.starts.address(0),
            self.by_row.members.address(0),
            self.columns.address(0),
        ];
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&[&shape[..], &lists].concat()))
    }
}

/// The rows and the columns of a set.
type Lists = [Arc<Buffer<LocalOrdinal>>; 2];

fn lists_in_blocks(set: &LocalCells, block: usize, device: &Device) -> Result<Option<Lists>> {
    if set.sequence.shape.in_blocks(block).is_none() {
        return Ok(None);
    }
    let Some(rows) = blocks::contract(device, &set.rows.ordinals, block)?.map(Arc::new) else {
        return Ok(None);
    };
    if Arc::ptr_eq(&set.rows.ordinals, &set.columns.ordinals) {
        return Ok(Some([rows.clone(), rows]));
    }
    Ok(blocks::contract(device, &set.columns.ordinals, block)?
        .map(|columns| [rows, Arc::new(columns)]))
}
