//! Sum-into and replace after `fill_complete`.

use super::{Change, CrsMatrix};
use crate::error::{Error, Result, ensure, error};
use crate::graph::{CrsGraph, check_lengths, missing_entry, send_to_owners};
use crate::map::Map;
use crate::ordinal::{ABSENT, GlobalOrdinal, LOCAL_SKIP, LocalOrdinal};
use crate::rows::edit::{Action, Batch, Columns, Miss, Misses, Writer};
use crate::scalar::Scalar;

/// The calls that work before and after `fill_complete`, so that one loop serves both.
///
/// Columns may come in any order and repeat. [`SKIP`](crate::SKIP) leaves out a row or a column.
/// An entry that does not exist is reported when the builder or the edit ends.
pub trait RowEdit<S> {
    /// Adds the values to entries of any rank's row.
    fn sum_into_global_values(
        &mut self,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()>;

    /// Overwrites entries of any rank's row.
    fn replace_global_values(
        &mut self,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()>;
}

/// The rows of a finished matrix, during [`CrsMatrix::edit`].
///
/// On a GPU the calls are recorded in batches, which a kernel searches and applies there.
pub struct RowEditor<'a, S> {
    row_map: &'a Map,
    writer: Writer<'a, S>,
    /// Calls for other ranks' rows, if those are allowed.
    foreign: Option<&'a mut Batch<S>>,
    change: Change,
}

impl<S: Scalar> RowEditor<'_, S> {
    /// Adds the values to entries of an owned row, by the graph's row and column maps.
    #[inline]
    pub fn sum_into_local_values(
        &mut self,
        row: LocalOrdinal,
        columns: &[LocalOrdinal],
        values: &[S],
    ) -> Result<()> {
        self.local_call("sum_into_local_values", Action::SUM, row, columns, values)
    }

    /// Overwrites entries of an owned row, by the graph's row and column maps.
    #[inline]
    pub fn replace_local_values(
        &mut self,
        row: LocalOrdinal,
        columns: &[LocalOrdinal],
        values: &[S],
    ) -> Result<()> {
        self.change = Change::Edited;
        self.local_call("replace_local_values", Action::REPLACE, row, columns, values)
    }

    #[inline(always)]
    fn local_call(
        &mut self,
        operation: &str,
        action: Action,
        row: LocalOrdinal,
        columns: &[LocalOrdinal],
        values: &[S],
    ) -> Result<()> {
        check_lengths(operation, row as _, columns.len(), values.len(), self.row_map)?;
        if row as usize >= self.row_map.len() {
            return if row == LOCAL_SKIP {
                Ok(())
            } else {
                Err(not_own_row(operation, "local row", row as _, self.row_map))
            };
        }
        self.writer.call(row, action, Columns::Local(columns), values)
    }

    #[inline(always)]
    fn global_call(
        &mut self,
        operation: &str,
        action: Action,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()> {
        check_lengths(operation, row, columns.len(), values.len(), self.row_map)?;
        match (self.row_map.id_list().find(row), &mut self.foreign) {
            (LOCAL_SKIP, _) => {}
            (ABSENT, Some(foreign)) => {
                foreign.push(row, action, columns.iter().copied().zip(values.iter().copied()))
            }
            (ABSENT, None) => return Err(not_own_row(operation, "row", row, self.row_map)),
            (local, _) => return self.writer.call(local, action, Columns::Global(columns), values),
        }
        Ok(())
    }
}

impl<S: Scalar> RowEdit<S> for RowEditor<'_, S> {
    #[inline]
    fn sum_into_global_values(
        &mut self,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()> {
        self.global_call("sum_into_global_values", Action::SUM, row, columns, values)
    }

    #[inline]
    fn replace_global_values(
        &mut self,
        row: GlobalOrdinal,
        columns: &[GlobalOrdinal],
        values: &[S],
    ) -> Result<()> {
        self.change = Change::Edited;
        self.global_call("replace_global_values", Action::REPLACE, row, columns, values)
    }
}

impl<S> std::fmt::Debug for RowEditor<'_, S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "RowEditor({:?})", self.row_map)
    }
}

