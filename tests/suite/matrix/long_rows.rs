//! Edits and products on rows of every length up to past those that are searched by windows.

use fastrand::Rng;
use sparsemble::{Comm, CrsMatrixBuilder, Device, ErrorKind, Map, Result, RowEdit, Vector};

use crate::harness::{Suite, named};
use crate::model::expect_error;

pub fn register(suite: &mut Suite) {
    suite.cases("long_rows", named![rows_of_every_length_take_their_values_and_no_others]);
}

/// Row `r` has every second column below `2 r`, and is also given `2 r`, which ends the next row.
fn rows_of_every_length_take_their_values_and_no_others(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    const ROWS: u64 = 300;
    let (rows, domain) = (Map::uniform(comm, ROWS)?, Map::uniform(comm, 2 * ROWS)?);
    let columns = |row: u64| (0..row).map(|k| 2 * k).collect::<Vec<_>>();
    let mut open = CrsMatrixBuilder::rectangular(&rows, &domain);
    for row in rows.ids() {
        open.insert_global_values(row, &columns(row), &vec![0.0; row as usize])?;
    }
    let mut a = open.fill_complete(device)?;

    let mut rng = Rng::with_seed(comm.rank() as u64);
    let missed = a.edit(|editor| {
        for row in rows.ids() {
            let mut wanted = columns(row);
            rng.shuffle(&mut wanted[row as usize / 2..]);
            wanted.insert(rng.usize(..=wanted.len()), 2 * row);
            let values: Vec<_> = wanted.iter().map(|&column| (row + column) as f64).collect();
            editor.sum_into_global_values(row, &wanted, &values)?;
        }
        Ok(())
    });
    let one_in_each_row = format!("({} values in all", ROWS / comm.size() as u64);
    expect_error(missed, ErrorKind::MissingEntry, &["rank 0", &one_in_each_row]);

    let (x, mut y) =
        (Vector::from_fn(&domain, device, |id| id as f64)?, Vector::zeros(&rows, device)?);
    a.apply(&x, &mut y)?;
    let expected =
        |row| columns(row).iter().map(|column| (row + column) * column).sum::<u64>() as f64;
    assert_eq!(y.to_vec()?, rows.ids().map(expected).collect::<Vec<_>>());
    Ok(())
}
