//! The graph of some sets of cells.

use super::incidence::Incidence;
use super::split::Split;
use super::{blocks, union};
use crate::assembly::Cells;
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::graph::{ColumnSpace, CrsGraph, Parts};
use crate::map::Map;
use crate::ordinal::SKIP;

impl CrsGraph {
    /// The graph with every entry of every cell of one or more sets, such as a mesh's cells and
    /// its facets. It is built on `device`. All ranks give the same number of sets. Collective.
    pub fn from_cells(
        row_map: &Map,
        domain_map: &Map,
        sets: &[&Cells],
        device: &Device,
    ) -> Result<Self> {
        const OPERATION: &str = "CrsGraph::from_cells";
        let comm = row_map.comm();
        let most = comm.all_reduce(sets.len(), usize::max);
        let check = || {
            ensure!(
                most > 0 && sets.len() == most,
                "{OPERATION}: rank {} gives {} sets of cells; all ranks must give the same number, and at least one, if empty",
                comm.rank(),
                sets.len()
            );
            check_maps(OPERATION, row_map, domain_map)
        };
        comm.agree(check())?;
        let splits =
            sets.iter().map(|cells| Split::new(OPERATION, cells, row_map, domain_map, device));
        Ok(graph_of(
            OPERATION,
            &mut splits.collect::<Result<Vec<_>>>()?,
            row_map,
            domain_map,
            device,
        )?
        .0)
    }
}

pub(in crate::assembly) fn check_maps(
    operation: &str,
    row_map: &Map,
    domain_map: &Map,
) -> Result<()> {
    row_map.check_same_comm(operation, domain_map)?;
    row_map.check_one_to_one(operation, "row").and(domain_map.check_one_to_one(operation, "domain"))
}

/// The graph, and the incidence of each of the splits' sets. Collective.
pub(in crate::assembly) fn graph_of(
    operation: &str,
    splits: &mut [Split],
    row_map: &Map,
    domain_map: &Map,
    device: &Device,
) -> Result<(CrsGraph, Vec<Incidence>)> {
    let comm = row_map.comm();
    let ghosts: Result<Vec<_>> =
        splits.iter().flat_map(Split::sets).map(|set| set.ghosts(device)).collect();
    let ghosts = comm.agree(ghosts)?;
    let row_with = |column| {
        ghosts
            .iter()
            .find_map(|ghosts| ghosts.get(&column))
            .map_or(SKIP, |&row| row_map.local_to_global(row))
    };
    let columns = ColumnSpace::new(
        operation,
        domain_map,
        ghosts.iter().flat_map(|ghosts| ghosts.keys().copied()).collect(),
        row_with,
        device,
    )?;

    let mut unite = || {
        let column_map = columns.column_map();
        splits
            .iter_mut()
            .flat_map(Split::sets_mut)
            .try_for_each(|set| set.columns.extend_to(column_map, device))?;
        let sets: Vec<_> = splits.iter().flat_map(Split::sets).collect();
        let sets =
            Incidence::of_sets(&sets, [row_map.len(), column_map.len()], |_| Ok(true), device)?;
        let block = sets[0].block;
        let nodes = union::unite(device, &sets, column_map.len() / block)?;
        Ok((if block == 1 { nodes } else { blocks::expand(device, &nodes, block)? }, sets))
    };
    let (pattern, sets) = comm.agree(unite())?;

    let shared_ids = splits.iter().flat_map(|split| split.foreign_ids.iter().copied());
    let graph = CrsGraph::new(Parts::new(device, row_map, columns, pattern, shared_ids))?;
    Ok((graph, sets))
}
