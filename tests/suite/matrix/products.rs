//! Products and sums of matrices, against loops over all rows and columns.

use fastrand::Rng;
use sparsemble::{
    Comm, CrsMatrix, CrsMatrixBuilder, Device, GalerkinProduct, Map, MatrixProduct, Op, Result,
    Scalar,
};

use crate::harness::Suite;
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "matrix",
        all_scalars![products_have_the_bits_of_a_dense_loop, a_sum_has_the_entries_of_both],
    );
}

/// Some ids in ascending order, and a random partition of them.
type Side = (Vec<u64>, Map);

fn side(comm: &Comm, rng: &mut Rng, count: usize, ascends: bool) -> Result<Side> {
    let shuffled = scattered_ids(rng, count);
    let mut ids = shuffled.clone();
    ids.sort_unstable();
    let map = random_map(comm, rng, if ascends { &ids } else { &shuffled })?;
    Ok((ids, map))
}

fn random<S: Scalar>(
    rng: &mut Rng,
    [rows, columns]: [&Side; 2],
    count: usize,
    device: &Device,
) -> Result<(Entries<S>, CrsMatrix<S>)> {
    let mut entries = random_entries(rng, &rows.0, &columns.0, count);
    entries.values_mut().for_each(|value| *value = rough(rng));
    let open = CrsMatrixBuilder::rectangular(&rows.1, &columns.1);
    matrix_of(open, rows.1.comm(), &entries, device).map(|matrix| (entries, matrix))
}

fn dense<S: Scalar>(op: Op, a: &Entries<S>, b: &Entries<S>, sides: [&Side; 3]) -> Entries<S> {
    let left = |i, k| match op {
        Op::Plain => a.get(&(i, k)).copied(),
        Op::Transpose => a.get(&(k, i)).copied(),
        Op::ConjugateTranspose => a.get(&(k, i)).map(|value| value.conjugate()),
    };
    let mut c = Entries::new();
    for &i in &sides[0].0 {
        for (k, a) in sides[1].0.iter().filter_map(|&k| Some((k, left(i, k)?))) {
            for (j, &b) in sides[2].0.iter().filter_map(|&j| Some((j, b.get(&(k, j))?))) {
                *c.entry((i, j)).or_insert(S::zero()) += a * b;
            }
        }
    }
    c
}

fn products_have_the_bits_of_a_dense_loop<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(20);
    // The second has rows longer than a warp, and the last two have empty ones.
    for ([m, k, n], [in_a, in_b], ascends) in [
        ([11, 17, 7], [70, 40], true),
        ([5, 9, 60], [30, 600], false),
        ([13, 12, 14], [9, 11], false),
        ([3, 2, 1], [4, 0], true),
    ] {
        let mut side = |count| side(comm, rng, count, ascends);
        let (m, k, n) = (&side(m)?, &side(k)?, &side(n)?);
        let (of_b, b) = random::<S>(rng, [k, n], in_b, device)?;
        for op in [Op::Plain, Op::Transpose, Op::ConjugateTranspose] {
            let shape = if op == Op::Plain { [m, k] } else { [k, m] };
            let (mut of_a, mut a) = random::<S>(rng, shape, in_a, device)?;
            let product = MatrixProduct::new(op, a.graph(), b.graph())?;
            let mut c = CrsMatrix::zeros(product.graph())?;
            assert!(
                c.graph().row_map().is_same_as(&m.1) && c.graph().domain_map().is_same_as(&n.1)
            );
            for _refill in 0..2 {
                product.multiply(&a, &b, &mut c)?;
                assert_same_bits(&all_entries(&c)?, &dense(op, &of_a, &of_b, [m, k, n]));
                a.scale(S::from_real(0.3))?;
                of_a = all_entries(&a)?;
            }
        }

        let (of_a, a) = random::<S>(rng, [k, k], in_a, device)?;
        let product = GalerkinProduct::new(a.graph(), b.graph())?;
        let mut c = CrsMatrix::zeros(product.graph())?;
        product.multiply(&a, &b, &mut c)?;
        let ab = dense(Op::Plain, &of_a, &of_b, [k, k, n]);
        assert_same_bits(&all_entries(&c)?, &dense(Op::ConjugateTranspose, &of_b, &ab, [n, k, n]));
    }
    Ok(())
}

fn a_sum_has_the_entries_of_both<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(21);
    let sides = [&side(comm, rng, 9, false)?, &side(comm, rng, 14, false)?];
    let (of_a, a) = random::<S>(rng, sides, 50, device)?;
    let (of_b, b) = random::<S>(rng, sides, 30, device)?;
    let (alpha, beta) = (rough::<S>(rng), rough::<S>(rng));
    let mut sum = CrsMatrix::zeros(&a.graph().union(b.graph())?)?;
    sum.fill(S::one())?;
    sum.assign_sum(alpha, &a, beta, &b)?;
    let at = |entries: &Entries<S>, place| entries.get(&place).copied().unwrap_or(S::zero());
    let entry = |&place| (place, alpha * at(&of_a, place) + beta * at(&of_b, place));
    assert_same_bits(&all_entries(&sum)?, &of_a.keys().chain(of_b.keys()).map(entry).collect());
    Ok(())
}
