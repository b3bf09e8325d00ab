//! Refills: from arrays, from a callback and from a CUDA function.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::{RwLockReadGuard, RwLockWriteGuard};
use std::{fmt, slice};

use sparsemble::cuda::KernelArg;
use sparsemble::{
    Assembler, Buffer, CellFunction, CellOutcome, CrsMatrix, Device, Fill, Result, Vector,
};

use crate::array::{Array, Type};
use crate::assembler::Planned;
use crate::by_columns::transpose;
use crate::handle::{AssemblerHandle, MatrixHandle, VectorHandle};
use crate::matrix::Matrix;
use crate::scalar::{Value, with_scalar};
use crate::status::{Status, count, ensure, guard, required, text};

/// Zero, or some of these joined by `|`.
pub type Flags = i32;

/// A refill starts from the stored values, not from zeros.
pub const ADD: Flags = 1;
/// A cell's matrix lies column after column, as in Fortran and Eigen.
pub const BY_COLUMNS: Flags = 2;

/// Writes the matrix and the vector of the cell at this position among the rank's cells. Both
/// start as zeros, and one that is not being assembled is null. Returns zero, or else fails the
/// cell. It must not throw, nor jump out.
pub type CellCallback = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        cell: i64,
        matrix: *mut c_void,
        vector: *mut c_void,
    ) -> c_int,
>;

/// The arguments that all refills have.
struct Refill<'a, S> {
    planned: RwLockReadGuard<'a, Planned>,
    a: Option<RwLockWriteGuard<'a, Matrix<S>>>,
    b: Option<RwLockWriteGuard<'a, Vector<S>>>,
    fill: Fill,
    by_columns: bool,
}

struct Handles {
    assembler: AssemblerHandle,
    a: MatrixHandle,
    b: VectorHandle,
}

impl Handles {
    fn scalar(&self) -> Type {
        if self.a.is_null() { self.b.scalar() } else { self.a.scalar() }
    }

