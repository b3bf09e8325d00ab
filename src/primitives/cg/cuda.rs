use bytemuck::{Pod, Zeroable};

use super::{Recurrence, Step};
use crate::device::cuda::{Event, Grid, KernelArg, Pinned, Program, kernel_file};
use crate::device::{Buffer, Device, Lease};
use crate::error::Result;
use crate::primitives::sums::{BinnedSum, blocks_for};
use crate::scalar::Scalar;

/// `State` in `cg.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct State {
    scalars: Recurrence,
    finished_blocks: u64,
}

/// `Total` in `cg.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Total {
    carries: [i64; 4],
    rests: [i64; 4],
}

const _: () = assert!(size_of::<State>() == 48 && size_of::<Total>() == 64);

/// What a GPU keeps from one pass to the next.
pub struct PartialSums {
    state: Buffer<State>,
    /// Each block's part of each dot product.
    parts: Buffer<[i64; 4]>,
    totals: Pinned<Total>,
    are_summed: Event,
    len: usize,
}

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("primitives/cg.cu").scalar::<S>()
}

/// Even without items, a block must write the totals.
fn blocks(len: usize) -> usize {
    blocks_for(len, 1).max(1)
}

impl PartialSums {
    pub fn lease(device: &Device, len: usize) -> Result<Lease<Self>> {
        let gpu = device.gpu().expect("a CUDA back end was given the host");
        let make = || -> Result<_> {
            Ok(Self {
                state: Buffer::for_overwrite(1, device)?,
                parts: Buffer::for_overwrite(3 * blocks(len).next_power_of_two(), device)?,
                totals: Pinned::zeros(gpu, 3)?,
                are_summed: Event::new(gpu)?,
                len,
            })
        };
        let fits = |sums: &Self| sums.parts.len() >= 3 * blocks(len);
        let mut sums = device.spares().lease(fits, make)?;
        sums.len = len;
        sums.state.set_zero().map(|()| sums)
    }

    pub fn start_dots<S: Scalar>(
        &mut self,
        device: &Device,
        vectors: [&Buffer<S>; 3],
        has_summed_r: bool,
    ) -> Result<()> {
        let (len, totals) = (self.len, self.totals.address(0));
        let [r, z, az] = vectors.map(|vector| vector.of_len(len));
        let entry = if has_summed_r { "last_dot" } else { "all_dots" };
        let arguments: [&dyn KernelArg; _] = [&len, r, z, az, &self.parts, &self.state, &totals];
        // SAFETY: all vectors have `len` items, and there are three parts for each block.
        unsafe { program::<S>().launch(device, entry, Grid::blocks(blocks(len)), &arguments) }?;
        self.are_summed.record()
    }

    pub fn dots(&mut self) -> Result<[BinnedSum; 3]> {
        self.are_summed.wait()?;
        Ok(std::array::from_fn(|k| {
            let Total { carries: [top, carries @ ..], rests: [_, rests @ ..] } =
                self.totals.items()[k];
            BinnedSum::with_carries(top, carries, rests)
        }))
    }

    pub fn step<S: Scalar>(
        &mut self,
        device: &Device,
        Step { az, vectors, diagonal }: Step<'_, S>,
        scalars: Option<Recurrence>,
    ) -> Result<()> {
        let (len, given) = (self.len, scalars.unwrap_or_default());
        let kept = if scalars.is_none() { self.state.address(0) } else { 0 };
        let ([p, ap, x, r, z], az) = (vectors.map(|vector| vector.of_len(len)), az.of_len(len));
        let entry = if diagonal.is_some() { "step_with_diagonal" } else { "plain_step" };
        let diagonal = diagonal.map_or(0, |diagonal| diagonal.of_len(len).address(0));
        let arguments: [&dyn KernelArg; _] =
            [&len, &given, &kept, az, &diagonal, p, ap, x, r, z, &self.parts];
        // SAFETY: as in `start_dots`.
        unsafe { program::<S>().launch(device, entry, Grid::blocks(blocks(len)), &arguments) }
    }
}
