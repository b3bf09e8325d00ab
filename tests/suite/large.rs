//! Past 2^31 and 2^32. Each case runs on small input like any other, and is ignored at its real
//! size. There it prints its time and memory, and wants a process of its own:
//!
//!     cargo test --release --test suite -- --ignored --nocapture --exact large::hex_545::cuda

// These belong to a benchmark and to examples, which use the rest of them.
#[path = "../../examples/hausdorff.rs"]
#[allow(dead_code)]
mod hausdorff;
#[path = "../../benches/coo/hex.rs"]
mod hex;
#[path = "../../benches/coo/meter.rs"]
#[allow(dead_code)]
mod meter;
#[path = "../../examples/spectral_embedding.rs"]
#[allow(dead_code)]
mod spectral_embedding;

use fastrand::Rng;
use hex::{Hex, read_row};
use meter::{MIB, measure};
use sparsemble::cuda::{Grid, Program};
use sparsemble::local::{Coo, Generated, OffsetWidth, Prefix, Sum, csr_to_coo, reduce, scan};
use sparsemble::{
    Assembler, Buffer, Comm, CrsMatrix, Device, Map, MatrixProduct, Op, Result, RowEdit, Vector,
    run_in_process,
};

use crate::harness::{Case, Need, Suite};

pub fn register(suite: &mut Suite) {
    let small: [(_, Case); _] = [
        ("hex_5", |comm, device| matrix(comm, device, Hex(5))),
        ("coo_6", |_, device| summed(device, Hex(6))),
        ("permutation_6", |_, device| permutation(device, Hex(6))),
        ("hausdorff_12", |_, device| distances(&device.with_scratch_budget(2000), 12, 9).map(drop)),
        ("product_3", |comm, device| products(comm, device, 3)),
        ("scan_5000", |_, device| halves(device, 5000)),
    ];
    let real: [(_, Case); _] = [
        ("hex_545", |comm, device| matrix(comm, device, Hex(545))),
        ("coo_324", |_, device| summed(device, Hex(324))),
        ("coo_408", |_, device| summed(device, Hex(408))),
        ("permutation_408", |_, device| permutation(device, Hex(408))),
        ("embedding_24", |comm, device| embedding(comm, device, 24, 128)),
        ("hausdorff_6000", |_, device| {
            distances(device, 6000, 100).map(|cost| assert!(cost.added <= 256 * MIB, "{cost}"))
        }),
        ("product_524288", |comm, device| products(comm, device, 1 << 19)),
        ("scan_5e9", |_, device| halves(device, 5_000_000_000)),
    ];
    let job = |case: Case, open: fn(&Comm) -> Result<Device>| {
        move || drop(run_in_process(1, |comm| case(comm, &open(comm)?)).unwrap())
    };
    for (name, case) in small {
        suite.test(&format!("large::{name}::host"), &[], job(case, Device::host));
        suite.test(&format!("large::{name}::cuda"), &[Need::Gpu], job(case, Device::cuda));
    }
    suite.test(
        "large::embedding_6::cuda",
        &[Need::Gpu],
        job(|comm, device| embedding(comm, device, 6, 60), Device::cuda),
    );
    for (name, case) in real {
        suite.ignored_test(&format!("large::{name}::cuda"), job(case, Device::cuda));
    }
    suite.ignored_test("large::coo_324::host", job(real[1].1, Device::host));
}

/// The first run compiles the kernels and maps the memory, so a GPU's second run is shown too.
fn timed<T>(
    device: &Device,
    name: &str,
    mut work: impl FnMut() -> Result<T>,
) -> Result<(T, meter::Cost)> {
    let (mut result, mut cost) = measure(device, &mut work)?;
    let first = cost.ms;
    if device.is_cuda() {
        drop(result);
        (result, cost) = measure(device, work)?;
    }
    println!("{name} on {device}: {cost}; the first run took {first:.0} ms");
    Ok((result, cost))
}

