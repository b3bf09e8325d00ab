//! The cell rows that contribute to each row, from which both the graph and the plan are made.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::blocks;
use super::local_cells::LocalCells;
use super::nodes::Nodes;
use crate::assembly::cell_order::CellOrder;
use crate::assembly::gpu_shape::{GpuShape, ShapeView};
use crate::assembly::shape::Shape;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::primitives::group::{Groups, group};
use crate::primitives::indexed::gathered;
use crate::primitives::lists;
use crate::rows::Pattern;

/// The most unknowns per node that are looked for.
const LARGEST_BLOCK: usize = 8;

/// A set of cells with all its rows, columns and values counted in blocks.
pub(in crate::assembly) struct Incidence {
    /// The unknowns per node, if all nodes have as many, and else one.
    pub block: usize,
    pub order: Arc<CellOrder>,
    pub shape: Shape,
    pub gpu_shape: GpuShape,
    pub rows: Arc<Buffer<LocalOrdinal>>,
    pub columns: Arc<Buffer<LocalOrdinal>>,
    /// Each row's *members*: the cell rows that name it, in order of cell id and then of position.
    pub by_row: Groups,
    /// The same for all sets of a graph.
    pub nodes: Option<Arc<Nodes>>,
}

/// `CellSet` in `cells.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CellSetView {
    shape: ShapeView,
    starts: u64,
    members: u64,
    columns: u64,
}
const _: () = assert!(size_of::<CellSetView>() == 80);

impl Incidence {
    /// One for each set, in the largest blocks that are whole in all of them, and in the `pattern`
    /// if there is one already. `size` is the rank's number of rows and of columns.
    pub fn of_sets(
        sets: &[&LocalCells],
        size: [usize; 2],
        pattern: Option<&Pattern>,
        device: &Device,
    ) -> Result<Vec<Self>> {
        let is_empty = sets.iter().all(|set| set.order.shape.value_count() == 0);
        // The kernels count the values in a row of blocks in local ordinals.
        let widest = sets.iter().map(|set| set.order.shape.largest.1).fold(size[1], usize::max);
        let may_be = |&block: &usize| {
            !is_empty
                && size.iter().all(|len| len % block == 0)
                && LocalOrdinal::try_from(widest * block).is_ok()
        };
        for block in (2..=LARGEST_BLOCK).rev().filter(may_be) {
            let lists = sets.iter().map(|set| lists_in_blocks(set, block, device).transpose());
            if let Some(lists) = lists.collect::<Option<Result<Vec<_>>>>().transpose()?
                && pattern
                    .map_or(Ok(true), |pattern| blocks::is_expanded(device, pattern, block))?
            {
                let in_blocks = |(set, lists): (&&LocalCells, _)| {
                    Self::new(set, block, lists, size[0] / block, device)
                };
                return sets.iter().zip(lists).map(in_blocks).collect();
            }
        }
        let in_scalars = |set: &&LocalCells| {
            Self::new(
                set,
                1,
                [set.rows.ordinals.clone(), set.columns.ordinals.clone()],
                size[0],
                device,
            )
        };
        let sets: Vec<_> = sets.iter().map(in_scalars).collect::<Result<_>>()?;
        let nodes = Nodes::find(&sets, pattern, device)?.map(Arc::new);
        Ok(sets.into_iter().map(|set| Self { nodes: nodes.clone(), ..set }).collect())
    }

    fn new(
        set: &LocalCells,
        block: usize,
        [rows, columns]: Lists,
        row_count: usize,
        device: &Device,
    ) -> Result<Self> {
        let order = set.order.clone();
        let shape = order.shape.in_blocks(block).expect("the lists were found to divide");
        let by_row = if order.positions().is_none() {
            group(device, &rows, row_count)?
        } else {
            let in_order =
                (0..order.len()).flat_map(|position| shape.extent(order.cell(position)).rows());
            let in_order = Buffer::from_vec(
                in_order.map(|cell_row| cell_row as LocalOrdinal).collect(),
                device,
            )?;
            let Groups { starts, members } =
                group(device, &gathered(device, &rows, &in_order)?, row_count)?;
            Groups { starts, members: gathered(device, &in_order, &members)? }
        };
        let gpu_shape = GpuShape::new(&shape, device)?;
        Ok(Self { block, order, shape, gpu_shape, rows, columns, by_row, nodes: None })
    }

    /// The same cells with the members of the `chosen` rows only, in that order.
    pub fn select_rows(&self, chosen: &Buffer<LocalOrdinal>, device: &Device) -> Result<Self> {
        let (starts, members) =
            lists::select(device, &self.by_row.starts, &self.by_row.members, chosen)?;
        Ok(Self {
            block: self.block,
            order: self.order.clone(),
            shape: self.shape.clone(),
            gpu_shape: self.gpu_shape.clone(),
            rows: self.rows.clone(),
            columns: self.columns.clone(),
            by_row: Groups { starts, members },
            nodes: None,
        })
    }

    /// Whether a row on the host has the columns and slots of the row before; see [`Nodes`].
    #[inline]
    pub fn continues_node(&self, row: usize) -> bool {
        self.nodes.as_ref().is_some_and(|nodes| nodes.continues(row))
    }

    /// The columns of a cell row, on average and rounded up.
    pub(super) fn mean_width(&self) -> usize {
        self.shape.value_count().div_ceil(self.shape.row_count().max(1))
    }

    /// For a set on a GPU.
    pub(super) fn view(&self) -> CellSetView {
        CellSetView {
            shape: self.gpu_shape.view,
            starts: self.by_row.starts.address(0),
            members: self.by_row.members.address(0),
            columns: self.columns.address(0),
        }
    }
}

/// The rows and the columns of a set.
type Lists = [Arc<Buffer<LocalOrdinal>>; 2];

fn lists_in_blocks(set: &LocalCells, block: usize, device: &Device) -> Result<Option<Lists>> {
    if set.order.shape.in_blocks(block).is_none() {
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
