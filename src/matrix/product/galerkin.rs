//! `Pᴴ A P`, without ever holding all of `A P`.
//!
//! The rows of `A P` are computed a window at a time, in order of id, and each window's terms are
//! added to the result before the next. So the windows change no bit.

use std::fmt;
use std::sync::Arc;

use super::plan::{Galerkin, Left, Plan};
use super::rounds::Rounds;
use super::windows::Windows;
use super::{check_factors, check_graphs, check_middle};
use crate::device::Buffer;
use crate::error::Result;
use crate::graph::{CrsGraph, NodeGraph, Shipment, largest_block};
use crate::matrix::CrsMatrix;
use crate::rows::Pattern;
use crate::rows::product::{self, Factors, Refill, SHAPES, Stretch};
use crate::rows::reorder::Values;
use crate::scalar::Scalar;

const OPERATION: &str = "GalerkinProduct::new";

/// A window takes at most this fraction of `A`'s values, unless that is too small to be worth its
/// pass over the result.
const WINDOWS_IN_A: usize = 6;
const LEAST_WINDOW_LEN: usize = 1 << 17;

const MOST_ROUNDS: usize = 8;

/// The plan of `C = Pᴴ (A P)`, which for real values is PETSc's `MatPtAP`.
///
/// It gives the bits of two [`MatrixProduct`](super::MatrixProduct)s, on any ranks and device. But
/// it keeps only the pattern of `A P`, whose values pass through the device's scratch budget.
pub struct GalerkinProduct {
    /// Those of `A`, `P` and `C`.
    graphs: [CrsGraph; 3],
    inner: Plan,
    outer: Outer,
    /// The rows of `A P` that other ranks need.
    rounds: Rounds,
    /// The most values in a window.
    window_len: usize,
    windows: Windows,
}

/// What is kept of the plan of `Pᴴ` times `A P`.
struct Outer {
    factors: Factors,
    pattern: Arc<Pattern>,
    left: Option<Shipment>,
}

impl GalerkinProduct {
    /// Finds the product's graph. `p`'s row map must be `a`'s row and domain map. Collective.
    pub fn new(a: &CrsGraph, p: &CrsGraph) -> Result<Self> {
        let [of_a, of_p] = Self::nodes(a, p)?;
        let lefts = [Left::Transposed(&of_p), Left::Plain(&of_a, a)];
        let window_len = (a.pattern().entries() / WINDOWS_IN_A).max(LEAST_WINDOW_LEN);
        Self::with_plans(a, p, Galerkin::new(OPERATION, lefts, &of_p)?, window_len, 1)
    }

    /// The transpose of `p`, and a plan for [`multiply_with`](Self::multiply_with) it. That is
    /// smaller than one that reads `p` by columns, and keeps no buffers. A window has about `room`
    /// values, and so has a round of messages. Collective.
    pub(crate) fn with_transpose<S: Scalar>(
        a: &CrsGraph,
        p: &CrsMatrix<S>,
        room: usize,
    ) -> Result<(CrsMatrix<S>, Self)> {
        let [of_a, of_p] = Self::nodes(a, p.graph())?;
        let (r, [fine, coarse]) = (p.transpose_blocks(of_p.block)?, of_p.block);
        let of_r = p.comm().agree(NodeGraph::new(r.graph(), [coarse, fine]))?;
        let lefts = [Left::Plain(&of_r, r.graph()), Left::Plain(&of_a, a)];
        let plans = Galerkin::new(OPERATION, lefts, &of_p)?;
        let route = &plans.outer.right.link.route;
        let values = (route.incoming_len() + route.outgoing_len()) * plans.inner.block_size();
        let rounds =
            values.div_ceil(room.min(a.device().scratch_budget().div_ceil(size_of::<S>())).max(1));
        let rounds = p.comm().all_reduce(rounds.min(MOST_ROUNDS), usize::max);
        Ok((r, Self::with_plans(a, p.graph(), plans, room, rounds)?))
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
    fn with_plans(
        a: &CrsGraph,
        p: &CrsGraph,
        plans: Galerkin,
        window_len: usize,
        rounds: usize,
    ) -> Result<Self> {
        let (comm, device) = (a.row_map().comm(), a.device());
        let Galerkin { inner, outer, windows, sent, result } = plans;
        let c = CrsGraph::new(comm.agree(result.expanded())?)?;
        let route = &outer.right.link.route;
        let rounds = Rounds::new(device, &outer.factors.right, (route, &sent), rounds)?;
        let outer =
            Outer { factors: outer.factors, pattern: outer.result.pattern, left: outer.left };
        let graphs = [a.clone(), p.clone(), c];
        Ok(Self { graphs, inner, outer, rounds, window_len, windows })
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
        let left = self.outer.left.as_ref().expect("the outer product is transposed");
        let arrived = left.fetch(p.device(), &p.values)?;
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
        let multiplied = self.multiply_by(Values { own: &r.values, received }, a, p, c);
        self.inner.right.link.free_spares();
        self.rounds.free_spares();
        multiplied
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
        let rows_of_p = inner.right.fetch(device, &p.values)?;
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
        let block_size = inner.block_size();
        let received = self.rounds.exchange(block_size, multiply_inner)?;

        c.history.clear();
        let mut multiply_windows = || {
            let values = self.window_len.min(device.scratch_budget() / size_of::<S>());
            let windows = self.windows.of_size(&inner.result.pattern, values / block_size);
            let largest =
                windows.iter().map(|window| window.stretch.blocks.len()).max().unwrap_or(0);
            let mut held = Buffer::for_overwrite(largest * block_size, device)?;
            windows.into_iter().try_for_each(|window| {
                multiply_inner(window.stretch.clone(), &mut held)?;
                let refill = Refill {
                    left,
                    conjugates_left: outer.left.is_some(),
                    right: Values { own: &held, received: received.values() },
                    window: Some(window),
                    rows: Stretch::whole(&outer.pattern),
                };
                product::multiply(device, &outer.factors, &outer.pattern, &refill, &mut c.values)
            })
        };
        comm.agree(multiply_windows())
    }
}

impl fmt::Debug for GalerkinProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GalerkinProduct on {:?}", self.graph())
    }
}
