//! The command line.

use std::fmt;
use std::path::{Path, PathBuf};

use clap::ArgAction::Set;
use clap::{Parser, ValueEnum};

use crate::partition::Partition;
use crate::workload::Name;

/// Times sparsemble's assembly and checks the results.
#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Options {
    /// hex, tet, elastic, mixed, one-odd, gmsh, tet10, tet10-elastic or taylor-hood, each also as NAME-shuffled
    #[arg(long, action = Set, value_delimiter = ',', default_value = "hex,tet,elastic")]
    pub workloads: Vec<Name>,

    /// What to time
    #[arg(long, action = Set, value_delimiter = ',', default_value = "setup,refill,fused,spmv")]
    pub phases: Vec<Phase>,

    /// Where to run; on a GPU the standard sizes are eight times the host's
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,

    /// Threads of each rank [default: its share of the cores]
    #[arg(long)]
    pub threads: Option<usize>,

    /// Run this many ranks in this process, without MPI
    #[arg(long)]
    pub ranks: Option<usize>,

    /// How ranks share the cells
    #[arg(long, default_value = "slabs")]
    pub partition: Partition,

    /// Cubes along each side, in place of the standard size
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub size: Option<u32>,

    /// The tetrahedra of gmsh and of the second-order workloads, in Gmsh's format 2.2 as text
    #[arg(long, value_name = "FILE")]
    pub mesh: Option<PathBuf>,

    /// Uniform refinements of gmsh [default: 1 on a GPU, else 0]
    #[arg(long)]
    pub refinements: Option<u32>,

    /// The fewest timed runs behind a median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub samples: u32,

    /// Time sparsemble alone
    #[arg(long)]
    pub no_baselines: bool,

    /// The library built from peers/nvidia.cu, which adds CUB and cuSPARSE to the GPU baselines
    #[arg(long, value_name = "FILE")]
    pub nvidia: Option<PathBuf>,

    /// Also write the workloads there, for the drivers in peers/
    #[arg(long, value_name = "FOLDER")]
    pub export: Option<PathBuf>,

    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,

    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    pub fn mesh_path(&self) -> sparsemble::Result<&Path> {
        self.mesh.as_deref().ok_or_else(|| crate::failure("this workload needs --mesh"))
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Host,
    Cuda,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Phase {
    /// From connectivity to graph and plan
    Setup,
    /// Set-up, a new matrix and its first refill
    FirstFill,
    /// From stored cell matrices to finished values
    Refill,
    /// The same from a closure that fills its matrix with ones
    Closure,
    /// From coordinates through the stock forms, on tet10 and tet10-elastic
    StockForm,
    /// The same forms as a user writes them: a closure, or on a GPU a point function
    UserForm,
    /// A Neo-Hookean tangent as a user writes it, on tet10-elastic
    Tangent,
    /// From coordinates to the Laplace matrix, on tetrahedra
    Fused,
    /// The product with a vector
    Spmv,
    /// Sum-into by local ordinals: row by row on the host, by the header's cell call on a GPU
    RowsLocal,
    /// The same by global ordinals
    RowsGlobal,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no phase is hidden").get_name())
    }
}
