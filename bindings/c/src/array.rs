//! Arrays that cross the boundary, in either direction.

use std::ffi::c_void;
use std::slice;

use bytemuck::Pod;
use sparsemble::cuda::{Grid, Program};
use sparsemble::{Buffer, Device, Result};

use crate::device::Place;
use crate::handle::DeviceHandle;
use crate::status::{Status, ensure, guard};

/// The type of an array's items.
pub type Type = i32;

/// The array is left out.
pub const NONE: Type = 0;
pub const INT32: Type = 1;
pub const INT64: Type = 2;
pub const UINT32: Type = 3;
pub const UINT64: Type = 4;
pub const FLOAT32: Type = 5;
pub const FLOAT64: Type = 6;
/// Two floats, as `float _Complex` and `std::complex<float>`.
pub const COMPLEX64: Type = 7;
/// Two doubles.
pub const COMPLEX128: Type = 8;

/// The name, size and alignment of each type.
const TYPES: [(&str, usize, usize); 9] = [
    ("nothing", 0, 1),
    ("int32", 4, 4),
    ("int64", 8, 8),
    ("uint32", 4, 4),
    ("uint64", 8, 8),
    ("float32", 4, 4),
    ("float64", 8, 8),
    ("complex64", 8, 4),
    ("complex128", 16, 8),
];

/// Contiguous items. A zeroed struct is an array that is left out.
///
/// A call reads an array of the host before it returns. It reads one of the GPU in the order of
/// the device's stream, perhaps later.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Array {
    /// May be null if the length is zero.
    pub(crate) data: *mut c_void,
    /// In items.
    pub(crate) length: i64,
    pub(crate) item: Type,
    /// Whether `data` points into the device's GPU.
    pub(crate) on_gpu: i32,
}

pub(crate) trait Item: Pod {
    const TYPE: Type;
}

pub(crate) fn name_of(item: Type) -> &'static str {
    TYPES.get(item as usize).map_or("an unknown type", |(name, ..)| name)
}

pub(crate) fn size_of_item(item: Type) -> Option<usize> {
    TYPES.get(item as usize).map(|&(_, size, _)| size).filter(|&size| size > 0)
}

impl Array {
    /// Describes a buffer of ours, without a copy.
    pub(crate) fn view<T>(buffer: &Buffer<T>, item: Type) -> Self {
        let on_host = buffer.as_slice().map(|items| items.as_ptr().cast_mut().cast());
        let data = on_host.unwrap_or(buffer.device_pointer().unwrap_or(0) as *mut c_void);
        Self { data, length: buffer.len() as i64, item, on_gpu: on_host.is_none().into() }
    }

    pub(crate) fn is_given(&self) -> bool {
        self.item != NONE
    }

    pub(crate) fn is_on_gpu(&self) -> bool {
        self.on_gpu != 0
    }

    /// The length, once the fields are seen to describe an array.
    pub(crate) fn len(&self, name: &str) -> Result<usize> {
        let Self { data, length, item, .. } = *self;
        ensure!(self.is_given(), "the array `{name}` is left out, but is needed");
        ensure!((item as usize) < TYPES.len(), "`{name}` has items of the unknown type {item}");
        let (_, size, alignment) = TYPES[item as usize];
        ensure!(
            (0..=i64::MAX / size as i64).contains(&length),
            "`{name}` has a length of {length}"
        );
        ensure!(length == 0 || !data.is_null(), "`{name}` is null, but has a length of {length}");
        ensure!(
            length == 0 || data.addr().is_multiple_of(alignment),
            "`{name}` starts at {data:p}, which is not a multiple of {alignment}"
        );
        Ok(length as usize)
    }

    pub(crate) fn check_len(&self, name: &str, needed: usize) -> Result<()> {
        let len = self.len(name)?;
        ensure!(len == needed, "`{name}` has {len} items, but must have {needed}");
        Ok(())
    }

    fn len_as<T: Item>(&self, name: &str) -> Result<usize> {
        let len = self.len(name)?;
        let [found, wanted] = [self.item, T::TYPE].map(name_of);
        ensure!(self.item == T::TYPE, "`{name}` holds {found}, but must hold {wanted}");
        Ok(len)
    }

    /// The items of an array that must be on the host.
    pub(crate) fn on_host<T: Item>(&self, name: &str) -> Result<&[T]> {
        let len = self.len_as::<T>(name)?;
        ensure!(!self.is_on_gpu(), "`{name}` is on a GPU, but this call needs it on the host");
        // SAFETY: the caller vouches for the items, and the pointer has been checked.
        Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.data.cast(), len) } })
    }

    /// Borrows the items where they are.
    pub(crate) fn borrow<T: Item>(&self, name: &str, device: &Device) -> Result<Buffer<T>> {
        self.len_as::<T>(name)?;
        self.reinterpret(name, device)
    }

    /// Borrows the bytes as `T`, whose alignment must not exceed that of the items.
    pub(crate) fn reinterpret<T: Pod>(&self, name: &str, device: &Device) -> Result<Buffer<T>> {
        let len = self.len(name)? * TYPES[self.item as usize].1 / size_of::<T>();
        ensure!(
            device.is_cuda() || !self.is_on_gpu(),
            "`{name}` is on a GPU, but the call's objects are on the host; make them with a CUDA \
             device, or copy the array"
        );
        // SAFETY: the caller vouches for the items, and keeps them for as long as the header says.
        unsafe {
            if self.is_on_gpu() {
                Buffer::from_device_pointer(self.data as u64, len, device)
            } else {
                Buffer::from_host_pointer(self.data.cast(), len)
            }
        }
    }

    pub(crate) fn copy_to(&self, to: Self, device: &Device) -> Result<()> {
        to.check_len("to", self.len("from")?)?;
        let [source, target] = [self.item, to.item].map(name_of);
        ensure!(self.item == to.item, "`from` holds {source}, but `to` holds {target}");
        copy_words(&self.reinterpret("from", device)?, &mut to.reinterpret("to", device)?, device)
    }
}

/// Copies between two arrays of one type and length that do not overlap, each on the host or on
/// the device's GPU. Waits for the GPU if `to` is on the host.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_copy(device: DeviceHandle, from: Array, to: Array) -> Status {
    guard(|| from.copy_to(to, &device.read::<Place>("device")?.0))
}

fn copy_words(from: &Buffer<u32>, to: &mut Buffer<u32>, device: &Device) -> Result<()> {
    match (from.as_slice(), to.as_slice()) {
        _ if from.is_empty() => Ok(()),
        (Some(words), _) => to.write(0, words),
        (None, Some(words)) => {
            let (start, len) = (words.as_ptr().cast_mut(), words.len());
            // SAFETY: the buffer borrows the caller's writable array.
            from.read(0, unsafe { slice::from_raw_parts_mut(start, len) })
        }
        (None, None) => {
            let kernel = kernels().kernel("copy_words", device)?;
            // SAFETY: the buffers have the same length.
            unsafe { kernel.launch(Grid::covering(from.len()), &[from, &from.len(), to]) }
        }
    }
}

pub(crate) fn kernels() -> Program<'static> {
    Program::new("arrays.cu", include_str!("../kernels/arrays.cu"))
}
