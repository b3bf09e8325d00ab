//! Updates, which are local, and totals, which are collective and wait for the GPU.

use num_complex::Complex;

use super::Vector;
use crate::comm::Comm;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::local::dense::{self, Total, Update};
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
        let [real, imaginary] = self.total(self.operand("Vector::dot", y).map(Total::Dot))?;
        Ok(S::from_parts(real, imaginary))
    }

    /// The [`dot`](Self::dot) product of each pair, in double precision whatever the scalar, for
    /// the price of one wait for the GPU and one all-reduce. All vectors must be on one map.
    /// Collective.
    pub fn dots(pairs: &[(&Self, &Self)]) -> Result<Vec<Complex<f64>>> {
        let Some(&(first, _)) = pairs.first() else { return Ok(Vec::new()) };
        first.once_each()?;
        let operand = |x| first.operand("Vector::dots", x);
        let buffers: Result<Vec<_>> =
            pairs.iter().map(|&(x, y)| Ok([operand(x)?, operand(y)?])).collect();
        let own = buffers.and_then(|buffers| dense::dots(&first.device, &buffers));

        // The last sum counts the ranks that failed.
        let mut sums = own.clone().unwrap_or_else(|_| vec![[0.0; 2]; pairs.len()]);
        sums.push([f64::from(own.is_err()); 2]);
        first.map.comm().all_reduce_each(&mut sums, |a, b| [a[0] + b[0], a[1] + b[1]]);
        if sums.pop() != Some([0.0; 2]) {
            first.map.comm().agree(own)?;
        }
        Ok(sums.into_iter().map(|[real, imaginary]| Complex::new(real, imaginary)).collect())
    }

    /// The sum of the values. Collective.
    pub fn sum(&self) -> Result<S> {
        let [real, imaginary] = self.total(Ok(Total::Sum))?;
        Ok(S::from_parts(real, imaginary))
    }

    /// The sum of the absolute values. Collective.
    pub fn norm_1(&self) -> Result<f64> {
        Ok(self.total(Ok(Total::Moduli))?[0])
    }

    /// The Euclidean norm, without overflow or underflow on the way. Collective.
    pub fn norm_2(&self) -> Result<f64> {
        self.map.comm().euclidean_norm(&self.device, self.once_each()?)
    }

    /// The greatest absolute value, or NaN if there is one. Collective.
    pub fn norm_inf(&self) -> Result<f64> {
        Ok(self.map.comm().total(&self.device, &self.values, Ok(Total::Largest))?[0])
    }

    fn update(&mut self, update: Update<'_, S>) -> Result<()> {
        dense::update(&self.device, &mut self.values, update)
    }

    fn total(&self, total: Result<Total<'_, S>>) -> Result<[f64; 2]> {
        self.map.comm().total(&self.device, self.once_each()?, total)
    }

    /// The values, unless a sum over them would count some ids twice.
    fn once_each(&self) -> Result<&Buffer<S>> {
        match self.map.check_one_to_one("a vector's sum, dot product or norm", "vector's") {
            Ok(()) => Ok(&self.values),
            overlapping => self.map.comm().agree(overlapping).map(|()| &self.values),
        }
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

/// Totals over all ranks' arrays.
impl Comm {
    /// A failure travels with the sum, so that success costs no second round of messages.
    pub(crate) fn total<S: Scalar>(
        &self,
        device: &Device,
        x: &Buffer<S>,
        total: Result<Total<'_, S>>,
    ) -> Result<[f64; 2]> {
        let kind = total.clone().unwrap_or(Total::Sum);
        let own = total.and_then(|total| dense::total(device, x, total));
        let parts = [own.clone().unwrap_or_default(), [f64::from(own.is_err()); 2]];
        let [joined, [failures, _]] =
            self.all_reduce(parts, |a, b| [kind.join(a[0], b[0]), [a[1][0] + b[1][0]; 2]]);
        if failures > 0.0 { self.agree(own) } else { Ok(joined) }
    }

    pub(crate) fn euclidean_norm<S: Scalar>(&self, device: &Device, x: &Buffer<S>) -> Result<f64> {
        // Powers of two, so that scaling is exact: about 1e-271 and 1e180.
        const SMALLEST_SAFE_SUM: f64 = f64::from_bits((1023 - 900) << 52);
        const RESCALE: f64 = f64::from_bits((1023 + 600) << 52);
        let squares = |scale| self.total(device, x, Ok(Total::Squares(scale))).map(|[sum, _]| sum);
        let scale = match squares(1.0)? {
            f64::INFINITY => 1.0 / RESCALE,
            sum if sum < SMALLEST_SAFE_SUM => RESCALE,
            sum => return Ok(sum.sqrt()),
        };
        Ok(squares(scale)?.sqrt() / scale)
    }
}
