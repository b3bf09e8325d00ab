//! Division by the diagonal.

use super::Preconditioner;
use super::operator::check_square;
use crate::error::error;
use crate::{Buffer, CrsMatrix, Result, Scalar, Vector};

/// The preconditioner that divides by a diagonal.
///
/// ```
/// use sparsemble::solve::{Jacobi, Preconditioner};
/// use sparsemble::{CrsMatrix, Device, Map, Vector};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let (map, device) = (Map::uniform(comm, 2)?, Device::auto(comm)?);
/// let values = [2.0, -1.0, -1.0, 2.0];
/// let a = CrsMatrix::from_csr(&map, &map, &[0, 2, 4], &[0, 1, 0, 1], &values, &device)?;
/// let (r, mut z) = (Vector::from_fn(&map, &device, |_| 1.0)?, Vector::zeros(&map, &device)?);
/// Jacobi::new(&a)?.apply(&r, &mut z)?;
/// assert_eq!(z.to_vec()?, [0.5, 0.5]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Jacobi<S> {
    inverse: Vector<S>,
}

impl<S: Scalar> Jacobi<S> {
    /// Takes the diagonal of `a`, on its device. A graph's rows are searched only once, so this is
    /// cheap to repeat after each refill. Collective.
    ///
    /// # Errors
    /// `Breakdown`, naming the row, if a diagonal entry is zero, absent or not finite.
    pub fn new(a: &CrsMatrix<S>) -> Result<Self> {
        Self::from_diagonal(&diagonal("Jacobi::new", a)?)
    }

    /// Takes the absolute values of the diagonal of `a`. That is positive definite for any matrix,
    /// as [`minres`](super::minres) needs. A zero, as in a saddle point, is replaced by an estimate
    /// of the Schur complement's diagonal. Collective.
    pub fn absolute(a: &CrsMatrix<S>) -> Result<Self> {
        let diagonal = diagonal("Jacobi::absolute", a)?;
        let (comm, largest) = (diagonal.map().comm(), diagonal.norm_inf()?);
        let mut moduli = comm.agree(diagonal.moduli().and_then(|moduli| moduli.to_vec()))?;
        let vector = |values: Vec<f64>| {
            let (map, device) = (diagonal.map(), diagonal.device());
            let values: Vec<_> = values.into_iter().map(S::from_real).collect();
            let values = Buffer::from_slice(&values, device);
            comm.agree(values.and_then(|values| Vector::from_buffer(map, 1, values, device)))
        };
        if comm.all_reduce(u8::from(moduli.contains(&0.0)), u8::max) == 1 {
            let weight = |&d: &f64| if d > 0.0 { 1.0 / d.sqrt() } else { 0.0 };
            let mut scaled = comm.agree(a.try_clone())?;
            scaled.right_scale(&vector(moduli.iter().map(weight).collect())?)?;
            let sums = comm.agree(scaled.row_sizes().and_then(|sums| sums.to_vec()))?;
            for (d, sum) in moduli.iter_mut().zip(sums).filter(|(d, _)| **d == 0.0) {
                // A row that meets only other zeros of the diagonal has no estimate.
                let is_usable = |&d: &f64| S::from_real(d).modulus().is_normal();
                *d = [sum * sum, largest].into_iter().find(is_usable).unwrap_or(1.0);
            }
        }
        Self::from_diagonal(&vector(moduli)?)
    }

    /// Takes any diagonal, such as one for an operator that has no matrix. Collective.
    pub fn from_diagonal(diagonal: &Vector<S>) -> Result<Self> {
        let comm = diagonal.map().comm();
        let inverse = diagonal.try_clone().and_then(|mut copy| copy.reciprocal().map(|()| copy));
        let inverse = comm.agree(inverse)?;
        if !(inverse.norm_inf()?.is_finite() && diagonal.norm_inf()?.is_finite()) {
            comm.agree(name_bad_row(diagonal, &inverse))?;
        }
        Ok(Self { inverse })
    }
}

impl<S: Scalar> Preconditioner<S> for Jacobi<S> {
    fn apply(&self, r: &Vector<S>, z: &mut Vector<S>) -> Result<()> {
        z.assign_product(&self.inverse, r)
    }

    fn as_diagonal(&self) -> Option<&Vector<S>> {
        Some(&self.inverse)
    }
}

fn diagonal<S: Scalar>(operation: &str, a: &CrsMatrix<S>) -> Result<Vector<S>> {
    a.graph().row_map().comm().agree(check_square(operation, a).and_then(|()| a.diagonal()))
}

fn name_bad_row<S: Scalar>(diagonal: &Vector<S>, inverse: &Vector<S>) -> Result<()> {
    let mut rows = diagonal.map().ids().zip(diagonal.to_vec()?).zip(inverse.to_vec()?);
    match rows.find(|((_, value), inverse)| !(value.modulus() + inverse.modulus()).is_finite()) {
        None => Ok(()),
        Some(((row, value), _)) => Err(error!(
            Breakdown,
            "Jacobi: cannot divide by {value}, the diagonal entry of row {row}; if the matrix is \
             meant to have zeros there, use `Jacobi::absolute`"
        )),
    }
}
