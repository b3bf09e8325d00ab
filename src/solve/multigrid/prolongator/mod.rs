//! The prolongator (I - ω D⁻¹ A) T, for the tentative one T.
//!
//! T has one block for each node, so a row is made in one pass over A's and needs no general product.
//! In a scalar problem, couplings that are ignored go to the diagonal, in a way that keeps the
//! near-null vector. Coarse stencils then do not widen in the directions that are not coarsened.
//! With several vectors that cannot be done, and the nodes of flat cells keep their rows of T.

mod cuda;
mod host;

use super::aggregates::Couplings;
use super::common::Fine;
use super::smoother::Smoother;
use super::tentative::Tentative;
use crate::device::back_ends;
use crate::graph::Parts;
use crate::rows::Pattern;
use crate::{Buffer, CrsGraph, CrsMatrix, Result, Scalar};

/// An ignored neighbour is left out if its near-null value is more than this many times the norm of
/// that vector on the node's aggregate. It bounds the sums.
const MOST_LUMPED: f64 = 4.0;

/// What the prolongator is made of.
pub(crate) struct Smoothing<'a, S> {
    fine: &'a Fine<'a, S>,
    couplings: Couplings<'a>,
    tentative: &'a Tentative<S>,
    inverses: &'a Buffer<S>,
    /// -ω
    damping: S,
}

/// Collective.
pub(super) fn smoothed<S: Scalar>(
    fine: &Fine<'_, S>,
    couplings: Couplings<'_>,
    tentative: Tentative<S>,
    smoother: &Smoother<S>,
) -> Result<CrsMatrix<S>> {
    let (comm, device, map) = (fine.nodes.comm(), fine.nodes.device(), fine.a.graph().row_map());
    let (inverses, damping) =
        (&smoother.inverses, S::from_real(-4.0 / 3.0 / smoother.largest_eigenvalue));
    let smoothing = Smoothing { fine, couplings, tentative: &tentative, inverses, damping };
    let (pattern, values) = comm.agree(smooth(device, &smoothing))?;
    let parts = Parts::new(device, map, tentative.columns, pattern, std::iter::empty());
    CrsMatrix::from_buffer(&CrsGraph::new(parts)?, values)
}

back_ends! {
    /// The prolongator's rows. A node has a block for each aggregate that it is coupled to.
    fn smooth<S: Scalar>(device, smoothing: &Smoothing<'_, S>) -> Result<(Pattern, Buffer<S>)>;
}
