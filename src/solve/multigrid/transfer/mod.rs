//! The way from a level to the next coarser one, and back.

mod cuda;
mod host;

use std::sync::{Mutex, PoisonError};

use super::common::negligible;
use super::stopwatch::Stopwatch;
use super::{comm_of, prepare};
use crate::device::back_ends;
use crate::{Buffer, CrsGraph, CrsMatrix, GalerkinProduct, Op, Result, Scalar, Vector};

/// The bound on the rounding errors of a restriction is about this many times its terms' moduli.
const GROWTH_IN_BOUND: f64 = 16.0;

pub(super) struct Transfer<S> {
    prolongator: CrsMatrix<S>,
    /// Its adjoint, which takes no more memory than the plan of transposed products and is faster.
    restriction: CrsMatrix<S>,
    galerkin: GalerkinProduct,
    /// The coarse right-hand side and solution.
    work: Mutex<[Vector<S>; 2]>,
}

impl<S: Scalar> Transfer<S> {
    /// Coarsening takes scratch memory for about `room` values. Collective.
    pub fn new(
        a: &CrsMatrix<S>,
        prolongator: CrsMatrix<S>,
        room: usize,
        watch: &mut Stopwatch,
    ) -> Result<Self> {
        let (comm, graph, device) = (comm_of(a), prolongator.graph(), a.device());
        let (mut restriction, galerkin) =
            GalerkinProduct::with_transpose(a.graph(), &prolongator, room)?;
        watch.lap("coarse graph");
        if S::IS_COMPLEX {
            comm.agree(conjugate(device, &mut restriction.values))?;
        }
        prepare(&prolongator)?;
        prepare(&restriction)?;
        let zeros = || Vector::zeros(graph.domain_map(), device);
        let work = Mutex::new([comm.agree(zeros())?, comm.agree(zeros())?]);
        watch.lap("restriction");
        Ok(Self { prolongator, restriction, galerkin, work })
    }

    pub fn coarse_graph(&self) -> &CrsGraph {
        self.galerkin.graph()
    }

    /// Overwrites the coarse matrix. Collective.
    pub fn coarsen(
        &self,
        a: &CrsMatrix<S>,
        coarse: &mut CrsMatrix<S>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        self.galerkin.multiply_with([&self.restriction, a, &self.prolongator], coarse)?;
        watch.lap("coarse values");
        self.hold_floating_rows(a, coarse).inspect(|()| watch.lap("floating rows"))
    }

    /// A body that nothing holds may become one aggregate, whose rows then have only rounding errors.
    /// Their diagonal entries get the size of the fine ones, and those of empty rows a unit.
    /// Collective.
    fn hold_floating_rows(&self, a: &CrsMatrix<S>, coarse: &mut CrsMatrix<S>) -> Result<()> {
        let (comm, share) = (comm_of(a), negligible::<S>() / GROWTH_IN_BOUND);
        let (fine, mut diagonal) = (comm.agree(a.diagonal())?, comm.agree(coarse.diagonal())?);
        let (sizes, sign) =
            (self.restriction.rounding_errors(&fine)?, fine.sum()?.parts()[0].signum());
        comm.agree(hold(a.device(), &mut diagonal.values, sizes.values(), share, sign))?;
        coarse.replace_diagonal(&diagonal)
    }

    /// Adds to `x` the correction that `solve` finds on the coarse level. Collective.
    pub fn correct(
        &self,
        residual: &Vector<S>,
        x: &mut Vector<S>,
        solve: impl FnOnce(&Vector<S>, &mut Vector<S>) -> Result<()>,
    ) -> Result<()> {
        let [b, correction] = &mut *self.work.lock().unwrap_or_else(PoisonError::into_inner);
        self.restriction.apply(residual, b)?;
        solve(b, correction)?;
        self.prolongator.apply_general(Op::Plain, S::one(), correction, S::one(), x)
    }
}

back_ends! {
    fn conjugate<S: Scalar>(device, values: &mut Buffer<S>) -> Result<()>;

    /// Replaces each entry that is at most `share` of its size by that size, or by one, with a `sign`.
    fn hold<S: Scalar>(device, diagonal: &mut Buffer<S>, sizes: &Buffer<f64>, share: f64, sign: f64) -> Result<()>;
}
