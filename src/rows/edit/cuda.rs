use bytemuck::{Pod, Zeroable};
use rayon::slice::ParallelSliceMut;

use super::{Action, Batch, Columns, MissLog, Misses, Rows, Triplets};
use crate::device::cuda::{Grid, KernelArg, Program, kernel_file};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::LocalOrdinal;
use crate::primitives::group::group;
use crate::primitives::ids::{IdsView, localize};
use crate::primitives::indexed::{Wanted, find_all, take};
use crate::scalar::Scalar;

/// `MatrixView` in `sparsemble.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RawMatrixView {
    offsets: u64,
    columns: u64,
    values: u64,
    row_map: IdsView,
    column_map: IdsView,
    misses: u64,
    pub shared: SharedView,
}

/// The part of `MatrixView` for shared rows. All zeros mean none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SharedView {
    pub map: IdsView,
    pub offsets: u64,
    pub columns: u64,
    pub values: u64,
    pub edits: u64,
}

const _: () = assert!(size_of::<RawMatrixView>() == 256);

impl RawMatrixView {
    pub fn new<S>(
        device: &Device,
        rows: Rows<'_>,
        values: &Buffer<S>,
        log: &MissLog,
    ) -> Result<Self> {
        Ok(Self {
            offsets: rows.pattern.offsets.address(0),
            columns: rows.pattern.columns.address(0),
            values: values.address(0),
            row_map: rows.row_ids.view(device)?,
            column_map: rows.column_ids.view(device)?,
            misses: log.address(),
            shared: SharedView::zeroed(),
        })
    }
}

fn program<S: Scalar>() -> Program<'static> {
    kernel_file!("rows/edit.cu").scalar::<S>()
}

/// Launches a kernel of `edit.cu` with a thread a row and the matrix as first argument.
///
/// # Safety
/// `arguments` must be the kernel's others, and valid for these rows.
unsafe fn launch<S: Scalar>(
    device: &Device,
    entry: &str,
    rows: Rows<'_>,
    values: &mut Buffer<S>,
    log: &MissLog,
    arguments: &[&dyn KernelArg],
) -> Result<()> {
    let (view, grid) =
        (RawMatrixView::new(device, rows, values, log)?, Grid::covering(rows.pattern.rows()));
    let arguments = [&[&view as &dyn KernelArg], arguments].concat();
    // SAFETY: the view is valid and searches for every column; the rest is the caller's promise.
    unsafe { program::<S>().launch(device, entry, grid, &arguments) }
}

/// Records calls, with local rows, and applies them a batch at a time.
pub(crate) struct Writer<'a, S> {
    device: &'a Device,
    rows: Rows<'a>,
    values: &'a mut Buffer<S>,
    batch: Batch<S>,
    log: MissLog,
}

impl<'a, S: Scalar> Writer<'a, S> {
    pub fn new(device: &'a Device, rows: Rows<'a>, values: &'a mut Buffer<S>) -> Result<Self> {
        Ok(Self { device, rows, values, batch: Batch::default(), log: MissLog::new(device)? })
    }

    #[inline(never)]
    pub fn call(
        &mut self,
        row: LocalOrdinal,
        action: Action,
        columns: Columns<'_>,
        values: &[S],
    ) -> Result<()> {
        let values = values.iter().copied();
        match columns {
            Columns::Global(ids) => {
                self.batch.push(row as _, action, ids.iter().copied().zip(values))
            }
            Columns::Local(columns) => {
                let entries = columns.iter().map(|&column| column as _).zip(values);
                self.batch.push(row as _, action.and(Action::LOCAL), entries);
            }
        }
        let is_full = self.batch.bytes() >= self.device.scratch_budget();
        if is_full { self.flush() } else { Ok(()) }
    }

    pub fn finish(&mut self) -> Result<Misses> {
        self.flush()?;
        self.log.take()
    }

    fn flush(&mut self) -> Result<()> {
        let (device, batch) = (self.device, &mut self.batch);
        if batch.calls.is_empty() {
            return Ok(());
        }
        device.install(|| batch.calls.par_sort_by_key(|call| call.row));
        let (view, calls) = (
            RawMatrixView::new(device, self.rows, self.values, &self.log)?,
            Buffer::from_slice(&batch.calls, device)?,
        );
        let (columns, values) = (
            Buffer::from_slice(&batch.columns, device)?,
            Buffer::from_slice(&batch.values, device)?,
        );
        let arguments: [&dyn KernelArg; _] = [&view, &calls, &calls.len(), &columns, &values];
        // SAFETY: the view is valid, and the calls name its rows and lie within the batch.
        unsafe {
            program::<S>().launch(device, "apply_calls", Grid::covering(calls.len()), &arguments)
        }?;
        self.batch.clear();
        Ok(())
    }
}

pub fn apply_triplets<S: Scalar>(
    device: &Device,
    rows: Rows<'_>,
    values: &mut Buffer<S>,
    action: Action,
    triplets: Triplets<'_, S>,
    foreign: &mut Batch<S>,
) -> Result<Misses> {
    let (start, len) = (triplets.part.start, triplets.part.len());
    // SAFETY: these are parts of the three buffers, which outlive them and are only read.
    let (ids, columns, new_values) = unsafe {
        (
            Buffer::from_device_pointer(triplets.rows.address(start), len, device)?,
            Buffer::from_device_pointer(triplets.columns.address(start), len, device)?,
            Buffer::from_device_pointer(triplets.values.address(start), len, device)?,
        )
    };
    let keys = localize(device, rows.row_ids, &ids)?;
    let others = find_all(device, &keys, Wanted::Absent)?;
    let entries =
        take(device, &columns, &others)?.into_iter().zip(take(device, &new_values, &others)?);
    for (row, entry) in take(device, &ids, &others)?.into_iter().zip(entries) {
        foreign.push(row, action, [entry].into_iter());
    }

    let (by_row, mut log) = (group(device, &keys, rows.pattern.rows())?, MissLog::new(device)?);
    let arguments: [&dyn KernelArg; _] =
        [&by_row.starts, &by_row.members, &action, &columns, &new_values];
    // SAFETY: the groups list positions in the part.
    unsafe { launch(device, "apply_triplets", rows, values, &log, &arguments) }?;
    log.take()
}

pub fn copy_entries<S: Scalar>(
    device: &Device,
    rows: Rows<'_>,
    values: &mut Buffer<S>,
    source: Rows<'_>,
    source_values: &Buffer<S>,
) -> Result<Misses> {
    let mut log = MissLog::new(device)?;
    let source = RawMatrixView::new(device, source, source_values, &log)?;
    // SAFETY: the source is valid and has as many rows.
    unsafe { launch(device, "copy_entries", rows, values, &log, &[&source]) }?;
    log.take()
}
