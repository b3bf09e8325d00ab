//! The two passes over the vectors that a CG iteration makes beside its product.
//!
//! The first sums `r · r`, `r · z` and `z · az`, from which a [`Recurrence`] gets `alpha` and
//! `beta`. The second is the step:
//!
//! ```text
//! x += last_alpha p;  p = z + beta p;  ap = az + beta ap;  r -= alpha ap
//! ```
//!
//! So `x` is one step behind `r`. A step may therefore be queued before the host has seen the dot
//! products: if they end the iteration, `x` is the iterate that they belong to.

mod cuda;
mod host;

use bytemuck::{Pod, Zeroable};

use super::sums::BinnedSum;
use crate::device::{Buffer, Device, Lease};
use crate::error::Result;
use crate::scalar::Scalar;

/// The scalars of an iteration, which start at zero. `Recurrence` in `cg.cu` gets the same bits.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Recurrence {
    pub alpha: f64,
    pub last_alpha: f64,
    pub beta: f64,
    pub r_z: f64,
    pub p_ap: f64,
}

impl Recurrence {
    pub fn advance(&mut self, r_z: f64, z_az: f64) {
        let beta = if self.r_z == 0.0 { 0.0 } else { r_z / self.r_z };
        let p_ap = z_az - beta * beta * self.p_ap;
        *self = Self { alpha: r_z / p_ap, last_alpha: self.alpha, beta, r_z, p_ap };
    }
}

/// The vectors of a step, which have one length.
pub(crate) struct Step<'a, S> {
    pub az: &'a Buffer<S>,
    /// `p`, `ap`, `x`, `r` and `z`.
    pub vectors: [&'a mut Buffer<S>; 5],
    /// With this, `z` is `diagonal * r` before and after the step, and the step sums `r · r` and
    /// `r · z` as it goes. Without, `z` is only read.
    pub diagonal: Option<&'a Buffer<S>>,
}

/// What the passes of one run of CG hand to each other.
pub(crate) struct Passes<'a> {
    device: &'a Device,
    sums: Sums,
    /// Whether the last step has left only `z · az` to sum.
    has_summed_r: bool,
}

enum Sums {
    Host([BinnedSum; 3]),
    Cuda(Lease<cuda::PartialSums>),
}

impl<'a> Passes<'a> {
    /// For vectors of `len` items.
    pub fn new(device: &'a Device, len: usize) -> Result<Self> {
        let sums = match device.gpu() {
            None => Sums::Host(Default::default()),
            Some(_) => Sums::Cuda(cuda::PartialSums::lease(device, len)?),
        };
        Ok(Self { device, sums, has_summed_r: false })
    }

    /// Starts the first pass, on `r`, `z` and `az`.
    pub fn start_dots<S: Scalar>(&mut self, vectors: [&Buffer<S>; 3]) -> Result<()> {
        match &mut self.sums {
            Sums::Host(sums) => host::dots(self.device, vectors, self.has_summed_r, sums),
            Sums::Cuda(sums) => sums.start_dots(self.device, vectors, self.has_summed_r)?,
        }
        Ok(())
    }

    /// This rank's dot products. It waits for the first pass, but not for what was queued since.
    pub fn dots(&mut self) -> Result<[BinnedSum; 3]> {
        match &mut self.sums {
            Sums::Host(sums) => Ok(*sums),
            Sums::Cuda(sums) => sums.dots(),
        }
    }

    /// Makes the second pass. Without `scalars`, a GPU uses those of its own dot products.
    pub fn step<S: Scalar>(
        &mut self,
        step: Step<'_, S>,
        scalars: Option<Recurrence>,
    ) -> Result<()> {
        self.has_summed_r = step.diagonal.is_some();
        match &mut self.sums {
            Sums::Host(sums) => {
                *sums = host::step(self.device, step, scalars.expect("the host keeps no scalars"));
                Ok(())
            }
            Sums::Cuda(sums) => sums.step(self.device, step, scalars),
        }
    }
}
