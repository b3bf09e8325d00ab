//! Operations on finished matrices, against loops over their entries.

use fastrand::Rng;
use sparsemble::{
    Comm, CrsMatrix, CrsMatrixBuilder, Device, ErrorKind, Map, NO_DIAGONAL, Op, Result, Scalar,
    Vector,
};

use crate::harness::Suite;
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "matrix",
        all_scalars![
            products_match_the_entries,
            long_products_match_on_threads,
            scaling_and_sums_match_the_entries,
            norms_match_the_entries,
            the_diagonal_is_found_by_id,
            new_graphs_keep_the_entries,
            a_submatrix_has_the_chosen_entries,
        ],
    );
    suite.host_cases("matrix_threads", all_scalars![products_round_alike_on_any_threads]);
}

/// A random rectangular matrix whose row, domain and perhaps range maps all differ.
struct Sample<S> {
    rng: Rng,
    rows: Vec<u64>,
    columns: Vec<u64>,
    entries: Entries<S>,
    a: CrsMatrix<S>,
}

impl<S: Scalar> Sample<S> {
    fn new(comm: &Comm, device: &Device, has_own_range: bool) -> Result<Self> {
        let mut rng = Rng::with_seed(20);
        let columns = scattered_ids(&mut rng, 70);
        let rows = columns[..45].to_vec();
        let mut entries = random_entries(&mut rng, &rows[1..], &columns[2..], 300);
        entries
            .extend(columns[2..].iter().map(|&column| ((rows[1], column), whole::<S>(&mut rng))));
        entries.extend(rows[5..30].iter().map(|&row| ((row, row), whole::<S>(&mut rng))));
        let mut open = CrsMatrixBuilder::rectangular(
            &random_map(comm, &mut rng, &rows)?,
            &random_map(comm, &mut rng, &columns)?,
        );
        if has_own_range {
            open = open.with_range_map(&random_map(comm, &mut rng, &rows)?);
        }
        Ok(Self { a: matrix_of(open, comm, &entries, device)?, rng, rows, columns, entries })
    }

    fn mapped(&self, value: impl Fn(u64, u64, S) -> S) -> Entries<S> {
        self.entries
            .iter()
            .map(|(&(row, column), &old)| ((row, column), value(row, column, old)))
            .collect()
    }
}

fn products_match_the_entries<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let (x_at, y_at) =
        (|id: u64, column: usize| whole_at::<S>(id + column as u64), |id: u64| whole_at::<S>(!id));
    for has_own_range in [false, true] {
        let Sample { a, entries, .. } = Sample::<S>::new(comm, device, has_own_range)?;
        for (op, width, beta) in [
            (Op::Plain, 1, S::zero()),
            (Op::Plain, 2, whole_at(1)),
            (Op::Transpose, 2, S::zero()),
            (Op::ConjugateTranspose, 1, whole_at(1)),
        ] {
            let (alpha, mut maps) =
                (whole_at::<S>(2), [a.graph().domain_map(), a.graph().range_map()]);
            if op != Op::Plain {
                maps.reverse();
            }
            let [mut x, mut y] = maps.map(|map| Vector::with_columns(map, width, device).unwrap());
            for column in 0..width {
                x.set_column(column, &Vector::from_fn(maps[0], device, |id| x_at(id, column))?)?;
                y.set_column(
                    column,
                    &Vector::from_fn(maps[1], device, |id| {
                        if beta.is_zero() { S::from_real(f64::NAN) } else { y_at(id) }
                    })?,
                )?;
            }
            a.apply_general(op, alpha, &x, beta, &mut y)?;

            for k in 0..width {
                let found = all_values(&y.column(k)?)?;
                let mut expected: Values<S> =
                    found.keys().map(|&id| (id, beta * y_at(id))).collect();
                for (&(row, column), &value) in &entries {
                    let (to, from) = if op == Op::Plain { (row, column) } else { (column, row) };
                    let value =
                        if op == Op::ConjugateTranspose { value.conjugate() } else { value };
                    *expected.get_mut(&to).unwrap() += alpha * value * x_at(from, k);
                }
                assert_eq!(found, expected, "{op:?}");
            }
        }
    }
    Ok(())
}

