//! Meshes, Lagrange elements and forms: enough to take a real mesh to a linear system. The stock
//! forms are those of [`Form`]; for your own, see [`Integral`].
//!
//! ```
//! use sparsemble::fem::{Constraints, Form, Mesh, Order, Place, Shape, Space};
//!
//! sparsemble::run(|comm| {
//!     let device = sparsemble::Device::auto(comm)?;
//!     let mesh = Mesh::unit_box(comm, Shape::Triangle, &[8, 8], Order::Second)?;
//!     let space = Space::scalar(&mesh, &device)?;
//!     let mut a = space.matrix(&Form::Diffusion(1.0.into()))?;
//!     let mut b = space.vector()?;
//!     space.add_load(&mut b, Place::Domain, &[1.0])?;
//!     let mut fixed = Constraints::new(&space);
//!     fixed.fix(Place::Boundary, 0, |_| 0.0)?;
//!     let start = fixed.apply(&mut a, &mut b)?;
//!     assert_eq!(start.map().global_len(), 17 * 17);
//!     Ok(())
//! })
//! .unwrap();
//! ```

// Loops over axes index several small arrays alike.
#![allow(clippy::needless_range_loop)]

mod constraints;
mod element;
mod field;
mod forms;
mod geometry;
mod integral;
mod lanes;
mod mesh;
mod mixed;
mod multigrid;
mod quadrature;
mod space;
mod stress;
mod table;

pub use constraints::{Constraints, ReferencePoint};
pub use element::{Element, Order, Shape};
pub use field::Field;
pub use forms::{Coefficient, Form, Material};
pub use integral::{
    ByGroup, CellView, Integral, LocalMatrix, LocalVector, PointFunction, QuadraturePoint,
    ShapeFunction, Solution, Term,
};
pub(crate) use mesh::ElementBatch;
pub use mesh::{Block, Group, Mesh, MeshBuilder, PeriodicLink, Place, SeamNode, Seams};
pub use mixed::{MixedSpace, Part};
pub use space::Space;

/// A position or a vector in space. Meshes of lower dimension have three coordinates too.
pub type Point = [f64; 3];

/// The dot product, as forms need it.
#[inline(always)]
pub fn dot(a: Point, b: Point) -> f64 {
    geometry::along(a, b)
}