/// Builds, assembles, edits the last row, and multiplies.
fn matrix(comm: &Comm, device: &Device, hex: Hex) -> Result<()> {
    let (cells, last) = (hex.cells(device)?, hex.nodes() - 1);
    let (assembler, _) = timed(device, "set-up", || Assembler::new(comm, &cells, device))?;
    let (graph, map) = (assembler.graph(), assembler.graph().row_map());
    assert_eq!(graph.global_entries(), hex.entries() as u64);
    let mut a = CrsMatrix::zeros(graph)?;
    timed(device, &format!("assembly of {} entries", hex.entries()), || {
        Hex::assemble(&assembler, &mut a)
    })?;
    timed(device, "edit", || {
        a.edit(|rows| rows.replace_global_values(last as u64, &[last as u64], &[1000.0]))
    })?;

    let x_at = |id: usize| (id % 11) as f64 - 4.0;
    let (x, mut y) =
        (Vector::from_fn(map, device, |id| x_at(id as usize))?, Vector::zeros(map, device)?);
    timed(device, "SpMV", || a.apply(&x, &mut y))?;
    for row in hex.sampled_rows() {
        let mut expected = hex.summed_row(row);
        expected
            .iter_mut()
            .filter(|entry| row == last && entry.0 == last)
            .for_each(|entry| entry.1 = 1000.0);
        assert_eq!(
            read_row(graph.offsets(), graph.columns(), a.values(), row)?,
            expected,
            "row {row}"
        );
        assert_eq!(
            item(y.values(), row)?,
            expected.iter().map(|&(column, value)| value * x_at(column)).sum::<f64>()
        );
    }
    Ok(())
}

/// A product with 65 rows of 128 entries for each of its `bands`, which is then a left, a transposed
/// and a right factor. Its entry in row `i` and column `j` is `weight(i) * weight(j)`.
fn products(comm: &Comm, device: &Device, bands: usize) -> Result<()> {
    const COPIES: usize = 65;
    const LENGTH: usize = 128;
    let (rows, columns, weight) = (COPIES * bands, LENGTH * bands, |id: usize| (id % 7 + 1) as f32);
    let build = |sizes: [usize; 2], length: usize, entry: &dyn Fn(usize, usize) -> (usize, f32)| {
        let entries = (0..sizes[0] * length).map(|k| entry(k / length, k % length));
        let (ids, values): (Vec<_>, Vec<_>) = entries.map(|(id, value)| (id as u64, value)).unzip();
        let offsets = Vec::from_iter((0..=sizes[0]).map(|row| (row * length) as u64));
        let (rows, columns) = (Map::contiguous(comm, sizes[0])?, Map::contiguous(comm, sizes[1])?);
        CrsMatrix::from_csr(&rows, &columns, &offsets, &ids, &values, device)
    };
    let product = |name: &str, op: Op, a: &CrsMatrix<f32>, b: &CrsMatrix<f32>| {
        let multiply = || {
            let plan = MatrixProduct::new(op, a.graph(), b.graph())?;
            let mut c = CrsMatrix::zeros(plan.graph())?;
            plan.multiply(a, b, &mut c).map(|()| c)
        };
        timed(device, name, multiply).map(|(c, _)| c)
    };
    let row_of = |a: &CrsMatrix<f32>, row| {
        read_row(a.graph().offsets(), a.graph().columns(), a.values(), row)
    };
    let expected = |row: usize| {
        let band = (0..LENGTH).map(|k| row % bands * LENGTH + k);
        Vec::from_iter(band.map(|column| (column, weight(row) * weight(column))))
    };

    let a = build([rows, 2 * bands], 2, &|row, k| (row % bands * 2 + k, weight(row)))?;
    let half = |row: usize, k: usize| row * LENGTH / 2 + k;
    let b =
        build([2 * bands, columns], LENGTH / 2, &|row, k| (half(row, k), weight(half(row, k))))?;
    let c = product("A B", Op::Plain, &a, &b)?;
    assert_eq!(c.graph().global_entries(), (rows * LENGTH) as u64);
    drop((a, b));

    let ones = |rows: usize| build([rows, 1], 1, &|_, _| (0, 1.0));
    let row_sums = product("its row sums", Op::Plain, &c, &ones(columns)?)?;
    for row in [0, rows / 2, rows - 1] {
        assert_eq!(row_of(&c, row)?, expected(row));
        assert_eq!(row_of(&row_sums, row)?, [(0, expected(row).iter().map(|entry| entry.1).sum())]);
    }
    let column_sums = product("its column sums", Op::Transpose, &c, &ones(rows)?)?;
    let weights: f32 = (0..COPIES).map(|copy| weight(rows - 1 - copy * bands)).sum();
    assert_eq!(row_of(&column_sums, columns - 1)?, [(0, weights * weight(columns - 1))]);
    let last_row =
        product("its last row", Op::Plain, &build([1, rows], 1, &|_, _| (rows - 1, 1.0))?, &c)?;
    assert_eq!(row_of(&last_row, 0)?, expected(rows - 1));
    Ok(())
}

