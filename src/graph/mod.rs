//! Which entries of a distributed matrix exist.

mod builder;
mod columns;
mod enlarge;
mod merge;
mod nodes;
mod open;
mod open_row;
mod routing;
mod shared_rows;
mod stack;
mod transposed;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use builder::{CrsGraphBuilder, Rejected};
pub(crate) use columns::ColumnSpace;
pub(crate) use nodes::{NodeGraph, largest_block};
pub(crate) use open::{OpenRows, check_lengths};
pub(crate) use routing::{missing_entry, send_to_owners};
pub(crate) use shared_rows::SharedRows;
pub(crate) use stack::{Arrivals, Excerpt, Shipment};
pub(crate) use transposed::Transposed;

use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::map::{Import, Map};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, Offset};
use crate::rows::edit::Rows;
use crate::rows::order::RowOrder;
use crate::rows::{Pattern, entries};

/// The pattern of a distributed sparse matrix. It never changes, and clones and matrices share it.
///
/// Each rank stores the rows of its *row map* in compressed form, with 64-bit offsets and local
/// columns that ascend within a row. The *column map* gives their ids: first all that the rank
/// owns in the *domain map*, in its order, then the ghosts by owner and id. A matrix takes
/// vectors on the domain map to vectors on the *range map*.
///
/// ```
/// use sparsemble::{Cells, Comm, CrsGraph, Device, Map};
///
/// // Two bars, 0-1 and 1-2, give the pattern   x x .
/// //                                           x x x
/// //                                           . x x
/// let comm = Comm::serial();
/// let (map, bars) = (Map::uniform(&comm, 3)?, Cells::uniform(2, vec![0, 1, 1, 2])?);
/// let graph = CrsGraph::from_cells(&map, &map, &[&bars], &Device::host(&comm)?)?;
/// assert_eq!(graph.offsets().to_vec()?, [0, 2, 5, 7]);
/// assert_eq!(graph.columns().to_vec()?, [0, 1, 0, 1, 2, 1, 2]);
/// # Ok::<(), sparsemble::Error>(())
/// ```
#[derive(Clone)]
pub struct CrsGraph(Arc<GraphData>);

struct GraphData {
    parts: Parts,
    global_entries: u64,
    /// The rows that have a ghost column.
    ghost_rows: Buffer<LocalOrdinal>,
    diagonal: OnceLock<Buffer<LocalOrdinal>>,
    row_order: OnceLock<Arc<RowOrder>>,
    transposed: OnceLock<Transposed>,
    shared_rows: OnceLock<SharedRows>,
}

/// What defines a graph.
#[derive(Clone)]
pub(crate) struct Parts {
    pub device: Device,
    pub row_map: Map,
    pub columns: Arc<ColumnSpace>,
    pub pattern: Arc<Pattern>,
    /// From the range map to the row map, if they differ.
    pub from_range: Option<Arc<Import>>,
    /// The other ranks' rows that this rank helped to build, in ascending order.
    pub shared_ids: Arc<[GlobalOrdinal]>,
}

impl Parts {
    /// With the row map as range map. `shared_ids` may come in any order, and repeat.
    pub fn new(
        device: &Device,
        row_map: &Map,
        columns: ColumnSpace,
        pattern: Pattern,
        shared_ids: impl Iterator<Item = GlobalOrdinal>,
    ) -> Self {
        let mut shared_ids: Vec<_> = shared_ids.collect();
        shared_ids.sort_unstable();
        shared_ids.dedup();
        Self {
            device: device.clone(),
            row_map: row_map.clone(),
            columns: Arc::new(columns),
            pattern: Arc::new(pattern),
            from_range: None,
            shared_ids: shared_ids.into(),
        }
    }
}

impl CrsGraph {
    /// Collective.
    pub(crate) fn new(parts: Parts) -> Result<Self> {
        let comm = parts.row_map.comm().clone();
        let global_entries = comm.all_reduce(parts.pattern.entries() as u64, |a, b| a + b);
        comm.agree(Self::with_count(parts, global_entries))
    }

    fn with_count(parts: Parts, global_entries: u64) -> Result<Self> {
        let owned = parts.columns.domain_map().len();
        let has_ghosts = owned < parts.pattern.width;
        let ghost_rows = if has_ghosts {
            entries::rows_reaching(&parts.device, &parts.pattern, owned)?
        } else {
            Vec::new()
        };
        Ok(Self(Arc::new(GraphData {
            ghost_rows: Buffer::from_vec(ghost_rows, &parts.device)?,
            parts,
            global_entries,
            diagonal: OnceLock::new(),
            row_order: OnceLock::new(),
            transposed: OnceLock::new(),
            shared_rows: OnceLock::new(),
        })))
    }

    /// The same entries, for matrices whose products land on `range_map`. That must be one-to-one
    /// and hold every row. Collective.
    pub fn with_range_map(&self, range_map: &Map) -> Result<Self> {
        const OPERATION: &str = "CrsGraph::with_range_map";
        self.row_map().comm().agree(self.row_map().check_same_comm(OPERATION, range_map))?;
        range_map.agree_on_map(OPERATION)?;
        let differs = !range_map.is_same_as(self.row_map());
        let from_range =
            differs.then(|| Import::new(range_map, self.row_map(), self.device())).transpose()?;
        Self::new(Parts { from_range: from_range.map(Arc::new), ..self.parts().clone() })
    }

