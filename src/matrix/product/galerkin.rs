//! `Pᴴ A P`, without ever holding all of `A P`.
//!
//! The rows of `A P` are computed a window at a time, in order of id, and each window's terms are
//! added to the result before the next. So the windows change no bit.

use std::fmt;

use super::plan::{Galerkin, Left, Plan};
use super::{check_factors, check_graphs, check_middle};
use crate::device::Buffer;
use crate::error::Result;
use crate::graph::{CrsGraph, NodeGraph, largest_block};
use crate::matrix::CrsMatrix;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::primitives::{indexed, lists};
use crate::rows::product::{self, Refill, SHAPES, Stretch, Window, places_of};
use crate::rows::reorder::Values;
use crate::scalar::Scalar;

const OPERATION: &str = "GalerkinProduct::new";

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
    /// None if the rows of `A P` are in order of id.
    by_id: Option<RowsById>,
    /// Where windows may begin or end: a place, and the blocks before it.
    cuts: Vec<[usize; 2]>,
}

/// The rows of `A P` in order of id, in which each has its *place*.
struct RowsById {
    rows: Buffer<LocalOrdinal>,
    places: Buffer<LocalOrdinal>,
    /// The blocks before each place.
    starts: Buffer<Offset>,
}

impl GalerkinProduct {
    /// Finds the product's graph. `p`'s row map must be `a`'s row and domain map. Collective.
    pub fn new(a: &CrsGraph, p: &CrsGraph) -> Result<Self> {
        let [of_a, of_p] = Self::nodes(a, p)?;
        Self::with_plans(a, p, Galerkin::new(OPERATION, Left::Transposed(&of_p), &of_a, &of_p)?)
    }

    /// The transpose of `p`, and a plan for [`multiply_with`](Self::multiply_with) it. That is
    /// smaller than one that reads `p` by columns. Collective.
    pub(crate) fn with_transpose<S: Scalar>(
        a: &CrsGraph,
        p: &CrsMatrix<S>,
    ) -> Result<(CrsMatrix<S>, Self)> {
        let [of_a, of_p] = Self::nodes(a, p.graph())?;
        let (r, [fine, coarse]) = (p.transpose_blocks(of_p.block)?, of_p.block);
        let of_r = p.comm().agree(NodeGraph::new(r.graph(), [coarse, fine]))?;
        let plans = Galerkin::new(OPERATION, Left::Plain(&of_r), &of_a, &of_p)?;
        Ok((r, Self::with_plans(a, p.graph(), plans)?))
    }

    /// Both graphs, in the largest blocks that suit the product. Collective.
    fn nodes(a: &CrsGraph, p: &CrsGraph) -> Result<[NodeGraph; 2]> {
        let comm = a.row_map().comm();
        comm.agree(check_middle(OPERATION, "row", a.row_map(), p))?;
        check_factors(OPERATION, ("domain", a.domain_map()), a, p)?;
        let (of_a, of_p) = (largest_block(a)?, largest_block(p)?);
        let fits = |&[m, fine, coarse]: &[usize; 3]| {
            let fine_sides = [of_a[0], of_a[1], of_p[0]];
            m == fine && fine_sides.iter().all(|side| side % fine == 0) && of_p[1] % coarse == 0
        };
        let [_, fine, coarse] = SHAPES.into_iter().find(fits).expect("single entries always fit");
        let contract = || Ok([NodeGraph::new(a, [fine; 2])?, NodeGraph::new(p, [fine, coarse])?]);
        comm.agree(contract())
    }

