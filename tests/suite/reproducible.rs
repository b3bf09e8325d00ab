//! Sums, products and solves give the bits of one host thread, on any partition and device.

use fastrand::Rng;
use sparsemble::solve::{
    BlockJacobi, Identity, Jacobi, Method, Options, Preconditioner, cg, gmres, lanczos, minres,
};
use sparsemble::{Buffer, Comm, Complex, CrsMatrix, Device, Map, Op, Result, Scalar, Vector};

use crate::harness::{Suite, named};
use crate::model::{
    Entries, all_scalars, all_values, random_map, random_rank, rough, scattered_ids,
};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "reproducible",
        all_scalars![totals_and_updates, products_in_any_order, products_of_nodes, solves],
    );
    suite.cases(
        "reproducible",
        named![
            sums_are_the_exact_sum_rounded,
            infinities_and_nans_are_carried,
            a_row_is_four_sums_in_order_of_id,
            cg_on_long_vectors,
            eigenpairs,
        ],
    );
}

/// Where a computation runs, and how it distributes ids.
struct Setting<'a> {
    comm: &'a Comm,
    device: &'a Device,
    /// Whether each rank's ids come in random order.
    is_shuffled: bool,
}

impl Setting<'_> {
    /// Deals runs of `size` of the ascending `ids` to random ranks.
    fn map(&self, ids: &[u64], size: usize) -> Result<Map> {
        let mut rng = Rng::with_seed(ids.len() as u64);
        let mut runs: Vec<_> = ids.chunks(size).collect();
        if self.is_shuffled {
            rng.shuffle(&mut runs);
        }
        runs.retain(|_| random_rank(self.comm, &mut rng) == self.comm.rank());
        Map::from_ids(self.comm, runs.concat())
    }

    fn vector<S: Scalar>(&self, map: &Map, columns: u64, seed: u64) -> Result<Vector<S>> {
        let value = |column: u64, id: u64| rough(&mut Rng::with_seed(id ^ (seed + column) << 50));
        let values = (0..columns).flat_map(|column| map.ids().map(move |id| value(column, id)));
        let values = Buffer::from_slice(&values.collect::<Vec<S>>(), self.device)?;
        Vector::from_buffer(map, columns as usize, values, self.device)
    }

    fn matrix<S: Scalar>(&self, maps: [&Map; 2], entries: &Entries<S>) -> Result<CrsMatrix<S>> {
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in maps[0].ids() {
            for (&(_, column), &value) in entries.range((row, 0)..(row + 1, 0)) {
                columns.push(column);
                values.push(value);
            }
            offsets.push(columns.len() as u64);
        }
        CrsMatrix::from_csr(maps[0], maps[1], &offsets, &columns, &values, self.device)
    }
}

/// Results by name, as bits.
#[derive(Default)]
struct Record(Vec<(String, Vec<u64>)>);

impl Record {
    fn numbers<S: Scalar>(&mut self, name: &str, numbers: impl IntoIterator<Item = S>) {
        let bits = numbers.into_iter().flat_map(S::parts).map(f64::to_bits);
        self.0.push((name.to_owned(), bits.collect()));
    }

    fn vector<S: Scalar>(&mut self, name: &str, x: &Vector<S>) -> Result<()> {
        for column in 0..x.columns() {
            self.numbers(name, all_values(&x.column(column)?)?.into_values());
        }
        Ok(())
    }
}

