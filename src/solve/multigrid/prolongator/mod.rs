//! The prolongator (I - ω D⁻¹ A) T, for the tentative one T.
//!
//! T has one block for each node, so a row is made in one pass over A's and needs no general product.
//! In a scalar problem, couplings that are ignored go to the diagonal, in a way that keeps the
//! near-null vector. Coarse stencils then do not widen in the directions that are not coarsened.

mod cuda;
mod host;

use super::aggregates::Couplings;
use super::common::Fine;
use super::smoother::Smoother;
use super::tentative::Tentative;
use crate::device::back_ends;
use crate::graph::Parts;
use crate::local::counts_to_starts;
use crate::rows::Pattern;
use crate::{Buffer, CrsGraph, CrsMatrix, Offset, Result, Scalar};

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
    let make = || {
        let mut starts = Buffer::zeros(fine.nodes.count() + 1, device)?;
        count_blocks(device, &smoothing, &mut starts)?;
        counts_to_starts(device, &mut starts)?;
        let entries = starts.get(fine.nodes.count())? as usize * fine.shape.block_len();
        let mut pattern = Pattern {
            offsets: Buffer::zeros(map.len() + 1, device)?,
            columns: Buffer::for_overwrite(entries, device)?,
            width: tentative.columns.column_map().len(),
        };
        let mut values = Buffer::for_overwrite(entries, device)?;
        smooth(device, &smoothing, &starts, &mut pattern, &mut values).map(|()| (pattern, values))
    };
    let (pattern, values) = comm.agree(make())?;
    let parts = Parts::new(device, map, tentative.columns, pattern, std::iter::empty());
    CrsMatrix::from_buffer(&CrsGraph::new(parts)?, values)
}

back_ends! {
    /// The number of aggregates that each node is coupled to.
    fn count_blocks<S: Scalar>(device, smoothing: &Smoothing<'_, S>, counts: &mut Buffer<Offset>) -> Result<()>;

    /// Fills the prolongator's rows, given the blocks before each node. The first offset must be zero.
    fn smooth<S: Scalar>(
        device, smoothing: &Smoothing<'_, S>, starts: &Buffer<Offset>, pattern: &mut Pattern, values: &mut Buffer<S>,
    ) -> Result<()>;
}