/// The second difference of a parabola is constant.
fn long_products_match_on_threads<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    const LEN: u64 = 60_000;
    let (map, device) = (Map::uniform(comm, LEN)?, &device.with_threads(3)?);
    let columns: Vec<_> = map
        .ids()
        .map(|row| row.clamp(1, LEN - 2))
        .flat_map(|middle| middle - 1..=middle + 1)
        .collect();
    let offsets: Vec<_> = (0..=map.len() as u64).map(|row| 3 * row).collect();
    let a = CrsMatrix::from_csr(
        &map,
        &map,
        &offsets,
        &columns,
        &[1.0, -2.0, 1.0].map(S::from_real).repeat(map.len()),
        device,
    )?;
    let tent = |id: u64| S::from_real(((id % 1000) * (1000 - id % 1000)) as f64);
    let mut y = Vector::zeros(&map, device)?;
    a.apply(&Vector::from_fn(&map, device, tent)?, &mut y)?;
    let expected =
        |row: u64| S::from_real(if row.is_multiple_of(1000) && row > 0 { 1998.0 } else { -2.0 });
    assert!(y.to_vec()?.into_iter().eq(map.ids().map(expected)));
    Ok(())
}

fn products_round_alike_on_any_threads<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::contiguous(comm, if comm.rank() == 0 { 6000 } else { 3 })?;
    let (mut rng, mut open) = (Rng::with_seed(4), CrsMatrixBuilder::new(&map));
    for row in map.ids() {
        let columns: Vec<_> = (0..rng.usize(..40)).map(|_| rng.u64(..map.global_len())).collect();
        let values: Vec<S> = columns.iter().map(|_| rough(&mut rng)).collect();
        open.insert_global_values(row, &columns, &values)?;
    }
    let (a, x) = (open.fill_complete(device)?, Vector::from_fn(&map, device, |_| rough(&mut rng))?);
    let products = |threads| {
        let device = device.with_threads(threads)?;
        let (a, x) = (a.to_device(&device)?, x.to_device(&device)?);
        assert_eq!(a.device().threads(), threads);
        let product = |op| {
            let mut y = x.try_clone()?;
            a.apply_general(op, S::from_real(0.3), &x, S::from_real(0.7), &mut y)?;
            y.to_vec()
        };
        Ok([product(Op::Plain)?, product(Op::ConjugateTranspose)?])
    };
    let alone: Result<_> = products(1);
    assert!(alone.is_ok() && products(2) == alone && products(5) == alone);
    Ok(())
}

fn a_submatrix_has_the_chosen_entries<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let Sample { mut rng, rows, columns, entries, a } = Sample::<S>::new(comm, device, true)?;
    for (some_rows, some_columns) in [
        (&rows[..20], &columns[10..50]),
        (&rows[..], &columns[..]),
        (&rows[..0], &columns[..3]),
        (&rows[..3], &columns[..0]),
    ] {
        let row_map = random_map(comm, &mut rng, some_rows)?;
        let domain_map = random_map(comm, &mut rng, some_columns)?;
        let part = a.submatrix(&row_map, &domain_map)?;
        let mut expected = entries.clone();
        expected
            .retain(|(row, column), _| some_rows.contains(row) && some_columns.contains(column));
        assert_eq!(all_entries(&part)?, expected);
        let graph = part.graph();
        assert!(
            graph.range_map().is_same_as(&row_map) && graph.domain_map().is_same_as(&domain_map)
        );
        assert!(part.values().is_on(device));
    }
    let too_many = random_map(comm, &mut rng, &columns[..46])?;
    let absent = format!("row {}", columns[45]);
    expect_shared(comm, a.submatrix(&too_many, &too_many), ErrorKind::Unowned, &[&absent]);
    Ok(())
}

fn scaling_and_sums_match_the_entries<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let sample = Sample::<S>::new(comm, device, false)?;
    let (graph, alpha, mut b) = (sample.a.graph(), whole_at::<S>(3), sample.a.try_clone()?);
    b.left_scale(&Vector::from_fn(graph.row_map(), device, whole_at)?)?;
    b.right_scale(&Vector::from_fn(graph.domain_map(), device, |id| whole_at(!id))?)?;
    b.scale(alpha)?;
    b.axpy(alpha, &sample.a)?;
    assert_eq!(
        all_entries(&b)?,
        sample
            .mapped(|row, column, value| alpha
                * (whole_at::<S>(row) * whole_at(!column) * value + value))
    );
    b.fill(alpha)?;
    assert_eq!(all_entries(&b)?, sample.mapped(|_, _, _| alpha));
    b.copy_from(&sample.a)?;
    assert_eq!(all_entries(&b)?, sample.entries);
    Ok(())
}

