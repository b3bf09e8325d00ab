//! Refills without an assembler, by the calls that search each row.

use sparsemble::cuda::KernelArg;
use sparsemble::{CrsMatrix, LOCAL_SKIP, LocalOrdinal, Map, Result, RowEdit};

use crate::case::Case;
use crate::failure;
use crate::gpu::{BLOCKS, Launcher, kernel_file};
use crate::options::Phase;
use crate::stopwatch::Cost;

/// The cost, zeroing included, and the call that was timed.
pub fn measure(case: &Case, matrix: &mut CrsMatrix<f64>, phase: Phase) -> Result<(Cost, String)> {
    let (workload, graph) = (case.workload, matrix.graph().clone());
    // An application would keep its local ordinals, so finding them is not timed.
    let localized = |map: &Map| -> Vec<LocalOrdinal> {
        workload.unknowns.iter().map(|&id| map.global_to_local(id).unwrap_or(LOCAL_SKIP)).collect()
    };
    match (case.cell_matrices()?.as_slice(), phase) {
        (Some(values), Phase::RowsLocal) => {
            let (rows, columns) = (localized(graph.row_map()), localized(graph.column_map()));
            let refill = || by_local_ordinals(case, matrix, [&rows, &columns], values);
            Ok((case.stopwatch.median(refill)?, "sum_into_local_values".into()))
        }
        (Some(values), _) => {
            let refill = || by_global_ordinals(case, matrix, values);
            Ok((case.stopwatch.median(refill)?, "sum_into_global_values".into()))
        }
        (None, Phase::RowsLocal) if case.comm.size() > 1 || LocalOrdinal::BITS != 32 => {
            Err(failure("on a GPU this phase needs one rank and 32-bit local ordinals"))
        }
        (None, Phase::RowsLocal) => by_header(case, matrix, "local", case.unknowns()?),
        (None, _) => by_header(case, matrix, "global", &case.connectivity()?),
    }
}

fn by_global_ordinals(case: &Case, matrix: &mut CrsMatrix<f64>, values: &[f64]) -> Result<()> {
    matrix.fill(0.0)?;
    matrix.edit(|editor| {
        for (cell, first) in case.workload.cells() {
            let ids = &case.workload.unknowns[cell];
            for (k, &row) in ids.iter().enumerate() {
                let values = &values[first + k * ids.len()..][..ids.len()];
                editor.sum_into_global_values(row, ids, values)?;
            }
        }
        Ok(())
    })
}

/// Other ranks' rows have no local ordinal, and go by their global one.
fn by_local_ordinals(
    case: &Case,
    matrix: &mut CrsMatrix<f64>,
    [rows, columns]: [&[LocalOrdinal]; 2],
    values: &[f64],
) -> Result<()> {
    let ids = &case.workload.unknowns;
    matrix.fill(0.0)?;
    matrix.edit(|editor| {
        for (cell, first) in case.workload.cells() {
            for (k, i) in cell.clone().enumerate() {
                let values = &values[first + k * cell.len()..][..cell.len()];
                match rows[i] {
                    LOCAL_SKIP => editor.sum_into_global_values(ids[i], &ids[cell.clone()], values),
                    row => editor.sum_into_local_values(row, &columns[cell.clone()], values),
                }?;
            }
        }
        Ok(())
    })
}

/// Like the baseline that it is compared with, this takes the best of its thread mappings.
fn by_header(
    case: &Case,
    matrix: &mut CrsMatrix<f64>,
    ordinals: &str,
    unknowns: &dyn KernelArg,
) -> Result<(Cost, String)> {
    let (file, cell_matrices) = (kernel_file!("header_sum_into.cu"), case.cell_matrices()?);
    let size = case
        .workload
        .cell_size()
        .ok_or_else(|| failure("on a GPU this phase needs cells of one size"))?;
    let mut mappings = Vec::new();
    for lanes in [1, 4, 8, 16, 32] {
        let (entry, threads) =
            (format!("{ordinals}_{lanes}"), lanes * case.workload.part.cells.len());
        for block in BLOCKS {
            mappings.push(Launcher::with_block(case, file, size, &entry, threads, block)?);
        }
    }
    let mut refill = |add: &Launcher| {
        matrix.fill(0.0)?;
        // SAFETY: the lanes of a cell read its unknowns and its matrix.
        matrix.edit_on_device(|view| unsafe { add.launch(&[view, unknowns, cell_matrices]) })
    };
    let best = case.stopwatch.fastest(mappings, &mut refill)?;
    Ok((case.stopwatch.median(|| refill(&best))?, format!("sum_into_cell_{}", best.description)))
}
