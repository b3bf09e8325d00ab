//! Matrices from a caller's compressed rows.

use super::CrsMatrix;
use crate::device::{Buffer, Device};
use crate::error::{Result, ensure, error};
use crate::graph::{ColumnSpace, CrsGraph, Parts};
use crate::map::Map;
use crate::ordinal::{GlobalOrdinal, Offset, SKIP, check_local_count};
use crate::primitives::ids;
use crate::rows::Pattern;
use crate::rows::reorder::{self, Selection, Values};
use crate::scalar::Scalar;

const OPERATION: &str = "CrsMatrix::from_csr";

impl<S: Scalar> CrsMatrix<S> {
    /// A matrix from this rank's rows in compressed form, in the order of `row_map`. The global
    /// columns of each row must ascend strictly. Collective.
    pub fn from_csr(
        row_map: &Map,
        domain_map: &Map,
        offsets: &[Offset],
        columns: &[GlobalOrdinal],
        values: &[S],
        device: &Device,
    ) -> Result<Self> {
        let copy = || {
            let (offsets, columns) =
                (Buffer::from_slice(offsets, device)?, Buffer::from_slice(columns, device)?);
            Ok((offsets, columns, Buffer::from_slice(values, device)?))
        };
        let (offsets, columns, values) = row_map.comm().agree(copy())?;
        Self::from_csr_buffers(row_map, domain_map, offsets, &columns, values, device)
    }

    /// The same from arrays that are on `device`, and stay there. The matrix takes over `offsets`
    /// and `values`, unless it must store some row in another order. Collective.
    pub fn from_csr_buffers(
        row_map: &Map,
        domain_map: &Map,
        offsets: Buffer<Offset>,
        columns: &Buffer<GlobalOrdinal>,
        values: Buffer<S>,
        device: &Device,
    ) -> Result<Self> {
        let comm = row_map.comm();
        let check = || {
            device.check_holds(OPERATION, "the buffer of offsets", &offsets)?;
            device.check_holds(OPERATION, "the buffer of columns", columns)?;
            device.check_holds(OPERATION, "the buffer of values", &values)?;
            check_lengths(row_map, &offsets, columns.len(), values.len())?;
            // Numbering the columns in order of id keeps each row's order.
            let named = ids::distinct(device, columns)?;
            check_local_count(named.len(), "columns", comm.rank())?;
            let given = Pattern {
                offsets,
                columns: ids::localize(device, &named, columns)?,
                width: named.len(),
            };
            if !reorder::is_valid(device, &given)? {
                check_rows(row_map, &given.offsets.host()?, &columns.host()?)?;
            }
            Ok((given, named))
        };
        let (given, named) = comm
            .agree(row_map.check_as_maps_of_graph(OPERATION, domain_map).and_then(|()| check()))?;
        let space = ColumnSpace::of_rows(
            OPERATION,
            [row_map, domain_map],
            &given,
            &named,
            named.iter(),
            device,
        )?;

        let renumber = || {
            let ids = space.column_map().id_list();
            if named.iter().eq(ids.iter().take(named.len())) {
                return Ok((Pattern { width: ids.len(), ..given }, values));
            }
            let numbers = Buffer::from_vec(named.iter().map(|id| ids.find(id)).collect(), device)?;
            let selection =
                Selection { columns: Some(&numbers), width: ids.len(), ..Selection::of(&given) };
            let sorted = reorder::reorder(device, selection)?;
            let values = Values { own: &values, received: &Buffer::zeros(0, device)? };
            let values = reorder::gather(device, selection, &sorted, [1, 1], values)?;
            Ok((sorted.pattern, values))
        };
        let (pattern, values) = comm.agree(renumber())?;
        let graph = CrsGraph::new(Parts::new(device, row_map, space, pattern, std::iter::empty()))?;
        Self::from_buffer(&graph, values)
    }
}

fn check_lengths(
    row_map: &Map,
    offsets: &Buffer<Offset>,
    entries: usize,
    values: usize,
) -> Result<()> {
    let (rows, rank) = (row_map.len(), row_map.comm().rank());
    ensure!(
        offsets.len() == rows + 1,
        "{OPERATION} on rank {rank}: {} offsets for {rows} rows; give one more than rows",
        offsets.len()
    );
    ensure!(
        values == entries,
        "{OPERATION} on rank {rank}: {entries} columns but {values} values; give one value for each column"
    );
    let (first, last) = (offsets.get(0)?, offsets.get(rows)?);
    ensure!(
        first == 0 && last == entries as Offset,
        "{OPERATION} on rank {rank}: the offsets run from {first} to {last}, but must run from 0 to the {entries} entries"
    );
    Ok(())
}

/// Names the first row that is wrong.
fn check_rows(row_map: &Map, offsets: &[Offset], columns: &[GlobalOrdinal]) -> Result<()> {
    let (context, entries) =
        (format!("{OPERATION} on rank {}", row_map.comm().rank()), columns.len());
    for (row, span) in row_map.ids().zip(offsets.windows(2)) {
        let columns = columns.get(span[0] as usize..span[1] as usize).ok_or_else(|| {
            error!(
                InvalidInput,
                "{context}: row {row} has offsets {} to {}; they must ascend to {entries}",
                span[0],
                span[1]
            )
        })?;
        if let Some(pair) = columns.windows(2).find(|pair| pair[0] >= pair[1]) {
            return Err(error!(
                InvalidInput,
                "{context}: in row {row}, column {} follows column {}; sort each row and merge its repeats, or use `CrsMatrixBuilder`",
                pair[1],
                pair[0]
            ));
        }
        ensure!(
            columns.last() != Some(&SKIP),
            "{context}: row {row} has column {SKIP}, which is reserved for SKIP"
        );
    }
    Ok(())
}
