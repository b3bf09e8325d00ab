//! Hashes by which a matrix or a vector is known again. The values stay on their device, and
//! hashes from different devices cannot be compared.

use xxhash_rust::xxh3::xxh3_64;

use crate::cuda::{Grid, KernelArg, Program};
use crate::fem::Space;
use crate::{Buffer, CrsMatrix, Device, Result, Vector};

/// An irregular vector. A matrix is known by its product with it.
pub(super) struct Probe(Vector<f64>);

impl Probe {
    /// Collective.
    pub fn new(space: &Space) -> Result<Self> {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let (map, device) = (space.map(), space.device());
        let fill = || {
            if !device.is_cuda() {
                let irregular =
                    |id: u64| 0.5 + id.wrapping_mul(GOLDEN_RATIO) as f64 / u64::MAX as f64;
                return Vector::from_fn(map, device, irregular);
            }
            let (len, values) = (map.len(), Buffer::zeros(map.len(), device)?);
            // SAFETY: there are `len` values.
            unsafe { launch("fill_irregular", len, device, &[&values, &len, &map.comm().rank()]) }?;
            Vector::from_buffer(map, 1, values, device)
        };
        map.comm().agree(fill()).map(Self)
    }

    /// Collective.
    pub fn fingerprint(&self, a: &CrsMatrix<f64>) -> Result<u64> {
        let map = self.0.map();
        let mut product = map.comm().agree(Vector::zeros(map, self.0.device()))?;
        a.apply(&self.0, &mut product)?;
        fingerprint(&product)
    }
}

/// A hash of all ranks' values. Collective.
pub(super) fn fingerprint(vector: &Vector<f64>) -> Result<u64> {
    let (comm, device, values) = (vector.map().comm(), vector.device(), vector.values());
    let hash = || {
        if let Some(values) = values.as_slice() {
            return Ok(xxh3_64(bytemuck::cast_slice(values)));
        }
        let (len, sum) = (values.len(), Buffer::<u64>::zeros(1, device)?);
        // SAFETY: there are `len` values and one sum.
        unsafe { launch("add_hashes", len, device, &[values, &len, &sum]) }?;
        Ok(sum.to_vec()?[0])
    };
    let own = comm.agree(hash())?;
    Ok(comm.all_reduce(own.rotate_left(comm.rank() as u32), u64::wrapping_add))
}

/// # Safety
/// The arguments must suit the kernel.
unsafe fn launch(
    entry: &str,
    len: usize,
    device: &Device,
    arguments: &[&dyn KernelArg],
) -> Result<()> {
    const MOST_THREADS: usize = 1 << 16;
    let source = include_str!("../../../kernels/fem/fingerprint.cu");
    let kernel = Program::new("fingerprint.cu", source).kernel(entry, device)?;
    // SAFETY: the caller's promise.
    unsafe { kernel.launch(Grid::covering(len.min(MOST_THREADS)), arguments) }
}
