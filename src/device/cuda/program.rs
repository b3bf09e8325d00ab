//! CUDA source, and its way to machine code.

use std::fmt::{Display, Write as _};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::nvrtc::{File, Nvrtc};
use super::{Grid, Kernel, KernelArg};
use crate::device::Device;
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

/// The text of `sparsemble.cuh`, for builds that compile their kernels with nvcc.
pub const HEADER: &str = include_str!("../../../kernels/sparsemble.cuh");

/// The name and text of a file of `kernels/`.
macro_rules! kernel_source {
    ($name:literal) => {
        ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name)))
    };
}
pub(crate) use kernel_source;

/// What every program may include.
const HEADERS: &[File<'static>] = &[
    ("sparsemble.cuh", HEADER),
    kernel_source!("common.cuh"),
    kernel_source!("assembly/cells.cuh"),
    kernel_source!("assembly/plan/plan.cuh"),
    kernel_source!("assembly/refill/in_sequence.cuh"),
    kernel_source!("assembly/refill/side_by_side.cuh"),
    kernel_source!("assembly/refill/source.cuh"),
    kernel_source!("assembly/refill/tile.cuh"),
    kernel_source!("assembly/setup/heap.cuh"),
    kernel_source!("local/coo/coo.cuh"),
    kernel_source!("local/numbers.cuh"),
    kernel_source!("local/scan/fold.cuh"),
    kernel_source!("local/scan/terms.cuh"),
    kernel_source!("primitives/binned.cuh"),
    kernel_source!("rows/operands.cuh"),
    kernel_source!("rows/product/terms.cuh"),
    kernel_source!("solve/multigrid/multigrid.cuh"),
];

/// What [`Program::check`] compiles for: the oldest architecture of both CUDA 12 and 13.
const OLDEST_ARCHITECTURE: usize = 75;

/// The program in a file of `kernels/`. Its source is hashed once, not at each launch.
macro_rules! kernel_file {
    ($name:literal) => {{
        use $crate::device::cuda::{Program, kernel_source};
        static PROGRAM: std::sync::LazyLock<Program<'static>> = std::sync::LazyLock::new(|| {
            let (name, source) = kernel_source!($name);
            Program::new(name, source)
        });
        PROGRAM.clone()
    }};
}
pub(crate) use kernel_file;

/// A user's source, to be included by one of our programs.
#[derive(Clone, Debug)]
pub struct UserSource {
    text: String,
    digest: u128,
}

impl UserSource {
    /// Compile errors show this file name, and the source's own line numbers.
    pub(crate) fn new(file_name: &str, source: &str) -> Self {
        let text = format!("#line 1 {file_name:?}\n{source}\n");
        Self { digest: xxh3_128(text.as_bytes()), text }
    }
}

/// CUDA C++17 source, which may include `sparsemble.cuh`.
///
/// It is compiled by NVRTC when a kernel is first asked for. The result is kept in memory, and on
/// disk in `SPARSEMBLE_CACHE`, by default the folder `sparsemble` in the user's cache. What is
/// found there is run, so nobody else should be able to write to it.
#[derive(Clone, Debug)]
pub struct Program<'a> {
    main: File<'a>,
    headers: Vec<File<'a>>,
    /// Each ends with a null character.
    options: String,
    /// Of the files' names and texts.
    digest: u128,
}

impl<'a> Program<'a> {
    /// `name` is the file name that compile errors show.
    pub fn new(name: &'a str, source: &'a str) -> Self {
        let digest = digest([name.as_bytes(), source.as_bytes()]);
        Self { main: (name, source), headers: Vec::new(), options: String::new(), digest }
    }

