//! COO to CSR, and the cost of wide local ordinals. `scripts/bench-coo` runs it beside its peers.
//!
//! The host's peak memory is the process's, so each process does one job.

mod hex;
mod meter;
mod strategies;

use clap::{Parser, ValueEnum};
use hex::Hex;
use meter::{Cost, MIB, measure_median};
use sparsemble::local::{Coo, Csr, Sum};
use sparsemble::{Assembler, Comm, CrsMatrix, Device, LocalOrdinal, Result, Vector};

#[derive(Parser)]
struct Options {
    #[arg(value_enum, default_value_t = Job::Sparsemble)]
    job: Job,
    /// Use the GPU
    #[arg(long)]
    cuda: bool,
    /// Cells a side [default: 200 on the GPU, else 100]
    #[arg(long)]
    size: Option<usize>,
    #[arg(long)]
    threads: Option<usize>,
    /// Timed runs after the warm-up
    #[arg(long, default_value_t = 3)]
    repeats: usize,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    /// The `hex` triplets to CSR, with summing
    Sparsemble,
    /// The same by sprs
    Sprs,
    /// Each strategy on input of each kind
    Strategies,
    /// Set-up, assembly and SpMV of `hex`, for comparing builds with and without `local-ordinal-64`
    Ordinals,
}

fn main() -> Result<()> {
    let options = Options::parse();
    sparsemble::run(|comm| {
        let device = if options.cuda { Device::cuda(comm)? } else { Device::host(comm)? };
        let device = device.with_threads(options.threads.unwrap_or(device.threads()))?;
        let hex = Hex(options.size.unwrap_or(if options.cuda { 200 } else { 100 }));
        match options.job {
            Job::Sparsemble => convert(&device, hex, options.repeats),
            Job::Sprs => convert_with_sprs(&device.to_host(), hex, options.repeats),
            Job::Strategies => strategies::run(&device),
            Job::Ordinals => assemble(comm, &device, hex, options.repeats),
        }
    })
}

fn convert(device: &Device, hex: Hex, repeats: usize) -> Result<()> {
    let (rows, columns, values) = hex.triplets::<f64>(device)?;
    let convert =
        || Coo::new([hex.nodes(); 2], &rows, &columns, device)?.to_csr::<u32, _>(&values, Sum);
    let (csr, cost) = measure_median(device, repeats, convert)?;
    hex.check_summed(&csr)?;
    report("sparsemble", device, "coo-to-csr", hex, cost);
    Ok(())
}

fn convert_with_sprs(device: &Device, hex: Hex, repeats: usize) -> Result<()> {
    let (rows, columns, values) = hex.triplets::<f64>(device)?;
    let (rows, columns, values) = (rows.host()?, columns.host()?, values.host()?);
    let convert = || {
        let shape = (hex.nodes(), hex.nodes());
        Ok(sprs::TriMatIter::new(shape, values.len(), rows.iter(), columns.iter(), values.iter())
            .into_csr::<u32>())
    };
    let (matrix, cost) = measure_median(device, repeats, convert)?;
    let (offsets, columns, values) = matrix.into_raw_storage();
    hex.check_summed(&Csr {
        offsets: offsets.into(),
        columns: columns.into(),
        values: values.into(),
    })?;
    report("sprs", &device.with_threads(1)?, "coo-to-csr", hex, cost);
    Ok(())
}

fn assemble(comm: &Comm, device: &Device, hex: Hex, repeats: usize) -> Result<()> {
    let (cells, name) = (hex.cells(device)?, format!("sparsemble-u{}", LocalOrdinal::BITS));
    let (assembler, setup) =
        measure_median(device, repeats, || Assembler::new(comm, &cells, device))?;
    let (graph, map) = (assembler.graph(), assembler.graph().row_map());
    let (mut a, mut y) = (CrsMatrix::zeros(graph)?, Vector::zeros(map, device)?);
    let ((), fused) = measure_median(device, repeats, || Hex::assemble(&assembler, &mut a))?;
    let ones = Vector::from_fn(map, device, |_| 1.0)?;
    let ((), spmv) = measure_median(device, repeats, || a.apply(&ones, &mut y))?;
    let (periods, rest) = (hex.triplet_count() / 7, hex.triplet_count() % 7);
    assert_eq!(y.sum()?, (28 * periods + rest * (rest + 1) / 2) as f64);

    for (phase, cost) in [("setup", setup), ("fused", fused), ("spmv", spmv)] {
        report(&name, device, phase, hex, cost);
    }
    let matrix =
        8 * graph.offsets().len() + (8 + size_of::<LocalOrdinal>()) * graph.columns().len();
    let [matrix, plan] = [matrix, assembler.plan_bytes()].map(|bytes| bytes as u64 / MIB);
    println!(
        "{}",
        serde_json::json!({"implementation": name, "matrix_mib": matrix, "plan_mib": plan})
    );
    Ok(())
}

/// `peak_mib` is beyond the input, and includes the result.
fn report(implementation: &str, device: &Device, phase: &str, hex: Hex, cost: Cost) {
    let line = serde_json::json!({
        "workload": "hex",
        "size": hex.0,
        "device": if device.is_cuda() { "cuda" } else { "host" },
        "threads": device.threads(),
        "phase": phase,
        "implementation": implementation,
        "ms": (cost.ms * 1e3).round() / 1e3,
        "peak_mib": cost.added.div_ceil(MIB),
    });
    println!("{line}");
}