impl<S: Scalar> CrsMatrix<S> {
    /// Changes values of any rank's rows. An entry takes its owner's calls in order, then those of
    /// the other ranks in rank order. Collective; waits for the GPU.
    ///
    /// # Errors
    /// On every rank, if `calls` fails or a value has no entry. All values that have one are
    /// applied even then.
    pub fn edit<T>(&mut self, calls: impl FnOnce(&mut RowEditor<'_, S>) -> Result<T>) -> Result<T> {
        const OPERATION: &str = "CrsMatrix::edit";
        let mut foreign = Batch::default();
        let own = self.edit_own_rows(OPERATION, Some(&mut foreign), calls);
        self.finish_edit(OPERATION, own, foreign)
    }

    /// As [`edit`](Self::edit), but for this rank's rows alone, and not collective.
    pub fn edit_local<T>(
        &mut self,
        calls: impl FnOnce(&mut RowEditor<'_, S>) -> Result<T>,
    ) -> Result<T> {
        self.edit_own_rows("CrsMatrix::edit_local", None, calls)
    }

    fn edit_own_rows<T>(
        &mut self,
        operation: &str,
        foreign: Option<&mut Batch<S>>,
        calls: impl FnOnce(&mut RowEditor<'_, S>) -> Result<T>,
    ) -> Result<T> {
        let graph = &self.graph;
        let writer = Writer::new(graph.device(), graph.rows(), &mut self.values)?;
        let mut editor =
            RowEditor { row_map: graph.row_map(), writer, foreign, change: Change::AddedTo };
        let result = calls(&mut editor);
        self.history.note(editor.change);
        let misses = editor.writer.finish()?;
        result.and_then(|value| {
            report_misses(operation, graph, graph.row_map().comm().rank(), misses).map(|()| value)
        })
    }

    /// Sends and applies the calls for other ranks' rows, even if this rank's own failed. Collective.
    pub(super) fn finish_edit<T>(
        &mut self,
        operation: &str,
        own: Result<T>,
        foreign: Batch<S>,
    ) -> Result<T> {
        let graph = &self.graph;
        let (received, mut outcome) = send_to_owners(operation, graph.row_map(), foreign);
        for (sender, batch) in received {
            let applied = Writer::new(graph.device(), graph.rows(), &mut self.values).and_then(
                |mut writer| {
                    for call in &batch.calls {
                        let (row, span) =
                            (graph.row_map().id_list().find(call.row), call.start..call.end);
                        writer.call(
                            row,
                            call.action,
                            Columns::Global(&batch.columns[span.clone()]),
                            &batch.values[span],
                        )?;
                    }
                    report_misses(operation, graph, sender, writer.finish()?)
                },
            );
            outcome = outcome.and(applied);
        }
        self.comm().agree(own.and_then(|value| outcome.map(|()| value)))
    }
}

/// The error, if there is one, for the values of rank `sender` that this rank found no entry for.
pub(super) fn report_misses(
    operation: &str,
    graph: &CrsGraph,
    sender: usize,
    misses: Misses,
) -> Result<()> {
    let Some(Miss { mut row, mut column, is_local }) = misses.least else { return Ok(()) };
    let (row_map, column_map, rank) =
        (graph.row_map(), graph.column_map(), graph.row_map().comm().rank());
    let in_all = if misses.count > 1 {
        format!(" ({} values in all had no place)", misses.count)
    } else {
        String::new()
    };
    if is_local == 1 {
        ensure!(
            row < row_map.len() as u64 && column < column_map.len() as u64,
            "{operation}: rank {rank} has a value for local row {row}, local column {column}, but has only {} rows and {} columns{in_all}; \
             translate ids with the graph's row and column maps",
            row_map.len(),
            column_map.len()
        );
        (row, column) =
            (row_map.local_to_global(row as _), column_map.local_to_global(column as _));
    }
    let cure = match row_map.global_to_local(row) {
        Some(_) => "insert it before `fill_complete`, or after `resume_fill`",
        None => {
            "a kernel reaches another rank's row only if this rank named it when the graph was built"
        }
    };
    Err(missing_entry(operation, (row, column), sender, rank, &format!("{cure}{in_all}")))
}

#[cold]
#[inline(never)]
fn not_own_row(operation: &str, kind: &str, row: u64, row_map: &Map) -> Error {
    error!(
        Unowned,
        "{operation}: {kind} {row} is not among the {} rows of rank {}; other ranks' rows need global ordinals and `edit`",
        row_map.len(),
        row_map.comm().rank()
    )
}
