//! Inserting, summing and replacing, before and after `fill_complete`.
//!
//! Rust edits a complete matrix inside a closure. C's calls come one at a time, so they are
//! recorded, and played in batches: a rank's own rows as they come, and the others' at the end.

use sparsemble::{
    CrsMatrix, CrsMatrixBuilder, Error, LOCAL_SKIP, LocalOrdinal, Map, Result, RowEdit, RowEditor,
    SKIP,
};

use crate::array::{Array, Type};
use crate::device::Place;
use crate::handle::{DeviceHandle, Handle, MapHandle, MatrixHandle};
use crate::matrix::{Matrix, Stage};
use crate::refill::{BY_COLUMNS, Flags};
use crate::scalar::{Value, check_is, with_scalar};
use crate::status::{Status, ensure, guard};

/// The values in a batch: what stays in the host's cache, and what is worth a launch on a GPU.
const HOST_BATCH: usize = 1 << 10;
const GPU_BATCH: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Insert,
    Sum,
    Replace,
    SumLocal,
    ReplaceLocal,
}

/// The calls on a complete matrix since its last `fill_complete`.
pub(crate) struct Edits<S> {
    own: Batch<S>,
    foreign: Batch<S>,
    /// How the batches that have been played went; `None` before the first call.
    outcome: Option<Result<()>>,
    /// The present call's rows and columns, and one row of its values.
    scratch: (Vec<u64>, Vec<u64>, Vec<S>),
}

struct Batch<S> {
    /// Each call's action, row and number of columns.
    calls: Vec<(Action, u64, usize)>,
    columns: Vec<u64>,
    values: Vec<S>,
}

impl<S> Default for Edits<S> {
    fn default() -> Self {
        let batch = || Batch { calls: Vec::new(), columns: Vec::new(), values: Vec::new() };
        Self { own: batch(), foreign: batch(), outcome: None, scratch: Default::default() }
    }
}

impl<S> Edits<S> {
    pub fn are_under_way(&self) -> bool {
        self.outcome.is_some()
    }
}

impl<S: Value> Batch<S> {
    fn push(&mut self, action: Action, row: u64, columns: &[u64], values: &[S]) {
        self.calls.push((action, row, columns.len()));
        self.columns.extend_from_slice(columns);
        self.values.extend_from_slice(values);
    }

    /// Makes all the calls, and forgets them. Returns the first failure.
    fn play(&mut self, rows: &mut RowEditor<'_, S>) -> Result<()> {
        let (mut start, mut outcome, mut locals) = (0, Ok(()), Vec::new());
        // An index too large for a local ordinal must stay out of range, and not become a skip.
        let local = |index| match index {
            SKIP => LOCAL_SKIP,
            _ => LocalOrdinal::try_from(index).map_or(LOCAL_SKIP - 1, |k| k.min(LOCAL_SKIP - 1)),
        };
        for (action, row, len) in self.calls.drain(..) {
            let (columns, values) = (&self.columns[start..][..len], &self.values[start..][..len]);
            start += len;
            if matches!(action, Action::SumLocal | Action::ReplaceLocal) {
                locals.clear();
                locals.extend(columns.iter().map(|&column| local(column)));
            }
            outcome = outcome.and(match action {
                Action::Insert | Action::Sum => rows.sum_into_global_values(row, columns, values),
                Action::Replace => rows.replace_global_values(row, columns, values),
                Action::SumLocal => rows.sum_into_local_values(local(row), &locals, values),
                Action::ReplaceLocal => rows.replace_local_values(local(row), &locals, values),
            });
        }
        self.columns.clear();
        self.values.clear();
        outcome
    }
}

fn call(a: &MatrixHandle, action: Action, arrays: [Array; 3], flags: Flags) -> Result<()> {
    ensure!(flags & !BY_COLUMNS == 0, "`flags` is {flags}, but must be 0 or SPARSEMBLE_BY_COLUMNS");
    with_scalar!(a.scalar(), |S| a.write::<Matrix<S>>("a")?.call(action, arrays, flags != 0))
}

impl<S: Value> Matrix<S> {
    fn call(&mut self, action: Action, arrays: [Array; 3], by_columns: bool) -> Result<()> {
        let Edits { own, foreign, outcome, scratch: (rows, columns, gathered) } = &mut self.edits;
        rows.clear();
        columns.clear();
        arrays[0].append_ids("rows", rows)?;
        arrays[1].append_ids("columns", columns)?;
        let (height, width) = (rows.len(), columns.len());
        arrays[2].check_len("values", height.saturating_mul(width))?;
        let all = arrays[2].on_host::<S>("values")?;
        let is_local = matches!(action, Action::SumLocal | Action::ReplaceLocal);

        for (i, &row) in rows.iter().enumerate().filter(|&(_, &row)| row != SKIP) {
            let values = if by_columns {
                gathered.clear();
                gathered.extend((0..width).map(|j| all[j * height + i]));
                &gathered[..]
            } else {
                &all[i * width..][..width]
            };
            match self.stage.as_mut().expect("a matrix is in one of its stages") {
                Stage::Open(open, _) => match action {
                    Action::Insert => open.insert_global_values(row, columns, values),
                    Action::Sum => open.sum_into_global_values(row, columns, values),
                    Action::Replace => open.replace_global_values(row, columns, values),
                    _ => Err(no_local_indices_yet()),
                }?,
                Stage::Complete(a) => {
                    let so_far = outcome.get_or_insert(Ok(()));
                    let is_own = is_local || a.graph().row_map().global_to_local(row).is_some();
                    if is_own { &mut *own } else { &mut *foreign }
                        .push(action, row, columns, values);
                    if own.values.len() >= batch_len(a) {
                        let played = a.edit_local(|rows| own.play(rows));
                        *so_far = so_far.clone().and(played);
                    }
                }
            }
        }
        Ok(())
    }

