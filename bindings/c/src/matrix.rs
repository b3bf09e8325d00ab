//! Complete matrices: their rows, products and arithmetic.

use std::ops::{Deref, DerefMut};
use std::sync::{RwLockReadGuard, RwLockWriteGuard};

use sparsemble::{CrsGraph, CrsMatrix, CrsMatrixBuilder, Device, LocalOrdinal, Op, Result, Vector};

use crate::array::{Array, INT32, INT64, Item, Type, UINT32};
use crate::device::Place;
use crate::handle::{Content, DeviceHandle, Handle, MapHandle, MatrixHandle, VectorHandle};
use crate::map::{Role, map_of};
use crate::row_by_row::Edits;
use crate::scalar::{Number, Value, with_scalar};
use crate::status::{Status, ensure, guard, invalid, required};
use crate::vector::{self, Norm, choose};

/// C has one handle for a matrix before and after `fill_complete`.
pub(crate) struct Matrix<S> {
    /// `None` only while a call moves the matrix from one stage to the other.
    pub stage: Option<Stage<S>>,
    /// Counts the calls that may have changed the values, for a solver's preconditioner.
    pub changes: u64,
    pub edits: Edits<S>,
}

pub(crate) enum Stage<S> {
    Open(Box<CrsMatrixBuilder<S>>, Device),
    Complete(CrsMatrix<S>),
}

impl<S: Value> Content for Matrix<S> {
    const KIND: &'static str = "a matrix";
    const SCALAR: Type = S::TYPE;
}

impl<S: Value> Matrix<S> {
    pub fn new(stage: Stage<S>) -> Self {
        Self { stage: Some(stage), changes: 0, edits: Edits::default() }
    }

    pub fn check_complete(&self, name: &str) -> Result<()> {
        ensure!(
            matches!(self.stage, Some(Stage::Complete(_))) && !self.edits.are_under_way(),
            "`{name}` is being filled row by row; call sparsemble_matrix_fill_complete first"
        );
        Ok(())
    }
}

impl<S> Deref for Matrix<S> {
    type Target = CrsMatrix<S>;

    fn deref(&self) -> &CrsMatrix<S> {
        let Some(Stage::Complete(a)) = &self.stage else { unreachable!("it was seen complete") };
        a
    }
}

impl<S> DerefMut for Matrix<S> {
    fn deref_mut(&mut self) -> &mut CrsMatrix<S> {
        self.changes += 1;
        let Some(Stage::Complete(a)) = &mut self.stage else {
            unreachable!("it was seen complete")
        };
        a
    }
}

impl Handle {
    /// A complete matrix.
    pub(crate) fn matrix<S: Value>(&self, name: &str) -> Result<RwLockReadGuard<'_, Matrix<S>>> {
        self.read(name).and_then(|a| Matrix::check_complete(&a, name).map(|()| a))
    }

    pub(crate) fn matrix_mut<S: Value>(
        &self,
        name: &str,
    ) -> Result<RwLockWriteGuard<'_, Matrix<S>>> {
        self.write(name).and_then(|a| Matrix::check_complete(&a, name).map(|()| a))
    }
}

pub(crate) fn handle<S: Value>(a: CrsMatrix<S>) -> MatrixHandle {
    Handle::new(&a.graph().row_map().comm().clone(), Matrix::new(Stage::Complete(a)))
}

/// One rank's rows in compressed form, where they are. Row `i` has the entries from `offsets[i]`
/// up to `offsets[i + 1]`.
#[repr(C)]
pub struct Rows {
    /// Of int64.
    offsets: Array,
    /// Local indices of the column map, ascending in each row. They are int32 if that can number
    /// the column map, else uint32; and int64 in a build with `local-ordinal-64`.
    columns: Array,
    /// These alone may be written.
    values: Array,
}

/// The form of the matrix in a product.
pub type Form = i32;

pub const PLAIN: Form = 0;
pub const TRANSPOSE: Form = 1;
pub const CONJUGATE_TRANSPOSE: Form = 2;

pub(crate) fn op_of(form: Form) -> Result<Op> {
    match form {
        PLAIN => Ok(Op::Plain),
        TRANSPOSE => Ok(Op::Transpose),
        CONJUGATE_TRANSPOSE => Ok(Op::ConjugateTranspose),
        _ => Err(invalid!("`form` is {form}, which names no form of a matrix")),
    }
}

