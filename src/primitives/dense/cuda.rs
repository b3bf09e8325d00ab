use super::Update;
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::scalar::Scalar;

/// As `multiples_at_once` in `dense.cu`.
const MULTIPLES_AT_ONCE: usize = 8;

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("primitives/dense.cu").scalar::<S>()
}

pub fn update<S: Scalar>(device: &Device, y: &mut Buffer<S>, update: Update<'_, S>) -> Result<()> {
    let len = y.len();
    let (entry, operands): (_, &[&dyn KernelArg]) = match &update {
        Update::Fill(value) => ("fill", &[value]),
        Update::Scale(alpha) => ("scale", &[alpha]),
        Update::Reciprocal => ("reciprocal", &[]),
        Update::ReciprocalOfNonzeros => ("reciprocal_of_nonzeros", &[]),
        Update::ZeroWithin(factor, bounds) => ("zero_within", &[factor, bounds.of_len(len)]),
        Update::Copy(x) => ("copy", &[x.of_len(len)]),
        Update::Axpby(alpha, x, beta) => ("axpby", &[alpha, x.of_len(len), beta]),
        Update::Product(a, b) => ("product", &[a.of_len(len), b.of_len(len)]),
    };
    let arguments = [&[y as &dyn KernelArg, &len], operands].concat();
    // SAFETY: all operands have `len` items.
    unsafe { program::<S>().launch(device, entry, Grid::covering(len), &arguments) }
}

pub fn moduli<S: Scalar>(device: &Device, x: &Buffer<S>, moduli: &mut Buffer<f64>) -> Result<()> {
    let len = moduli.len();
    let arguments: [&dyn KernelArg; _] = [moduli, &len, x.of_len(len)];
    // SAFETY: both operands have `len` items.
    unsafe { program::<S>().launch(device, "moduli", Grid::covering(len), &arguments) }
}

pub fn add_multiples<S: Scalar>(
    device: &Device,
    y: &mut Buffer<S>,
    multiples: &[(S, &Buffer<S>)],
) -> Result<()> {
    let len = y.len();
    multiples.chunks(MULTIPLES_AT_ONCE).try_for_each(|group| {
        let (mut weights, mut arrays) = ([S::zero(); MULTIPLES_AT_ONCE], [0; MULTIPLES_AT_ONCE]);
        for (k, &(weight, x)) in group.iter().enumerate() {
            (weights[k], arrays[k]) = (weight, x.of_len(len).address(0));
        }
        let arguments: [&dyn KernelArg; _] = [y, &len, &weights, &arrays, &group.len()];
        // SAFETY: all operands have `len` items.
        unsafe { program::<S>().launch(device, "add_multiples", Grid::covering(len), &arguments) }
    })
}
