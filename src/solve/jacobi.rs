//! Division by the diagonal.

use super::Preconditioner;
use super::operator::check_square;
use crate::error::error;
use crate::{Buffer, CrsMatrix, Result, Scalar, Vector};

/// The preconditioner that divides by a diagonal.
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

    /// Takes the absolute values of the diagonal of `a`, and the largest of them in place of a
    /// zero. That is positive definite for any matrix, as [`minres`](super::minres) needs.
    /// Collective.
    pub fn absolute(a: &CrsMatrix<S>) -> Result<Self> {
        let diagonal = diagonal("Jacobi::absolute", a)?;
        let (map, device, largest) = (diagonal.map(), diagonal.device(), diagonal.norm_inf()?);
        let for_zero = if largest.is_normal() { largest } else { 1.0 };
        let positive = |d: &S| S::from_real(if d.is_zero() { for_zero } else { d.modulus() });
        let moduli = diagonal.values().host().and_then(|values| {
            let moduli: Vec<_> = values.iter().map(positive).collect();
            Vector::from_buffer(map, 1, Buffer::from_slice(&moduli, device)?, device)
        });
        Self::from_diagonal(&map.comm().agree(moduli)?)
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