/// Compares what `compute` records here with what it records on one thread of one rank.
fn assert_same_bits(
    comm: &Comm,
    device: &Device,
    compute: impl Fn(&Setting<'_>, &mut Record) -> Result<()>,
) -> Result<()> {
    let (serial, mut expected) = (Comm::serial(), Record::default());
    let host = Device::host(&serial)?.with_threads(1)?;
    compute(&Setting { comm: &serial, device: &host, is_shuffled: false }, &mut expected)?;
    for is_shuffled in [false, true] {
        let mut found = Record::default();
        compute(&Setting { comm, device: &device.with_threads(3)?, is_shuffled }, &mut found)?;
        assert_eq!(found.0.len(), expected.0.len());
        for (found, expected) in found.0.iter().zip(&expected.0) {
            assert!(found == expected, "{} differs; shuffled: {is_shuffled}", found.0);
        }
    }
    Ok(())
}

fn ascending_ids(rng: &mut Rng, count: usize) -> Vec<u64> {
    let mut ids = scattered_ids(rng, count);
    ids.sort_unstable();
    ids
}

fn totals_and_updates<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let ids = ascending_ids(&mut Rng::with_seed(1), 7001);
    assert_same_bits(comm, device, |at, record| {
        let (map, mut rng) = (at.map(&ids, 1)?, Rng::with_seed(2));
        let (x, mut y) = (at.vector::<S>(&map, 1, 0)?, at.vector::<S>(&map, 1, 1)?);
        record.numbers("a sum or a dot product", [x.sum()?, x.dot(&y)?]);
        record.numbers("a norm", [x.norm_1()?, x.norm_2()?, x.norm_inf()?]);
        let pairs = [(&x, &y), (&y, &y), (&y, &x)];
        record.numbers("three dot products", Vector::dots(&pairs)?);
        record.numbers("many dot products", Vector::dots(&pairs.repeat(6))?);

        y.axpby(rough(&mut rng), &x, rough(&mut rng))?;
        y.scale(rough(&mut rng))?;
        y.reciprocal()?;
        let mut product = Vector::zeros(&map, at.device)?;
        product.assign_product(&x, &y)?;
        record.vector("an update", &product)
    })
}

/// The terms are whole multiples of a power of two, so integers give their exact sum.
fn sums_are_the_exact_sum_rounded(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(3);
    let ids = scattered_ids(&mut rng, 3000);
    let map = random_map(comm, &mut rng, &ids)?;
    let whole = |id: u64| {
        let mut rng = Rng::with_seed(id);
        i128::from(rng.i64(-(1 << 52)..1 << 52)) << rng.u32(..26)
    };
    // The last id takes back nearly all, so that a plain sum would be mostly rounding errors.
    let (&last, others) = ids.split_last().unwrap();
    let total: i128 = others.iter().map(|&id| whole(id)).sum();
    let small: i128 = others[..4].iter().map(|&id| whole(id)).sum();
    let taken_back = -(small as f64);

    // From subnormal terms to ones near overflow, and at every place within a bin.
    for exponent in (-1074..=930).step_by(167).chain([-80, -39, -17, 0]) {
        let scaled =
            |value: f64| value * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
        let sum_of = |ids: &[u64], at_last: f64| {
            let value = |id| match id {
                _ if id == last => at_last,
                _ if ids.len() > 4 || ids.contains(&id) => whole(id) as f64,
                _ => 0.0,
            };
            Vector::from_fn(&map, device, |id| scaled(value(id)))?.sum()
        };
        assert_eq!(sum_of(others, 0.0)?, scaled(total as f64), "at 2^{exponent}");
        let left = (small + taken_back as i128) as f64;
        assert_eq!(sum_of(&others[..4], taken_back)?, scaled(left), "at 2^{exponent}");
    }
    Ok(())
}

fn infinities_and_nans_are_carried(comm: &Comm, device: &Device) -> Result<()> {
    let (map, infinity, most) = (Map::uniform(comm, 3000)?, f64::INFINITY, f64::MAX);
    for ([early, middle, late], expected) in [
        ([infinity, most, 1.0], infinity),
        ([most, most, -infinity], -infinity),
        ([infinity, 1.0, -infinity], f64::NAN),
        ([1.0, f64::NAN, infinity], f64::NAN),
        ([most, most, 0.0], infinity),
        ([most, most, -most], most),
    ] {
        let value = |id| match id {
            7 => early,
            1500 => middle,
            2999 => late,
            _ => 0.5,
        };
        let x = Vector::from_fn(&map, device, value)?;
        let sum = x.sum()?;
        assert!(sum == expected || sum.is_nan() && expected.is_nan(), "{sum} for {expected}");
        assert_eq!(x.norm_inf()?.is_nan(), middle.is_nan());
    }
    Ok(())
}

/// Rows of every length up to `longest`.
fn ragged<S: Scalar>(rng: &mut Rng, rows: &[u64], columns: &[u64], longest: usize) -> Entries<S> {
    let mut entries = Entries::new();
    for (k, &row) in rows.iter().enumerate() {
        for column in rng.choose_multiple(columns.iter(), (k * 7) % (longest + 1)) {
            entries.insert((row, *column), rough(rng));
        }
    }
    entries
}

