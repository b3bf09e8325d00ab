//! Files: Gmsh meshes in, Matrix Market both ways, VTU and pictures out.
//!
//! All calls are collective. Rank 0 alone opens the file, and a failure is the same error on every
//! rank. A write replaces the file only once the new one is complete.

mod gmsh;
mod matrix_market;
mod output;
mod scanner;
mod spy;
mod vtu;

pub use gmsh::read_gmsh;
pub use matrix_market::{
    Format, Layout, MatrixMarket, Symmetry, Values, write_matrix, write_matrix_by_label,
};
pub use output::check_writable;
pub use spy::{write_mesh_spy, write_spy};
pub use vtu::write_vtu;

use bytemuck::Pod;

use crate::{Comm, Result};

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
