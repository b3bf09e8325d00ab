//! The levels, the cycle through them, and their update.

use super::common::Rows;
use super::smoother::Smoother;
use super::stopwatch::Stopwatch;
use super::transfer::Transfer;
use super::{COARSEST_ROWS, inverses};
use crate::{CrsMatrix, Result, Scalar, Vector};

pub(super) struct Level<S> {
    /// None on the finest level, unless the user's matrix had to be widened.
    pub own: Option<CrsMatrix<S>>,
    pub solver: Solver<S>,
    /// To the next level, if there is one.
    pub transfer: Option<Transfer<S>>,
}

pub(super) enum Solver<S> {
    Inverse(CrsMatrix<S>),
    Smoother(Box<Smoother<S>>),
}

impl<S: Scalar> Solver<S> {
    /// Collective.
    pub fn new(
        a: &CrsMatrix<S>,
        rows: &Rows<S>,
        node_size: usize,
        watch: &mut Stopwatch,
    ) -> Result<Self> {
        if a.graph().row_map().global_len() <= COARSEST_ROWS {
            inverses::of_matrix(a, rows).map(Self::Inverse).inspect(|_| watch.lap("inverse"))
        } else {
            let smoother = Smoother::new(a, rows, node_size).inspect(|_| watch.lap("smoother"))?;
            Ok(Self::Smoother(Box::new(smoother)))
        }
    }
}

/// One V-cycle from a zero `x`, on the first of the `levels`. Collective.
pub(super) fn cycle<S: Scalar>(
    levels: &[Level<S>],
    finest: &CrsMatrix<S>,
    b: &Vector<S>,
    x: &mut Vector<S>,
) -> Result<()> {
    let Level { own, solver, transfer, .. } = &levels[0];
    let smoother = match solver {
        Solver::Inverse(inverse) => return inverse.apply(b, x),
        Solver::Smoother(smoother) => smoother,
    };
    smoother.around(own.as_ref().unwrap_or(finest), b, x, |residual, x| match transfer {
        Some(transfer) => transfer.correct(residual, x, |b, x| cycle(&levels[1..], finest, b, x)),
        None => Ok(()),
    })
}

/// Gives the smoothers their vectors, once no level is left to coarsen. Collective.
pub(super) fn make_ready<S: Scalar>(levels: &mut [Level<S>], finest: &CrsMatrix<S>) -> Result<()> {
    levels.iter_mut().try_for_each(|Level { own, solver, .. }| match solver {
        Solver::Inverse(_) => Ok(()),
        Solver::Smoother(smoother) => smoother.make_ready(own.as_ref().unwrap_or(finest)),
    })
}

/// Renews all that depends on the values of the `finest` matrix, in place. Collective.
pub(super) fn update<S: Scalar>(
    mut levels: &mut [Level<S>],
    finest: &CrsMatrix<S>,
    watch: &mut Stopwatch,
) -> Result<()> {
    if let Some(widened) = &mut levels[0].own {
        *widened = finest.copy_onto(widened.graph())?;
    }
    while let [Level { own, solver, transfer }, coarser @ ..] = levels {
        let a = own.as_ref().unwrap_or(finest);
        match solver {
            Solver::Inverse(old) => {
                *old = inverses::of_matrix(a, &Rows::of(a)?).inspect(|_| watch.lap("inverse"))?
            }
            Solver::Smoother(old) => {
                old.update(a, Rows::of(a)?).inspect(|()| watch.lap("smoother"))?
            }
        }
        if let (Some(transfer), [Level { own: Some(coarse), .. }, ..]) = (transfer, &mut *coarser) {
            transfer.coarsen(a, coarse, watch)?;
        }
        levels = coarser;
        watch.level += 1;
    }
    Ok(())
}
