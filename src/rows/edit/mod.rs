//! Sum-into and replace on one rank's finished rows, through the row search.

mod batch;
mod cuda;
mod host;
mod misses;
mod wide_search;

use std::ops::Range;

pub(crate) use batch::{Action, Batch};
pub(crate) use cuda::{RawMatrixView, SharedView};
pub(crate) use misses::{Miss, MissLog, Misses};

use crate::device::back_ends;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{GlobalOrdinal, LocalOrdinal};
use crate::primitives::ids::IdList;
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// One rank's rows, with the ids of their rows and columns.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub pattern: &'a Pattern,
    pub row_ids: &'a IdList,
    pub column_ids: &'a IdList,
}

#[derive(Clone, Copy)]
pub(crate) enum Columns<'a> {
    Global(&'a [GlobalOrdinal]),
    Local(&'a [LocalOrdinal]),
}

/// Applies calls so that each entry takes its values in the order of the calls.
pub(crate) enum Writer<'a, S> {
    Host(host::Writer<'a, S>),
    Cuda(cuda::Writer<'a, S>),
}

impl<'a, S: Scalar> Writer<'a, S> {
    pub fn new(device: &'a Device, rows: Rows<'a>, values: &'a mut Buffer<S>) -> Result<Self> {
        Ok(match device.gpu() {
            None => Self::Host(host::Writer::new(rows, values)),
            Some(_) => Self::Cuda(cuda::Writer::new(device, rows, values)?),
        })
    }

    /// `row` must exist, and there must be a value for each column.
    #[inline(always)]
    pub fn call(
        &mut self,
        row: LocalOrdinal,
        action: Action,
        columns: Columns<'_>,
        values: &[S],
    ) -> Result<()> {
        match self {
            Self::Host(writer) => writer.call(row, action, columns, values),
            Self::Cuda(writer) => return writer.call(row, action, columns, values),
        }
        Ok(())
    }

    /// Completes the calls so far, and returns what they missed.
    pub fn finish(&mut self) -> Result<Misses> {
        match self {
            Self::Host(writer) => Ok(std::mem::take(&mut writer.misses)),
            Self::Cuda(writer) => writer.finish(),
        }
    }
}

/// A part of three arrays of global rows, global columns and values.
#[derive(Clone)]
pub(crate) struct Triplets<'a, S> {
    pub rows: &'a Buffer<GlobalOrdinal>,
    pub columns: &'a Buffer<GlobalOrdinal>,
    pub values: &'a Buffer<S>,
    pub part: Range<usize>,
}

back_ends! {
    /// Applies the triplets of this rank's rows in order, and adds the others to `foreign`.
    fn apply_triplets<S: Scalar>(
        device, rows: Rows<'_>, values: &mut Buffer<S>, action: Action, triplets: Triplets<'_, S>, foreign: &mut Batch<S>,
    ) -> Result<Misses>;

    /// Replaces entries by those of `source`, which has the same row ids.
    fn copy_entries<S: Scalar>(device, rows: Rows<'_>, values: &mut Buffer<S>, source: Rows<'_>, source_values: &Buffer<S>) -> Result<Misses>;
}