fn norms_match_the_entries<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let Sample { a, entries, .. } = Sample::<S>::new(comm, device, false)?;
    let (mut by_row, mut by_column, mut squares) =
        (Values::<f64>::new(), Values::<f64>::new(), 0.0);
    for (&(row, column), value) in &entries {
        *by_row.entry(row).or_default() += value.modulus();
        *by_column.entry(column).or_default() += value.modulus();
        squares += value.modulus().powi(2);
    }
    let largest = |sums: Values<f64>| sums.into_values().fold(0.0, f64::max);
    for (found, expected) in [
        (a.norm_inf()?, largest(by_row)),
        (a.norm_1()?, largest(by_column)),
        (a.norm_frobenius()?, f64::sqrt(squares)),
    ] {
        assert!((found - expected).abs() < 1e-13 * expected, "{found} against {expected}");
    }
    Ok(())
}

fn the_diagonal_is_found_by_id<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut sample = Sample::<S>::new(comm, device, false)?;
    let (graph, stored) =
        (sample.a.graph().clone(), |row| sample.entries.get(&(row, row)).copied());
    let rows = sample.a.host_rows()?;
    for (row, position) in graph.row_map().ids().zip(graph.diagonal_offsets()?.to_vec()?) {
        let expected = rows.global_row(row).unwrap().position(|(column, _)| column == row);
        assert_eq!(position, expected.map_or(NO_DIAGONAL, |position| position as _));
    }
    assert!(
        sample
            .a
            .diagonal()?
            .to_vec()?
            .into_iter()
            .eq(graph.row_map().ids().map(|row| stored(row).unwrap_or(S::zero())))
    );

    let new = Vector::from_fn(graph.row_map(), device, |row| {
        stored(row).map_or(S::zero(), |_| whole_at(row))
    })?;
    sample.a.replace_diagonal(&new)?;
    assert_eq!(
        all_entries(&sample.a)?,
        sample.mapped(|row, column, value| if row == column { whole_at(row) } else { value })
    );
    Ok(())
}

fn new_graphs_keep_the_entries<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let Sample { mut rng, rows, columns, entries, a } = Sample::<S>::new(comm, device, true)?;
    let (graph, transposed) = (a.graph(), a.transpose()?);
    assert_eq!(
        all_entries(&transposed)?,
        entries.iter().map(|(&(row, column), &value)| ((column, row), value)).collect()
    );
    assert!(
        transposed.graph().range_map().is_same_as(graph.domain_map())
            && transposed.graph().domain_map().is_same_as(graph.range_map())
    );

    let (row_map, domain_map) =
        (random_map(comm, &mut rng, &rows)?, random_map(comm, &mut rng, &columns)?);
    let moved = a.redistribute(&row_map, &domain_map)?;
    assert!(moved.graph().row_map().is_same_as(&row_map) && all_entries(&moved)? == entries);

    let mut wider: Entries<S> = random_entries::<S>(&mut rng, &rows, &columns, 200)
        .into_keys()
        .map(|place| (place, S::zero()))
        .collect();
    wider.extend(&entries);
    let frame = matrix_of(
        CrsMatrixBuilder::rectangular(graph.row_map(), graph.domain_map()),
        comm,
        &wider,
        device,
    )?;
    assert_eq!(all_entries(&a.copy_onto(frame.graph())?)?, wider);

    // A matrix that has been to the host and back still multiplies.
    let product = |a: &CrsMatrix<S>| {
        let mut y = Vector::zeros(graph.range_map(), a.graph().device())?;
        a.apply(&Vector::from_fn(graph.domain_map(), a.graph().device(), whole_at)?, &mut y)
            .and_then(|()| y.to_vec())
    };
    let on_host = a.to_device(&device.to_host())?;
    assert!(
        product(&on_host)? == product(&a)? && product(&on_host.to_device(device)?)? == product(&a)?
    );
    Ok(())
}
