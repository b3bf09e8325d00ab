//! Files: Gmsh meshes in, Matrix Market both ways, VTU and pictures out.
//!
//! All calls are collective. Rank 0 alone opens the file, and a failure is the same error on every
//! rank. An input may be a pipe, and may be compressed with gzip. An output is compressed if its
//! name ends in `.gz`, and replaces the old file only once it is complete.

mod gmsh;
mod kind;
mod matrix_market;
mod output;
mod scanner;
#[cfg(unix)]
mod signals;
mod source;
mod spy;
mod vtu;

pub use gmsh::read_gmsh;
pub use kind::FileKind;
pub use matrix_market::{
    Format, Layout, MatrixMarket, Symmetry, Values, write_matrix, write_matrix_by_label,
};
pub use output::check_writable;
pub use spy::{write_mesh_spy, write_spy};
pub use vtu::write_vtu;

use std::path::Path;

use bytemuck::Pod;

use crate::error::error;
use crate::fem::{Mesh, Order};
use crate::{Comm, Device, Result};

/// What [`read_mesh_or_matrix`] found in a file.
pub enum Contents {
    /// The mesh of a Gmsh file.
    Mesh(Mesh),
    /// The entries of a Matrix Market file.
    Matrix(MatrixMarket),
}

/// Reads a Gmsh or a Matrix Market file, whichever its first character shows it to be. The file is
/// read once, so it may be a pipe. `order` applies to a mesh, as in [`read_gmsh`]. Collective.
pub fn read_mesh_or_matrix(
    comm: &Comm,
    path: impl AsRef<Path>,
    order: Option<Order>,
    device: &Device,
) -> Result<Contents> {
    let path = path.as_ref();
    let bytes = on_first_rank(comm, || device.install(|| source::read_file(path)))?;
    let is_matrix = on_first_rank(comm, || is_matrix(path, &bytes))?;
    if comm.broadcast(0, vec![u8::from(is_matrix)])[0] != 0 {
        MatrixMarket::parse(comm, path, bytes).map(Contents::Matrix)
    } else {
        gmsh::parse(comm, path, bytes, order, device).map(Contents::Mesh)
    }
}

fn is_matrix(path: &Path, bytes: &[u8]) -> Result<bool> {
    let mut text = scanner::Scanner::new(path, bytes);
    // Where the first character does not tell, the name picks the reader that reports the error.
    match (text.next_word(), &*kind::format_extension(path)) {
        (Some(b'$'), _) => Ok(false),
        (Some(b'%'), _) | (_, "mtx") => Ok(true),
        (_, "msh") => Ok(false),
        _ => {
            let found = text.expected("$MeshFormat or %%MatrixMarket");
            Err(error!(
                InvalidInput,
                "{found}; only Gmsh and Matrix Market files are read, plain or gzip, so unpack an \
                 archive or convert another format first"
            ))
        }
    }
}

/// All ranks' items on rank 0, in rank order, and none on the others. Collective.
fn gather<T: Pod>(comm: &Comm, items: Vec<T>) -> Vec<T> {
    let (mut all, sent) =
        if comm.rank() == 0 { (items, vec![]) } else { (vec![], vec![(0, items)]) };
    comm.exchange(sent).into_iter().for_each(|(_, part)| all.extend(part));
    all
}

/// Does `work` on rank 0, and gives every rank its failure. Collective.
fn on_first_rank<T: Default>(comm: &Comm, work: impl FnOnce() -> Result<T>) -> Result<T> {
    comm.agree(if comm.rank() == 0 { work() } else { Ok(T::default()) })
}
