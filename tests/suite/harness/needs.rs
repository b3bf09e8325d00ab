//! What a test may need of the machine.

use std::env;
use std::process::Command;
use std::sync::LazyLock;

use sparsemble::cuda::Program;
use sparsemble::{Device, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Gpu,
    /// A machine without a GPU, to see how that is reported.
    NoGpu,
    Nvrtc,
    /// The feature `mpi`, and `mpirun`.
    Mpi,
    /// `mpirun`, and a build without the feature `mpi`.
    MpirunOnly,
    /// A program on the path.
    Tool(&'static str),
    /// The public files in the folder `SPARSEMBLE_CORPUS`.
    Corpus,
}

impl Need {
    pub fn is_met(self) -> bool {
        static GPU: LazyLock<bool> = LazyLock::new(|| {
            // A GPU that fails to open counts as present, so that its tests fail.
            sparsemble::run_in_process(1, Device::auto).map_or(true, |devices| devices[0].is_cuda())
        });
        static NVRTC: LazyLock<bool> = LazyLock::new(|| {
            !Program::new("empty.cu", "")
                .check()
                .is_err_and(|error| error.kind() == ErrorKind::Device)
        });
        static MPIRUN: LazyLock<bool> = LazyLock::new(|| Need::Tool("mpirun").is_met());
        match self {
            Need::Gpu => *GPU,
            Need::NoGpu => !*GPU,
            Need::Nvrtc => *NVRTC,
            Need::Mpi => cfg!(feature = "mpi") && *MPIRUN,
            Need::MpirunOnly => !cfg!(feature = "mpi") && *MPIRUN,
            Need::Tool(name) => Command::new(name).arg("--version").output().is_ok(),
            Need::Corpus => env::var_os("SPARSEMBLE_CORPUS").is_some(),
        }
    }

    /// Whether `SPARSEMBLE_REQUIRE`, a list such as `gpu,mpi,nvrtc`, names this need.
    pub fn is_required(self) -> bool {
        let name = if let Need::Tool(name) = self { name.to_owned() } else { format!("{self:?}") };
        let required = env::var("SPARSEMBLE_REQUIRE").unwrap_or_default();
        required.split(',').any(|word| word.trim().eq_ignore_ascii_case(&name))
    }
}
