//! Lending matrices and vectors to the caller's own kernels.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use sparsemble::cuda::KernelArg;
use sparsemble::{Device, Error, ErrorKind, Result, Vector};

use crate::handle::{MatrixHandle, VectorHandle};
use crate::scalar::with_scalar;
use crate::status::{Status, guard, required};

/// Queues kernels on `stream`. `view` points to a `sparsemble::MatrixView<S>` or `VectorView<S>`
/// of sparsemble.cuh, for the object's type of values; pass it to them by value. Returns zero, or
/// else fails the call.
pub type Launch = Option<
    unsafe extern "C" fn(context: *mut c_void, view: *const c_void, stream: *mut c_void) -> c_int,
>;

/// # Safety
/// `launch` must be sound for this context and view.
unsafe fn run(
    launch: Launch,
    context: *mut c_void,
    view: &dyn KernelArg,
    device: &Device,
) -> Result<()> {
    let (launch, stream) =
        (required("launch", launch)?, device.cuda_stream().unwrap_or(null_mut()));
    // SAFETY: the caller's promise.
    match unsafe { launch(context, view.parameter().as_ptr().cast(), stream) } {
        0 => Ok(()),
        status => Err(Error::new(ErrorKind::Device, format!("`launch` returned {status}"))),
    }
}

/// Lends a GPU matrix to your kernels. Their sums are atomic, so the last bits may differ from run
/// to run. What they do to other ranks' rows then goes to the owners, and a value without an entry
/// is an error. Collective; waits for the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_matrix_edit_on_device(
    a: MatrixHandle,
    launch: Launch,
    context: *mut c_void,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            let mut a = a.agree("a", || required("launch", launch).and(a.matrix_mut::<S>("a")))?;
            let device = a.device().clone();
            // SAFETY: the caller vouches for its function.
            a.edit_on_device(|view| unsafe { run(launch, context, view, &device) })
        })
    })
}

/// Lends this rank's part of a GPU vector to your kernels. Waits for the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_vector_edit_on_device(
    x: VectorHandle,
    launch: Launch,
    context: *mut c_void,
) -> Status {
    guard(|| {
        with_scalar!(x.scalar(), |S| {
            let mut x = x.write::<Vector<S>>("x")?;
            let device = x.device().clone();
            // SAFETY: the caller vouches for its function.
            x.edit_on_device(|view| unsafe { run(launch, context, view, &device) })
        })
    })
}