    /// Collective.
    fn fill_complete(&mut self) -> Result<()> {
        let Edits { mut own, mut foreign, outcome, .. } = std::mem::take(&mut self.edits);
        let (stage, result) = match self.stage.take().expect("a matrix is in one of its stages") {
            Stage::Open(open, device) => match open.fill_complete(&device) {
                Ok(a) => (Stage::Complete(a), Ok(())),
                Err(rejected) => {
                    let error = rejected.error().clone();
                    (Stage::Open(Box::new(rejected.into_inner()), device), Err(error))
                }
            },
            Stage::Complete(mut a) => {
                let so_far = outcome.unwrap_or(Ok(()));
                let result = a.edit(|rows| so_far.and(own.play(rows)).and(foreign.play(rows)));
                (Stage::Complete(a), result)
            }
        };
        self.stage = Some(stage);
        self.changes += 1;
        result
    }

    fn resume_fill(&mut self) -> Result<()> {
        let device = self.device().clone();
        let Some(Stage::Complete(a)) = self.stage.take() else { unreachable!("it had a device") };
        let (stage, result) = match a.resume_fill() {
            Ok(open) => (Stage::Open(Box::new(open), device), Ok(())),
            Err(rejected) => {
                let error = rejected.error().clone();
                (Stage::Complete(rejected.into_inner()), Err(error))
            }
        };
        self.stage = Some(stage);
        result
    }
}

fn batch_len<S: Value>(a: &CrsMatrix<S>) -> usize {
    if a.device().is_cuda() { GPU_BATCH } else { HOST_BATCH }
}

#[cold]
fn no_local_indices_yet() -> Error {
    crate::status::invalid!("`a` is open, and has no local indices until it is complete; use ids")
}

/// An empty matrix that is open: its pattern grows with each sparsemble_matrix_insert, until
/// sparsemble_matrix_fill_complete puts it on `device`. A null `domain_map` makes it square.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_create(
    row_map: MapHandle,
    domain_map: MapHandle,
    device: DeviceHandle,
    scalar: Type,
    a: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let (place, rows) = (Handle::clear("a", a)?, row_map.get::<Map>("row_map")?);
        let domain = if domain_map.is_null() { &row_map } else { &domain_map };
        let (domain, device) = (domain.get::<Map>("domain_map")?, device.get::<Place>("device")?.0);
        *place = with_scalar!(scalar, |S| {
            check_is::<S>(scalar)?;
            let open = Box::new(CrsMatrixBuilder::<S>::rectangular(&rows, &domain));
            Handle::new(rows.comm(), Matrix::new(Stage::Open(open, device)))
        });
        Ok(())
    })
}

/// Adds a block of values to any rank's rows, and in an open matrix makes its entries part of the
/// pattern. The arrays are on the host. `values` has one for each row and column, row after row
/// unless `flags` is SPARSEMBLE_BY_COLUMNS.
///
/// After this call or one of the next four, every rank must call sparsemble_matrix_fill_complete
/// before it uses the matrix. That call also reports the values that had no entry.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_insert(
    a: MatrixHandle,
    rows: Array,
    columns: Array,
    values: Array,
    flags: Flags,
) -> Status {
    guard(|| call(&a, Action::Insert, [rows, columns, values], flags))
}

/// Adds a block of values to entries of the pattern.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_sum_into(
    a: MatrixHandle,
    rows: Array,
    columns: Array,
    values: Array,
    flags: Flags,
) -> Status {
    guard(|| call(&a, Action::Sum, [rows, columns, values], flags))
}

/// Overwrites a block of entries of the pattern.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_replace(
    a: MatrixHandle,
    rows: Array,
    columns: Array,
    values: Array,
    flags: Flags,
) -> Status {
    guard(|| call(&a, Action::Replace, [rows, columns, values], flags))
}

/// As sparsemble_matrix_sum_into, by local indices of a complete matrix's row and column maps.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_sum_into_local(
    a: MatrixHandle,
    rows: Array,
    columns: Array,
    values: Array,
    flags: Flags,
) -> Status {
    guard(|| call(&a, Action::SumLocal, [rows, columns, values], flags))
}

/// As sparsemble_matrix_replace, by local indices of a complete matrix's row and column maps.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_replace_local(
    a: MatrixHandle,
    rows: Array,
    columns: Array,
    values: Array,
    flags: Flags,
) -> Status {
    guard(|| call(&a, Action::ReplaceLocal, [rows, columns, values], flags))
}

/// Sends the rows to their owners, and fixes the pattern of an open matrix. An entry takes its
/// owner's calls in order, then those of the other ranks in rank order. Collective.
///
/// After a failure an open matrix stays open, with all its calls. A complete one has taken all the
/// values that had an entry.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_fill_complete(a: MatrixHandle) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            let mut matrix = a.agree("a", || a.write::<Matrix<S>>("a"))?;
            let open = u64::from(matches!(matrix.stage, Some(Stage::Open(..))));
            let comm = a.comm("a")?;
            let open = comm.all_reduce(open, |a, b| a + b);
            let check = || {
                ensure!(
                    open == 0 || open == comm.size() as u64,
                    "`a` is open on {open} ranks only; all must call sparsemble_matrix_resume_fill"
                );
                Ok(())
            };
            comm.agree(check()).and_then(|()| matrix.fill_complete())
        })
    })
}

/// Opens a complete matrix with its values, so that its pattern may grow. It no longer shares its
/// pattern with an assembler or with other matrices.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_resume_fill(a: MatrixHandle) -> Status {
    guard(|| with_scalar!(a.scalar(), |S| a.matrix_mut::<S>("a")?.resume_fill()))
}
