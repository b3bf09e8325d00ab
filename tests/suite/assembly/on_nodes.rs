//! Cells given by their nodes, against the same cells with their unknowns spelled out.

use std::sync::Arc;

use fastrand::Rng;
use sparsemble::{
    Assembler, Buffer, CellValues, Cells, Comm, CrsMatrix, Device, ErrorKind, LOCAL_SKIP,
    LocalOrdinal, Result, SKIP, Vector,
};

use crate::harness::{Suite, named};
use crate::model::{all_entries, expect_error, expect_shared};

pub fn register(suite: &mut Suite) {
    suite.cases("assembly::on_nodes", named![they_match_listed_unknowns, bad_nodes_are_refused]);
}

fn they_match_listed_unknowns(comm: &Comm, device: &Device) -> Result<()> {
    const NODES: usize = 12;
    let mut rng = Rng::with_seed(comm.rank() as u64);
    let consecutive: Vec<u64> = (5..).take(NODES).collect();
    // These repeat, and have gaps.
    let scattered: Vec<u64> = (0..NODES).map(|_| 1000 * rng.u64(..20)).collect();
    for (ids, components, blocks) in [
        (&consecutive, 1, &[(3, 40)][..]),
        (&consecutive, 3, &[(2, 2)]),
        (&scattered, 1, &[(4, 0), (3, 5)]),
        (&scattered, 2, &[(2, 4), (3, 3 * comm.rank())]),
    ] {
        let (mut lists, mut offsets, mut unknowns) = (Vec::new(), vec![0], Vec::new());
        for &(size, count) in blocks {
            let nodes: Vec<_> =
                (0..size * count).map(|_| rng.usize(..NODES) as LocalOrdinal).collect();
            for cell in nodes.chunks(size) {
                let at = |&node: &LocalOrdinal| {
                    (components * ids[node as usize]..).take(components as usize)
                };
                unknowns.extend(cell.iter().flat_map(at));
                offsets.push(unknowns.len() as u64);
            }
            let place = if size == 3 { device.clone() } else { device.to_host() };
            lists.push((size, Arc::new(Buffer::from_slice(&nodes, &place)?)));
        }
        let results = |cells: Cells| -> Result<_> {
            let assembler = Assembler::new(comm, &cells, device)?;
            let (map, mut a) = (assembler.graph().row_map(), CrsMatrix::zeros(assembler.graph())?);
            assembler.assemble(&mut a, |cell, ke: &mut [f64]| {
                ke.iter_mut().zip(cell.index() + 1..).for_each(|(entry, k)| *entry = 1.0 / k as f64)
            })?;
            let mut gathered = CellValues::new(&cells, map, device)?;
            gathered.gather(&Vector::from_fn(map, device, |id| id as f64)?)?;
            assert!(
                gathered.values().to_vec()?.into_iter().eq(unknowns.iter().map(|&id| id as f64))
            );
            Ok((map.ids().collect::<Vec<_>>(), all_entries(&a)?))
        };
        assert_eq!(
            results(Cells::on_nodes(&lists, ids, components as usize)?)?,
            results(Cells::ragged(offsets, unknowns.clone())?)?
        );
    }
    Ok(())
}

fn bad_nodes_are_refused(comm: &Comm, device: &Device) -> Result<()> {
    const INVALID: ErrorKind = ErrorKind::InvalidInput;
    let bar = |end: LocalOrdinal| [(2, Arc::new(Buffer::from(vec![0, end])))];
    expect_error(Cells::on_nodes(&bar(1), &[0, 1], 0), INVALID, &["component"]);
    expect_error(Cells::on_nodes(&bar(1), &[SKIP, 0], 1), INVALID, &["too large"]);
    expect_error(Cells::on_nodes(&[(3, bar(1)[0].1.clone())], &[0, 1], 1), INVALID, &["whole"]);
    let good = Assembler::new(comm, &Cells::on_nodes(&bar(1), &[0, 1], 1)?, device)?;
    for end in [2, LOCAL_SKIP] {
        let cells = Cells::on_nodes(&bar(if comm.rank() == 0 { end } else { 1 }), &[0, 1], 1)?;
        let node = format!("node {end},");
        let words = [&*node, "only 2 node ids"];
        expect_shared(comm, Assembler::new(comm, &cells, device), INVALID, &words);
        expect_shared(comm, Assembler::on(good.graph(), &cells), INVALID, &words);
    }
    Ok(())
}
