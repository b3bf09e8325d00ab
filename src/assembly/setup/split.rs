//! Dividing a rank's cells between the rows that it assembles alone and the border.
//!
//! A *border* row is one that another rank contributes to. All cell rows for it go to its owner
//! unsummed, the owner's own too, and make a second set of cells there. The two sets share no
//! row, so each is assembled by itself in order of id.

use std::sync::Arc;

use super::local_cells::LocalCells;
use crate::assembly::Cells;
use crate::assembly::pair::Pair;
use crate::assembly::shape::Shape;
use crate::assembly::unknowns::Unknowns;
use crate::comm::{Comm, Route};
use crate::device::{Buffer, Device};
use crate::error::{Result, error};
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal};
use crate::primitives::indexed::{self, Wanted};

pub(in crate::assembly) struct Split {
    pub interior: LocalCells,
    /// `None` on all ranks if no rank names another's row.
    pub border: Option<Border>,
    /// The other ranks' rows that the cells name, in ascending order.
    pub foreign_ids: Vec<GlobalOrdinal>,
}

pub(in crate::assembly) struct Border {
    /// What has arrived: of each cell, the rows that this rank owns.
    pub cells: LocalCells,
    /// The destination of each cell row that leaves, in the order sent.
    pub leaving: Vec<(usize, LocalOrdinal)>,
}

impl Split {
    /// Collective.
    pub fn new(
        operation: &str,
        cells: &Cells,
        row_map: &Map,
        domain_map: &Map,
        device: &Device,
    ) -> Result<Self> {
        super::kernels::compile_common(device);
        let comm = row_map.comm();
        let first_id = comm.all_gather(cells.len() as u64)[..comm.rank()].iter().sum();
        let mut interior =
            comm.agree(LocalCells::new(cells, first_id, row_map, domain_map, device))?;
        let mut foreign_ids = interior.rows.outside_ids.clone();
        foreign_ids.sort_unstable();
        foreign_ids.dedup();
        if comm.all_reduce(foreign_ids.len(), usize::max) == 0 {
            return Ok(Self { interior, border: None, foreign_ids });
        }

        let request = row_map.request_or(operation, &foreign_ids, |k| {
            unowned_row(operation, &interior, foreign_ids[k], comm.rank())
        })?;
        let mut depart = || {
            let owner = |id| request.owners[foreign_ids.partition_point(|other| other < id)];
            let mut leaving: Vec<_> = interior
                .rows
                .outside_ids
                .iter()
                .map(owner)
                .zip(interior.rows.outside.iter().copied())
                .collect();
            leaving.extend(
                naming(&request.locals, &interior, row_map, device)?
                    .into_iter()
                    .map(|place| (comm.rank(), place)),
            );
            // The places of each rank ascend already.
            leaving.sort_by_key(|&(rank, _)| rank);
            let places: Vec<_> = leaving.iter().map(|&(_, place)| place).collect();
            interior.skip_rows(&places, device)?;
            Ok((describe(&interior, &leaving, device)?, leaving))
        };
        let (descriptions, leaving) = comm.agree(depart())?;
        let (arrived, senders) = assemble_descriptions(&comm.exchange(descriptions));
        let cells = LocalCells {
            senders,
            ..comm.agree(LocalCells::new(&arrived, 0, row_map, domain_map, device))?
        };
        Ok(Self { interior, border: Some(Border { cells, leaving }), foreign_ids })
    }

    /// The interior, and the border if there is one.
    pub fn sets(&self) -> impl Iterator<Item = &LocalCells> {
        [&self.interior].into_iter().chain(self.border.as_ref().map(|border| &border.cells))
    }

    pub fn sets_mut(&mut self) -> impl Iterator<Item = &mut LocalCells> {
        [&mut self.interior].into_iter().chain(self.border.as_mut().map(|border| &mut border.cells))
    }
}

impl Border {
    /// The routes of the leaving rows' matrix values and vector values. Collective.
    pub fn routes(&self, comm: &Comm, shape: &Shape) -> Pair<Route> {
        let width = |place: LocalOrdinal| shape.locate(place as usize).width;
        Pair::both(
            Route::new(comm, self.leaving.iter().map(|&(rank, place)| (rank, width(place)))),
            Route::new(comm, self.leaving.iter().map(|&(rank, _)| (rank, 1))),
        )
    }
}

