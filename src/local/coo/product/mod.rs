//! Arithmetic straight on a coordinate list, with no sorted or widened copy.

mod cuda;
mod host;

use super::Coo;
use crate::device::Buffer;
use crate::device::back_ends;
use crate::error::{Result, ensure};
use crate::local::Index;
use crate::scalar::Scalar;

impl<I: Index> Coo<'_, I> {
    /// `y = A * x`, where `A` has these `values`, and repeats add up.
    ///
    /// The bits are the same on every run, except on a GPU for a list whose rows do not ascend:
    /// there the sums are atomic.
    pub fn multiply<S: Scalar>(
        &self,
        values: &Buffer<S>,
        x: &Buffer<S>,
        y: &mut Buffer<S>,
    ) -> Result<()> {
        const OPERATION: &str = "Coo::multiply";
        self.check_operand(OPERATION, "`values`", values, self.len())?;
        self.check_operand(OPERATION, "`x`", x, self.width)?;
        self.check_operand(OPERATION, "`y`", y, self.height)?;
        multiply(&self.device, self, values, Some(x), y)
    }

    /// The sum of the `values` in each row, taken as by [`multiply`](Self::multiply).
    pub fn degrees<S: Scalar>(&self, values: &Buffer<S>) -> Result<Buffer<S>> {
        self.check_operand("Coo::degrees", "`values`", values, self.len())?;
        let mut degrees = Buffer::for_overwrite(self.height, &self.device)?;
        multiply(&self.device, self, values, None, &mut degrees)?;
        Ok(degrees)
    }

    /// `A = F * A * F` for the diagonal matrix of `factors`. A real symmetric matrix stays so, exactly.
    pub fn scale_symmetric<S: Scalar>(
        &self,
        values: &mut Buffer<S>,
        factors: &Buffer<S>,
    ) -> Result<()> {
        const OPERATION: &str = "Coo::scale_symmetric";
        let [height, width] = self.shape();
        ensure!(
            height == width,
            "{OPERATION}: the matrix is {height} by {width}, but must be square"
        );
        self.check_operand(OPERATION, "`values`", values, self.len())?;
        self.check_operand(OPERATION, "`factors`", factors, height)?;
        scale(&self.device, self, values, factors)
    }
}

back_ends! {
    /// An `x` of `None` stands for all ones.
    fn multiply<I: Index, S: Scalar>(
        device, coo: &Coo<'_, I>, values: &Buffer<S>, x: Option<&Buffer<S>>, y: &mut Buffer<S>,
    ) -> Result<()>;

    fn scale<I: Index, S: Scalar>(device, coo: &Coo<'_, I>, values: &mut Buffer<S>, factors: &Buffer<S>) -> Result<()>;
}
