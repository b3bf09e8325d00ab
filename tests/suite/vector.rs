//! Vectors.

use fastrand::Rng;
use sparsemble::{Buffer, Comm, Device, ErrorKind, Map, Result, SKIP, Scalar, Vector};

use crate::harness::{Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "vector",
        all_scalars![
            updates_and_totals_match_plain_loops,
            any_rank_edits_any_value,
            columns_have_their_own_dots
        ],
    );
    suite.cases(
        "vector_limits",
        named![
            norms_neither_overflow_nor_hide_nan,
            mismatches_are_errors,
            an_impossible_allocation_is_an_error
        ],
    );
    suite.host_cases("vector_threads", all_scalars![totals_round_alike_on_any_threads]);
    suite.gpu_cases("vector_devices", named![devices_do_not_mix]);
}

fn updates_and_totals_match_plain_loops<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    for len in [0, 2, 40_000] {
        let (map, device) = (Map::uniform(comm, len)?, &device.with_threads(2)?);
        let (a, b, alpha, beta) =
            (whole_at::<S>, |id: u64| whole_at::<S>(!id), whole_at::<S>(5), whole_at::<S>(6));
        let (x, mut y) = (Vector::from_fn(&map, device, a)?, Vector::from_fn(&map, device, b)?);
        let check = |y: &Vector<S>, expected: &dyn Fn(u64) -> S| {
            y.to_vec().map(|found| assert!(found.into_iter().eq(map.ids().map(expected))))
        };

        assert_eq!(
            (x.dot(&y)?, x.sum()?),
            ((0..len).map(|id| a(id).conjugate() * b(id)).sum(), (0..len).map(a).sum())
        );
        let moduli = || (0..len).map(|id| a(id).modulus());
        let norms = [
            moduli().sum(),
            moduli().map(|size| size * size).sum::<f64>().sqrt(),
            moduli().fold(0.0, f64::max),
        ];
        for (found, expected) in [x.norm_1()?, x.norm_2()?, x.norm_inf()?].into_iter().zip(norms) {
            assert!((found - expected).abs() <= 1e-11 * expected, "{found} against {expected}");
        }

        y.axpby(alpha, &x, beta)?;
        y.axpy(alpha, &x)?;
        y.scale(beta)?;
        check(&y, &|id| beta * ((alpha + alpha) * a(id) + beta * b(id)))?;
        y.fill(S::from_real(f64::NAN))?;
        y.axpby(alpha, &x, S::zero())?;
        check(&y, &|id| alpha * a(id))?;
        y.assign_product(&x, &x)?;
        check(&y, &|id| a(id) * a(id))?;
        y.copy_from(&x)?;
        check(&y.to_device(&device.to_host())?, &a)?;
        let power = if S::IS_COMPLEX { S::from_parts(0.0, 4.0) } else { S::from_real(-4.0) };
        y.fill(power)?;
        y.reciprocal()?;
        check(&y, &|_| S::one() / power)?;
        let with_zeros = |value: S| move |id: u64| if id % 3 == 1 { S::zero() } else { value };
        y = Vector::from_fn(&map, device, with_zeros(power))?;
        y.reciprocal_of_nonzeros()?;
        check(&y, &with_zeros(S::one() / power))?;
    }
    Ok(())
}

fn columns_have_their_own_dots<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::uniform(comm, 7)?;
    let (mut x, mut y) =
        (Vector::with_columns(&map, 3, device)?, Vector::with_columns(&map, 3, device)?);
    let value = |column: usize| move |id: u64| whole_at::<S>(id + 10 * column as u64);
    for k in 0..3 {
        x.set_column(k, &Vector::from_fn(&map, device, value(k))?)?;
        y.set_column(k, &Vector::from_fn(&map, device, value(k + 3))?)?;
    }
    let dot = |k| (0..7).map(|id| value(k)(id).conjugate() * value(k + 3)(id)).sum::<S>();
    assert_eq!(x.column_dots(&y)?, [0, 1, 2].map(dot));
    expect_shared(comm, x.column_dots(&y.column(0)?), ErrorKind::InvalidInput, &["1 columns"]);
    Ok(())
}