    /// Defines a macro.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        let _ = write!(self.options, "-D{name}={value}\0");
        self
    }

    /// Makes `S` the type that the header calls `sparsemble::Scalar`; the default is `double`.
    pub fn scalar<S: Scalar>(self) -> Self {
        self.define("SPARSEMBLE_SCALAR", S::CUDA_NAME)
    }

    /// Offers a file to `#include`.
    pub fn header(self, name: &'a str, source: &'a str) -> Self {
        self.with_header((name, source), xxh3_128(source.as_bytes()))
    }

    /// As [`header`](Self::header), without hashing the text again.
    pub(crate) fn user_header(self, name: &'a str, source: &'a UserSource) -> Self {
        self.with_header((name, &source.text), source.digest)
    }

    fn with_header(mut self, file: File<'a>, of_text: u128) -> Self {
        self.digest =
            digest([&self.digest.to_le_bytes(), file.0.as_bytes(), &of_text.to_le_bytes()]);
        self.headers.push(file);
        self
    }

    /// Checks that the program compiles. This needs NVRTC but no GPU.
    pub fn check(&self) -> Result<()> {
        self.cubin(OLDEST_ARCHITECTURE).map(drop)
    }

    /// The `extern "C" __global__` function `entry`, ready to launch on `device`.
    pub fn kernel(&self, entry: &str, device: &Device) -> Result<Kernel> {
        Kernel::load(device, self, entry)
    }

    /// On a GPU, compiles and loads those of the `programs` that it lacks, on all of the device's
    /// threads. A failure is left for the launch to report.
    pub(crate) fn load_together(device: &Device, programs: impl FnOnce() -> Vec<Self>) {
        let Some(gpu) = device.gpu() else { return };
        let lacking = programs().into_iter().filter(|program| !gpu.functions.has(program));
        device.pool().each(lacking, |program| drop(gpu.functions.module(gpu, &program)));
    }

    /// Launches `entry`. An empty grid does not even compile it.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub(crate) unsafe fn launch(
        &self,
        device: &Device,
        entry: &str,
        grid: Grid,
        arguments: &[&dyn KernelArg],
    ) -> Result<()> {
        if grid.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.kernel(entry, device)?.launch(grid, arguments) }
    }

    /// Tells this program from others within one build of the library.
    pub(super) fn fingerprint(&self) -> u128 {
        self.digest ^ xxh3_128(self.options.as_bytes())
    }

    /// The machine code, from the disk if it is there and whole.
    pub(super) fn cubin(&self, architecture: usize) -> Result<Vec<u8>> {
        let path = self.cache_path(architecture)?;
        if let Some(cubin) = path.as_deref().and_then(read_cached) {
            return Ok(cubin);
        }
        let cubin = self.compile(architecture)?;
        // A cache that cannot be written only costs time.
        let _ = path.map(|path| write_cached(&path, &cubin));
        Ok(cubin)
    }

    fn compile(&self, architecture: usize) -> Result<Vec<u8>> {
        let mut options = vec![
            "--std=c++17".to_owned(),
            // Without this, NVRTC takes a generic lambda for host code.
            "--device-as-default-execution-space".to_owned(),
            format!("--gpu-architecture=sm_{architecture}"),
            format!("-DSPARSEMBLE_LOCAL_ORDINAL_BITS={}", LocalOrdinal::BITS),
        ];
        options.extend(self.options.split_terminator('\0').map(String::from));
        let is_replaced = |ours: &File<'_>| self.headers.iter().any(|header| header.0 == ours.0);
        let ours = HEADERS.iter().copied().filter(|ours| !is_replaced(ours));
        let headers: Vec<_> = ours.chain(self.headers.iter().copied()).collect();
        Nvrtc::get(architecture)?.compile(self.main, &headers, &options)
    }

    fn cache_path(&self, architecture: usize) -> Result<Option<PathBuf>> {
        let version = Nvrtc::get(architecture)?.version;
        let build =
            format!("{} {} {architecture} {version:?}", self.fingerprint(), LocalOrdinal::BITS);
        let key = digest(
            HEADERS.iter().map(|header| header.1).chain([build.as_str()]).map(str::as_bytes),
        );
        let chosen =
            env::var_os("SPARSEMBLE_CACHE").filter(|name| !name.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("sparsemble")));
        Ok(folder.map(|folder| folder.join(format!("{key:032x}.cubin"))))
    }
}

/// The lengths count too, so that `["ab", "c"]` and `["a", "bc"]` differ.
fn digest<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> u128 {
    let mut hasher = Xxh3::new();
    for text in texts {
        hasher.update(&text.len().to_le_bytes());
        hasher.update(text);
    }
    hasher.digest128()
}

/// Ends a cached file, since the driver would trust a damaged one.
fn checksum(cubin: &[u8]) -> [u8; 8] {
    xxhash_rust::xxh3::xxh3_64(cubin).to_le_bytes()
}

fn read_cached(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (cubin, stored) = bytes.split_last_chunk()?;
    (checksum(cubin) == *stored).then(|| cubin.to_vec())
}

fn write_cached(path: &Path, cubin: &[u8]) -> io::Result<()> {
    let folder = path.parent().expect("a cached file lies in a folder");
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[cubin, &checksum(cubin)].concat())?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Program;

    /// Otherwise the cache could confuse a user's program with one of ours that has other macros.
    #[test]
    fn a_header_does_not_pass_for_options() {
        let bare = || Program::new("a.cu", "");
        let with_options = bare().define("A", 1).define("B", 2);
        assert_ne!(with_options.fingerprint(), bare().header("-DA=1", "-DB=2").fingerprint());
    }
}
