//! An array on the host or on a GPU.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::cuda::{Gpu, GpuMemory};
use super::{Device, reserved_vec, zeroed_vec};
use crate::error::{Result, ensure, error};

/// An array of plain values on the host or on a GPU. Copies between the two are explicit.
///
/// ```
/// use sparsemble::{Buffer, Comm, Device};
///
/// let device = Device::auto(&Comm::serial())?;
/// let mut values = Buffer::from_slice(&[1.0, 2.0, 3.0], &device)?;
/// values.write(1, &[5.0])?;
/// assert_eq!(values.to_vec()?, [1.0, 5.0, 3.0]);
///
/// // A `Vec` becomes a host buffer without a copy.
/// assert_eq!(Buffer::from(vec![7u64, 8]).as_slice(), Some(&[7, 8][..]));
/// # Ok::<(), sparsemble::Error>(())
/// ```
pub struct Buffer<T>(Storage<T>);

enum Storage<T> {
    Host(Vec<T>),
    BorrowedHost(Borrowed<T>),
    Gpu { memory: GpuMemory, len: usize },
}

/// Host memory that the calling program owns.
struct Borrowed<T>(NonNull<[T]>);

// SAFETY: it stands for a `&mut [T]`, by the contract of `from_host_pointer`.
unsafe impl<T: Send> Send for Borrowed<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Borrowed<T> {}

/// A host buffer, without a copy.
impl<T> From<Vec<T>> for Buffer<T> {
    fn from(items: Vec<T>) -> Self {
        Self(Storage::Host(items))
    }
}

impl<T> Buffer<T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::Host(items) => items.len(),
            Storage::BorrowedHost(items) => items.0.len(),
            Storage::Gpu { len, .. } => *len,
        }
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the items live on `device`.
    pub fn is_on(&self, device: &Device) -> bool {
        self.gpu().map(Arc::as_ptr) == device.gpu().map(Arc::as_ptr)
    }

    /// The items, if they are on the host.
    pub fn as_slice(&self) -> Option<&[T]> {
        match &self.0 {
            Storage::Host(items) => Some(items),
            // SAFETY: the contract of `from_host_pointer`.
            Storage::BorrowedHost(items) => Some(unsafe { items.0.as_ref() }),
            Storage::Gpu { .. } => None,
        }
    }

    /// The items' `CUdeviceptr`, if they are on a GPU.
    pub fn device_pointer(&self) -> Option<u64> {
        self.memory().map(|memory| *memory.address())
    }

    pub(super) fn memory(&self) -> Option<&GpuMemory> {
        match &self.0 {
            Storage::Host(_) | Storage::BorrowedHost(_) => None,
            Storage::Gpu { memory, .. } => Some(memory),
        }
    }

    pub(super) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.memory().map(GpuMemory::gpu)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// This buffer, for a kernel that relies on its length.
    #[track_caller]
    pub(crate) fn of_len(&self, len: usize) -> &Self {
        assert_eq!(self.len(), len, "an operand has the wrong length");
        self
    }

    /// For host back ends, which are only given host buffers.
    #[inline]
    pub(crate) fn on_host(&self) -> &[T] {
        self.as_slice().expect("a host back end was given a GPU buffer")
    }

    #[inline]
    pub(crate) fn on_host_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Storage::Host(items) => items,
            // SAFETY: the contract of `from_host_pointer`.
            Storage::BorrowedHost(items) => unsafe { items.0.as_mut() },
            Storage::Gpu { .. } => panic!("a host back end was given a GPU buffer"),
        }
    }

    /// The address of an item, for CUDA back ends, which are only given GPU buffers.
    pub(crate) fn address(&self, index: usize) -> u64 {
        assert!(index <= self.len());
        let start = self.device_pointer().expect("a CUDA back end was given a host buffer");
        start + (index * size_of::<T>()) as u64
    }
}

impl<T: Pod> Buffer<T> {
    /// A buffer of zero bytes.
    pub fn zeros(len: usize, device: &Device) -> Result<Self> {
        let mut buffer = Self::for_overwrite(len, device)?;
        if device.is_cuda() {
            buffer.set_zero()?;
        }
        Ok(buffer)
    }

