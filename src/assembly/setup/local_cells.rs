//! A set of cells in local ordinals. Only what touches other ranks ever reaches the host.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::assembly::Cells;
use crate::assembly::cell_order::CellOrder;
use crate::assembly::unknowns::Unknowns;
use crate::device::{Buffer, Device};
use crate::error::{Error, Result, error};
use crate::graph::{CrsGraph, missing_entry};
use crate::map::Map;
use crate::ordinal::{ABSENT, GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, SKIP, check_local_count};
use crate::primitives::indexed::{self, Wanted};

/// Ids translated by a map.
#[derive(Clone)]
pub(in crate::assembly) struct Localized {
    pub ordinals: Arc<Buffer<LocalOrdinal>>,
    /// The places and the values of the ids that the map does not hold here.
    pub outside: Vec<LocalOrdinal>,
    pub outside_ids: Vec<GlobalOrdinal>,
}

impl Localized {
    pub fn new(ids: &Unknowns, map: &Map, device: &Device) -> Result<Self> {
        check_local_count(ids.len(), "unknowns in its cells' lists", map.comm().rank())?;
        let ordinals = ids.localize(map.id_list(), device)?;
        let outside = indexed::find_all(device, &ordinals, Wanted::Absent)?;
        Ok(Self { outside_ids: ids.take(&outside, device)?, ordinals, outside })
    }

    /// Looks up the outside ids in `map`, which begins with the first one.
    pub fn extend_to(&mut self, map: &Map, device: &Device) -> Result<()> {
        let found: Vec<_> = self.outside_ids.iter().map(|&id| map.id_list().find(id)).collect();
        overwrite(&mut self.ordinals, &self.outside, &found, device)
    }
}

/// Changes some of the ordinals, in a copy if they are shared.
fn overwrite(
    ordinals: &mut Arc<Buffer<LocalOrdinal>>,
    places: &[LocalOrdinal],
    new: &[LocalOrdinal],
    device: &Device,
) -> Result<()> {
    if places.is_empty() {
        return Ok(());
    }
    if Arc::get_mut(ordinals).is_none() {
        *ordinals = Arc::new(ordinals.to_device(device)?);
    }
    indexed::put(device, Arc::get_mut(ordinals).expect("it has just been copied"), places, new)
}

pub(in crate::assembly) struct LocalCells {
    /// With their lists on the device.
    pub cells: Cells,
    pub order: Arc<CellOrder>,
    pub rows: Localized,
    /// By the domain map at first, and then by the column map.
    pub columns: Localized,
    /// The rank that each cell came from, if not from this one.
    pub senders: Vec<usize>,
}

impl LocalCells {
    pub fn new(
        cells: &Cells,
        first_id: u64,
        row_map: &Map,
        domain_map: &Map,
        device: &Device,
    ) -> Result<Self> {
        check_local_count(cells.len(), "cells", row_map.comm().rank())?;
        let cells = cells.on(device)?;
        let rows = Localized::new(&cells.rows, row_map, device)?;
        let is_square = cells.is_square() && row_map.is_same_as(domain_map);
        let columns = if is_square {
            rows.clone()
        } else {
            Localized::new(&cells.columns, domain_map, device)?
        };
        let order = Arc::new(CellOrder::new(&cells, first_id, device));
        Ok(Self { cells, order, rows, columns, senders: Vec::new() })
    }

    /// Takes cell rows out of this set.
    pub fn skip_rows(&mut self, cell_rows: &[LocalOrdinal], device: &Device) -> Result<()> {
        overwrite(&mut self.rows.ordinals, cell_rows, &vec![LOCAL_SKIP; cell_rows.len()], device)
    }

    /// The local rows of `cells`, one list after the other.
    fn rows_of(&self, cells: &[usize], device: &Device) -> Result<Vec<LocalOrdinal>> {
        let places = cells.iter().flat_map(|&cell| self.order.shape.extent(cell).rows());
        indexed::take(
            device,
            &self.rows.ordinals,
            &places.map(|place| place as LocalOrdinal).collect::<Vec<_>>(),
        )
    }

