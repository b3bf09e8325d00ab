//! Vectors.

use sparsemble::{CellValues, Cells, Map, Result, Vector};

use crate::array::{Array, Type};
use crate::device::Place;
use crate::handle::{Content, DeviceHandle, Handle, MapHandle, VectorHandle};
use crate::map;
use crate::scalar::{Number, Value, check_is, with_scalar};
use crate::status::{Status, count, guard, invalid, required};

impl<S: Value> Content for Vector<S> {
    const KIND: &'static str = "a vector";
    const SCALAR: Type = S::TYPE;
}

/// A norm.
pub type Norm = i32;

pub const NORM_1: Norm = 1;
/// The Euclidean norm of a vector, and the Frobenius norm of a matrix.
pub const NORM_2: Norm = 2;
pub const NORM_INF: Norm = 3;

/// The one of `choices` for the 1-norm, the 2-norm and the infinity norm that `norm` names.
pub(crate) fn choose<T>(norm: Norm, [one, two, infinity]: [T; 3]) -> Result<T> {
    match norm {
        NORM_1 => Ok(one),
        NORM_2 => Ok(two),
        NORM_INF => Ok(infinity),
        _ => Err(invalid!("`norm` is {norm}, which names no norm")),
    }
}

pub(crate) fn handle<S: Value>(x: Vector<S>) -> VectorHandle {
    Handle::new(&x.map().comm().clone(), x)
}

/// A vector of zeros. A rank's columns lie one after the other, each by local index.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_create(
    map: MapHandle,
    device: DeviceHandle,
    scalar: Type,
    columns: i64,
    x: Option<&mut VectorHandle>,
) -> Status {
    guard(|| {
        let (place, map) = (Handle::clear("x", x)?, map.get::<Map>("map")?);
        let (device, columns) = (device.get::<Place>("device")?.0, count("columns", columns)?);
        *place = with_scalar!(scalar, |S| {
            check_is::<S>(scalar)?;
            handle(Vector::<S>::with_columns(&map, columns, &device)?)
        });
        Ok(())
    })
}

/// A vector that keeps its values in the caller's array, which must be on the device, and outlive
/// the vector.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_wrap(
    map: MapHandle,
    device: DeviceHandle,
    values: Array,
    columns: i64,
    x: Option<&mut VectorHandle>,
) -> Status {
    guard(|| {
        let (place, map) = (Handle::clear("x", x)?, map.get::<Map>("map")?);
        let (device, columns) = (device.get::<Place>("device")?.0, count("columns", columns)?);
        *place = with_scalar!(values.item, |S| {
            let values = values.borrow::<S>("values", &device)?;
            handle(Vector::from_buffer(&map, columns, values, &device)?)
        });
        Ok(())
    })
}

/// A copy on `device`, or on the vector's own if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_copy(
    x: VectorHandle,
    device: DeviceHandle,
    copy: Option<&mut VectorHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("copy", copy)?;
        *place = with_scalar!(x.scalar(), |S| {
            let x = x.read::<Vector<S>>("x")?;
            handle(x.to_device(&Place::or(&device, x.device())?)?)
        });
        Ok(())
    })
}

/// A new handle on the vector's map.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_map(x: VectorHandle, map: Option<&mut MapHandle>) -> Status {
    guard(|| {
        let place = Handle::clear("map", map)?;
        *place = with_scalar!(x.scalar(), |S| map::handle(x.read::<Vector<S>>("x")?.map()));
        Ok(())
    })
}

/// This rank's values where they are, without a copy. They may be read and written between calls,
/// for as long as the vector lives.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_values(x: VectorHandle, values: Option<&mut Array>) -> Status {
    guard(|| {
        *required("values", values)? = with_scalar!(x.scalar(), |S| {
            Array::view(x.read::<Vector<S>>("x")?.values(), x.scalar())
        });
        Ok(())
    })
}

/// Adds to the values of any rank's ids. An owner takes the ranks' values in rank order.
/// Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_sum_into(x: VectorHandle, ids: Array, values: Array) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| edit(&x, ids, values, Vector::<S>::sum_into_global_values))
    })
}

/// Overwrites the values of any rank's ids. The last value for an id wins. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_replace(x: VectorHandle, ids: Array, values: Array) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| edit(&x, ids, values, Vector::<S>::replace_global_values))
    })
}

fn edit<S: Value>(
    x: &VectorHandle,
    ids: Array,
    values: Array,
    call: impl FnOnce(&mut Vector<S>, &[u64], &[S]) -> Result<()>,
) -> Result<()> {
    let (mut x, ids, values) =
        x.agree("x", || Ok((x.write("x")?, ids.to_ids("ids")?, values.on_host("values")?)))?;
    call(&mut x, &ids, values)
}

/// Reads the values of any rank's ids from a vector of one column, and zero for -1. Both arrays
/// may be on either side. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_get(x: VectorHandle, ids: Array, values: Array) -> Status {
    guard(|| with_scalar!(x.scalar(), |S| get::<S>(&x, ids, values)))
}

fn get<S: Value>(x: &VectorHandle, ids: Array, values: Array) -> Result<()> {
    let (x, cells) = x.agree("x", || {
        let x = x.read::<Vector<S>>("x")?;
        values.borrow::<S>("values", x.device())?;
        values.check_len("values", ids.len("ids")?)?;
        let cells = Cells::uniform(1, ids.id_buffer("ids", x.device())?)?;
        Ok((x, cells))
    })?;
    let mut gathered = CellValues::new(&cells, x.map(), x.device())?;
    gathered.gather(&x)?;
    x.map().comm().agree(Array::view(gathered.values(), S::TYPE).copy_to(values, x.device()))
}

/// Sets every value.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_fill(x: VectorHandle, value: Number) -> Status {
    guard(|| with_scalar!(x.scalar(), |S| x.write::<Vector<S>>("x")?.fill(value.rounded())))
}

/// y = alpha x + beta y. With a beta of zero, y is not read.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_axpby(
    alpha: Number,
    x: VectorHandle,
    beta: Number,
    y: VectorHandle,
) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| {
            let (x, mut y) = (x.read::<Vector<S>>("x")?, y.write::<Vector<S>>("y")?);
            y.axpby(alpha.rounded(), &x, beta.rounded())
        })
    })
}

/// The sum of conj(x) y. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_dot(
    x: VectorHandle,
    y: VectorHandle,
    dot: Option<&mut Number>,
) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| {
            let (x, y, dot) = x.agree("x", || {
                Ok((x.read::<Vector<S>>("x")?, y.read::<Vector<S>>("y")?, required("dot", dot)?))
            })?;
            *dot = Number::of(x.dot(&y)?);
        });
        Ok(())
    })
}

/// Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_norm(
    x: VectorHandle,
    norm: Norm,
    value: Option<&mut f64>,
) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| {
            let norm = choose(norm, [Vector::<S>::norm_1, Vector::norm_2, Vector::norm_inf]);
            let (x, norm, value) =
                x.agree("x", || Ok((x.read("x")?, norm?, required("value", value)?)))?;
            *value = norm(&x)?;
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_vector_destroy(x: VectorHandle) {
    x.destroy();
}
