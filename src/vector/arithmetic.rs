//! Updates, which are local, and totals, which are collective and wait for the GPU.

use num_complex::Complex;

use super::Vector;
use super::totals::{euclidean_norm, largest_over_ranks, sums_over_ranks};
use crate::device::Buffer;
use crate::error::{Result, ensure};
use crate::primitives::dense::{self, Update};
use crate::primitives::sums::Terms;
use crate::scalar::Scalar;

impl<S: Scalar> Vector<S> {
    /// Sets every value.
    pub fn fill(&mut self, value: S) -> Result<()> {
        self.stamp = None;
        self.update(Update::Fill(value))
    }

    /// `self = alpha * self`
    pub fn scale(&mut self, alpha: S) -> Result<()> {
        self.update_multiple(alpha, Update::Scale(alpha))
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
        self.update(Update::Copy(self.operand("Vector::copy_from", x)?))?;
        self.stamp.clone_from(&x.stamp);
        Ok(())
    }

    /// `self = alpha * x + self`
    pub fn axpy(&mut self, alpha: S, x: &Self) -> Result<()> {
        self.update_multiple(
            S::one(),
            Update::Axpby(alpha, self.operand("Vector::axpy", x)?, S::one()),
        )
    }

    /// `self = alpha * x + beta * self`. With a `beta` of zero the old values are not read.
    pub fn axpby(&mut self, alpha: S, x: &Self, beta: S) -> Result<()> {
        self.update_multiple(beta, Update::Axpby(alpha, self.operand("Vector::axpby", x)?, beta))
    }

    /// `self[i] = a[i] * b[i]`
    pub fn assign_product(&mut self, a: &Self, b: &Self) -> Result<()> {
        const OPERATION: &str = "Vector::assign_product";
        self.update(Update::Product(self.operand(OPERATION, a)?, self.operand(OPERATION, b)?))
    }

    /// The sum of `conj(self[i]) * y[i]`. Collective.
    pub fn dot(&self, y: &Self) -> Result<S> {
        self.map.comm().assert_same("Vector::dot");
        let dot = self.products("Vector::dot", &[(self, y)], S::IS_COMPLEX)?[0];
        Ok(S::from_parts(dot.re, dot.im))
    }

    /// The [`dot`](Self::dot) product of each pair, in double precision whatever the scalar, for
    /// the price of one wait for the GPU and one all-reduce. All vectors must be on one map.
    /// Collective.
    pub fn dots(pairs: &[(&Self, &Self)]) -> Result<Vec<Complex<f64>>> {
        let Some(&(first, _)) = pairs.first() else { return Ok(Vec::new()) };
        first.products("Vector::dots", pairs, S::IS_COMPLEX)
    }

    /// The real parts of [`dots`](Self::dots), for half the work if the scalar is complex.
    /// Collective.
    pub(crate) fn real_dots<const N: usize>(pairs: [(&Self, &Self); N]) -> Result<[f64; N]> {
        let dots = pairs[0].0.products("Vector::dots", &pairs, false)?;
        Ok(std::array::from_fn(|k| dots[k].re))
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
        let parts = [Terms::RealParts(&self.values), Terms::ImaginaryParts(&self.values)];
        let count = 1 + usize::from(S::IS_COMPLEX);
        let sums = self.sums(count, Ok(parts[..count].to_vec()))?;
        Ok(S::from_parts(sums[0], sums[count - 1]))
    }

    /// The sum of the absolute values. Collective.
    pub fn norm_1(&self) -> Result<f64> {
        self.map.comm().assert_same("Vector::norm_1");
        Ok(self.sums(1, Ok(vec![Terms::Moduli(&self.values)]))?[0])
    }

    /// The Euclidean norm, without overflow or underflow on the way. Collective.
    pub fn norm_2(&self) -> Result<f64> {
        self.map.comm().assert_same("Vector::norm_2");
        euclidean_norm(self.map.comm(), &self.device, |factor| {
            self.check_summable().map(|()| Terms::Squares(&self.values, factor))
        })
    }

    /// The Euclidean norm of the values times their weights. Collective.
    pub(crate) fn weighted_norm(&self, weights: &Vector<f64>) -> Result<f64> {
        euclidean_norm(self.map.comm(), &self.device, |factor| {
            Ok(Terms::WeightedSquares(&self.values, &weights.values, factor))
        })
    }

    /// The greatest absolute value, or NaN if there is one. Collective.
    pub fn norm_inf(&self) -> Result<f64> {
        self.map.comm().assert_same("Vector::norm_inf");
        largest_over_ranks(self.map.comm(), &self.device, &self.values)
    }

    /// Adds each vector times its weight, in order, in one pass.
    pub(crate) fn add_multiples(
        &mut self,
        weights: impl IntoIterator<Item = S>,
        vectors: &[Self],
    ) -> Result<()> {
        let multiple = |(weight, x)| Ok((weight, self.operand("Vector::axpy", x)?));
        let multiples: Vec<_> =
            weights.into_iter().zip(vectors).map(multiple).collect::<Result<_>>()?;
        dense::add_multiples(&self.device, &mut self.values, &multiples)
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

    /// An update that keeps `factor` times the old values.
    fn update_multiple(&mut self, factor: S, update: Update<'_, S>) -> Result<()> {
        let stamp = self.take_stamp(factor)?;
        self.update(update)?;
        self.renew_stamp(stamp)
    }

    fn update(&mut self, update: Update<'_, S>) -> Result<()> {
        dense::update(&self.device, &mut self.values, update)
    }

    /// The dot products of pairs of vectors like this one.
    fn products(
        &self,
        operation: &str,
        pairs: &[(&Self, &Self)],
        with_imaginary: bool,
    ) -> Result<Vec<Complex<f64>>> {
        let parts = 1 + usize::from(with_imaginary);
        let lists = pairs.iter().try_fold(Vec::new(), |mut lists, &(x, y)| {
            let (x, y) = (self.operand(operation, x)?, self.operand(operation, y)?);
            lists.extend(&[Terms::RealProducts(x, y), Terms::ImaginaryProducts(x, y)][..parts]);
            Ok(lists)
        });
        let sums = self.sums(parts * pairs.len(), lists)?;
        let join = |parts: &[f64]| Complex::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
        Ok(sums.chunks(parts).map(join).collect())
    }

    fn sums(&self, count: usize, lists: Result<Vec<Terms<'_, S>>>) -> Result<Vec<f64>> {
        sums_over_ranks(self.map.comm(), &self.device, count, self.check_summable().and(lists))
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