    /// Checks the arguments, among them those that `source` reads. Collective.
    fn open<S: Value, T>(
        &self,
        flags: Flags,
        source: impl FnOnce(&Refill<'_, S>) -> Result<T>,
    ) -> Result<(Refill<'_, S>, T)> {
        let Self { assembler, a, b } = self;
        assembler.agree("assembler", || {
            ensure!(flags & !(ADD | BY_COLUMNS) == 0, "`flags` is {flags}, which has unknown bits");
            ensure!(!a.is_null() || !b.is_null(), "`a` and `b` are both null; give one or both");
            let refill = Refill {
                planned: assembler.read("assembler")?,
                a: (!a.is_null()).then(|| a.matrix_mut("a")).transpose()?,
                b: (!b.is_null()).then(|| b.write("b")).transpose()?,
                fill: if flags & ADD == 0 { Fill::Overwrite } else { Fill::Add },
                by_columns: flags & BY_COLUMNS != 0 && !a.is_null(),
            };
            source(&refill).map(|source| (refill, source))
        })
    }
}

/// What a refill fills. Rust tells the three apart by type.
enum Targets<'a, S> {
    Matrix(&'a mut CrsMatrix<S>),
    Vector(&'a mut Vector<S>),
    Both((&'a mut CrsMatrix<S>, &'a mut Vector<S>)),
}

impl<S: Value> Refill<'_, S> {
    fn device(&self) -> &Device {
        self.planned.device()
    }

    fn split(&mut self) -> (&Assembler, Fill, Targets<'_, S>) {
        let targets = match (self.a.as_mut().map(|a| &mut ***a), self.b.as_deref_mut()) {
            (Some(a), None) => Targets::Matrix(a),
            (None, Some(b)) => Targets::Vector(b),
            (a, b) => Targets::Both(a.zip(b).expect("there is a matrix or a vector")),
        };
        (&self.planned.assembler, self.fill, targets)
    }

    /// Borrows the cell matrices and the cell vectors. What is not assembled is empty.
    fn arrays(&self, matrices: Array, vectors: Array) -> Result<[Buffer<S>; 2]> {
        let borrow = |name, array: Array, target, is_wanted: bool, needed| {
            ensure!(is_wanted || !array.is_given(), "`{name}` is given, but `{target}` is null");
            if !is_wanted {
                return Ok(Vec::new().into());
            }
            array.check_len(name, needed)?;
            array.borrow(name, self.device())
        };
        let sizes = &self.planned.sizes;
        Ok([
            borrow("matrices", matrices, "a", self.a.is_some(), sizes.matrix_values())?,
            borrow("vectors", vectors, "b", self.b.is_some(), sizes.vector_values())?,
        ])
    }

    fn stored(&mut self, [matrices, vectors]: &[Buffer<S>; 2]) -> Result<()> {
        match self.split() {
            (plan, fill, Targets::Matrix(a)) => plan.assemble_stored(a, fill, matrices),
            (plan, fill, Targets::Vector(b)) => plan.assemble_stored(b, fill, vectors),
            (plan, fill, Targets::Both(both)) => {
                plan.assemble_stored(both, fill, (matrices, vectors))
            }
        }
    }

    /// `cell` gets a cell's index, its thread's scratch, its matrix and its vector.
    fn computed<R: CellOutcome>(
        &mut self,
        cell: impl Fn(usize, &mut Vec<S>, &mut [S], &mut [S]) -> R + Sync,
    ) -> Result<()> {
        let states = &mut vec![(); self.planned.sizes.cells];
        match self.split() {
            (plan, fill, Targets::Matrix(a)) => {
                plan.assemble_with(a, fill, states, Vec::new, |at, (), scratch, matrix| {
                    cell(at.index(), scratch, matrix, &mut [])
                })
            }
            (plan, fill, Targets::Vector(b)) => {
                plan.assemble_with(b, fill, states, Vec::new, |at, (), scratch, vector| {
                    cell(at.index(), scratch, &mut [], vector)
                })
            }
            (plan, fill, Targets::Both(both)) => {
                plan.assemble_with(both, fill, states, Vec::new, |at, (), scratch, local| {
                    cell(at.index(), scratch, local.0, local.1)
                })
            }
        }
    }

    /// # Safety
    /// As for `Assembler::assemble_cuda`.
    unsafe fn cuda(&mut self, function: &CellFunction, fields: &[&dyn KernelArg]) -> Result<()> {
        let (plan, fill, targets) = self.split();
        // SAFETY: the caller's promise.
        unsafe {
            match targets {
                Targets::Matrix(a) => plan.assemble_cuda(a, fill, function, fields),
                Targets::Vector(b) => plan.assemble_cuda(b, fill, function, fields),
                Targets::Both(both) => plan.assemble_cuda(both, fill, function, fields),
            }
        }
    }
}

/// Overwrites `a`, `b` or both with the sums of the cells' values. Collective.
///
/// The arrays hold all cells' matrices and vectors, cell after cell, and a matrix row after row.
/// They may be on either side, and are fastest on the device. For a null `a` or `b`, leave its
/// array out.
///
/// An entry takes its contributions one at a time, in order of cell id. So the result has the same
/// bits on any number of ranks and threads, on the host or a GPU, and from any language.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_assemble(
    assembler: AssemblerHandle,
    a: MatrixHandle,
    matrices: Array,
    b: VectorHandle,
    vectors: Array,
    flags: Flags,
) -> Status {
    let handles = Handles { assembler, a, b };
    guard(|| {
        with_scalar!(handles.scalar(), |S| from_arrays::<S>(&handles, matrices, vectors, flags))
    })
}

fn from_arrays<S: Value>(
    handles: &Handles,
    matrices: Array,
    vectors: Array,
    flags: Flags,
) -> Result<()> {
    let (mut refill, (arrays, on_gpu)) = handles.open::<S, _>(flags, |refill| {
        let [matrices, mut vectors] = refill.arrays(matrices, vectors)?;
        let (device, mut on_gpu) = (refill.device(), None);
        if refill.by_columns {
            let is_on_gpu = matrices.device_pointer().is_some();
            let side = if is_on_gpu { device.clone() } else { device.to_host() };
            if !vectors.is_on(&side) {
                vectors = vectors.to_device(&side)?;
            }
            on_gpu = is_on_gpu.then(|| refill.planned.sizes.on_gpu(device)).transpose()?;
        }
        Ok(([matrices, vectors], on_gpu))
    })?;
    let [matrices, vectors] = &arrays;
    if !refill.by_columns {
        return refill.stored(&arrays);
    }
    if let Some((function, starts)) = on_gpu {
        // SAFETY: the fields are those of `by_columns.cu`, and the arrays have the cells' sizes.
        return unsafe { refill.cuda(&function, &[matrices, vectors, &starts]) };
    }
    let (matrices, vectors, sizes) =
        (matrices.host()?, vectors.host()?, refill.planned.sizes.clone());
    refill.computed(|cell, _, matrix, vector| {
        let [first_value, first_row, height] = sizes.locate(cell);
        transpose(&matrices[first_value..][..matrix.len()], height, matrix);
        if !vector.is_empty() {
            vector.copy_from_slice(&vectors[first_row..][..height]);
        }
    })
}

