//! Finite-element sparse assembly on threads, under MPI and on CUDA GPUs.
//!
//! Give an [`Assembler`] your [`Cells`], and it fills a distributed [`CrsMatrix`] with the same
//! bits on any number of ranks, threads or GPUs. [`CrsMatrixBuilder`] and [`CrsMatrix::edit`] are
//! the row-by-row interface of Tpetra and PETSc. A program starts with [`run`] and picks a
//! [`Device`]; [`solve`], [`fem`] and [`io`] take it from a mesh file to a solution.
//!
//! Three bars in a row, held at one end and pulled at the other:
//!
//! ```
//! use sparsemble::solve::{Jacobi, Options, cg};
//! use sparsemble::{Assembler, Cells, Comm, CrsMatrix, Device, SKIP, Vector};
//!
//! // (held) --- 0 --- 1 --- 2 -->        |  2 -1  0 |       | 0 |
//! //                                     | -1  2 -1 |  u  = | 0 |
//! //                                     |  0 -1  1 |       | 1 |
//! let comm = Comm::serial();
//! let device = Device::auto(&comm)?;
//! let bars = Cells::uniform(2, vec![SKIP, 0, 0, 1, 1, 2])?;
//! let assembler = Assembler::new(&comm, &bars, &device)?;
//! let mut a = CrsMatrix::zeros(assembler.graph())?;
//! assembler.assemble(&mut a, |_bar, ke| ke.copy_from_slice(&[1.0, -1.0, -1.0, 1.0]))?;
//!
//! let map = assembler.graph().row_map();
//! let b = Vector::from_fn(map, &device, |id| if id == 2 { 1.0 } else { 0.0 })?;
//! let mut u = Vector::<f64>::zeros(map, &device)?;
//! cg(&a, &Jacobi::new(&a)?, &b, &mut u, Options::default())?;
//! assert!((u.to_vec()?[2] - 3.0).abs() < 1e-9);
//! # Ok::<(), sparsemble::Error>(())
//! ```

#![warn(missing_docs)]

mod assembly;
mod comm;
mod constraints;
pub mod cuda;
mod device;
mod error;
// Some internals of meshes serve only the file formats.
#[cfg_attr(not(feature = "io"), allow(dead_code, unused_imports))]
pub mod fem;
mod graph;
pub mod interop;
#[cfg(feature = "io")]
pub mod io;
pub mod local;
mod map;
mod matrix;
mod ordinal;
mod primitives;
mod rows;
mod scalar;
pub mod solve;
mod vector;

pub use assembly::{
    Assembler, Cell, CellFunction, CellOutcome, CellValues, Cells, CooAssembler, Fill,
    HostCellValues, Target,
};
pub use comm::{Comm, Traffic, run, run_in_process};
#[cfg(any(feature = "mpi", docsrs))]
pub use comm::{MpiComm, MpiHandle};
pub use constraints::{
    AffineConstraints, AffineConstraintsBuilder, AffineLifting, Condenser, Dirichlet, Lifting,
};
pub use device::{Buffer, Device, MemoryUse};
pub use error::{Error, ErrorKind, Result};
pub use graph::{CrsGraph, CrsGraphBuilder, Rejected};
pub use map::{Import, Map};
pub use matrix::{
    CrsMatrix, CrsMatrixBuilder, GalerkinProduct, HostRows, MatrixProduct, Op, RowEdit, RowEditor,
};
pub use num_complex::Complex;
pub use ordinal::{GlobalOrdinal, LOCAL_SKIP, LocalOrdinal, Offset, SKIP};
pub use primitives::indexed::CombineMode;
pub use rows::entries::NO_DIAGONAL;
pub use rows::find_rel_offset;
pub use scalar::Scalar;
pub use vector::{PendingImport, Vector};

/// The manual's Rust code is compiled, and run, as tests. The tutorial only quotes the examples.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($(#[$condition:meta])* $name:ident)*) => {$(
            $(#[$condition])*
            #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
            mod $name {}
        )*};
    }

    pages! {
        architecture c cli concepts constraints forms fortran guarantees large performance porting python running solvers
        #[cfg(feature = "io")] fem
        #[cfg(feature = "io")] files
        #[cfg(feature = "hypre")] interop
    }

    #[doc = include_str!("../README.md")]
    mod readme {}
}