fn record_products<S: Scalar>(
    at: &Setting<'_>,
    record: &mut Record,
    a: &mut CrsMatrix<S>,
    width: u64,
) -> Result<()> {
    let (rows, columns) = (a.graph().row_map().clone(), a.graph().domain_map().clone());
    let mut rng = Rng::with_seed(4);
    for op in [Op::Plain, Op::Transpose, Op::ConjugateTranspose] {
        let (from, to) = if op == Op::Plain { (&columns, &rows) } else { (&rows, &columns) };
        let (alpha, beta) = (rough(&mut rng), rough(&mut rng));
        let (x, mut y) = (at.vector(from, width, 0)?, at.vector(to, width, 100)?);
        let mut last = y.column(y.columns() - 1)?;
        a.apply_general(op, alpha, &x, beta, &mut y)?;
        a.apply_general(op, alpha, &x.column(x.columns() - 1)?, beta, &mut last)?;
        assert!(last.to_vec()? == y.column(y.columns() - 1)?.to_vec()?, "{op:?} of one column");
        record.vector(&format!("{op:?}"), &y)?;
    }
    a.right_scale(&at.vector(&columns, 1, 0)?)?;
    record.numbers("a matrix norm", [a.norm_1()?, a.norm_inf()?, a.norm_frobenius()?]);
    Ok(())
}

fn products_in_any_order<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(5);
    for (height, breadth, longest, width) in [(90, 70, 9, 17), (61, 400, 300, 2), (300, 20, 20, 1)]
    {
        let (rows, columns) = (ascending_ids(&mut rng, height), ascending_ids(&mut rng, breadth));
        let entries = ragged::<S>(&mut rng, &rows, &columns, longest);
        assert_same_bits(comm, device, |at, record| {
            let mut a = at.matrix([&at.map(&rows, 1)?, &at.map(&columns, 1)?], &entries)?;
            record_products(at, record, &mut a, width)
        })?;
    }
    Ok(())
}

/// Dense blocks get a product of their own, unless the map is shuffled or one entry is amiss.
fn products_of_nodes<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(6);
    for (size, is_amiss) in [(2, false), (3, false), (3, true)] {
        let nodes: Vec<u64> = (0..40).collect();
        let mut entries = Entries::<S>::new();
        for &(row, column) in ragged::<S>(&mut rng, &nodes, &nodes[1..], 37).keys() {
            for k in 0..size * size {
                entries.insert((row * size + k / size, column * size + k % size), rough(&mut rng));
            }
        }
        if is_amiss {
            let ((row, _), value) = entries.pop_last().unwrap();
            entries.insert((row, 0), value);
        }
        let ids: Vec<_> = (0..40 * size).collect();
        assert_same_bits(comm, device, |at, record| {
            let map = at.map(&ids, size as usize)?;
            record_products(at, record, &mut at.matrix([&map, &map], &entries)?, 3 + size)
        })?;
    }
    Ok(())
}

/// The order that the manual gives, with the longest row that has shifts, and one that is too long
/// for them.
fn a_row_is_four_sums_in_order_of_id(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(7);
    let (rows, columns) = (ascending_ids(&mut rng, 30), ascending_ids(&mut rng, 33_000));
    let mut entries = ragged::<f64>(&mut rng, &rows, &columns[..100], 29);
    for (row, columns) in [(rows[3], &columns[..]), (rows[8], &columns[..4096])] {
        entries.extend(columns.iter().map(|&column| ((row, column), rough::<f64>(&mut rng))));
    }

    let at = Setting { comm, device, is_shuffled: true };
    let (row_map, domain_map) = (at.map(&rows, 1)?, at.map(&columns, 1)?);
    let (x, mut y) = (at.vector(&domain_map, 1, 0)?, Vector::zeros(&row_map, device)?);
    at.matrix([&row_map, &domain_map], &entries)?.apply(&x, &mut y)?;
    let x = all_values(&x)?;
    for (row, found) in all_values(&y)? {
        let mut sums = [0.0; 4];
        for (k, ((_, column), value)) in entries.range((row, 0)..(row + 1, 0)).enumerate() {
            sums[k % 4] += value * x[column];
        }
        assert_eq!(found, (sums[0] + sums[2]) + (sums[1] + sums[3]), "row {row}");
    }
    Ok(())
}

