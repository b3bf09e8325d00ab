//! Cells that do not fit their maps, their graph or each other.

use sparsemble::ErrorKind::{InvalidInput, MissingEntry, Unowned};
use sparsemble::{
    Assembler, Buffer, Cells, Comm, CrsGraph, CrsMatrix, Device, Fill, Map, Result, Vector,
};

use crate::harness::{Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "assembly_errors",
        named![
            a_graph_must_hold_the_cells,
            ids_need_owners,
            cells_that_meet_need_different_ids,
            targets_and_values_must_fit
        ],
    );
    suite.tests("assembly_errors", named![malformed_lists_are_refused]);
}

/// Bars that the last rank has.
fn bars(comm: &Comm, ends: &[[u64; 2]]) -> Result<Cells> {
    Cells::uniform(2, if comm.rank() + 1 == comm.size() { ends.concat() } else { vec![] })
}

fn a_graph_must_hold_the_cells(comm: &Comm, device: &Device) -> Result<()> {
    let (map, giver) = (Map::uniform(comm, 600)?, format!("rank {} has", comm.size() - 1));
    let star: Vec<_> = (1..400).map(|leaf| [0, leaf]).chain([[597, 598], [598, 599]]).collect();
    let graph = CrsGraph::from_cells(&map, &map, &[&bars(comm, &star)?], device)?;
    for (bar, entry) in [([599, 597], (597, 599)), ([2, 1], (1, 2)), ([0, 450], (0, 450))] {
        let planned = Assembler::on(&graph, &bars(comm, &[[0, 1], bar])?);
        assert_eq!(
            expect_shared(comm, planned, MissingEntry, &[&giver, "cell with id 1"]).entry(),
            Some(entry)
        );
    }
    Assembler::on(&graph, &bars(comm, &star[5..9])?).map(drop)
}

fn ids_need_owners(comm: &Comm, device: &Device) -> Result<()> {
    let (short, long, cells) =
        (Map::uniform(comm, 5)?, Map::uniform(comm, 9)?, bars(comm, &[[0, 1], [1, 7]])?);
    let build = |rows, columns| CrsGraph::from_cells(rows, columns, &[&cells], device);
    expect_shared(
        comm,
        build(&short, &long),
        Unowned,
        &["cell 1", &format!("rank {}", comm.size() - 1), "row 7, column 1"],
    );
    expect_shared(comm, build(&long, &short), Unowned, &["row 1", "column 7", "domain map"]);
    expect_shared(
        comm,
        CrsGraph::from_cells(&long, &long, &[&cells][..usize::from(comm.rank() > 0)], device),
        InvalidInput,
        &["0 sets"],
    );
    Ok(())
}

fn cells_that_meet_need_different_ids(comm: &Comm, device: &Device) -> Result<()> {
    let with_one_id = |ends: Vec<u64>| {
        Assembler::new(
            comm,
            &Cells::uniform(2, ends.clone())?.with_ids(vec![42; ends.len() / 2])?,
            device,
        )
    };
    let rank = comm.rank() as u64;
    with_one_id(vec![4 * rank, 4 * rank, 4 * rank + 1, 4 * rank + 2])?;
    expect_shared(
        comm,
        with_one_id(vec![4 * rank, 4 * rank + 1, 4 * rank + 1, 4 * rank + 2]),
        InvalidInput,
        &["id 42", "row 1"],
    );
    if comm.size() > 1 {
        expect_shared(
            comm,
            with_one_id(vec![rank, rank + 1]),
            InvalidInput,
            &["id 42", "ranks 0 and 1", "row 1"],
        );
    }
    Ok(())
}

fn targets_and_values_must_fit(comm: &Comm, device: &Device) -> Result<()> {
    let cells = Cells::uniform(2, vec![comm.rank() as u64, comm.rank() as u64 + 1])?;
    let (assembler, other) =
        (Assembler::new(comm, &cells, device)?, Assembler::new(comm, &cells, device)?);
    let mut a = CrsMatrix::<f64>::zeros(assembler.graph())?;
    let mut foreign =
        CrsMatrix::<f64>::zeros(if comm.rank() == 0 { &other } else { &assembler }.graph())?;
    expect_shared(
        comm,
        assembler.assemble(&mut foreign, |_, _| ()),
        InvalidInput,
        &["another graph"],
    );
    let mut b = Vector::<f64>::zeros(&Map::uniform(comm, 99)?, device)?;
    expect_shared(
        comm,
        assembler.assemble((&mut a, &mut b), |_, _| ()),
        InvalidInput,
        &["not on the row map"],
    );
    let values = Buffer::zeros(if comm.rank() == 0 { 3 } else { 4 }, device)?;
    expect_shared(
        comm,
        assembler.assemble_stored(&mut a, Fill::Overwrite, &values),
        InvalidInput,
        &["3 values", "have 4"],
    );
    assembler.assemble(&mut a, |_, ke| ke.fill(1.0))?;
    assert_eq!(a.diagonal()?.sum()?, 2.0 * comm.size() as f64);
    Ok(())
}

fn malformed_lists_are_refused() {
    expect_error(Cells::uniform(3, vec![1, 2]), InvalidInput, &["2 unknowns", "cells of 3"]);
    expect_error(Cells::uniform(0, vec![]), InvalidInput, &["cells of 0"]);
    expect_error(
        Cells::uniform(1 << 32, vec![]),
        InvalidInput,
        &["4294967296 unknowns", "too large"],
    );
    for offsets in [vec![], vec![1, 2], vec![0, 3, 2], vec![0, 1]] {
        expect_error(
            Cells::ragged(offsets, vec![1, 2]),
            InvalidInput,
            &["ascend from 0 to the 2 unknowns"],
        );
    }
    let cells = |size| Cells::uniform(size, vec![1, 2]).unwrap();
    expect_error(
        cells(1).with_columns(cells(2)),
        InvalidInput,
        &["2 lists of rows but 1 of columns"],
    );
    expect_error(cells(1).with_ids(vec![0]), InvalidInput, &["1 ids for 2 cells"]);
}
