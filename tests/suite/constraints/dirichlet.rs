//! Eliminating constrained unknowns.

use fastrand::Rng;
use sparsemble::{
    Comm, CrsMatrixBuilder, Device, Dirichlet, ErrorKind, Map, Result, SKIP, Scalar, Vector,
};

use crate::model::*;

/// Each rank names some of `fixed`, whoever owns them, and all name the first.
fn constrain(map: &Map, fixed: &[u64], device: &Device) -> Result<Dirichlet> {
    let named = fixed.iter().copied().skip(map.comm().rank()).step_by(map.comm().size());
    Dirichlet::new(map, &named.chain([fixed[0], SKIP]).collect::<Vec<_>>(), device)
}

/// `b - A g`, over the fixed columns.
fn lifted<S: Scalar>(entries: &Entries<S>, fixed: &[u64], row: u64, value: impl Fn(u64) -> S) -> S {
    whole_at::<S>(row)
        - fixed
            .iter()
            .filter_map(|&column| Some(*entries.get(&(row, column))? * value(column)))
            .sum()
}

pub fn one_elimination_lifts_many_values<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(30);
    let ids = scattered_ids(&mut rng, 40);
    let (map, fixed, mut entries) = (
        random_map(comm, &mut rng, &ids)?,
        &ids[..12],
        random_entries::<S>(&mut rng, &ids, &ids, 300),
    );
    entries.extend(ids.iter().zip(0..).map(|(&id, k)| ((id, id), S::from_real(f64::from(k % 5)))));
    let (mut a, dirichlet) = (
        matrix_of(CrsMatrixBuilder::new(&map), comm, &entries, device)?,
        constrain(&map, fixed, device)?,
    );
    let lifting = dirichlet.eliminate(&mut a)?;

    let diagonal =
        |id| Some(entries[&(id, id)]).filter(|value| !value.is_zero()).unwrap_or(S::one());
    let expected = entries.iter().map(|(&(row, column), &value)| {
        match fixed.contains(&row) || fixed.contains(&column) {
            true => ((row, column), if row == column { diagonal(row) } else { S::zero() }),
            false => ((row, column), value),
        }
    });
    assert_eq!(all_entries(&a)?, expected.collect());

    for step in 1..3 {
        let value = |id: u64| {
            if fixed.contains(&id) { whole_at(id + step) } else { S::from_real(f64::NAN) }
        };
        let (values, mut b) =
            (Vector::from_fn(&map, device, value)?, Vector::from_fn(&map, device, whole_at)?);
        lifting.apply(&values, &mut b)?;
        let by_cases = |if_fixed: &dyn Fn(u64) -> S| -> Vec<S> {
            map.ids()
                .map(|id| {
                    if fixed.contains(&id) {
                        if_fixed(id)
                    } else {
                        lifted(&entries, fixed, id, value)
                    }
                })
                .collect()
        };
        assert_eq!(b.to_vec()?, by_cases(&|id| diagonal(id) * value(id)));
        dirichlet.impose(&values, &mut b)?;
        assert_eq!(b.to_vec()?, by_cases(&value));
        dirichlet.zero(&mut b)?;
        assert_eq!(b.to_vec()?, by_cases(&|_| S::zero()));
    }
    Ok(())
}

pub fn blocks_lose_rows_or_columns<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(31);
    let (rows, columns) = (scattered_ids(&mut rng, 15), scattered_ids(&mut rng, 40));
    let (row_map, domain_map) =
        (random_map(comm, &mut rng, &rows)?, random_map(comm, &mut rng, &columns)?);
    let (entries, fixed) = (random_entries::<S>(&mut rng, &rows, &columns, 200), &columns[..9]);
    let mut block =
        matrix_of(CrsMatrixBuilder::rectangular(&row_map, &domain_map), comm, &entries, device)?;
    let (mut transposed, dirichlet) = (block.transpose()?, constrain(&domain_map, fixed, device)?);

    let lifting = dirichlet.eliminate_columns(&mut block)?;
    dirichlet.eliminate_rows(&mut transposed)?;
    let expected = entries
        .iter()
        .map(|(&place, &value)| (place, if fixed.contains(&place.1) { S::zero() } else { value }))
        .collect();
    assert!(all_entries(&block)? == expected && all_entries(&transposed.transpose()?)? == expected);
    let mut b = Vector::from_fn(&row_map, device, whole_at)?;
    lifting.apply(&Vector::from_fn(&domain_map, device, |id| whole_at(!id))?, &mut b)?;
    assert!(b.to_vec()?.into_iter().eq(row_map.ids().map(|row| lifted(
        &entries,
        fixed,
        row,
        |id| whole_at(!id)
    ))));
    expect_shared(comm, dirichlet.eliminate(&mut block), ErrorKind::InvalidInput, &["row map"]);
    Ok(())
}

pub fn zeroed_rows_get_their_diagonal<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(32);
    let ids = scattered_ids(&mut rng, 30);
    let (map, fixed) = (random_map(comm, &mut rng, &ids)?, &ids[..9]);
    let mut entries = random_entries::<S>(&mut rng, &ids, &ids, 200);
    entries.extend(fixed.iter().map(|&id| ((id, id), whole_at::<S>(id))));
    let mut a = matrix_of(CrsMatrixBuilder::new(&map), comm, &entries, device)?;
    let diagonal = S::from_parts(2.5, -1.0);
    constrain(&map, fixed, device)?.zero_rows(&mut a, diagonal)?;
    for (&(row, column), value) in entries.iter_mut().filter(|entry| fixed.contains(&entry.0.0)) {
        *value = if row == column { diagonal } else { S::zero() };
    }
    assert_eq!(all_entries(&a)?, entries);
    Ok(())
}

pub fn a_missing_diagonal_changes_nothing<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let (map, entries) = (
        Map::uniform(comm, 3)?,
        Entries::from([(0, 0), (0, 2), (2, 0)].map(|place| (place, S::one()))),
    );
    let mut a = matrix_of(CrsMatrixBuilder::new(&map), comm, &entries, device)?;
    expect_shared(
        comm,
        constrain(&map, &[0, 2], device)?.eliminate(&mut a),
        ErrorKind::MissingEntry,
        &["row 2, column 2"],
    );
    expect_shared(
        comm,
        a.replace_diagonal(&Vector::from_fn(&map, device, |_| -S::one())?),
        ErrorKind::MissingEntry,
        &["row 1, column 1"],
    );
    expect_shared(comm, constrain(&map, &[3], device), ErrorKind::Unowned, &["id 3"]);
    assert_eq!(all_entries(&a)?, entries);
    Ok(())
}
