//! Plain serial stand-ins for the distributed objects, and random input for both.
//!
//! Every rank draws the same random numbers, so each knows the whole problem.

use std::collections::BTreeMap;
use std::fmt::Debug;

use bytemuck::Pod;
use fastrand::Rng;
use sparsemble::{
    Comm, CrsMatrix, CrsMatrixBuilder, Device, Error, ErrorKind, Map, Result, Scalar, Vector,
};

pub type Entries<S> = BTreeMap<(u64, u64), S>;
pub type Values<S> = BTreeMap<u64, S>;

/// The case that runs a generic one for each of the four scalars.
macro_rules! all_scalars {
    ($($case:ident),* $(,)?) => {
        &[$((stringify!($case), |comm, device| {
            $case::<f64>(comm, device)?;
            $case::<f32>(comm, device)?;
            $case::<sparsemble::Complex<f64>>(comm, device)?;
            $case::<sparsemble::Complex<f32>>(comm, device)
        })),*]
    };
}
pub(crate) use all_scalars;

/// All ranks' items, on every rank.
pub fn everywhere<T: Pod>(comm: &Comm, own: Vec<T>) -> Vec<T> {
    let copies = (0..comm.size()).map(|rank| (rank, own.clone())).collect();
    comm.exchange(copies).into_iter().flat_map(|(_, items)| items).collect()
}

pub fn all_entries<S: Scalar>(a: &CrsMatrix<S>) -> Result<Entries<S>> {
    let comm = a.graph().row_map().comm();
    let (places, values): (Vec<_>, Vec<_>) =
        a.host_rows()?.entries().map(|(row, column, value)| ([row, column], value)).unzip();
    let entries: Entries<S> = everywhere(comm, places)
        .into_iter()
        .map(Into::into)
        .zip(everywhere(comm, values))
        .collect();
    assert_eq!(entries.len() as u64, a.graph().global_entries());
    Ok(entries)
}

pub fn all_values<S: Scalar>(x: &Vector<S>) -> Result<Values<S>> {
    let comm = x.map().comm();
    Ok(everywhere(comm, x.map().ids().collect())
        .into_iter()
        .zip(everywhere(comm, x.to_vec()?))
        .collect())
}

/// A small whole number, so that sums and products are exact in any order.
pub fn whole<S: Scalar>(rng: &mut Rng) -> S {
    S::from_parts(rng.i32(-9..=9).into(), rng.i32(-9..=9).into())
}

/// [`whole`] as a function of an id.
pub fn whole_at<S: Scalar>(id: u64) -> S {
    whole(&mut Rng::with_seed(id))
}

/// A number whose sums depend on their order.
pub fn rough<S: Scalar>(rng: &mut Rng) -> S {
    let mut part = || (rng.f64() - 0.5) * 10f64.powi(rng.i32(-4..=4));
    S::from_parts(part(), part())
}

/// Distinct ids in random order: some close together, some far apart, many above 2^40.
pub fn scattered_ids(rng: &mut Rng, count: usize) -> Vec<u64> {
    let mut id = 0;
    let gap = |k: usize| if k == count / 3 { 1 << 41 } else { [1, 1, 2, 1 << 20][k % 4] };
    let mut ids: Vec<_> = (0..count)
        .map(|k| {
            id += gap(k);
            id
        })
        .collect();
    rng.shuffle(&mut ids);
    ids
}

/// A random rank. From three ranks on, rank 1 is never drawn, and so stays empty.
pub fn random_rank(comm: &Comm, rng: &mut Rng) -> usize {
    Some(rng.u32(..) as usize % comm.size())
        .filter(|&rank| rank != 1 || comm.size() < 3)
        .unwrap_or(0)
}

pub fn random_map(comm: &Comm, rng: &mut Rng, ids: &[u64]) -> Result<Map> {
    Map::from_ids(
        comm,
        ids.iter().copied().filter(|_| random_rank(comm, rng) == comm.rank()).collect(),
    )
}

pub fn pick(rng: &mut Rng, ids: &[u64]) -> u64 {
    ids[rng.usize(..ids.len())]
}

pub fn random_entries<S: Scalar>(
    rng: &mut Rng,
    rows: &[u64],
    columns: &[u64],
    count: usize,
) -> Entries<S> {
    (0..count).map(|_| ((pick(rng, rows), pick(rng, columns)), whole(rng))).collect()
}

/// The matrix of `entries`, which the last rank inserts.
pub fn matrix_of<S: Scalar>(
    mut open: CrsMatrixBuilder<S>,
    comm: &Comm,
    entries: &Entries<S>,
    device: &Device,
) -> Result<CrsMatrix<S>> {
    for (&(row, column), &value) in entries.iter().filter(|_| comm.rank() + 1 == comm.size()) {
        open.insert_global_values(row, &[column], &[value])?;
    }
    Ok(open.fill_complete(device)?)
}

/// Checks that two tables have the same keys and the same bits; any NaN matches any other.
#[track_caller]
pub fn assert_same_bits<K: Debug + Ord, S: Scalar>(
    found: &BTreeMap<K, S>,
    expected: &BTreeMap<K, S>,
) {
    let bits =
        |value: &S| value.parts().map(|part| if part.is_nan() { u64::MAX } else { part.to_bits() });
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            found.0 == expected.0 && bits(found.1) == bits(expected.1),
            "found {found:?}, expected {expected:?}"
        );
    }
    assert_eq!(found.len(), expected.len());
}

/// Checks that a call failed in this way, with all of these words in its message.
#[track_caller]
pub fn expect_error<T>(
    result: Result<T, impl Into<Error>>,
    kind: ErrorKind,
    words: &[&str],
) -> Error {
    let Err(error) = result.map_err(Into::into) else { panic!("the call succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
    error
}

/// As [`expect_error`], and checks that every rank has the same error.
#[track_caller]
pub fn expect_shared<T>(
    comm: &Comm,
    result: Result<T, impl Into<Error>>,
    kind: ErrorKind,
    words: &[&str],
) -> Error {
    let error = expect_error(result, kind, words);
    let message = error.to_string().into_bytes();
    assert!(
        error.is_shared() && comm.broadcast(0, message.clone()) == message,
        "not shared: {error}"
    );
    error
}
