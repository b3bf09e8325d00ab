//! The calls of the CUDA driver that we use, loaded at run time.
//!
//! A status is a plain integer here, never an enum: every release of the driver adds codes.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;

use crate::error::{Error, ErrorKind, Result, error};

const LIBRARY_NAMES: [&str; 3] = ["libcuda.so.1", "libcuda.so", "nvcuda.dll"];

/// A context, stream, memory pool, module or function.
pub(super) type Handle = *mut c_void;

/// Values of `CUresult`.
const SUCCESS: c_int = 0;
const OUT_OF_MEMORY: c_int = 2;

/// Values of `CUdevice_attribute`.
pub(super) const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub(super) const COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub(super) const MEMORY_POOLS_SUPPORTED: c_int = 115;

/// Values of `CUfunction_attribute`.
pub(super) const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub(super) const PREFERRED_SHARED_MEMORY_CARVEOUT: c_int = 9;

/// A value of `CUevent_flags`.
pub(super) const EVENT_WITHOUT_TIMING: c_uint = 2;

/// A value of `CUmemPool_attribute`.
pub(super) const RELEASE_THRESHOLD: c_int = 4;

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    allocation_type: c_int,
    handle_types: c_int,
    location_type: c_int,
    location_id: c_int,
    win32_security_attributes: *mut c_void,
    reserved: [u8; 64],
}

impl PoolProperties {
    pub fn on(device: c_int) -> Self {
        const PINNED: c_int = 1;
        const ON_DEVICE: c_int = 1;
        Self {
            allocation_type: PINNED,
            handle_types: 0,
            location_type: ON_DEVICE,
            location_id: device,
            win32_security_attributes: null_mut(),
            reserved: [0; 64],
        }
    }
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// A function is `None` if the driver is too old to have it.
        #[expect(non_snake_case)]
        pub(super) struct Driver {
            $(pub $name: Option<unsafe extern "C" fn($($parameter),*) -> c_int>,)*
            _library: Library,
        }

        impl Driver {
            fn load(name: &str) -> Option<Self> {
                // SAFETY: the signatures are those of cuda.h, and the library lives as long as they do.
                unsafe {
                    let library = Library::new(name).ok()?;
                    Some(Self {
                        $($name: library.get(stringify!($name)).ok().map(|function| *function),)*
                        _library: library,
                    })
                }
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(c_int, *mut *const c_char);
    cuGetErrorString(c_int, *mut *const c_char);

    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);

    cuCtxGetCurrent(*mut Handle);
    cuCtxGetDevice(*mut c_int);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxPushCurrent_v2(Handle);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);

    cuMemAlloc_v2(*mut u64, usize);
    cuMemAllocFromPoolAsync(*mut u64, usize, Handle, Handle);
    cuMemFree_v2(u64);
    cuMemFreeAsync(u64, Handle);
    cuMemFreeHost(*mut c_void);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemPoolCreate(*mut Handle, *const PoolProperties);
    cuMemPoolDestroy(Handle);
    cuMemPoolSetAttribute(Handle, c_int, *mut c_void);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Handle);
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);

    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleLoadData(*mut Handle, *const c_void);
    cuModuleUnload(Handle);
}

impl Driver {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        static LOADED: OnceLock<Option<Driver>> = OnceLock::new();
        LOADED.get_or_init(|| LIBRARY_NAMES.into_iter().find_map(Self::load)).as_ref()
    }
}

/// Calls the driver, and turns a failure into an error that names the call. Needs an `unsafe` block.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        use $crate::device::cuda::driver::{Driver, check};
        let status = match Driver::get().and_then(|driver| driver.$function) {
            Some(function) => Some(function($($argument),*)),
            None => None,
        };
        check(stringify!($function), status)
    }};
}
pub(super) use driver;

/// `status` is `None` if the function is missing.
#[inline]
pub(super) fn check(call: &str, status: Option<c_int>) -> Result<()> {
    if status == Some(SUCCESS) { Ok(()) } else { Err(failure(call, status)) }
}

#[cold]
fn failure(call: &str, status: Option<c_int>) -> Error {
    let Some(driver) = Driver::get() else {
        return error!(Device, "the NVIDIA driver (libcuda) is not installed");
    };
    let Some(status) = status else {
        return error!(Device, "the NVIDIA driver lacks {call}; install one for CUDA 12 or later");
    };
    let [meaning, name] = [driver.cuGetErrorString, driver.cuGetErrorName].map(|describe| {
        let mut text = null();
        // SAFETY: the driver gives a static string, or fails for a code that it does not know.
        unsafe {
            let is_known = describe?(status, &mut text) == SUCCESS && !text.is_null();
            is_known.then(|| CStr::from_ptr(text).to_string_lossy())
        }
    });
    let meaning = meaning.unwrap_or("unknown error".into());
    let name = name.map(|name| format!("{name}, ")).unwrap_or_default();
    let kind = if status == OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Device };
    Error::new(kind, format!("CUDA: {call} failed: {meaning} ({name}code {status})"))
}

pub(super) fn attribute(device: c_int, which: c_int) -> Result<usize> {
    let mut value = 0;
    // SAFETY: the driver checks the two numbers, and only writes the value.
    unsafe { driver!(cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value as usize)
}