    /// The same graph, with the threads and the budget of `device`. Its arrays are copied unless
    /// they are there already.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let old = self.parts();
        if self.offsets().is_on(device) {
            return Self::with_count(
                Parts { device: device.clone(), ..old.clone() },
                self.global_entries(),
            );
        }
        let parts = Parts {
            device: device.clone(),
            columns: Arc::new(old.columns.to_device(device)?),
            pattern: Arc::new(old.pattern.to_device(device)?),
            from_range: old
                .from_range
                .as_ref()
                .map(|import| import.to_device(device).map(Arc::new))
                .transpose()?,
            ..old.clone()
        };
        Self::with_count(parts, self.global_entries())
    }

    /// Where the graph and its matrices live.
    pub fn device(&self) -> &Device {
        &self.parts().device
    }

    /// The owner of each row.
    pub fn row_map(&self) -> &Map {
        &self.parts().row_map
    }

    /// The id of each local column.
    pub fn column_map(&self) -> &Map {
        self.parts().columns.column_map()
    }

    /// The map of `x` in `y = A x`.
    pub fn domain_map(&self) -> &Map {
        self.parts().columns.domain_map()
    }

    /// The map of `y` in `y = A x`; the row map, unless another was set.
    pub fn range_map(&self) -> &Map {
        self.parts().from_range.as_ref().map_or(self.row_map(), |import| import.source())
    }

    /// The number of entries on all ranks.
    pub fn global_entries(&self) -> u64 {
        self.0.global_entries
    }

    /// Where each local row starts among this rank's entries, and where the last ends.
    pub fn offsets(&self) -> &Buffer<Offset> {
        &self.pattern().offsets
    }

    /// The local column of each of this rank's entries.
    pub fn columns(&self) -> &Buffer<LocalOrdinal> {
        &self.pattern().columns
    }

    /// For each local row, the position in it of the column with the same id, or
    /// [`NO_DIAGONAL`](crate::NO_DIAGONAL). The rows are searched on the first call only.
    pub fn diagonal_offsets(&self) -> Result<&Buffer<LocalOrdinal>> {
        let Rows { pattern, row_ids, column_ids } = self.rows();
        cached(&self.0.diagonal, || {
            entries::find_diagonal(self.device(), pattern, row_ids, column_ids)
        })
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.0.parts
    }

    pub(crate) fn pattern(&self) -> &Pattern {
        &self.parts().pattern
    }

    pub(crate) fn rows(&self) -> Rows<'_> {
        Rows {
            pattern: self.pattern(),
            row_ids: self.row_map().id_list(),
            column_ids: self.column_map().id_list(),
        }
    }

    /// The import of the ghost columns.
    pub(crate) fn halo(&self) -> &Import {
        &self.parts().columns.halo
    }

    /// The plan of products.
    pub(crate) fn row_order(&self) -> Result<&Arc<RowOrder>> {
        cached(&self.0.row_order, || {
            let columns = (self.column_map().id_list(), self.domain_map().len());
            RowOrder::new(self.device(), self.pattern(), columns, &self.0.ghost_rows).map(Arc::new)
        })
    }

    /// Collective.
    pub(crate) fn transposed(&self) -> Result<&Transposed> {
        self.cached_together(&self.0.transposed, Transposed::new)
    }

    /// Collective.
    pub(crate) fn shared_rows(&self) -> Result<&SharedRows> {
        self.cached_together(&self.0.shared_rows, SharedRows::fetch)
    }

    /// The value in `cell`, computed by all ranks if any lacks it. A rank with a fresh copy of the
    /// graph lacks it, and cannot compute it alone. Collective.
    fn cached_together<'a, T>(
        &self,
        cell: &'a OnceLock<T>,
        make: fn(&Self) -> Result<T>,
    ) -> Result<&'a T> {
        self.row_map().assert_same_on_all();
        self.domain_map().assert_same_on_all();
        let all_have_it = self.row_map().comm().all(cell.get().is_some());
        let made = (!all_have_it).then(|| make(self)).transpose()?;
        Ok(cell.get_or_init(|| made.expect("this rank lacked it")))
    }

    /// Checks that a matrix, known to the operation as `name`, has this graph's entries.
    pub(crate) fn check_is(&self, operation: &str, name: &str, graph: &CrsGraph) -> Result<()> {
        ensure!(
            Arc::ptr_eq(&self.parts().pattern, &graph.parts().pattern),
            "{operation}: {name} is on another graph ({} entries on {}, against {} on {}); \
             create it with `CrsMatrix::zeros` on this one, or use `copy_onto`",
            graph.global_entries(),
            graph.device(),
            self.global_entries(),
            self.device()
        );
        Ok(())
    }
}

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl fmt::Debug for CrsGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, columns) = (self.row_map().global_len(), self.domain_map().global_len());
        write!(
            f,
            "CrsGraph({rows} by {columns}, {} entries, {})",
            self.global_entries(),
            self.device()
        )
    }
}
