//! Setting an assembler up, and making what it fills.

use sparsemble::{Assembler, CrsMatrix, Map, Vector};

use crate::array::Type;
use crate::by_columns::Sizes;
use crate::cells::CellLists;
use crate::device::Place;
use crate::handle::{
    AssemblerHandle, Content, DeviceHandle, Handle, MapHandle, MatrixHandle, VectorHandle,
};
use crate::map::{Role, map_of};
use crate::scalar::{check_is, with_scalar};
use crate::status::{Status, ensure, guard, required};
use crate::{matrix, vector};

pub(crate) struct Planned {
    pub assembler: Assembler,
    pub sizes: Sizes,
}

impl Content for Planned {
    const KIND: &'static str = "an assembler";
}

fn handle(assembler: Assembler, sizes: Sizes) -> sparsemble::Result<AssemblerHandle> {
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
