//! Handing matrices and vectors to other libraries, and taking them back.
//!
//! | library | what there is |
//! |---|---|
//! | sprs, with the feature `sprs` | `CrsMatrix::as_sprs`, `from_sprs` and `from_local_sprs` |
//! | nalgebra | [`cell_matrix`], and `to_nalgebra` and `from_nalgebra` on vectors and matrices |
//! | approx | `AbsDiffEq` and `RelativeEq` on vectors and matrices |
//! | hypre, with the feature `hypre` | the preconditioner `BoomerAmg` |
//! | PETSc | [`SplitCsr`] |

mod compare;
mod dense;
#[cfg(feature = "hypre")]
mod hypre;
#[cfg(feature = "sprs")]
mod sparse;
mod split_csr;

pub use dense::cell_matrix;
#[cfg(feature = "hypre")]
pub use hypre::BoomerAmg;
pub use split_csr::{CsrBlock, SplitCsr};
