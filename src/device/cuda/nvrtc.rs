//! NVIDIA's run-time compiler. One build works with the library of CUDA 12 or 13.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::Mutex;

use libloading::Library;

use super::driver::driver;
use crate::error::{Error, Result, error};

const LIBRARY_NAMES: [&str; 5] =
    ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "nvrtc64_130_0.dll", "nvrtc64_120_0.dll"];

/// The oldest that compiles our kernels.
const OLDEST_MAJOR_VERSION: c_int = 12;

/// Values of `nvrtcResult`.
const SUCCESS: Status = 0;
const COMPILATION_FAILED: Status = 6;

type Handle = *mut c_void;
type Status = c_int;
type Text = *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> Status;

pub(super) struct Nvrtc {
    pub version: [c_int; 2],
    /// Those that it compiles for, such as 90 for `sm_90`.
    architectures: Vec<c_int>,
    create:
        unsafe extern "C" fn(*mut Handle, Text, Text, c_int, *const Text, *const Text) -> Status,
    compile: unsafe extern "C" fn(Handle, c_int, *const Text) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    describe: unsafe extern "C" fn(Status) -> Text,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
    _library: Library,
}

/// A file's name and contents.
pub(super) type File<'a> = (&'a str, &'a str);

impl Nvrtc {
    /// The first installed NVRTC that compiles for `architecture`, and that suits the driver.
    pub fn get(architecture: usize) -> Result<&'static Self> {
        static CHOSEN: Mutex<BTreeMap<usize, &Nvrtc>> = Mutex::new(BTreeMap::new());
        let mut chosen = CHOSEN.lock().expect("loading NVRTC does not panic");
        if let Some(nvrtc) = chosen.get(&architecture) {
            return Ok(nvrtc);
        }
        let nvrtc = Box::leak(Box::new(Self::find(architecture)?));
        Ok(chosen.entry(architecture).or_insert(nvrtc))
    }

    fn find(architecture: usize) -> Result<Self> {
        let mut refused = Vec::new();
        for nvrtc in candidates().filter_map(|path| Self::load(&path).ok()) {
            let Some(flaw) = nvrtc.flaw(architecture) else { return Ok(nvrtc) };
            refused.push(format!("NVRTC {}.{} {flaw}", nvrtc.version[0], nvrtc.version[1]));
        }
        refused.sort();
        refused.dedup();
        let found = if refused.is_empty() { "none was found".into() } else { refused.join(", ") };
        Err(error!(
            Device,
            "the CUDA kernels need an NVRTC (libnvrtc) that compiles for compute capability {}.{}, \
             but {found}; install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc-cu12` and add \
             its lib folder to LD_LIBRARY_PATH",
            architecture / 10,
            architecture % 10
        ))
    }

    /// Why this NVRTC will not do, if so.
    fn flaw(&self, architecture: usize) -> Option<&'static str> {
        if self.version[0] < OLDEST_MAJOR_VERSION {
            Some("is older than 12")
        } else if driver_major_version().is_some_and(|driver| driver < self.version[0]) {
            Some("needs a newer driver")
        } else if !self.architectures.contains(&(architecture as c_int)) {
            Some("does not know that GPU")
        } else {
            None
        }
    }

    fn load(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the signatures are those of nvrtc.h, and the library lives as long as they do.
        unsafe {
            let library = Library::new(path.as_os_str())?;
            let (mut major, mut minor) = (0, 0);
            type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status;
            library.get::<GetVersion>("nvrtcVersion")?(&mut major, &mut minor);
            type GetNumbers = unsafe extern "C" fn(*mut c_int) -> Status;
            let mut count = 0;
            library.get::<GetNumbers>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count.max(0) as usize];
            library.get::<GetNumbers>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            Ok(Self {
                version: [major, minor],
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                _library: library,
            })
        }
    }

    /// Compiles `main` to machine code. The error holds the compiler's log.
    pub fn compile(
        &self,
        main: File<'_>,
        headers: &[File<'_>],
        options: &[String],
    ) -> Result<Vec<u8>> {
        let name_and_source = Strings::new([main.0, main.1])?;
        let names = Strings::new(headers.iter().map(|header| header.0))?;
        let sources = Strings::new(headers.iter().map(|header| header.1))?;
        let options = Strings::new(options.iter().map(String::as_str))?;
        let (name, source) = (name_and_source.pointers[0], name_and_source.pointers[1]);

        let mut program = null_mut();
        // SAFETY: all strings outlive the program, and `fetch` makes the room that NVRTC asks for.
        unsafe {
            let (count, headers) = (names.count(), sources.list());
            let status = (self.create)(&mut program, source, name, count, headers, names.list());
            if status != SUCCESS {
                return Err(self.failure(status, &[]));
            }
            let fetch = |(get_size, get_bytes): (GetSize, GetBytes)| {
                let mut size = 0;
                get_size(program, &mut size);
                let mut bytes = vec![0; size];
                match get_bytes(program, bytes.as_mut_ptr()) {
                    SUCCESS => Ok(bytes),
                    status => Err(self.failure(status, &[])),
                }
            };
            let result = match (self.compile)(program, options.count(), options.list()) {
                SUCCESS => fetch(self.cubin),
                status => Err(self.failure(status, &fetch(self.log).unwrap_or_default())),
            };
            (self.destroy)(&mut program);
            result
        }
    }

    fn failure(&self, status: Status, log: &[u8]) -> Error {
        let log = CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy();
        let (log, [major, minor]) = (log.trim_end(), self.version);
        if status == COMPILATION_FAILED {
            return error!(Compile, "CUDA source does not compile:\n{log}");
        }
        // SAFETY: NVRTC has a static string for every status, even an unknown one.
        let name = unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        error!(
            Device,
            "NVRTC {major}.{minor} failed with {name}; is libnvrtc-builtins beside it?\n{log}"
        )
    }
}

/// The loader gives only the first library of each name, so the folders of its path follow.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" });
    let folders: Vec<_> = path.iter().flat_map(env::split_paths).collect();
    let folders = [PathBuf::new()].into_iter().chain(folders);
    folders.flat_map(|folder| LIBRARY_NAMES.map(|name| folder.join(name)))
}

fn driver_major_version() -> Option<c_int> {
    let mut version = 0;
    // SAFETY: this call needs no context, and only writes the number.
    unsafe { driver!(cuDriverGetVersion(&mut version)) }.ok().map(|()| version / 1000)
}

/// An array of C strings.
struct Strings {
    pointers: Vec<Text>,
    _owners: Vec<CString>,
}

impl Strings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let owners: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let owners = owners.map_err(|cause| error!(Compile, "CUDA source: {cause}"))?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners })
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn list(&self) -> *const Text {
        self.pointers.as_ptr()
    }
}
