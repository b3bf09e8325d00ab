//! The product of two sets of compressed rows.
//!
//! Each entry starts from zero and takes its terms in the order of the left row, with every
//! multiplication and addition rounded by itself. Both devices therefore give the same bits.

mod cuda;
mod host;

use crate::device::{Buffer, Threads, back_ends, zeroed_vec};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;
use crate::scalar::Scalar;

/// A factor's rows, whose columns need not ascend. Its values are `own` and then `received`.
#[derive(Clone, Copy)]
pub(crate) struct Factor<'a, S> {
    pub pattern: &'a Pattern,
    pub own: &'a Buffer<S>,
    pub received: &'a Buffer<S>,
}

/// The left factor's columns are rows of the right one. No right row has both kinds of values, nor
/// a column twice.
pub(crate) struct Factors<'a, S> {
    pub left: Factor<'a, S>,
    /// The position of each left entry's value, unless they are in order.
    pub entries: Option<&'a Buffer<Offset>>,
    pub conjugates_left: bool,
    pub right: Factor<'a, S>,
}

back_ends! {
    /// Overwrites `values`. Their `pattern` must come from [`pattern_of`].
    fn multiply<S: Scalar>(device, factors: &Factors<'_, S>, pattern: &Pattern, values: &mut Buffer<S>) -> Result<()>;

    /// Copies the listed values to `picked`.
    fn pick<S: Scalar>(device, values: &Buffer<S>, entries: &Buffer<Offset>, picked: &mut Buffer<S>) -> Result<()>;
}

/// The pattern of a product, on the host: in each row, the union of the right rows that it names.
pub(crate) fn pattern_of(threads: &Threads, left: &Pattern, right: &Pattern) -> Result<Pattern> {
    let (starts, middles) = (left.offsets.host()?, left.columns.host()?);
    let mut offsets = zeroed_vec::<Offset>(starts.len())?;
    let unite = |rows: std::ops::Range<usize>, lengths: &mut [Offset]| {
        // For each column, one more than the last row that had it.
        let mut last_seen = zeroed_vec::<LocalOrdinal>(right.width)?;
        let mut columns = Vec::new();
        for (row, length) in rows.zip(lengths) {
            let (first, stamp) = (columns.len(), row as LocalOrdinal + 1);
            for &middle in &middles[starts[row] as usize..starts[row + 1] as usize] {
                for &column in right.row(middle as usize) {
                    if std::mem::replace(&mut last_seen[column as usize], stamp) != stamp {
                        columns.push(column);
                    }
                }
            }
            columns[first..].sort_unstable();
            *length = (columns.len() - first) as Offset;
        }
        Ok(columns)
    };
    let shares = threads.split_by(left.rows(), |row| row + starts[row] as usize);
    let pieces = threads.each_piece(shares, &mut offsets[1..], |row| row, unite);
    let columns = pieces.into_iter().collect::<Result<Vec<_>>>()?.concat();
    (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
    Ok(Pattern { offsets: offsets.into(), columns: columns.into(), width: right.width })
}
