//! From cells to a matrix, with the same bits everywhere.

mod cell_order;
mod cell_values;
mod cells;
mod coo;
mod function;
mod gpu_shape;
mod pair;
mod plan;
mod refill;
mod setup;
mod shape;
mod target;
mod unknowns;

use std::fmt;
use std::sync::Arc;

use cell_order::CellOrder;
pub use cell_values::{CellValues, HostCellValues};
pub use cells::Cells;
pub use coo::CooAssembler;
pub use function::CellFunction;
use pair::Pair;
use plan::{Incomplete, Plan};
use refill::exports::Exports;
use setup::from_cells;
use setup::incidence::Incidence;
use setup::local_cells::LocalCells;
use setup::split::Split;
pub use target::{Cell, CellOutcome, Fill, Target};
use unknowns::Unknowns;

use crate::comm::Comm;
use crate::device::{Device, Link, Spares};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::map::Map;
use crate::ordinal::check_local_count;

/// Fills matrices and vectors from one set of cells, as often as needed, without searching.
///
/// An entry takes its contributions one at a time, in order of cell id and then of row-major
/// position. Given the same cell values and ids, the result therefore has the same bits on any
/// number of ranks and threads, on the host or a GPU.
///
/// ```
/// use sparsemble::{Assembler, Cells, CrsMatrix, Device};
///
/// # sparsemble::run_in_process(1, |comm| {
/// let cells = Cells::uniform(2, vec![0, 1, 1, 2])?; // two bars
/// let assembler = Assembler::new(comm, &cells, &Device::auto(comm)?)?;
/// let mut a = CrsMatrix::zeros(assembler.graph())?;
/// assembler.assemble(&mut a, |_, ke| ke.copy_from_slice(&[1.0, -1.0, -1.0, 1.0]))?;
/// assert_eq!(a.diagonal()?.to_vec()?, [1.0, 2.0, 1.0]);
/// # Ok(()) }).unwrap();
/// ```
pub struct Assembler {
    graph: CrsGraph,
    order: Arc<CellOrder>,
    interior: Plan,
    /// `None` on all ranks if no rank names another's row; see `split`.
    border: Option<BorderPlan>,
    spares: Spares,
}

struct BorderPlan {
    exports: Exports,
    links: Pair<Link>,
    /// The same routes backwards, for the adjoint.
    replies: Pair<Link>,
    plan: Plan,
}

impl Assembler {
    /// Picks owners, builds the graph on `device`, and plans. Collective.
    ///
    /// Each id goes to the lowest rank that names it, which keeps a node's unknowns together, and
    /// a rank's ids ascend. Rectangular cells get their domain map from their columns likewise.
    pub fn new(comm: &Comm, cells: &Cells, device: &Device) -> Result<Self> {
        const OPERATION: &str = "Assembler::new";
        setup::kernels::compile_common(device);
        let cells = comm.agree(cells.on(device))?;
        let claim = |ids: &Unknowns| -> Result<_> {
            let named = ids.distinct(device).and_then(|named| {
                check_local_count(named.len(), "unknowns", comm.rank()).map(|()| named)
            });
            Ok(Map::claim(comm, &comm.agree(named)?))
        };
        let row_map = claim(&cells.rows)?;
        let all_are_square = comm.all_reduce(u8::from(cells.is_square()), u8::min) == 1;
        let domain_map = if all_are_square { row_map.clone() } else { claim(&cells.columns)? };

        let mut split = [Split::new(OPERATION, &cells, &row_map, &domain_map, device)?];
        let (graph, incidences) =
            from_cells::graph_of(OPERATION, &mut split, &row_map, &domain_map, device)?;
        Self::plan(OPERATION, graph, &split[0], Ok(incidences))
    }

    /// Plans for any graph that has all of the cells' entries. Collective.
    pub fn on(graph: &CrsGraph, cells: &Cells) -> Result<Self> {
        const OPERATION: &str = "Assembler::on";
        let (device, pattern) = (graph.device(), graph.pattern());
        let mut split = Split::new(OPERATION, cells, graph.row_map(), graph.domain_map(), device)?;
        let extended =
            split.sets_mut().try_for_each(|set| set.columns.extend_to(graph.column_map(), device));
        let incidences = extended.and_then(|()| {
            let sets: Vec<_> = split.sets().collect();
            Incidence::of_sets(&sets, [pattern.rows(), pattern.width], Some(pattern), device)
        });
        Self::plan(OPERATION, graph.clone(), &split, incidences)
    }

    fn plan(
        operation: &str,
        graph: CrsGraph,
        split: &Split,
        incidences: Result<Vec<Incidence>>,
    ) -> Result<Self> {
        let (comm, device) = (graph.row_map().comm().clone(), graph.device());
        let order = split.interior.order.clone();
        let routes = split.border.as_ref().map(|border| border.routes(&comm, &order.shape));
        let plan_set = |(set, incidence): (&LocalCells, Incidence)| {
            let block = incidence.block;
            set.check_ids(operation, graph.row_map(), device)?;
            Plan::new(incidence, &graph)?.or_else(|Incomplete(row)| {
                Err(set.missing_entry(operation, &graph, row * block)?)
            })
        };
        let plan_all = || {
            let mut plans = split.sets().zip(incidences?).map(plan_set);
            let interior = plans.next().expect("there is always an interior")?;
            let Some(((border, routes), plan)) =
                split.border.as_ref().zip(routes).zip(plans.next())
            else {
                return Ok((interior, None));
            };
            let exports = Exports::new(
                border.leaving.iter().map(|&(_, cell_row)| cell_row).collect(),
                &order,
                device,
            )?;
            Ok((
                interior,
                Some(BorderPlan {
                    exports,
                    replies: routes.as_ref().map(|route| Link::new(route.reversed(), device)),
                    links: routes.map(|route| Link::new(route, device)),
                    plan: plan?,
                }),
            ))
        };
        let (interior, border) = comm.agree(plan_all())?;
        Ok(Self { graph, order, interior, border, spares: Spares::default() })
    }

    /// The graph of the matrices that this fills.
    pub fn graph(&self) -> &CrsGraph {
        &self.graph
    }

    /// The memory that this rank's plan takes on its device, without the graph.
    pub fn plan_bytes(&self) -> usize {
        self.interior.bytes()
            + self.border.as_ref().map_or(0, |border| border.plan.bytes() + border.exports.bytes())
    }

    fn comm(&self) -> &Comm {
        self.graph.row_map().comm()
    }
}

impl fmt::Debug for Assembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Assembler({} cells, {:?})", self.order.len(), self.graph)
    }
}