    /// Collective.
    fn with_plans(a: &CrsGraph, p: &CrsGraph, plans: Galerkin) -> Result<Self> {
        let (comm, device) = (a.row_map().comm(), a.device());
        let Galerkin { inner, mut outer, middles, result } = plans;
        // The rows of `A P` are computed straight into their messages.
        outer.right.entries = None;
        let c = CrsGraph::new(comm.agree(result.expanded())?)?;

        let plan = || {
            let middle = &outer.factors.right;
            let starts_of = |rows: &_| {
                lists::select(device, &middle.offsets, &middle.columns, rows).map(|list| list.0)
            };
            let sent = Buffer::from_slice(&outer.sent, device)?;
            let in_order = |rows: Vec<_>| {
                let places = Buffer::from_vec(places_of(&rows), device)?;
                let rows = Buffer::from_vec(rows, device)?;
                starts_of(&rows).map(|starts| RowsById { rows, places, starts })
            };
            let by_id = middles.map(in_order).transpose()?;
            let starts = by_id.as_ref().map_or(&middle.offsets, |by_id| &by_id.starts);
            let places = (0..middle.rows()).step_by(middle.rows().div_ceil(MOST_WINDOWS).max(1));
            let places =
                Vec::from_iter(places.chain([middle.rows()]).map(|place| place as LocalOrdinal));
            let blocks = indexed::take(device, starts, &places)?;
            let cuts =
                places.iter().zip(blocks).map(|(&place, blocks)| [place as usize, blocks as usize]);
            let sent_starts = starts_of(&sent)?;
            Ok(((sent, sent_starts), by_id, cuts.collect()))
        };
        let (sent, by_id, cuts) = comm.agree(plan())?;
        Ok(Self { graphs: [a.clone(), p.clone(), c], inner, outer, sent, by_id, cuts })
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
        check_graphs("GalerkinProduct::multiply", &self.graphs, [a.graph(), p.graph(), c.graph()])?;
        let arrived = self.outer.fetch_left(&p.values)?.expect("the outer product is transposed");
        self.multiply_by(Values { own: &p.values, received: &arrived.incoming }, a, p, c)
    }

    /// `c = r a p`, for the plan and the graph of [`with_transpose`](Self::with_transpose).
    /// Collective.
    pub(crate) fn multiply_with<S: Scalar>(
        &self,
        [r, a, p]: [&CrsMatrix<S>; 3],
        c: &mut CrsMatrix<S>,
    ) -> Result<()> {
        check_graphs("GalerkinProduct::multiply", &self.graphs, [a.graph(), p.graph(), c.graph()])?;
        let received = &r.comm().agree(Buffer::zeros(0, r.device()))?;
        self.multiply_by(Values { own: &r.values, received }, a, p, c)
    }

    /// `left` has the values of the outer product's left factor. Collective.
    fn multiply_by<S: Scalar>(
        &self,
        left: Values<'_, S>,
        a: &CrsMatrix<S>,
        p: &CrsMatrix<S>,
        c: &mut CrsMatrix<S>,
    ) -> Result<()> {
        let (Self { inner, outer, .. }, device) = (self, self.graph().device());
        let rows_of_p = inner.fetch_right(&p.values)?;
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
            let places = self.by_id.as_ref().map(|by_id| &by_id.places);
            windows.into_iter().try_for_each(|stretch| {
                multiply_inner(stretch.clone(), &mut held)?;
                let refill = Refill {
                    left,
                    conjugates_left: outer.left.is_some(),
                    right: Values { own: &held, received: &border.incoming },
                    window: Some(Window { stretch, places }),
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

    /// Frees the buffers of the messages, which the next product would else use again.
    pub(crate) fn free_buffers(&self) {
        let shipments = [&self.inner.right, &self.outer.right].into_iter().chain(&self.outer.left);
        shipments.for_each(|shipment| shipment.link.free_spares());
    }

    /// Stretches of the rows of `A P` that have at most so many blocks, where the cuts allow it.
    fn windows(&self, most_blocks: usize) -> Vec<Stretch<'_>> {
        let (rows, starts) = match &self.by_id {
            Some(RowsById { rows, starts, .. }) => (Some(rows), starts),
            None => (None, &self.outer.factors.right.offsets),
        };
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
