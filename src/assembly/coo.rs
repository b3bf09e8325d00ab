//! Distributed assembly from triplets: each is a cell of one row and one column.

use super::setup::from_cells;
use super::setup::split::Split;
use super::{Assembler, Cells, Fill};
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::graph::CrsGraph;
use crate::map::Map;
use crate::matrix::CrsMatrix;
use crate::ordinal::GlobalOrdinal;
use crate::scalar::Scalar;

/// Takes the rows and columns of triplets once, and then fills matrices from their values alone,
/// as PETSc's `MatSetPreallocationCOO` and `MatSetValuesCOO` do.
///
/// A triplet may name any rank's row, and is left out if its row or column is
/// [`SKIP`](crate::SKIP). Repeats are summed one by one, by rank and then in the order given, on
/// both devices. Errors call a triplet a cell.
///
/// ```
/// use sparsemble::{Buffer, CooAssembler, CrsMatrix, Device, Fill, Map};
///
/// # sparsemble::run_in_process(2, |comm| {
/// let (map, device) = (Map::uniform(comm, 2)?, Device::auto(comm)?);
/// let coo = CooAssembler::new(&map, &map, vec![0, 1, 0], vec![0, 1, 0], &device)?;
/// let mut a = CrsMatrix::zeros(coo.graph())?;
/// coo.assemble(&mut a, Fill::Overwrite, &Buffer::from_slice(&[1.0, 2.0, 4.0], &device)?)?;
/// assert_eq!(a.diagonal()?.sum()?, 7.0 * comm.size() as f64);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct CooAssembler(Assembler);

impl CooAssembler {
    /// Builds the graph of all ranks' triplets on `device`, and plans. The lists may be `Vec`s, or
    /// [`Buffer`]s that are already on the GPU. Collective.
    pub fn new(
        row_map: &Map,
        domain_map: &Map,
        rows: impl Into<Buffer<GlobalOrdinal>>,
        columns: impl Into<Buffer<GlobalOrdinal>>,
        device: &Device,
    ) -> Result<Self> {
        const OPERATION: &str = "CooAssembler::new";
        let maps = from_cells::check_maps(OPERATION, row_map, domain_map);
        let cells = row_map
            .comm()
            .agree(maps.and_then(|()| as_cells(OPERATION, rows.into(), columns.into())))?;
        let mut split = [Split::new(OPERATION, &cells, row_map, domain_map, device)?];
        let (graph, incidences) =
            from_cells::graph_of(OPERATION, &mut split, row_map, domain_map, device)?;
        Assembler::plan(OPERATION, graph, &split[0], Ok(incidences)).map(Self)
    }

    /// Plans for any graph that has all of the triplets' entries. Collective.
    pub fn on(
        graph: &CrsGraph,
        rows: impl Into<Buffer<GlobalOrdinal>>,
        columns: impl Into<Buffer<GlobalOrdinal>>,
    ) -> Result<Self> {
        let cells = graph.row_map().comm().agree(as_cells(
            "CooAssembler::on",
            rows.into(),
            columns.into(),
        ))?;
        Assembler::on(graph, &cells).map(Self)
    }

    /// The graph of the matrices that this fills.
    pub fn graph(&self) -> &CrsGraph {
        self.0.graph()
    }

    /// Fills `matrix` from a value for each of this rank's triplets. They may be on either device,
    /// and are fastest on the matrix's. Only values travel, to neighbours only. Collective.
    pub fn assemble<S: Scalar>(
        &self,
        matrix: &mut CrsMatrix<S>,
        fill: Fill,
        values: &Buffer<S>,
    ) -> Result<()> {
        self.0.assemble_stored(matrix, fill, values)
    }
}

fn as_cells(
    operation: &str,
    rows: Buffer<GlobalOrdinal>,
    columns: Buffer<GlobalOrdinal>,
) -> Result<Cells> {
    ensure!(
        rows.len() == columns.len(),
        "{operation}: {} rows but {} columns; give one of each for each triplet",
        rows.len(),
        columns.len()
    );
    Cells::uniform(1, rows)?.with_columns(Cells::uniform(1, columns)?)
}