fn item<T: bytemuck::Pod>(buffer: &Buffer<T>, index: usize) -> Result<T> {
    let mut item = [T::zeroed()];
    buffer.read(index, &mut item).map(|()| item[0])
}

fn summed(device: &Device, hex: Hex) -> Result<()> {
    let (rows, columns, values) = hex.triplets::<f32>(device)?;
    let convert = || Coo::new([hex.nodes(); 2], &rows, &columns, device)?.to_csr_auto(&values, Sum);
    let (csr, _) = timed(device, &format!("COO to CSR of {} triplets", rows.len()), convert)?;
    assert_eq!(matches!(csr, OffsetWidth::Wide(_)), rows.len() > u32::MAX as usize);
    match csr {
        OffsetWidth::Narrow(csr) => hex.check_summed(&csr),
        OffsetWidth::Wide(csr) => hex.check_summed(&csr),
    }
}

/// With repeats kept, the offsets themselves grow large.
fn permutation(device: &Device, hex: Hex) -> Result<()> {
    let (rows, columns, _) = hex.triplets::<f32>(device)?;
    let convert = || Coo::new([hex.nodes(); 2], &rows, &columns, device)?.to_permutation::<u64>();
    let (csr, _) = timed(device, &format!("permutation of {} triplets", rows.len()), convert)?;
    let (row_of, _) = timed(device, "CSR to COO", || csr_to_coo::<u32, _>(&csr.offsets, device))?;
    for row in hex.sampled_rows() {
        let each = |(column, positions): (usize, Vec<usize>)| {
            positions.into_iter().map(move |k| (column, k as u64))
        };
        let expected: Vec<_> = hex.row(row).into_iter().flat_map(each).collect();
        assert_eq!(read_row(&csr.offsets, &csr.columns, &csr.values, row)?, expected, "row {row}");
        let start = item(&csr.offsets, row)? as usize;
        assert_eq!(
            [item(&row_of, start)?, item(&row_of, start + expected.len() - 1)?],
            [row as u32; 2]
        );
    }
    Ok(())
}

const EDGES: &str = r#"
#include "sparsemble.cuh"
using sparsemble::Offset;

extern "C" __global__ void edges(Offset count, const unsigned* masks, Offset degree, unsigned* rows, unsigned* columns, float* weights) {
    if (const Offset k = sparsemble::thread_index(); k < count) rows[k] = k / degree, columns[k] = rows[k] ^ masks[k % degree], weights[k] = 3;
}"#;