/// The cell rows that name one of the local `rows`.
fn naming(
    rows: &[LocalOrdinal],
    cells: &LocalCells,
    row_map: &Map,
    device: &Device,
) -> Result<Vec<LocalOrdinal>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let mut marks = vec![0; row_map.len()];
    rows.iter().for_each(|&row| marks[row as usize] = 1);
    indexed::find_all(
        device,
        &cells.rows.ordinals,
        Wanted::Marked(&Buffer::from_vec(marks, device)?),
    )
}

/// For each destination, the cells that it gets rows of: id, height, width, rows and columns.
fn describe(
    cells: &LocalCells,
    leaving: &[(usize, LocalOrdinal)],
    device: &Device,
) -> Result<Vec<(usize, Vec<u64>)>> {
    let shape = &cells.order.shape;
    let rows: Vec<_> =
        leaving.iter().map(|&(rank, place)| (rank, shape.locate(place as usize).cell)).collect();
    let parts = || rows.chunk_by(|a, b| a == b).map(|rows| (rows[0].0, rows[0].1, rows.len()));
    let row_places: Vec<_> = leaving.iter().map(|&(_, place)| place).collect();
    let column_places: Vec<_> = parts()
        .flat_map(|(_, cell, _)| shape.extent(cell).columns())
        .map(|place| place as LocalOrdinal)
        .collect();
    let mut row_ids = cells.cells.rows.take(&row_places, device)?.into_iter();
    let mut column_ids = cells.cells.columns.take(&column_places, device)?.into_iter();

    let mut descriptions: Vec<(usize, Vec<u64>)> = Vec::new();
    for (rank, cell, height) in parts() {
        if descriptions.last().is_none_or(|last| last.0 != rank) {
            descriptions.push((rank, Vec::new()));
        }
        let (words, width) =
            (&mut descriptions.last_mut().expect("just pushed").1, shape.extent(cell).width);
        words.extend([cells.order.id(cell), height as u64, width as u64]);
        words.extend(row_ids.by_ref().take(height).chain(column_ids.by_ref().take(width)));
    }
    Ok(descriptions)
}

/// The described cells, and the rank that each came from.
fn assemble_descriptions(descriptions: &[(usize, Vec<u64>)]) -> (Cells, Vec<usize>) {
    let (mut sizes, mut rows, mut columns, mut ids, mut senders) =
        (vec![], vec![], vec![], vec![], vec![]);
    for (rank, words) in descriptions {
        let mut words = &words[..];
        while let Some((&[id, height, width], rest)) = words.split_first_chunk() {
            let (height, width) = (height as usize, width as usize);
            sizes.push((height, width));
            rows.extend(&rest[..height]);
            columns.extend(&rest[height..height + width]);
            ids.push(id);
            senders.push(*rank);
            words = &rest[height + width..];
        }
    }
    // The heights here follow from the partition, so no kernel is compiled for them.
    let shape = Shape::of_runs(sizes.into_iter().map(|size| (1, size))).ragged();
    let [rows, columns] =
        [rows, columns].map(|ids: Vec<GlobalOrdinal>| Arc::new(Unknowns::Listed(ids.into())));
    (Cells { shape, rows, columns, ids: Some(Arc::new(ids)) }, senders)
}

fn unowned_row(
    operation: &str,
    cells: &LocalCells,
    row: GlobalOrdinal,
    rank: usize,
) -> crate::Error {
    let mut outside = cells.rows.outside.iter().zip(&cells.rows.outside_ids);
    let place = outside.find(|&(_, &id)| id == row).map_or(0, |(&place, _)| place as usize);
    let cell = cells.order.shape.locate(place).cell;
    error!(
        Unowned,
        "{operation}: cell {cell} of rank {rank} names row {row}, column {}, but no rank owns that row; \
         add it to the row map, or put SKIP in its place",
        cells.first_column(cell)
    )
}
