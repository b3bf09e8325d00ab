//! Nothing is dropped silently, and what fails stays usable.

use sparsemble::ErrorKind::{InvalidInput, MissingEntry, Unowned};
use sparsemble::{
    Buffer, Comm, CrsMatrix, CrsMatrixBuilder, Device, Import, Map, Result, RowEdit, SKIP, Vector,
};

use crate::harness::{Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "matrix_errors",
        named![
            a_sum_into_a_missing_entry_fails_on_every_rank,
            a_rejected_builder_can_be_mended,
            rows_and_columns_need_owners,
            local_edits_stay_on_their_rank,
            bad_csr_arrays_are_refused,
            operands_must_match,
            ranks_must_give_one_map,
            skipped_columns_need_no_row,
            a_moved_graph_takes_the_new_settings,
        ],
    );
}

const LEN: u64 = 20;

fn identity(comm: &Comm, device: &Device) -> Result<CrsMatrix<f64>> {
    matrix_of(
        CrsMatrixBuilder::new(&Map::uniform(comm, LEN)?),
        comm,
        &(0..LEN).map(|id| ((id, id), 1.0)).collect(),
        device,
    )
}

/// Rank 0 owns row 0, so the last rank's value is local on one rank and foreign on several.
fn a_sum_into_a_missing_entry_fails_on_every_rank(comm: &Comm, device: &Device) -> Result<()> {
    let (mut a, last) = (identity(comm, device)?, comm.size() - 1);
    for (giver, column) in [(0, 1), (last, 1), (last, LEN - 1), (0, 1 << 50)] {
        let words = [&format!("row 0, column {column}")[..], &format!("rank {giver} has")];
        let count = if comm.rank() == giver { 2 } else { 0 };
        let (columns, values) = (&[column, 0][..count], &[5.0, 1.0][..count]);
        let error = expect_shared(
            comm,
            a.edit(|rows| rows.sum_into_global_values(0, columns, values)),
            MissingEntry,
            &words,
        );
        assert_eq!(error.entry(), Some((0, column)));
        let rows = Buffer::zeros(count, device)?;
        let summed = a.sum_into_triplets(
            &rows,
            &Buffer::from_slice(columns, device)?,
            &Buffer::from_slice(values, device)?,
        );
        expect_shared(comm, summed, MissingEntry, &words);
    }
    assert_eq!(all_entries(&a)?[&(0, 0)], 9.0, "the values that had a place were applied");

    let many = a.edit(|rows| {
        (1..500).try_for_each(|column| rows.replace_global_values(0, &[column], &[1.0]))
    });
    expect_shared(comm, many, MissingEntry, &["499 values in all"]);
    Ok(())
}

fn a_rejected_builder_can_be_mended(comm: &Comm, device: &Device) -> Result<()> {
    let (mut open, last) = (identity(comm, device)?.resume_fill()?, comm.size() - 1);
    if comm.rank() == last {
        open.sum_into_global_values(0, &[7], &[5.0])?;
    }
    let rejected = open.fill_complete(device).unwrap_err();
    expect_shared(
        comm,
        Err::<(), _>(rejected.error().clone()),
        MissingEntry,
        &["row 0, column 7", &format!("rank {last} has")],
    );
    let mut open = rejected.into_inner();
    open.insert_global_values(0, &[7], &[0.0])?;
    expect_error(
        open.insert_global_values(3, &[1, 2], &[0.0]),
        InvalidInput,
        &["2 columns but 1 values", "row 3"],
    );
    let entries = all_entries(&open.fill_complete(device)?)?;
    assert_eq!((entries[&(0, 7)], entries.len()), (5.0, LEN as usize + 1));
    Ok(())
}

fn rows_and_columns_need_owners(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::uniform(comm, LEN)?;
    let with_entry = |map: &Map, place| {
        matrix_of(CrsMatrixBuilder::new(map), comm, &Entries::from([(place, 1.0)]), device)
    };
    expect_shared(
        comm,
        with_entry(&map, (77, 3)),
        Unowned,
        &["row 77, column 3", &format!("rank {}", comm.size() - 1)],
    );
    expect_shared(
        comm,
        with_entry(&map, (0, 77)),
        Unowned,
        &["row 0 on rank 0", "column 77", "domain map"],
    );
    if comm.size() > 1 {
        expect_shared(
            comm,
            with_entry(&Map::from_ids(comm, vec![0])?, (0, 0)),
            InvalidInput,
            &["row map is overlapping"],
        );
    }
    let mut a = identity(comm, device)?;
    expect_shared(
        comm,
        a.edit(|rows| rows.sum_into_global_values(77, &[3], &[1.0])),
        Unowned,
        &["row 77, column 3"],
    );
    expect_shared(comm, a.redistribute(&Map::uniform(comm, LEN - 1)?, &map), Unowned, &["row 19"]);
    Ok(())
}

