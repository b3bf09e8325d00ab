//! Writes a workload for the drivers in `peers/`, a file per rank.
//!
//! All numbers have 64 bits. The header is followed by five arrays, each after its length: the
//! cells' unknowns, and where each cell's start; for each owned row, the number of entries in this
//! rank's columns, and then in other ranks'; and the coordinates of the owned nodes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use bytemuck::cast_slice;
use sparsemble::{CrsGraph, Result};

use crate::case::Case;
use crate::failure;

pub fn write(case: &Case, graph: &CrsGraph, folder: &Path) -> Result<()> {
    let (workload, part, rows) = (case.workload, &case.workload.part, case.workload.rows.clone());
    let (offsets, columns) = (graph.offsets().host()?, graph.columns().host()?);
    let count_columns = |row: &[u64]| {
        let row = &columns[row[0] as usize..row[1] as usize];
        let owned = row.partition_point(|&column| (column as usize) < rows.len());
        (owned as u64, (row.len() - owned) as u64)
    };
    let (owned, ghost): (Vec<_>, Vec<_>) = offsets.windows(2).map(count_columns).unzip();
    let header = [
        workload.contributions.start as u64,
        part.mesh.len() as u64,
        part.cells.start as u64,
        graph.row_map().global_len(),
        rows.start as u64,
        rows.len() as u64,
        case.expected.fingerprint,
        case.expected.energy.to_bits(),
    ];
    let points = cast_slice(&part.mesh.points[part.nodes.clone()]);

    let path = folder.join(format!("{}.{}", workload.name, case.comm.rank()));
    write_arrays(
        &path,
        &header,
        [&workload.unknowns, cast_slice(&workload.starts), &owned, &ghost, points],
    )
    .map_err(|error| failure(format!("{}: {error}", path.display())))
}

fn write_arrays(path: &Path, header: &[u64], arrays: [&[u64]; 5]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(cast_slice(header))?;
    for array in arrays {
        file.write_all(&(array.len() as u64).to_ne_bytes())?;
        file.write_all(cast_slice(array))?;
    }
    Ok(())
}
