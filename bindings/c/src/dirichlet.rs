//! Fixed values.

use sparsemble::{Dirichlet, Lifting, Map, Result, Vector};

use crate::array::{Array, Type};
use crate::device::Place;
use crate::handle::{
    Content, DeviceHandle, DirichletHandle, Handle, LiftingHandle, MapHandle, MatrixHandle,
    VectorHandle,
};
use crate::scalar::{Value, with_scalar};
use crate::status::{Status, guard};

impl Content for Dirichlet {
    const KIND: &'static str = "a set of fixed unknowns";
}

impl<S: Value> Content for Lifting<S> {
    const KIND: &'static str = "a lifting";
    const SCALAR: Type = S::TYPE;
}

/// Fixes the ids that any rank names, once or more. Their values come later, as a vector on `map`
/// of which only these entries are read. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_dirichlet_create(
    map: MapHandle,
    device: DeviceHandle,
    ids: Array,
    fixed: Option<&mut DirichletHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("fixed", fixed);
        let (place, map, ids, device) = map.agree("map", || {
            let device = device.get::<Place>("device")?.0;
            Ok((place?, map.get::<Map>("map")?, ids.id_buffer("ids", &device)?.to_vec()?, device))
        })?;
        *place = Handle::new(map.comm(), Dirichlet::new(&map, &ids, &device)?);
        Ok(())
    })
}

/// Zeroes the fixed rows and columns of a square matrix, but for the diagonal, so that it stays
/// symmetric. `lifting` gets what was taken out, unless it is null. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_dirichlet_eliminate(
    fixed: DirichletHandle,
    a: MatrixHandle,
    lifting: Option<&mut LiftingHandle>,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| eliminate::<S>(&fixed, &a, lifting, Dirichlet::eliminate))
    })
}

/// Zeroes the fixed columns of a block whose domain map is the set's. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_dirichlet_eliminate_columns(
    fixed: DirichletHandle,
    a: MatrixHandle,
    lifting: Option<&mut LiftingHandle>,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            eliminate::<S>(&fixed, &a, lifting, Dirichlet::eliminate_columns)
        })
    })
}

fn eliminate<S: Value>(
    fixed: &DirichletHandle,
    a: &MatrixHandle,
    lifting: Option<&mut LiftingHandle>,
    call: impl FnOnce(&Dirichlet, &mut sparsemble::CrsMatrix<S>) -> Result<Lifting<S>>,
) -> Result<()> {
    let place = Handle::clear("lifting", lifting);
    let (set, mut a) =
        fixed.agree("fixed", || Ok((fixed.read("fixed")?, a.matrix_mut::<S>("a")?)))?;
    let taken = call(&set, &mut a)?;
    if let Ok(place) = place {
        *place = Handle::new(fixed.comm("fixed")?, taken);
    }
    Ok(())
}

/// Zeroes the fixed rows of a block whose row map is the set's. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_dirichlet_eliminate_rows(
    fixed: DirichletHandle,
    a: MatrixHandle,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            let (fixed, mut a) = fixed.agree("fixed", || {
                Ok((fixed.read::<Dirichlet>("fixed")?, a.matrix_mut::<S>("a")?))
            })?;
            fixed.eliminate_rows(&mut a)
        })
    })
}

/// Copies the fixed entries of `values` into `x`, as for a first guess. Null `values` are zeros, as
/// for the residual of Newton's method.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_dirichlet_impose(
    fixed: DirichletHandle,
    values: VectorHandle,
    x: VectorHandle,
) -> Status {
    guard(|| {
        let fixed = fixed.read::<Dirichlet>("fixed")?;
        with_scalar!(x.scalar(), |S| {
            let mut x = x.write::<Vector<S>>("x")?;
            match values.is_null() {
                true => fixed.zero(&mut x),
                false => fixed.impose(&*values.read("values")?, &mut x),
            }
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_dirichlet_destroy(fixed: DirichletHandle) {
    fixed.destroy();
}

/// Turns the right-hand side `b` into that of the eliminated system, whose solution takes `values`
/// at the fixed unknowns. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_lifting_apply(
    lifting: LiftingHandle,
    values: VectorHandle,
    b: VectorHandle,
) -> Status {
    guard(|| {
        with_scalar!(lifting.scalar(), |S| {
            let (lifting, values, mut b) = lifting.agree("lifting", || {
                Ok((lifting.read::<Lifting<S>>("lifting")?, values.read("values")?, b.write("b")?))
            })?;
            lifting.apply(&values, &mut b)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_lifting_destroy(lifting: LiftingHandle) {
    lifting.destroy();
}
