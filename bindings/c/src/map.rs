//! Maps.

use sparsemble::{CrsGraph, Map, Result, SKIP};

use crate::array::Array;
use crate::handle::{CommHandle, Content, Handle, MapHandle};
use crate::status::{Status, count, give, guard, invalid};

impl Content for Map {
    const KIND: &'static str = "a map";
}

/// One of a matrix's maps.
pub type Role = i32;

/// The rows that each rank owns, and the map of y in y = A x.
pub const ROW_MAP: Role = 0;
/// The map of x in y = A x.
pub const DOMAIN_MAP: Role = 1;
/// The ids of the local columns: those that the rank owns in the domain map, then the ghosts.
pub const COLUMN_MAP: Role = 2;

pub(crate) fn map_of(graph: &CrsGraph, role: Role) -> Result<MapHandle> {
    Ok(handle(match role {
        ROW_MAP => graph.row_map(),
        DOMAIN_MAP => graph.domain_map(),
        COLUMN_MAP => graph.column_map(),
        _ => return Err(invalid!("`role` is {role}, which names no map")),
    }))
}

pub(crate) fn handle(map: &Map) -> MapHandle {
    Handle::new(map.comm(), map.clone())
}

/// The ids from 0 to `global_length` - 1 in rank order, in parts that differ by at most one.
/// Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_uniform(
    comm: CommHandle,
    global_length: i64,
    map: Option<&mut MapHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("map", map);
        let (place, len) =
            comm.agree("comm", || Ok((place?, count("global_length", global_length)?)))?;
        *place = handle(&Map::uniform(comm.comm("comm")?, len as u64)?);
        Ok(())
    })
}

/// Consecutive ids from zero in rank order, `length` of them on this rank. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_contiguous(
    comm: CommHandle,
    length: i64,
    map: Option<&mut MapHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("map", map);
        let (place, len) = comm.agree("comm", || Ok((place?, count("length", length)?)))?;
        *place = handle(&Map::contiguous(comm.comm("comm")?, len)?);
        Ok(())
    })
}

/// This rank's ids, in any order, with gaps or not. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_from_ids(
    comm: CommHandle,
    ids: Array,
    map: Option<&mut MapHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("map", map);
        let (place, ids) = comm.agree("comm", || Ok((place?, ids.to_ids("ids")?)))?;
        *place = handle(&Map::from_ids(comm.comm("comm")?, ids)?);
        Ok(())
    })
}

/// The number of ids on this rank, and on all.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_length(
    map: MapHandle,
    length: Option<&mut i64>,
    global_length: Option<&mut i64>,
) -> Status {
    guard(|| {
        let map = map.read::<Map>("map")?;
        give(length, map.len() as i64);
        give(global_length, map.global_len() as i64);
        Ok(())
    })
}

/// Writes this rank's ids, by local index.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_ids(map: MapHandle, ids: Array) -> Status {
    guard(|| ids.write_ids("ids", map.read::<Map>("map")?.ids()))
}

/// Writes the local index of each id, or -1 if this rank does not hold it.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_find(map: MapHandle, ids: Array, indices: Array) -> Status {
    guard(|| {
        let map = map.read::<Map>("map")?;
        let find = |id| map.global_to_local(id).map_or(SKIP, |local| local as _);
        indices.write_ids("indices", ids.to_ids("ids")?.into_iter().map(find))
    })
}

/// Writes the numbers that any rank's `ids` have when the map's ids are counted from zero, rank
/// after rank, as PETSc and hypre count rows. The two arrays may be the same. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_renumber(map: MapHandle, ids: Array, numbers: Array) -> Status {
    guard(|| {
        let (map, ids) = map.agree("map", || {
            let ids = ids.to_ids("ids")?;
            numbers.check_room_for_ids("numbers", ids.len())?;
            Ok((map.get::<Map>("map")?, ids))
        })?;
        map.comm().agree(numbers.write_ids("numbers", map.renumber(&ids)?.into_iter()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_map_destroy(map: MapHandle) {
    map.destroy();
}
