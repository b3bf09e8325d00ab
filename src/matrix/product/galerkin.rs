//! `Pᴴ A P`, without ever holding all of `A P`.
//!
//! The rows of `A P` are computed a window at a time, in order of id, and each window's terms are
//! added to the result before the next. So the windows change no bit.

use std::fmt;

use super::plan::Plan;
use super::{check_factors, check_graphs, check_middle};
use crate::device::Buffer;
use crate::error::Result;
use crate::graph::{CrsGraph, NodeGraph, largest_block};
use crate::matrix::CrsMatrix;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::{indexed, lists};
use crate::rows::product::{self, Factors, Refill, SHAPES, Stretch};
use crate::rows::reorder::Values;
use crate::scalar::Scalar;

/// Windows begin only at this many places, which the host keeps.
const MOST_WINDOWS: usize = 4096;

/// A window takes at most this fraction of `A`'s values, unless that is too small to be worth its
/// pass over the result.
const WINDOWS_IN_A: usize = 6;
const LEAST_WINDOW_BYTES: usize = 1 << 20;

/// The plan of `C = Pᴴ (A P)`, which for real values is PETSc's `MatPtAP`.
///
/// It gives the bits of two [`MatrixProduct`](super::MatrixProduct)s, on any ranks and device. But
/// it keeps only the pattern of `A P`, whose values pass through the device's scratch budget.
pub struct GalerkinProduct {
    /// Those of `A`, `P` and `C`.
    graphs: [CrsGraph; 3],
    inner: Plan,
    outer: Plan,
    /// The rows of `A P` that other ranks need, and the blocks before each.
    sent: (Buffer<LocalOrdinal>, Buffer<Offset>),
    /// The blocks of `A P` before each place, unless its rows are in order.
    starts: Option<Buffer<Offset>>,
    /// Where windows may begin or end: a place, and the blocks before it.
    cuts: Vec<[usize; 2]>,
}

impl GalerkinProduct {
    /// Finds the product's graph. `p`'s row map must be `a`'s row and domain map. Collective.
    pub fn new(a: &CrsGraph, p: &CrsGraph) -> Result<Self> {
        const OPERATION: &str = "GalerkinProduct::new";
        let (comm, device) = (a.row_map().comm(), a.device());
        comm.agree(check_middle(OPERATION, "row", a.row_map(), p))?;
        check_factors(OPERATION, ("domain", a.domain_map()), a, p)?;
        let (of_a, of_p) = (largest_block(a)?, largest_block(p)?);
        let fits = |&[m, fine, coarse]: &[usize; 3]| {
            let fine_sides = [of_a[0], of_a[1], of_p[0]];
            m == fine && fine_sides.iter().all(|side| side % fine == 0) && of_p[1] % coarse == 0
        };
        let [_, fine, coarse] = SHAPES.into_iter().find(fits).expect("single entries always fit");
        let contract = || Ok([NodeGraph::new(a, [fine; 2])?, NodeGraph::new(p, [fine, coarse])?]);
        let [of_a, of_p] = comm.agree(contract())?;
        let ([inner, mut outer], c) = Plan::galerkin(OPERATION, &of_a, &of_p)?;
        // The rows of `A P` are computed straight into their messages.
        outer.right.entries = None;
        let c = CrsGraph::new(comm.agree(c.expanded())?)?;

        let plan = || {
            let middle = &outer.factors.right;
            let starts_of = |rows| {
                lists::select(device, &middle.offsets, &middle.columns, rows).map(|list| list.0)
            };
            let sent = Buffer::from_slice(&outer.sent, device)?;
            let starts = outer.factors.middles.as_ref().map(starts_of).transpose()?;
            let places = (0..middle.rows()).step_by(middle.rows().div_ceil(MOST_WINDOWS).max(1));
            let places =
                Vec::from_iter(places.chain([middle.rows()]).map(|place| place as LocalOrdinal));
            let blocks =
                indexed::take(device, starts.as_ref().unwrap_or(&middle.offsets), &places)?;
            let cuts =
                places.iter().zip(blocks).map(|(&place, blocks)| [place as usize, blocks as usize]);
            let sent_starts = starts_of(&sent)?;
            Ok(((sent, sent_starts), starts, cuts.collect()))
        };
        let (sent, starts, cuts) = comm.agree(plan())?;
        Ok(Self { graphs: [a.clone(), p.clone(), c], inner, outer, sent, starts, cuts })
    }

