//! Setting an assembler up, and making what it fills.

use std::slice;

use sparsemble::{Assembler, CrsMatrix, Device, Map, Result, Vector};

use crate::array::{Array, NONE, Type};
use crate::by_columns::Sizes;
use crate::cells::CellLists;
use crate::device::Place;
use crate::handle::{
    AssemblerHandle, Content, DeviceHandle, Handle, MapHandle, MatrixHandle, VectorHandle,
};
use crate::map::{Role, map_of};
use crate::matrix::{Rows, rows_of};
use crate::scalar::{check_is, with_scalar};
use crate::status::{Status, count, ensure, guard, required};
use crate::{matrix, vector};

pub(crate) struct Planned {
    pub assembler: Assembler,
    pub sizes: Sizes,
}

impl Content for Planned {
    const KIND: &'static str = "an assembler";
}

impl Planned {
    pub fn device(&self) -> &Device {
        self.assembler.graph().device()
    }
}

fn handle(assembler: Assembler, sizes: Sizes) -> Result<AssemblerHandle> {
    let comm = assembler.graph().row_map().comm().clone();
    // The caller may free its ids as soon as the call returns.
    comm.agree(assembler.graph().device().synchronize())?;
    Ok(Handle::new(&comm, Planned { assembler, sizes }))
}

/// Builds the pattern of the cells on `device`, and plans their assembly. Collective.
///
/// With a null `row_map`, each id goes to the lowest rank that names it, and a rank's ids ascend.
/// With your own, `domain_map` says who owns the columns; if it is null, the row map does.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_create(
    device: DeviceHandle,
    cells: Option<&CellLists>,
    row_map: MapHandle,
    domain_map: MapHandle,
    assembler: Option<&mut AssemblerHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("assembler", assembler);
        let (place, (cells, sizes), maps, on) = device.agree("device", || {
            ensure!(domain_map.is_null() || !row_map.is_null(), "`domain_map` needs a `row_map`");
            let domain_map = if domain_map.is_null() { &row_map } else { &domain_map };
            let maps = match row_map.is_null() {
                true => None,
                false => Some((row_map.get::<Map>("row_map")?, domain_map.get("domain_map")?)),
            };
            let on = device.get::<Place>("device")?.0;
            Ok((place?, required("cells", cells)?.read(&on)?, maps, on))
        })?;
        let assembler = match maps {
            None => Assembler::new(device.comm("device")?, &cells, &on)?,
            Some((rows, domain)) => Assembler::on_maps(&rows, &domain, &[&cells], &on)?.remove(0),
        };
        *place = handle(assembler, sizes)?;
        Ok(())
    })
}

/// Builds the pattern of `sets` sets of cells together, and an assembler on it for each, as for a
/// mesh and this step's contact pairs. The maps stay, and so do the vectors on them. `cells` and
/// `assemblers` have an item for each set. A null `domain_map` is the row map. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_assembler_create_sets(
    device: DeviceHandle,
    sets: i64,
    cells: *const CellLists,
    row_map: MapHandle,
    domain_map: MapHandle,
    assemblers: *mut AssemblerHandle,
) -> Status {
    guard(|| {
        let (places, (cells, sizes), [rows, domain], on) = device.agree("device", || {
            let len = count("sets", sets)?;
            ensure!(!cells.is_null() && !assemblers.is_null(), "`cells` or `assemblers` is null");
            // SAFETY: the caller gives that many of each.
            let (cells, places) = unsafe {
                (slice::from_raw_parts(cells, len), slice::from_raw_parts_mut(assemblers, len))
            };
            let places = places.iter_mut().map(|place| Handle::clear("assemblers", Some(place)));
            let places: Vec<_> = places.collect::<Result<_>>()?;
            let domain_map = if domain_map.is_null() { &row_map } else { &domain_map };
            let maps = [row_map.get::<Map>("row_map")?, domain_map.get("domain_map")?];
            let on = device.get::<Place>("device")?.0;
            let read: Result<(Vec<_>, Vec<_>)> = cells.iter().map(|set| set.read(&on)).collect();
            Ok((places, read?, maps, on))
        })?;
        let planned = Assembler::on_maps(&rows, &domain, &cells.iter().collect::<Vec<_>>(), &on)?;
        for ((place, assembler), sizes) in places.into_iter().zip(planned).zip(sizes) {
            *place = handle(assembler, sizes)?;
        }
        Ok(())
    })
}

/// Plans for a matrix that has all of the cells' entries, as for the facets of a mesh whose cells
/// made it. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_for_matrix(
    a: MatrixHandle,
    cells: Option<&CellLists>,
    assembler: Option<&mut AssemblerHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("assembler", assembler);
        let (place, (cells, sizes), graph) = a.agree("a", || {
            let graph = with_scalar!(a.scalar(), |S| a.matrix::<S>("a")?.graph().clone());
            Ok((place?, required("cells", cells)?.read(graph.device())?, graph))
        })?;
        *place = handle(Assembler::on(&graph, &cells)?, sizes)?;
        Ok(())
    })
}

/// A new handle on one of the maps of the assembler's matrices.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_map(
    assembler: AssemblerHandle,
    role: Role,
    map: Option<&mut MapHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("map", map)?;
        *place = map_of(assembler.read::<Planned>("assembler")?.assembler.graph(), role)?;
        Ok(())
    })
}

/// A new matrix of zeros that the assembler can fill.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_matrix(
    assembler: AssemblerHandle,
    scalar: Type,
    a: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let (place, planned) = (Handle::clear("a", a)?, assembler.read::<Planned>("assembler")?);
        *place = with_scalar!(scalar, |S| {
            check_is::<S>(scalar)?;
            matrix::handle(CrsMatrix::<S>::zeros(planned.assembler.graph())?)
        });
        Ok(())
    })
}

/// As sparsemble_matrix_rows, for the pattern of the assembler's matrices. `values` is left out.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_rows(
    assembler: AssemblerHandle,
    rows: Option<&mut Rows>,
) -> Status {
    guard(|| {
        let planned = assembler.read::<Planned>("assembler")?;
        let left_out = Array { data: std::ptr::null_mut(), length: 0, item: NONE, on_gpu: 0 };
        *required("rows", rows)? = rows_of(planned.assembler.graph(), left_out);
        Ok(())
    })
}

/// A matrix that the assembler can fill, and that keeps its values in the caller's array. That
/// must be on the device, have an item for each of the rank's entries, and outlive the matrix.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_wrap_matrix(
    assembler: AssemblerHandle,
    values: Array,
    a: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let (place, planned) = (Handle::clear("a", a)?, assembler.read::<Planned>("assembler")?);
        *place = with_scalar!(values.item, |S| {
            let values = values.borrow::<S>("values", planned.device())?;
            matrix::handle(CrsMatrix::from_buffer(planned.assembler.graph(), values)?)
        });
        Ok(())
    })
}

/// A new vector of zeros on the row map.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_vector(
    assembler: AssemblerHandle,
    scalar: Type,
    b: Option<&mut VectorHandle>,
) -> Status {
    guard(|| {
        let (place, planned) = (Handle::clear("b", b)?, assembler.read::<Planned>("assembler")?);
        let graph = planned.assembler.graph();
        *place = with_scalar!(scalar, |S| {
            check_is::<S>(scalar)?;
            vector::handle(Vector::<S>::zeros(graph.row_map(), graph.device())?)
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assembler_destroy(assembler: AssemblerHandle) {
    assembler.destroy();
}
