use bytemuck::{Pod, Zeroable};

use super::{DENSE_SPREAD, IdList, host};
use crate::device::cuda::{Grid, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal};

/// As in `ids.cu`.
const IDS_PER_THREAD: usize = 4;

/// `MapView` in `sparsemble.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct IdsView {
    first: GlobalOrdinal,
    run: usize,
    size: usize,
    rest: u64,
    table: u64,
    table_size: usize,
    base: GlobalOrdinal,
    shift: u64,
}

const _: () = assert!(size_of::<IdsView>() == 64);

/// A list's arrays on one GPU.
pub(super) struct Mirror {
    rest: Buffer<GlobalOrdinal>,
    slots: Buffer<LocalOrdinal>,
}

pub(super) fn view(list: &IdList, device: &Device) -> Result<IdsView> {
    let table = list.table();
    let mut mirrors = list.mirrors.lock().expect("copying a list does not panic");
    let index =
        mirrors.iter().position(|mirror| mirror.rest.is_on(device)).unwrap_or(mirrors.len());
    if index == mirrors.len() {
        let rest = Buffer::from_slice(&list.rest, device)?;
        mirrors.push(Mirror { rest, slots: Buffer::from_slice(&table.slots, device)? });
    }
    Ok(IdsView {
        first: list.first,
        run: list.run,
        size: list.len(),
        rest: mirrors[index].rest.address(0),
        table: mirrors[index].slots.address(0),
        table_size: table.slots.len(),
        base: table.base,
        shift: table.shift.into(),
    })
}

fn grid(len: usize) -> Grid {
    Grid::covering(len.div_ceil(IDS_PER_THREAD))
}

pub fn localize(
    device: &Device,
    list: &IdList,
    ids: &Buffer<GlobalOrdinal>,
) -> Result<Buffer<LocalOrdinal>> {
    let (len, locals) = (ids.len(), Buffer::for_overwrite(ids.len(), device)?);
    // SAFETY: both arrays have `len` items.
    unsafe {
        kernel_file!("primitives/ids.cu").launch(
            device,
            "localize",
            grid(len),
            &[&list.view(device)?, ids, &len, &locals],
        )
    }?;
    Ok(locals)
}

pub fn distinct(device: &Device, ids: &Buffer<GlobalOrdinal>) -> Result<IdList> {
    let (program, len) = (kernel_file!("primitives/ids.cu"), ids.len());
    let bounds = Buffer::<u64>::zeros(2, device)?;
    // SAFETY: there are `len` ids and two bounds.
    unsafe { program.launch(device, "find_bounds", grid(len), &[ids, &len, &bounds]) }?;
    let bounds = bounds.to_vec()?;
    let (start, span) = (!bounds[0], bounds[1].saturating_sub(!bounds[0]) as usize);
    if span as u64 > DENSE_SPREAD * len as u64 {
        return host::distinct(&device.to_host(), &ids.to_vec()?.into());
    }

    let (marks, has_gaps) = (Buffer::<u8>::zeros(span, device)?, Buffer::<u32>::zeros(1, device)?);
    // SAFETY: there is a mark for each id between the bounds.
    unsafe {
        program.launch(device, "mark", grid(len), &[ids, &len, &start, &marks])?;
        program.launch(device, "find_gaps", grid(span), &[&marks, &span, &has_gaps])?;
    }
    Ok(if span > 0 && has_gaps.get(0)? == 0 {
        IdList::run(start, span)
    } else {
        host::marked(start, &marks.to_vec()?)
    })
}
