use crate::{Buffer, Device, Result, Scalar};

pub fn conjugate<S: Scalar>(device: &Device, values: &mut Buffer<S>) -> Result<()> {
    device.pool().each_mut(values.on_host_mut(), |_, values| {
        values.iter_mut().for_each(|value| *value = value.conjugate());
    });
    Ok(())
}

pub fn hold<S: Scalar>(
    _: &Device,
    diagonal: &mut Buffer<S>,
    sizes: &Buffer<f64>,
    share: f64,
    sign: f64,
) -> Result<()> {
    for (entry, &size) in diagonal.on_host_mut().iter_mut().zip(sizes.on_host()) {
        if entry.modulus() <= share * size {
            *entry = S::from_real(if size > 0.0 { sign * size } else { sign });
        }
    }
    Ok(())
}