/// A copy on `device`, or on the matrix's own if that is null. A copy on the same device shares
/// the pattern, so the same assembler can fill it.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_copy(
    a: MatrixHandle,
    device: DeviceHandle,
    copy: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("copy", copy)?;
        *place = with_scalar!(a.scalar(), |S| {
            let a = a.matrix::<S>("a")?;
            handle(a.to_device(&Place::or(&device, a.device())?)?)
        });
        Ok(())
    })
}

/// A new handle on one of the matrix's maps.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_map(
    a: MatrixHandle,
    role: Role,
    map: Option<&mut MapHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("map", map)?;
        *place = with_scalar!(a.scalar(), |S| map_of(a.matrix::<S>("a")?.graph(), role)?);
        Ok(())
    })
}

/// This rank's rows, without a copy. The arrays stay where they are through all refills and edits,
/// until the matrix is destroyed or sparsemble_matrix_resume_fill opens it.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_rows(a: MatrixHandle, rows: Option<&mut Rows>) -> Status {
    guard(|| {
        *required("rows", rows)? = with_scalar!(a.scalar(), |S| {
            let a = a.matrix::<S>("a")?;
            rows_of(a.graph(), Array::view(a.values(), S::TYPE))
        });
        Ok(())
    })
}

pub(crate) fn rows_of(graph: &CrsGraph, values: Array) -> Rows {
    let index = match (size_of::<LocalOrdinal>(), i32::try_from(graph.column_map().len())) {
        (4, Ok(_)) => INT32,
        (4, Err(_)) => UINT32,
        _ => INT64,
    };
    Rows {
        offsets: Array::view(graph.offsets(), INT64),
        columns: Array::view(graph.columns(), index),
        values,
    }
}

/// y = A x. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_apply(
    a: MatrixHandle,
    x: VectorHandle,
    y: VectorHandle,
) -> Status {
    guard(|| with_scalar!(a.scalar(), |S| apply::<S>(&a, PLAIN, [Number::ONE, Number::ZERO], x, y)))
}

/// y = alpha form(A) x + beta y. With a beta of zero, y is not read. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_apply_general(
    a: MatrixHandle,
    form: Form,
    alpha: Number,
    x: VectorHandle,
    beta: Number,
    y: VectorHandle,
) -> Status {
    guard(|| with_scalar!(a.scalar(), |S| apply::<S>(&a, form, [alpha, beta], x, y)))
}

fn apply<S: Value>(
    a: &MatrixHandle,
    form: Form,
    [alpha, beta]: [Number; 2],
    x: VectorHandle,
    y: VectorHandle,
) -> Result<()> {
    let (a, op, x, mut y) = a.agree("a", || {
        Ok((
            a.matrix::<S>("a")?,
            op_of(form)?,
            x.read::<Vector<S>>("x")?,
            y.write::<Vector<S>>("y")?,
        ))
    })?;
    a.apply_general(op, alpha.rounded(), &x, beta.rounded(), &mut y)
}

/// Sets every stored entry.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_fill(a: MatrixHandle, value: Number) -> Status {
    guard(|| with_scalar!(a.scalar(), |S| a.matrix_mut::<S>("a")?.fill(value.rounded())))
}

/// A = alpha A
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_scale(a: MatrixHandle, alpha: Number) -> Status {
    guard(|| with_scalar!(a.scalar(), |S| a.matrix_mut::<S>("a")?.scale(alpha.rounded())))
}

/// A = alpha X + A, for matrices that share their pattern.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_axpy(
    alpha: Number,
    x: MatrixHandle,
    a: MatrixHandle,
) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| {
            let (x, mut a) = (x.matrix::<S>("x")?, a.matrix_mut::<S>("a")?);
            a.axpy(alpha.rounded(), &x)
        })
    })
}

/// A new vector on the row map, with the entries whose row and column have the same id.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_diagonal(
    a: MatrixHandle,
    diagonal: Option<&mut VectorHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("diagonal", diagonal)?;
        *place = with_scalar!(a.scalar(), |S| vector::handle(a.matrix::<S>("a")?.diagonal()?));
        Ok(())
    })
}

/// Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_norm(
    a: MatrixHandle,
    norm: Norm,
    value: Option<&mut f64>,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            let norms = [CrsMatrix::<S>::norm_1, CrsMatrix::norm_frobenius, CrsMatrix::norm_inf];
            let (a, norm, value) = a.agree("a", || {
                Ok((a.matrix::<S>("a")?, choose(norm, norms)?, required("value", value)?))
            })?;
            *value = norm(&a)?;
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_destroy(a: MatrixHandle) {
    a.destroy();
}