    /// Overwrites a buffer on a GPU with zero bytes.
    pub(crate) fn set_zero(&mut self) -> Result<()> {
        let gpu = self.gpu().expect("a CUDA back end was given a host buffer");
        // SAFETY: this is the whole of the buffer.
        unsafe { gpu.zero(self.address(0), self.bytes()) }
    }

    /// Shortens a buffer on a GPU, which keeps its memory.
    pub(crate) fn truncate(&mut self, kept: usize) {
        let Storage::Gpu { len, .. } = &mut self.0 else {
            panic!("a CUDA back end was given a host buffer")
        };
        *len = kept.min(*len);
    }

    /// A buffer whose items will be written before they are read.
    pub(crate) fn for_overwrite(len: usize, device: &Device) -> Result<Self> {
        Ok(Self(match device.gpu() {
            None => Storage::Host(zeroed_vec(len)?),
            Some(gpu) => {
                Storage::Gpu { memory: gpu.allocate(len.saturating_mul(size_of::<T>()))?, len }
            }
        }))
    }

    /// A copy of `items` on `device`.
    pub fn from_slice(items: &[T], device: &Device) -> Result<Self> {
        if !device.is_cuda() {
            let mut copy = reserved_vec(items.len())?;
            copy.extend_from_slice(items);
            return Ok(copy.into());
        }
        let mut buffer = Self::for_overwrite(items.len(), device)?;
        buffer.write(0, items)?;
        Ok(buffer)
    }

    /// `items` on `device`, copied only if that is a GPU.
    pub(crate) fn from_vec(items: Vec<T>, device: &Device) -> Result<Self> {
        if device.is_cuda() { Self::from_slice(&items, device) } else { Ok(items.into()) }
    }

    /// The items of all `pieces`, one after the other.
    pub(crate) fn concatenate(mut pieces: Vec<Vec<T>>, device: &Device) -> Result<Self>
    where
        T: Send + Sync,
    {
        pieces.retain(|piece| !piece.is_empty());
        if pieces.len() == 1 {
            return Self::from_vec(pieces.remove(0), device);
        }
        let mut all = Self::for_overwrite(pieces.iter().map(Vec::len).sum(), device)?;
        if device.is_cuda() {
            let write =
                |start, piece: &Vec<T>| all.write(start, piece).map(|()| start + piece.len());
            pieces.iter().try_fold(0, write)?;
        } else {
            let mut rest = all.on_host_mut();
            let places = pieces.into_iter().map(|piece| {
                (rest.split_off_mut(..piece.len()).expect("the pieces were counted"), piece)
            });
            device.pool().each(places, |(place, piece)| place.copy_from_slice(&piece));
        }
        Ok(all)
    }

