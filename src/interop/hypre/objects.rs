//! hypre's matrices and vectors, owned.

use std::ops::Range;
use std::ptr::null_mut;
use std::rc::Rc;

use super::ffi::{self, Handle, Int};
use crate::interop::{CsrBlock, SplitCsr};
use crate::{MpiComm, Result, Scalar};

/// One of hypre's objects, which keeps its communicator alive.
pub(super) struct Owned {
    pub handle: Handle,
    pub comm: Rc<MpiComm>,
    destroy: unsafe extern "C" fn(Handle) -> Int,
}

impl Owned {
    /// # Safety
    /// `create` must store a new object, which `destroy` frees.
    pub unsafe fn new(
        comm: &Rc<MpiComm>,
        create: impl FnOnce(*mut Handle) -> Int,
        destroy: unsafe extern "C" fn(Handle) -> Int,
    ) -> Self {
        let mut handle = null_mut();
        create(&mut handle);
        assert!(!handle.is_null(), "hypre could not create an object");
        Self { handle, comm: comm.clone(), destroy }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // hypre may free communicators of its own, which would end a job that has finalized MPI.
        if self.comm.handle().is_ok() {
            // SAFETY: the promise made to `new`.
            unsafe { (self.destroy)(self.handle) };
        }
    }
}

/// A matrix or vector with both its handles: the IJ one for filling, the ParCSR one for solving.
pub(super) struct Parallel {
    filled: Owned,
    pub object: Handle,
}

impl Parallel {
    /// The entries of a square matrix that are not zero. Collective.
    pub fn matrix<S: Scalar>(comm: &Rc<MpiComm>, a: &SplitCsr<Int, S>) -> Result<Self> {
        let (world, Range { start, end }) = (comm.handle()?, a.rows.clone());
        let sizes = |part| (0..a.rows.len()).map(|row| entries(part, row).count() as Int).collect();
        let [near, far]: [Vec<_>; 2] = [&a.diagonal, &a.off_diagonal].map(sizes);
        let (mut columns, mut values, mut object) = (Vec::new(), Vec::new(), null_mut());
        // SAFETY: the calls are in the documented order, with a size for each row, and a value for
        // each column.
        unsafe {
            let create = |to| ffi::HYPRE_IJMatrixCreate(world, start, end - 1, start, end - 1, to);
            let filled = Owned::new(comm, create, ffi::HYPRE_IJMatrixDestroy);
            ffi::HYPRE_IJMatrixSetObjectType(filled.handle, ffi::PARCSR);
            ffi::HYPRE_IJMatrixSetDiagOffdSizes(filled.handle, near.as_ptr(), far.as_ptr());
            ffi::HYPRE_IJMatrixInitialize(filled.handle);
            for (local, row) in (start..end).enumerate() {
                let owned = entries(&a.diagonal, local).map(|(k, value)| (start + k, value));
                for (column, value) in owned.chain(entries(&a.off_diagonal, local)) {
                    columns.push(column);
                    values.push(value);
                }
                let (mut len, at, of) = (columns.len() as Int, columns.as_ptr(), values.as_ptr());
                ffi::HYPRE_IJMatrixSetValues(filled.handle, 1, &mut len, &row, at, of);
                columns.clear();
                values.clear();
            }
            ffi::HYPRE_IJMatrixAssemble(filled.handle);
            ffi::HYPRE_IJMatrixGetObject(filled.handle, &mut object);
            Ok(Self { filled, object })
        }
    }

    /// Collective.
    pub fn vector(comm: &Rc<MpiComm>, rows: Range<Int>) -> Result<Self> {
        let (world, mut object) = (comm.handle()?, null_mut());
        // SAFETY: the calls are in the documented order.
        unsafe {
            let create = |to| ffi::HYPRE_IJVectorCreate(world, rows.start, rows.end - 1, to);
            let filled = Owned::new(comm, create, ffi::HYPRE_IJVectorDestroy);
            ffi::HYPRE_IJVectorSetObjectType(filled.handle, ffi::PARCSR);
            ffi::HYPRE_IJVectorInitialize(filled.handle);
            ffi::HYPRE_IJVectorAssemble(filled.handle);
            ffi::HYPRE_IJVectorGetObject(filled.handle, &mut object);
            Ok(Self { filled, object })
        }
    }

    /// Collective.
    ///
    /// # Safety
    /// This must be a vector, of which this rank owns the `rows`.
    pub unsafe fn write(&self, rows: &[Int], values: &[f64]) {
        assert_eq!(rows.len(), values.len());
        let (vector, len) = (self.filled.handle, rows.len() as Int);
        // SAFETY: the caller's promise, and the documented order for changing an assembled vector.
        unsafe {
            ffi::HYPRE_IJVectorInitialize(vector);
            ffi::HYPRE_IJVectorSetValues(vector, len, rows.as_ptr(), values.as_ptr());
            ffi::HYPRE_IJVectorAssemble(vector);
        }
    }

    /// # Safety
    /// As for [`write`](Self::write).
    pub unsafe fn read(&self, rows: &[Int], values: &mut [f64]) -> Int {
        assert_eq!(rows.len(), values.len());
        let (vector, len) = (self.filled.handle, rows.len() as Int);
        // SAFETY: the caller's promise.
        unsafe { ffi::HYPRE_IJVectorGetValues(vector, len, rows.as_ptr(), values.as_mut_ptr()) }
    }
}

/// Eliminated rows and columns are stored zeros, which would only slow every cycle down.
fn entries<S: Scalar>(part: &CsrBlock<Int, S>, row: usize) -> impl Iterator<Item = (Int, f64)> {
    let span = part.offsets[row] as usize..part.offsets[row + 1] as usize;
    span.map(|k| (part.columns[k], part.values[k].parts()[0])).filter(|&(_, value)| value != 0.0)
}