fn local_edits_stay_on_their_rank(comm: &Comm, device: &Device) -> Result<()> {
    let mut a = identity(comm, device)?;
    let (first, rank) = (a.graph().row_map().local_to_global(0), format!("rank {}", comm.rank()));
    let missed = expect_error(
        a.edit_local(|rows| rows.sum_into_local_values(0, &[1], &[1.0])),
        MissingEntry,
        &[&rank],
    );
    assert_eq!(missed.entry(), Some((first, first + 1)));
    expect_error(
        a.edit_local(|rows| rows.sum_into_local_values(0, &[99], &[1.0])),
        InvalidInput,
        &["local column 99", &rank],
    );
    expect_error(
        a.edit_local(|rows| rows.sum_into_local_values(99, &[0], &[1.0])),
        Unowned,
        &["local row 99", &rank],
    );
    expect_error(
        a.edit_local(|rows| rows.sum_into_global_values(LEN, &[0], &[1.0])),
        Unowned,
        &["row 20", &rank],
    );
    let short = a.edit(|rows| {
        rows.sum_into_global_values(first, &[first], &[1.0][..usize::from(comm.rank() > 0)])
    });
    expect_shared(comm, short, InvalidInput, &["1 columns but 0 values"]);
    Ok(())
}

fn bad_csr_arrays_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::contiguous(comm, if comm.rank() == 0 { 2 } else { 0 })?;
    let build = |offsets: &[u64], columns: &[u64], values: usize| match comm.rank() {
        0 => CrsMatrix::from_csr(&map, &map, offsets, columns, &vec![1.0; values], device),
        _ => CrsMatrix::from_csr(&map, &map, &[0], &[], &[], device),
    };
    assert_eq!(build(&[0, 2, 3], &[0, 1, 1], 3)?.graph().global_entries(), 3);
    expect_shared(
        comm,
        build(&[0, 3], &[0, 1, 1], 3),
        InvalidInput,
        &["2 offsets for 2 rows", "rank 0"],
    );
    expect_shared(
        comm,
        build(&[0, 2, 3], &[0, 1, 1], 2),
        InvalidInput,
        &["3 columns but 2 values"],
    );
    expect_shared(comm, build(&[1, 2, 3], &[0, 1, 1], 3), InvalidInput, &["from 1 to 3"]);
    expect_shared(
        comm,
        build(&[0, 9, 3], &[0, 1, 1], 3),
        InvalidInput,
        &["row 0 has offsets 0 to 9"],
    );
    expect_shared(
        comm,
        build(&[0, 2, 3], &[1, 0, 1], 3),
        InvalidInput,
        &["row 0, column 0 follows column 1"],
    );
    expect_shared(
        comm,
        build(&[0, 1, 3], &[0, 1, 1], 3),
        InvalidInput,
        &["row 1, column 1 follows column 1"],
    );
    expect_shared(comm, build(&[0, 2, 3], &[0, 1, 2], 3), Unowned, &["row 1", "column 2"]);
    Ok(())
}

fn operands_must_match(comm: &Comm, device: &Device) -> Result<()> {
    let (mut a, other) = (identity(comm, device)?, identity(comm, device)?);
    let (x, mut y) = (Vector::zeros(&Map::uniform(comm, 3)?, device)?, a.diagonal()?);
    expect_error(
        a.apply(&x, &mut y),
        InvalidInput,
        &["CrsMatrix::apply", "x is not on the domain map"],
    );
    expect_error(a.axpy(1.0, &other), InvalidInput, &["another graph", "copy_onto"]);
    expect_shared(
        comm,
        a.right_scale(if comm.rank() == 0 { &x } else { &y }),
        InvalidInput,
        &["right_scale"],
    );
    let narrower = matrix_of(
        CrsMatrixBuilder::new(a.graph().row_map()),
        comm,
        &Entries::from([((0, 0), 1.0)]),
        device,
    )?;
    expect_shared(comm, a.copy_onto(narrower.graph()), MissingEntry, &["CrsMatrix::copy_onto"]);
    Ok(())
}

/// By its own map, rank 0 would send row 2 to rank 1, whose map does not hold it.
fn ranks_must_give_one_map(comm: &Comm, device: &Device) -> Result<()> {
    let maps = [Map::contiguous(comm, 2)?, Map::contiguous(comm, 3)?];
    let map = &maps[usize::from(comm.rank() > 0)];
    let mut open = CrsMatrixBuilder::new(map);
    open.insert_global_values(2 * u64::from(comm.size() > 1), &[0], &[1.0])?;
    let results = [
        open.fill_complete(device).map(drop).map_err(Into::into),
        Import::new(map, map, device).map(drop),
    ];
    for result in results {
        match comm.size() {
            1 => result?,
            _ => drop(expect_shared(comm, result, InvalidInput, &["different maps"])),
        }
    }
    Ok(())
}

fn skipped_columns_need_no_row(comm: &Comm, device: &Device) -> Result<()> {
    let mut a = identity(comm, device)?;
    a.edit(|rows| rows.sum_into_global_values(77, &[SKIP], &[1.0]))?;
    assert_eq!(a.norm_inf()?, 1.0);
    Ok(())
}

fn a_moved_graph_takes_the_new_settings(comm: &Comm, device: &Device) -> Result<()> {
    let a = identity(comm, device)?;
    let mut moved = a.to_device(&device.with_scratch_budget(123))?;
    assert_eq!(moved.graph().device().scratch_budget(), 123);
    moved.axpy(1.0, &a)
}