fn totals_round_alike_on_any_threads<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::contiguous(comm, if comm.rank() == 0 { 150_001 } else { 3 })?;
    let totals = |threads| {
        let (device, mut rng) = (device.with_threads(threads)?, Rng::with_seed(3));
        let x = Vector::from_fn(&map, &device, |_| rough::<S>(&mut rng))?;
        let y = Vector::from_fn(&map, &device, |_| rough::<S>(&mut rng))?;
        let dots = Vector::dots(&[(&x, &y), (&y, &y)])?;
        Ok((x.dot(&y)?, x.sum()?, x.norm_1()?, x.norm_2()?, dots))
    };
    let alone: Result<_> = totals(1);
    assert!(alone.is_ok() && totals(2) == alone && totals(5) == alone);
    Ok(())
}

fn any_rank_edits_any_value<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(7);
    let ids = scattered_ids(&mut rng, 30);
    let mut x = Vector::from_fn(&random_map(comm, &mut rng, &ids)?, device, whole_at::<S>)?;
    let mut model: Values<S> = ids.iter().map(|&id| (id, whole_at(id))).collect();
    for replaces in [false, true] {
        let of_ranks: Vec<Vec<(u64, S)>> = (0..comm.size())
            .map(|_| (0..25).map(|_| (pick(&mut rng, &ids), rough(&mut rng))).collect())
            .collect();
        let (own_ids, values): (Vec<_>, Vec<_>) =
            of_ranks[comm.rank()].iter().copied().chain([(SKIP, S::one())]).unzip();
        if replaces {
            x.replace_global_values(&own_ids, &values)
        } else {
            x.sum_into_global_values(&own_ids, &values)
        }?;
        for (id, value) in of_ranks.concat() {
            model.insert(id, if replaces { value } else { model[&id] + value });
        }
        assert_same_bits(&all_values(&x)?, &model);
    }
    expect_shared(comm, x.sum_into_global_values(&[0], &[S::one()]), ErrorKind::Unowned, &["id 0"]);
    expect_shared(
        comm,
        x.sum_into_global_values(&ids, &[]),
        ErrorKind::InvalidInput,
        &["30 ids but 0 values"],
    );
    Ok(())
}

fn norms_neither_overflow_nor_hide_nan(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::uniform(comm, 9)?;
    for size in [0.0, 1e-300, 1e300] {
        let norm = Vector::from_fn(&map, device, |_| size)?.norm_2()?;
        assert!((norm - 3.0 * size).abs() <= 1e-15 * size, "{norm}");
    }
    let spoilt = Vector::from_fn(&map, device, |id| if id == 4 { f64::NAN } else { 1.0 })?;
    assert!(spoilt.norm_inf()?.is_nan() && spoilt.norm_2()?.is_nan());
    Ok(())
}

fn mismatches_are_errors(comm: &Comm, device: &Device) -> Result<()> {
    let (map, longer) = (Map::uniform(comm, 6)?, Map::uniform(comm, 7)?);
    let (mut x, y) = (Vector::<f64>::zeros(&map, device)?, Vector::zeros(&longer, device)?);
    expect_error(
        x.axpy(1.0, &y),
        ErrorKind::InvalidInput,
        &["Vector::axpy", "of 7 ids", &format!("rank {}", comm.rank())],
    );
    expect_shared(
        comm,
        x.dot(if comm.rank() == 0 { &y } else { &x }),
        ErrorKind::InvalidInput,
        &["Vector::dot"],
    );
    expect_error(x.column(1), ErrorKind::InvalidInput, &["no column 1"]);
    expect_error(
        Vector::from_buffer(&map, 1, Buffer::<f64>::zeros(9, device)?, device),
        ErrorKind::InvalidInput,
        &["9 values"],
    );
    if comm.size() > 1 {
        let overlapping = Vector::<f64>::zeros(&Map::from_ids(comm, vec![1])?, device)?;
        expect_shared(comm, overlapping.norm_2(), ErrorKind::InvalidInput, &["overlapping"]);
    }
    Ok(())
}

fn an_impossible_allocation_is_an_error(_: &Comm, device: &Device) -> Result<()> {
    expect_error(
        Buffer::<u8>::zeros(1 << 50, device),
        ErrorKind::OutOfMemory,
        &["1125899906842624 bytes"],
    );
    assert_eq!(Buffer::from_slice(&[7u8], device)?.to_vec()?, [7]);
    Ok(())
}

fn devices_do_not_mix(comm: &Comm, device: &Device) -> Result<()> {
    let mut on_gpu = Vector::<f64>::zeros(&Map::uniform(comm, 6)?, device)?;
    let on_host = on_gpu.to_device(&device.to_host())?;
    expect_error(
        on_gpu.copy_from(&on_host),
        ErrorKind::InvalidInput,
        &["the host", "a GPU", "to_device"],
    );
    Ok(())
}