    /// The product's graph, whose rows and columns are on `p`'s domain map.
    pub fn graph(&self) -> &CrsGraph {
        &self.graphs[2]
    }

    /// Overwrites `c`, on the matrices' device. All three must be on the plan's graphs. Collective.
    pub fn multiply<S: Scalar>(
        &self,
        a: &CrsMatrix<S>,
        p: &CrsMatrix<S>,
        c: &mut CrsMatrix<S>,
    ) -> Result<()> {
        let (Self { inner, outer, .. }, device) = (self, self.graph().device());
        check_graphs("GalerkinProduct::multiply", &self.graphs, [a.graph(), p.graph(), c.graph()])?;
        let rows_of_p = inner.fetch_right(&p.values)?;
        let columns_of_p = outer.fetch_left(&p.values)?.expect("the outer product is transposed");
        let multiply_inner = |rows: Stretch<'_>, values: &mut Buffer<S>| {
            let refill = Refill {
                left: Values { own: &a.values, received: &Buffer::zeros(0, device)? },
                conjugates_left: false,
                right: Values { own: &p.values, received: &rows_of_p.incoming },
                window: None,
                rows,
            };
            product::multiply(device, &inner.factors, &inner.result.pattern, &refill, values)
        };
        let comm = self.graph().row_map().comm();
        let border = outer.right.exchange(comm, |outgoing| {
            let ((rows, starts), blocks) = (&self.sent, 0..outer.right.link.route.outgoing_len());
            multiply_inner(
                Stretch { positions: 0..rows.len(), rows: Some(rows), starts, blocks },
                outgoing,
            )
        })?;

        c.history.clear();
        let mut multiply_windows = || {
            let block_size = inner.result.block[0] * inner.result.block[1];
            let bytes = device
                .scratch_budget()
                .min((a.values.bytes() / WINDOWS_IN_A).max(LEAST_WINDOW_BYTES));
            let windows = self.windows(bytes / (block_size * size_of::<S>()));
            let largest = windows.iter().map(|window| window.blocks.len()).max().unwrap_or(0);
            let mut held = Buffer::for_overwrite(largest * block_size, device)?;
            windows.into_iter().try_for_each(|window| {
                multiply_inner(window.clone(), &mut held)?;
                let refill = Refill {
                    left: Values { own: &p.values, received: &columns_of_p.incoming },
                    conjugates_left: true,
                    right: Values { own: &held, received: &border.incoming },
                    window: Some(window),
                    rows: Stretch::whole(&outer.result.pattern),
                };
                product::multiply(
                    device,
                    &outer.factors,
                    &outer.result.pattern,
                    &refill,
                    &mut c.values,
                )
            })
        };
        comm.agree(multiply_windows())
    }

    /// The transpose of `p`, which must be on the plan's graph. The plan has done most of the work.
    /// Collective.
    pub(crate) fn transpose<S: Scalar>(&self, p: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
        let Factors { shape: [coarse, fine, _], listed, middles, .. } = &self.outer.factors;
        p.comm().agree(self.graphs[1].check_is("GalerkinProduct::transpose", "P", p.graph()))?;
        p.transpose_blocks([*fine, *coarse], listed.as_ref().filter(|_| middles.is_none()))
    }

    /// Frees the buffers of the messages, which the next product would else use again.
    pub(crate) fn free_buffers(&self) {
        let shipments = [&self.inner.right, &self.outer.right].into_iter().chain(&self.outer.left);
        shipments.for_each(|shipment| shipment.link.free_spares());
    }

    /// Stretches of the rows of `A P` that have at most so many blocks, where the cuts allow it.
    fn windows(&self, most_blocks: usize) -> Vec<Stretch<'_>> {
        let factors = &self.outer.factors;
        let (rows, starts) =
            (factors.middles.as_ref(), self.starts.as_ref().unwrap_or(&factors.right.offsets));
        let (mut windows, mut cuts) = (Vec::new(), &self.cuts[..]);
        while let [first, rest @ ..] = cuts
            && !rest.is_empty()
        {
            cuts = &cuts[rest.partition_point(|cut| cut[1] - first[1] <= most_blocks).max(1)..];
            let (positions, blocks) = (first[0]..cuts[0][0], first[1]..cuts[0][1]);
            windows.push(Stretch { positions, rows, starts, blocks });
        }
        windows
    }
}

impl fmt::Debug for GalerkinProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GalerkinProduct on {:?}", self.graph())
    }
}
