//! Updates, which are local, and totals, which are collective and wait for the GPU.

use num_complex::Complex;

use super::Vector;
use super::totals::{euclidean_norm, reduce_or_agree, total_over_ranks};
use crate::device::Buffer;
use crate::error::{Result, ensure};
use crate::primitives::dense::{self, Total, Update};
use crate::scalar::Scalar;

impl<S: Scalar> Vector<S> {
    /// Sets every value.
    pub fn fill(&mut self, value: S) -> Result<()> {
        self.update(Update::Fill(value))
    }

    /// `self = alpha * self`
    pub fn scale(&mut self, alpha: S) -> Result<()> {
        self.update(Update::Scale(alpha))
    }

    /// Replaces each value by its reciprocal. That of a zero is not finite.
    pub fn reciprocal(&mut self) -> Result<()> {
        self.update(Update::Reciprocal)
    }

    /// Replaces each value but zero by its reciprocal, as PETSc's `VecReciprocal` does.
    pub fn reciprocal_of_nonzeros(&mut self) -> Result<()> {
        self.update(Update::ReciprocalOfNonzeros)
    }

    /// `self = x`
    pub fn copy_from(&mut self, x: &Self) -> Result<()> {
        self.update(Update::Copy(self.operand("Vector::copy_from", x)?))
    }

    /// `self = alpha * x + self`
    pub fn axpy(&mut self, alpha: S, x: &Self) -> Result<()> {
        self.update(Update::Axpby(alpha, self.operand("Vector::axpy", x)?, S::one()))
    }

    /// `self = alpha * x + beta * self`. With a `beta` of zero the old values are not read.
    pub fn axpby(&mut self, alpha: S, x: &Self, beta: S) -> Result<()> {
        self.update(Update::Axpby(alpha, self.operand("Vector::axpby", x)?, beta))
    }

    /// `self[i] = a[i] * b[i]`
    pub fn assign_product(&mut self, a: &Self, b: &Self) -> Result<()> {
        const OPERATION: &str = "Vector::assign_product";
        self.update(Update::Product(self.operand(OPERATION, a)?, self.operand(OPERATION, b)?))
    }

    /// The sum of `conj(self[i]) * y[i]`. Collective.
    pub fn dot(&self, y: &Self) -> Result<S> {
        self.map.comm().assert_same("Vector::dot");
        let [real, imaginary] = self.total(self.operand("Vector::dot", y).map(Total::Dot))?;
        Ok(S::from_parts(real, imaginary))
    }

    /// The [`dot`](Self::dot) product of each pair, in double precision whatever the scalar, for
    /// the price of one wait for the GPU and one all-reduce. All vectors must be on one map.
    /// Collective.
    pub fn dots(pairs: &[(&Self, &Self)]) -> Result<Vec<Complex<f64>>> {
        let Some(&(first, _)) = pairs.first() else { return Ok(Vec::new()) };

        let operand = |x| first.operand("Vector::dots", x);
        let buffers: Result<Vec<_>> =
            pairs.iter().map(|&(x, y)| Ok([operand(x)?, operand(y)?])).collect();
        let own = first
            .check_summable()
            .and(buffers)
            .and_then(|buffers| dense::dots(&first.device, &buffers));

        let sums = reduce_or_agree(first.map.comm(), own, pairs.len(), Total::<S>::Sum)?;
        Ok(sums.into_iter().map(|[real, imaginary]| Complex::new(real, imaginary)).collect())
    }

    /// The [`dot`](Self::dot) product of each column with the same column of `y`, as Tpetra's
    /// `MultiVector::dot` gives. Collective.
    pub fn column_dots(&self, y: &Self) -> Result<Vec<S>> {
        let comm = self.map.comm();
        let [fewest, most] = comm.extremes(self.columns as u64);
        let check = || {
            ensure!(
                fewest == most,
                "Vector::column_dots: the ranks have from {fewest} to {most} columns; give all the same number"
            );
            self.operand("Vector::column_dots", y)
        };
        comm.agree(check())?;
        let dot = |k| comm.agree(self.column(k))?.dot(&comm.agree(y.column(k))?);
        (0..self.columns).map(dot).collect()
    }

    /// The sum of the values. Collective.
    pub fn sum(&self) -> Result<S> {
        self.map.comm().assert_same("Vector::sum");
        let [real, imaginary] = self.total(Ok(Total::Sum))?;
        Ok(S::from_parts(real, imaginary))
    }

    /// The sum of the absolute values. Collective.
    pub fn norm_1(&self) -> Result<f64> {
        self.map.comm().assert_same("Vector::norm_1");
        Ok(self.total(Ok(Total::Moduli))?[0])
    }

    /// The Euclidean norm, without overflow or underflow on the way. Collective.
    pub fn norm_2(&self) -> Result<f64> {
        self.map.comm().assert_same("Vector::norm_2");
        euclidean_norm(|squares| self.total(Ok(squares)))
    }

    /// The greatest absolute value, or NaN if there is one. Collective.
    pub fn norm_inf(&self) -> Result<f64> {
        self.map.comm().assert_same("Vector::norm_inf");
        Ok(total_over_ranks(self.map.comm(), &self.device, &self.values, Ok(Total::Largest))?[0])
    }

    /// The absolute values.
    pub(crate) fn moduli(&self) -> Result<Vector<f64>> {
        let mut moduli = Buffer::for_overwrite(self.values.len(), &self.device)?;
        dense::moduli(&self.device, &self.values, &mut moduli)?;
        Vector::from_buffer(&self.map, self.columns, moduli, &self.device)
    }

    /// Zeroes each value whose modulus is at most `factor` times its bound.
    pub(crate) fn zero_within(&mut self, factor: f64, bounds: &Vector<f64>) -> Result<()> {
        self.update(Update::ZeroWithin(factor, &bounds.values))
    }

    fn update(&mut self, update: Update<'_, S>) -> Result<()> {
        dense::update(&self.device, &mut self.values, update)
    }

    fn total(&self, total: Result<Total<'_, S>>) -> Result<[f64; 2]> {
        total_over_ranks(
            self.map.comm(),
            &self.device,
            &self.values,
            self.check_summable().and(total),
        )
    }

    /// A sum over an overlapping map would count some ids twice.
    fn check_summable(&self) -> Result<()> {
        self.map.check_one_to_one("a vector's sum, dot product or norm", "vector's")
    }

    fn operand<'a>(&self, operation: &str, x: &'a Self) -> Result<&'a Buffer<S>> {
        x.check_fits(
            operation,
            "the other vector",
            ("this vector's map", &self.map),
            self.columns,
            &self.device,
        )?;
        Ok(&x.values)
    }
}
