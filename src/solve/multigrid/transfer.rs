//! The way from a level to the next coarser one, and back.

use std::sync::{Mutex, PoisonError};

use super::inverses::negligible;
use super::smoother::Smoother;
use super::{comm_of, prepare};
use crate::primitives::dense;
use crate::{Buffer, CrsMatrix, GalerkinProduct, MatrixProduct, Op, Result, Scalar, Vector};

pub(super) struct Transfer<S> {
    prolongator: CrsMatrix<S>,
    galerkin: GalerkinProduct,
    /// The coarse right-hand side and solution.
    work: Mutex<[Vector<S>; 2]>,
}

impl<S: Scalar> Transfer<S> {
    /// With the prolongator (I - ω D⁻¹ A) `tentative`. Collective.
    pub fn smoothed(
        a: &CrsMatrix<S>,
        smoother: &Smoother<S>,
        tentative: &CrsMatrix<S>,
    ) -> Result<Self> {
        let comm = comm_of(a);
        let mut prolongator = product(&smoother.inverse, &product(a, tentative)?)?;
        let tentative = tentative.copy_onto(prolongator.graph())?;
        let damping = S::from_real(-4.0 / 3.0 / smoother.largest_eigenvalue);
        comm.agree(
            prolongator.scale(damping).and_then(|()| prolongator.axpy(S::one(), &tentative)),
        )?;
        drop(tentative);
        Self::new(a, prolongator)
    }

    /// Collective.
    pub fn new(a: &CrsMatrix<S>, prolongator: CrsMatrix<S>) -> Result<Self> {
        let graph = prolongator.graph();
        let (galerkin, transposed) = (GalerkinProduct::new(a.graph(), graph)?, graph.transposed()?);
        prepare(&prolongator)?;
        let allocate = || {
            // For the restrictions in a cycle, and that of the sizes in `coarsen`.
            transposed.link.channel::<S>(1)?;
            transposed.link.channel::<f64>(1)?;
            let zeros = || Vector::zeros(graph.domain_map(), graph.device());
            Ok(Mutex::new([zeros()?, zeros()?]))
        };
        let work = comm_of(a).agree(allocate())?;
        Ok(Self { prolongator, galerkin, work })
    }

    /// The coarse matrix. Collective.
    pub fn coarsen(&self, a: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
        let mut coarse = comm_of(a).agree(CrsMatrix::zeros(self.galerkin.graph()))?;
        self.galerkin.multiply(a, &self.prolongator, &mut coarse)?;
        self.hold_floating_rows(a, &mut coarse).map(|()| coarse)
    }

    /// A body that nothing holds may become one aggregate, whose rows then have only rounding errors.
    /// Their diagonal entries get the size of the fine ones. Collective.
    fn hold_floating_rows(&self, a: &CrsMatrix<S>, coarse: &mut CrsMatrix<S>) -> Result<()> {
        let (comm, graph, device) = (comm_of(a), self.prolongator.graph(), a.device());
        let allocate = || {
            let mut moduli = Buffer::for_overwrite(graph.columns().len(), device)?;
            dense::moduli(device, self.prolongator.values(), &mut moduli)?;
            let (fine, sizes) = (a.diagonal()?, Vector::zeros(graph.domain_map(), device)?);
            Ok((CrsMatrix::from_buffer(graph, moduli)?, fine.moduli()?, fine, sizes))
        };
        let (moduli, fine_sizes, fine, mut sizes) = comm.agree(allocate())?;
        moduli.apply_general(Op::Transpose, 1.0, &fine_sizes, 0.0, &mut sizes)?;
        let sign = fine.sum()?.parts()[0].signum();
        let held = || {
            let hold = |(d, size): (S, f64)| match d.modulus() > negligible::<S>() * size {
                true => d,
                false => S::from_real(if size > 0.0 { sign * size } else { sign }),
            };
            let values = coarse.diagonal()?.to_vec()?.into_iter().zip(sizes.to_vec()?).map(hold);
            Vector::from_buffer(sizes.map(), 1, Buffer::from_vec(values.collect(), device)?, device)
        };
        let diagonal = comm.agree(held())?;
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
        self.prolongator.apply_general(Op::ConjugateTranspose, S::one(), residual, S::zero(), b)?;
        solve(b, correction)?;
        self.prolongator.apply_general(Op::Plain, S::one(), correction, S::one(), x)
    }
}

/// Collective.
fn product<S: Scalar>(a: &CrsMatrix<S>, b: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
    let plan = MatrixProduct::new(Op::Plain, a.graph(), b.graph())?;
    let mut c = comm_of(a).agree(CrsMatrix::zeros(plan.graph()))?;
    plan.multiply(a, b, &mut c).map(|()| c)
}
