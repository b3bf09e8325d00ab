//! The dot product of cuBLAS, which is loaded at run time.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use libloading::Library;
use sparsemble::{Device, Error, ErrorKind, Result, Vector};

type Create = unsafe extern "C" fn(&mut *mut c_void) -> c_int;
type SetStream = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;
type Dot = unsafe extern "C" fn(*mut c_void, c_int, u64, c_int, u64, c_int, &mut f64) -> c_int;

/// A handle, which stays until the process ends, as the library does.
pub struct Cublas {
    handle: *mut c_void,
    dot: Dot,
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Device, format!("cuBLAS: {cause}"))
}

fn check(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(failure(format!("a call returned status {status}"))) }
}

impl Cublas {
    pub fn open(path: &Path, device: &Device) -> Result<Self> {
        let stream = device.cuda_stream().filter(|_| device.cuda_ordinal() == Some(0));
        let stream = stream.ok_or_else(|| failure("it needs `--device cuda` on the first GPU"))?;
        let mut handle = null_mut();
        // SAFETY: the types are the functions'. cuBLAS uses the first GPU's primary context, to
        // which the stream belongs.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path).map_err(failure)?));
            check(library.get::<Create>("cublasCreate_v2").map_err(failure)?(&mut handle))?;
            check(library.get::<SetStream>("cublasSetStream_v2").map_err(failure)?(
                handle, stream,
            ))?;
            Ok(Self { handle, dot: *library.get("cublasDdot_v2").map_err(failure)? })
        }
    }

    /// Of this rank's values.
    pub fn dot(&self, x: &Vector<f64>, y: &Vector<f64>) -> Result<f64> {
        let len = x.values().len().min(y.values().len()).try_into().map_err(failure)?;
        let [x, y] = [x, y].map(|x| x.values().device_pointer().expect("the device is a GPU"));
        let mut dot = 0.0;
        // SAFETY: both arrays have `len` items on the GPU.
        check(unsafe { (self.dot)(self.handle, len, x, 1, y, 1, &mut dot) }).map(|()| dot)
    }
}
