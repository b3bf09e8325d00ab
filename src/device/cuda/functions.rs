//! The kernels that are loaded on one GPU.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::driver::driver;
use super::{Gpu, Program};
use crate::error::{ErrorKind, Result, error};

/// Several times as many hash buckets as a large program has kernels.
const BUCKETS: usize = 512;

/// A module or a function of the driver.
#[derive(Clone, Copy)]
pub(super) struct Handle(pub *mut c_void);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

type Loading = Arc<OnceLock<Result<Handle>>>;

/// The next function of a bucket. Links are only ever added, so they are read without a lock.
type Link = OnceLock<Box<Function>>;

struct Function {
    program: u128,
    entry: Box<str>,
    handle: Handle,
    next: Link,
}

pub(super) struct Functions {
    buckets: Box<[Link]>,
    /// By their programs' fingerprints. Threads compile different ones at once.
    modules: Mutex<FxHashMap<u128, Loading>>,
}

impl Default for Functions {
    fn default() -> Self {
        Self { buckets: (0..BUCKETS).map(|_| Link::new()).collect(), modules: Mutex::default() }
    }
}

impl Functions {
    /// Finding a function again takes no lock and calls no driver.
    pub fn get(&self, gpu: &Gpu, program: &Program<'_>, entry: &str) -> Result<Handle> {
        let fingerprint = program.fingerprint();
        let mut link =
            &self.buckets[(fingerprint as u64 ^ xxh3_64(entry.as_bytes())) as usize % BUCKETS];
        loop {
            if link.get().is_none() {
                let handle = self.load(gpu, program, entry)?;
                // If another thread has taken this link meanwhile, the search goes on past it.
                let _ = link.set(Box::new(Function {
                    program: fingerprint,
                    entry: entry.into(),
                    handle,
                    next: Link::new(),
                }));
            }
            let function = link.get().expect("the link has just been set");
            if function.program == fingerprint && *function.entry == *entry {
                return Ok(function.handle);
            }
            link = &function.next;
        }
    }

    fn load(&self, gpu: &Gpu, program: &Program<'_>, entry: &str) -> Result<Handle> {
        let _context = gpu.enter()?;
        let module = self.module(gpu, program)?;
        let (name, mut function) = (CString::new(entry).unwrap_or_default(), null_mut());
        // SAFETY: the module lives as long as the `Gpu`.
        match unsafe { driver!(cuModuleGetFunction(&mut function, module.0, name.as_ptr())) } {
            Ok(()) => Ok(Handle(function)),
            // The driver may load the code only now.
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => Err(cause),
            Err(cause) => Err(error!(
                Compile,
                "no kernel `{entry}`; is it declared `extern \"C\" __global__`? {cause}"
            )),
        }
    }

    /// Whether the program is loaded, or on its way.
    pub fn has(&self, program: &Program<'_>) -> bool {
        self.lock().contains_key(&program.fingerprint())
    }

    pub fn module(&self, gpu: &Gpu, program: &Program<'_>) -> Result<Handle> {
        let fingerprint = program.fingerprint();
        let loading = self.lock().entry(fingerprint).or_default().clone();
        let module = loading.get_or_init(|| {
            let (cubin, mut module) = (program.cubin(gpu.architecture)?, null_mut());
            let _context = gpu.enter()?;
            // SAFETY: NVRTC made the image, and the context is current.
            unsafe { driver!(cuModuleLoadData(&mut module, cubin.as_ptr().cast())) }?;
            Ok(Handle(module))
        });
        // A failure for want of memory need not happen again.
        module.clone().inspect_err(|_| drop(self.lock().remove(&fingerprint)))
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<u128, Loading>> {
        self.modules.lock().expect("nothing panics while the modules are locked")
    }

    /// # Safety
    /// The context must be current, and none of the kernels in use, now or later.
    pub unsafe fn unload(&self) {
        for module in self.lock().values().filter_map(|loading| loading.get()?.as_ref().ok()) {
            // SAFETY: the caller's promise.
            let _ = unsafe { driver!(cuModuleUnload(module.0)) };
        }
    }
}