/// A Hermitian matrix with a dominant diagonal.
fn definite<S: Scalar>(rng: &mut Rng, ids: &[u64]) -> Entries<S> {
    let mut entries = Entries::new();
    for &(row, column) in ragged::<S>(rng, ids, ids, 5).keys().filter(|(row, column)| row != column)
    {
        let value = S::from_parts(rng.f64() - 0.5, rng.f64() - 0.5);
        entries.extend([((row, column), value), ((column, row), value.conjugate())]);
    }
    for &id in ids {
        let others: f64 = entries.range((id, 0)..(id + 1, 0)).map(|(_, a)| a.modulus()).sum();
        entries.insert((id, id), S::from_real(others + 1.0 + rng.f64()));
    }
    entries
}

fn solves<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(8);
    let ids = ascending_ids(&mut rng, 60);
    let entries = definite::<S>(&mut rng, &ids);
    assert_same_bits(comm, device, |at, record| {
        let map = at.map(&ids, 2)?;
        let (a, b) = (at.matrix([&map, &map], &entries)?, at.vector(&map, 1, 0)?);
        let (jacobi, blocks) = (Jacobi::new(&a)?, BlockJacobi::new(&a, 2)?);
        let runs: [(&str, Method<S>, &dyn Preconditioner<S>); _] = [
            ("cg with Jacobi", cg, &jacobi),
            ("cg with block Jacobi", cg, &blocks),
            ("minres", minres, &jacobi),
            ("gmres", gmres, &Identity),
        ];
        for (name, method, preconditioner) in runs {
            let mut x = Vector::zeros(&map, at.device)?;
            let options = Options::default().tolerance(S::EPSILON.powf(0.4)).restart(10);
            let end = method(&a, preconditioner, &b, &mut x, options)?;
            assert!(end.iterations > 2);
            record.numbers(name, [end.iterations as f64, end.residual]);
            record.vector(name, &x)?;
        }
        Ok(())
    })
}

/// A GPU joins the dot products of many blocks by itself. Their terms differ in size by many bins.
fn cg_on_long_vectors(comm: &Comm, device: &Device) -> Result<()> {
    let ids: Vec<u64> = (0..34_000).collect();
    assert_same_bits(comm, device, |at, record| {
        let (map, device) = (at.map(&ids, 500)?, at.device);
        let varying = |seed: u64| {
            Vector::from_fn(&map, device, |id| 1.0 + Rng::with_seed(id + (seed << 32)).f64())
        };
        let (offsets, own): (Vec<_>, Vec<_>) =
            ((0..=map.len() as u64).collect(), map.ids().collect());
        let a = CrsMatrix::from_csr(&map, &map, &offsets, &own, &varying(0)?.to_vec()?, device)?;
        let b = Vector::from_fn(&map, device, |id| 0.7f64.powi((id as i32 - 9000).abs() / 100))?;
        let jacobi = Jacobi::from_diagonal(&varying(1)?)?;
        for preconditioner in [&jacobi as &dyn Preconditioner<f64>, &Identity] {
            let mut x = Vector::zeros(&map, device)?;
            let end = cg(&a, preconditioner, &b, &mut x, Options::default().tolerance(1e-2))?;
            assert!(end.iterations > 2);
            record.numbers("cg", [end.iterations as f64, end.residual, x.sum()?]);
        }
        Ok(())
    })
}

fn eigenpairs(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(9);
    let ids = ascending_ids(&mut rng, 24);
    let entries = definite::<Complex<f64>>(&mut rng, &ids);
    assert_same_bits(comm, device, |at, record| {
        let map = at.map(&ids, 1)?;
        let (a, options) = (at.matrix([&map, &map], &entries)?, Options::default().restart(16));
        let lowest = lanczos(&a, &map, at.device, 1, options.tolerance(1e-3))?;
        record.numbers("the eigenvalue", [lowest.values[0], lowest.progress.iterations as f64]);
        record.vector("the eigenvector", &lowest.vectors[0])
    })
}
