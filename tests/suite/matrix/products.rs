//! Products and sums of matrices, against loops over all rows and columns.

use fastrand::Rng;
use sparsemble::{
    Comm, CrsMatrix, CrsMatrixBuilder, Device, GalerkinProduct, Map, MatrixProduct, Op, Result,
    Scalar,
};

use crate::harness::{Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "matrix",
        all_scalars![
            products_have_the_bits_of_a_dense_loop,
            long_rows_of_blocks_multiply,
            a_sum_has_the_entries_of_both
        ],
    );
    suite.cases(
        "matrix",
        named![
            blocks_change_no_bit_of_a_product,
            long_rows_multiply_like_short_ones,
            a_left_row_too_long_for_shifts_keeps_its_order
        ],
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
    // The second has rows longer than a warp, and the next two have empty ones. In the two after, a
    // row's terms overflow the host's batch, with right rows of one run and of several. The last has
    // more terms than the host looks up at once.
    for ([m, k, n], [in_a, in_b], ascends) in [
        ([11, 17, 7], [70, 40], true),
        ([5, 9, 60], [30, 600], false),
        ([13, 12, 14], [9, 11], false),
        ([3, 2, 1], [4, 0], true),
        ([2, 150, 12], [600, 1000], true),
        ([2, 50, 60], [150, 1500], false),
        ([1, 300, 3], [1500, 600], false),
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

/// From one node's first id to the next one's.
const SPACING: u64 = 7;

/// `nodes` nodes of `size` consecutive ids, each on a random rank.
fn side_of_nodes(comm: &Comm, rng: &mut Rng, nodes: usize, size: u64) -> Result<Side> {
    let (firsts, map) = side(comm, rng, nodes, false)?;
    let ids_of = |node: usize| (0..size).map(move |k| node as u64 * SPACING + k);
    let own = map.ids().flat_map(|id| ids_of(firsts.binary_search(&id).unwrap())).collect();
    let all = (0..nodes).flat_map(ids_of).collect();
    Ok((all, Map::from_ids(comm, own)?))
}

/// A matrix with a block for each pair of nodes that `has`.
fn of_blocks<S: Scalar>(
    rng: &mut Rng,
    sides: [&Side; 2],
    device: &Device,
    has: impl Fn(u64, u64) -> bool,
) -> Result<(Entries<S>, CrsMatrix<S>)> {
    let places = sides[0].0.iter().flat_map(|&i| sides[1].0.iter().map(move |&j| (i, j)));
    let entries: Entries<S> = places
        .filter(|&(i, j)| has(i / SPACING, j / SPACING))
        .map(|place| (place, rough(rng)))
        .collect();
    let open = CrsMatrixBuilder::rectangular(&sides[0].1, &sides[1].1);
    matrix_of(open, sides[0].1.comm(), &entries, device).map(|matrix| (entries, matrix))
}

fn product<S: Scalar>(op: Op, a: &CrsMatrix<S>, b: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
    let plan = MatrixProduct::new(op, a.graph(), b.graph())?;
    let mut c = CrsMatrix::zeros(plan.graph())?;
    plan.multiply(a, b, &mut c).map(|()| c)
}

fn blocks_change_no_bit_of_a_product(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(22);
    // The budget has room for a row or two of `A P`.
    let device = &device.with_scratch_budget(1000);
    for [fine, coarse] in [[3, 6], [6, 6], [3, 3], [2, 3], [2, 2], [1, 1]] {
        let (fine, coarse) =
            (&side_of_nodes(comm, rng, 7, fine)?, &side_of_nodes(comm, rng, 4, coarse)?);
        let (of_a, a) =
            of_blocks::<f64>(rng, [fine, fine], device, |i, j| i != 5 && (i + 2 * j) % 5 < 2)?;
        let (of_p, p) = of_blocks(rng, [fine, coarse], device, |i, j| i != 2 && (i + j) % 3 != 0)?;
        let (ap, of_ap) =
            (product(Op::Plain, &a, &p)?, dense(Op::Plain, &of_a, &of_p, [fine, fine, coarse]));
        assert_same_bits(&all_entries(&ap)?, &of_ap);

        let expected = dense(Op::Transpose, &of_p, &of_ap, [coarse, fine, coarse]);
        let galerkin = GalerkinProduct::new(a.graph(), p.graph())?;
        let mut c = CrsMatrix::zeros(galerkin.graph())?;
        c.fill(1.0)?;
        galerkin.multiply(&a, &p, &mut c)?;
        for c in [c, product(Op::Transpose, &p, &ap)?, product(Op::Plain, &p.transpose()?, &ap)?] {
            assert_same_bits(&all_entries(&c)?, &expected);
        }
    }
    Ok(())
}

/// Among short rows, a GPU has other ways to unite, sort and sum those of 200 and of 1,700 entries.
fn long_rows_multiply_like_short_ones(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(23);
    let (short, long) = (&side_of_nodes(comm, rng, 40, 1)?, &side_of_nodes(comm, rng, 1700, 1)?);
    let (of_a, a) =
        of_blocks::<f64>(rng, [short, short], device, |i, j| i == j || (i, j) == (1, 0))?;
    let (of_b, b) =
        of_blocks(rng, [short, long], device, |i, j| i == 0 || i == j || i == 2 && j < 200)?;
    let expected = dense(Op::Plain, &of_a, &of_b, [short, short, long]);
    let in_pieces = a.to_device(&device.with_scratch_budget(1000))?;
    for (a, b) in [(a, b.transpose()?.transpose()?), (in_pieces, b)] {
        assert_same_bits(&all_entries(&product(Op::Plain, &a, &b)?)?, &expected);
    }
    Ok(())
}

/// A shuffled row of more than 4,096 entries has its order stored in another way than its neighbour.
fn a_left_row_too_long_for_shifts_keeps_its_order(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(25);
    let mut side = |nodes| side_of_nodes(comm, rng, nodes, 2);
    let (m, k, n) = (&side(2)?, &side(2100)?, &side(2)?);
    let (of_a, a) = of_blocks::<f64>(rng, [m, k], device, |i, j| i == 0 || j % 30 == 0)?;
    let (of_b, b) = of_blocks(rng, [k, n], device, |i, j| i % 2 == j)?;
    let expected = dense(Op::Plain, &of_a, &of_b, [m, k, n]);
    assert_same_bits(&all_entries(&product(Op::Plain, &a, &b)?)?, &expected);
    Ok(())
}

/// A GPU gives each row several warps here. The first row has more terms than they fetch at once,
/// and more sums than their shared memory holds.
fn long_rows_of_blocks_multiply<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(24);
    let mut side = |nodes, size| side_of_nodes(comm, rng, nodes, size);
    let (m, k, n) = (&side(5, 6)?, &side(67, 3)?, &side(80, 6)?);
    let (of_a, a) = of_blocks::<S>(rng, [m, k], device, |i, j| i == 0 || j / 3 == i)?;
    let (of_b, b) = of_blocks(rng, [k, n], device, |i, j| (i..i + 7).contains(&j) || i == 1)?;
    let expected = dense(Op::Plain, &of_a, &of_b, [m, k, n]);
    assert_same_bits(&all_entries(&product(Op::Plain, &a, &b)?)?, &expected);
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
