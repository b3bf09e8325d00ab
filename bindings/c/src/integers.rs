//! Arrays of ids, offsets and indices, in any of the four integer types.

use sparsemble::cuda::Grid;
use sparsemble::{Buffer, Device, Error, ErrorKind, Result, SKIP};

use crate::array::{Array, INT32, INT64, Item, Type, UINT32, UINT64, kernels, name_of};
use crate::status::{ensure, invalid};

/// What the Fortran module passes for a zero, so that the error is shared like any other.
const ZERO_FROM_FORTRAN: i64 = -i64::MAX;

trait Integer: Item + TryFrom<u64> {
    const CUDA_NAME: &'static str;
    /// -1, or all ones.
    const SKIP: Self;

    /// With `SKIP` as -1.
    fn widened(self) -> i64;
}

macro_rules! integers {
    ($($integer:ty => $type:ident $cuda:literal),*) => {$(
        impl Item for $integer {
            const TYPE: Type = $type;
        }

        impl Integer for $integer {
            const CUDA_NAME: &'static str = $cuda;
            const SKIP: Self = !0;

            #[inline]
            fn widened(self) -> i64 {
                if self == Self::SKIP { -1 } else { self as i64 }
            }
        }
    )*};
}
integers!(i32 => INT32 "int", i64 => INT64 "long long");
integers!(u32 => UINT32 "unsigned", u64 => UINT64 "unsigned long long");

macro_rules! with_integer {
    ($array:ident, $name:ident, $function:ident($($argument:expr),*)) => {
        match $array.item {
            INT32 => $function::<i32>($($argument),*),
            INT64 => $function::<i64>($($argument),*),
            UINT32 => $function::<u32>($($argument),*),
            UINT64 => $function::<u64>($($argument),*),
            other => $array.len($name).and_then(|_| {
                Err(invalid!("`{}` holds {}, but must hold integers", $name, name_of(other)))
            }),
        }
    };
}

impl Array {
    /// Appends the integers of an array on the host.
    pub(crate) fn append_ids(&self, name: &str, ids: &mut Vec<u64>) -> Result<()> {
        with_integer!(self, name, append(self, name, ids))
    }

    /// A copy of the integers of an array on the host.
    pub(crate) fn to_ids(self, name: &str) -> Result<Vec<u64>> {
        let mut ids = Vec::new();
        self.append_ids(name, &mut ids).map(|()| ids)
    }

    /// The integers, on whichever side they are. Those of 64 bits are borrowed.
    pub(crate) fn id_buffer(&self, name: &str, device: &Device) -> Result<Buffer<u64>> {
        with_integer!(self, name, id_buffer(self, name, device))
    }

    /// Overwrites an array on the host.
    pub(crate) fn write_ids(
        &self,
        name: &str,
        ids: impl ExactSizeIterator<Item = u64>,
    ) -> Result<()> {
        with_integer!(self, name, write(self, name, ids))
    }

    /// Checks that `write_ids` can take `len` ids.
    pub(crate) fn check_room_for_ids(&self, name: &str, len: usize) -> Result<()> {
        self.check_len(name, len)?;
        Self { length: 0, ..*self }.to_ids(name).map(drop)
    }
}

fn checked<'a, I: Integer>(array: &'a Array, name: &str) -> Result<&'a [I]> {
    let items = array.on_host::<I>(name)?;
    // The search alone would not be vectorized.
    if items.iter().fold(false, |found, item| found | (item.widened() < -1)) {
        let position = items.iter().take_while(|item| item.widened() >= -1).count();
        let is_zero = items[position].widened() == ZERO_FROM_FORTRAN;
        return Err(if is_zero { zero(name, position) } else { negative(name, position) });
    }
    Ok(items)
}

fn append<I: Integer>(array: &Array, name: &str, ids: &mut Vec<u64>) -> Result<()> {
    let items = checked::<I>(array, name)?;
    ids.try_reserve(items.len()).map_err(|_| {
        Error::new(ErrorKind::OutOfMemory, format!("no memory for a copy of `{name}`"))
    })?;
    ids.extend(items.iter().map(|item| item.widened() as u64));
    Ok(())
}

fn id_buffer<I: Integer>(array: &Array, name: &str, device: &Device) -> Result<Buffer<u64>> {
    let is_wide = size_of::<I>() == size_of::<u64>();
    if !array.is_on_gpu() {
        return if is_wide {
            checked::<I>(array, name).and_then(|_| array.reinterpret(name, device))
        } else {
            array.to_ids(name).map(Buffer::from)
        };
    }
    let given = array.borrow::<I>(name, device)?;
    let ids =
        if is_wide { array.reinterpret(name, device) } else { Buffer::zeros(given.len(), device) }?;
    let target = ids.device_pointer().filter(|_| !is_wide).unwrap_or(0);
    let first_bad = Buffer::<u64>::zeros(1, device)?;
    let kernel = kernels().define("INTEGER", I::CUDA_NAME).kernel("widen_ids", device)?;
    // SAFETY: the target is null or has the length of the source.
    unsafe {
        kernel.launch(Grid::covering(ids.len()), &[&given, &ids.len(), &target, &first_bad])?;
    }
    match first_bad.to_vec()?[0] {
        0 => Ok(ids),
        complement => Err(negative(name, !complement as usize)),
    }
}

fn write<I: Integer>(
    array: &Array,
    name: &str,
    ids: impl ExactSizeIterator<Item = u64>,
) -> Result<()> {
    let len = array.on_host::<I>(name)?.len();
    ensure!(len == ids.len(), "`{name}` has {len} items, but must have {}", ids.len());
    for (k, id) in ids.enumerate() {
        let narrowed = if id == SKIP { Ok(I::SKIP) } else { I::try_from(id) };
        let narrowed = narrowed.map_err(|_| {
            let message = format!("{id} does not fit the {} of `{name}`", name_of(I::TYPE));
            Error::new(ErrorKind::Overflow, message)
        })?;
        // SAFETY: the caller's array is writable, and has this position.
        unsafe { array.data.cast::<I>().add(k).write(narrowed) };
    }
    Ok(())
}

#[cold]
fn negative(name: &str, position: usize) -> Error {
    invalid!("`{name}` has a number below -1 at position {position}; only -1 leaves an id out")
}

#[cold]
fn zero(name: &str, position: usize) -> Error {
    invalid!(
        "item {} of `{name}` is zero, but Fortran counts from one; add one to all, or give a \
         negative id to leave it out",
        position + 1
    )
}
