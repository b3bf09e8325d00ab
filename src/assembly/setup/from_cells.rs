//! The graph of some sets of cells.

use super::incidence::Incidence;
use super::split::Split;
use super::{kernels, union};
use crate::assembly::{Assembler, Cells};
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
        let mut splits = split_sets(OPERATION, row_map, domain_map, sets, device)?;
        Ok(graph_of(OPERATION, &mut splits, row_map, domain_map, device)?.0)
    }
}

impl Assembler {
    /// Builds the graph of one or more sets of cells on given maps, and an assembler on it for each
    /// set, in one set-up. All ranks give the same number of sets. Collective.
    ///
    /// This is for a pattern that changes, as with a mesh's cells and this step's contact pairs.
    /// The maps stay, and so do the vectors on them.
    pub fn on_maps(
        row_map: &Map,
        domain_map: &Map,
        sets: &[&Cells],
        device: &Device,
    ) -> Result<Vec<Self>> {
        const OPERATION: &str = "Assembler::on_maps";
        let mut splits = split_sets(OPERATION, row_map, domain_map, sets, device)?;
        let (graph, incidences) = graph_of(OPERATION, &mut splits, row_map, domain_map, device)?;
        let mut incidences = incidences.into_iter();
        let plan = |split: &Split| {
            let own = incidences.by_ref().take(split.sets().count()).collect();
            Self::plan(OPERATION, graph.clone(), split, Ok(own))
        };
        splits.iter().map(plan).collect()
    }
}

/// Checks the maps and the number of sets, and splits each set. Collective.
fn split_sets(
    operation: &str,
    row_map: &Map,
    domain_map: &Map,
    sets: &[&Cells],
    device: &Device,
) -> Result<Vec<Split>> {
    let comm = row_map.comm();
    let most = comm.all_reduce(sets.len(), usize::max);
    let check = || {
        ensure!(
            most > 0 && sets.len() == most,
            "{operation}: rank {} gives {} sets of cells; all ranks must give the same number, and at least one, if empty",
            comm.rank(),
            sets.len()
        );
        check_maps(operation, row_map, domain_map)
    };
    comm.agree(check())?;
    sets.iter().map(|cells| Split::new(operation, cells, row_map, domain_map, device)).collect()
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
        let sets = Incidence::of_sets(&sets, [row_map.len(), column_map.len()], None, device)?;
        kernels::compile_for(&sets, device);
        Ok((union::pattern_of(device, &sets, column_map.len())?, sets))
    };
    let (pattern, sets) = comm.agree(unite())?;

    let shared_ids = splits.iter().flat_map(|split| split.foreign_ids.iter().copied());
    let graph = CrsGraph::new(Parts::new(device, row_map, columns, pattern, shared_ids))?;
    Ok((graph, sets))
}
