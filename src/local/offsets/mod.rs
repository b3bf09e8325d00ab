//! A caller's own row offsets: checking them, and expanding them to row indices.

mod cuda;
mod host;

use std::any::type_name;

use crate::local::{Index, Max, Prefix, scan_in_place};

use crate::device::back_ends;
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure, error};

/// The row of each entry of a CSR matrix with these `offsets`. With its columns and values as
/// they are, that is the matrix in COO form.
///
/// # Errors
/// Unless the offsets ascend from zero, and `I` holds the last row.
pub fn csr_to_coo<I: Index, O: Index>(offsets: &Buffer<O>, device: &Device) -> Result<Buffer<I>> {
    const OPERATION: &str = "csr_to_coo";
    let (entries, rows) = (check_offsets(OPERATION, device, offsets)?, offsets.len() - 1);
    if rows.saturating_sub(1) > I::MOST {
        let name = type_name::<I>();
        return Err(error!(
            Overflow,
            "{OPERATION}: {rows} rows are too many for indices of type {name}; name a wider type"
        ));
    }
    let mut row_of = Buffer::zeros(entries, device)?;
    mark_starts(device, offsets, &mut row_of)?;
    scan_in_place(&mut row_of, &Max, Prefix::Inclusive, device)?;
    Ok(row_of)
}

/// Checks that `offsets` are on the device and ascend from zero, and returns the last.
pub(super) fn check_offsets<O: Index>(
    operation: &str,
    device: &Device,
    offsets: &Buffer<O>,
) -> Result<usize> {
    device.check_holds(operation, "the buffer of offsets", offsets)?;
    ensure!(
        !offsets.is_empty() && offsets.get(0)? == O::zeroed(),
        "{operation}: the offsets must begin with a zero"
    );
    let Some(k) = find_descent(device, offsets)? else {
        return Ok(offsets.get(offsets.len() - 1)?.to_usize());
    };
    let (start, end) = (offsets.get(k)?, offsets.get(k + 1)?);
    Err(error!(
        InvalidInput,
        "{operation}: the offsets must ascend, but offset {k} is {start} and the next is {end}"
    ))
}

back_ends! {
    /// The first offset that is greater than the next.
    fn find_descent<O: Index>(device, offsets: &Buffer<O>) -> Result<Option<usize>>;

    /// Stores each row at its first entry, if it has one.
    fn mark_starts<I: Index, O: Index>(device, offsets: &Buffer<O>, row_of: &mut Buffer<I>) -> Result<()>;
}