    /// Borrows host memory that the calling program owns, without a copy. It is never freed.
    ///
    /// # Safety
    /// `pointer` must point to `len` initialized items that outlive the buffer and every object that
    /// it is moved into. The program may read or write them only between calls of this library, and
    /// while it holds no slice of the buffer. It must not change indices that the library has
    /// checked: those of a graph, of `Cells` and of a `Coo`. Read-only memory will do for a buffer
    /// that is only read.
    ///
    /// # Errors
    /// If `len` is not zero, and the pointer is null or not aligned.
    pub unsafe fn from_host_pointer(pointer: *mut T, len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Vec::new().into());
        }
        let start = NonNull::new(pointer).filter(|start| start.is_aligned()).ok_or_else(|| {
            error!(
                InvalidInput,
                "Buffer::from_host_pointer: {pointer:p} is null or not a multiple of {}; \
                 copy the items with `from_slice`",
                align_of::<T>()
            )
        })?;
        Ok(Self(Storage::BorrowedHost(Borrowed(NonNull::slice_from_raw_parts(start, len)))))
    }

    /// Borrows GPU memory that the calling program owns, without a copy. It is never freed.
    ///
    /// # Safety
    /// `pointer` must be a `CUdeviceptr` to `len` aligned items in the device's context. They must
    /// outlive the buffer and its queued work, and any other use of them must be ordered with
    /// the device's stream.
    pub unsafe fn from_device_pointer(pointer: u64, len: usize, device: &Device) -> Result<Self> {
        let gpu = device.gpu().ok_or_else(|| {
            error!(InvalidInput, "Buffer::from_device_pointer: the device is the host, not a GPU")
        })?;
        Ok(Self(Storage::Gpu { memory: GpuMemory::borrowed(gpu, pointer), len }))
    }

    /// Overwrites the items from position `start` on.
    pub fn write(&mut self, start: usize, items: &[T]) -> Result<()> {
        self.check_range("Buffer::write", start, items.len())?;
        match self.gpu() {
            None => self.on_host_mut()[start..][..items.len()].copy_from_slice(items),
            // SAFETY: the range has been checked.
            Some(gpu) => unsafe { gpu.upload(self.address(start), bytemuck::cast_slice(items)) }?,
        }
        Ok(())
    }

    /// Copies out the items from position `start` on. Waits for the GPU.
    pub fn read(&self, start: usize, items: &mut [T]) -> Result<()> {
        self.check_range("Buffer::read", start, items.len())?;
        match self.gpu() {
            None => items.copy_from_slice(&self.on_host()[start..][..items.len()]),
            Some(gpu) => {
                // SAFETY: the range has been checked.
                unsafe { gpu.download(bytemuck::cast_slice_mut(items), self.address(start)) }?
            }
        }
        Ok(())
    }

    pub(crate) fn get(&self, index: usize) -> Result<T> {
        let mut item = [T::zeroed()];
        self.read(index, &mut item)?;
        Ok(item[0])
    }

    /// A copy on the host. Waits for the GPU.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut items = zeroed_vec(self.len())?;
        self.read(0, &mut items)?;
        Ok(items)
    }

    /// The items, copied only if they are borrowed or on a GPU. Waits for the GPU.
    pub(crate) fn into_vec(self) -> Result<Vec<T>> {
        match self.0 {
            Storage::Host(items) => Ok(items),
            _ => self.to_vec(),
        }
    }

    /// The items on the host: borrowed if they are there, else copied. Waits for the GPU.
    pub fn host(&self) -> Result<Cow<'_, [T]>> {
        self.as_slice().map_or_else(|| self.to_vec().map(Cow::Owned), |items| Ok(items.into()))
    }

    /// A copy on `device`.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        match self.gpu() {
            Some(_) if self.is_on(device) => {
                let mut copy = Self::for_overwrite(self.len(), device)?;
                copy.copy_from(0, self, 0..self.len())?;
                Ok(copy)
            }
            Some(_) => Self::from_vec(self.to_vec()?, device),
            None => Self::from_slice(self.on_host(), device),
        }
    }

    /// Copies a part of a buffer on the same device to position `start`.
    pub(crate) fn copy_from(
        &mut self,
        start: usize,
        from: &Self,
        part: Range<usize>,
    ) -> Result<()> {
        assert!(
            part.end <= from.len() && self.gpu().map(Arc::as_ptr) == from.gpu().map(Arc::as_ptr)
        );
        self.check_range("Buffer::copy_from", start, part.len())?;
        let Some(gpu) = self.gpu() else { return self.write(start, &from.on_host()[part]) };
        let bytes = part.len() * size_of::<T>();
        // SAFETY: both ranges have been checked, and are on this GPU.
        unsafe { gpu.copy(self.address(start), from.address(part.start), bytes) }
    }

    fn check_range(&self, operation: &str, start: usize, count: usize) -> Result<()> {
        let len = self.len();
        ensure!(
            start <= len && count <= len - start,
            "{operation}: {count} items from position {start} do not fit a buffer of {len}"
        );
        Ok(())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} items on {})", self.len(), self.gpu().map_or("host", |gpu| gpu.name()))
    }
}
