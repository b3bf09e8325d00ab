//! The one pass that checks a coordinate list and learns how it is ordered.

mod cuda;
mod host;

use bytemuck::{Pod, Zeroable};

use super::stretch_span;
use crate::device::back_ends;
use crate::device::{Buffer, Device};
use crate::error::{Error, Result, error};
use crate::local::Index;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    ByRowAndColumn,
    ByRow,
    Unsorted,
}

/// What one stretch holds: `Findings` in `survey.cu`. A negative index counts as a huge one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Findings {
    least_row: usize,
    greatest_row: usize,
    greatest_column: usize,
    /// The [`Order`] of its entries and the first of the next stretch.
    order: usize,
}

const _: () = assert!(size_of::<Findings>() == 32);

pub(super) struct Survey {
    pub order: Order,
    /// The least and the greatest row of each stretch.
    pub row_bounds: Vec<[usize; 2]>,
}

impl Survey {
    pub fn new<I: Index>(
        operation: &str,
        device: &Device,
        shape: [usize; 2],
        rows: &Buffer<I>,
        columns: &Buffer<I>,
    ) -> Result<Self> {
        let all = survey(device, rows, columns)?;
        let strays = |of: &Findings| of.greatest_row >= shape[0] || of.greatest_column >= shape[1];
        if let Some(stretch) = all.iter().position(strays) {
            return Err(first_stray(operation, shape, rows, columns, stretch)?);
        }
        let order = all.iter().map(|of| of.order).max().unwrap_or(0);
        Ok(Self {
            order: [Order::ByRowAndColumn, Order::ByRow, Order::Unsorted][order],
            row_bounds: all.iter().map(|of| [of.least_row, of.greatest_row]).collect(),
        })
    }
}

fn first_stray<I: Index>(
    operation: &str,
    [height, width]: [usize; 2],
    rows: &Buffer<I>,
    columns: &Buffer<I>,
    stretch: usize,
) -> Result<Error> {
    let span = stretch_span(stretch, rows.len());
    let [mut some_rows, mut some_columns] = [(); 2].map(|()| vec![I::zeroed(); span.len()]);
    rows.read(span.start, &mut some_rows)?;
    columns.read(span.start, &mut some_columns)?;
    let (position, (row, column)) = span
        .zip(some_rows.into_iter().zip(some_columns))
        .find(|(_, (row, column))| row.to_usize() >= height || column.to_usize() >= width)
        .expect("the survey found one");
    Ok(error!(
        InvalidInput,
        "{operation}: entry {position} has row {row}, column {column}, outside a matrix of \
         {height} by {width}; indices count from zero"
    ))
}

back_ends! {
    fn survey<I: Index>(device, rows: &Buffer<I>, columns: &Buffer<I>) -> Result<Vec<Findings>>;
}
