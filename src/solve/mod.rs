//! Krylov solvers, whose vectors stay on their device, preconditioners, and a direct solver.
//!
//! | method | operator | preconditioner |
//! |---|---|---|
//! | [`cg`] | Hermitian positive definite | Hermitian positive definite |
//! | [`minres`] | Hermitian | Hermitian positive definite |
//! | [`gmres`] | any | any |
//!
//! [`lanczos()`] finds eigenpairs of the same operators, and [`lobpcg()`] those of `K x = λ M x`.
//!
//! Each of the three starts from the `x` it is given. It succeeds only if the true residual
//! `b - A x` is small against `b`, and also small in every row against the softest rows of `A`. So
//! penalty rows and stiff materials cannot hide a part that is not solved.
//!
//! Otherwise all ranks get the same error: `NotConverged` if the iterations ran out or the residual
//! stalled, and `Breakdown` for a singular or indefinite operator or a NaN. `x` then holds the last
//! sound iterate, from which another method can go on.
//!
//! ```
//! use sparsemble::solve::{Jacobi, Options, cg};
//! use sparsemble::{CrsMatrix, Device, Map, Vector};
//!
//! # sparsemble::run_in_process(1, |comm| {
//! let (map, device) = (Map::uniform(comm, 2)?, Device::auto(comm)?);
//! let values = [2.0, -1.0, -1.0, 2.0];
//! let a = CrsMatrix::from_csr(&map, &map, &[0, 2, 4], &[0, 1, 0, 1], &values, &device)?;
//! let b = Vector::from_fn(&map, &device, |row| 3.0 * row as f64)?;
//! let mut x = Vector::zeros(&map, &device)?;
//!
//! let end = cg(&a, &Jacobi::new(&a)?, &b, &mut x, Options::default().tolerance(1e-12))?;
//! assert_eq!(end.iterations, 2);
//! assert!((x.sum()? - 3.0).abs() < 1e-12); // x is (1, 2)
//! # Ok(()) }).unwrap();
//! ```

mod block_jacobi;
mod cg;
mod convergence;
#[cfg(feature = "direct")]
mod direct;
mod gmres;
mod jacobi;
mod krylov;
mod lanczos;
mod lobpcg;
mod methods;
mod minres;
mod multigrid;
mod operator;
mod options;
mod rotations;
mod row_sizes;

pub use block_jacobi::BlockJacobi;
#[cfg(feature = "direct")]
pub use direct::Factorization;
pub use jacobi::Jacobi;
pub use lanczos::{Eigenpairs, lanczos};
pub use lobpcg::{lobpcg, regularized};
pub use methods::{Method, cg, gmres, minres};
pub use multigrid::Multigrid;
#[cfg(feature = "hypre")]
pub(crate) use operator::check_square;
pub use operator::{Identity, Operator, Preconditioner};
pub use options::{Options, Progress, Wording};
