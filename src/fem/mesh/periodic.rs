//! Sides of a mesh that are copies of each other.

use crate::GlobalOrdinal;

/// A side of a mesh whose nodes are the images of another side's, as in Gmsh's `$Periodic`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PeriodicLink {
    /// The [id](super::Mesh::node_ids) of each node of the side, and that of its master.
    pub pairs: Vec<[GlobalOrdinal; 2]>,
    /// The 4 × 4 affine map from masters to their images, row by row, if the input gives one.
    pub transform: Option<[f64; 16]>,
}
