//! Distributed COO: indices once, then values alone.

use fastrand::Rng;
use sparsemble::{
    Buffer, Comm, CooAssembler, CrsMatrix, Device, ErrorKind, Fill, Map, Result, SKIP, Scalar,
};

use crate::harness::{Suite, named};
use crate::model::{
    Entries, all_entries, all_scalars, assert_same_bits, expect_shared, pick, random_map,
    random_rank, rough, scattered_ids,
};

pub fn register(suite: &mut Suite) {
    suite.cases("triplets::refill", all_scalars![repeats_are_summed_by_rank_and_position]);
    suite.cases("triplets::errors", named![a_triplet_without_a_place_fails_on_all_ranks]);
}

fn repeats_are_summed_by_rank_and_position<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(11);
    let (row_ids, column_ids) = (scattered_ids(&mut rng, 25), scattered_ids(&mut rng, 12));
    let (row_map, domain_map) =
        (random_map(comm, &mut rng, &row_ids)?, random_map(comm, &mut rng, &column_ids)?);
    let mut id = |ids| if rng.u8(..10) == 0 { SKIP } else { pick(&mut rng, ids) };
    let places: Vec<_> = (0..900).map(|_| (id(&row_ids), id(&column_ids))).collect();
    let mut all: Vec<_> =
        places.into_iter().map(|place| (random_rank(comm, &mut rng), place)).collect();
    all.sort_by_key(|&(rank, _)| rank);
    let (rows, columns): (Vec<_>, Vec<_>) =
        all.iter().filter(|(rank, _)| *rank == comm.rank()).map(|&(_, place)| place).unzip();

    let first = CooAssembler::new(
        &row_map,
        &domain_map,
        rows.clone(),
        Buffer::from_slice(&columns, device)?,
        device,
    )?;
    let second = CooAssembler::on(first.graph(), rows, columns)?;
    let (mut a, mut expected) = (CrsMatrix::<S>::zeros(first.graph())?, Entries::new());
    for (coo, fill) in [(&first, Fill::Overwrite), (&second, Fill::Add), (&first, Fill::Overwrite)]
    {
        if fill == Fill::Overwrite {
            expected.clear();
        }
        let mut own = Vec::new();
        for &(rank, (row, column)) in &all {
            let value = rough::<S>(&mut rng);
            own.extend((rank == comm.rank()).then_some(value));
            if row != SKIP && column != SKIP {
                *expected.entry((row, column)).or_insert(S::zero()) += value;
            }
        }
        coo.assemble(&mut a, fill, &Buffer::from_slice(&own, device)?)?;
        assert_same_bits(&all_entries(&a)?, &expected);
    }
    Ok(())
}

fn a_triplet_without_a_place_fails_on_all_ranks(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::uniform(comm, 6)?;
    let on_last = |ids: &[u64]| if comm.rank() + 1 == comm.size() { ids.to_vec() } else { vec![] };
    let new = |rows: &[u64], columns: &[u64]| {
        CooAssembler::new(&map, &map, on_last(rows), on_last(columns), device)
    };
    expect_shared(comm, new(&[0, 1], &[0]), ErrorKind::InvalidInput, &["2 rows but 1 columns"]);
    expect_shared(comm, new(&[0, 9], &[0, 1]), ErrorKind::Unowned, &["row 9", "column 1"]);
    expect_shared(comm, new(&[0], &[7]), ErrorKind::Unowned, &["column 7"]);

    let coo = new(&[0, 5], &[0, 5])?;
    let outside = CooAssembler::on(coo.graph(), on_last(&[0]), on_last(&[5]));
    assert_eq!(expect_shared(comm, outside, ErrorKind::MissingEntry, &[]).entry(), Some((0, 5)));
    let mut a = CrsMatrix::zeros(coo.graph())?;
    expect_shared(
        comm,
        coo.assemble(&mut a, Fill::Add, &Buffer::zeros(3, device)?),
        ErrorKind::InvalidInput,
        &["3 values"],
    );
    let values: Vec<_> = on_last(&[2, 3]).into_iter().map(|value| value as f64).collect();
    coo.assemble(&mut a, Fill::Add, &values.into())?;
    assert_eq!(all_entries(&a)?, Entries::from([((0, 0), 2.0), ((5, 5), 3.0)]));
    Ok(())
}