/// Vertex `v` of `2^bits` has an edge to `v ^ mask` for each of some masks. Random ones bind each
/// quarter tightly, and two more join the quarters in a square. The lowest eigenvalues are then
/// those of the square, over the degree, and their vectors are constant on each quarter.
fn embedding(comm: &Comm, device: &Device, bits: u32, inner_degree: usize) -> Result<()> {
    let (mut rng, vertices, quarter) = (Rng::with_seed(1), 1usize << bits, 1 << (bits - 2));
    let masks: Vec<u32> =
        (0..inner_degree).map(|_| rng.u32(1..quarter)).chain([quarter, 2 * quarter]).collect();
    let count = vertices * masks.len();
    let (rows, columns, mut weights) = (
        Buffer::zeros(count, device)?,
        Buffer::zeros(count, device)?,
        Buffer::<f32>::zeros(count, device)?,
    );
    let (kernel, on_device) = (
        Program::new("edges.cu", EDGES).kernel("edges", device)?,
        Buffer::from_slice(&masks, device)?,
    );
    // SAFETY: the arguments match, and each array has `count` items.
    unsafe {
        kernel.launch(
            Grid::covering(count),
            &[&count, &on_device, &masks.len(), &rows, &columns, &weights],
        )
    }?;

    // The second run finds all degrees to be one, and so solves the same problem.
    let (pairs, _) = timed(device, &format!("embedding of {count} entries"), || {
        spectral_embedding::embed(
            comm,
            device,
            &Coo::new([vertices; 2], &rows, &columns, device)?,
            &mut weights,
            4,
        )
    })?;
    println!("eigenvalues {:?} after {} products", pairs.values, pairs.progress.iterations);
    for (k, of_square) in [0.0, 2.0, 2.0, 4.0].into_iter().enumerate() {
        assert!(
            (pairs.values[k] - of_square / masks.len() as f64).abs() < 1e-5,
            "{:?}",
            pairs.values
        );
        let vector = pairs.vectors[k].to_vec()?;
        let sums = vector
            .chunks(quarter as usize)
            .map(|part| part.iter().map(|&x| f64::from(x)).sum::<f64>());
        let constant_share = sums.map(|sum| sum * sum / f64::from(quarter)).sum::<f64>();
        assert!((constant_share - 1.0).abs() < 1e-4, "vector {k}: {constant_share}");
    }
    Ok(())
}

fn distances(device: &Device, sets: usize, size: usize) -> Result<meter::Cost> {
    let mut rng = Rng::with_seed(2);
    let points: Vec<_> = (0..sets * size).map(|_| [rng.f32(), rng.f32()]).collect();
    let starts: Vec<_> = (0..=sets).map(|set| set * size).collect();
    let name = format!("Hausdorff distances over {} pairs", points.len().pow(2));
    let (distances, cost) =
        timed(device, &name, || hausdorff::hausdorff(device, &points, &starts))?;
    let samples = (0..5000).map(|_| (rng.usize(..sets), rng.usize(..sets)));
    samples
        .chain([(0, 0), (sets - 1, sets - 2)])
        .for_each(|(from, to)| hausdorff::check(&distances, &points, &starts, from, to));
    Ok(cost)
}

/// The terms are 0, 0, 1, 1, 2, 2 and so on, whose sums are the quarter squares.
fn halves(device: &Device, count: usize) -> Result<()> {
    const SOURCE: &str = "struct Arguments {}; __device__ Item term(const Arguments&, Place at) { return at.index / 2; }";
    // SAFETY: the function has no arguments, and reads nothing.
    let terms =
        unsafe { Generated::new(count, |at| at.index / 2).with_cuda("halves.cu", SOURCE, &[]) };
    let sum_before = |k: usize| (k / 2) * (k.saturating_sub(1) / 2);
    let (sums, _) = timed(device, &format!("scan of {count} terms"), || {
        scan(&terms, &Sum, Prefix::Exclusive, device)
    })?;
    for k in (0..count).step_by(count / 1999).chain([count - 1]) {
        assert_eq!(item(&sums, k)?, sum_before(k));
    }
    assert_eq!(reduce(&terms, &Sum, device)?, sum_before(count));
    Ok(())
}
