//! Devices, and the order of work between their stream and the caller's.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use sparsemble::{Comm, Device, Result};

use crate::handle::{CommHandle, Content, DeviceHandle, Handle};
use crate::status::{Status, count, give, guard, required};

#[derive(Clone)]
pub(crate) struct Place(pub Device);

impl Content for Place {
    const KIND: &'static str = "a device";
}

impl Place {
    /// The device of `handle`, or `own` if that is null.
    pub fn or(handle: &DeviceHandle, own: &Device) -> Result<Device> {
        if handle.is_null() { Ok(own.clone()) } else { Ok(handle.get::<Self>("device")?.0) }
    }
}

/// What a device is.
#[repr(C)]
pub struct DeviceInfo {
    /// The GPU's number, as cudaSetDevice wants it, or -1 for the host.
    gpu: c_int,
    threads: c_int,
    /// The limit on the scratch memory of one call.
    scratch_bytes: i64,
    /// The cudaStream_t that all work is queued on.
    stream: *mut c_void,
}

fn create<T>(
    comm: &CommHandle,
    device: Option<&mut DeviceHandle>,
    argument: Result<T>,
    open: impl FnOnce(&Comm, T) -> Result<Device>,
) -> Result<()> {
    let place = Handle::clear("device", device);
    let (place, argument) = comm.agree("comm", || Ok((place?, argument?)))?;
    let comm = comm.comm("comm")?;
    *place = Handle::new(comm, Place(open(comm, argument)?));
    Ok(())
}

/// The host. Ranks that may run on the same cores divide them, but after a plain MPI_Init a rank
/// has one thread. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_host(
    comm: CommHandle,
    device: Option<&mut DeviceHandle>,
) -> Status {
    guard(|| create(&comm, device, Ok(()), |comm, ()| Device::host(comm)))
}

/// A GPU if every rank has one, else the host. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_auto(
    comm: CommHandle,
    device: Option<&mut DeviceHandle>,
) -> Status {
    guard(|| create(&comm, device, Ok(()), |comm, ()| Device::auto(comm)))
}

/// The GPU with this CUDA device number, on a stream of the library's that is ordered with the
/// legacy default stream. With -1, the ranks of a node take its GPUs in turn. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_cuda(
    comm: CommHandle,
    gpu: c_int,
    device: Option<&mut DeviceHandle>,
) -> Status {
    guard(|| {
        let ordinal = (gpu != -1).then(|| count("gpu", gpu.into())).transpose();
        create(&comm, device, ordinal, |comm, ordinal| match ordinal {
            Some(ordinal) => Device::cuda_at(comm, ordinal),
            None => Device::cuda(comm),
        })
    })
}

/// The GPU with this CUDA device number, with all work queued on the caller's cudaStream_t. The
/// stream must outlive the device, all that is made with it, and the maps of those. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_device_on_stream(
    comm: CommHandle,
    gpu: c_int,
    stream: *mut c_void,
    device: Option<&mut DeviceHandle>,
) -> Status {
    guard(|| {
        create(&comm, device, count("gpu", gpu.into()), |comm, ordinal| {
            let primary = Device::cuda_at(comm, ordinal)?.cuda_context().unwrap_or(null_mut());
            // SAFETY: a primary context is never released, and the caller vouches for the stream.
            unsafe { Device::from_cuda(comm, primary, stream) }
        })
    })
}

/// As sparsemble_device_on_stream, for a program of the driver API that has its own CUcontext.
/// Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_device_in_context(
    comm: CommHandle,
    context: *mut c_void,
    stream: *mut c_void,
    device: Option<&mut DeviceHandle>,
) -> Status {
    // SAFETY: the caller vouches for both.
    let open = |comm: &Comm, ()| unsafe { Device::from_cuda(comm, context, stream) };
    guard(|| create(&comm, device, Ok(()), open))
}

/// Sets the number of host threads, for the objects that are made from now on.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_set_threads(device: DeviceHandle, threads: c_int) -> Status {
    guard(|| {
        let device = &mut device.write::<Place>("device")?.0;
        *device = device.with_threads(count("threads", threads.into())?)?;
        Ok(())
    })
}

/// Limits the scratch memory of one call, for the objects that are made from now on. Work that
/// needs more is done in pieces, and gives the same bits.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_set_scratch(device: DeviceHandle, bytes: i64) -> Status {
    guard(|| {
        let device = &mut device.write::<Place>("device")?.0;
        *device = device.with_scratch_budget(count("bytes", bytes)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_describe(
    device: DeviceHandle,
    info: Option<&mut DeviceInfo>,
) -> Status {
    guard(|| {
        let device = &device.read::<Place>("device")?.0;
        *required("info", info)? = DeviceInfo {
            gpu: device.cuda_ordinal().map_or(-1, |ordinal| ordinal as c_int),
            threads: device.threads() as c_int,
            scratch_bytes: device.scratch_budget() as i64,
            stream: device.cuda_stream().unwrap_or(null_mut()),
        };
        Ok(())
    })
}

/// Waits for all queued work.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_synchronize(device: DeviceHandle) -> Status {
    guard(|| device.get::<Place>("device")?.0.synchronize())
}

/// Makes the device's later work wait for what another stream of its GPU has queued so far, as
/// before a call reads an array that was written there. The host does not wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_device_follow(
    device: DeviceHandle,
    stream: *mut c_void,
) -> Status {
    // SAFETY: the caller vouches for the stream.
    guard(|| unsafe { device.read::<Place>("device")?.0.follow(stream) })
}

/// Makes another stream's later work wait for what the device has queued so far, as before that
/// work reads a result, or overwrites an input. The host does not wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_device_precede(
    device: DeviceHandle,
    stream: *mut c_void,
) -> Status {
    // SAFETY: the caller vouches for the stream.
    guard(|| unsafe { device.read::<Place>("device")?.0.precede(stream) })
}

/// The bytes that the device's objects take on the GPU, and the most since the call before. Both
/// are zero on the host. Waits for the GPU.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_memory_use(
    device: DeviceHandle,
    now: Option<&mut i64>,
    peak: Option<&mut i64>,
) -> Status {
    guard(|| {
        let bytes = device.read::<Place>("device")?.0.take_memory_use()?;
        give(now, bytes.map_or(0, |bytes| bytes.now as i64));
        give(peak, bytes.map_or(0, |bytes| bytes.peak as i64));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_device_destroy(device: DeviceHandle) {
    device.destroy();
}
