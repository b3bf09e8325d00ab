//! Memory on a device, and strided arrays, for a language that has no CUDA of its own.

use std::ffi::{c_char, c_void};

use sparsemble::cuda::Grid;
use sparsemble::{Buffer, Error, ErrorKind};

use crate::array::{Array, Type, kernels, name_of, size_of_item};
use crate::device::Place;
use crate::handle::{BufferHandle, Content, DeviceHandle, Handle};
use crate::status::{Status, count, ensure, guard, invalid, required, text};

impl Content for Buffer<u64> {
    const KIND: &'static str = "a buffer";
}

/// The dimensions that `copy_strided` in `arrays.cu` has.
const DIMENSIONS: usize = 4;

/// Each type's name, the CUDA type of its parts, and their number.
const PARTS: [(&str, &str, usize); 12] = [
    ("int8", "signed char", 1),
    ("int16", "short", 1),
    ("int32", "int", 1),
    ("int64", "long long", 1),
    ("uint8", "unsigned char", 1),
    ("uint16", "unsigned short", 1),
    ("uint32", "unsigned", 1),
    ("uint64", "unsigned long long", 1),
    ("float32", "float", 1),
    ("float64", "double", 1),
    ("complex64", "float", 2),
    ("complex128", "double", 2),
];

/// Makes `array` point to zeros on the device, which live until the buffer is destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_buffer_create(
    device: DeviceHandle,
    item: Type,
    length: i64,
    array: Option<&mut Array>,
    buffer: Option<&mut BufferHandle>,
) -> Status {
    guard(|| {
        let (place, array) = (Handle::clear("buffer", buffer)?, required("array", array)?);
        let size = size_of_item(item).ok_or_else(|| invalid!("`item` is {}", name_of(item)))?;
        let bytes = count("length", length)?.checked_mul(size).ok_or_else(|| {
            Error::new(ErrorKind::OutOfMemory, format!("no memory for {length} items"))
        })?;
        let words = Buffer::<u64>::zeros(bytes.div_ceil(8), &device.read::<Place>("device")?.0)?;
        *array = Array { length, ..Array::view(&words, item) };
        *place = Handle::new(device.comm("device")?, words);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_buffer_destroy(buffer: BufferHandle) {
    buffer.destroy();
}

/// Copies an array of up to four dimensions into `to`, last index fastest, and converts its items
/// as C does. Both are on the device's GPU. `shape` and `strides` are of int64, on the host, and
/// count items.
///
/// `item` is the type at `from` as NumPy names it: "int8" to "uint64", "float32" to "complex128".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsemble_copy_strided(
    device: DeviceHandle,
    from: *const c_void,
    item: *const c_char,
    shape: Array,
    strides: Array,
    to: Array,
) -> Status {
    guard(|| {
        let device = &device.read::<Place>("device")?.0;
        let (shape, strides) = (shape.on_host::<i64>("shape")?, strides.on_host::<i64>("strides")?);
        ensure!(
            shape.len() == strides.len() && shape.len() <= DIMENSIONS,
            "`shape` has {} items and `strides` {}; both must have the same, at most {DIMENSIONS}",
            shape.len(),
            strides.len()
        );
        let len = to.len("to")?;
        let size = |size: usize, &extent| size.checked_mul(usize::try_from(extent).ok()?);
        ensure!(
            shape.iter().try_fold(1, size) == Some(len),
            "`to` has {len} items, which is not the size of the shape {shape:?}"
        );
        ensure!(to.is_on_gpu(), "`to` is on the host, but must be on the GPU");
        ensure!(len == 0 || !from.is_null(), "`from` is null");
        let parts = |name: &str| {
            let found = PARTS.iter().find(|(known, ..)| *known == name);
            found.ok_or_else(|| invalid!("there is no type \"{name}\""))
        };
        // SAFETY: the caller gives null or a string.
        let (source, target) = (parts(unsafe { text("item", item) }?)?, parts(name_of(to.item))?);
        ensure!(source.2 <= target.2, "`from` is complex, but `to` holds {}", target.0);

        let mut axes = [[1; DIMENSIONS], [0; DIMENSIONS]];
        axes[0][..shape.len()].copy_from_slice(shape);
        axes[1][..shape.len()].copy_from_slice(strides);
        let words = to.reinterpret::<u32>("to", device)?;
        let program = kernels().define("FROM", source.1).define("TO", target.1);
        let kernel = program.kernel("copy_strided", device)?;
        let from = from as u64;
        // SAFETY: `to` has the shape's items, and the caller vouches for those of `from`.
        unsafe {
            kernel.launch(Grid::covering(len), &[&from, &source.2, &axes, &len, &words, &target.2])
        }
    })
}
