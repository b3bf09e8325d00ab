//! A distributed matrix in the form that PETSc and hypre keep.

use std::any::type_name;
use std::ops::Range;

use crate::error::{ensure, error};
use crate::{CrsMatrix, GlobalOrdinal, LocalOrdinal, Map, Result, Scalar};

/// Compressed rows with ascending columns, in another library's integer type `I`.
#[derive(Clone, Debug, PartialEq)]
pub struct CsrBlock<I, S> {
    /// Where each row starts, and where the last ends.
    pub offsets: Vec<I>,
    /// The column of each entry.
    pub columns: Vec<I>,
    /// The value of each entry.
    pub values: Vec<S>,
}

/// One rank's rows as the arguments of PETSc's `MatCreateMPIAIJWithSplitArrays`.
///
/// Rows and columns are numbered from zero, rank after rank, as [`Map::renumbered`] does. Local
/// ordinals stay the same, so a vector's local values need no reordering.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SplitCsr<I, S> {
    /// The numbers of this rank's rows.
    pub rows: Range<I>,
    /// The numbers of the columns that this rank owns.
    pub owned_columns: Range<I>,
    /// The entries in owned columns, which count from the first of those.
    pub diagonal: CsrBlock<I, S>,
    /// The other entries, by their columns' global numbers.
    pub off_diagonal: CsrBlock<I, S>,
}

impl<I: TryFrom<u64> + Copy, S: Scalar> SplitCsr<I, S> {
    /// Copies this rank's rows to the host. Collective.
    ///
    /// # Errors
    /// `Overflow` if a global number, or a rank's count of entries, does not fit `I`.
    pub fn new(a: &CrsMatrix<S>) -> Result<Self> {
        let (graph, comm) = (a.graph(), a.graph().row_map().comm());
        let domain = graph.domain_map();
        let ghosts: Vec<_> = graph.column_map().ids().skip(domain.len()).collect();
        let ghosts = domain.renumber(&ghosts)?;
        let (rows, columns) = (numbers(graph.row_map()), numbers(domain));
        comm.agree(Self::split(a, rows, columns, &ghosts))
    }

    fn split(
        a: &CrsMatrix<S>,
        rows: Range<u64>,
        owned: Range<u64>,
        ghosts: &[GlobalOrdinal],
    ) -> Result<Self> {
        let graph = a.graph();
        ensure!(
            graph.range_map().is_same_as(graph.row_map()),
            "SplitCsr::new: the range map must be the row map; use `CrsMatrix::redistribute`"
        );
        let mut split = Self {
            rows: narrow(rows.start, "rows")?..narrow(rows.end, "rows")?,
            owned_columns: narrow(owned.start, "columns")?..narrow(owned.end, "columns")?,
            diagonal: CsrBlock::with_capacity(a.values().len())?,
            off_diagonal: CsrBlock::with_capacity(ghosts.len())?,
        };
        let (host, owned, mut far) = (a.host_rows()?, graph.domain_map().len(), Vec::new());
        for row in 0..graph.row_map().len() {
            let (columns, values) = host.local_row(row as LocalOrdinal);
            let near = columns.partition_point(|&column| (column as usize) < owned);
            let entries = columns.iter().map(|&column| column as usize).zip(values.iter().copied());
            split
                .diagonal
                .push_row(entries.clone().take(near).map(|(k, value)| (k as u64, value)))?;
            far.extend(entries.skip(near).map(|(column, value)| (ghosts[column - owned], value)));
            far.sort_unstable_by_key(|&(column, _)| column);
            split.off_diagonal.push_row(far.drain(..))?;
        }
        Ok(split)
    }
}

impl<I: TryFrom<u64>, S> CsrBlock<I, S> {
    fn with_capacity(entries: usize) -> Result<Self> {
        let (columns, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        Ok(Self { offsets: vec![narrow(0, "entries")?], columns, values })
    }

    fn push_row(&mut self, entries: impl Iterator<Item = (u64, S)>) -> Result<()> {
        for (column, value) in entries {
            self.columns.push(narrow(column, "columns")?);
            self.values.push(value);
        }
        self.offsets.push(narrow(self.values.len() as u64, "entries on one rank")?);
        Ok(())
    }
}

/// This rank's range in the renumbered map. An empty range still starts where the last rank's ends.
fn numbers(map: &Map) -> Range<u64> {
    let len = map.len() as u64;
    let first = map.comm().all_gather(len)[..map.comm().rank()].iter().sum();
    first..first + len
}

fn narrow<I: TryFrom<u64>>(count: u64, what: &str) -> Result<I> {
    I::try_from(count).map_err(|_| {
        error!(
            Overflow,
            "the matrix has {count} or more {what}, too many for the other library's {} indices",
            type_name::<I>()
        )
    })
}
