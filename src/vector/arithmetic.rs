//! Updates, which are local, and totals, which are collective and wait for the GPU.

use num_complex::Complex;

use super::Vector;
use super::totals::{euclidean_norm, reduce_or_agree, total_over_ranks};
use crate::device::Buffer;
use crate::error::Result;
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

    /// Replaces each value by its reciprocal.
    pub fn reciprocal(&mut self) -> Result<()> {
        self.update(Update::Reciprocal)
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