    /// The outside columns of the cells that still have a row, each with one such local row.
    pub fn ghosts(&self, device: &Device) -> Result<FxHashMap<GlobalOrdinal, LocalOrdinal>> {
        let (shape, Localized { outside, outside_ids, .. }) = (&self.order.shape, &self.columns);
        let mut cells: Vec<usize> = Vec::new();
        for place in outside.iter().map(|&place| place as usize) {
            if cells.last().is_none_or(|&cell| place >= shape.extent(cell).columns().end) {
                cells.push(shape.cell_of_column(place));
            }
        }
        let rows = self.rows_of(&cells, device)?;

        let (mut rows, mut ghosts) = (&rows[..], FxHashMap::default());
        let mut columns = outside.iter().zip(outside_ids).peekable();
        for cell in cells {
            let own_rows =
                rows.split_off(..shape.extent(cell).height).expect("a list for each cell");
            let (row, end) =
                (own_rows.iter().find(|&&row| row < ABSENT), shape.extent(cell).columns().end);
            while let Some((_, &id)) = columns.next_if(|&(&place, _)| (place as usize) < end) {
                if let Some(&row) = row {
                    ghosts.entry(id).or_insert(row);
                }
            }
        }
        Ok(ghosts)
    }

    /// The id of a cell's first column, for an error.
    pub fn first_column(&self, cell: usize) -> GlobalOrdinal {
        let first = self.order.shape.extent(cell).columns().next();
        first.and_then(|place| self.cells.columns.get(place).ok()).unwrap_or(SKIP)
    }

    /// The error for the first column of this set that the graph's local `row` lacks.
    pub fn missing_entry(&self, operation: &str, graph: &CrsGraph, row: usize) -> Result<Error> {
        let (shape, rank) = (&self.order.shape, graph.row_map().comm().rank());
        let start = graph.offsets().get(row)?;
        let mut present = vec![0; (graph.offsets().get(row + 1)? - start) as usize];
        graph.columns().read(start as usize, &mut present)?;
        let (rows, columns) = (self.rows.ordinals.host()?, self.columns.ordinals.host()?);

        let cells = (0..rows.len())
            .filter(|&place| rows[place] as usize == row)
            .map(|place| shape.locate(place).cell);
        let mut places =
            cells.flat_map(|cell| shape.extent(cell).columns().map(move |place| (cell, place)));
        let is_lacking = |column| column != LOCAL_SKIP && present.binary_search(&column).is_err();
        let (cell, place) =
            places.find(|&(_, place)| is_lacking(columns[place])).expect("the plan found one");
        let entry = (graph.row_map().id_list().id(row), self.cells.columns.get(place)?);
        let cure = format!(
            "it is in the cell with id {}; give these cells to `CrsGraph::from_cells` too",
            self.order.id(cell)
        );
        Ok(missing_entry(
            operation,
            entry,
            self.senders.get(cell).copied().unwrap_or(rank),
            rank,
            &cure,
        ))
    }

    /// Two cells with one id have no order, which matters only if they meet in a row.
    pub fn check_ids(&self, operation: &str, row_map: &Map, device: &Device) -> Result<()> {
        let (order, repeated) = (&self.order, self.order.cells_with_repeated_ids());
        let owners =
            repeated.iter().flat_map(|&cell| order.shape.extent(cell).rows().map(move |_| cell));
        let named = self
            .rows_of(&repeated, device)?
            .into_iter()
            .zip(owners)
            .filter(|&(row, _)| row < ABSENT);
        let mut named: Vec<_> = named.map(|(row, cell)| ((order.id(cell), row), cell)).collect();
        named.sort_unstable();
        let Some(pair) =
            named.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
        else {
            return Ok(());
        };
        let ((id, row), rank) = (pair[0].0, row_map.comm().rank());
        let [first, second] =
            [pair[0].1, pair[1].1].map(|cell| self.senders.get(cell).copied().unwrap_or(rank));
        Err(error!(
            InvalidInput,
            "{operation}: two cells with id {id}, from ranks {first} and {second}, meet in row {}; \
             give each cell its own id, and give it to one rank only",
            row_map.local_to_global(row)
        ))
    }
}