/// As sparsemble_assemble, with the values that `callback` writes. Collective.
///
/// The callback runs once for each of the rank's cells, on all of the device's host threads at
/// once, also if the device is a GPU. If cells fail, every rank gets SPARSEMBLE_CELL_FAILED for
/// the lowest id. The values are then meaningless, but all objects can be used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_assemble_callback(
    assembler: AssemblerHandle,
    a: MatrixHandle,
    b: VectorHandle,
    callback: CellCallback,
    context: *mut c_void,
    flags: Flags,
) -> Status {
    let (handles, context) = (Handles { assembler, a, b }, context.expose_provenance());
    // SAFETY: the caller vouches for the callback.
    guard(|| unsafe {
        with_scalar!(handles.scalar(), |S| from_callback::<S>(&handles, callback, context, flags))
    })
}

/// # Safety
/// The callback must be sound for the context and any cell, on several threads at once.
unsafe fn from_callback<S: Value>(
    handles: &Handles,
    callback: CellCallback,
    context: usize,
    flags: Flags,
) -> Result<()> {
    let (mut refill, callback) = handles.open::<S, _>(flags, |_| required("callback", callback))?;
    let is_wanted = [refill.a.is_some(), refill.b.is_some()];
    let sizes = refill.by_columns.then(|| refill.planned.sizes.clone());
    let call = |cell: usize, matrix: &mut [S], vector: &mut [S]| {
        let [matrix, vector] = [(matrix, is_wanted[0]), (vector, is_wanted[1])]
            .map(|(part, is_wanted)| if is_wanted { part.as_mut_ptr().cast() } else { null_mut() });
        // SAFETY: the caller's promise.
        match unsafe { callback(with_exposed_provenance_mut(context), cell as i64, matrix, vector) }
        {
            0 => Ok(()),
            status => Err(Returned(status)),
        }
    };
    refill.computed(|cell, scratch, matrix, vector| {
        let Some(sizes) = &sizes else { return call(cell, matrix, vector) };
        scratch.clear();
        scratch.extend_from_slice(matrix);
        call(cell, scratch, vector).map(|()| transpose(scratch, sizes.locate(cell)[2], matrix))
    })
}

struct Returned(c_int);

impl fmt::Display for Returned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its callback returned {}", self.0)
    }
}

/// As sparsemble_assemble_callback, on the GPU, with a CUDA function that is compiled into the
/// assembly on first use, so that no cell matrix is stored. Collective; waits for the GPU.
///
/// `source` sees sparsemble.cuh and the type `Scalar`, and defines these two:
///
///     struct Arguments { const double *lengths; double conductivity; };
///     __device__ int cell_row(const Arguments &args, sparsemble::Offset cell, int row, Scalar *values, Scalar &load);
///
/// The function writes one row of a cell's matrix and vector, which start as zeros, and changes
/// nothing else. `arguments` points to the same struct on the host, of `bytes` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_assemble_cuda(
    assembler: AssemblerHandle,
    a: MatrixHandle,
    b: VectorHandle,
    source: *const c_char,
    arguments: *const c_void,
    bytes: i64,
    flags: Flags,
) -> Status {
    let handles = Handles { assembler, a, b };
    guard(|| {
        let read = || {
            ensure!(flags & BY_COLUMNS == 0, "a CUDA function gives rows, not columns");
            ensure!(bytes == 0 || !arguments.is_null(), "`arguments` is null");
            // SAFETY: the caller gives a string, and that many bytes.
            unsafe {
                let fields = match count("bytes", bytes)? {
                    0 => &[],
                    len => slice::from_raw_parts(arguments.cast(), len),
                };
                Ok((CellFunction::new("source", text("source", source)?), Bytes(fields)))
            }
        };
        with_scalar!(handles.scalar(), |S| {
            let (mut refill, (function, fields)) = handles.open::<S, _>(flags, |_| read())?;
            // SAFETY: the caller vouches for the function.
            unsafe { refill.cuda(&function, &[&fields]) }
        })
    })
}

/// A struct that the caller has laid out.
struct Bytes<'a>(&'a [u8]);

impl KernelArg for Bytes<'_> {
    fn parameter(&self) -> &[u8] {
        self.0
    }

    fn alignment(&self) -> usize {
        1
    }
}
